//! A store that lasts as long as the process.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;

use super::{Error, Item, Result, Store, Version};

type Partitions = BTreeMap<String, BTreeMap<String, Item>>;

#[derive(Default)]
pub struct MemoryStore(Mutex<Partitions>);

impl MemoryStore {
    /// Every item, in order.
    pub fn items(&self) -> Vec<Item> {
        self.partitions().values().flat_map(BTreeMap::values).cloned().collect()
    }

    fn partitions(&self) -> MutexGuard<'_, Partitions> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn get(&self, pk: &str, sk: &str) -> Result<Option<Item>> {
        Ok(self.partitions().get(pk).and_then(|items| items.get(sk)).cloned())
    }

    async fn list(&self, pk: &str) -> Result<Vec<Item>> {
        Ok(self.partitions().get(pk).into_iter().flat_map(BTreeMap::values).cloned().collect())
    }

    async fn put_if(&self, item: Item, expected: Option<Version>) -> Result<()> {
        let mut partitions = self.partitions();
        let items = partitions.entry(item.pk.clone()).or_default();
        if items.get(&item.sk).map(|stored| stored.version) != expected {
            return Err(Error::Conflict);
        }
        items.insert(item.sk.clone(), item);
        Ok(())
    }

    async fn delete_if(&self, pk: &str, sk: &str, expected: Version) -> Result<()> {
        let mut partitions = self.partitions();
        let items = partitions.entry(pk.into()).or_default();
        if items.get(sk).is_some_and(|stored| stored.version != expected) {
            return Err(Error::Conflict);
        }
        items.remove(sk);
        Ok(())
    }
}
