//! Making one instance's next call. What it is about to do is stored first.

use std::collections::BTreeMap;

use drover_model::{ErrorClass, Event, EventType, ports::Result};
use jiff::{SignedDuration, Timestamp};

use super::{
    Action, Post,
    action::Claim,
    plan::{Move, Next, POLL, Purpose},
};
use crate::{
    Engine,
    ledger::{Note, Stored},
};

pub(super) enum Carried {
    /// A call was made, and there may be another.
    Moved,
    Rests(Option<Timestamp>),
    /// A call failed. Try again then.
    SetBack(Timestamp),
    Forgotten,
}

impl Engine {
    pub(super) async fn carry_out(
        &self,
        post: &Post,
        stored: &mut Stored<Action>,
        Move { mut action, next }: Move,
        claims: &BTreeMap<String, Stored<Claim>>,
        deadline: Timestamp,
    ) -> Result<Carried> {
        self.check_time(deadline)?;
        let (purpose, call) = match next {
            Next::Call(purpose, call) => (purpose, call),
            Next::Rest(due) => return self.keep_action(stored, action).await.map(|()| Carried::Rests(due)),
            Next::Lapse => return self.end_action(post, stored, action, false).await.map(|()| Carried::Rests(None)),
            Next::Forget => return self.ledger.delete(stored).await.map(|()| Carried::Forgotten),
        };
        let earlier = action.step.as_ref().and_then(|it| it.sent);
        if let (Purpose::Step(claim), Some(attempt)) = (&purpose, &mut action.step) {
            if let Some((id, claim)) = claim {
                let mut new = Stored::new(id, claim.clone());
                new.version = claims.get(id).and_then(|old| old.version);
                self.ledger.save(&mut new).await?;
            }
            attempt.sent = Some((self.now(), false));
        }
        if !matches!(purpose, Purpose::Heartbeat) {
            self.keep_action(stored, action.clone()).await?;
        }

        let (result, now) = (self.ports.cloud.write(&post.scope, &call, "").await, self.now());
        let mut carried = Carried::Moved;
        match (purpose, result) {
            (Purpose::Heartbeat, Ok(_)) => action.beat = Some(now),
            (Purpose::Heartbeat, Err(error))
                if error.is(ErrorClass::ActionEnded) && action.beat.is_none() && action.candidates.len() > 1 =>
            {
                action.candidates.remove(0);
            }
            (Purpose::Heartbeat | Purpose::Complete, Err(error)) if error.is(ErrorClass::ActionEnded) => {
                // If there is a verdict, this is the answer to a repeat, or AWS's own result came to the same.
                let is_completed = action.verdict.is_some();
                return self.end_action(post, stored, action, is_completed).await.map(|()| Carried::Rests(None));
            }
            (Purpose::Complete, Ok(_)) => {
                return self.end_action(post, stored, action, true).await.map(|()| Carried::Rests(None));
            }
            (Purpose::Step(_), Ok(_)) => action.step.iter_mut().for_each(|it| it.sent = Some((now, true))),
            (Purpose::Step(_), Err(error)) => {
                action
                    .step
                    .iter_mut()
                    .for_each(|it| it.sent = if error.refused { earlier } else { Some((now, false)) });
                carried = post
                    .refused(&mut action, &error, now, self.dice.fraction())
                    .map_or(Carried::Moved, Carried::SetBack);
            }
            // An instance must not be held for want of a permission to clear its tags.
            (Purpose::ClearSignals, result)
                if result.as_ref().err().is_none_or(|error| error.is(ErrorClass::Permanent)) =>
            {
                action.has_cleared_signals = true
            }
            (_, result) => {
                let error = result.err().map(|error| error.explain()).unwrap_or_default();
                tracing::warn!(key = %post.key, instance = action.instance, "{error}");
                carried = Carried::SetBack(now + SignedDuration::from_secs(1) + POLL.mul_f64(self.dice.fraction()));
            }
        }
        self.keep_action(stored, action).await.map(|()| carried)
    }

    async fn keep_action(&self, stored: &mut Stored<Action>, action: Action) -> Result<()> {
        if stored.version.is_some() && stored.entry == action {
            return Ok(());
        }
        stored.entry = action;
        self.ledger.save(stored).await
    }

    /// The news goes first: it may come twice, but isn't lost.
    async fn end_action(
        &self,
        post: &Post,
        stored: &mut Stored<Action>,
        mut action: Action,
        is_completed: bool,
    ) -> Result<()> {
        if let Some(trigger) = action.trigger().filter(|_| action.beat.is_some() && post.procedure(&action).is_some()) {
            let (subject, mut failure) = (format!("{} {trigger}", action.instance), None);
            let what = match action.verdict.as_ref().filter(|_| is_completed || action.missed.is_some()) {
                Some((verdict, Some(why))) => {
                    failure.insert(format!("{subject} failed, and ended with {verdict:?}: {why}")).clone()
                }
                Some((_, None)) => format!(
                    "{subject} is done{}",
                    action.claimed.values().map(|id| format!(", with {id}")).collect::<String>()
                ),
                None => format!("{subject} ended before its steps did; {}", action.message),
            };
            if let Some(message) = failure {
                let (deployment, key) = (self.settings.deployment.clone(), post.key.clone());
                self.publish(Event {
                    r#type: EventType::ActionFailed,
                    deployment,
                    key,
                    generation: post.generation,
                    message,
                    changes: Vec::new(),
                })
                .await;
            }
            self.ledger.note(&post.key, Note::new(self.now(), "drover", what)).await;
        }
        action.ended = Some(self.now());
        self.keep_action(stored, action).await
    }
}
