//! After the diff: the roll's next calls, and what follows when it stops, fails or finishes.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{Reason, RollProgress, RollStage, calls::LaunchSettings, lag};
use drover_spec::{Rollout, Units, kinds::AutoscalingGroup};
use jiff::SignedDuration;

use super::{
    ObservedGroup, RollContext, RolloutState,
    batches::BatchRunner,
    census::take_census,
    fleet::Fleet,
    gates::{Gate, closed_gate, fired_alarm},
    launch::{LaunchGoal, apply_over, launch_settings_of},
    refresh::{follow_refresh, start_refresh},
    rejected::Rejected,
    roll::{Origin, Strategy, StrategyStep},
    state::{EndedRoll, Method},
    survey::{Readiness, Survey},
    target::{Failure, Target},
    waits::keep_waiting,
};
use crate::plan::{Decision, Obstacle, Operation, OperationStep, Stop, some_of};

/// `spec` is the resolved spec, with the launch settings that [`super::desired_launch`] chose.
pub fn next_step(
    state: &mut RolloutState,
    group: &ObservedGroup,
    spec: &AutoscalingGroup,
) -> Result<OperationStep, Stop> {
    let context = group.context;
    let only = |operation: Option<Operation>| {
        Ok(OperationStep { decision: operation.map_or(Decision::Idle, Decision::Act), progress: None })
    };
    if state.is_frozen(context) {
        return only(if state.needs_freezing(context) { state.freeze(group)? } else { None });
    }
    let operation = match &mut state.roll {
        Some(roll) => roll.confirm_changes(group)?,
        None => state.remove_leftover_tag(group),
    };
    if operation.is_some() || state.last_spec.is_none() && state.roll.is_none() {
        return only(operation);
    }
    if !context.is_thorough
        && let Some(decision) = check_long_wait(state, group)?
    {
        return Ok(OperationStep { decision, progress: None });
    }
    let method = state.method(context);
    let live_settings = group.live_launch()?;
    let live = state.resolve(context, &live_settings)?;
    if live.fingerprint().is_none() && method.is_some() {
        return Err(Stop::wait(Reason::Propagating, "waiting for AWS to show the group's template version"));
    }
    let outdated = state.outdated_members(group, &live)?;

    if method.is_some() {
        catch_late_launches(state, group, &outdated)?;
    }

    let mut step = OperationStep { decision: Decision::Idle, progress: None };
    if state.roll.is_some() {
        let settings = target_settings(state, context, spec, live_settings)?;
        let target = state.resolve(context, &settings)?;
        let is_live = target.fingerprint().is_some() && target.fingerprint() == live.fingerprint();
        step = advance_roll(state, group, method.as_ref(), &LaunchGoal { settings, target, live, is_live })?;
    }
    if let Decision::Idle = step.decision {
        step.decision = decide_between_rolls(state, group, method.as_ref(), &outdated);
    }
    Ok(step)
}

/// A sweep reads nothing for a roll that bakes or waits for a start gate, but the alarms of all groups together. Before
/// the roll goes on, a pass looks at all that has happened meanwhile.
fn check_long_wait(state: &RolloutState, group: &ObservedGroup) -> Result<Option<Decision>, Stop> {
    let Some(roll) = &state.roll else { return Ok(None) };
    let Some(gate) = roll.gate().filter(|gate| matches!(gate, Gate::Closed(_) | Gate::Bake(_))) else {
        return Ok(None);
    };
    let has_fired = roll.serving_since.map(|since| fired_alarm(group.context, since)).transpose()?.flatten().is_some();
    let may_end = matches!(gate, Gate::Closed(closed) if closed.is_at_end);
    Ok((!has_fired && !may_end).then(|| Decision::Stop(gate.obstacle(group))))
}

/// Notes that the group is ready. Its launch settings may now be the ones to go back to.
pub fn record_ready(state: &mut RolloutState, group: &ObservedGroup) -> Result<(), Stop> {
    match state.last_spec {
        Some(_) => state.promote_if_proven(group),
        None => Ok(()),
    }
}

/// Just after a roll, an outdated instance is one that the roll missed: launched just before the settings changed.
fn catch_late_launches(
    state: &mut RolloutState,
    group: &ObservedGroup,
    outdated: &BTreeSet<String>,
) -> Result<(), Stop> {
    let clock = group.context.clock;
    let Some(ended) = state.last_roll.filter(|_| !unexplained(state, outdated).is_empty()) else { return Ok(()) };
    if lag::GROUP.after(ended.at).is_in_doubt(clock) {
        return Err(keep_waiting("waiting for AWS to show that the outdated instances have gone"));
    }
    if lag::LATE_LAUNCH.after(ended.at).is_in_doubt(clock) {
        state.begin_roll(group.context);
    }
    Ok(())
}

/// The launch settings that the roll is after.
fn target_settings(
    state: &mut RolloutState,
    context: &RollContext,
    spec: &AutoscalingGroup,
    live: LaunchSettings,
) -> Result<LaunchSettings, Stop> {
    if state.target == Target::Spec && !context.enforces_launch {
        return Ok(live);
    }
    // At a gate, `spec` holds the known-good settings instead.
    let settings =
        match state.last_spec.as_ref().and_then(|last| last.launch.clone()).filter(|_| state.holds_launch_back()) {
            Some(last) => state.stand_in_for(&last, context)?.unwrap_or(last),
            None => launch_settings_of(spec),
        };
    Ok(apply_over(settings, &live))
}

/// Takes one step of the roll, and moves it to the state that follows.
fn advance_roll(
    state: &mut RolloutState,
    group: &ObservedGroup,
    method: Option<&Method>,
    goal: &LaunchGoal,
) -> Result<OperationStep, Stop> {
    let survey = take_survey(state, group, method, goal)?;
    let has_forced = state.forces_replacement();
    let Some(roll) = &mut state.roll else { return Ok(OperationStep { decision: Decision::Idle, progress: None }) };
    let fleet = take_census(&survey, roll)?;
    let runner = BatchRunner { survey: &survey, fleet: &fleet, roll, removed_tag: &mut state.removed_tag };
    let step = Stop::split(step_strategy(runner, method, has_forced)).map_err(Stop::Unread)?;

    let is_shown = roll.has_started();
    let base = roll.base(group);
    let gate = if let Ok(StrategyStep::Rest(gate)) = &step { Some(gate.status(group)) } else { None };
    let (stage, decision) = match step {
        Err(obstacle) => (roll.stage(&state.target, false), Decision::Stop(obstacle)),
        Ok(StrategyStep::Act(operation)) => (roll.stage(&state.target, false), Decision::Act(operation)),
        Ok(StrategyStep::Rest(gate)) => (roll.stage(&state.target, true), Decision::Stop(gate.obstacle(group))),
        Ok(StrategyStep::Fail { cause, wants_rollback }) => {
            if wants_rollback && state.target == Target::Spec && state.known_good.is_some() {
                (RollStage::RollingBack, start_rollback(state, group, cause))
            } else if let Strategy::Batches { .. } = roll.strategy {
                (roll.stage(&state.target, true), pause_after_failure(&survey, &cause))
            } else {
                // AWS has ended its refresh, so there is nothing left to pause.
                state.roll = None;
                state.target = Target::KnownGood { cause };
                (RollStage::RolledBack, Decision::Idle)
            }
        }
        Ok(StrategyStep::Finish) => (finish_roll(state, survey, &fleet, method)?, Decision::Idle),
    };
    Ok(OperationStep { decision, progress: is_shown.then(|| RollProgress { gate, ..fleet.progress(stage, base) }) })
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
        // A roll that only puts things back must still tell which of its instances are ready.
        Some(_) | None if method.is_none() => {
            let (declared, had_to_signal) = (
                Readiness::of(group.context.rollout),
                state.roll.as_ref().is_some_and(|roll| roll.attempt.needs_signal),
            );
            Readiness { needs_signal: declared.needs_signal || had_to_signal, ..declared }
        }
        Some(_) | None => Readiness::of(Some(&rollout)),
    };
    let outdated = state.outdated_members(group, &goal.target)?;
    let mut known_good = BTreeMap::new();
    if let Some(good) = state.known_good.clone() {
        let launch = state.resolve(group.context, &good.launch)?;
        for instance in group.instances.iter().filter(|instance| outdated.contains(&instance.id)) {
            if launch.would_launch(
                instance,
                &mut state.versions,
                state.requirements_change.as_mut(),
                group.context.reads,
            )? {
                known_good.insert(instance.id.clone(), good.readiness);
            }
        }
    }
    let outdated_pool = state.outdated_in_pool(group, &goal.target)?;
    let is_goal_untried =
        state.known_good.as_ref().is_some_and(|good| Some(&good.fingerprint) != goal.target.fingerprint().as_ref());
    Ok(Survey {
        group,
        goal,
        rollout,
        readiness,
        is_rolling_back,
        outdated,
        known_good,
        is_goal_untried,
        outdated_pool,
        new_images: state.new_images(group.context, &goal.target)?,
    })
}

/// The spec's method can change in the middle of a roll. The old strategy then cleans up before the new one begins.
fn step_strategy(mut runner: BatchRunner, method: Option<&Method>, has_forced: bool) -> Result<StrategyStep, Stop> {
    let (survey, is_refreshing) = (runner.survey, runner.roll.refresh().is_some());
    let refresh_settings = match method {
        Some(Method::Batches(_)) if !is_refreshing => return runner.step(),
        Some(Method::Refresh(settings)) => Some(settings),
        Some(Method::Batches(_)) | None => None,
    };
    if let Some(gate @ Gate::Closed(_)) = runner.roll.gate().filter(|_| refresh_settings.is_some() && !is_refreshing) {
        return Ok(StrategyStep::Rest(gate.clone()));
    }
    if let Some(operation) = runner.restore_group()? {
        return Ok(StrategyStep::Act(operation));
    }
    match refresh_settings {
        _ if is_refreshing => follow_refresh(survey, refresh_settings, runner.roll),
        Some(settings) if !survey.outdated.is_empty() || !survey.outdated_pool.is_empty() => {
            if let Some(closed) = closed_gate(survey, &runner.roll.attempt)? {
                return runner.arrive_at(Gate::Closed(closed));
            }
            let replaces_all = has_forced && runner.roll.origin != Origin::Spec;
            start_refresh(survey, settings, replaces_all, runner.roll)
        }
        // No refresh would notice that the first launches fail.
        Some(_) if runner.is_trying_goal() => runner.step(),
        Some(_) | None => Ok(StrategyStep::Finish),
    }
}

fn start_rollback(state: &mut RolloutState, group: &ObservedGroup, cause: Failure) -> Decision {
    let message = format!("going back, because {cause}");
    state.target = Target::KnownGood { cause };
    state.begin_roll(group.context);
    Decision::Stop(Obstacle::sleep(SignedDuration::ZERO, Reason::Rolling, message))
}

fn pause_after_failure(survey: &Survey, cause: &Failure) -> Decision {
    let (approve, rollback) = (survey.group.command("approve"), survey.group.command("rollback"));
    let what = if survey.is_rolling_back { "going back failed too" } else { "the roll failed" };
    // The cause may end in lines of a command's output, and an alert has only the first line.
    let Failure(cause) = cause;
    let (first, output) = cause.split_at(cause.find('\n').unwrap_or(cause.len()));
    let message = format!("{what}: {first}; push new settings, go on with {approve}, or use {rollback}{output}");
    Decision::Stop(Obstacle::Blocked(Reason::RollPaused, message))
}

/// Gives the stage in which the roll has ended.
fn finish_roll(
    state: &mut RolloutState,
    survey: Survey,
    fleet: &Fleet,
    method: Option<&Method>,
) -> Result<RollStage, Stop> {
    let roll = state.roll.take();
    if !survey.is_rolling_back {
        state.end_forced_replacement();
    }
    let (Some(roll), Some(_)) = (roll, method) else { return Ok(RollStage::Abandoned) };

    let group = survey.group;

    let left_in_pool = survey.outdated_pool.into_iter().map(|instance| instance.id);
    state.exempt = survey.outdated.into_iter().chain(left_in_pool).collect();
    state.last_roll = Some(EndedRoll { at: group.context.clock });
    if survey.is_rolling_back {
        return Ok(RollStage::RolledBack);
    }
    if roll.has_started() && fleet.updated() > Units(0) {
        state.promote(group, Some(survey.readiness))?;
    }
    Ok(if state.rejected.is_some() { RollStage::RolledBack } else { RollStage::Succeeded })
}

/// With no roll under way, a rollback that stands and instances that nothing explains each need a person.
fn decide_between_rolls(
    state: &RolloutState,
    group: &ObservedGroup,
    method: Option<&Method>,
    outdated: &BTreeSet<String>,
) -> Decision {
    let roll = group.command("roll");
    let hold = match (&state.target, &state.rejected) {
        (Target::KnownGood { cause }, None) => {
            Some(format!("the spec's launch settings are held until they change, or {roll}, because {cause}"))
        }
        (Target::KnownGood { cause: Failure(cause) }, Some(_)) | (Target::Spec, Some(Rejected { cause, .. })) => {
            Some(format!("the spec's template version is held until the template changes, or {roll}, because {cause}"))
        }
        (Target::Spec, None) => None,
    };
    if let Some(message) = hold {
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
