//! A cache of what template versions hold. A version never changes, so each is read once.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{RollReads, VersionContents, VersionId};
use crate::plan::Stop;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct VersionCache {
    /// By `<template id>:<number>`, since a stored map's keys are text.
    contents: BTreeMap<String, VersionContents>,
    #[serde(skip)]
    used: BTreeSet<String>,
}

impl VersionCache {
    /// `None` if AWS doesn't show the version.
    pub fn get(&mut self, version: &VersionId, reads: &dyn RollReads) -> Result<Option<VersionContents>, Stop> {
        let key = format!("{}:{}", version.template_id, version.number);
        if !self.contents.contains_key(&key)
            && let Some(contents) = reads.version_contents(version)?
        {
            self.contents.insert(key.clone(), contents);
        }
        let contents = self.contents.get(&key).cloned();
        self.used.insert(key);
        Ok(contents)
    }

    /// Forgets the versions that nothing has asked for since the cache was loaded.
    pub fn forget_unused(&mut self) {
        self.contents.retain(|key, _| self.used.contains(key));
    }
}
