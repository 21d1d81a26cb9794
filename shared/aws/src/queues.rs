//! The queue port on SQS.

use async_trait::async_trait;
use aws_sdk_sqs::{Client, types::SendMessageBatchRequestEntry};
use drover_model::{
    Delayed, Source, SweepSlice,
    ports::{Error, Queue, Result},
};
use drover_spec::{Key, tree};
use futures::future::try_join_all;
use jiff::SignedDuration;
use serde::Serialize;

use crate::error::port_error;

const PER_BATCH: usize = 10;
const BATCHES_AT_ONCE: usize = 10;

pub(crate) struct Queues {
    pub sqs: Client,
    pub urls: QueueUrls,
}

#[derive(Clone)]
pub(crate) struct QueueUrls {
    pub work: String,
    pub poll: String,
    pub lifecycle: String,
    pub ingest: String,
    pub sweep: String,
}

impl Queues {
    async fn send<T: Serialize>(&self, url: &str, hints: &[(T, SignedDuration)]) -> Result<()> {
        for hints in hints.chunks(PER_BATCH * BATCHES_AT_ONCE) {
            try_join_all(hints.chunks(PER_BATCH).map(|batch| self.send_batch(url, batch))).await?;
        }
        Ok(())
    }

    async fn send_batch<T: Serialize>(&self, url: &str, batch: &[(T, SignedDuration)]) -> Result<()> {
        let mut request = self.sqs.send_message_batch().queue_url(url);
        for (index, (hint, delay)) in batch.iter().enumerate() {
            let entry = SendMessageBatchRequestEntry::builder()
                .id(index.to_string())
                .message_body(tree::of(hint).to_string())
                .delay_seconds(delay.as_secs() as i32);
            request = request.entries(entry.build().map_err(|error| Error::failed("SendMessageBatch", error))?);
        }
        match request.send().await.map_err(port_error("SendMessageBatch"))?.failed.first() {
            Some(failure) => Err(Error::failed("SendMessageBatch", format!("a message was refused: {}", failure.code))),
            None => Ok(()),
        }
    }
}

#[async_trait]
impl Queue for Queues {
    async fn resources(&self, hints: Vec<Delayed<Key>>) -> Result<()> {
        let (patient, urgent): (Vec<_>, Vec<_>) = hints.into_iter().partition(|(hint, delay)| hint.is_patient(*delay));
        futures::try_join!(self.send(&self.urls.work, &urgent), self.send(&self.urls.poll, &patient)).map(drop)
    }

    async fn hooks(&self, hints: Vec<Delayed<Key>>) -> Result<()> {
        self.send(&self.urls.lifecycle, &hints).await
    }

    /// Sends one slice in each request, since a slice may be nearly as large as a request can be.
    async fn sweeps(&self, slices: Vec<SweepSlice>) -> Result<()> {
        let send = async |slice| self.send_batch(&self.urls.sweep, &[(slice, SignedDuration::ZERO)]).await;
        try_join_all(slices.into_iter().map(send)).await.map(drop)
    }

    async fn sources(&self, hints: Vec<Delayed<Source>>) -> Result<()> {
        self.send(&self.urls.ingest, &hints).await
    }
}
