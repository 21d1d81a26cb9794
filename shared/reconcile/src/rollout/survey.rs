//! What both strategies need to know on each look.

use std::collections::BTreeSet;

use drover_model::ports::Result;
use drover_spec::Rollout;

use super::{
    ObservedGroup, RolloutState,
    launch::LaunchGoal,
    state::{Method, Readiness, Target},
    warm_pool::{OutdatedWarmInstance, outdated_in_pool},
};
use crate::outcome::Stop;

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

impl<'a> Survey<'a> {
    pub fn take(
        state: &mut RolloutState,
        group: &'a ObservedGroup<'a>,
        method: Option<&Method>,
        goal: &'a LaunchGoal,
    ) -> Result<Self, Stop> {
        let rollout = match method {
            Some(Method::Batches(rollout)) => rollout.clone(),
            Some(Method::Refresh(_)) | None => Rollout::default(),
        };
        let is_rolling_back = state.target != Target::Spec;
        let readiness = match &state.known_good {
            Some(good) if is_rolling_back => good.readiness,
            Some(_) | None => Readiness::of(Some(&rollout)),
        };
        let outdated = state.outdated_members(group, &goal.target)?;
        let outdated_pool = outdated_in_pool(state, group, &goal.target)?;
        Ok(Self { group, goal, rollout, readiness, is_rolling_back, outdated, outdated_pool })
    }
}
