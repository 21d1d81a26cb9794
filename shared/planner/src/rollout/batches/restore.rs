//! Putting back everything that the roll changed.

use drover_model::Reason;
use drover_spec::Protected;

use super::BatchRunner;
use crate::{
    plan::{Operation, Stop, some_of},
    rollout::{
        fleet::Member,
        roll::{StrategyStep, keep_waiting},
    },
};

impl BatchRunner<'_> {
    /// The next operation that puts back the sizes and processes. `None` means that all is as it was.
    pub fn restore_group(&mut self) -> Result<Option<Operation>, Stop> {
        let group = self.survey.group;
        self.state.begin_restoring();
        if self.batches.sizes.is_some()
            && let Some(call) = self.confirm_sizes()?.restore(group)
        {
            return Ok(Some(Operation::new("restored the sizes", [call])));
        }

        // The call is made once in any case, because a read may not show the suspension yet.
        let shows_suspension = self.batches.processes_to_resume(group).iter().any(|it| group.is_suspended(it));
        let must_resume = !self.batches.resume_sent || shows_suspension;
        self.batches.resume_sent = true;
        if must_resume && let Some(call) = self.batches.resume_call(group) {
            return Ok(Some(Operation::new("resumed the processes", [call])));
        }
        self.batches.suspended.clear();
        Ok(None)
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
