//! One load balancer on a group.

use drover_model::{
    calls::{Call, GroupCall},
    facts::GroupFacts,
    ports::Result,
    reads::{Address, By, Groups, Hooks, Lookup, Row},
};
use drover_spec::{
    Tags,
    kinds::{Attachment, autoscaling_group::TrafficSource},
};

use super::{Managed, companion};
use crate::{diff::Diff, outcome::Stop, plan::View};

impl Managed for Attachment {
    type Listing = Hooks;
    const FOUND_BY: By = By::Parent;
    type Memory = ();

    fn address(&self, _: &str) -> Option<Address> {
        companion::address(&self.autoscaling_group_name, self.lb_target_group_arn.as_deref().or(self.elb.as_deref()))
    }

    fn find(view: &View, address: &Address) -> Result<Option<Row>, Stop> {
        let (list, field) =
            if is_arn(&address.item) { ("targetGroupArns", "lbTargetGroupArn") } else { ("loadBalancers", "elb") };
        let has_it = |group: &&Row<GroupFacts>| {
            group.fields[list].as_array().is_some_and(|ids| ids.iter().any(|id| *id == address.item))
        };
        let fields = serde_json::json!({"autoscalingGroupName": address.group, field: address.item});
        Ok(view.reads.row::<Groups>(Lookup::Name(&address.group))?.filter(has_it).map(|_| address.row(&fields)))
    }

    fn create(view: &View, spec: Self, _: Tags) -> Result<Call, Stop> {
        let name = companion::await_group(view, &spec.autoscaling_group_name)?;
        Ok(match spec.lb_target_group_arn {
            Some(arn) => GroupCall::AttachLoadBalancerTargetGroups { name, ids: vec![arn] }.into(),
            None => GroupCall::AttachLoadBalancers { name, ids: Vec::from_iter(spec.elb) }.into(),
        })
    }

    fn update(_: &View, _: &Self, _: &Row, _: &Diff, _: Self) -> Result<Vec<Call>, Stop> {
        Err(Stop::immutable("an attachment is nothing but its group and its load balancer"))
    }

    fn delete(_: &View, row: &Row, (): &mut ()) -> Result<Vec<Call>, Stop> {
        let (name, sources) = (row.parent.clone(), vec![TrafficSource::of(&row.name)]);
        Ok(vec![GroupCall::DetachTrafficSources { name, sources }.into()])
    }
}

fn is_arn(id: &str) -> bool {
    id.starts_with("arn:")
}
