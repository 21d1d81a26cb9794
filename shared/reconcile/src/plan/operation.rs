//! What a resource that runs long operations tells the planner, before the diff and after it.

use drover_model::{Replacement, RollProgress, calls::Call};
use serde_json::Value;

use crate::{diff::Overlay, outcome::Obstacle};

/// Before the diff: what to leave alone while the operation runs, and what to show of it.
#[derive(Default)]
pub struct DesiredOverrides {
    pub overlays: Vec<Overlay>,
    /// More fields for `status.atProvider`.
    pub at_provider: Value,
    pub replaces: Option<Replacement>,
    pub warnings: Vec<String>,
}

/// After the diff: what the operation does next, and how far it has come.
pub struct OperationStep {
    pub decision: Decision,
    /// `None` leaves `status.rollout` as it is.
    pub progress: Option<RollProgress>,
}

pub enum Decision {
    Act(Operation),
    Stop(Obstacle),
    /// Nothing is under way.
    Idle,
}

/// Calls that take a long operation one step further, and that don't come from the diff.
pub struct Operation {
    /// For the history, in the past tense.
    pub description: String,
    pub calls: Vec<Call>,
}

impl Operation {
    pub fn new(description: impl Into<String>, calls: impl IntoIterator<Item = impl Into<Call>>) -> Self {
        Self { description: description.into(), calls: Call::list(calls) }
    }
}
