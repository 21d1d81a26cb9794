//! Giving a resource's long operations their turn: after the diff, and in place of a diff that can't be made.

use std::mem;

use drover_model::{
    calls::Call,
    facts::{Existence, Facts},
};
use drover_spec::tree;

use super::{Planner, ownership::Ownership};
use crate::plan::{
    Decision, Obstacle, Operation, OperationStep, Outcome, PlanAction, PlanState, Resource, RowOf, Stop, Wait,
    locator::Locator,
};

impl<K: Resource> Planner<'_, K> {
    pub(super) fn next_step(&mut self, spec: &K, row: &RowOf<K>) -> Result<Decision, Stop> {
        let Some(operations) = self.operations else { return Ok(Decision::Idle) };
        let cx = self.cx.clone();
        self.operate(|state| operations.next_step(&cx, spec, row, state))
    }

    /// Lets an operation go before these calls of the diff, if it can't wait for them or AWS has just refused them.
    pub(super) fn operate_first(&mut self, spec: &K, row: &RowOf<K>, calls: &[Call]) -> Result<Option<Outcome>, Stop> {
        let Some(operations) = self.operations else { return Ok(None) };
        let state = self.kind_state()?;
        if !operations.has_work(&self.cx, &state) {
            return Ok(None);
        }
        let mut unaccepted = self.cx.state.planned_calls.iter().filter(|planned| planned.accepted.is_none());
        let was_refused = unaccepted.any(|planned| calls.iter().any(|call| call.digest() == planned.call));
        self.plan.yields_to_operation = !was_refused;
        if self.input.is_preview || !was_refused && !operations.must_precede(&self.cx, calls, row, &state)? {
            return Ok(None);
        }
        let decision = self.next_step(spec, row)?;
        let is_under_way = decision.is_under_way();
        match decision {
            Decision::Act(operation) => Ok(Some(self.write_operation(operation))),
            Decision::Stop(obstacle) if is_under_way => Err(Stop::At(obstacle)),
            Decision::Stop(_) | Decision::Idle => Ok(None),
        }
    }

    /// The spec can't be applied. An operation goes on all the same, and the obstacle shows whenever that rests.
    pub(super) fn operate_despite(&mut self, obstacle: Obstacle) -> Result<Outcome, Stop> {
        let (Some(operations), Some(recorded)) = (self.operations, &self.cx.state.identity) else {
            return Err(Stop::At(obstacle));
        };
        if self.has_operated || self.input.is_preview || self.plan.state.id() != self.cx.state.id() {
            return Err(Stop::At(obstacle));
        }
        // Whatever the operation has taken in from that spec was never applied.
        let PlanState { kind_state, retained, format, .. } = self.cx.state.clone();
        self.plan.state = PlanState { kind_state, retained, format, ..mem::take(&mut self.plan.state) };
        if !self.kind_state().is_ok_and(|state| operations.has_work(&self.cx, &state)) {
            return Err(Stop::At(obstacle));
        }

        self.cx.reads.scope = recorded.scope.clone();
        let Some(row) = K::Locator::find_recorded(&self.cx, recorded)? else { return Err(Stop::At(obstacle)) };
        if self.ownership(&row)? != Ownership::Ours || row.facts.existence() != Existence::Present {
            return Err(Stop::At(obstacle));
        }
        match self.step_alone(&row, false)? {
            Decision::Act(operation) => Ok(self.write_operation(operation)),
            Decision::Stop(Obstacle::Wait(wait)) => {
                let message = format!("{}; the spec isn't applied meanwhile: {}", wait.message, obstacle.message());
                Err(Wait { message, ..wait }.into())
            }
            Decision::Stop(failed @ Obstacle::Failed(_)) => Err(Stop::At(failed)),
            Decision::Stop(Obstacle::Blocked(..)) | Decision::Idle => Err(Stop::At(obstacle)),
        }
    }

    /// Winds any operation down. `None` means that it has ended.
    pub(super) fn end_operation(&mut self, row: &RowOf<K>) -> Result<Option<Outcome>, Stop> {
        let Some(operations) = self.operations else { return Ok(None) };
        if self.input.is_preview || !operations.has_work(&self.cx, &self.kind_state()?) {
            return Ok(None);
        }
        match self.step_alone(row, true)? {
            Decision::Act(operation) => Ok(Some(self.write_operation(operation))),
            Decision::Stop(obstacle @ (Obstacle::Wait(_) | Obstacle::Failed(_))) => Err(Stop::At(obstacle)),
            Decision::Stop(Obstacle::Blocked(..)) | Decision::Idle => Ok(None),
        }
    }

    /// What an operation may yet need counts as used, and so isn't deleted.
    pub(super) fn use_retained(&mut self) {
        let Some(uses) = &mut self.plan.uses else { return };
        for (key, resource) in self.plan.state.retained.iter().filter_map(|key| self.input.related.get_key_value(key)) {
            uses.insert(key.clone(), resource.exports_digest());
        }
    }

    pub(super) fn write_operation(&mut self, Operation { description, calls, cleanup }: Operation) -> Outcome {
        self.plan.action = PlanAction::Update;
        self.plan.changes.clear();
        self.plan.operation = Some(description);
        self.plan.cleanup = cleanup.map(|call| *call);
        self.plan.yields_to_operation = false;
        Outcome::Write(calls)
    }

    fn step_alone(&mut self, row: &RowOf<K>, is_ending: bool) -> Result<Decision, Stop> {
        let Some(operations) = self.operations else { return Ok(Decision::Idle) };
        let cx = self.cx.clone();
        if self.plan.at_provider.is_object() {
            self.plan.at_provider =
                tree::merge(&self.plan.at_provider, &operations.observe_alone(&cx, row, &self.kind_state()?)?);
        }
        self.operate(|state| operations.step_alone(&cx, row, state, is_ending))
    }

    /// An operation that stops at an obstacle keeps its new state: its timers have moved on.
    fn operate(&mut self, step: impl FnOnce(&mut K::State) -> Result<OperationStep, Stop>) -> Result<Decision, Stop> {
        self.has_operated = true;
        let mut state = self.kind_state()?;
        let step = Stop::split(step(&mut state)).map_err(Stop::Unread)?;
        self.save_kind_state(&state);
        Ok(match step {
            Ok(OperationStep { decision, progress }) => {
                self.plan.progress = progress;
                decision
            }
            Err(obstacle) => Decision::Stop(obstacle),
        })
    }
}
