//! The arithmetic of a batch: how much to add, and which instances may go.

use std::{cmp::Reverse, collections::BTreeMap};

use drover_spec::Units;

use super::{Limits, limits::BatchGoal};
use crate::rollout::fleet::{Fitness, Fleet, Member, Victim};

/// One pass has time for this many terminations.
const MOST_AT_ONCE: usize = 50;

#[derive(Debug, PartialEq)]
pub(super) enum Retirement {
    Terminate(Vec<Victim>),
    /// The live capacity has overshot the desired capacity, so raise that first. After a decrement, AWS would otherwise
    /// trim the overshoot, with victims of its own choosing.
    RaiseDesiredTo(Units),
}

/// The desired capacity with which to open a batch, if that is higher than the present one.
pub(super) fn surge_to(fleet: &Fleet, limits: Limits, goal: BatchGoal) -> Option<Units> {
    let mut ceiling = limits.base + limits.surge;
    if choose_victims(fleet, limits, goal, Units(0)).is_none() {
        // An instance that outweighs the surge stretches the surge.
        let lightest = fleet.members.iter().filter(|member| member.is_to_replace()).map(|member| member.units).min()?;
        ceiling = ceiling.max(limits.floor + lightest);
    }
    let present = fleet.live().max(fleet.desired);
    let desired = ceiling.min(present + (goal.units - fleet.new_or_coming()));
    (limits.surge > Units(0) && desired > present).then_some(desired)
}

/// The instances that may go now, in a batch that has already terminated `spent` units.
pub(super) fn choose_victims(fleet: &Fleet, limits: Limits, goal: BatchGoal, mut spent: Units) -> Option<Retirement> {
    // The fleet as it will be after the victims so far.
    let mut fleet = fleet.clone();
    let mut victims = Vec::new();
    let mut aws_may_launch = false;
    while victims.len() < MOST_AT_ONCE
        && let Some(index) = next_victim(&fleet, limits, goal, spent)
    {
        let member = &fleet.members[index];
        let (units, live) = (member.units, fleet.live());
        let ready_after = fleet.ready() - if member.is_ready() { units } else { Units(0) };
        let has_successor = ready_after >= limits.base || fleet.new_or_coming() >= goal.units;
        let is_overshoot = live >= fleet.desired + units;
        let leaves_base = live.max(fleet.desired) >= limits.base + units;
        let decrements = member.is_live() && has_successor && !is_overshoot && leaves_base;

        // A decrement beside an overshoot would have AWS trim it. A launch may overshoot too.
        if decrements && (live > fleet.desired || aws_may_launch) {
            if victims.is_empty() {
                return Some(Retirement::RaiseDesiredTo(live));
            }
            break;
        }
        // A launch follows a heavy victim too, if AWS decrements by one and not by the victim's weight.
        aws_may_launch |= if decrements { units > Units(1) } else { member.is_live() && !is_overshoot };

        victims.push(Victim { id: member.id.clone(), units, decrements });
        fleet.members[index].fitness = Fitness::Terminated;
        if decrements {
            fleet.desired = fleet.desired - units;
        }
        spent = spent + units;
    }
    (!victims.is_empty()).then_some(Retirement::Terminate(victims))
}

/// The least fit member, and among those one from the fullest zone: nothing else keeps the zones even during a roll.
fn next_victim(fleet: &Fleet, limits: Limits, goal: BatchGoal, spent: Units) -> Option<usize> {
    let taken = spent.max(fleet.units(Member::is_leaving));
    let fits_batch = |member: &Member| taken == Units(0) || taken + member.units <= limits.batch;

    let ready = fleet.ready();
    let unhealthy = fleet.units(|member| member.fitness == Fitness::Unhealthy && member.is_to_replace());
    // A roll that is about to stop at a checkpoint must leave the group at full strength.
    let floor = if goal.is_checkpoint && fleet.new_or_coming() >= goal.units { limits.base } else { limits.floor };
    let keeps_floor = |member: &Member| match member.fitness {
        Fitness::Failed | Fitness::Standby => true,
        // The load balancer itself may be at fault, so unhealthy instances also wait for their successors.
        Fitness::Unhealthy => ready + unhealthy - member.units >= floor,
        Fitness::Unproven => ready >= limits.floor,
        Fitness::Ready => ready - member.units >= floor,
        Fitness::Leaving | Fitness::Terminated => false,
    };

    let mut zones = BTreeMap::<&str, Units>::new();
    for member in fleet.members.iter().filter(|member| member.is_live()) {
        let units = zones.entry(&member.zone).or_default();
        *units = *units + member.units;
    }
    let members = fleet.members.iter().enumerate();
    members
        .filter(|(_, member)| member.is_to_replace() && fits_batch(member) && keeps_floor(member))
        .min_by_key(|(_, member)| (member.fitness, Reverse(zones.get(member.zone.as_str())), Reverse(member.units)))
        .map(|(index, _)| index)
}
