//! Who changed what, and what drover did.

use drover_model::{Change, ports::Result};
use drover_spec::Key;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Ledger, decode};

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(90 * 24);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub time: Timestamp,
    /// A source, a person's ARN, or `drover`.
    pub by: String,
    pub what: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
}

impl Note {
    pub fn new(time: Timestamp, by: impl ToString, what: impl Into<String>) -> Self {
        Self { time, by: by.to_string(), what: what.into(), changes: Vec::new() }
    }
}

impl Ledger {
    /// Adds to the history. A failure is only logged: no work depends on it.
    pub async fn note(&self, key: &Key, note: Note) {
        tracing::info!(%key, by = note.by, "{}", note.what);
        let sk = format!("{:.9}#{:08x}", note.time, self.dice.roll() as u32);
        let written = match self.encode(&format!("history#{key}"), &sk, &note, Some(note.time + KEPT_FOR)) {
            Ok(item) => self.store.put_if(item, None).await,
            Err(error) => Err(error),
        };
        if let Err(error) = written {
            tracing::warn!(%key, %error, "the history lacks an entry");
        }
    }

    /// Oldest first. It outlives the resource.
    pub async fn history(&self, key: &Key) -> Result<Vec<Note>> {
        let items = self.items(&format!("history#{key}")).await?;
        items.into_iter().map(|item| decode(item).map(|stored| stored.entry)).collect()
    }
}
