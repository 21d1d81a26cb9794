//! The events port on EventBridge's default bus.

use async_trait::async_trait;
use aws_sdk_eventbridge::{Client, types::PutEventsRequestEntry};
use drover_model::{
    Event,
    ports::{Error, Events, Result},
};

use crate::error::port_error;

pub(crate) struct Bus(pub Client);

#[async_trait]
impl Events for Bus {
    async fn publish(&self, event: &Event) -> Result<()> {
        let entry = PutEventsRequestEntry::builder()
            .source("drover")
            .detail_type(event.r#type.to_string())
            .detail(serde_json::to_string(event).map_err(|error| Error::failed("PutEvents", error))?);
        let answer = self.0.put_events().entries(entry.build()).send().await.map_err(port_error("PutEvents"))?;
        match answer.entries().iter().find_map(|entry| entry.error_code()) {
            Some(code) => Err(Error::failed("PutEvents", code)),
            None => Ok(()),
        }
    }
}
