//! What each instance is worth to a roll: whether it is ready, has failed, or must go.

use drover_model::facts::{GroupInstance, LifecycleState, Signal};
use drover_spec::{Protected, Rollout};

use super::{
    BalancerHealth,
    fleet::{Disposition, Fitness, Fleet, Member},
    roll::{Roll, Verification},
    survey::Survey,
};
use crate::plan::{Stop, read_together};

/// Whether the spec has the roll leave this instance, even if it is outdated.
pub(super) fn is_protected(instance: &GroupInstance, rollout: &Rollout) -> bool {
    (instance.is_protected || instance.is_in_standby()) && rollout.protected_instances != Protected::Replace
}

/// Judges every instance, and records in the roll which have proven themselves and which have failed.
pub(super) fn take_census(survey: &Survey, roll: &mut Roll) -> Result<Fleet, Stop> {
    let Survey { group, readiness, outdated, .. } = survey;
    let reads = group.context.reads;
    let has_work = roll.has_started() || !outdated.is_empty();
    let balancers = if has_work { reads.balancer_health(&group.live)? } else { BalancerHealth::default() };

    let may_owe_signal = |instance: &&GroupInstance| match roll.verifications.get(&instance.id) {
        Some(Verification::Awaited { needs_signal, .. }) => *needs_signal,
        Some(Verification::Proven | Verification::Failed) => false,
        None => readiness.needs_signal,
    };
    read_together(group.instances.iter().filter(may_owe_signal).map(|instance| reads.launch_signal(&instance.id)))?;

    let mut members = Vec::new();
    for instance in group.instances.iter().filter(|it| it.is_member() || it.is_leaving()) {
        let is_serving = instance.is_serving() && balancers.all_pass(instance);
        let verification = verify(survey, roll, instance, is_serving)?;
        roll.verifications.insert(instance.id.clone(), verification);
        let fitness = fitness(roll, instance, verification, is_serving);
        let disposition = if fitness == Fitness::Failed {
            Disposition::Replace
        } else if !outdated.contains(&instance.id) {
            Disposition::Keep
        } else if is_protected(instance, &survey.rollout) && verification == Verification::Proven {
            // Only a proven instance: protection that a new one got from the group is nobody's wish to keep it.
            Disposition::Protected
        } else {
            Disposition::Replace
        };
        let (id, zone) = (instance.id.clone(), instance.zone.clone());
        members.push(Member { id, zone, units: instance.units(), fitness, disposition });
    }
    Ok(Fleet { members, desired: group.desired_capacity() })
}

fn verify(survey: &Survey, roll: &mut Roll, instance: &GroupInstance, is_serving: bool) -> Result<Verification, Stop> {
    let (context, id) = (survey.group.context, &instance.id);
    let is_outdated = survey.outdated.contains(id);
    let verification = roll.verifications.get(id).copied().unwrap_or(match (is_outdated, roll.has_turned) {
        (false, _) => Verification::Awaited { since: context.clock, needs_signal: survey.readiness.needs_signal },
        (true, false) => Verification::Proven,
        // The roll may have launched this instance itself, with the settings that it has since turned away from.
        (true, true) => Verification::Awaited { since: context.clock, needs_signal: survey.rollout.wait_for_signals },
    });
    let Verification::Awaited { since, needs_signal } = verification else { return Ok(verification) };

    let signal = if needs_signal { context.reads.launch_signal(id)? } else { Signal::Success };
    // An instance that AWS took away is replaced, and says nothing about the settings.
    if !instance.is_member() {
        return Ok(verification);
    }
    if signal == Signal::Success && is_serving {
        roll.attempt.last_progress = Some(context.clock);
        return Ok(Verification::Proven);
    }
    let timeout = survey.readiness.timeout;
    let has_time = context.clock < since + timeout.get() || instance.is_in_standby();
    let why = match signal {
        Signal::Failure => format!("{id} signalled failure"),
        Signal::None | Signal::Success if has_time => return Ok(verification),
        Signal::None => format!("{id} sent no signal in {timeout}"),
        Signal::Success if instance.is_serving() => format!("{id} wasn't healthy in every load balancer in {timeout}"),
        Signal::Success => format!("{id} wasn't in service and healthy in {timeout}"),
    };
    if !is_outdated {
        roll.attempt.count_failure(instance.units(), why);
    }
    Ok(Verification::Failed)
}

fn fitness(roll: &Roll, instance: &GroupInstance, verification: Verification, is_serving: bool) -> Fitness {
    if roll.has_terminated(&instance.id) {
        return Fitness::Terminated;
    } else if instance.is_leaving() {
        return Fitness::Leaving;
    } else if instance.is_in_standby() {
        return Fitness::Standby;
    }
    match verification {
        Verification::Failed => Fitness::Failed,
        Verification::Proven if is_serving => Fitness::Ready,
        Verification::Proven if instance.state == LifecycleState::InService => Fitness::Unhealthy,
        Verification::Proven | Verification::Awaited { .. } => Fitness::Unproven,
    }
}
