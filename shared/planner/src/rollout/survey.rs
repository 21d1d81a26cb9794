//! What both strategies need to know on each look.

use std::collections::BTreeSet;

use drover_spec::Rollout;
use serde::{Deserialize, Serialize};

use super::{ObservedGroup, launch::LaunchGoal, warm_pool::OutdatedWarmInstance};

/// What one look at a roll has found out.
pub(super) struct Survey<'a> {
    pub group: &'a ObservedGroup<'a>,
    pub goal: &'a LaunchGoal,
    /// The default, unless the method is batches.
    pub rollout: Rollout,
    pub readiness: Readiness,
    pub is_rolling_back: bool,
    /// The members that the goal's settings wouldn't launch.
    pub outdated: BTreeSet<String>,
    pub outdated_pool: Vec<OutdatedWarmInstance>,
}

/// What a new instance must do to count as ready, beyond being in service and healthy.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Readiness {
    pub needs_signal: bool,
    pub timeout: drover_spec::Duration,
}

impl Readiness {
    pub fn of(rollout: Option<&Rollout>) -> Self {
        let default = Rollout::default();
        let rollout = rollout.unwrap_or(&default);
        Self { needs_signal: rollout.wait_for_signals, timeout: rollout.ready_timeout }
    }
}
