//! Clients for a scope. A role is assumed once, and again shortly before its session expires.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use aws_config::{Region, SdkConfig, retry::RetryConfig};
use aws_sdk_sts::config::{Credentials, SharedCredentialsProvider};
use drover_model::{AwsError, Scope};
use tokio::sync::Mutex;

use super::{
    decode::{Decoded, Unreadable, required_text},
    request::send,
};

/// The name of drover's sessions in the roles that it assumes. CloudTrail shows it, so drover knows its own calls.
pub const ROLE_SESSION_NAME: &str = "drover";

/// A session lasts an hour.
const RENEW_AFTER: Duration = Duration::from_secs(50 * 60);

pub(super) struct Clients {
    pub config: SdkConfig,
    pub ec2: aws_sdk_ec2::Client,
    pub scaling: aws_sdk_autoscaling::Client,
    pub ssm: aws_sdk_ssm::Client,
}

pub(super) struct ScopeClients {
    pub reading: Clients,
    writing: OnceLock<Clients>,
    /// This is wall-clock time, since a monotonic clock may stand still while Lambda freezes the function.
    renew_at: SystemTime,
}

type Slot = Arc<Mutex<Option<Arc<ScopeClients>>>>;

pub(super) struct ClientCache {
    own: SdkConfig,
    /// Each scope has its own lock, so that a scope which can't be reached delays no other.
    scopes: Mutex<BTreeMap<Scope, Slot>>,
}

impl Clients {
    fn new(config: SdkConfig) -> Self {
        let (ec2, ssm) = (aws_sdk_ec2::Client::new(&config), aws_sdk_ssm::Client::new(&config));
        Self { ec2, ssm, scaling: aws_sdk_autoscaling::Client::new(&config), config }
    }
}

impl ScopeClients {
    /// These clients never retry: after a timeout, only the engine can tell whether it is safe to ask again.
    pub fn writing(&self) -> &Clients {
        self.writing.get_or_init(|| {
            Clients::new(self.reading.config.to_builder().retry_config(RetryConfig::disabled()).build())
        })
    }
}

impl ClientCache {
    pub fn new(own: &SdkConfig) -> Self {
        Self { own: own.clone(), scopes: Mutex::default() }
    }

    pub async fn get(&self, scope: &Scope) -> Result<Arc<ScopeClients>, AwsError> {
        let slot = self.scopes.lock().await.entry(scope.clone()).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(clients) =
            slot.as_ref().filter(|clients| scope.roles.is_empty() || SystemTime::now() < clients.renew_at)
        {
            return Ok(clients.clone());
        }
        let (mut config, renew_at) = (self.own.clone(), SystemTime::now() + RENEW_AFTER);
        for role in &scope.roles {
            let request = aws_sdk_sts::Client::new(&config)
                .assume_role()
                .role_arn(&role.arn)
                .role_session_name(ROLE_SESSION_NAME);
            let answer = send!("AssumeRole", request.set_external_id(role.external_id.clone()));
            let keys = credentials(answer.credentials).map_err(|error| error.into_error("AssumeRole", &role.arn))?;
            config = config.into_builder().credentials_provider(SharedCredentialsProvider::new(keys)).build();
        }
        let config = config.into_builder().region(Region::new(scope.region.clone())).build();
        let clients = ScopeClients { reading: Clients::new(config), writing: OnceLock::new(), renew_at };
        Ok(slot.insert(Arc::new(clients)).clone())
    }
}

fn credentials(answer: Option<aws_sdk_sts::types::Credentials>) -> Decoded<Credentials> {
    let keys = answer.ok_or_else(|| Unreadable::missing("credentials"))?;
    let id = required_text(Some(keys.access_key_id), "access_key_id")?;
    let secret = required_text(Some(keys.secret_access_key), "secret_access_key")?;
    let token = required_text(Some(keys.session_token), "session_token")?;
    Ok(Credentials::new(id, secret, Some(token), None, "AssumeRole"))
}
