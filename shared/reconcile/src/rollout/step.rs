//! drover's own roll, one step at a time.

use drover_model::{PausableTime, Reason, calls::GroupCall, facts::GroupInstance, ports::Result};
use drover_spec::{Amount, Protected, Rollout, Units};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Readiness, Roll, Scene, Step,
    batch::{Aim, Fate, Fitness, Fleet, Limits, Member, Move},
    refresh, rolling,
    sizes::Sizes,
    warm_pool,
};
use crate::{
    kinds::autoscaling_group::readiness::failed_launch,
    outcome::{Limit, Stop, Wait, some_of},
};

/// Newcomers that keep being replaced each get the whole timeout, but the roll gives up after this many.
const MOST_TIMEOUTS: i32 = 3;

/// A roll's way towards one set of launch settings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Leg {
    /// When the group was first seen with these settings.
    since: Option<Timestamp>,
    /// When it last came a step further.
    pub moved: Option<PausableTime>,
    /// Since when it has lacked a launch, or any way to go on.
    stuck: Option<PausableTime>,
    /// The units that the open batch has terminated.
    batch: Option<Units>,
    rests_until: Option<PausableTime>,
    /// The checkpoint at which it holds, and the last that was approved.
    checkpoint: Option<u32>,
    passed: u32,
    /// The new capacity that failed, and why the last of it did.
    failed: Units,
    last_failure: String,
    /// Why it can't succeed.
    failure: Option<String>,
    /// Whether a refresh that failed left the going back to drover.
    pub wants_way_back: bool,
}

impl Leg {
    pub fn approve(&mut self) {
        self.passed = self.checkpoint.take().unwrap_or(self.passed);
        if self.failure.take().is_some() {
            (self.failed, self.since, self.moved, self.stuck) = Default::default();
        }
    }

    pub fn count_failure(&mut self, units: Units, why: String) {
        (self.failed, self.last_failure) = (self.failed + units, why);
    }
}

pub(super) struct Stepper<'a> {
    pub scene: &'a Scene<'a>,
    pub rollout: &'a Rollout,
    pub readiness: Readiness,
    pub is_back: bool,
    pub fleet: &'a Fleet,
    /// The warm pool's outdated instances.
    pub pool: &'a [GroupInstance],
    pub roll: &'a mut Roll,
}

fn write(what: impl Into<String>, calls: impl IntoIterator<Item = GroupCall>) -> Option<Step> {
    Some(Vec::from_iter(calls)).filter(|calls| !calls.is_empty()).map(|calls| Step::Write(what.into(), calls))
}

/// A process that the spec has come to list stays suspended.
pub(super) fn resumption(scene: &Scene, roll: &Roll) -> Option<GroupCall> {
    let declared = scene.view.directive("suspendedProcesses");
    let is_declared = |process: &String| declared.as_array().is_some_and(|all| all.iter().any(|it| it == process));
    let processes: Vec<_> = roll.suspended.iter().filter(|it| !is_declared(it)).cloned().collect();
    (!processes.is_empty()).then(|| GroupCall::ResumeProcesses { name: scene.name(), processes })
}

impl Stepper<'_> {
    /// `is_set` says whether the group launches what the roll wants.
    pub fn step(&mut self, is_set: bool) -> Result<Step, Stop> {
        let (scene, fleet) = (self.scene, self.fleet);
        if !is_set {
            refresh::await_others(scene)?;
            return Err(Stop::wait(Reason::Propagating, "waiting for AWS to show the launch settings to roll to"));
        }
        let has_work = !self.pool.is_empty() || fleet.members.iter().any(|it| it.is(Fate::Goes) || it.is(Fate::Spared));
        if !has_work && (!self.roll.is_started || self.roll.sizes.is_none()) {
            return self.wind_up();
        } else if self.roll.sizes.is_none() {
            refresh::await_others(scene)?;
        }
        self.roll.is_started = true;
        let base = self.believe()?.base(scene);
        let spare = self.roll.spare.map_or_else(|| scene.spare(&scene.live), Ok)?;
        let limits = Limits::new(self.rollout, base, spare);
        if let Some(step) = write(
            format!("set the sizes to the spec's, {base} desired"),
            self.sizes().resize(scene, fleet.desired.max(base)),
        ) {
            return Ok(step);
        }

        self.watch(limits)?;
        if let Some(why) = self.roll.leg.failure.clone() {
            // A surge that never came would otherwise come with the next settings, only to be scaled in again.
            let trimmed = self.sizes().resize(scene, fleet.desired.min(fleet.live().max(base)));
            return Ok(write("took back the surge that wasn't launched", trimmed).unwrap_or(Step::Failed(why)));
        }
        let checkpoint =
            self.rollout.checkpoints.iter().copied().find(|it| *it > self.roll.leg.passed && !self.is_back);
        let whole = base - fleet.units(|it| it.is_live() && it.fate == Fate::Spared);
        let aim = Aim {
            units: Amount::Percent(checkpoint.unwrap_or(100)).rounded_up(whole),
            is_checkpoint: checkpoint.is_some(),
        };
        match self.finish_batch(limits, aim)? {
            Some(step) => Ok(step),
            None => self.go_on(limits, aim, checkpoint),
        }
    }

    fn sizes(&mut self) -> &mut Sizes {
        self.roll.sizes.get_or_insert_with(|| Sizes::take(self.scene))
    }

    /// Waits until the read shows what the roll last did, or has contradicted it for long enough.
    fn believe(&mut self) -> Result<&mut Sizes, Stop> {
        let scene = self.scene;
        let is_there = |id: &String| scene.facts.instances.iter().any(|it| it.id == *id && it.is_member());
        let is_shown = !self.roll.terminated.iter().any(is_there);
        if !self.sizes().believe(scene, is_shown) {
            let is_scaled = self.sizes().is_scaled();
            return Err(rolling(if is_scaled {
                "someone has scaled the group; letting that settle"
            } else {
                "waiting for AWS to show the last step"
            }));
        }
        self.roll.terminated.retain(|id| !is_there(id));
        // The census took them for gone.
        if is_shown { Ok(self.sizes()) } else { Err(rolling("a termination was not made; trying again")) }
    }

    /// Notes the failure of the leg, if it has failed.
    fn watch(&mut self, limits: Limits) -> Result<(), Stop> {
        let (Scene { view, row, .. }, fleet, leg) = (self.scene, self.fleet, &mut self.roll.leg);
        let (now, timeout, missing) = (view.clock, self.readiness.timeout, fleet.shortfall());
        let since = *leg.since.get_or_insert(view.now);
        let moved = leg.moved.unwrap_or(now);
        leg.moved = Some(moved).filter(|_| missing > Units(0) || fleet.members.iter().any(Member::is_awaited));
        let refusal =
            if missing > Units(0) { failed_launch(view, row, Some(since).max(view.memory.written))? } else { None };
        let is_overdue = missing > Units(0) && now >= *leg.stuck.get_or_insert(now) + timeout.get();
        let tolerated = Amount::Percent(100 - self.rollout.min_success_percent.min(100)).rounded_down(limits.base);
        let failure = match refusal {
            _ if leg.failed > tolerated => Some(leg.last_failure.clone()),
            Some(refusal) if is_overdue || !refusal.may_pass => {
                Some(format!("a launch failed; AWS says: {}", refusal.message))
            }
            _ if is_overdue => Some(format!("{missing} units weren't launched in {timeout}")),
            _ if now >= moved + timeout.get() * MOST_TIMEOUTS => {
                Some("new instances kept being replaced before they were ready".into())
            }
            _ => None,
        };
        leg.failure = leg.failure.take().or(failure);
        Ok(())
    }

    /// Terminates what the open batch may, and waits for the rest of it. `None` means that no batch is open.
    fn finish_batch(&mut self, limits: Limits, aim: Aim) -> Result<Option<Step>, Stop> {
        let (scene, fleet) = (self.scene, self.fleet);
        if let Some(step) = self.roll.leg.batch.and_then(|spent| self.retire(fleet.retire(limits, aim, spent)?)) {
            return Ok(Some(step));
        }
        let missing = fleet.shortfall();
        if missing > Units(0) {
            let refusal = failed_launch(scene.view, scene.row, self.roll.leg.since)?;
            let cause = refusal.map(|it| format!("; AWS says: {}", it.message)).unwrap_or_default();
            return Err(rolling(format!("waiting for AWS to launch {missing} units{cause}")));
        }
        let (awaited, terminated) = (fleet.ids(Member::is_awaited), fleet.ids(|it| it.fitness == Fitness::Terminated));
        if self.roll.leg.batch.is_some() || !awaited.is_empty() {
            self.roll.leg.stuck = None;
        }
        if !awaited.is_empty() {
            let what = if self.readiness.needs_signal { "signal, and be healthy" } else { "be in service and healthy" };
            return Err(rolling(format!("waiting for {} to {what}", some_of(awaited))));
        } else if !terminated.is_empty() {
            let is_hooked =
                scene.facts.instances.iter().any(|it| terminated.contains(&&*it.id) && it.state.is_waiting_in_hook());
            let place = if is_hooked { ", in a lifecycle hook" } else { "" };
            return Err(rolling(format!("waiting for {} to terminate{place}", some_of(terminated))));
        }
        if self.roll.leg.batch.take().is_some_and(|spent| spent > Units(0)) {
            self.roll.leg.rests_until = Some(scene.view.clock + self.rollout.pause.get());
        }
        Ok(None)
    }

    fn retire(&mut self, next: Move) -> Option<Step> {
        let scene = self.scene;
        let victims = match next {
            Move::Absorb(live) => {
                return write(
                    format!("matched the desired capacity to the {live} units there are"),
                    self.sizes().resize(scene, live),
                );
            }
            Move::Terminate(victims) => victims,
        };
        self.roll.terminated.extend(victims.iter().map(|it| it.id.clone()));
        let leg = &mut self.roll.leg;
        leg.batch = Some(leg.batch.unwrap_or_default() + victims.iter().map(|it| it.units).sum());
        (leg.moved, leg.stuck) = (None, None);
        write(
            format!("terminated {}", some_of(victims.iter().map(|it| &it.id))),
            self.sizes().terminate(scene, &victims),
        )
    }

    /// Between batches: holds, rests, opens the next batch, or ends.
    fn go_on(&mut self, limits: Limits, aim: Aim, checkpoint: Option<u32>) -> Result<Step, Stop> {
        let (scene, fleet, now) = (self.scene, self.fleet, self.scene.view.clock);
        // Time at a checkpoint or at rest counts against nothing.
        let stuck = self.roll.leg.stuck.take().unwrap_or(now);
        if !self.pool.is_empty() && !self.roll.suspended.iter().any(|it| warm_pool::NEEDS.contains(&&**it)) {
            let ignored = some_of(self.pool.iter().filter(|it| warm_pool::is_only_marked(it)).map(|it| &it.id));
            if !ignored.is_empty() {
                let needs = warm_pool::NEEDS.join(", ");
                self.fail_if_late(
                    stuck,
                    format!("AWS, which needs the processes {needs}, didn't replace {ignored} in the warm pool"),
                );
            }
            return warm_pool::flush(scene, self.pool, limits);
        }
        let (going, next) = (fleet.ids(|it| it.is(Fate::Goes)), fleet.retire(limits, aim, Units(0)));
        let fresh = fleet.units(|it| it.fate == Fate::Stays && it.fitness == Fitness::Ready);
        let is_reached = fresh >= aim.units && next.is_none();
        // With nothing left to replace, only a checkpoint at the very end still holds.
        let last = self.rollout.checkpoints.last().copied().filter(|it| *it == 100 && checkpoint.is_some());
        if let Some(percent) = if going.is_empty() { last } else { checkpoint }.filter(|_| is_reached) {
            self.roll.leg.checkpoint = Some(percent);
            let message = format!(
                "holding at {percent}%; {} goes on, and {} goes back",
                scene.command("approve"),
                scene.command("rollback")
            );
            return Err(Stop::blocked(Reason::Checkpoint, message));
        } else if going.is_empty() {
            return self.end();
        } else if let Some(left) =
            self.roll.leg.rests_until.map(|until| until.duration_since(now)).filter(|left| left.is_positive())
        {
            let message = format!("resting for {} between batches", self.rollout.pause);
            return Err(Wait { limit: Limit::Sleep(left), ..Wait::new(Reason::Rolling, message) }.into());
        }

        limits.admit(
            fleet.members.iter().filter(|it| it.is(Fate::Goes) && it.fitness == Fitness::Ready).map(|it| it.units),
        )?;
        let surge = fleet.surge(limits, aim);
        if surge.is_none() && next.is_none() {
            return self.await_room(stuck);
        }
        self.roll.spare = Some(limits.spare);
        let suspension = self.suspension();
        (self.roll.leg.batch, self.roll.leg.stuck) = (Some(Units(0)), None);
        let resize = surge.and_then(|desired| self.sizes().resize(scene, desired));
        let what =
            surge.map_or("began a batch".into(), |desired| format!("began a batch, with {desired} units desired"));
        let opening = write(what, suspension.into_iter().chain(resize));
        opening.or_else(|| self.retire(next?)).ok_or_else(|| rolling("beginning a batch"))
    }

    /// Nothing may be added and nothing may go, until others have left or the sick have recovered.
    fn await_room(&mut self, since: PausableTime) -> Result<Step, Stop> {
        let fleet = self.fleet;
        let leaving = fleet.ids(|it| it.fitness == Fitness::Leaving);
        if !leaving.is_empty() {
            return Err(rolling(format!("waiting for {} to terminate", some_of(leaving))));
        }
        let unfit = some_of(fleet.ids(|it| it.is_live() && it.fitness != Fitness::Ready));
        self.fail_if_late(since, format!("{unfit} didn't become ready"));
        Err(rolling(format!("waiting for {unfit} to be ready")))
    }

    fn fail_if_late(&mut self, since: PausableTime, what: String) {
        let (leg, timeout) = (&mut self.roll.leg, self.readiness.timeout);
        leg.stuck = Some(since);
        if self.scene.view.clock >= since + timeout.get() {
            leg.failure = Some(format!("{what} in {timeout}"));
        }
    }

    fn suspension(&mut self) -> Option<GroupCall> {
        let live = self.scene.live.suspended_processes.as_deref().unwrap_or_default();
        let processes: Vec<_> =
            self.rollout.suspend_processes.iter().filter(|it| !live.contains(it)).cloned().collect();
        let new: Vec<_> = processes.iter().filter(|it| !self.roll.suspended.contains(it)).cloned().collect();
        self.roll.suspended.extend(new);
        self.roll.is_resuming = false;
        (!processes.is_empty()).then(|| GroupCall::SuspendProcesses { name: self.scene.name(), processes })
    }

    fn end(&mut self) -> Result<Step, Stop> {
        let spared = self.fleet.ids(|it| it.is(Fate::Spared));
        match self.wind_up()? {
            Step::Done if !self.pool.is_empty() => Err(rolling("turning to the warm pool")),
            Step::Done if !spared.is_empty() && self.rollout.protected_instances == Protected::Wait => {
                let message = format!(
                    "outdated, and protected from scale-in or in standby: {}; lift that, or set rollout.protectedInstances",
                    some_of(spared)
                );
                Err(Stop::blocked(Reason::InstancesProtected, message))
            }
            step => Ok(step),
        }
    }

    /// Puts back the sizes and processes that the roll changed.
    pub fn wind_up(&mut self) -> Result<Step, Stop> {
        let scene = self.scene;
        if self.roll.sizes.is_some()
            && let Some(step) = write("restored the sizes", self.believe()?.restore(scene))
        {
            return Ok(step);
        }
        let live = scene.live.suspended_processes.as_deref().unwrap_or_default();
        let is_needed = |call: &GroupCall| matches!(call, GroupCall::ResumeProcesses { processes, .. } if processes.iter().any(|it| live.contains(it)));
        // Once in any case: a read may not show the suspension yet.
        let is_asked = std::mem::replace(&mut self.roll.is_resuming, true);
        if let Some(step) =
            write("resumed the processes", resumption(scene, self.roll).filter(|call| !is_asked || is_needed(call)))
        {
            return Ok(step);
        }
        self.roll.suspended.clear();
        Ok(Step::Done)
    }
}
