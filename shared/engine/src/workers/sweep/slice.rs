//! Comparing some resources of one scope with AWS.

use std::{cell::LazyCell, collections::BTreeSet};

use drover_model::{
    AwsError, ConditionType, Declaration, ErrorClass, Phase, Reason, SweepSlice,
    ports::{Error, Result},
};
use drover_planner::plan::{Goal, Obstacle, Outcome, Plan, PlanInput, RelatedResources, Snapshot};
use drover_spec::{Digest, Key};
use jiff::Timestamp;

use super::{SweepReport, is_overdue};
use crate::{
    ledger::{Record, Stored},
    workers::{
        Engine,
        catalog::{Catalog, declared},
        pass::conclude,
        reader::Reader,
    },
};

/// What AWS can't list is read once in this many seconds for each resource.
const ROTATION: i64 = 3600;

/// A resource that isn't leased, and has no overdue pass.
struct Candidate<'a> {
    key: &'a Key,
    declaration: &'a Stored<Declaration>,
    record: &'a Record,
    goal: Goal,
}

#[derive(PartialEq)]
enum Verdict {
    AtRest,
    NeedsPass,
    Unread(AwsError),
    OutOfTime,
}

impl Engine {
    /// Fails only if the store does.
    pub async fn sweep_slice(&self, slice: &SweepSlice, deadline: Timestamp) -> Result<SweepReport> {
        let mut catalog = Catalog::default();
        catalog.read_also(&self.ledger, &slice.keys).await?;
        let mut used: BTreeSet<_> = catalog.declarations.values().flat_map(|it| it.manifest.providers()).collect();
        used.extend(catalog.records.values().flat_map(|record| record.uses.keys()).cloned());
        used.retain(|key| !catalog.declarations.contains_key(key));
        catalog.read_also(&self.ledger, &Vec::from_iter(used)).await?;

        let mut report = SweepReport::default();
        self.compare_with_cloud(slice, &catalog, &catalog.related(self), deadline, &mut report).await;
        Ok(report)
    }

    /// The keys that are ready, and that a pass would leave as they are. Unlike a sweep, it reads all that is declared.
    pub(in crate::workers) async fn keys_at_rest(&self, catalog: &Catalog) -> BTreeSet<Key> {
        let ready = catalog.records.iter().filter(|(_, record)| record.phase == Phase::Ready && record.due.is_none());
        let candidates = self.candidates(ready.map(|(key, _)| key), catalog);
        let verdicts = self.judge(&candidates, |_| true, &catalog.related(self), &mut Reader::new(self)).await;
        candidates
            .iter()
            .zip(verdicts)
            .filter(|(_, verdict)| *verdict == Verdict::AtRest)
            .map(|(it, _)| it.key.clone())
            .collect()
    }

    /// `catalog` holds the slice's resources, and at least those that they use.
    pub(super) async fn compare_with_cloud(
        &self,
        slice: &SweepSlice,
        catalog: &Catalog,
        related: &RelatedResources,
        deadline: Timestamp,
        report: &mut SweepReport,
    ) {
        let mut reader = Reader::for_sweep(self, deadline);
        // Hooks go first, because they have a deadline.
        report.add_queued(self.request_hook_runs(&self.hooked_groups(&slice.keys, catalog), &mut reader).await);

        let candidates = self.candidates(&slice.keys, catalog);
        let verdicts = self.judge(&candidates, |key| is_turn_of(slice, key), related, &mut reader).await;
        let keys_with = |wanted: Verdict| -> Vec<&Key> {
            candidates.iter().zip(&verdicts).filter(|(_, verdict)| **verdict == wanted).map(|(it, _)| it.key).collect()
        };
        report.add_queued(self.request_paced_passes(keys_with(Verdict::NeedsPass)).await);
        report.failures.extend(self.hand_on(slice, keys_with(Verdict::OutOfTime), candidates.len()).await.err());
        report.failures.extend(verdicts.into_iter().find_map(|verdict| match verdict {
            Verdict::Unread(error) => Some(Error::failed("sweeping", error)),
            Verdict::AtRest | Verdict::NeedsPass | Verdict::OutOfTime => None,
        }));
    }

    /// Leaves what the deadline cut off to another invocation, unless this one came nowhere.
    async fn hand_on(&self, slice: &SweepSlice, left: Vec<&Key>, compared: usize) -> Result<()> {
        if left.is_empty() {
            return Ok(());
        } else if left.len() == compared {
            return Err(Error::failed("sweeping", "reading AWS took until the deadline, and no resource was compared"));
        }
        self.ports.queue.sweeps(vec![SweepSlice { keys: left.into_iter().cloned().collect(), ..slice.clone() }]).await
    }

    /// Leaves out the resources that will get a pass anyway, and those that are tied to an undecodable item.
    fn candidates<'a>(&self, keys: impl IntoIterator<Item = &'a Key>, catalog: &'a Catalog) -> Vec<Candidate<'a>> {
        let (now, users) = (self.now(), LazyCell::new(|| catalog.users(self)));
        let candidate = |key| {
            let (declaration, record) = (catalog.declarations.get(key)?, catalog.record(key)?);
            let will_get_a_pass = record.lease.is_held(now) || is_overdue(declaration, record, now);
            let lacks_target =
                record.uses.keys().any(|target| catalog.decoding_error(target).is_some() || catalog.has_lost(target));
            if will_get_a_pass || lacks_target || declaration.removal.is_some() {
                return None;
            }
            let goal = if declaration.is_wanted() {
                Goal::Present
            } else if record.phase == Phase::Absent {
                Goal::absent(declaration, Vec::new())
            } else {
                Goal::absent(declaration, users.get(key).cloned().unwrap_or_default())
            };
            Some(Candidate { key, declaration, record, goal })
        };
        keys.into_iter().filter_map(candidate).collect()
    }

    /// A verdict for each candidate.
    async fn judge(
        &self,
        candidates: &[Candidate<'_>],
        is_thorough: impl Fn(&Key) -> bool + Sync,
        related: &RelatedResources,
        reader: &mut Reader<'_>,
    ) -> Vec<Verdict> {
        let (settings, now) = (&self.settings, self.now());
        let judge = |candidate: &Candidate, snapshot: &Snapshot| {
            let (resource, goal) = (declared(candidate.declaration, Some(candidate.record)), &candidate.goal);
            let input = PlanInput {
                settings,
                resource,
                goal,
                related,
                is_thorough: is_thorough(candidate.key),
                is_preview: false,
                now,
            };
            let plan = self.registry.plan(input, snapshot)?;
            Ok(match &plan.outcome {
                // What couldn't be read is not drift, and a pass for each resource would only make throttling worse.
                Outcome::Stopped(Obstacle::Failed(error)) if !error.is(ErrorClass::Permanent) => {
                    Verdict::Unread(error.clone())
                }
                Outcome::Stopped(obstacle) if Reader::ran_out_of_time(obstacle) => Verdict::OutOfTime,
                Outcome::Settled | Outcome::Gone | Outcome::Write(_) | Outcome::Stopped(_) => {
                    if candidate.needs_pass(&plan, now) { Verdict::NeedsPass } else { Verdict::AtRest }
                }
            })
        };
        reader.answer(candidates, judge).await
    }
}

/// Spreads the resources evenly over the rotation.
fn is_turn_of(slice: &SweepSlice, key: &Key) -> bool {
    let offset = i64::from_str_radix(Digest::of(key.to_string()).short(), 16).unwrap_or_default();
    let turn = |time: Timestamp| (time.as_second() + offset).div_euclid(ROTATION);
    slice.last.is_some_and(|last| turn(last) != turn(slice.began))
}

impl Candidate<'_> {
    /// Whether a pass would make a call, or record something new.
    fn needs_pass(&self, plan: &Plan, now: Timestamp) -> bool {
        let before = self.record;
        match &plan.outcome {
            // A denial won't pass by itself, so the resource's status must tell of it.
            Outcome::Stopped(Obstacle::Failed(_)) => before.phase != Phase::Stalled,
            // After a failed call, the retrier has already chosen the time for the next try.
            Outcome::Write(_) => {
                let synced = before.status.condition(ConditionType::Synced);
                before.due.is_none() || synced.is_none_or(|synced| synced.reason != Reason::ReconcileError)
            }
            Outcome::Settled | Outcome::Gone | Outcome::Stopped(Obstacle::Wait(_) | Obstacle::Blocked(..)) => {
                let mut after = before.clone();
                after.status.at_provider = plan.at_provider.clone();
                conclude(&mut after, self.declaration, plan, now, 1.0);
                let reasons = |record: &Record| record.status.conditions.iter().map(|it| it.reason).collect::<Vec<_>>();
                reasons(before) != reasons(&after)
                    || before.status.at_provider != after.status.at_provider
                    || before.state.applied != plan.state.applied
                    || before.state.touched != plan.state.touched
                    || plan.uses.as_ref().is_some_and(|uses| *uses != before.uses)
            }
        }
    }
}
