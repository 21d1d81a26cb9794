//! One tag on a group.

use drover_model::{
    calls::{Call, GroupCall},
    ports::Result,
    reads::{Address, By, Groups, Hooks, Lookup, Row},
};
use drover_spec::{TagValue, Tags, kinds::GroupTag};

use super::{Managed, companion};
use crate::{diff::Diff, outcome::Stop, plan::View};

impl Managed for GroupTag {
    type Listing = Hooks;
    const FOUND_BY: By = By::Parent;
    type Memory = ();

    fn address(&self, _: &str) -> Option<Address> {
        companion::address(&self.autoscaling_group_name, self.tag.as_ref().map(|tag| &*tag.key))
    }

    fn find(view: &View, address: &Address) -> Result<Option<Row>, Stop> {
        let row = |value: &TagValue| {
            let tag = serde_json::json!({
                "key": address.item, "value": value.text(), "propagateAtLaunch": value.propagates(),
            });
            address.row(&serde_json::json!({"autoscalingGroupName": address.group, "tag": tag}))
        };
        Ok(view
            .reads
            .row::<Groups>(Lookup::Name(&address.group))?
            .and_then(|group| group.tags.get(&address.item))
            .map(row))
    }

    fn create(view: &View, spec: Self, _: Tags) -> Result<Call, Stop> {
        let name = companion::await_group(view, &spec.autoscaling_group_name)?;
        Ok(put(name, spec))
    }

    fn update(_: &View, _: &Self, row: &Row, _: &Diff, target: Self) -> Result<Vec<Call>, Stop> {
        Ok(vec![put(row.parent.clone(), target)])
    }

    fn delete(_: &View, row: &Row, (): &mut ()) -> Result<Vec<Call>, Stop> {
        Ok(vec![GroupCall::DeleteTags { name: row.parent.clone(), keys: vec![row.name.clone()] }.into()])
    }
}

fn put(name: String, fields: GroupTag) -> Call {
    let tags = fields
        .tag
        .map(|tag| (tag.key, TagValue::new(tag.value.unwrap_or_default(), tag.propagate_at_launch != Some(false))));
    GroupCall::CreateOrUpdateTags { name, tags: tags.into_iter().collect() }.into()
}
