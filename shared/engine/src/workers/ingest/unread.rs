//! Which sources ingest has yet to read.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::Source;

use crate::ledger::{Entries, SourceStatus};

/// The sources that have changed, come or gone since they were last read. `listing` has each source's etag.
///
/// A source whose status can't be decoded is left out, since no ingest could read it.
pub fn unread_sources(listing: &BTreeMap<Source, String>, statuses: &Entries<String, SourceStatus>) -> Vec<Source> {
    let mut unread: BTreeSet<_> = listing.keys().collect();
    for status in statuses.readable.values() {
        if listing.get(&status.source).is_some_and(|etag| status.is_current(etag)) {
            unread.remove(&status.source);
        } else {
            unread.insert(&status.source);
        }
    }
    let can_be_read = |source: &&Source| !statuses.undecodable.contains_key(&SourceStatus::sk(source).to_string());
    unread.into_iter().filter(can_be_read).cloned().collect()
}
