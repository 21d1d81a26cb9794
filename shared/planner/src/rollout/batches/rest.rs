//! How a roll leaves the group when it stops: at a gate, after a failure, and at its end.

use drover_model::Reason;
use drover_spec::{Protected, Units};

use super::{BatchRunner, capacity::Aim};
use crate::{
    plan::{Operation, Stop, some_of},
    rollout::{
        changes::TERMINATE,
        fleet::{Fleet, Member},
        roll::StrategyStep,
        waits::keep_waiting,
    },
};

impl BatchRunner<'_> {
    /// Keeps every instance that there is, and takes back the surge that AWS hasn't launched.
    pub(super) fn aim_to_stand_still(&self, fleet: &Fleet) -> Aim {
        let base = self.base();
        let may_have_added = fleet.desired > base || self.holds(TERMINATE);
        let desired = if may_have_added { base.max(fleet.live()) } else { base };
        // AWS still fills any gap that the roll has left, even one whose launch it has refused so far.
        Aim { desired, pins_minimum: desired > base || self.may_overshoot(desired, fleet), suspends_processes: true }
    }

    /// The original sizes, as soon as AWS could trim any excess without leaving an unready instance in its place.
    pub(super) fn aim_to_settle(&self, suspends_processes: bool) -> Aim {
        if self.fleet.members.iter().any(Member::is_unproven) {
            Aim { suspends_processes, ..self.aim_to_stand_still(self.fleet) }
        } else {
            Aim { desired: self.base(), pins_minimum: false, suspends_processes }
        }
    }

    /// [`Self::approach`] for a roll that may not have changed anything yet, and has no reason to now.
    pub(super) fn approach_if_changed(&mut self, aim: Aim) -> Result<Option<Operation>, Stop> {
        if self.roll.changes.is_some() { self.approach(aim) } else { Ok(None) }
    }

    /// The next operation that puts back the sizes and processes. `None` means that all is as it was.
    pub fn restore_group(&mut self) -> Result<Option<Operation>, Stop> {
        self.roll.state.begin_restoring();
        if self.roll.changes.is_none() {
            return Ok(None);
        }
        if let Some(operation) = self.release_kept()? {
            return Ok(Some(operation));
        }
        let aim = self.aim_to_settle(false);
        let surplus = self.unproven_surplus();
        if !surplus.is_empty() {
            let after = Aim { suspends_processes: false, ..self.aim_to_stand_still(&self.fleet.without(&surplus)) };
            let waiting = || keep_waiting("waiting for AWS to launch, before taking the surge back");
            return self.terminate(&surplus, aim, after)?.ok_or_else(waiting).map(Some);
        }
        if let Some(operation) = self.approach(aim)? {
            return Ok(Some(operation));
        }
        if aim.pins_minimum {
            let unproven = some_of(self.fleet.ids(Member::is_unproven));
            return Err(keep_waiting(format!("waiting for {unproven} to be ready, before taking the surge back")));
        }
        Ok(self.roll.remove_tag(self.survey.group, self.removed_tag))
    }

    /// The unready instances that a roll which ends early has added, and that the base doesn't need.
    fn unproven_surplus(&self) -> Vec<String> {
        let base = self.base();
        let mut excess = if self.fleet.desired > base { self.fleet.live() - base } else { Units(0) };
        let mut surplus = Vec::new();
        for member in self.fleet.members.iter().filter(|member| member.is_unproven()).take(Fleet::MOST_VICTIMS) {
            if member.units <= excess || member.has_failed() && excess > Units(0) {
                excess = excess - member.units;
                surplus.push(member.id.clone());
            }
        }
        surplus
    }

    /// Nothing that the roll may replace is left in the group.
    pub(super) fn finish(&mut self) -> Result<StrategyStep, Stop> {
        if let Some(operation) = self.restore_group()? {
            return Ok(StrategyStep::Act(operation));
        }
        // The pool was left for last, because the roll had suspended a process that replacing it needs.
        if !self.survey.outdated_pool.is_empty() {
            return Err(keep_waiting("turning to the warm pool"));
        }
        let protected = self.fleet.ids(Member::is_protected);
        if !protected.is_empty() && self.survey.rollout.protected_instances == Protected::Wait {
            let message = format!(
                "outdated, and protected from scale-in or in standby: {}; lift that, or set rollout.protectedInstances",
                some_of(protected)
            );
            return Err(Stop::blocked(Reason::InstancesProtected, message));
        }
        Ok(StrategyStep::Finish)
    }
}
