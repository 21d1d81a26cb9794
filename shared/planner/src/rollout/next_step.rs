//! After the diff: the roll's next calls, and what follows when it stops, fails or finishes.

use std::collections::BTreeSet;

use drover_model::{Reason, RollStage, lag};
use drover_spec::{Rollout, kinds::AutoscalingGroup};

use super::{
    ObservedGroup, RolloutState,
    batches::BatchRunner,
    census::take_census,
    fleet::Fleet,
    launch::{LaunchGoal, apply_over, launch_settings_of},
    refresh::{follow_refresh, start_refresh},
    roll::{Origin, Roll, Strategy, StrategyStep},
    state::{EndedRoll, Method},
    survey::{Readiness, Survey},
    target::{Failure, Target},
};
use crate::plan::{Decision, Obstacle, OperationStep, Stop, Wait, WaitLimit, some_of};

/// `spec` is the resolved spec, with the launch settings that [`super::desired_launch`] chose.
pub fn next_step(
    state: &mut RolloutState,
    group: &ObservedGroup,
    spec: &AutoscalingGroup,
) -> Result<OperationStep, Stop> {
    let context = group.context;
    if state.last_spec.is_none() && state.roll.is_none() || !context.may_update {
        return Ok(OperationStep { decision: Decision::Idle, progress: None });
    }
    let method = state.method(context);
    let live_settings = group.live_launch()?;
    let live = state.resolve(context, &live_settings)?;
    if live.fingerprint().is_none() && method.is_some() {
        return Err(Stop::wait(Reason::Propagating, "waiting for AWS to show the group's template version"));
    }
    let outdated = state.outdated_members(group, &live)?;

    // Just after a roll, an outdated instance is one that the roll missed: launched just before the settings changed.
    let may_have_missed = |ended: &EndedRoll| lag::LATE_LAUNCH.after(ended.at).is_in_doubt(context.clock);
    if state.roll.is_none()
        && state.last_roll.as_ref().is_some_and(may_have_missed)
        && method.is_some()
        && !unexplained(state, &outdated).is_empty()
    {
        state.begin_roll(group);
    }

    let mut step = OperationStep { decision: Decision::Idle, progress: None };
    if state.roll.is_some() {
        let is_enforced = state.target != Target::Spec || context.enforces_launch;
        let settings = if is_enforced { apply_over(launch_settings_of(spec), &live_settings) } else { live_settings };
        let target = state.resolve(context, &settings)?;
        let is_live = target.fingerprint().is_some() && target.fingerprint() == live.fingerprint();
        step = advance_roll(state, group, method.as_ref(), &LaunchGoal { settings, target, live, is_live })?;
    }
    if let Decision::Idle = step.decision {
        step.decision = decide_between_rolls(state, group, method.as_ref(), &outdated);
    }
    Ok(step)
}

/// Notes that the group is ready. If every instance has the group's launch settings, those are the ones to go back to.
pub fn record_ready(state: &mut RolloutState, group: &ObservedGroup) -> Result<(), Stop> {
    match state.last_spec {
        Some(_) => state.promote_if_uniform(group, Readiness::of(group.context.rollout)),
        None => Ok(()),
    }
}

/// Takes one step of the roll, and moves it to the state that follows.
fn advance_roll(
    state: &mut RolloutState,
    group: &ObservedGroup,
    method: Option<&Method>,
    goal: &LaunchGoal,
) -> Result<OperationStep, Stop> {
    let survey = take_survey(state, group, method, goal)?;
    let has_forced = !survey.is_rolling_back && !state.force_replace.is_empty();
    let Some(roll) = &mut state.roll else { return Ok(OperationStep { decision: Decision::Idle, progress: None }) };
    let fleet = take_census(&survey, roll)?;
    let step = Stop::split(step_strategy(&survey, &fleet, method, has_forced, roll)).map_err(Stop::Unread)?;

    let is_shown = roll.has_started();
    let base = roll.sizes().map_or(fleet.desired, |sizes| sizes.base);
    let (stage, decision) = match step {
        Err(obstacle) => (roll.stage(&state.target, false), Decision::Stop(obstacle)),
        Ok(StrategyStep::Act(operation)) => (roll.stage(&state.target, false), Decision::Act(operation)),
        Ok(StrategyStep::StopAt(gate)) => {
            let obstacle = gate.obstacle(group);
            roll.state.stop_at(gate);
            (roll.stage(&state.target, true), Decision::Stop(obstacle))
        }
        Ok(StrategyStep::Fail { cause, wants_rollback }) => {
            if wants_rollback && state.target == Target::Spec && state.known_good.is_some() {
                (RollStage::RollingBack, start_rollback(state, group, cause))
            } else if let Strategy::Batches(_) = roll.strategy {
                (roll.stage(&state.target, true), pause_after_failure(&survey, &cause))
            } else {
                // AWS has ended its refresh, so there is nothing left to pause.
                state.roll = None;
                state.target = Target::KnownGood { cause };
                (RollStage::RolledBack, Decision::Idle)
            }
        }
        Ok(StrategyStep::Finish) => (finish_roll(state, survey, method)?, Decision::Idle),
    };
    Ok(OperationStep { decision, progress: is_shown.then(|| fleet.progress(stage, base)) })
}

fn take_survey<'a>(
    state: &mut RolloutState,
    group: &'a ObservedGroup<'a>,
    method: Option<&Method>,
    goal: &'a LaunchGoal,
) -> Result<Survey<'a>, Stop> {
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
    let outdated_pool = state.outdated_in_pool(group, &goal.target)?;
    Ok(Survey { group, goal, rollout, readiness, is_rolling_back, outdated, outdated_pool })
}

/// The spec's method can change in the middle of a roll. The old strategy then cleans up before the new one begins.
fn step_strategy(
    survey: &Survey,
    fleet: &Fleet,
    method: Option<&Method>,
    has_forced: bool,
    roll: &mut Roll,
) -> Result<StrategyStep, Stop> {
    let refresh_settings = match method {
        Some(Method::Refresh(settings)) => Some(settings),
        Some(Method::Batches(_)) | None => None,
    };
    let Roll { strategy, state, attempt, .. } = roll;
    let batches = match strategy {
        Strategy::Refresh(_) => return follow_refresh(survey, refresh_settings, roll),
        Strategy::Batches(batches) => batches,
    };
    let mut runner = BatchRunner { survey, fleet, batches, state, attempt };
    if let Some(Method::Batches(_)) = method {
        return runner.step();
    }
    if let Some(operation) = runner.restore_group()? {
        return Ok(StrategyStep::Act(operation));
    }
    batches.sizes = None;
    match refresh_settings {
        Some(settings) if !survey.outdated.is_empty() || !survey.outdated_pool.is_empty() => {
            let replaces_all = has_forced && roll.origin != Origin::Spec;
            start_refresh(survey, settings, replaces_all, roll)
        }
        Some(_) | None => Ok(StrategyStep::Finish),
    }
}

fn start_rollback(state: &mut RolloutState, group: &ObservedGroup, cause: Failure) -> Decision {
    let wait = Wait::new(Reason::Rolling, format!("going back, because {cause}"));
    state.target = Target::KnownGood { cause };
    state.begin_roll(group);
    Decision::Stop(Obstacle::Wait(Wait { limit: WaitLimit::Endless, ..wait }))
}

fn pause_after_failure(survey: &Survey, cause: &Failure) -> Decision {
    let (approve, rollback) = (survey.group.command("approve"), survey.group.command("rollback"));
    let what = if survey.is_rolling_back { "going back failed too" } else { "the roll failed" };
    let message = format!("{what}: {cause}; push new settings, go on with {approve}, or use {rollback}");
    Decision::Stop(Obstacle::Blocked(Reason::RollPaused, message))
}

/// Gives the stage in which the roll has ended.
fn finish_roll(state: &mut RolloutState, survey: Survey, method: Option<&Method>) -> Result<RollStage, Stop> {
    let roll = state.roll.take();
    if !survey.is_rolling_back {
        state.force_replace.clear();
    }
    let (Some(roll), Some(_)) = (roll, method) else { return Ok(RollStage::Abandoned) };

    let group = survey.group;
    let gone = roll.verifications.keys().filter(|id| !group.has_member(id)).cloned();
    let left_in_pool = survey.outdated_pool.into_iter().map(|instance| instance.id);
    state.exempt = survey.outdated.into_iter().chain(left_in_pool).chain(gone).collect();
    state.last_roll = Some(EndedRoll { at: group.context.clock, sizes: roll.sizes().cloned() });
    if survey.is_rolling_back {
        return Ok(RollStage::RolledBack);
    }
    if roll.has_started() {
        state.promote(group, survey.readiness)?;
    }
    Ok(RollStage::Succeeded)
}

/// With no roll under way, a rollback that stands and instances that nothing explains each need a person.
fn decide_between_rolls(
    state: &RolloutState,
    group: &ObservedGroup,
    method: Option<&Method>,
    outdated: &BTreeSet<String>,
) -> Decision {
    if let Target::KnownGood { cause } = &state.target {
        let roll = group.command("roll");
        let message = format!("{cause}; the spec's launch settings are held until they change, or {roll}");
        return Decision::Stop(Obstacle::Blocked(Reason::RolledBack, message));
    }
    let ids = unexplained(state, outdated);
    if method.is_none() || ids.is_empty() {
        return Decision::Idle;
    }
    let approve = group.command("approve");
    let message = format!("outdated, though no spec changed: {}; {approve} replaces them", some_of(ids));
    Decision::Stop(Obstacle::Blocked(Reason::Outdated, message))
}

/// The outdated instances, in the group and in its pool, that the last roll didn't knowingly leave.
fn unexplained<'a>(state: &'a RolloutState, outdated: &'a BTreeSet<String>) -> Vec<&'a String> {
    outdated.iter().chain(&state.outdated_pool).filter(|id| !state.exempt.contains(*id)).collect()
}
