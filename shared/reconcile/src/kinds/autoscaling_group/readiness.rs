//! When an instance is ready, and when a group is. Everything is counted in units.

use drover_model::{
    Reason,
    facts::{GroupFacts, GroupInstance, Signal},
    ports::Result,
    reads::Row,
};
use drover_spec::{Amount, Units, kinds::AutoscalingGroup};
use jiff::SignedDuration;
use serde::Deserialize;

use crate::{
    outcome::{Limit, Stop, Wait},
    plan::View,
    rollout::{LaunchFailure, RollReads as _},
    snapshot::read_together,
};

const TIMEOUT: SignedDuration = SignedDuration::from_mins(10);

pub(super) fn await_ready(
    view: &View,
    spec: &AutoscalingGroup,
    row: &Row<GroupFacts>,
    is_starting: bool,
) -> Result<(), Stop> {
    let timeout = spec.wait_for_capacity_timeout.map_or(TIMEOUT, |timeout| timeout.get());
    if timeout.is_zero() {
        return Ok(());
    }
    let (live, facts) = (AutoscalingGroup::deserialize(&row.fields)?, row.facts.clone());
    let require = |wanted: Units, ready: Units, what: &str, timeout| {
        let wait = Wait {
            limit: Limit::Timeout(timeout),
            progress: Some(ready.0.into()),
            ..Wait::new(Reason::Capacity, format!("{ready} of {wanted} units {what}"))
        };
        if ready < wanted { Err(Stop::from(wait)) } else { Ok(()) }
    };
    // A scaler may have asked for less than the spec, and then no more is coming.
    let wanted =
        spec.desired_capacity.or(spec.min_size).or(live.min_size).min(live.desired_capacity).unwrap_or_default();
    let ready = facts.serving_units(|_| true);
    // Where enough instances are on their way, no launch has failed.
    let launched: Units = facts.instances.iter().filter(|it| it.is_member()).map(GroupInstance::units).sum();
    match (launched < wanted).then(|| view.failed_launch(&row.name, view.memory.written)).transpose()?.flatten() {
        Some(LaunchFailure { message, may_pass }) => {
            let timeout = if may_pass { timeout } else { SignedDuration::ZERO };
            require(wanted, ready, &format!("are in service and healthy; AWS says: {message}"), timeout)?;
        }
        None => require(wanted, ready, "are in service and healthy", timeout)?,
    }

    // A group that rolls is held to a roll's standard at its creation.
    let rollout = view.manifest.spec.rollout.as_ref().filter(|_| is_starting);
    let balanced = spec.wait_for_elb_capacity.or(spec.min_elb_capacity.filter(|_| is_starting));
    if rollout.is_none() && balanced.is_none() {
        return Ok(());
    }
    let balancers = view.balancer_health(&live)?;
    let ready =
        facts.serving_units(|instance| balancers.all_pass(instance) && (balanced.is_none() || !balancers.0.is_empty()));
    let what = format!("are healthy in every load balancer, of which it has {}", balancers.0.len());
    require(balanced.unwrap_or(wanted), ready, &what, timeout)?;

    let Some(rollout) = rollout.filter(|it| it.wait_for_signals) else { return Ok(()) };

    let signals = facts.instances.iter().map(|it| Ok((&it.id, view.launch_signal(&it.id)?)));
    let signals = read_together(signals)?;
    let having = |signal| facts.serving_units(|it| signals.contains(&(&it.id, signal)));
    let wanted = Amount::Percent(rollout.min_success_percent).rounded_up(wanted);
    match signals.iter().find(|(_, signal)| *signal == Signal::Failure) {
        Some((id, _)) if facts.serving_units(|_| true) - having(Signal::Failure) < wanted => require(
            wanted,
            having(Signal::Success),
            &format!("have signalled success; {id} signalled failure"),
            SignedDuration::ZERO,
        ),
        _ => {
            require(wanted, having(Signal::Success), "have signalled success", timeout.max(rollout.ready_timeout.get()))
        }
    }
}
