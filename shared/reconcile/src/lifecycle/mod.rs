//! Working a group's lifecycle hooks.
//!
//! A hint names a group. One worker leases it, reads it once, and takes every instance that waits in one of drover's
//! hooks a step further. So a burst of launches shares its reads, and a lost event costs only time.
//!
//! **Guaranteed:** a finished step never runs again, and every action that drover finds gets an explicit result.

pub(crate) mod action;
mod attend;

mod carry_out;
pub(crate) mod hooks;
mod plan;
mod steps;

use std::collections::BTreeSet;

use drover_model::{
    Declaration, Generation, Scope, Settings,
    facts::{GroupFacts, GroupInstance, Transition},
    ports::Result,
    reads::{Groups, Lookup, Row, WarmPoolInstances},
};
use drover_spec::{Key, lifecycle::Lifecycle};

use crate::{kinds::autoscaling_group, ledger::Record, outcome::Stop, snapshot::Snapshot};

pub use self::action::Action;
pub(crate) use self::steps::spare;

/// A group that has drover's hooks, or is about to.
#[derive(Clone, Debug)]
pub(crate) struct Post {
    pub key: Key,
    pub scope: Scope,
    generation: Generation,
    name: String,
    owner: String,
    lifecycle: Lifecycle,
    hooks: BTreeSet<String>,
}

/// A post's group, with its warm pool.
#[derive(Default)]
struct Group {
    instances: Vec<GroupInstance>,
    /// Whether one instance can come to the same hook twice.
    has_cycles: bool,
}

impl Post {
    pub fn of(settings: &Settings, declaration: &Declaration, record: &Record) -> Option<Self> {
        let (manifest, identity) = (&declaration.manifest, record.memory.identity.as_ref()?);
        let memory = autoscaling_group::Memory::of(manifest.kind, &record.memory.kind)?;
        let lifecycle = hooks::lifecycle(declaration.is_wanted(), manifest, &memory.lifecycle);
        let mut hooks: BTreeSet<_> = memory.hooks.into_iter().filter(|name| hooks::is_own(name)).collect();
        hooks.extend(hooks::wanted(manifest, &lifecycle).into_iter().filter_map(|hook| hook.name));
        let (key, scope, name) = (manifest.key(), identity.scope.clone(), identity.name.clone());
        (!hooks.is_empty()).then(|| Self {
            owner: settings.owner(&key),
            key,
            scope,
            generation: declaration.generation,
            name,
            lifecycle,
            hooks,
        })
    }

    /// Empty unless it is this deployment's: another's hooks have the same names.
    fn group(&self, settings: &Settings, snapshot: &Snapshot) -> Result<Group, Stop> {
        let look = snapshot.in_scope(self.scope.clone());
        let is_own = |row: &&Row<GroupFacts>| row.owner() == Some(&self.owner) && settings.is_home_of(row);
        let Some(row) = look.row::<Groups>(Lookup::Name(&self.name))?.filter(is_own) else {
            return Ok(Group::default());
        };
        let (mut instances, has_pool) = (row.facts.instances.clone(), row.fields["warmPool"].is_object());
        let replaces_roots = instances.iter().any(|it| it.state.transition() == Some(Transition::ReplacingRootVolume));
        if has_pool {
            instances.extend(look.detail(WarmPoolInstances { group: self.name.clone() })?.clone());
        }
        Ok(Group { instances, has_cycles: has_pool || replaces_roots })
    }

    /// Whether any instance may be waiting for drover.
    pub fn is_awaited(&self, settings: &Settings, snapshot: &Snapshot) -> Result<bool, Stop> {
        Ok(self.group(settings, snapshot)?.instances.iter().any(|it| !self.candidates(&it.state).is_empty()))
    }
}
