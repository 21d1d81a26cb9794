//! The sweep finds what hints missed. It reads in pages, plans in memory, and only ever queues keys.
//!
//! It begins with the store, and divides the resources into [`SweepSlice`]s: one for each scope, or more for a large one.
//! It compares the first of its own scope with AWS itself, and leaves each of the others to an invocation of its own.

mod slice;

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{
    Declaration, Hint, LONGEST_DELAY, Phase, RemovalStage, Scope, Source, SweepSlice,
    ports::{Error, Result},
};
use drover_spec::Key;
use jiff::{SignedDuration, Timestamp};

use self::slice::Stock;
use crate::{
    Engine,
    ledger::{Heartbeat, Reading, Record, Stored},
    placement::place,
    reader::Reader,
    removal::unread,
};

/// A wake-up this late is taken as lost.
const OVERDUE: SignedDuration = SignedDuration::from_secs(60);
/// So many keys fit in a message, and their resources in an invocation.
const SLICE: usize = 4_000;
/// How many passes a sweep asks for in a second. Hooks and people need the account's allowance too.
const PACE: usize = 20;

/// What a sweep, or a slice of one, found.
#[derive(Debug, Default)]
pub struct Swept {
    /// Only the beginning of a sweep counts these.
    pub census: Option<Census>,
    pub queued: usize,
    /// A part that fails doesn't stop the others.
    pub failures: Vec<Error>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Census {
    pub resources: usize,
    pub stalled: usize,
    /// Resources that are held or blocked, and sources that stand rejected.
    pub needing_a_person: usize,
}

impl Swept {
    fn count(&mut self, queued: Result<usize>) {
        match queued {
            Ok(count) => self.queued += count,
            Err(error) => self.failures.push(error),
        }
    }
}

impl Engine {
    /// Fails only if the store does.
    pub async fn sweep(&self) -> Result<Swept> {
        let now = self.now();
        let last = self.ledger.get::<Heartbeat>("last").await?.map(|heartbeat| heartbeat.at);
        let (rejected, swept) = futures::join!(self.sweep_sources(), self.sweep_resources(last, now));
        let mut swept = swept?;
        match rejected {
            Ok(rejected) => swept.census.iter_mut().for_each(|census| census.needing_a_person += rejected),
            Err(error) => swept.failures.push(error),
        }
        let overdue_at = self.settings.sweep_overdue.map(|length| now + length);
        self.ledger.replace("last", Heartbeat { at: now, overdue_at }).await.map(|()| swept)
    }

    /// The keys that are ready, and that a pass would leave as they are. Unlike a sweep, it reads all that is declared.
    pub async fn at_rest(&self) -> Result<BTreeSet<Key>> {
        let stock = self.take_stock().await?;
        let ready = stock.records.iter().filter(|(_, it)| it.phase == Phase::Ready && it.due.is_none());
        let verdicts =
            self.judge(ready.map(|(key, _)| key), |_| true, &stock, &mut Reader::new(&*self.ports.cloud)).await;
        Ok(verdicts.into_iter().filter(|(_, verdict)| *verdict == Ok(false)).map(|(key, _)| key.clone()).collect())
    }

    /// The sources that have changed, come or gone since they were last read.
    pub async fn unread_sources(&self) -> Result<Vec<Source>> {
        Ok(unread(&self.ports.sources.list().await?, &self.ledger.list().await?))
    }

    /// Hints at every source that has changed since it was read, and counts those that stand rejected. A listing that
    /// fails hints at none.
    pub async fn sweep_sources(&self) -> Result<usize> {
        let (listing, readings) = futures::try_join!(self.ports.sources.list(), self.ledger.list::<Reading>())?;
        let retried = readings.iter().filter(|reading| reading.is_retried).map(|reading| reading.source.clone());
        let hints = unread(&listing, &readings).into_iter().chain(retried).map(Hint::at_once).collect();
        self.ports.queue.sources(hints).await?;
        Ok(readings.iter().filter(|reading| !reading.problems.is_empty()).count())
    }

    async fn sweep_resources(&self, last: Option<Timestamp>, now: Timestamp) -> Result<Swept> {
        let stock = self.take_stock().await?;
        let mut overdue: Vec<_> = stock.records.keys().filter(|key| !stock.declarations.contains_key(key)).collect();
        let mut by_scope: BTreeMap<Scope, Vec<Key>> = BTreeMap::new();
        let mut phases = Vec::new();
        for (key, declaration) in &stock.declarations {
            let record = stock.record(key);
            phases.extend(record.map(|record| record.phase_of(declaration)));
            if record.is_none_or(|record| !record.lease.is_held(now) && is_overdue(declaration, record, now)) {
                overdue.push(key);
            }
            let scope = place(&self.settings, &declaration.manifest, &stock.targets).scope;
            by_scope.entry(scope).or_default().push(key.clone());
        }
        let count = |these: &[Phase]| phases.iter().filter(|phase| these.contains(phase)).count();
        let census = Census {
            resources: stock.declarations.len(),
            stalled: count(&[Phase::Stalled]),
            needing_a_person: count(&[Phase::Held, Phase::Blocked]),
        };

        let slice = |keys: &[Key]| SweepSlice { keys: keys.to_vec(), last, began: now };
        let home = by_scope.remove(&self.settings.scope).unwrap_or_default();
        let (own, rest) = home.split_at(home.len().min(SLICE));
        let others = by_scope.values().map(Vec::as_slice).chain([rest]).flat_map(|keys| keys.chunks(SLICE));

        let mut swept = Swept { census: Some(census), ..Swept::default() };
        swept.count(self.ports.queue.sweeps(others.map(slice).collect()).await.map(|()| 0));
        swept.count(self.queue_paced(overdue).await);
        self.compare(&slice(own), &stock, &mut swept).await;
        Ok(swept)
    }

    async fn take_stock(&self) -> Result<Stock> {
        let (declarations, records) = futures::try_join!(self.ledger.by_key(), self.ledger.by_key())?;
        Ok(Stock::new(&self.settings, declarations, records))
    }

    async fn queue_paced(&self, keys: Vec<&Key>) -> Result<usize> {
        let delay = |index: usize| SignedDuration::from_secs((index / PACE) as i64).min(LONGEST_DELAY);
        let hints = keys.iter().enumerate().map(|(index, key)| (Hint::about((*key).clone()), delay(index)));
        self.ports.queue.resources(hints.collect()).await.map(|()| keys.len())
    }
}

/// Whether the record alone shows that a hint or a wake-up was lost, or that a removal is worth another try.
fn is_overdue(declaration: &Stored<Declaration>, record: &Record, now: Timestamp) -> bool {
    record.about != declaration.version
        || record.lease.is_abandoned(now)
        || match record.due {
            Some(due) => due + OVERDUE < now,
            None => declaration.removal_stage().is_some_and(|stage| stage != RemovalStage::Held),
        }
}
