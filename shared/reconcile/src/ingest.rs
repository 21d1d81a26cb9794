//! From a source to declarations. A source is read as it is now, whatever the hint said, and taken whole or not at all.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{
    Declaration, Generation, Hint, Removal, RemovalStage, Source,
    ports::{Error, Result},
};
use drover_spec::{Digest, Document, Key, Problem, Rejection};
use futures::future::try_join_all;
use jiff::Timestamp;

use crate::{
    Engine,
    engine::AT_ONCE,
    ledger::{Lease, Note, Reading, Stored, Topic},
};

impl Engine {
    pub async fn ingest(&self, hint: Hint<Source>, deadline: Timestamp) -> Result<()> {
        match self.ingest_leased(&hint.about, deadline).await {
            Err(Error::Conflict | Error::OutOfTime) => {
                self.ports.queue.sources(hint.bounce().into_iter().collect()).await
            }
            done => done,
        }
    }

    /// Notes which resources a manifest that may never have been read asks to keep.
    pub async fn heed(&self, last_written: &[u8]) -> Result<()> {
        self.keep(mentions(last_written)).await.map(drop)
    }

    async fn ingest_leased(&self, source: &Source, deadline: Timestamp) -> Result<()> {
        self.check_time(deadline)?;
        let sk = Reading::sk(source);
        let mut reading = self.ledger.get(&sk).await?.unwrap_or_else(|| Stored::new(sk, Reading::new(source.clone())));
        if reading.lease.is_held(self.now()) {
            return Err(Error::Conflict);
        }
        let before = reading.entry.clone();
        (reading.lease, reading.unfinished) = (Lease::past(deadline), true);
        self.ledger.save(&mut reading).await?;

        match self.take(&before, deadline).await {
            Ok(Some(after)) => reading.entry = after,
            Ok(None) => self.ledger.delete(&reading).await?,
            Err(error) => {
                reading.lease = Lease::default();
                self.ledger.save(&mut reading).await?;
                return Err(error);
            }
        }
        if !reading.unfinished {
            self.ledger.save(&mut reading).await?;
        }
        if !before.problems.is_empty() && (reading.unfinished || reading.problems.is_empty()) {
            // Removals may have been waiting for this rejection to end.
            let removed = self.ledger.by_key::<Declaration>().await?.into_iter().filter(|(_, it)| it.removal.is_some());
            self.ports.queue.resources(removed.map(|(key, _)| Hint::at_once(key)).collect()).await?;
        }
        Ok(())
    }

    /// Brings the declarations in line with the source, and gives the new reading unless the source is gone.
    async fn take(&self, before: &Reading, deadline: Timestamp) -> Result<Option<Reading>> {
        let source = &before.source;
        let mut after = Reading::new(source.clone());
        let content = match self.ports.sources.read(source).await {
            Err(error @ Error::Unreadable(_)) => {
                return Ok(Some(Reading {
                    problems: vec![Problem::new(1, "", error.to_string())],
                    is_retried: true,
                    ..after
                }));
            }
            content => content?,
        };
        let mut documents = Vec::new();
        if let Some(content) = &content {
            (after.etag, after.digest) = (content.etag.clone(), Some(Digest::of(&content.bytes)));
            match read(source, &content.bytes) {
                Ok(all) => documents = all,
                Err(rejection) => after.problems = rejection.problems,
            }
        }

        let mut stored = Vec::new();
        for documents in documents.chunks(AT_ONCE) {
            self.check_time(deadline)?;
            stored.extend(try_join_all(documents.iter().map(|it| self.ledger.get(it.manifest.key()))).await?);
        }
        self.find_clashes(&documents, &stored, &mut after).await?;

        let mut changed = BTreeSet::new();
        if let Some(problem) = after.problems.first() {
            tracing::warn!(%source, problems = after.problems.len(), "rejected: {problem}");
            after.mentions =
                content.iter().flat_map(|it| mentions(&it.bytes).into_keys()).take(Reading::MOST_MENTIONS).collect();
            let last_written = content.iter().map(|content| content.bytes.clone()).collect();
            changed.extend(self.keep_as_last_written(before, last_written, |_| true).await?);
        } else {
            let pairs: Vec<_> = documents.iter().zip(stored).collect();
            for pairs in pairs.chunks(AT_ONCE) {
                self.check_time(deadline)?;
                let declared = pairs.iter().map(|(document, stored)| self.declare(source, document, stored.clone()));
                changed.extend(try_join_all(declared).await?.into_iter().flatten());
            }
            let declared: BTreeSet<_> = documents.iter().map(|document| document.manifest.key()).collect();
            changed.extend(self.release(before, &declared, deadline).await?);
            if before.unfinished {
                changed.extend(declared);
            }
        }
        // Only now, so that a group sees its template's new manifest, and is updated once.
        self.ports.queue.resources(changed.into_iter().map(Hint::at_once).collect()).await?;
        Ok(content.map(|_| after))
    }

    /// A key stays with its first source for as long as that declares it, or can't be read.
    async fn find_clashes(
        &self,
        documents: &[Document],
        stored: &[Option<Stored<Declaration>>],
        after: &mut Reading,
    ) -> Result<()> {
        let mut others: BTreeMap<&Source, Option<BTreeSet<Key>>> = BTreeMap::new();
        for (document, holder) in documents.iter().zip(stored) {
            let Some(holder) = holder.as_ref().filter(|it| it.source != after.source && it.removal.is_none()) else {
                continue;
            };
            if !others.contains_key(&holder.source) {
                let keys = match self.ports.sources.read(&holder.source).await {
                    Err(Error::Unreadable(_)) => None,
                    content => {
                        let documents = content?.map_or(Ok(Vec::new()), |content| read(&holder.source, &content.bytes));
                        documents.ok().map(|all| all.iter().map(|it| it.manifest.key()).collect())
                    }
                };
                others.insert(&holder.source, keys);
            }
            let key = document.manifest.key();
            if others[&holder.source].as_ref().is_none_or(|keys| keys.contains(&key)) {
                let message = format!("{key} is already declared by {}", holder.source);
                after.problems.push(Problem::new(document.line, "metadata.name", message));
                after.is_retried = true;
            }
        }
        after.problems.truncate(Reading::MOST_PROBLEMS);
        Ok(())
    }

    /// Gives the key if its declaration changed.
    async fn declare(
        &self,
        source: &Source,
        Document { manifest, warnings, .. }: &Document,
        stored: Option<Stored<Declaration>>,
    ) -> Result<Option<Key>> {
        let key = manifest.key();
        let mut new = Declaration::new(manifest.clone(), source.clone());
        if let Some(old) = &stored {
            new.generation = Generation(old.generation.0 + u64::from(old.manifest != new.manifest));
            new.orders = old.orders.clone();
        }
        if stored.as_deref() == Some(&new) {
            return Ok(None);
        }
        // Selectors must find it before its first pass, or they would choose among a part of its file.
        let known = stored.as_ref().map(|old| Topic::finding(&old.manifest)).unwrap_or_default();
        for topic in Topic::finding(&new.manifest).difference(&known).chain([&Topic::source(source)]) {
            self.ledger.join(topic, &key).await?;
        }
        let warning: String = warnings.iter().map(|it| format!("; {}: {}", it.path, it.message)).collect();
        let what = format!("declared generation {}{warning}", new.generation);
        let mut declaration = Stored::new(&key, new);
        declaration.version = stored.and_then(|old| old.version);
        self.ledger.save(&mut declaration).await?;
        self.ledger.note(&key, Note::new(self.now(), source, what)).await;
        Ok(Some(key))
    }

    /// Starts the removal of what the source no longer declares, and gives those keys.
    async fn release(&self, before: &Reading, declared: &BTreeSet<Key>, deadline: Timestamp) -> Result<Vec<Key>> {
        let (source, topic) = (&before.source, Topic::source(&before.source));
        let mut released = self.ledger.members(&topic).await?;
        released.retain(|key| !declared.contains(key));
        if released.is_empty() {
            return Ok(released);
        }
        self.keep_as_last_written(before, Vec::new(), |key| released.contains(key)).await?;
        for key in &released {
            self.check_time(deadline)?;
            let held =
                self.ledger.get::<Declaration>(key).await?.filter(|it| it.source == *source && it.removal.is_none());
            if let Some(mut declaration) = held {
                declaration.removal = Some(Removal { since: self.now(), stage: RemovalStage::Pending });
                self.ledger.save(&mut declaration).await?;
                self.ledger.note(key, Note::new(self.now(), source, "no longer declared")).await;
            }
            self.ledger.leave(&topic, key).await?;
        }
        let rivals =
            self.ledger.list::<Reading>().await?.into_iter().filter(|it| it.source != *source && it.is_retried);
        self.ports.queue.sources(rivals.map(|rival| Hint::at_once(rival.entry.source)).collect()).await?;
        Ok(released)
    }

    /// Heeds, for each key, the newest text that mentions it, though that was rejected or overwritten unread.
    async fn keep_as_last_written(
        &self,
        before: &Reading,
        mut texts: Vec<Vec<u8>>,
        concerns: impl Fn(&Key) -> bool,
    ) -> Result<Vec<Key>> {
        // A reading that was cut off or denied has no etag, though the source may have declared something.
        if !before.etag.is_empty() || before.unfinished || before.is_retried {
            // One that was cut off may have declared from a later text, and its etag's text may have come back.
            let since = if before.unfinished { "" } else { &before.etag };
            texts.extend(self.ports.sources.written_since(&before.source, since).await?);
        }
        self.keep(texts.iter().rev().flat_map(|text| mentions(text)).filter(|(key, _)| concerns(key)).collect()).await
    }

    async fn keep(&self, mentions: BTreeMap<Key, bool>) -> Result<Vec<Key>> {
        let mut kept = Vec::new();
        for (key, _) in mentions.into_iter().filter(|(_, keeps)| *keeps) {
            if let Some(mut declaration) = self.ledger.get::<Declaration>(&key).await?.filter(|it| !it.keeps()) {
                declaration.keep = true;
                self.ledger.save(&mut declaration).await?;
                kept.push(key);
            }
        }
        Ok(kept)
    }
}

/// A table item holds the one manifest that its `sk` names.
fn read(source: &Source, bytes: &[u8]) -> Result<Vec<Document>, Rejection> {
    let documents = drover_spec::read(bytes)?;
    let Source::Item(sk) = source else { return Ok(documents) };
    match documents.iter().find(|document| sk.parse().ok() != Some(document.manifest.key())) {
        Some(Document { line, manifest, .. }) => {
            let message =
                format!("an item holds one manifest, and its sk is that manifest's key; this is {}", manifest.key());
            Err(Rejection { problems: vec![Problem::new(*line, "metadata.name", message)], ..Rejection::default() })
        }
        None => Ok(documents),
    }
}

/// The keys in a text, valid or not, each with whether it may ask to be kept.
fn mentions(bytes: &[u8]) -> BTreeMap<Key, bool> {
    match drover_spec::read(bytes) {
        Ok(documents) => documents.iter().map(|it| (it.manifest.key(), it.manifest.spec.keeps())).collect(),
        Err(rejection) => rejection.mentions,
    }
}
