//! Where a resource lives, and the tags that it gets there: its `ProviderConfig`, or else the deployment's own account.

use drover_model::{Reason, Scope, Settings};
use drover_spec::{Key, Manifest, Tags, kinds::ProviderConfig, reference::Resolution};
use serde::Deserialize;

use crate::{outcome::Wait, resolve::Targets};

pub(crate) struct Placement {
    pub scope: Scope,
    pub default_tags: Tags,
    pub provider: Option<Key>,
    /// Its `ProviderConfig` is missing, so `scope` is only a guess.
    pub wait: Option<Wait>,
}

pub(crate) fn place(settings: &Settings, manifest: &Manifest, targets: &Targets) -> Placement {
    let keys = manifest.providers();
    let found = keys.iter().find_map(|key| targets.get_key_value(key));
    let config = found.and_then(|(_, target)| ProviderConfig::deserialize(&target.own).ok()).unwrap_or_default();
    let is_needed = |it: &&drover_spec::ProviderRef| {
        found.is_none() && it.name != "default" && it.policy.resolution == Resolution::Required
    };
    let wait = manifest.spec.provider_config_ref.as_ref().filter(is_needed).map(|it| {
        Wait::new(
            Reason::ReferenceNotFound,
            format!("waiting for ProviderConfig/{}, which no manifest declares", it.name),
        )
    });

    let roles = config.assume_role_chain.unwrap_or_default();
    let account = roles.last().and_then(|role| role.account()).unwrap_or(&settings.scope.account).into();
    let region = manifest.text("region").or(config.region.as_deref()).unwrap_or(&settings.scope.region).into();
    let default_tags = config.default_tags.filter(|_| manifest.kind.takes_tags()).unwrap_or_default();
    Placement {
        scope: Scope { account, region, roles },
        default_tags,
        provider: found.map(|(key, _)| key.clone()),
        wait,
    }
}
