//! What every stored type provides, and how it becomes an item.

use std::{
    collections::BTreeMap,
    ops::{Deref, DerefMut},
};

use drover_model::ports::{Error, Item, Result, Version};
use drover_spec::Key;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::packing::{PACKED_ABOVE, pack, unpack};
use crate::FEWEST_FOR_A_THREAD;

/// With its keys, a body of this size fits DynamoDB's 400 KB.
const MOST_BODY_BYTES: usize = 390 << 10;

/// A type with a partition of its own.
pub trait Entry: Serialize + DeserializeOwned + Send {
    const PARTITION: &str;
    /// Rises when an earlier release could misread what this one writes. List the type in [`newest_formats`].
    const NEWEST_FORMAT: u32 = 1;
    /// A body in this format or a later one needs no [`Self::upgrade`].
    const PLAIN_FROM_FORMAT: u32 = Self::NEWEST_FORMAT;
    /// The first format in which a large body is compressed, if any is.
    const PACKED_FROM_FORMAT: Option<u32> = None;

    /// The lowest format that holds this entry, so that an earlier release can still read all that it understands.
    fn format(&self) -> u32 {
        1
    }

    /// Turns a body in the format `from` into one in the next format.
    fn upgrade(body: Value, _from: u32) -> Result<Value, String> {
        Ok(body)
    }

    /// When the store may drop the entry.
    fn expires(&self) -> Option<Timestamp> {
        None
    }
}

/// An entry, with what is needed to write it back only if nobody else has.
#[derive(Clone, Debug)]
pub struct Stored<T> {
    pub(super) pk: String,
    pub(super) sk: String,
    /// `None` until the entry is first saved.
    pub version: Option<Version>,
    /// The version of the last write. The store may hold it even if that write's answer was lost.
    pub(super) attempted: Option<Version>,
    pub entry: T,
}

impl<T: Entry> Stored<T> {
    pub fn new(sk: impl ToString, entry: T) -> Self {
        Self { pk: T::PARTITION.into(), sk: sk.to_string(), version: None, attempted: None, entry }
    }

    /// In a partition of that resource's own.
    pub(crate) fn under(key: &Key, sk: impl ToString, entry: T) -> Self {
        Self { pk: partition_under::<T>(key), ..Self::new(sk, entry) }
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

/// A partition's entries. An item that can't be decoded hides none of the others.
pub struct Entries<K, T> {
    pub readable: BTreeMap<K, Stored<T>>,
    /// Why each other item can't be decoded, by its `sk`.
    pub undecodable: BTreeMap<String, Error>,
}

impl<K: Ord + std::str::FromStr<Err: ToString>, T: Entry> Entries<K, T> {
    pub(super) fn decode(items: Vec<Item>) -> Self {
        let mut entries = Self { readable: BTreeMap::new(), undecodable: BTreeMap::new() };
        let decoded: Vec<_> = items.par_iter().with_min_len(FEWEST_FOR_A_THREAD).map(decode).collect();
        for (item, stored) in items.into_iter().zip(decoded) {
            let key = item.sk.parse().map_err(|error: K::Err| undecodable(&item, error));
            match key.and_then(|key| Ok((key, stored?))) {
                Ok((key, stored)) => drop(entries.readable.insert(key, stored)),
                Err(error) => drop(entries.undecodable.insert(item.sk, error)),
            }
        }
        entries
    }
}

impl<K, T> Entries<K, T> {
    /// The entries, for a caller that can't do without any of them.
    pub fn all(self) -> Result<BTreeMap<K, Stored<T>>> {
        self.undecodable.into_values().next().map_or(Ok(self.readable), Err)
    }
}

pub(super) fn partition_under<T: Entry>(key: &Key) -> String {
    format!("{}#{key}", T::PARTITION)
}

pub(super) fn encode<T: Entry>(stored: &Stored<T>, version: Version) -> Result<Item> {
    let Stored { pk, sk, entry, .. } = stored;
    let body = serde_json::to_string(entry).map_err(|error| Error::failed(format!("encoding {pk} {sk}"), error))?;
    let (format, body) = match T::PACKED_FROM_FORMAT {
        Some(packed) if body.len() > PACKED_ABOVE => (entry.format().max(packed), pack(&body)),
        Some(_) | None => (entry.format(), body),
    };
    if body.len() > MOST_BODY_BYTES {
        let (size, most) = (body.len() >> 10, MOST_BODY_BYTES >> 10);
        return Err(Error::Refused(format!(
            "the {pk} of {sk} needs {size} KiB, and an item holds {most}; split the resource"
        )));
    }
    Ok(Item { pk: pk.clone(), sk: sk.clone(), version, format, body, expires: entry.expires() })
}

/// An item is decoded before it is overwritten or deleted, so one that can't be decoded stays whole.
pub(super) fn decode<T: Entry>(item: &Item) -> Result<Stored<T>> {
    check_format_up_to(item, T::NEWEST_FORMAT)?;
    let entry = decode_body(item).map_err(|cause| undecodable(item, cause))?;
    Ok(Stored { pk: item.pk.clone(), sk: item.sk.clone(), version: Some(item.version), attempted: None, entry })
}

fn decode_body<T: Entry>(item: &Item) -> Result<T, String> {
    let unpacked = unpack(&item.body)?;
    let body = unpacked.as_ref().unwrap_or(&item.body);
    if item.format >= T::PLAIN_FROM_FORMAT {
        return serde_json::from_str(body).map_err(|error| error.to_string());
    }
    let body = serde_json::from_str(body).map_err(|error| error.to_string())?;
    let newest = (item.format..T::PLAIN_FROM_FORMAT).try_fold(body, T::upgrade)?;
    serde_json::from_value(newest).map_err(|error| error.to_string())
}

fn undecodable(item: &Item, cause: impl ToString) -> Error {
    Error::Undecodable { item: format!("{} {}", item.pk, item.sk), cause: cause.to_string() }
}

pub(super) fn check_format_up_to(item: &Item, newest: u32) -> Result<()> {
    if item.format == Item::FOREIGN_FORMAT {
        Err(undecodable(item, "drover didn't write it; delete it"))
    } else if item.format > newest {
        Err(undecodable(item, format!("a later drover wrote it, in format {}; upgrade this one", item.format)))
    } else {
        Ok(())
    }
}
