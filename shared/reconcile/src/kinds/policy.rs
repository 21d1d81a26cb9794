//! Scaling policies. AWS takes one whole, so every change writes all of it.

use drover_model::{
    calls::{Call, GroupCall},
    ports::Result,
    reads::{Address, By, Policies, Row},
};
use drover_spec::{Tags, kinds::Policy};

use super::{Managed, companion};
use crate::{diff::Diff, outcome::Stop, plan::View};

impl Managed for Policy {
    type Listing = Policies;
    const FOUND_BY: By = By::Parent;
    type Memory = ();

    fn address(&self, name: &str) -> Option<Address> {
        companion::address(&self.autoscaling_group_name, Some(name))
    }

    fn create(view: &View, spec: Self, _: Tags) -> Result<Call, Stop> {
        let name = companion::await_group(view, &spec.autoscaling_group_name)?;
        Ok(GroupCall::PutScalingPolicy { name, policy: view.name.clone(), fields: spec.into() }.into())
    }

    fn update(_: &View, spec: &Self, row: &Row, _: &Diff, _: Self) -> Result<Vec<Call>, Stop> {
        Ok(vec![
            GroupCall::PutScalingPolicy {
                name: row.parent.clone(),
                policy: row.name.clone(),
                fields: spec.clone().into(),
            }
            .into(),
        ])
    }

    fn delete(_: &View, row: &Row, (): &mut ()) -> Result<Vec<Call>, Stop> {
        Ok(vec![GroupCall::DeletePolicy { name: row.parent.clone(), policy: row.name.clone() }.into()])
    }
}
