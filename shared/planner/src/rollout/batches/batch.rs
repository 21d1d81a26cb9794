//! Opening a batch, and seeing it through.

use drover_model::{PausableTime, Reason};
use drover_spec::Units;

use super::{
    BatchRunner, Limits, act,
    limits::BatchGoal,
    victims::{Retirement, choose_victims, surge_to},
};
use crate::{
    plan::{Stop, Wait, WaitLimit, some_of},
    rollout::{
        fleet::{Fitness, Member},
        gates::{self, GateInput},
        roll::{StrategyStep, keep_waiting},
        survey::Survey,
    },
};

impl BatchRunner<'_> {
    /// Terminates what the open batch may, and waits for the rest of the batch. `None` means that no batch is open.
    pub(super) fn finish_batch(&mut self, limits: Limits, goal: BatchGoal) -> Result<Option<StrategyStep>, Stop> {
        let (Survey { group, readiness, rollout, .. }, fleet) = (self.survey, self.fleet);
        if let Some(spent) = self.attempt.open_batch
            && let Some(retirement) = choose_victims(fleet, limits, goal, spent)
            && let Some(step) = self.retire(retirement)
        {
            return Ok(Some(step));
        }

        let missing = fleet.shortfall();
        if missing > Units(0) {
            let refusal = group.context.reads.failed_launch(group.name, self.attempt.since)?;
            let cause = refusal.map(|refusal| format!("; AWS says: {}", refusal.message)).unwrap_or_default();
            return Err(keep_waiting(format!("waiting for AWS to launch {missing} units{cause}")));
        }

        let awaited = fleet.ids(Member::is_awaited);
        if self.attempt.open_batch.is_some() || !awaited.is_empty() {
            self.attempt.stuck_since = None;
        }
        if !awaited.is_empty() {
            let what = if readiness.needs_signal { "signal, and be healthy" } else { "be in service and healthy" };
            return Err(keep_waiting(format!("waiting for {} to {what}", some_of(awaited))));
        }

        let terminated = fleet.ids(|member| member.fitness == Fitness::Terminated);
        if !terminated.is_empty() {
            let is_in_hook = group
                .instances
                .iter()
                .any(|it| it.state.is_waiting_in_hook() && self.batches.terminated.contains(&it.id));
            let place = if is_in_hook { ", in a lifecycle hook" } else { "" };
            return Err(keep_waiting(format!("waiting for {} to terminate{place}", some_of(terminated))));
        }

        let spent = self.attempt.open_batch.take();
        if spent > Some(Units(0)) {
            self.attempt.rests_until = Some(group.context.clock + rollout.pause.get());
        }
        Ok(None)
    }

    /// Between batches: replaces the warm pool, stops at a gate, finishes, rests, or opens the next batch.
    pub(super) fn next_batch(&mut self, limits: Limits, goal: BatchGoal) -> Result<StrategyStep, Stop> {
        let (survey, fleet, clock) = (self.survey, self.fleet, self.survey.group.context.clock);
        // Time at a gate or at rest counts against no timeout, so only a step that is still stuck sets this again.
        let stuck_since = self.attempt.stuck_since.take().unwrap_or(clock);
        if self.can_replace_warm_pool() {
            return self.replace_warm_pool(limits, stuck_since);
        }

        let retirement = choose_victims(fleet, limits, goal, Units(0));
        let has_more_to_replace = fleet.members.iter().any(Member::is_to_replace);
        let has_reached_goal = fleet.updated() >= goal.units && retirement.is_none();
        let input = GateInput { survey, attempt: self.attempt, has_reached_goal, has_more_to_replace };
        if let Some(gate) = gates::check(&input) {
            return Ok(StrategyStep::StopAt(gate));
        }
        if !has_more_to_replace {
            return self.finish();
        }
        if let Some(until) = self.attempt.rests_until.filter(|until| clock < *until) {
            let wait = Wait::new(Reason::Rolling, format!("resting for {} between batches", survey.rollout.pause));
            return Err(Wait { limit: WaitLimit::Sleep(until.duration_since(clock)), ..wait }.into());
        }

        let ready_to_replace = fleet.members.iter().filter(|member| member.is_to_replace() && member.is_ready());
        limits.refuse_if_stuck(ready_to_replace.map(|member| member.units))?;
        let surge = surge_to(fleet, limits, goal);
        if surge.is_none() && retirement.is_none() {
            return Err(self.await_room(stuck_since));
        }
        self.open_batch(limits, surge, retirement)
    }

    /// `surge` is the desired capacity to rise to. Without a surge, the batch begins with its terminations.
    fn open_batch(
        &mut self,
        limits: Limits,
        surge: Option<Units>,
        retirement: Option<Retirement>,
    ) -> Result<StrategyStep, Stop> {
        let group = self.survey.group;
        self.state.continue_replacing();
        self.batches.spare = Some(limits.spare);
        self.attempt.open_batch = Some(Units(0));

        let mut calls = Vec::from_iter(self.batches.suspend(group, &self.survey.rollout.suspend_processes));
        let mut description = "began a batch".to_owned();
        if let Some(desired) = surge {
            calls.extend(self.sizes().resize(group, desired));
            description += &format!(", with {desired} units desired");
        }
        if !calls.is_empty() {
            return Ok(act(description, calls));
        }
        retirement.and_then(|retirement| self.retire(retirement)).ok_or_else(|| keep_waiting("beginning a batch"))
    }

    fn retire(&mut self, retirement: Retirement) -> Option<StrategyStep> {
        let group = self.survey.group;
        match retirement {
            Retirement::RaiseDesiredTo(live) => {
                let call = self.sizes().resize(group, live)?;
                Some(act(format!("matched the desired capacity to the {live} units there are"), [call]))
            }
            Retirement::Terminate(victims) => {
                let units = victims.iter().map(|victim| victim.units).sum();
                self.batches.terminated.extend(victims.iter().map(|victim| victim.id.clone()));
                self.attempt.open_batch = Some(self.attempt.open_batch.unwrap_or_default() + units);
                self.attempt.last_progress = None;
                self.attempt.stuck_since = None;
                let calls = self.sizes().terminate(group, &victims);
                Some(act(format!("terminated {}", some_of(victims.iter().map(|victim| &victim.id))), calls))
            }
        }
    }

    /// Nothing may be added and nothing may go, until others have left or unhealthy instances have recovered.
    fn await_room(&mut self, stuck_since: PausableTime) -> Stop {
        let fleet = self.fleet;
        let leaving = fleet.ids(|member| member.fitness == Fitness::Leaving);
        if !leaving.is_empty() {
            return keep_waiting(format!("waiting for {} to terminate", some_of(leaving)));
        }
        let unready = some_of(fleet.ids(|member| member.is_live() && !member.is_ready()));
        self.fail_if_stuck_too_long(stuck_since, format!("{unready} didn't become ready"));
        keep_waiting(format!("waiting for {unready} to be ready"))
    }
}
