//! Writing a source's manifests as declarations, and beginning the removal of those that it has dropped.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{
    Declaration, Generation, Hint, Removal, RemovalStage, Source,
    ports::{Error, Result},
};
use drover_spec::{Document, Key, Problem};
use futures::future::{join_all, try_join_all};

use super::{Ingest, parse};
use crate::{
    ledger::{Index, Note, SourceStatus, Stored},
    workers::AT_ONCE,
};

/// A manifest in the source, with the declaration that its key has now.
pub(super) struct Incoming {
    document: Document,
    stored: Option<Stored<Declaration>>,
}

impl Ingest<'_> {
    /// A declaration that can't be decoded must not be overwritten, so its source stands rejected until it can be.
    pub(super) async fn read_declarations(
        &self,
        documents: Vec<Document>,
        status: &mut SourceStatus,
    ) -> Result<Vec<Incoming>> {
        let mut reads = Vec::new();
        for documents in documents.chunks(AT_ONCE) {
            self.engine.check_time(self.deadline)?;
            reads.extend(
                join_all(documents.iter().map(|document| self.engine.ledger.get(document.manifest.key()))).await,
            );
        }
        let mut incoming = Vec::new();
        for (document, read) in documents.into_iter().zip(reads) {
            match read {
                Err(error @ Error::Undecodable { .. }) => {
                    status.problems.push(Problem::new(document.line, "metadata.name", error.to_string()));
                    status.is_retried = true;
                }
                stored => incoming.push(Incoming { document, stored: stored? }),
            }
        }
        Ok(incoming)
    }

    /// A key stays with its first source for as long as that source declares it, or can't be read.
    pub(super) async fn reject_keys_held_elsewhere(
        &self,
        incoming: &[Incoming],
        status: &mut SourceStatus,
    ) -> Result<()> {
        let mut keys_by_holder: BTreeMap<&Source, Option<BTreeSet<Key>>> = BTreeMap::new();
        for Incoming { document, stored } in incoming {
            let Some(existing) = stored.as_ref().filter(|it| it.source != status.source && it.removal.is_none()) else {
                continue;
            };
            if !keys_by_holder.contains_key(&existing.source) {
                keys_by_holder.insert(&existing.source, self.keys_declared_by(&existing.source).await?);
            }
            let key = document.manifest.key();
            if keys_by_holder[&existing.source].as_ref().is_none_or(|keys| keys.contains(&key)) {
                let message = format!("{key} is already declared by {}", existing.source);
                status.problems.push(Problem::new(document.line, "metadata.name", message));
                status.is_retried = true;
            }
        }
        status.problems.truncate(SourceStatus::MOST_PROBLEMS);
        Ok(())
    }

    /// Gives the keys that need a pass.
    pub(super) async fn accept(&self, before: &SourceStatus, incoming: &[Incoming]) -> Result<BTreeSet<Key>> {
        let mut changed = BTreeSet::new();
        for incoming in incoming.chunks(AT_ONCE) {
            self.engine.check_time(self.deadline)?;
            let declared = try_join_all(incoming.iter().map(|each| self.declare(&before.source, each))).await?;
            changed.extend(declared.into_iter().flatten());
        }
        let declared: BTreeSet<_> = incoming.iter().map(|each| each.document.manifest.key()).collect();
        changed.extend(self.begin_removals(before, &declared).await?);
        // An ingest that was cut off may have declared any of them, and asked for no pass.
        if before.unfinished {
            changed.extend(declared);
        }
        Ok(changed)
    }

    /// `None` if the source can't be read, or is invalid.
    async fn keys_declared_by(&self, source: &Source) -> Result<Option<BTreeSet<Key>>> {
        let content = match self.engine.ports.sources.read(source).await {
            Err(Error::SourceUnreadable(_)) => return Ok(None),
            content => content?,
        };
        let documents = content.map_or(Ok(Vec::new()), |content| parse(source, &content.bytes));
        Ok(documents.ok().map(|documents| documents.iter().map(|document| document.manifest.key()).collect()))
    }

    /// Gives the key if its declaration has changed.
    async fn declare(&self, source: &Source, Incoming { document, stored }: &Incoming) -> Result<Option<Key>> {
        let (engine, key) = (self.engine, document.manifest.key());
        let mut new = Declaration::new(document.manifest.clone(), source.clone());
        if let Some(old) = stored {
            new.generation = Generation(old.generation.0 + u64::from(old.manifest != new.manifest));
            new.orders = old.orders.clone();
        }
        if stored.as_deref() == Some(&new) {
            return Ok(None);
        }

        // Selectors must find the resource before its first pass, or they would choose among a part of its file.
        let joined = stored.as_ref().map(|old| engine.indexes_that_find(&old.manifest)).unwrap_or_default();
        for index in engine.indexes_that_find(&new.manifest).difference(&joined).chain([&Index::source(source)]) {
            engine.ledger.join(index, &key).await?;
        }

        let warnings: String = document.warnings.iter().map(|it| format!("; {}: {}", it.path, it.message)).collect();
        let what = format!("declared generation {}{warnings}", new.generation);
        let mut declaration = Stored::new(&key, new);
        declaration.version = stored.as_ref().and_then(|old| old.version);
        engine.ledger.save(&mut declaration).await?;
        engine.ledger.note(&key, Note::new(engine.now(), source, what)).await;
        Ok(Some(key))
    }

    /// Starts the removal of what the source no longer declares, and gives those keys.
    async fn begin_removals(&self, before: &SourceStatus, declared: &BTreeSet<Key>) -> Result<BTreeSet<Key>> {
        let (engine, source, index) = (self.engine, &before.source, Index::source(&before.source));
        let dropped: BTreeSet<_> =
            engine.ledger.members(&index).await?.into_iter().filter(|key| !declared.contains(key)).collect();
        if dropped.is_empty() {
            return Ok(dropped);
        }
        self.record_missed_keep_requests(before, None, |key| dropped.contains(key)).await?;
        for key in &dropped {
            engine.check_time(self.deadline)?;
            // If this can't be decoded the ingest stays unfinished, and the sweep asks for it again.
            let stored = engine.ledger.get::<Declaration>(key).await?;
            if let Some(mut declaration) = stored.filter(|it| it.source == *source && it.removal.is_none()) {
                declaration.removal = Some(Removal { since: engine.now(), stage: RemovalStage::Pending });
                engine.ledger.save(&mut declaration).await?;
                engine.ledger.note(key, Note::new(engine.now(), source, "no longer declared")).await;
            }
            engine.ledger.leave(&index, key).await?;
        }

        // Another source may have been rejected for declaring one of these keys.
        let statuses = engine.ledger.list::<SourceStatus>().await?.readable.into_values();
        let rivals = statuses.filter(|status| status.source != *source && status.is_retried);
        engine.ports.queue.sources(rivals.map(|rival| Hint::at_once(rival.entry.source)).collect()).await?;
        Ok(dropped)
    }
}
