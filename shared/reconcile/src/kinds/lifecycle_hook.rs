//! Lifecycle hooks that someone else completes.

use drover_model::{
    calls::{Call, GroupCall},
    ports::Result,
    reads::{Address, By, Hooks, Row},
};
use drover_spec::{Tags, kinds::LifecycleHook};

use super::{Managed, companion};
use crate::{
    diff::Diff,
    outcome::Stop,
    plan::{View, in_use_by},
};

impl Managed for LifecycleHook {
    type Listing = Hooks;
    const FOUND_BY: By = By::Parent;
    type Memory = ();

    fn address(&self, name: &str) -> Option<Address> {
        companion::address(&self.autoscaling_group_name, Some(name))
    }

    fn find(view: &View, address: &Address) -> Result<Option<Row>, Stop> {
        // AWS can't list hooks, so between its turns a sweep takes one to be as it was.
        if !view.thorough {
            return Ok(view.at_provider.is_object().then(|| address.row(view.at_provider)));
        }
        companion::find::<Hooks>(view, address)
    }

    fn create(view: &View, spec: Self, _: Tags) -> Result<Call, Stop> {
        let name = companion::await_group(view, &spec.autoscaling_group_name)?;
        Ok(super::autoscaling_group::put_hook(&name, &view.name, spec.settings, false).into())
    }

    fn update(_: &View, _: &Self, row: &Row, diff: &Diff, target: Self) -> Result<Vec<Call>, Stop> {
        let has_target = diff.live["notificationTargetArn"].is_string();
        Ok(vec![super::autoscaling_group::put_hook(&row.parent, &row.name, target.settings, has_target).into()])
    }

    fn delete(view: &View, row: &Row, (): &mut ()) -> Result<Vec<Call>, Stop> {
        in_use_by(
            view.is_group_leaving(&row.parent).then(|| format!("the group {}, until it has drained", row.parent)),
        )?;
        Ok(vec![GroupCall::DeleteLifecycleHook { name: row.parent.clone(), hook: row.name.clone() }.into()])
    }
}
