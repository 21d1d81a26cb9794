//! Differences between a spec and the cloud, as people and programs see them.

use std::collections::BTreeSet;

use drover_spec::{Manifest, tree};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Reason;

/// A change to one field, with secrets redacted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub before: Value,
    pub after: Value,
    pub cause: Cause,
}

impl Change {
    /// What an edit changes in a manifest. Each path starts with `metadata.` or `spec.`.
    pub fn between(old: &Manifest, new: &Manifest) -> Vec<Self> {
        if old == new {
            return Vec::new();
        }
        let (old, new) = (old.redacted(), new.redacted());
        // A section with nothing in it, such as `rollout: {}`, says something too.
        let sections = [&old, &new].map(|it| it["spec"].as_object().into_iter().flatten());
        let empty = sections.into_iter().flatten().filter(|(_, section)| tree::leaves(section).is_empty());
        let mut paths: BTreeSet<_> = empty.map(|(name, _)| tree::Path::from("spec").child(name)).collect();
        paths.retain(|path| path.get(&old).is_null() || path.get(&new).is_null());
        paths.extend([&old, &new].into_iter().flat_map(tree::leaves));
        let change = |path: tree::Path| {
            let (before, after) = (path.get(&old).clone(), path.get(&new).clone());
            (before != after).then(|| Self { path: path.to_string(), before, after, cause: Cause::Spec })
        };
        paths.into_iter().filter_map(change).collect()
    }

    /// The changes with their long values left out, so that they fit an event and an entry of the history.
    pub fn abridged(changes: Vec<Self>) -> Vec<Self> {
        const MOST_BYTES: usize = 64 << 10;
        let share = MOST_BYTES / changes.len().max(1) / 2;
        let abridge = |value: Value| match value.to_string().len() {
            length if length > share => format!("({length} bytes)").into(),
            _ => value,
        };
        changes
            .into_iter()
            .map(|change| Self { before: abridge(change.before), after: abridge(change.after), ..change })
            .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cause {
    /// The spec was edited.
    Spec,
    /// Someone changed the resource in AWS.
    Drift,
}

/// A difference that drover leaves alone, and why.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct IgnoredChange {
    #[serde(flatten)]
    pub change: Change,
    pub reason: String,
    /// The reason that the `Synced` condition gives for the difference, if it reports it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reported: Option<Reason>,
    /// When the difference will be repaired after all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

/// The instances that a plan leads to replacing.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Replacement {
    pub instances: Vec<String>,
    /// `None` if an instance refresh replaces them.
    pub batches: Option<usize>,
    /// No spec has changed, so only `drover approve` starts the roll.
    pub needs_approval: bool,
    /// What the roll will wait at, in words and in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<String>,
}
