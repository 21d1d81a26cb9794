//! Making a plan's calls, so that a crash, a lost reply or a stale read makes nothing twice.

use drover_model::{AwsError, Cause, ErrorClass, EventType, Reason, calls::Call, ports::Result};
use drover_spec::{Digest, tree};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::Job;
use crate::{
    Action, Engine,
    ledger::{Attempt, Note},
    outcome::{Limit, Outcome, Wait, some_of},
    plan::Plan,
};

/// For this long, planning an accepted call again is taken for a stale read. Later, someone has undone it.
const SETTLING: SignedDuration = SignedDuration::from_secs(30);

impl Engine {
    /// How the pass ends, or `None` if calls were made and it is time to look again.
    ///
    /// A deed is remembered as done before it is. If it surely wasn't, the kind's `earlier` memory comes back.
    pub(super) async fn apply(
        &self,
        job: &mut Job,
        plan: &Plan,
        earlier: Value,
        may_write: bool,
        deadline: Timestamp,
    ) -> Result<Option<Outcome>> {
        let Outcome::Write(calls) = &plan.outcome else { return Ok(Some(plan.outcome.clone())) };
        let intent = self.intend(&job.record.memory.intent, calls, plan);
        let to_make: Vec<_> = (0..calls.len()).filter(|index| intent[*index].accepted.is_none()).collect();
        let Some(scope) = job.record.memory.identity.as_ref().map(|identity| identity.scope.clone()) else {
            return Ok(Some(propagating(plan)));
        };
        let earlier = if plan.deed.is_some() { earlier } else { job.record.memory.kind.clone() };
        let is_repeat = |(call, until): &(Digest, Timestamp)| {
            self.now() < *until && to_make.iter().any(|it| intent[*it].call == *call)
        };
        if to_make.is_empty()
            || job.record.memory.unrepeatable.as_ref().is_some_and(is_repeat)
            || !may_write
            || self.check_time(deadline).is_err()
        {
            job.record.memory.kind = earlier;
            return Ok(Some(propagating(plan)));
        }

        // A roll's calls displace the record of an accepted update, which a stale read then shows as drift.
        let is_rolling = job.record.status.rollout.is_some_and(|it| !it.stage.has_ended());
        let memory = &mut job.record.memory;
        let may_be_stale = is_rolling && memory.written.is_some_and(|time| self.now() < time + SETTLING);
        let before = (memory.doubt_until, memory.is_unfinished, memory.unrepeatable.clone());
        if plan.action == Action::Create {
            (memory.doubt_until, memory.is_unfinished) = (Some(self.now() + SignedDuration::from_mins(5)), true);
        }
        if let Some(index) = to_make.iter().find(|index| calls[**index].is_unrepeatable()) {
            memory.unrepeatable = Some((intent[*index].call.clone(), self.now() + SignedDuration::from_mins(5)));
        }
        memory.intent = intent;
        self.ledger.save(&mut job.record).await?;

        let mut made = Vec::new();
        let mut ended = None;
        for index in to_make {
            let (call, memory) = (&calls[index], &mut job.record.memory);
            if self.check_time(deadline).is_err() {
                ended = Some(propagating(plan));
                break;
            }
            let began = self.now();
            match self.ports.cloud.write(&scope, call, &memory.intent[index].token).await {
                Ok(reply) => {
                    let now = self.now();
                    reply.id.iter().for_each(|id| memory.identify(id));
                    (memory.intent[index].accepted, memory.intent[index].revision) = (Some(now), reply.revision);
                    memory.revision =
                        reply.revision.map(|number| (number, now + SignedDuration::from_mins(5))).or(memory.revision);
                    memory.doubt_until.take_if(|_| plan.action == Action::Delete && call.is_final());
                    memory.written = Some(began);
                    made.push(call.action());
                }
                Err(error) => {
                    tracing::warn!(key = %job.key, code = error.code, "{error}");
                    if error.refused {
                        (memory.doubt_until, memory.is_unfinished, memory.unrepeatable) = before;
                    }
                    if error.refused && made.is_empty() {
                        memory.kind = earlier;
                    }
                    let follows_a_write = memory.written.is_some_and(|time| self.now() < time + SETTLING);
                    ended = Some(outcome_of(error, plan.action, follows_a_write));
                    break;
                }
            }
        }
        if !made.is_empty() {
            // A roll's step is progress.
            if plan.deed.is_some() {
                job.record.retries = Default::default();
            }
            if plan.action == Action::Update && !may_be_stale {
                job.record.memory.restraint.count(&plan.changes, &Digest::of_json(&tree::of(calls)), self.now());
            }
            self.tell(job, plan, &made).await;
        }
        Ok(ended)
    }

    /// An attempt for each call: the earlier one, token and all, if the same call was planned before.
    fn intend(&self, earlier: &[Attempt], calls: &[Call], plan: &Plan) -> Vec<Attempt> {
        let stands = |attempt: &&Attempt| match attempt.accepted {
            None => true,
            // The version that it added is still the newest, so another like it would differ just the same.
            Some(_) if attempt.revision.is_some() && attempt.revision == plan.revision => true,
            Some(accepted) => self.now() < accepted + SETTLING,
        };
        let attempt = |call| {
            let call = Digest::of_json(&tree::of(call));
            earlier.iter().find(|attempt| attempt.call == call).filter(stands).cloned().unwrap_or_else(|| {
                let token = format!("{:016x}{:016x}", self.dice.roll(), self.dice.roll());
                Attempt { call, token, accepted: None, revision: None }
            })
        };
        calls.iter().map(attempt).collect()
    }

    async fn tell(&self, job: &Job, plan: &Plan, actions: &[String]) {
        let drift: Vec<_> = plan.changes.iter().filter(|change| change.cause == Cause::Drift).cloned().collect();
        let verb = match plan.action {
            Action::Create => "created",
            Action::Delete => "deleting",
            _ if drift.is_empty() => "updated",
            _ => "repaired drift",
        };
        let what = plan.deed.clone().unwrap_or_else(|| format!("{verb} ({})", actions.join(", ")));
        if !drift.is_empty() {
            self.announce(job, EventType::Drifted, &what, drift).await;
        }
        self.ledger
            .note(&job.key, Note { changes: plan.changes.clone(), ..Note::new(self.now(), "drover", what) })
            .await;
    }
}

fn propagating(plan: &Plan) -> Outcome {
    if plan.deed.is_some() {
        let at_once = Limit::Sleep(SignedDuration::from_secs(1));
        return Outcome::Wait(Wait { limit: at_once, ..Wait::new(Reason::Rolling, "taking the next step") });
    }
    let what = match plan.action {
        Action::Create => "the new resource".into(),
        Action::Delete => "the deletion".into(),
        _ => format!("the change to {}", some_of(plan.changes.iter().map(|change| &change.path))),
    };
    Outcome::Wait(Wait::new(Reason::Propagating, format!("waiting for AWS to show {what}")))
}

fn outcome_of(error: AwsError, action: Action, follows_a_write: bool) -> Outcome {
    match () {
        // The roles may change only what has the owner tag, and IAM may not see a new tag yet.
        _ if follows_a_write && error.is(ErrorClass::Denied) => {
            Outcome::Wait(Wait::new(Reason::Propagating, error.explain()))
        }
        // While something is being deleted, "busy" is part of the wait.
        _ if error.is(ErrorClass::Busy) && action == Action::Delete => {
            Outcome::Wait(Wait::new(Reason::Deleting, error.to_string()))
        }
        _ => Outcome::Failed(error),
    }
}
