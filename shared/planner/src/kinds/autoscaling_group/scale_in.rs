//! Which changes to a group make AWS terminate instances.

use drover_model::{facts::GroupFacts, reads::Row};
use drover_spec::{Units, kinds::AutoscalingGroup};
use serde::Deserialize;

use crate::plan::{Diff, Stop};

/// Whoever suspends one of these is keeping instances alive.
const TERMINATING: [&str; 4] = ["AZRebalance", "HealthCheck", "ReplaceUnhealthy", "Terminate"];

fn loses_any(live: &Option<Vec<String>>, target: &Option<Vec<String>>, matters: impl Fn(&str) -> bool) -> bool {
    live.iter().flatten().any(|it| matters(it) && !target.iter().flatten().any(|kept| kept == it))
}

/// The sizes come together, since each bounds the others.
pub(super) fn disruptive_fields(row: &Row<GroupFacts>, diff: &Diff) -> Result<Vec<&'static str>, Stop> {
    let (live, target) = (AutoscalingGroup::deserialize(&diff.live)?, AutoscalingGroup::deserialize(&diff.target)?);
    let instances = &row.facts.instances;
    let desired = target.desired_capacity.min(target.max_size);
    let shrinks = desired < live.desired_capacity;
    let weight = |group: &AutoscalingGroup, of: &Option<String>| {
        let own = group.overrides().iter().find(|it| it.instance_type == *of);
        own.map(|it| it.weighted_capacity.unwrap_or(Units(1)))
    };
    let raises_weights = instances.iter().any(|it| weight(&target, &it.instance_type) > Some(it.units()));
    let [before, after] = [&live, &target].map(|it| it.max_instance_lifetime.filter(|seconds| *seconds > 0));

    let of_instances = [
        ("minSize", shrinks),
        ("maxSize", shrinks),
        ("desiredCapacity", shrinks),
        ("mixedInstancesPolicy", raises_weights),
        ("mixedInstancesPolicy.instancesDistribution.onDemandBaseCapacity", true),
        ("mixedInstancesPolicy.instancesDistribution.onDemandPercentageAboveBaseCapacity", true),
        ("availabilityZones", loses_any(&live.availability_zones, &target.availability_zones, |_| true)),
        ("vpcZoneIdentifier", loses_any(&live.vpc_zone_identifier, &target.vpc_zone_identifier, |_| true)),
        (
            "suspendedProcesses",
            loses_any(&live.suspended_processes, &target.suspended_processes, |it| TERMINATING.contains(&it)),
        ),
        ("healthCheckType", target.health_check_type.as_deref() != Some("EC2")),
        ("healthCheckGracePeriod", target.health_check_grace_period < live.health_check_grace_period),
        ("maxInstanceLifetime", after.is_some_and(|after| before.is_none_or(|before| after < before))),
    ];
    // Instances that have been asked for count too: AWS may be launching them now.
    let has_instances = !instances.is_empty() || live.desired_capacity > Some(Units(0));
    let prepared = |it: &AutoscalingGroup| {
        let pool = it.warm_pool.as_ref()?;
        let most = pool.max_group_prepared_capacity.and_then(|it| u32::try_from(it).ok()).map(Units).or(it.max_size);
        let size = most.unwrap_or_default() - live.desired_capacity.unwrap_or_default();
        Some(size.0.max(pool.min_size.unwrap_or_default().unsigned_abs()))
    };
    let of_pool = ("warmPool", prepared(&target) < prepared(&live));
    let mut changes = if has_instances { Vec::from(of_instances) } else { Vec::new() };
    changes.push(of_pool);
    Ok(changes.into_iter().filter(|(_, terminates)| *terminates).map(|(field, _)| field).collect())
}
