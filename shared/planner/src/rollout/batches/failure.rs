//! Deciding that a roll by batches has failed.

use drover_model::PausableTime;
use drover_spec::{Amount, OnFailure, Units};

use super::{BatchRunner, Limits, act};
use crate::{
    plan::Stop,
    rollout::{fleet::Member, roll::StrategyStep, survey::Survey, target::Failure},
};

/// New instances that keep being replaced each get the whole timeout, but the roll gives up after this many timeouts.
const MOST_TIMEOUTS: i32 = 3;

impl BatchRunner<'_> {
    /// Updates the attempt's timers, and says why the attempt can't succeed, if it can't.
    pub(super) fn detect_failure(&mut self, limits: Limits) -> Result<Option<Failure>, Stop> {
        let Survey { group, readiness, rollout, .. } = self.survey;
        let (context, attempt, timeout) = (group.context, &mut *self.attempt, readiness.timeout);
        let missing = self.fleet.shortfall();

        let since = *attempt.since.get_or_insert(context.now);
        let last_progress = attempt.last_progress.unwrap_or(context.clock);
        let awaits_capacity = missing > Units(0) || self.fleet.members.iter().any(Member::is_awaited);
        attempt.last_progress = awaits_capacity.then_some(last_progress);

        let mut refusal = None;
        let mut is_launch_overdue = false;
        if missing > Units(0) {
            refusal = context.reads.failed_launch(group.name, Some(since).max(context.last_write))?;
            let stuck_since = *attempt.stuck_since.get_or_insert(context.clock);
            is_launch_overdue = context.clock >= stuck_since + timeout.get();
        }

        let tolerated = Amount::Percent(100 - rollout.min_success_percent.min(100)).rounded_down(limits.base);
        let why = if attempt.failed_units > tolerated {
            attempt.last_failure.clone()
        } else if let Some(refusal) = refusal.filter(|refusal| is_launch_overdue || !refusal.may_pass) {
            format!("a launch failed; AWS says: {}", refusal.message)
        } else if is_launch_overdue {
            format!("{missing} units weren't launched in {timeout}")
        } else if context.clock >= last_progress + timeout.get() * MOST_TIMEOUTS {
            "new instances kept being replaced before they were ready".into()
        } else {
            return Ok(None);
        };
        Ok(Some(Failure(why)))
    }

    /// Notes that the roll is still stuck. After `readyTimeout` it fails, and the next look acts on that.
    pub(super) fn fail_if_stuck_too_long(&mut self, stuck_since: PausableTime, what: String) {
        let timeout = self.survey.readiness.timeout;
        self.attempt.stuck_since = Some(stuck_since);
        if self.survey.group.context.clock >= stuck_since + timeout.get() {
            self.state.fail(Failure(format!("{what} in {timeout}")));
        }
    }

    /// First takes back a surge that AWS never launched. It would otherwise come with the next settings, only to be
    /// scaled in again.
    pub(super) fn stop_after_failure(&mut self, cause: Failure, base: Units) -> StrategyStep {
        let (survey, fleet) = (self.survey, self.fleet);
        match self.sizes().resize(survey.group, fleet.desired.min(fleet.live().max(base))) {
            Some(call) => act("took back the surge that wasn't launched", [call]),
            None => StrategyStep::Fail { cause, wants_rollback: survey.rollout.on_failure == OnFailure::Rollback },
        }
    }
}
