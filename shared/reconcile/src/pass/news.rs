//! What a pass tells people: events, and notes in the history.

use drover_model::{Cause, Change, ConditionType, Event, EventType, Phase, Reason, RollStage, reads::By};

use super::Job;
use crate::{
    Engine, kinds,
    ledger::{Note, Record},
    plan::Plan,
};

impl Engine {
    /// Notes who changed the resource, with the drift that the first look after that finds.
    pub(super) async fn name_actors(&self, job: &mut Job, plan: &Plan) {
        let all = plan.changes.iter().chain(plan.left.iter().filter(|it| it.reported.is_some()).map(|it| &it.change));
        let undone = |it: &Change| Change { before: it.after.clone(), after: it.before.clone(), ..it.clone() };
        let changes: Vec<_> = all.filter(|change| change.cause == Cause::Drift).map(undone).collect();
        // A companion hears of every call about its group.
        let is_concerned = !changes.is_empty() || kinds::of(job.key.kind).found_by != By::Parent;
        for actor in std::mem::take(&mut job.actors).into_iter().filter(|_| is_concerned) {
            let note = Note::new(self.now(), actor.arn, format!("called {}", actor.action));
            self.ledger.note(&job.key, Note { changes: changes.clone(), ..note }).await;
        }
    }

    /// Tells of a new phase, and of new drift that stays.
    pub(super) async fn report(&self, job: &Job, plan: &Plan) {
        let (before, after) = (&job.before, &job.record.entry);
        let headline = after.status.headline();
        let (reason, message) = headline.map_or((Reason::Available, ""), |it| (it.reason, &it.message));
        tracing::info!(key = %job.key, phase = ?after.phase, generation = after.status.observed_generation.0, "{message}");

        self.report_roll(job, message).await;
        let synced =
            |record: &Record| record.status.condition(ConditionType::Synced).map(|it| (it.reason, it.message.clone()));
        let is_new_drift = synced(before) != synced(after);
        let is_new =
            before.phase != after.phase || before.status.observed_generation != after.status.observed_generation;
        let (happening, what) = match (after.phase, reason) {
            (_, Reason::Drifted) if is_new_drift => (Some(EventType::Drifted), "drifted"),
            (_, Reason::ScaleInPending) if is_new_drift => (Some(EventType::ScaleInPending), "drifted"),
            (_, Reason::Contested) if is_new_drift => (Some(EventType::Contested), "contested"),
            _ if !is_new => return,
            (Phase::Ready, _) => (Some(EventType::Ready), "ready"),
            (Phase::Stalled, _) => (Some(EventType::Stalled), "stalled"),
            // A roll has told of these itself.
            (Phase::Blocked, Reason::RolledBack | Reason::Drifted) => (None, "blocked"),
            (Phase::Held, Reason::Checkpoint | Reason::RollPaused) => (None, "held"),
            (Phase::Blocked, _) => (Some(EventType::Blocked), "blocked"),
            (Phase::Held, _) => (Some(EventType::Held), "held"),
            (Phase::Absent, _) => (None, "absent"),
            _ => return,
        };
        let reported = plan.left.iter().filter(|left| left.reported.is_some());
        let changes: Vec<_> = reported.map(|left| left.change.clone()).collect();
        if let Some(happening) = happening {
            self.announce(job, happening, message, changes.clone()).await;
        }
        let what = if message.is_empty() { what.into() } else { format!("{what}: {message}") };
        self.ledger.note(&job.key, Note { changes, ..Note::new(self.now(), "drover", what) }).await;
    }

    async fn report_roll(&self, job: &Job, message: &str) {
        let Some(stage) = job.record.status.rollout.map(|it| it.stage) else { return };
        let happening = match job.record.told_stage {
            Some(told) if told == stage => return,
            Some(RollStage::Checkpoint | RollStage::Paused) => EventType::Roll(stage),
            _ if stage == RollStage::Rolling => EventType::RollStarted,
            _ => EventType::Roll(stage),
        };
        self.announce(job, happening, message, Vec::new()).await;
        let what = happening.to_string().to_lowercase();
        let what = if stage == RollStage::RollingBack { format!("{what}: {message}") } else { what };
        self.ledger.note(&job.key, Note::new(self.now(), "drover", what)).await;
    }

    pub(super) async fn announce(&self, job: &Job, happening: EventType, message: &str, changes: Vec<Change>) {
        let event = Event {
            r#type: happening,
            deployment: self.settings.deployment.clone(),
            key: job.key.clone(),
            generation: job.declaration.generation,
            message: message.into(),
            changes,
        };
        self.publish(event).await;
    }
}
