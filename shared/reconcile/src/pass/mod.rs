//! One pass over a batch of resources: lease, load, resolve, observe, plan, apply, record.

mod apply;
mod conclude;
mod load;
mod news;
mod record;

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{
    Actor, Declaration, Hint, Phase,
    ports::{Error, Result},
};
use drover_spec::Key;
use futures::future::join_all;
use jiff::Timestamp;

use crate::{
    Engine,
    ledger::{Record, Stored, Topic},
    plan::{Aim, Plan, Subject, plan},
    reader::Reader,
    resolve::Targets,
};

pub(crate) use self::{conclude::conclude, load::is_user};

/// How often a pass looks again after its own writes, before it leaves the rest to a wake-up.
const ROUNDS: usize = 5;

/// A leased resource.
struct Job {
    key: Key,
    declaration: Stored<Declaration>,
    record: Stored<Record>,
    /// The record as it was leased.
    before: Record,
    aim: Aim,
    targets: Targets,
    /// The indexes that should list it.
    topics: BTreeSet<Topic>,
    /// Who has changed it, until the history has that.
    actors: BTreeSet<Actor>,
}

/// The resources whose hints must be delivered again.
pub type Failures = BTreeMap<Key, Error>;

impl Engine {
    /// Looks at the hinted resources, and makes whatever calls bring them closer to their specs.
    pub async fn pass(&self, hints: Vec<Hint<Key>>, deadline: Timestamp) -> Failures {
        let mut by_key: BTreeMap<Key, Vec<_>> = BTreeMap::new();
        hints.into_iter().for_each(|hint| by_key.entry(hint.about.clone()).or_default().push(hint));
        let mut failures = Failures::new();

        let begin = async |(key, hints): (Key, Vec<Hint<Key>>)| {
            let actors = hints.iter().filter_map(|hint| hint.by.clone()).collect();
            match self.lease_record(&key, hints, deadline).await {
                Ok(Some(record)) => (self.load(&key, record, actors).await, key),
                other => (other.map(|_| None), key),
            }
        };
        let mut jobs = unfinished(join_all(by_key.into_iter().map(begin)).await, &mut failures);

        for round in 1..=ROUNDS {
            let plans = Reader::new(&*self.ports.cloud).answer(&jobs, |job, seen| plan(self.subject(job), seen)).await;
            let step = async |(job, plan): (Job, Plan)| {
                let key = job.key.clone();
                (self.step(job, plan, round < ROUNDS, deadline).await, key)
            };
            jobs = unfinished(join_all(jobs.into_iter().zip(plans).map(step)).await, &mut failures);
        }
        failures
    }

    async fn lease_record(
        &self,
        key: &Key,
        hints: Vec<Hint<Key>>,
        deadline: Timestamp,
    ) -> Result<Option<Stored<Record>>, Error> {
        let record = match self.ledger.get::<Record>(key).await? {
            Some(record) => record,
            None if self.ledger.get::<Declaration>(key).await?.is_some() => Stored::new(key, Record::default()),
            None => return Ok(None),
        };
        let send = async |hints| self.ports.queue.resources(hints).await;
        self.lease(key, record, |it| (&mut it.lease, it.due), hints, send, deadline).await
    }

    /// Applies the plan. Gives the job back if it is worth another look at once, and otherwise records it.
    async fn step(
        &self,
        mut job: Job,
        mut plan: Plan,
        may_write: bool,
        deadline: Timestamp,
    ) -> Result<Option<Job>, Error> {
        self.name_actors(&mut job, &plan).await;
        let earlier = std::mem::replace(&mut job.record.memory, plan.memory.clone()).kind;
        job.record.status.rollout = plan.rollout.or(job.record.status.rollout);
        job.record.status.at_provider = plan.at_provider.clone();
        // A target that changed is news like a changed manifest: earlier failures and an earlier Ready say nothing now.
        if let Some(uses) = plan.uses.take().filter(|uses| *uses != job.record.uses) {
            (job.record.uses, job.record.retries, job.record.phase) = (uses, Default::default(), Phase::Working);
        }
        match self.apply(&mut job, &plan, earlier, may_write, deadline).await? {
            Some(outcome) => plan.outcome = outcome,
            None => return Ok(Some(job)),
        }
        self.record(job, &plan).await.map(|()| None)
    }

    fn subject<'a>(&'a self, job: &'a Job) -> Subject<'a> {
        Subject::new(&self.settings, &job.declaration, &job.record, &job.aim, &job.targets, self.now())
    }
}

pub(crate) fn unfinished<T>(results: Vec<(Result<Option<T>, Error>, Key)>, failures: &mut Failures) -> Vec<T> {
    let mut jobs = Vec::new();
    for (result, key) in results {
        match result {
            Ok(job) => jobs.extend(job),
            Err(error) => {
                tracing::error!(%key, %error, "the pass failed");
                failures.insert(key, error);
            }
        }
    }
    jobs
}
