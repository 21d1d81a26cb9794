//! Clients for a scope. Roles are assumed once, and again shortly before they expire.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use aws_config::{Region, SdkConfig, retry::RetryConfig};
use aws_sdk_sts::config::{Credentials, SharedCredentialsProvider};
use drover_model::{AwsError, Scope};
use tokio::sync::Mutex;

use super::ec2::send;

/// An assumed role lasts an hour.
const KEPT_FOR: Duration = Duration::from_secs(50 * 60);

pub(super) struct Clients {
    pub config: SdkConfig,
    pub ec2: aws_sdk_ec2::Client,
    pub scaling: aws_sdk_autoscaling::Client,
    pub ssm: aws_sdk_ssm::Client,
}

pub(super) struct Access {
    pub reading: Clients,
    /// Without the SDK's retries: after a timeout, only the engine can tell whether it is safe to ask again.
    pub writing: Clients,
    /// By the wall clock, since a monotonic one may stand still while Lambda freezes the function.
    renew_at: SystemTime,
}

type Slot = Arc<Mutex<Option<Arc<Access>>>>;

pub(super) struct Keyring {
    own: SdkConfig,
    /// A lock for each scope, so that one which can't be reached delays no other.
    scopes: Mutex<BTreeMap<Scope, Slot>>,
}

impl Clients {
    fn new(config: SdkConfig) -> Self {
        let (ec2, ssm) = (aws_sdk_ec2::Client::new(&config), aws_sdk_ssm::Client::new(&config));
        Self { ec2, ssm, scaling: aws_sdk_autoscaling::Client::new(&config), config }
    }
}

impl Keyring {
    pub fn new(own: &SdkConfig) -> Self {
        Self { own: own.clone(), scopes: Mutex::default() }
    }

    pub async fn open(&self, scope: &Scope) -> Result<Arc<Access>, AwsError> {
        let slot = self.scopes.lock().await.entry(scope.clone()).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(access) =
            slot.as_ref().filter(|access| scope.roles.is_empty() || SystemTime::now() < access.renew_at)
        {
            return Ok(access.clone());
        }
        let (mut config, renew_at) = (self.own.clone(), SystemTime::now() + KEPT_FOR);
        for role in &scope.roles {
            let request =
                aws_sdk_sts::Client::new(&config).assume_role().role_arn(&role.arn).role_session_name(super::SESSION);
            let answer = send!("AssumeRole", request.set_external_id(role.external_id.clone()));
            let (id, secret, token) = answer
                .credentials
                .map(|it| (it.access_key_id, it.secret_access_key, it.session_token))
                .unwrap_or_default();
            let keys = SharedCredentialsProvider::new(Credentials::new(id, secret, Some(token), None, "AssumeRole"));
            config = config.into_builder().credentials_provider(keys).build();
        }
        let config = config.into_builder().region(Region::new(scope.region.clone())).build();
        let writing = Clients::new(config.to_builder().retry_config(RetryConfig::disabled()).build());
        Ok(slot.insert(Arc::new(Access { reading: Clients::new(config), writing, renew_at })).clone())
    }
}
