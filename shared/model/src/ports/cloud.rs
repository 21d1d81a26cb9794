//! AWS, as data. An adapter translates and pages; it decides nothing.

use async_trait::async_trait;

use crate::{
    AwsError, Scope,
    calls::{Call, Reply},
    reads::{DetailAnswer, DetailQuery, Query, Rows},
};

#[async_trait]
pub trait Cloud: Send + Sync {
    /// Every matching row, from all pages. What doesn't exist is left out, and is no error.
    async fn list(&self, scope: &Scope, query: &Query) -> Result<Rows, AwsError>;

    async fn describe(&self, scope: &Scope, query: &DetailQuery) -> Result<DetailAnswer, AwsError>;

    /// Makes one request, once. `token` is its client token, where AWS takes one.
    async fn write(&self, scope: &Scope, call: &Call, token: &str) -> Result<Reply, AwsError>;
}
