//! A fleet as its user thinks of it.

use drover_model::{Declaration, Source};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::Sim;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    File(u8),
    /// The spec items of the fleet with this index.
    Table(u8),
}

impl Place {
    pub fn random(index: u8, rng: &mut Rng) -> Self {
        if rng.u8(..4) == 0 { Self::Table(index) } else { Self::File(rng.u8(..3)) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Wanted,
    Absent,
    Removed,
}

#[derive(Clone, Debug)]
pub struct Fleet {
    pub index: u8,
    pub name: String,
    pub place: Place,
    pub fate: Fate,
    pub is_kept: bool,
    /// Someone else's group has its name.
    pub has_foreign_group: bool,
    /// These two only grow, so that a write of an older spec shows.
    pub image: u32,
    pub max_size: u32,
    pub min_size: u32,
    pub weight: Option<u32>,
    pub cooldown: Option<u32>,
    pub team: Option<&'static str>,
}

impl Fleet {
    pub fn random(index: u8, rng: &mut Rng) -> Self {
        let mut fleet = Self {
            index,
            name: format!("fleet-{index}"),
            place: Place::random(index, rng),
            fate: Fate::Wanted,
            is_kept: false,
            has_foreign_group: rng.u8(..8) == 0,
            image: 100,
            max_size: 10,
            min_size: 0,
            weight: None,
            cooldown: None,
            team: None,
        };
        fleet.edit(rng);
        fleet
    }

    pub fn prepare(&self, sim: &Sim) {
        if self.has_foreign_group {
            super::fleets::foreign_template(sim);
            let request = json!({
                "AutoScalingGroupName": self.name, "MinSize": 1, "MaxSize": 1, "AvailabilityZones": ["us-east-1a"],
                "LaunchTemplate": {"LaunchTemplateName": "foreign"},
            });
            sim.scale_by_hand("CreateAutoScalingGroup", request).expect("a valid request");
        }
    }

    pub fn edit(&mut self, rng: &mut Rng) {
        self.image += u32::from(rng.bool());
        self.max_size += 1;
        self.min_size = rng.u32(0..4);
        self.weight = rng.bool().then(|| rng.u32(1..4));
        self.cooldown = rng.bool().then(|| rng.u32(10..20));
        self.team = rng.choice([None, Some("red"), Some("blue")]).flatten();
    }

    /// Whether the group exists, and drover has taken both manifests from this file.
    pub fn runs_from(&self, sim: &Sim, file: u8) -> bool {
        let source = Source::File(format!("{file}.yaml"));
        let declaration = |key| sim.with(async |engine| engine.ledger.get::<Declaration>(key).await).ok().flatten();
        let is_from_there = |key| declaration(key).is_some_and(|it| it.source == source && it.removal.is_none());
        !sim.group(&self.name).is_null() && self.keys().into_iter().all(is_from_there)
    }

    pub fn keys(&self) -> Vec<String> {
        ["LaunchTemplate", "AutoscalingGroup"].map(|kind| format!("{kind}/{}", self.name)).into()
    }

    pub fn manifests(&self) -> Vec<Value> {
        let (target, tags) = (json!({"name": self.name}), self.team.map(|team| json!({"team": team})));
        let template = json!({
            "imageId": format!("ami-{}", self.image), "instanceType": "m5.large", "updateDefaultVersion": true,
            "tags": tags,
        });
        let mut group = json!({
            "minSize": self.min_size, "maxSize": self.max_size, "desiredCapacity": self.min_size, "tags": tags,
            "defaultCooldown": self.cooldown, "availabilityZones": ["us-east-1b", "us-east-1a"],
        });
        match self.weight {
            None => group["launchTemplate"] = json!({"idRef": target}),
            Some(weight) => {
                group["mixedInstancesPolicy"] = json!({"launchTemplate": {
                    "launchTemplateSpecification": {"launchTemplateIdRef": target},
                    "override": [{"instanceType": "m5.large", "weightedCapacity": weight}],
                }});
            }
        }
        [("LaunchTemplate", template), ("AutoscalingGroup", group)]
            .map(|(kind, fields)| self.manifest(kind, fields))
            .into()
    }

    fn manifest(&self, kind: &str, fields: Value) -> Value {
        let spec = json!({
            "forProvider": fields,
            "state": if self.fate == Fate::Absent { "Absent" } else { "Present" },
            "deletionPolicy": if self.is_kept { "Orphan" } else { "Delete" },
        });
        json!({"apiVersion": "drover/v1", "kind": kind, "metadata": {"name": self.name}, "spec": spec})
    }
}
