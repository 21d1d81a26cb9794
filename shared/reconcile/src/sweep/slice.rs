//! Comparing some resources of one scope with AWS.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{
    AwsError, ConditionType, Declaration, ErrorClass, Phase, Reason, Settings, SweepSlice,
    ports::{Error, Result},
};
use drover_spec::{Digest, Key};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::{Swept, is_overdue};
use crate::{
    Engine,
    ledger::{Record, Stored},
    lifecycle::Post,
    outcome::Outcome,
    pass::{conclude, is_user},
    plan::{Aim, Plan, Subject, plan},
    reader::Reader,
    resolve::{Target, Targets},
    snapshot::Snapshot,
};

/// What AWS can't list is read once in this many seconds for each resource.
const ROTATION: i64 = 3600;
const GETS_AT_ONCE: usize = 25;

/// What is stored about a slice's resources, and about at least those that they use.
pub(super) struct Stock {
    pub declarations: BTreeMap<Key, Stored<Declaration>>,
    pub records: BTreeMap<Key, Stored<Record>>,
    pub targets: Targets,
}

struct Candidate<'a> {
    key: &'a Key,
    declaration: &'a Stored<Declaration>,
    record: &'a Record,
    aim: Aim,
}

impl Stock {
    pub fn new(
        settings: &Settings,
        declarations: BTreeMap<Key, Stored<Declaration>>,
        records: BTreeMap<Key, Stored<Record>>,
    ) -> Self {
        let target =
            |(key, it): (&Key, _)| (key.clone(), Target::of(settings, it, records.get(key).map(|it| &it.entry)));
        Self { targets: declarations.iter().map(target).collect(), declarations, records }
    }

    pub fn record(&self, key: &Key) -> Option<&Record> {
        self.records.get(key).map(|record| &record.entry)
    }

    /// None for one that a pass has in hand or is about to, or whose manifest has left.
    fn candidate<'a>(&'a self, key: &'a Key, now: Timestamp) -> Option<Candidate<'a>> {
        let (declaration, record) = (self.declarations.get(key)?, self.record(key)?);
        if record.lease.is_held(now) || is_overdue(declaration, record, now) || declaration.removal.is_some() {
            return None;
        }
        let aim = if declaration.is_wanted() {
            Aim::Present
        } else {
            let may_be_used = record.phase != Phase::Absent;
            let users =
                self.declarations.iter().filter(|(user, it)| may_be_used && is_user(it, self.record(user), key));
            Aim::leaving(declaration, users.map(|(user, _)| user.clone()).collect())
        };
        Some(Candidate { key, declaration, record, aim })
    }
}

impl Engine {
    /// Fails only if the store does.
    pub async fn sweep_slice(&self, slice: &SweepSlice) -> Result<Swept> {
        let (mut declarations, mut records) = (BTreeMap::new(), BTreeMap::new());
        let mut keys = BTreeSet::from_iter(slice.keys.iter().cloned());
        // First its own, and then what those use.
        for _ in 0..2 {
            let found = stream::iter(&keys).map(|key| self.ledger.resource(key)).buffer_unordered(GETS_AT_ONCE);
            let mut used = BTreeSet::new();
            for (declaration, record) in found.try_collect::<Vec<_>>().await?.into_iter().flatten() {
                let key = declaration.manifest.key();
                used.extend(declaration.manifest.providers());
                used.extend(record.iter().flat_map(|it| it.uses.keys()).cloned());
                records.extend(record.map(|record| (key.clone(), record)));
                declarations.insert(key, declaration);
            }
            used.retain(|key| !declarations.contains_key(key));
            keys = used;
        }
        let mut swept = Swept::default();
        self.compare(slice, &Stock::new(&self.settings, declarations, records), &mut swept).await;
        Ok(swept)
    }

    pub(super) async fn compare(&self, slice: &SweepSlice, stock: &Stock, swept: &mut Swept) {
        let mut reader = Reader::for_sweep(&*self.ports.cloud);
        // Hooks first: they have a deadline.
        let post = |key| Post::of(&self.settings, stock.declarations.get(key)?, stock.record(key)?);
        let posts: Vec<_> = slice.keys.iter().filter_map(post).collect();
        swept.count(self.find_waiting(&posts, &mut reader).await);

        let verdicts = self.judge(&slice.keys, |key| is_turn_of(slice, key), stock, &mut reader).await;
        let differing = verdicts.iter().filter(|(_, verdict)| **verdict == Ok(true));
        swept.count(self.queue_paced(differing.map(|(key, _)| *key).collect()).await);
        let failure = verdicts.into_values().find_map(Result::err);
        swept.failures.extend(failure.map(|error| Error::failed("sweeping", error)));
    }

    /// Whether each needs a pass. Those that will get one anyway are left out.
    pub(super) async fn judge<'a>(
        &self,
        keys: impl IntoIterator<Item = &'a Key>,
        is_thorough: impl Fn(&Key) -> bool,
        stock: &'a Stock,
        reader: &mut Reader<'_>,
    ) -> BTreeMap<&'a Key, Result<bool, AwsError>> {
        let now = self.now();
        let candidates: Vec<_> = keys.into_iter().filter_map(|key| stock.candidate(key, now)).collect();
        let think = |candidate @ Candidate { key, declaration, record, aim }: &Candidate, snapshot: &Snapshot| {
            let subject = Subject::new(&self.settings, declaration, record, aim, &stock.targets, now);
            let plan = plan(Subject { thorough: is_thorough(key), ..subject }, snapshot)?;
            // What couldn't be read is not drift, and a pass for each resource would only make the throttling worse.
            Ok(match plan.outcome {
                Outcome::Failed(error) if !error.is(ErrorClass::Permanent) => Err(error),
                _ => Ok(candidate.needs_pass(&plan, now)),
            })
        };
        let verdicts = reader.answer(&candidates, think).await;
        candidates.iter().map(|candidate| candidate.key).zip(verdicts).collect()
    }
}

impl Candidate<'_> {
    /// Whether a pass would make a call, or record something new.
    fn needs_pass(&self, plan: &Plan, now: Timestamp) -> bool {
        let before = self.record;
        match &plan.outcome {
            // A denial won't pass by itself, so the resource must say so.
            Outcome::Failed(_) => before.phase != Phase::Stalled,
            // Its retrier has already chosen the time for the next try.
            Outcome::Write(_) => {
                before.due.is_none()
                    || before
                        .status
                        .condition(ConditionType::Synced)
                        .is_none_or(|it| it.reason != Reason::ReconcileError)
            }
            _ => {
                let mut after = before.clone();
                after.status.at_provider = plan.at_provider.clone();
                conclude(&mut after, self.declaration, plan, now, 1.0);
                let reasons = |record: &Record| record.status.conditions.iter().map(|it| it.reason).collect::<Vec<_>>();
                reasons(before) != reasons(&after)
                    || before.status.at_provider != after.status.at_provider
                    || before.memory.applied != plan.memory.applied
                    || before.memory.touched != plan.memory.touched
                    || plan.uses.as_ref().is_some_and(|uses| *uses != before.uses)
            }
        }
    }
}

/// Spreads the resources evenly over the rotation.
fn is_turn_of(slice: &SweepSlice, key: &Key) -> bool {
    let offset = i64::from_str_radix(Digest::of(key.to_string()).short(), 16).unwrap_or_default();
    let turn = |time: Timestamp| (time.as_second() + offset).div_euclid(ROTATION);
    slice.last.is_some_and(|last| turn(last) != turn(slice.began))
}
