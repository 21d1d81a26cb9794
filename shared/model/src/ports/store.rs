//! Strongly consistent items with conditional writes. Leases, indexes and history are built on this, in `ledger`.

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Result;

/// Names one write of an item. It is random, so that an item deleted and made again never looks unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version(pub u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub pk: String,
    pub sk: String,
    pub version: Version,
    /// The format of `body`.
    pub format: u32,
    /// JSON.
    pub body: String,
    /// The store may drop the item any time after this.
    pub expires: Option<Timestamp>,
}

impl Item {
    /// The format that a store reports for an item which drover didn't write, so that the item hides no other.
    pub const FOREIGN_FORMAT: u32 = 0;
}

#[async_trait]
pub trait Store: Send + Sync {
    async fn get(&self, pk: &str, sk: &str) -> Result<Option<Item>>;

    /// Every item of a partition, in the order of `sk`.
    async fn list(&self, pk: &str) -> Result<Vec<Item>>;

    /// Writes if the stored version is `expected`, where `None` means no item. Otherwise [`super::Error::Conflict`].
    async fn put_if(&self, item: Item, expected: Option<Version>) -> Result<()>;

    /// Deletes if the stored version is `expected`, and does nothing if there is no item. Otherwise a conflict.
    async fn delete_if(&self, pk: &str, sk: &str, expected: Version) -> Result<()>;
}
