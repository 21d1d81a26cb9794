//! Changing a group's capacity so that AWS is never left to choose a victim.
//!
//! - The minimum size rises with the surge, so no scaler can take the surge back.
//! - The surge is rounded to the new weight. Where a launch may still overshoot, `Terminate` is suspended until AWS
//!   has launched.
//! - The desired capacity falls only while `Launch` is suspended, and only to capacity that is there.
//! - Instances are terminated by id, and never with a decrement.

use std::collections::BTreeSet;

use drover_model::lag;
use drover_spec::Units;

use super::BatchRunner;
use crate::{
    plan::{Operation, Stop, some_of},
    rollout::{
        Sizes,
        changes::{Changes, LAUNCH, Launches, TERMINATE, Wanted},
        fleet::{Fleet, Member},
        launch::{ResolvedLaunch, as_group, has_weights},
        waits::{keep_waiting, sleep},
    },
};

/// What the group should be like for now.
#[derive(Clone, Copy)]
pub(super) struct Aim {
    pub desired: Units,
    /// Whether the minimum size is held at the desired capacity.
    pub pins_minimum: bool,
    /// Whether `rollout.suspendProcesses` holds.
    pub suspends_processes: bool,
}

impl BatchRunner<'_> {
    /// The next operation towards the aim. `None` if the group is there.
    pub(super) fn approach(&mut self, aim: Aim) -> Result<Option<Operation>, Stop> {
        let (group, fleet) = (self.survey.group, self.fleet);
        if aim.desired < fleet.desired
            && let Some(operation) = self.hold_launches()?
        {
            return Ok(Some(operation));
        }
        let mut processes =
            if aim.suspends_processes { self.survey.rollout.suspend_processes.clone() } else { Vec::new() };
        if aim.pins_minimum && self.may_overshoot(aim.desired, fleet) {
            processes.push(TERMINATE.into());
        }
        let suspending = if processes.is_empty() {
            "resumed its processes".into()
        } else {
            format!("left {} suspended", processes.join(", "))
        };
        let sizes = self.sizes_for(aim.desired, aim.pins_minimum);
        let description = format!("set the group to {} units, between {} and {}", sizes.desired, sizes.min, sizes.max);
        Ok(self.take_step(
            Wanted { sizes, processes, ..Wanted::default() },
            if sizes == group.sizes() { suspending } else { description },
        ))
    }

    /// The next operation towards terminating these members. `after` is the aim for when they have gone.
    pub(super) fn terminate(&mut self, victims: &[String], now: Aim, after: Aim) -> Result<Option<Operation>, Stop> {
        let fleet = self.fleet;
        if !self.holds(LAUNCH) && now.desired >= fleet.desired {
            if let Some(operation) = self.approach(now)? {
                return Ok(Some(operation));
            }
            // AWS must be seen to have launched before `Terminate` can be resumed.
            if self.holds(TERMINATE) {
                return Ok(None);
            }
        }
        // Unless AWS should replace the victims just as they are, it must not launch before the sizes are right.
        let weight = self.survey.goal.target.lightest_weight();
        let leaves_odd_gap = |member: &Member| victims.contains(&member.id) && !member.units.0.is_multiple_of(weight.0);
        let is_plain = after.desired == fleet.desired
            && !fleet.members.iter().any(leaves_odd_gap)
            && !self.may_overshoot(after.desired, &fleet.without(victims));
        if (!is_plain || self.holds(LAUNCH) || self.holds(TERMINATE))
            && let Some(operation) = self.hold_launches()?
        {
            return Ok(Some(operation));
        }

        let sizes = self.sizes_for(fleet.desired.max(fleet.live()), true);
        let processes = self.suspended().into_iter().filter(|process| process != TERMINATE).collect();
        let units = fleet.units(|member| victims.contains(&member.id));
        self.roll.note_terminations(units, self.survey.group);
        let chosen = fleet.members.iter().filter(|member| victims.contains(&member.id));
        let (kept, ended): (Vec<_>, Vec<_>) = chosen.partition(|member| self.is_worth_keeping(member));
        if !kept.is_empty() {
            self.roll.last_kept = Some(self.survey.group.context.now);
        }
        let ids = |members: &[&Member]| Vec::from_iter(members.iter().map(|member| member.id.clone()));
        let wanted = Wanted { sizes, processes, victims: ids(&ended), to_standby: ids(&kept) };
        let reasons = Vec::from_iter(BTreeSet::from_iter(ended.iter().map(|member| member.why_it_goes())));
        let parts = [
            (!ended.is_empty()).then(|| format!("terminated {}: {}", some_of(&wanted.victims), reasons.join(", or "))),
            (!kept.is_empty()).then(|| format!("put {} in Standby: outdated", some_of(&wanted.to_standby))),
        ];
        Ok(self.take_step(wanted, Vec::from_iter(parts.into_iter().flatten()).join("; ")))
    }

    /// While AWS launches an instance's successor first, it doesn't count that instance, and would answer a new size with one
    /// launch too many. So while the sizes are as it found them, a roll stops further rebalancing and lets that one end.
    pub(super) fn await_rebalancing(&mut self) -> Result<Option<Operation>, Stop> {
        let (group, fleet) = (self.survey.group, self.fleet);
        let is_untouched = |changes: &Changes| {
            changes.last_step.sizes == changes.original && !changes.holds(LAUNCH) && !changes.holds(TERMINATE)
        };
        let is_successor = |member: &&Member| member.is_unproven() && member.units <= fleet.live() - fleet.desired;
        let has_time =
            self.roll.attempt.since.is_none_or(|since| group.context.now < since + self.survey.readiness.timeout.get());
        let successor =
            fleet.members.iter().find(is_successor).filter(|_| has_time && self.roll.changes.iter().all(is_untouched));
        let Some(successor) = successor else { return Ok(None) };
        let processes = self.survey.rollout.suspend_processes.clone();
        let operation =
            self.take_step(Wanted { sizes: group.sizes(), processes, ..Wanted::default() }, "suspended its processes");
        let waiting = || keep_waiting(format!("waiting for AWS to put {} in another instance's place", successor.id));
        operation.ok_or_else(waiting).map(Some)
    }

    /// Before the group gets new launch settings: what it has yet to launch may then be heavier, and overshoot.
    pub(super) fn guard_pending_launches(&mut self) -> Option<Operation> {
        let may_overshoot = self.fleet.shortfall() > Units(0) && has_weights(&as_group(&self.survey.goal.settings));
        if !may_overshoot || self.roll.changes.is_none() || self.holds(TERMINATE) {
            return None;
        }
        let processes = self.suspended().into_iter().chain([TERMINATE.into()]).collect();
        let wanted = Wanted { sizes: self.survey.group.sizes(), processes, ..Wanted::default() };
        self.take_step(wanted, "suspended Terminate, until AWS has launched")
    }

    /// The next operation towards having `Launch` suspended, with every earlier launch in view.
    pub(super) fn hold_launches(&mut self) -> Result<Option<Operation>, Stop> {
        let (group, now) = (self.survey.group, self.survey.group.context.now);
        if !group.is_suspended(LAUNCH) {
            let processes = self.suspended().into_iter().chain([LAUNCH.into()]).collect();
            let wanted = Wanted { sizes: group.sizes(), processes, ..Wanted::default() };
            return Ok(self.take_step(wanted, "suspended Launch, to change the sizes"));
        }
        let is_short = self.fleet.shortfall() > Units(0);
        let Some(changes) = self.roll.changes.as_mut().filter(|changes| changes.holds(LAUNCH)) else { return Ok(None) };
        if changes.launches == Launches::Unknown {
            changes.launches =
                if is_short { Launches::MayAppear(lag::BEGUN_LAUNCH.after(now)) } else { Launches::AllShown };
        }
        match changes.launches {
            Launches::MayAppear(launch) if launch.is_in_doubt(now) => {
                Err(sleep(launch.until().duration_since(now), "waiting for any launch that AWS has begun"))
            }
            Launches::MayAppear(_) => {
                changes.launches = Launches::AllShown;
                Ok(Some(changes.mark(group, "marked the group, to see every launch")))
            }
            Launches::Unknown | Launches::AllShown => Ok(None),
        }
    }

    /// Whether the instances that AWS launches to reach that capacity may come to more.
    pub(super) fn may_overshoot(&self, desired: Units, fleet: &Fleet) -> bool {
        let (goal, gap) = (self.survey.goal, desired - fleet.live());
        let counts_resources = self.survey.group.live.desired_capacity_type.as_ref().is_some_and(|it| it != "units");
        let fits =
            |launch: &ResolvedLaunch| !launch.has_mixed_weights() && gap.0.is_multiple_of(launch.lightest_weight().0);
        gap > Units(0) && (counts_resources || !fits(&goal.live) || !fits(&goal.target))
    }

    fn sizes_for(&self, desired: Units, pins_minimum: bool) -> Sizes {
        let original = self.roll.changes.as_ref().map_or(self.survey.group.sizes(), |changes| changes.original);
        let desired = desired.min(self.highest_desired());
        Sizes { min: if pins_minimum { desired } else { original.min }, desired, max: original.max.max(desired) }
    }

    /// A roll raises the desired capacity to cover what AWS has launched. But AWS stays above that capacity on purpose while
    /// it launches an instance's successor first, and covering each excess in turn would grow the group without end.
    fn highest_desired(&self) -> Units {
        let base = self.roll.changes.iter().map(|changes| changes.largest_base).fold(self.base(), Units::max);
        let weights = self.fleet.members.iter().map(|member| member.units);
        let heaviest = weights.fold(self.survey.goal.target.lightest_weight(), Units::max);
        let surge = self.survey.rollout.max_surge.rounded_up(base).max(heaviest);
        // The surge is rounded up to a weight, and the last launch may overshoot that.
        let excess = heaviest - Units(1);
        self.fleet.desired.max(base + surge + excess + excess)
    }

    pub(super) fn take_step(&mut self, wanted: Wanted, description: impl Into<String>) -> Option<Operation> {
        self.roll.change_group(self.survey.group, wanted, description)
    }

    pub(super) fn suspended(&self) -> Vec<String> {
        self.roll.changes.iter().flat_map(|changes| changes.suspended.clone()).collect()
    }

    pub(super) fn holds(&self, process: &str) -> bool {
        self.roll.changes.as_ref().is_some_and(|changes: &Changes| changes.holds(process))
    }
}
