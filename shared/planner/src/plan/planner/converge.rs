//! Planning for a resource that should exist, and what its creation and its update share.

use drover_model::{
    Reason,
    reads::{Groups, Lookup},
};
use drover_spec::{
    ManagementPolicy,
    tree::{self, Path},
};
use serde_json::Value;

use super::{Planner, ownership::Ownership};
use crate::plan::{
    Context, Diff, Naming, Obstacle, Outcome, Overlay, Resource, RowOf, Stop,
    diff::Comparison,
    hosts::hosts_of,
    locator::Locator,
    resolve::{Resolver, Section},
};

/// A manifest's two sections, resolved, in the form in which they are compared.
pub(super) struct Desired {
    pub declared: Section,
    pub initial: Section,
}

impl Desired {
    /// `forProvider` over `initProvider`.
    pub fn merged(&self) -> Value {
        tree::merge(&self.initial.fields, &self.declared.fields)
    }

    pub fn has_selector(&self) -> bool {
        self.declared.has_selector || self.initial.has_selector
    }

    pub fn obstacle(&self) -> Option<Obstacle> {
        self.declared.obstacle.clone().or(self.initial.obstacle.clone())
    }
}

impl<K: Resource> Planner<'_, K> {
    pub(super) fn converge(&mut self) -> Result<Outcome, Stop> {
        self.plan.state.departure = None;
        Stop::if_some(&self.placement.obstacle)?;
        let unresolved_address = self.resolve_addresses()?;
        Stop::if_some(&unresolved_address)?;
        if let Some((former, row)) = self.find_former()?
            && !Self::leaves_with_its_group(&former, &row)?
        {
            let (name, scope) = (Self::external_name(&row), former.reads.scope);
            let why = format!("it exists as {name} in {scope}, and AWS can't rename or move it");
            if Self::NAMING == Naming::UniqueName
                && scope.is_same_place(&self.cx.reads.scope)
                && self.cx.manifest.external_name().is_none()
            {
                return Err(Stop::blocked(
                    Reason::Immutable,
                    format!("{why}; set `name: {name}` to keep it, or use a new key to replace it"),
                ));
            }
            return Err(Stop::immutable(why));
        }
        let Some(row) = K::Locator::find(&self.cx)? else {
            return if K::Locator::has_expired(&self.cx) { Ok(Outcome::Settled) } else { self.create() };
        };
        if self.cx.manifest.spec.may_write() {
            let permission = match self.ownership(&row)? {
                Ownership::Ours => Ok(()),
                Ownership::Adoptable => self.require_adoption_consent(&row),
                Ownership::Foreign(why) => Err(Stop::blocked(Reason::NotOwned, why)),
            };
            // Nothing may refer to someone else's resource through this key.
            permission.inspect_err(|_| self.plan.at_provider = Value::Null)?;
        }
        self.record_identity(Some(&row));
        let observed = self.observe(&row)?;
        self.update(&row, observed)
    }

    /// A companion can move to the group that replaces its own. The old item serves on, and goes with the old group.
    fn leaves_with_its_group(cx: &Context, row: &RowOf<K>) -> Result<bool, Stop> {
        if Self::NAMING != Naming::InGroup {
            return Ok(false);
        }
        let Some(group) = cx.reads.row::<Groups>(Lookup::Name(&row.parent))? else { return Ok(false) };
        Ok(cx.neighbour(group)?.is_some_and(|group| !group.is_wanted))
    }

    /// Resolves references and aliases, and adds the default tags. `current` holds the values that selectors keep.
    pub(super) fn resolve(&mut self, current: &Value) -> Result<Desired, Stop> {
        let (declaration, related) = (self.input.resource.declaration, self.input.related);
        let mut resolved = Resolver { declaration, scope: &self.cx.reads.scope, related }.resolve(current);
        if let Some((key, provider)) = self.placement.provider.as_ref().and_then(|key| related.get_key_value(key)) {
            resolved.uses.insert(key.clone(), provider.exports_digest());
        }
        // AWS deletes a group's companions with it.
        if declaration.manifest.spec.protects() {
            let hosts = hosts_of(self.cx.settings, K::RELATIONS, self.input.resource, related);
            resolved.uses.extend(hosts.into_iter().map(|(key, host)| (key.clone(), host.exports_digest())));
        }
        for (key, alarm) in self.cx.watched_alarms().keys.iter().filter_map(|key| related.get_key_value(key)) {
            resolved.uses.insert(key.clone(), alarm.exports_digest());
        }
        self.cx.uses = resolved.uses.keys().cloned().collect();
        self.plan.uses = Some(resolved.uses);
        self.plan.warnings = resolved.warnings;

        let mut desired = Desired { declared: resolved.declared, initial: resolved.initial };
        for section in [&mut desired.declared, &mut desired.initial] {
            K::resolve_aliases(&self.cx, &mut section.fields)?;
            section.fields = K::canonical(&section.fields)?;
        }
        K::fit_initial(&mut desired.initial.fields, &desired.declared.fields);
        if declaration.manifest.spec.may_write() {
            for (key, value) in &self.placement.default_tags {
                let path = Path::from("tags").child(key);
                if path.get(&desired.declared.fields).is_null() && path.get(&desired.initial.fields).is_null() {
                    path.set(&mut desired.declared.fields, value.text().into());
                }
            }
        }
        Ok(desired)
    }

    /// Finishing a creation counts as part of the creation.
    pub(super) fn may_update(&self) -> bool {
        let spec = &self.cx.manifest.spec;
        spec.allows(ManagementPolicy::Update)
            || self.plan.state.is_being_created && spec.allows(ManagementPolicy::Create)
    }

    pub(super) fn compare(&self, declared: &Value, initial: &Value, live: &Value, overlays: &[Overlay]) -> Diff {
        let spec = &self.cx.manifest.spec;
        let comparison = Comparison {
            rules: K::RULES,
            declared,
            initial,
            applied: &self.plan.state.applied,
            touched: &self.plan.state.touched,
            live,
            overlays,
            clear_tags: spec.clear_tags,
            removes_undeclared_fields: spec.allows(ManagementPolicy::Create) || self.may_update(),
        };
        comparison.diff()
    }
}
