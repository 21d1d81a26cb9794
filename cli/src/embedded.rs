//! The store of `drover run`: one redb file.

use std::{
    path::Path,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
};

use async_trait::async_trait;
use drover_engine::ledger::check_format;
use drover_model::ports::{Error, Item, Result, Store, Version};
use jiff::Timestamp;
use redb::{Database, DatabaseError, Durability, ReadOnlyDatabase, ReadableDatabase, ReadableTable, TableDefinition};

/// `(pk, sk)` to the item as JSON.
const ITEMS: TableDefinition<(&str, &str), &str> = TableDefinition::new("items");

pub struct EmbeddedStore {
    handle: Handle,
    /// How many changes were made, and how many of them are on the disk.
    made: AtomicU64,
    synced: AtomicU64,
}

type Items<'a> = redb::Table<'a, (&'static str, &'static str), &'static str>;

enum Handle {
    Writable(Database),
    ReadOnly(ReadOnlyDatabase),
}

fn failed(error: impl ToString) -> Error {
    Error::failed("using the embedded store", error)
}

fn unopened(path: &Path, error: DatabaseError) -> Error {
    let cause = match error {
        DatabaseError::DatabaseAlreadyOpen => "another drover is using it".into(),
        other => other.to_string(),
    };
    Error::failed(format!("opening the embedded store {}", path.display()), cause)
}

fn decode(json: &str) -> Result<Item> {
    serde_json::from_str(json).map_err(failed)
}

/// Fails if a later drover wrote any item.
fn check_formats(items: &impl ReadableTable<(&'static str, &'static str), &'static str>) -> Result<()> {
    items.iter().map_err(failed)?.try_for_each(|row| check_format(&decode(row.map_err(failed)?.1.value())?))
}

impl EmbeddedStore {
    fn new(handle: Handle) -> Self {
        Self { handle, made: AtomicU64::new(0), synced: AtomicU64::new(0) }
    }

    /// Opens the file, or makes it, for this process alone. Expired items are dropped.
    pub fn open(path: &Path) -> Result<Self> {
        // Opening it for writing changes its bytes. One that needs repair can only be checked after that.
        if let Ok(Ok(items)) =
            ReadOnlyDatabase::open(path).map(Handle::ReadOnly).map(Self::new).as_ref().map(Self::items)
        {
            check_formats(&items)?;
        }
        path.parent().map(std::fs::create_dir_all).transpose().map_err(failed)?;
        let store = Self::new(Handle::Writable(Database::create(path).map_err(|error| unopened(path, error))?));
        let now = Timestamp::now();
        let has_expired = |json: &str| decode(json).is_ok_and(|item| item.expires.is_some_and(|time| time < now));
        store.commit(Durability::Immediate, |table| {
            check_formats(table)?;
            table.retain(|_, json| !has_expired(json)).map_err(failed)
        })?;
        Ok(store)
    }

    /// Leaves the file as it is, unless its last user was killed and it must be repaired.
    pub fn read(path: &Path) -> Result<Self> {
        match ReadOnlyDatabase::open(path) {
            Err(DatabaseError::RepairAborted) => Self::open(path),
            opened => {
                opened.map(|database| Self::new(Handle::ReadOnly(database))).map_err(|error| unopened(path, error))
            }
        }
    }

    fn items(&self) -> Result<redb::ReadOnlyTable<(&'static str, &'static str), &'static str>> {
        let transaction = match &self.handle {
            Handle::Writable(database) => database.begin_read(),
            Handle::ReadOnly(database) => database.begin_read(),
        };
        transaction.map_err(failed)?.open_table(ITEMS).map_err(failed)
    }

    /// Ends once the change is on the disk. The changes of a batch of resources get there together.
    async fn write(&self, change: impl FnOnce(&mut Items) -> Result<()>) -> Result<()> {
        self.commit(Durability::None, change)?;
        let number = self.made.fetch_add(1, SeqCst) + 1;
        tokio::task::yield_now().await;
        if self.synced.load(SeqCst) < number {
            let made = self.made.load(SeqCst);
            self.commit(Durability::Immediate, |_| Ok(()))?;
            self.synced.fetch_max(made, SeqCst);
        }
        Ok(())
    }

    fn commit(&self, durability: Durability, change: impl FnOnce(&mut Items) -> Result<()>) -> Result<()> {
        let Handle::Writable(database) = &self.handle else { return Err(failed("it is open for reading only")) };
        let mut transaction = database.begin_write().map_err(failed)?;
        transaction.set_durability(durability).map_err(failed)?;
        change(&mut transaction.open_table(ITEMS).map_err(failed)?)?;
        transaction.commit().map_err(failed)
    }
}

#[async_trait]
impl Store for EmbeddedStore {
    async fn get(&self, pk: &str, sk: &str) -> Result<Option<Item>> {
        self.items()?.get((pk, sk)).map_err(failed)?.map(|json| decode(json.value())).transpose()
    }

    async fn list(&self, pk: &str) -> Result<Vec<Item>> {
        let (items, next) = (self.items()?, format!("{pk}\0"));
        let rows = items.range((pk, "")..(next.as_str(), "")).map_err(failed)?;
        rows.map(|row| decode(row.map_err(failed)?.1.value())).collect()
    }

    async fn put_if(&self, item: Item, expected: Option<Version>) -> Result<()> {
        let json = serde_json::to_string(&item).map_err(failed)?;
        // An error abandons the transaction, and the insertion with it.
        self.write(|table| {
            let old = table.insert((&*item.pk, &*item.sk), &*json).map_err(failed)?;
            let old = old.map(|json| decode(json.value())).transpose()?;
            if old.map(|old| old.version) == expected { Ok(()) } else { Err(Error::Conflict) }
        })
        .await
    }

    async fn delete_if(&self, pk: &str, sk: &str, expected: Version) -> Result<()> {
        self.write(|table| {
            let old = table.remove((pk, sk)).map_err(failed)?.map(|json| decode(json.value())).transpose()?;
            if old.is_none_or(|old| old.version == expected) { Ok(()) } else { Err(Error::Conflict) }
        })
        .await
    }
}
