//! The cloud port. [`dispatch`] hands each query and call to the file for its kind, in the folder of its service.

mod clients;
mod cloudwatch;
mod convert;
mod decode;
mod dispatch;
mod dns;
mod ec2;
mod ecs;
mod function;
mod load_balancer;
mod request;
mod scaling;
mod ssm;
mod stack;

use async_trait::async_trait;
use aws_config::SdkConfig;
use drover_model::{
    AwsError, Scope,
    calls::{Call, Reply},
    ports::Cloud,
    reads::{DetailAnswer, DetailQuery, Query, Rows},
};

use self::clients::ClientCache;
pub use self::clients::ROLE_SESSION_NAME;

pub struct SdkCloud {
    clients: ClientCache,
}

impl SdkCloud {
    pub fn new(config: &SdkConfig) -> Self {
        Self { clients: ClientCache::new(config) }
    }
}

#[async_trait]
impl Cloud for SdkCloud {
    async fn list(&self, scope: &Scope, query: &Query) -> Result<Rows, AwsError> {
        dispatch::list(&self.clients.get(scope).await?.reading, scope, query).await
    }

    async fn describe(&self, scope: &Scope, query: &DetailQuery) -> Result<DetailAnswer, AwsError> {
        dispatch::describe(&self.clients.get(scope).await?.reading, query).await
    }

    async fn write(&self, scope: &Scope, call: &Call, token: &str) -> Result<Reply, AwsError> {
        // Without its role, the call was never sent.
        let clients = self.clients.get(scope).await.map_err(|error| AwsError { refused: true, ..error })?;
        dispatch::write(clients.writing(), scope, call, token).await
    }
}
