//! Many resources' declarations and records together, in the forms that the planner takes.

use std::collections::BTreeMap;

use drover_model::{
    Declaration,
    ports::{Error, Result},
};
use drover_planner::plan::{DeclaredResource, Inventory, LastPass, RelatedResource, RelatedResources};
use drover_spec::Key;
use futures::{StreamExt, stream};
use rayon::prelude::*;

use super::Engine;
use crate::{
    FEWEST_FOR_A_THREAD,
    ledger::{Ledger, Record, Stored},
};

/// A slice of a sweep reads thousands of resources by key.
const READS_AT_ONCE: usize = 25;

#[derive(Default)]
pub(super) struct Catalog {
    pub declarations: BTreeMap<Key, Stored<Declaration>>,
    pub records: BTreeMap<Key, Stored<Record>>,
    /// The declarations and records that can't be decoded, by their `sk`.
    pub undecodable: BTreeMap<String, Error>,
}

/// A declaration and its record, as the planner takes them.
pub(super) fn declared<'a>(declaration: &'a Stored<Declaration>, record: Option<&'a Record>) -> DeclaredResource<'a> {
    let last_pass = record.map(|record| LastPass {
        is_current: record.is_about(declaration),
        phase: record.phase,
        at_provider: &record.status.at_provider,
        uses: &record.uses,
        state: &record.state,
    });
    DeclaredResource { declaration, last_pass }
}

impl Catalog {
    /// Every resource.
    pub async fn read(ledger: &Ledger) -> Result<Self> {
        let (declarations, records) = futures::try_join!(ledger.by_key(), ledger.by_key())?;
        let undecodable = records.undecodable.into_iter().chain(declarations.undecodable).collect();
        Ok(Self { declarations: declarations.readable, records: records.readable, undecodable })
    }

    /// Reads these resources too, each by its key. A key that has no items adds nothing.
    pub async fn read_also(&mut self, ledger: &Ledger, keys: &[Key]) -> Result<()> {
        let mut reads = stream::iter(keys).map(async |key| (key, ledger.entries_of(key).await)).buffered(READS_AT_ONCE);
        while let Some((key, read)) = reads.next().await {
            match read {
                Ok((declaration, record)) => {
                    self.declarations.extend(declaration.map(|declaration| (key.clone(), declaration)));
                    self.records.extend(record.map(|record| (key.clone(), record)));
                }
                Err(error @ Error::Undecodable { .. }) => drop(self.undecodable.insert(key.to_string(), error)),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn record(&self, key: &Key) -> Option<&Record> {
        self.records.get(key).map(|record| &record.entry)
    }

    pub fn resource(&self, key: &Key) -> Option<DeclaredResource<'_>> {
        Some(declared(self.declarations.get(key)?, self.record(key)))
    }

    pub fn resources(&self) -> impl Iterator<Item = (&Key, DeclaredResource<'_>)> {
        self.declarations.iter().map(|(key, declaration)| (key, declared(declaration, self.record(key))))
    }

    /// Whether the key's declaration is gone from the store, though its manifest hadn't left at the last pass.
    pub fn has_lost(&self, key: &Key) -> bool {
        !self.declarations.contains_key(key) && self.record(key).is_some_and(|record| record.source.is_some())
    }

    pub fn first_lost(&self) -> Option<&Key> {
        self.records.keys().find(|key| self.has_lost(key))
    }

    /// Why this key's declaration or record can't be decoded, if one can't.
    pub fn decoding_error(&self, key: &Key) -> Option<&Error> {
        self.undecodable.get(&key.to_string())
    }

    pub fn related(&self, engine: &Engine) -> RelatedResources {
        self.map_resources(|resource| RelatedResource::of(&engine.settings, &engine.registry, resource))
    }

    /// Each key with what `make` gives for its resource. Many resources are spread over the cores.
    pub fn map_resources<T: Send, All: FromIterator<(Key, T)>>(
        &self,
        make: impl Fn(DeclaredResource) -> T + Sync,
    ) -> All {
        let resources = Vec::from_iter(self.resources()).into_par_iter().with_min_len(FEWEST_FOR_A_THREAD);
        let made: Vec<_> = resources.map(|(key, resource)| (key.clone(), make(resource))).collect();
        made.into_iter().collect()
    }

    /// For each key, the resources that stand in the way of deleting it.
    pub fn users(&self, engine: &Engine) -> BTreeMap<Key, Vec<Key>> {
        let mut users: BTreeMap<Key, Vec<Key>> = BTreeMap::new();
        for (user, resource) in self.resources() {
            for target in resource.known_targets().into_iter().filter(|it| resource.is_user_of(it, &engine.registry)) {
                users.entry(target).or_default().push(user.clone());
            }
        }
        users
    }

    pub fn inventory<'a>(&'a self, engine: &'a Engine, related: &'a RelatedResources) -> Inventory<'a> {
        Inventory {
            settings: &engine.settings,
            registry: &engine.registry,
            resources: self.resources().collect(),
            related,
            undecodable: self.undecodable.keys().map(String::as_str).collect(),
        }
    }
}
