//! Launch settings, and whether an instance is what they would launch.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{calls::LaunchSettings, facts::GroupInstance, ports::Result};
use drover_spec::{
    Digest, Units,
    kinds::{AutoscalingGroup, autoscaling_group::TemplateChoice, requirements::Requirements},
    tree::{self, Path},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Scene;
use crate::{
    kinds::{
        autoscaling_group::CHOICES,
        launch_template::{self, Contents},
    },
    outcome::Stop,
    plan::View,
};

pub(crate) const FIELDS: [&str; 3] = ["launchTemplate", "mixedInstancesPolicy", "launchConfiguration"];

/// Replaces `$Latest` and `$Default` by their numbers, and leaves each template with one name, as AWS wants it.
pub(crate) fn pin(view: &View, fields: &mut Value) -> Result<(), Stop> {
    let mut result = Ok(());
    for (pattern, id, name) in CHOICES {
        tree::each(fields, pattern, &mut |choice, _| {
            let text = |field: &str| choice[field].as_str().map(String::from);
            match launch_template::locate(
                view,
                &TemplateChoice { id: text(id), name: text(name), version: text("version") },
            ) {
                Ok(found) => found.into_iter().for_each(|(_, number)| choice["version"] = number.to_string().into()),
                Err(stop) => result = Err(stop),
            }
            if choice[id].is_string() {
                Path::from(name).set(choice, Value::Null);
            }
        });
    }
    result
}

pub(super) fn launch_of(group: &AutoscalingGroup) -> LaunchSettings {
    let AutoscalingGroup { launch_template, mixed_instances_policy, launch_configuration, .. } = group.clone();
    LaunchSettings { launch_template, mixed_instances_policy, launch_configuration }
}

pub(super) fn live_launch(scene: &Scene) -> Result<LaunchSettings, Stop> {
    let mut fields = tree::of(&launch_of(&scene.live));
    pin(scene.view, &mut fields)?;
    Ok(LaunchSettings::deserialize(fields)?)
}

pub(super) fn as_group(launch: &LaunchSettings) -> AutoscalingGroup {
    let LaunchSettings { launch_template, mixed_instances_policy, launch_configuration } = launch.clone();
    AutoscalingGroup { launch_template, mixed_instances_policy, launch_configuration, ..Default::default() }
}

/// What the group will have once these declared settings are applied to the live ones.
pub(super) fn over(mut declared: LaunchSettings, live: &LaunchSettings) -> LaunchSettings {
    if let (Some(own), Some(live)) = (&mut declared.mixed_instances_policy, &live.mixed_instances_policy) {
        let (own, live) =
            (own.launch_template.get_or_insert_default(), live.launch_template.clone().unwrap_or_default());
        own.launch_template_specification =
            own.launch_template_specification.take().or(live.launch_template_specification);
        own.overrides = own.overrides.take().or(live.overrides);
    }
    if declared == LaunchSettings::default() { live.clone() } else { declared }
}

/// Puts these in place of the declared ones. A declared split between Spot and On-Demand stays.
pub(super) fn impose(launch: &LaunchSettings, declared: &mut Value) {
    let (mut own, distribution) = (tree::of(launch), Path::from("mixedInstancesPolicy.instancesDistribution"));
    if launch.mixed_instances_policy.is_some() && declared["mixedInstancesPolicy"].is_object() {
        distribution.set(&mut own, distribution.get(declared).clone());
    }
    FIELDS.into_iter().for_each(|field| Path::from(field).set(declared, own[field].take()));
}

/// What launch settings come to. Template ids and version numbers are no part of it: only their data is.
pub(super) struct Recipe(Vec<Choice>);

#[derive(Serialize)]
struct Choice {
    instance_type: Option<String>,
    requirements: Option<Requirements>,
    weight: Option<Units>,
    /// `None` if the version can't be read.
    data: Option<Digest>,
    #[serde(skip)]
    origin: Option<String>,
    #[serde(skip)]
    has_parameter_image: bool,
}

impl Recipe {
    /// Stands for the settings, so a change of it starts a roll: it must stay the same from release to release.
    pub fn print(&self) -> Option<Digest> {
        self.0.iter().all(|choice| choice.data.is_some()).then(|| Digest::of_json(&tree::of(&self.0)))
    }

    /// Whether a refresh can tell which instances match it.
    pub fn can_be_matched(&self) -> bool {
        self.0.iter().all(|choice| choice.requirements.is_none() && !choice.has_parameter_image)
    }
}

/// The contents of the template versions in use, by `<id>:<number>`. A version never changes, so each is read once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Catalog {
    versions: BTreeMap<String, Contents>,
    #[serde(skip)]
    used: BTreeSet<String>,
}

impl Catalog {
    fn contents(&mut self, view: &View, id: &str, number: i64) -> Result<Option<Contents>, Stop> {
        let key = format!("{id}:{number}");
        if !self.versions.contains_key(&key) {
            self.versions.extend(launch_template::contents(view, id, number)?.map(|it| (key.clone(), it)));
        }
        self.used.insert(key.clone());
        Ok(self.versions.get(&key).cloned())
    }

    /// Forgets the versions that this look has had no use for.
    pub fn prune(&mut self) {
        self.versions.retain(|key, _| self.used.contains(key));
    }

    pub fn recipe(&mut self, view: &View, launch: &LaunchSettings) -> Result<Recipe, Stop> {
        let group = as_group(launch);
        let mixed = group.mixed_template().and_then(|it| it.launch_template_specification.clone());
        let main = launch.launch_template.clone().or(mixed.map(Into::into));
        let none = [Default::default()];
        let mut choices = Vec::new();
        for each in if group.overrides().is_empty() { &none[..] } else { group.overrides() } {
            let mut choice = Choice {
                instance_type: each.instance_type.clone(),
                requirements: each.instance_requirements.clone(),
                weight: each.weighted_capacity,
                data: Some(Digest::of(launch.launch_configuration.as_deref().unwrap_or_default())),
                origin: launch.launch_configuration.clone(),
                has_parameter_image: false,
            };
            if let Some(template) = each.launch_template_specification.clone().map(Into::into).or(main.clone()) {
                let version = launch_template::locate(view, &template)?;
                choice.origin = version.as_ref().map(|(id, number)| format!("{id}:{number}"));
                let contents = version.map(|(id, number)| self.contents(view, &id, number)).transpose()?.flatten();
                choice.has_parameter_image = contents.as_ref().is_some_and(|it| it.has_parameter_image);
                if choice.requirements.is_none() && choice.instance_type.is_none() {
                    choice.instance_type = contents.as_ref().and_then(|it| it.instance_type.clone());
                }
                choice.data = contents.map(|it| it.data);
            }
            choices.push(choice);
        }
        Ok(Recipe(choices))
    }

    /// Only AWS knows which types meet a set of requirements, so there any type will do.
    pub fn is_current(&mut self, view: &View, recipe: &Recipe, instance: &GroupInstance) -> Result<bool, Stop> {
        let version = instance.template.as_ref().map(|it| launch_template::locate(view, it)).transpose()?.flatten();
        let origin = version.as_ref().map(|(id, number)| format!("{id}:{number}")).or(instance.configuration.clone());
        let data =
            version.map(|(id, number)| self.contents(view, &id, number)).transpose()?.flatten().map(|it| it.data);
        Ok(recipe.0.iter().any(|choice| {
            let is_same_type =
                choice.instance_type.as_ref().zip(instance.instance_type.as_ref()).is_none_or(|(a, b)| a == b);
            is_same_type && (origin.is_some() && choice.origin == origin || data.is_some() && choice.data == data)
        }))
    }
}

#[test]
fn the_print_of_launch_settings_is_the_same_in_every_release() {
    let choice = Choice {
        instance_type: Some("m5.large".into()),
        requirements: None,
        weight: Some(Units(2)),
        data: Some(Digest::of("")),
        origin: Some("lt-1:1".into()),
        has_parameter_image: false,
    };
    assert_eq!(Recipe(vec![choice]).print().unwrap().short(), "8932372e");
}
