//! A declared resource, with what its last pass recorded.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use drover_model::{Declaration, Phase};
use drover_spec::{Digest, Key, Manifest};
use serde_json::Value;

use super::PlanState;

static NO_STATE: LazyLock<PlanState> = LazyLock::new(PlanState::default);

/// The resources that one refers to, each with a digest of the exports that were taken from it.
pub type Uses = BTreeMap<Key, Option<Digest>>;

#[derive(Clone, Copy)]
pub struct DeclaredResource<'a> {
    pub declaration: &'a Declaration,
    /// `None` before the first pass.
    pub last_pass: Option<LastPass<'a>>,
}

#[derive(Clone, Copy)]
pub struct LastPass<'a> {
    /// Whether that pass saw the declaration as it is now.
    pub is_current: bool,
    pub phase: Phase,
    pub at_provider: &'a Value,
    pub uses: &'a Uses,
    pub state: &'a PlanState,
}

impl<'a> DeclaredResource<'a> {
    pub fn manifest(self) -> &'a Manifest {
        &self.declaration.manifest
    }

    /// `Working` until a pass has seen the present declaration.
    pub fn phase(self) -> Phase {
        self.last_pass.filter(|pass| pass.is_current).map_or(Phase::Working, |pass| pass.phase)
    }

    pub fn state(self) -> &'a PlanState {
        self.last_pass.map_or(&NO_STATE, |pass| pass.state)
    }

    /// What was last observed. Null if nothing was.
    pub fn at_provider(self) -> &'a Value {
        self.last_pass.map_or(&Value::Null, |pass| pass.at_provider)
    }

    /// The resources that this one can't be created without: those that it names, and those that it has selected.
    pub fn needs(self) -> BTreeSet<Key> {
        let manifest = self.manifest();
        let used = self.last_pass.iter().flat_map(|pass| pass.uses.keys());
        let mut needs = manifest.needs();
        needs.extend(used.filter(|key| manifest.kind.may_need(key.kind)).cloned());
        needs
    }
}
