//! What each waiting instance needs next. It is pure, like a pass's planning.

use std::collections::BTreeMap;

use drover_model::{
    AwsError, ErrorClass,
    calls::{Call, LifecycleCall},
    facts::LifecycleState,
    ports::Result,
};
use drover_spec::{
    Digest, Jitter, Retrier,
    lifecycle::{LAUNCH_HOOK, Procedure, Step, TERMINATE_HOOK, Trigger, Verdict},
    tree,
};
use jiff::{SignedDuration, Timestamp};

use super::{
    Action, Group, Post,
    action::{Attempt, Claim},
    hooks::HEARTBEAT,
    steps::{self, Context, Turn},
};
use crate::{
    outcome::{Outcome, Stop},
    retry::Setback,
    snapshot::Snapshot,
};

/// For this long, a read that contradicts a record may only be stale.
const SETTLING: SignedDuration = SignedDuration::from_secs(60);
/// The record of an action that has ended is dropped this long after its instance has moved on.
const REMEMBERED: SignedDuration = SignedDuration::from_mins(5);
pub(super) const POLL: SignedDuration = SignedDuration::from_secs(10);

pub(super) struct Move {
    pub action: Action,
    pub next: Next,
}

#[derive(Debug)]
pub(super) enum Next {
    Call(Purpose, Box<Call>),
    /// Look again then, if at all.
    Rest(Option<Timestamp>),
    /// It has ended without drover.
    Lapse,
    Forget,
}

impl Next {
    fn call(purpose: Purpose, call: impl Into<Call>) -> Self {
        Self::Call(purpose, Box::new(call.into()))
    }
}

#[derive(Debug)]
pub(super) enum Purpose {
    Heartbeat,
    /// With the resource to claim first.
    Step(Option<(String, Claim)>),
    ClearSignals,
    Complete,
}

pub(super) type Claims = BTreeMap<String, Claim>;

impl Post {
    /// AWS shows an instance that enters the pool and one that returns to it in the same state.
    pub(super) fn candidates(&self, state: &LifecycleState) -> Vec<(String, Option<Trigger>)> {
        let all: &[_] = match state {
            LifecycleState::PendingWait => &[(LAUNCH_HOOK, Some(Trigger::Launch))],
            LifecycleState::TerminatingWait | LifecycleState::WarmedTerminatingWait => {
                &[(TERMINATE_HOOK, Some(Trigger::Terminate))]
            }
            LifecycleState::WarmedPendingWait => {
                &[(LAUNCH_HOOK, Some(Trigger::Warm)), (TERMINATE_HOOK, Some(Trigger::Return))]
            }
            LifecycleState::ReplacingRootVolumeWait => &[(TERMINATE_HOOK, None)],
            _ => &[],
        };
        all.iter()
            .filter(|(hook, _)| self.hooks.contains(*hook))
            .map(|(hook, trigger)| (hook.to_string(), *trigger))
            .collect()
    }

    pub(super) fn procedure(&self, action: &Action) -> Option<&Procedure> {
        self.lifecycle.on(action.trigger()?)
    }

    /// A move for each instance that waits, and for each record. Whatever any of them must read is asked for at once.
    pub(super) fn plan(
        &self,
        group: &Group,
        mut actions: BTreeMap<String, Action>,
        mut claims: Claims,
        snapshot: &Snapshot,
        now: Timestamp,
    ) -> Result<Vec<Move>, Stop> {
        let mut shown = BTreeMap::new();
        for instance in &group.instances {
            let (sk, candidates) =
                (Action::sk(&instance.id, &instance.state.to_string()), self.candidates(&instance.state));
            let is_over = |it: &Action| {
                it.ended.is_some_and(|end| (group.has_cycles || it.missed.is_some()) && now >= end + SETTLING)
            };
            if !candidates.is_empty() && actions.get(&sk).is_none_or(is_over) {
                let (instance, state) = (instance.id.clone(), instance.state.to_string());
                actions.insert(sk.clone(), Action { instance, state, candidates, began: now, ..Action::default() });
            }
            shown.insert(sk, instance);
        }
        let commands = steps::CommandListing::of(actions.values());

        let (mut moves, mut needs) = (Vec::new(), Vec::new());
        for (sk, mut action) in actions {
            let missed = action.missed.or(Some(now)).filter(|_| !shown.contains_key(&sk));
            action.missed = missed;
            let next = match (shown.get(&sk), action.ended) {
                (None, Some(end)) => Ok(if now >= end + REMEMBERED { Next::Forget } else { Next::Rest(None) }),
                (None, None) if missed.is_some_and(|since| now >= since + SETTLING) => Ok(Next::Lapse),
                (None, None) => Ok(Next::Rest(Some(now + POLL))),
                (Some(_), Some(end)) => Ok(Next::Rest(group.has_cycles.then(|| end + SETTLING))),
                (Some(instance), None) => {
                    let look = &snapshot.in_scope(self.scope.clone());
                    self.advance(
                        &mut action,
                        &mut |action, step| {
                            let context = Context { post: self, group, instance, look, claims: &claims, commands, now };
                            steps::turn(step, &context, action)
                        },
                        now,
                    )
                }
            };
            let next = match next {
                Ok(next) => next,
                Err(Stop::Unread(more)) => {
                    needs.extend(more);
                    continue;
                }
                Err(stop) => return Err(stop),
            };
            if let Next::Call(Purpose::Step(Some((id, claim))), _) = &next {
                claims.insert(id.clone(), claim.clone());
            }
            moves.push(Move { action, next });
        }
        if needs.is_empty() { Ok(moves) } else { Err(Stop::Unread(needs)) }
    }

    fn advance(
        &self,
        action: &mut Action,
        turn: &mut dyn FnMut(&mut Action, &Step) -> Result<Turn, Stop>,
        now: Timestamp,
    ) -> Result<Next, Stop> {
        let (group, hook, instance) = (self.name.clone(), action.hook(), action.instance.clone());
        let Some(beat) = action.beat.filter(|beat| now < *beat + HEARTBEAT) else {
            return Ok(Next::call(
                Purpose::Heartbeat,
                LifecycleCall::RecordLifecycleActionHeartbeat { group, hook, instance },
            ));
        };
        if let (None, Some(procedure)) = (&action.verdict, self.procedure(action)) {
            let deadline = *action.deadline.insert(action.began + procedure.timeout().get());
            match self.work(action, procedure, turn, now)? {
                None => {}
                Some(_) if now >= deadline => {
                    self.fail(action, format!("not done in {}; {}", procedure.timeout(), action.message))
                }
                Some(Next::Rest(due)) => return Ok(Next::Rest(due.map(|due| due.min(deadline).min(beat + HEARTBEAT)))),
                Some(next) => return Ok(next),
            }
        }

        let verdict = action.verdict.get_or_insert((Verdict::Continue, None)).0;
        Ok(if action.trigger() == Some(Trigger::Return) && !action.has_cleared_signals {
            let keys = Trigger::ALL.map(Trigger::signal_tag).into();
            Next::call(Purpose::ClearSignals, Call::DeleteTags { id: instance, keys })
        } else {
            let result = verdict.result().into();
            Next::call(Purpose::Complete, LifecycleCall::CompleteLifecycleAction { group, hook, instance, result })
        })
    }

    /// Goes through the steps as far as it can. `None` means that they have all finished, or that one has failed.
    fn work(
        &self,
        action: &mut Action,
        procedure: &Procedure,
        turn: &mut dyn FnMut(&mut Action, &Step) -> Result<Turn, Stop>,
        now: Timestamp,
    ) -> Result<Option<Next>, Stop> {
        for (digest, step) in
            identified(procedure).filter(|(digest, _)| !action.done.contains(digest)).collect::<Vec<_>>()
        {
            let attempt = action.step.take().filter(|it| it.digest == digest).unwrap_or_else(|| {
                action.message = "it has yet to begin".into();
                let (name, retries) = (step.name(), Default::default());
                Attempt { digest: digest.clone(), name, since: now, failures: 0, sent: None, retries, retry_at: None }
            });
            let (since, retry_at) = (attempt.since, attempt.retry_at.filter(|time| now < *time));
            action.step = Some(attempt);
            if retry_at.is_some() {
                return Ok(Some(Next::Rest(retry_at)));
            }
            match turn(action, step) {
                Ok(Turn::Done) => action.done.push(digest),
                Ok(Turn::Call(call, claim)) => return Ok(Some(Next::Call(Purpose::Step(claim), call))),
                Ok(Turn::Wait(message, until)) => {
                    action.message = message;
                    let poll = (now.duration_since(since) / 4).clamp(SignedDuration::from_secs(1), POLL);
                    return Ok(Some(Next::Rest(until.or(Some(now + poll)))));
                }
                Ok(Turn::Failed(why)) => {
                    return Ok(self.set_back(action, Setback::Failure, why, now, 1.0).map(|due| Next::Rest(Some(due))));
                }
                Err(Stop::At(Outcome::Failed(error))) => {
                    return Ok(self.refused(action, &error, now, 1.0).map(|due| Next::Rest(Some(due))));
                }
                Err(stop) => return Err(stop),
            }
        }
        Ok(None)
    }

    /// When to try the step again. If never, the action has failed.
    pub(super) fn refused(
        &self,
        action: &mut Action,
        error: &AwsError,
        now: Timestamp,
        luck: f64,
    ) -> Option<Timestamp> {
        let setback = if error.is(ErrorClass::FunctionFailed) { Setback::Failure } else { Setback::Error(error) };
        self.set_back(action, setback, error.explain(), now, luck)
    }

    fn set_back(
        &self,
        action: &mut Action,
        setback: Setback,
        why: String,
        now: Timestamp,
        luck: f64,
    ) -> Option<Timestamp> {
        let current = |(digest, _): &(Digest, _)| action.step.as_ref().is_some_and(|it| it.digest == *digest);
        let step = self.procedure(action).and_then(|procedure| identified(procedure).find(current));
        let mut retriers = step.map(|(_, step)| step.retry.clone()).unwrap_or_default();
        // The action's timeout ends these.
        let patient = |names: &[&str]| Retrier {
            error_equals: names.iter().map(ToString::to_string).collect(),
            interval_seconds: Some(2),
            backoff_rate: Some(1.5),
            max_attempts: Some(u32::MAX),
            max_delay_seconds: Some(15),
            jitter_strategy: Some(Jitter::Full),
        };
        if matches!(setback, Setback::Error(_)) {
            retriers.extend([patient(&AwsError::BOOTING_CODES), patient(&[Retrier::ALL])]);
        }
        let attempt = action.step.as_mut()?;
        if matches!(setback, Setback::Failure) {
            (attempt.failures, attempt.sent, attempt.since) = (attempt.failures + 1, None, now);
        }
        attempt.retry_at = attempt.retries.next(setback, &retriers, None, now, luck);
        let due = attempt.retry_at;
        if due.is_some() {
            action.message = why
        } else {
            self.fail(action, why)
        }
        due
    }

    fn fail(&self, action: &mut Action, why: String) {
        let verdict = self
            .procedure(action)
            .zip(action.trigger())
            .map_or(Verdict::Continue, |(it, trigger)| it.on_failure(trigger));
        let step = action.step.as_ref().map_or("", |it| &it.name);
        action.verdict = Some((verdict, Some(format!("{step}: {why}"))));
    }
}

/// Each step with a digest of what it does, and of how many like it come before.
fn identified(procedure: &Procedure) -> impl Iterator<Item = (Digest, &Step)> {
    let bare = |step: &Step| Step { retry: Vec::new(), ..step.clone() };
    procedure.steps.iter().enumerate().map(move |(index, step)| {
        let twins = procedure.steps[..index].iter().filter(|earlier| bare(earlier) == bare(step)).count();
        (Digest::of_json(&tree::of(&(bare(step), twins))), step)
    })
}
