//! The queues that carry hints to the workers.

use async_trait::async_trait;
use drover_spec::Key;

use super::Result;
use crate::{Delayed, Source, SweepSlice};

/// Each method fails if any of its messages may not have been sent.
#[async_trait]
pub trait Queue: Send + Sync {
    /// Asks for a pass over these resources.
    async fn resources(&self, hints: Vec<Delayed<Key>>) -> Result<()>;

    /// Asks for these groups' lifecycle hooks to be worked.
    async fn hooks(&self, hints: Vec<Delayed<Key>>) -> Result<()>;

    /// Asks for these slices to be swept.
    async fn sweeps(&self, slices: Vec<SweepSlice>) -> Result<()>;

    /// Asks for these sources to be ingested.
    async fn sources(&self, hints: Vec<Delayed<Source>>) -> Result<()>;
}
