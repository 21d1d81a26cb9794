//! The trait of a resource that runs long operations, such as a group's roll.

use std::collections::BTreeSet;

use drover_model::{ErrorClass, Order, Reason, Replacement, RollProgress, calls::Call};
use drover_spec::Key;
use serde_json::Value;

use super::{Context, DeclaredResource, Diff, Obstacle, Overlay, Resource, RowOf, Stop};

/// The operations of the kind `K` that take many passes. The planner calls them twice: before the diff, and after it.
pub(crate) trait LongRunning<K: Resource> {
    /// Before the diff. It may change the declared fields, to those that the resource should have for now. A creation
    /// has no row.
    fn override_desired(
        &self,
        cx: &Context,
        declared: &mut Value,
        row: Option<&RowOf<K>>,
        state: &mut K::State,
    ) -> Result<DesiredOverrides, Stop>;

    /// After the diff, once the resource has those fields.
    fn next_step(&self, cx: &Context, spec: &K, row: &RowOf<K>, state: &mut K::State) -> Result<OperationStep, Stop>;

    /// Whether an operation is under way or has been ordered, and could take a step. It reads nothing.
    fn has_work(&self, cx: &Context, state: &K::State) -> bool;

    /// Whether the operation's next step comes before these calls: it has left the resource in a state that mustn't
    /// last, or must prepare for them.
    fn must_precede(&self, cx: &Context, calls: &[Call], row: &RowOf<K>, state: &K::State) -> Result<bool, Stop>;

    /// One step with no diff, against the spec as it was last applied. With `is_ending`, the operation winds down.
    fn step_alone(
        &self,
        cx: &Context,
        row: &RowOf<K>,
        state: &mut K::State,
        is_ending: bool,
    ) -> Result<OperationStep, Stop>;

    /// The fields of `status.atProvider` that an operation moves, for when it goes on with no diff.
    fn observe_alone(&self, cx: &Context, row: &RowOf<K>, state: &K::State) -> Result<Value, Stop>;

    /// The declared resources that an operation may yet need, though the spec no longer refers to them.
    fn retained(&self, cx: &Context, state: &K::State) -> BTreeSet<Key>;

    /// The lowest format of a record that holds this state.
    fn format(&self, state: &K::State) -> u32;

    /// The calls that undo what only drover would ever finish, for a resource that drover lets go of.
    fn abort(&self, cx: &Context, row: &RowOf<K>, state: &K::State) -> Result<Vec<Call>, Stop>;

    /// What the changes in `diff` mean for the instances that are running.
    fn effects(&self, row: &RowOf<K>, diff: &Diff) -> Result<Effects, Stop>;

    /// The fields whose change, as in `diff`, would take capacity or headroom away. A repair of these waits a while.
    fn disruptive_fields(&self, row: &RowOf<K>, diff: &Diff) -> Result<Vec<&'static str>, Stop>;

    /// Why an operator's order can't be carried out, as words to follow the resource's key.
    fn refuse_order(&self, order: Order, resource: DeclaredResource, state: &K::State) -> Option<String>;
}

/// Before the diff: what to leave alone while the operation runs, and what to show of it.
#[derive(Default)]
pub(crate) struct DesiredOverrides {
    pub overlays: Vec<Overlay>,
    /// More fields for `status.atProvider`.
    pub at_provider: Value,
    pub replaces: Option<Replacement>,
    pub warnings: Vec<String>,
    /// The fields in which a difference counts as an edit, though the spec is as it was last applied.
    pub edited: Vec<&'static str>,
    /// The fields in which a difference counts as drift, though drover itself has set the live value.
    pub reverted: Vec<&'static str>,
}

#[derive(Default)]
pub(crate) struct Effects {
    /// At most.
    pub terminates: usize,
    pub warnings: Vec<String>,
}

/// After the diff: what the operation does next, and how far it has come.
pub(crate) struct OperationStep {
    pub decision: Decision,
    /// `None` leaves `status.rollout` as it is.
    pub progress: Option<RollProgress>,
}

pub(crate) enum Decision {
    Act(Operation),
    Stop(Obstacle),
    /// Nothing is under way.
    Idle,
}

/// Calls that take a long operation one step further, and that don't come from the diff.
pub(crate) struct Operation {
    /// For the history, in the past tense.
    pub description: String,
    pub calls: Vec<Call>,
    /// The call to make if AWS refuses one of those for good, since no retry will then come.
    pub cleanup: Option<Box<Call>>,
}

impl Decision {
    /// Whether the operation acts, waits for a step of its own, or must try a read again to know what to do.
    pub fn is_under_way(&self) -> bool {
        match self {
            Self::Act(_) => true,
            Self::Stop(Obstacle::Wait(wait)) => wait.reason == Reason::Rolling,
            Self::Stop(Obstacle::Failed(error)) => !error.is(ErrorClass::Permanent),
            Self::Stop(Obstacle::Blocked(..)) | Self::Idle => false,
        }
    }
}

impl Operation {
    pub fn new(description: impl Into<String>, calls: impl IntoIterator<Item = impl Into<Call>>) -> Self {
        Self { description: description.into(), calls: Call::list(calls), cleanup: None }
    }
}
