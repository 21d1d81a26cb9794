//! A manifest that asks to keep its resource is heeded even if it was rejected, or overwritten before it was read.

use std::collections::BTreeMap;

use drover_model::{Declaration, ports::Result};
use drover_spec::Key;

use super::Ingest;
use crate::{ledger::SourceStatus, workers::Engine};

impl Engine {
    /// Notes which resources are asked to be kept by a text that may never have been read: a deleted table item's.
    pub async fn record_keep_requests(&self, last_written: &[u8]) -> Result<()> {
        self.mark_kept(keep_requests_in(last_written)).await.map(drop)
    }

    /// Gives the keys whose declarations have changed. It fails on a declaration that can't be decoded, so that the
    /// request is heard again and not lost.
    async fn mark_kept(&self, requests: BTreeMap<Key, bool>) -> Result<Vec<Key>> {
        let mut marked = Vec::new();
        for (key, _) in requests.into_iter().filter(|(_, asks_to_keep)| *asks_to_keep) {
            let stored = self.ledger.get::<Declaration>(&key).await?;
            if let Some(mut declaration) = stored.filter(|declaration| !declaration.keeps()) {
                declaration.keep = true;
                self.ledger.save(&mut declaration).await?;
                marked.push(key);
            }
        }
        Ok(marked)
    }
}

impl Ingest<'_> {
    /// For each key that `concerns` accepts, heeds the newest text that mentions it: the `rejected` one, or one that the
    /// source has held since it was last read.
    pub(super) async fn record_missed_keep_requests(
        &self,
        before: &SourceStatus,
        rejected: Option<Vec<u8>>,
        concerns: impl Fn(&Key) -> bool,
    ) -> Result<Vec<Key>> {
        let mut newest_first = Vec::from_iter(rejected);
        // An ingest that was cut off or denied leaves no etag, though the source may have declared something.
        if !before.etag.is_empty() || before.unfinished || before.is_retried {
            // An ingest that was cut off may have declared from a later text, and its etag's text may have come back.
            let since = if before.unfinished { "" } else { &before.etag };
            newest_first.extend(self.engine.ports.sources.written_since(&before.source, since).await?);
        }
        let oldest_first = newest_first.iter().rev().flat_map(|text| keep_requests_in(text));
        self.engine.mark_kept(oldest_first.filter(|(key, _)| concerns(key)).collect()).await
    }
}

/// The keys in a text, valid or not, each with whether it may ask to be kept.
pub(super) fn keep_requests_in(text: &[u8]) -> BTreeMap<Key, bool> {
    match drover_spec::read(text) {
        Ok(documents) => documents.iter().map(|it| (it.manifest.key(), it.manifest.spec.keeps())).collect(),
        Err(rejection) => rejection.mentions,
    }
}
