//! What the lifecycle steps work with: volumes, addresses, snapshots, and which of them can be claimed.

use drover_model::{
    calls::LifecycleCall,
    facts::{Claimable, ClaimableType},
    reads::Row,
    tags::{CLAIMABLE_TAG, STEP_TAG},
};
use drover_spec::Tags;
use serde_json::json;

use super::{Ec2, Made, refuse};
use crate::RawRow;

fn prefix(sort: ClaimableType) -> &'static str {
    match sort {
        ClaimableType::Interface => "eni",
        ClaimableType::Volume => "vol",
        ClaimableType::Address => "eipalloc",
    }
}

impl Ec2 {
    /// Makes one that nothing holds.
    pub fn provide(&mut self, sort: ClaimableType, zone: &str, tags: &Tags) -> String {
        let zone = (sort != ClaimableType::Address).then_some(zone);
        self.make(prefix(sort), "", json!({"availabilityZone": zone}), &json!({}), tags)
    }

    pub fn holder(&self, id: &str) -> Option<String> {
        self.fields(id)["attachment"]["instanceId"].as_str().map(Into::into)
    }

    pub fn claimable_rows(&self, sort: ClaimableType) -> Vec<Row<Claimable>> {
        let row = |it: &RawRow| {
            let attachment = &it.fields["attachment"];
            let subnet = it.fields["subnetId"].as_str().and_then(|id| self.get(id).ok());
            let index = attachment["deviceIndex"].as_i64().map(|index| index.to_string());
            let facts = Claimable {
                zone: subnet.unwrap_or(it).fields["availabilityZone"].as_str().map(Into::into),
                holder: attachment["instanceId"].as_str().map(Into::into),
                slot: index.or(attachment["device"].as_str().map(Into::into)),
                is_settled: !self.transitions.contains_key(&it.id),
            };
            let (id, tags) = (it.id.clone(), it.tags.clone());
            Row { id, tags, facts, ..Row::default() }
        };
        let all = self.all(prefix(sort));
        all.filter(|it| it.tags.contains_key(CLAIMABLE_TAG)).map(row).collect()
    }

    pub(super) fn write_step(&mut self, call: LifecycleCall) -> Made {
        match call {
            LifecycleCall::AttachVolume { id, instance, device } => {
                self.hand_over(&id, &instance, Some(device), "VolumeInUse")?;
                self.begin(&id, "attaching", 3)
            }
            LifecycleCall::AssociateAddress { id, instance, .. } => {
                self.hand_over(&id, &instance, None, "Resource.AlreadyAssociated")
            }
            LifecycleCall::CreateSnapshots { instance, tags, .. } => {
                let name = tags.get(STEP_TAG).map(|tag| tag.text());
                self.get(&instance)?;
                Ok(Some(self.make("snap", "", json!({"name": name}), &json!({}), &tags)))
            }
            other => unreachable!("{other:?} is not EC2's"),
        }
    }

    fn hand_over(&mut self, id: &str, instance: &str, device: Option<String>, in_use: &'static str) -> Made {
        self.get(instance)?;
        if self.holder(id).is_some() {
            return refuse(in_use, format!("{id} is in use"));
        }
        self.change(id, |row| row.fields["attachment"] = json!({"instanceId": instance, "device": device}))
    }
}
