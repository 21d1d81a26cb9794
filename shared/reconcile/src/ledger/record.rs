//! What the passes know about one resource.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{Declaration, Phase, RollStage, Scope, Status, ports::Version};
use drover_spec::{Digest, Key, tree::Path};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Entry, Lease, Stored, Topic};
use crate::{plan::Restraint, retry::Retries};

/// The fields of `atProvider` that a reference can take.
const EXPORTS: [&str; 5] = ["id", "arn", "name", "specVersion", "specDigest"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub lease: Lease,
    /// The version of the declaration that `phase` and `status` are about.
    pub about: Option<Version>,
    pub phase: Phase,
    pub status: Status,
    /// When the one pending wake-up comes.
    pub due: Option<Timestamp>,
    pub(crate) retries: Retries,
    /// The resources that it refers to, each with a digest of what it last took from them.
    pub uses: BTreeMap<Key, Option<Digest>>,
    /// The indexes that list it.
    pub(crate) topics: BTreeSet<Topic>,
    /// The stage of its roll that has been announced.
    pub(crate) told_stage: Option<RollStage>,
    pub(crate) memory: Memory,
}

impl Entry for Record {
    const PK: &str = "record";
}

impl Record {
    /// The phase, unless the declaration has changed since.
    pub fn phase_of(&self, declaration: &Stored<Declaration>) -> Phase {
        if self.about == declaration.version { self.phase } else { Phase::Working }
    }

    /// Whether it has acted on what `target` now offers.
    pub fn has_followed(&self, key: &Key, target: &Self) -> bool {
        self.uses
            .get(key)
            .is_none_or(|taken| *taken == exports(&target.status.at_provider).as_ref().map(Digest::of_json))
    }
}

/// What other resources may take from one that was observed so.
pub(crate) fn exports(at_provider: &Value) -> Option<Value> {
    at_provider.is_object().then(|| EXPORTS.iter().map(|field| (*field, at_provider[field].clone())).collect())
}

/// What planning carries from one pass to the next. It is saved before any call is made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    pub identity: Option<Identity>,
    /// The resolved `forProvider` that the cloud last matched.
    pub applied: Value,
    /// The digest of the manifest behind `applied`.
    pub applied_from: Option<Digest>,
    /// Fields that may have been written since.
    pub touched: BTreeSet<Path>,
    /// The fields of `initProvider`, with the values that they keep.
    pub initial: Vec<(Path, Value)>,
    /// drover created it, and it hasn't matched its spec yet.
    pub is_unfinished: bool,
    /// The digest of the manifest for which it was last found gone.
    pub absent_for: Option<Digest>,
    /// A call that must not be made twice, and until when a read may still miss its effect.
    pub unrepeatable: Option<(Digest, Timestamp)>,
    /// The calls last planned.
    pub intent: Vec<Attempt>,
    /// Until then, "not found" may only mean that AWS is behind.
    pub doubt_until: Option<Timestamp>,
    /// The newest version known to exist. Until the given time, a read that shows an earlier one is stale.
    pub revision: Option<(i64, Timestamp)>,
    /// When the last call that AWS accepted was made.
    pub written: Option<Timestamp>,
    /// The SSM parameter that may hold its ids.
    pub published: Option<String>,
    pub restraint: Restraint,
    /// The kind's own.
    pub kind: Value,
}

impl Memory {
    /// Whether no spec has been applied to this resource yet.
    pub fn is_new(&self) -> bool {
        self.applied.is_null() || self.is_unfinished
    }
}

/// Which AWS resource this is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub scope: Scope,
    pub name: String,
    /// Unknown until a create is answered, or the resource is seen.
    pub id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub call: Digest,
    pub token: String,
    pub accepted: Option<Timestamp>,
    /// The version that it added.
    pub revision: Option<i64>,
}
