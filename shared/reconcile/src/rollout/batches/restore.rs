//! Suspending processes for a roll, and putting back everything that the roll changed.

use drover_model::{Reason, calls::GroupCall, ports::Result};
use drover_spec::Protected;

use super::{BatchRunner, Batches};
use crate::{
    outcome::{Stop, some_of},
    plan::Operation,
    rollout::{
        ObservedGroup,
        fleet::Member,
        roll::{StrategyStep, keep_waiting},
    },
};

impl Batches {
    /// The call that suspends those of these processes that are running. They become the roll's to resume.
    pub(super) fn suspend(&mut self, group: &ObservedGroup, processes: &[String]) -> Option<GroupCall> {
        let running: Vec<_> = processes.iter().filter(|process| !is_suspended(group, process)).cloned().collect();
        for process in &running {
            if !self.suspended.contains(process) {
                self.suspended.push(process.clone());
            }
        }
        self.resume_sent = false;
        (!running.is_empty()).then(|| GroupCall::SuspendProcesses { name: group.name.into(), processes: running })
    }

    pub fn resume_call(&self, group: &ObservedGroup) -> Option<GroupCall> {
        let processes = self.processes_to_resume(group);
        (!processes.is_empty()).then(|| GroupCall::ResumeProcesses { name: group.name.into(), processes })
    }

    /// A process that the spec has come to list stays suspended.
    fn processes_to_resume(&self, group: &ObservedGroup) -> Vec<String> {
        self.suspended.iter().filter(|process| !group.context.suspended_processes.contains(process)).cloned().collect()
    }
}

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
        let shows_suspension = self.batches.processes_to_resume(group).iter().any(|it| is_suspended(group, it));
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

fn is_suspended(group: &ObservedGroup, process: &String) -> bool {
    group.live.suspended_processes.as_ref().is_some_and(|suspended| suspended.contains(process))
}
