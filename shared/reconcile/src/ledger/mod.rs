//! What drover remembers: typed entries on the store port.
//!
//! | `pk` | `sk` | Entry | Written by |
//! | --- | --- | --- | --- |
//! | `source` | the source | [`Reading`] | ingest, under its lease |
//! | `declaration` | key | [`Declaration`] | ingest, operators, and a pass during a removal |
//! | `record` | key | [`Record`] | a pass, under its lease |
//! | `topic#…` | key | an index, see [`Topic`] | ingest or a pass |
//! | `history#<key>` | time | [`Note`] | anyone |
//! | `attendance` | key | a group's lease for its hooks | the lifecycle function |
//! | `action#<key>` | instance and state | [`crate::lifecycle::Action`] | the same, under that lease |
//! | `claim` | resource id | an instance's right to it | the same |
//! | `removal` | key | [`Begun`] | a pass |
//! | `sweep` | `last` | [`Heartbeat`] | the sweep |

mod declaration;
mod history;

mod record;

mod topic;

use std::{
    collections::BTreeMap,
    ops::{Deref, DerefMut},
    sync::Arc,
};

use drover_model::{
    Declaration,
    ports::{Error, Item, Result, Store, Version},
};
use drover_spec::Key;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{engine::Dice, lifecycle::action::Attendance};

pub use self::{declaration::*, history::Note, record::*, topic::Topic};

/// The format of every body. It changes when a released drover could misread what a later one writes.
pub const FORMAT: u32 = 1;

/// Something with a partition of its own.
pub trait Entry: Serialize + DeserializeOwned {
    const PK: &str;

    fn expires(&self) -> Option<Timestamp> {
        None
    }
}

/// An entry, with what is needed to write it back only if nobody else has.
#[derive(Clone, Debug)]
pub struct Stored<T> {
    pk: String,
    sk: String,
    /// `None` until it is first saved.
    pub version: Option<Version>,
    pub entry: T,
}

impl<T: Entry> Stored<T> {
    pub fn new(sk: impl ToString, entry: T) -> Self {
        Self { pk: T::PK.into(), sk: sk.to_string(), version: None, entry }
    }

    /// In a partition of that resource's own.
    pub(crate) fn under(key: &Key, sk: impl ToString, entry: T) -> Self {
        Self { pk: format!("{}#{key}", T::PK), ..Self::new(sk, entry) }
    }

    pub(crate) fn sk(&self) -> &str {
        &self.sk
    }
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.entry
    }
}

impl<T> DerefMut for Stored<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.entry
    }
}

/// The right to be the only writer, until this time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lease(Option<Timestamp>);

impl Lease {
    /// It outlasts the invocation, by enough for clock skew and for a request that is still on its way.
    pub(crate) fn past(deadline: Timestamp) -> Self {
        Self(Some(deadline + SignedDuration::from_secs(30)))
    }

    pub fn is_held(self, now: Timestamp) -> bool {
        self.0.is_some_and(|until| until > now)
    }

    /// Whether it was taken and never given back.
    pub(crate) fn is_abandoned(self, now: Timestamp) -> bool {
        self.0.is_some() && !self.is_held(now)
    }
}

/// When the last sweep began.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    pub at: Timestamp,
    /// When the next should have come.
    pub overdue_at: Option<Timestamp>,
}

impl Entry for Heartbeat {
    const PK: &str = "sweep";
}

pub struct Ledger {
    store: Arc<dyn Store>,
    dice: Dice,
}

impl Ledger {
    /// `seed` must differ between workers: item versions come from it.
    pub fn new(store: Arc<dyn Store>, seed: u64) -> Self {
        Self { store, dice: Dice::new(seed) }
    }

    pub async fn get<T: Entry>(&self, sk: impl ToString) -> Result<Option<Stored<T>>> {
        self.item(T::PK, &sk.to_string()).await?.map(decode).transpose()
    }

    /// A declared resource. It has no record before its first pass.
    pub async fn resource(&self, key: &Key) -> Result<Option<(Stored<Declaration>, Option<Stored<Record>>)>> {
        let (declaration, record) = futures::try_join!(self.get(key), self.get(key))?;
        Ok(declaration.map(|declaration| (declaration, record)))
    }

    pub async fn list<T: Entry>(&self) -> Result<Vec<Stored<T>>> {
        self.items(T::PK).await?.into_iter().map(decode).collect()
    }

    pub(crate) async fn list_under<T: Entry>(&self, key: &Key) -> Result<Vec<Stored<T>>> {
        self.items(&format!("{}#{key}", T::PK)).await?.into_iter().map(decode).collect()
    }

    /// [`Self::list`] for the entries whose `sk` is a key.
    pub async fn by_key<T: Entry>(&self) -> Result<BTreeMap<Key, Stored<T>>> {
        let keyed =
            |stored: Stored<T>| Ok((stored.sk.parse().map_err(|e| Error::failed("reading the store", e))?, stored));
        self.list().await?.into_iter().map(keyed).collect()
    }

    pub async fn save<T: Entry>(&self, stored: &mut Stored<T>) -> Result<()> {
        let item = self.encode(&stored.pk, &stored.sk, &stored.entry, stored.expires())?;
        let version = item.version;
        self.store.put_if(item, stored.version).await?;
        stored.version = Some(version);
        Ok(())
    }

    /// Writes an entry of which the last one written is the right one.
    pub(crate) async fn replace<T: Entry>(&self, sk: impl ToString, entry: T) -> Result<()> {
        let mut stored = Stored::new(sk, entry);
        stored.version = self.item(T::PK, &stored.sk).await?.map(|item| item.version);
        or_lose(self.save(&mut stored).await)
    }

    pub(crate) async fn delete<T: Entry>(&self, stored: &Stored<T>) -> Result<()> {
        match stored.version {
            Some(version) => self.store.delete_if(&stored.pk, &stored.sk, version).await,
            None => Ok(()),
        }
    }

    /// Gives back every lease and forgets every wait: for a store's only user, as it starts.
    pub async fn restart(&self) -> Result<()> {
        for mut reading in self.list::<Reading>().await?.into_iter().filter(|it| it.lease != Lease::default()) {
            reading.lease = Lease::default();
            self.save(&mut reading).await?;
        }
        for attendance in self.list::<Attendance>().await? {
            self.delete(&attendance).await?;
        }
        for mut record in self.list::<Record>().await? {
            if record.lease != Lease::default() || record.due.is_some() || record.retries != Default::default() {
                (record.lease, record.due, record.retries) = Default::default();
                self.save(&mut record).await?;
            }
        }
        Ok(())
    }

    async fn item(&self, pk: &str, sk: &str) -> Result<Option<Item>> {
        self.store.get(pk, sk).await?.map(readable).transpose()
    }

    async fn items(&self, pk: &str) -> Result<Vec<Item>> {
        self.store.list(pk).await?.into_iter().map(readable).collect()
    }

    fn encode(&self, pk: &str, sk: &str, entry: &impl Serialize, expires: Option<Timestamp>) -> Result<Item> {
        let body = serde_json::to_string(entry).map_err(|error| Error::failed(format!("encoding {pk} {sk}"), error))?;
        Ok(Item { pk: pk.into(), sk: sk.into(), version: Version(self.dice.roll()), format: FORMAT, body, expires })
    }
}

/// Refuses an item in a later format. An item is read before it is overwritten or deleted, so such a one stays whole.
pub fn readable(item: Item) -> Result<Item> {
    if item.format > FORMAT {
        let cause = format!("a later drover wrote it, in format {}; upgrade this one", item.format);
        return Err(unreadable(&item, cause));
    }
    Ok(item)
}

fn unreadable(item: &Item, cause: impl ToString) -> Error {
    Error::failed(format!("reading the stored {} {}", item.pk, item.sk), cause)
}

fn decode<T: DeserializeOwned>(item: Item) -> Result<Stored<T>> {
    let entry = serde_json::from_str(&item.body).map_err(|error| unreadable(&item, error))?;
    Ok(Stored { pk: item.pk, sk: item.sk, version: Some(item.version), entry })
}

/// For a write that another worker's makes unnecessary.
fn or_lose(written: Result<()>) -> Result<()> {
    match written {
        Err(Error::Conflict) => Ok(()),
        other => other,
    }
}
