//! Ending a pass: the status, the next wake-up, and the resources that were waiting for this one.

use std::collections::BTreeSet;

use drover_model::{
    Hint, Phase, Reason,
    ports::{Error, Result},
    reads::{Address, By},
};
use drover_spec::Key;

use super::{Job, conclude};
use crate::{
    Engine, kinds,
    ledger::{Lease, Note, Record, Stored, Topic},
    lifecycle::action::Attendance,
    outcome::Outcome,
    plan::{Aim, Plan},
    resolve::Target,
};

impl Engine {
    pub(super) async fn record(&self, mut job: Job, plan: &Plan) -> Result<()> {
        let is_removed = plan.outcome == Outcome::Gone && job.declaration.removal.is_some();
        if !is_removed {
            self.update_topics(&mut job).await?;
        }
        let now = self.now();
        conclude(&mut job.record, &job.declaration, plan, now, self.dice.fraction());
        if is_removed {
            return self.end_removal(job).await;
        }
        if matches!(plan.outcome, Outcome::Gone | Outcome::Blocked(Reason::NotOwned, _)) {
            // Until now, it held on to its targets.
            job.record.uses.clear();
        }

        // The wake-up goes first. If the record then isn't saved, it is ignored; the other way round, it would be lost.
        if let Some(due) = job.record.due.filter(|due| Some(*due) != job.before.due) {
            self.ports.queue.resources(vec![Hint::wake_up(job.key.clone(), due, now)]).await?;
        }
        self.report(&job, plan).await;
        job.record.told_stage = job.record.status.rollout.map(|it| it.stage);
        job.record.lease = Lease::default();
        self.ledger.save(&mut job.record).await?;

        let [before, after] =
            [&job.before, &job.record.entry].map(|it| Target::of(&self.settings, &job.declaration, Some(it)));
        let mut woken: BTreeSet<_> =
            job.before.uses.keys().filter(|used| !job.record.uses.contains_key(used)).cloned().collect();
        // After a crash, the record that was leased may already hold exports of which nobody was told.
        let has_finished = job.before.phase == Phase::Working && job.record.phase != Phase::Working;
        if before != after || job.before.about != job.record.about || has_finished {
            let manifest = &job.declaration.manifest;
            woken.extend(self.ledger.members(&Topic::users(&job.key)).await?);
            woken.extend(self.ledger.members(&Topic::selecting(manifest, manifest.stands_for())).await?);
        }
        // Its targets may be waiting only for it to be sure to go.
        if job.before.about != job.record.about && !job.declaration.is_wanted() {
            woken.extend(job.record.uses.keys().cloned());
        }
        self.ports.queue.resources(woken.into_iter().map(Hint::at_once).collect()).await
    }

    async fn update_topics(&self, job: &mut Job) -> Result<()> {
        if let Some(identity) = &job.record.memory.identity
            && let Some(id) = &identity.id
        {
            let address = Address::from_id(id).filter(|_| kinds::of(job.key.kind).found_by == By::Parent);
            job.topics.insert(Topic::resource(&identity.scope, address.as_ref().map_or(id, |it| &it.group)));
        }
        self.subscribe(&job.key, &job.topics, &mut job.record).await?;
        self.unsubscribe(&job.key, &job.topics, &mut job.record).await
    }

    /// The record goes first: a topic that it lists is never joined again, while a member too many costs only a read.
    async fn unsubscribe(&self, key: &Key, kept: &BTreeSet<Topic>, record: &mut Stored<Record>) -> Result<()> {
        let left: Vec<_> = record.topics.extract_if(.., |topic| !kept.contains(topic)).collect();
        if !left.is_empty() {
            self.ledger.save(record).await?;
        }
        for topic in &left {
            self.ledger.leave(topic, key).await?;
        }
        Ok(())
    }

    async fn end_removal(&self, mut job: Job) -> Result<()> {
        let what = if matches!(job.aim, Aim::Orphaned) { "let go; it stays in AWS" } else { "removed" };
        if matches!(job.aim, Aim::Orphaned) {
            let heirs = self.heirs(&self.ledger.by_key().await?, &job.declaration, Some(&job.before)).await?;
            self.ports.queue.resources(heirs.into_iter().map(Hint::at_once).collect()).await?;
        }
        self.ledger.note(&job.key, Note::new(self.now(), "drover", what)).await;
        match self.ledger.delete(&job.declaration).await {
            // It was declared again meanwhile, and a hint for that is on its way.
            Err(Error::Conflict) => {
                job.record.lease = Lease::default();
                self.ledger.save(&mut job.record).await
            }
            deleted => {
                deleted?;
                self.forget(&job.key, job.record).await
            }
        }
    }

    /// Drops the record of a resource that is no longer declared.
    pub(super) async fn forget(&self, key: &Key, mut record: Stored<Record>) -> Result<()> {
        self.unsubscribe(key, &BTreeSet::new(), &mut record).await?;
        if let Some(attendance) = self.ledger.get::<Attendance>(key).await? {
            self.ledger.delete(&attendance).await?;
        }
        let woken = record.uses.keys().cloned().chain(self.ledger.members(&Topic::users(key)).await?);
        self.ports.queue.resources(woken.map(Hint::at_once).collect()).await?;
        self.ledger.delete(&record).await
    }
}
