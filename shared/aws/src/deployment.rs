//! Finding the account and the stack, and making an engine from them.

use std::{sync::Arc, time::Duration};

use aws_config::{Region, SdkConfig, timeout::TimeoutConfig};
use aws_sdk_cloudformation::error::ProvideErrorMetadata;
use drover_model::{
    Home, Scope, Settings,
    ports::{Error, Ports, Result, SystemClock},
};
use drover_reconcile::Engine;
use jiff::SignedDuration;

use crate::{
    SdkCloud, Table,
    bus::Bus,
    error::port,
    queues::{Queues, Urls},
    sources::BucketAndTable,
};

/// With its retries, a request ends before the engine's margin to the deadline does.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

/// A seed for [`Engine::new`] that no other worker has.
pub fn seed() -> u64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    high ^ low
}

pub(crate) async fn config(profile: Option<&str>, region: Option<&str>) -> SdkConfig {
    let mut loader =
        aws_config::from_env().timeout_config(TimeoutConfig::builder().operation_timeout(REQUEST_TIMEOUT).build());
    if let Some(profile) = profile {
        loader = loader.profile_name(profile);
    }
    if let Some(region) = region {
        loader = loader.region(Region::new(region.to_owned()));
    }
    loader.load().await
}

/// Where a person's credentials lead.
pub struct Account {
    pub config: SdkConfig,
    pub scope: Scope,
    /// The caller's ARN.
    pub caller: String,
}

impl Account {
    /// `fallback` is the region to use if neither `region` nor the SDK's own settings give one.
    pub async fn connect(profile: Option<&str>, region: Option<&str>, fallback: Option<&str>) -> Result<Self> {
        let mut config = config(profile, region).await;
        if config.region().is_none() && fallback.is_some() {
            config = self::config(profile, fallback).await;
        }
        let no_region = || Error::failed("connecting to AWS", "no region is set; give --region, or set AWS_REGION");
        let region = config.region().ok_or_else(no_region)?.to_string();
        let identity =
            aws_sdk_sts::Client::new(&config).get_caller_identity().send().await.map_err(port("GetCallerIdentity"))?;
        let scope = Scope::new(identity.account.unwrap_or_default(), region);
        Ok(Self { config, scope, caller: identity.arn.unwrap_or_default() })
    }

    /// The deployment in the stack of that name, if there is such a stack.
    pub async fn deployment(&self, name: &str) -> Result<Option<Deployment>> {
        let request = aws_sdk_cloudformation::Client::new(&self.config).describe_stacks().stack_name(name);
        let stacks = match request.send().await {
            Err(error) if error.message().is_some_and(|message| message.contains("does not exist")) => return Ok(None),
            other => other.map_err(port("DescribeStacks"))?.stacks,
        };
        let outputs: Vec<_> = stacks.into_iter().flatten().flat_map(|stack| stack.outputs).flatten().collect();
        let output = |key: &str| outputs.iter().find(|output| output.output_key() == Some(key))?.output_value.clone();
        let lacks = |key| {
            Error::failed(
                format!("reading the stack {name}"),
                format!("it has no output {key}; is it drover's, and complete?"),
            )
        };
        Deployment::new(name, self.scope.clone(), output).map(Some).map_err(lacks)
    }
}

/// A stack's parts and parameters.
pub struct Deployment {
    settings: Settings,
    bucket: String,
    table: String,
    queues: Urls,
}

impl Deployment {
    /// `value` gives a stack output by name. The error is the name of one that is missing.
    pub(crate) fn new(name: &str, scope: Scope, value: impl Fn(&str) -> Option<String>) -> Result<Self, &'static str> {
        let text = |key| value(key).ok_or(key);
        let number = |key| text(key)?.parse::<u32>().map_err(|_| key);
        let seconds = |key| number(key).map(|count| SignedDuration::from_secs(count.into()));
        Ok(Self {
            bucket: text("Bucket")?,
            table: text("Table")?,
            queues: Urls {
                work: text("WorkQueue")?,
                poll: text("PollQueue")?,
                lifecycle: text("LifecycleQueue")?,
                ingest: text("IngestQueue")?,
                sweep: text("SweepQueue")?,
            },
            settings: Settings {
                grace: Some(seconds("GraceSeconds")?),
                brake: number("BrakeRemovals")? as usize,
                sweep_overdue: Some(seconds("SweepOverdueSeconds")?),
                roles: text("FunctionRoles")?.split(',').map(Into::into).collect(),
                ..Settings::new(name, Home::Stack(scope.clone()), scope)
            },
        })
    }

    pub fn table(&self, config: &SdkConfig) -> Table {
        Table::new(config, &self.table)
    }

    pub fn engine(&self, config: &SdkConfig) -> Engine {
        let table = self.table(config);
        let ports = Ports {
            cloud: Arc::new(SdkCloud::new(config)),
            sources: Arc::new(BucketAndTable::new(config, &self.bucket, table.clone())),
            store: Arc::new(table),
            queue: Arc::new(Queues { sqs: aws_sdk_sqs::Client::new(config), urls: self.queues.clone() }),
            events: Arc::new(Bus(aws_sdk_eventbridge::Client::new(config))),
            clock: Arc::new(SystemClock),
        };
        Engine::new(self.settings.clone(), ports, seed())
    }
}
