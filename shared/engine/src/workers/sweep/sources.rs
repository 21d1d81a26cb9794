//! Finding the sources whose change no event told of.

use drover_model::{Hint, ports::Result};

use crate::{
    ledger::{Entries, SourceStatus},
    workers::{Engine, ingest::unread_sources},
};

impl Engine {
    /// Hints at every source that has changed since it was read, or whose rejection may have ended. Counts those that
    /// need a person. If the listing fails, it hints at none.
    pub async fn sweep_sources(&self) -> Result<usize> {
        let (listing, statuses) = futures::try_join!(self.ports.sources.list(), self.ledger.list::<SourceStatus>())?;
        let Entries { readable, undecodable } = &statuses;
        let retried = readable.values().filter(|status| status.is_retried).map(|status| status.source.clone());
        let sources = unread_sources(&listing, &statuses).into_iter().chain(retried);
        self.ports.queue.sources(sources.map(Hint::at_once).collect()).await?;
        undecodable.values().for_each(|error| tracing::error!("{error}"));
        Ok(readable.values().filter(|status| status.is_rejected()).count() + undecodable.len())
    }
}
