//! Finding the AWS resource that a manifest means.

use drover_model::{
    Reason,
    facts::{Existence, Facts},
    ports::Result,
    reads::{Address, By, Lookup},
};
use drover_spec::tree;
use jiff::SignedDuration;
use serde_json::Value;

use super::{Planner, View, converge::Wanted};
use crate::{
    kinds::{Managed, RowOf},
    ledger::{Identity, Memory},
    outcome::{Outcome, Stop},
};

/// A read may miss a new resource even after another has shown it, but not for long.
pub(super) const DOUBT_ONCE_SEEN: SignedDuration = SignedDuration::from_secs(30);

impl Memory {
    /// What was remembered about a resource doesn't hold for its successor.
    pub fn identify(&mut self, id: &str) {
        if let Some(identity) = self.identity.as_mut().filter(|identity| identity.id.as_deref() != Some(id)) {
            identity.id = Some(id.into());
            (self.initial, self.kind, self.revision) = (Vec::new(), Value::Null, None);
        }
    }
}

impl<'a, K: Managed> Planner<'a, K> {
    /// Works out where a companion is, which takes its references. Gives what stands in the way.
    pub(super) fn find_address(&mut self) -> Result<Option<Outcome>, Stop> {
        if K::FOUND_BY != By::Parent {
            return Ok(None);
        }
        let Wanted { declared, initial } = self.resolve(self.subject.at_provider)?;
        let obstacle = declared.obstacle.or(initial.obstacle);
        let spec = K::deserialize(tree::merge(&initial.fields, &declared.fields))?;
        self.address = spec.address(&self.view.name).filter(|_| obstacle.is_none());
        Ok(obstacle)
    }

    /// The id under which a companion is remembered.
    fn address_id(&self) -> Option<String> {
        self.address.as_ref().map(|it| if K::SPANS_GROUPS { format!(":{}", it.item) } else { it.id() })
    }

    /// The resource that the manifest names now.
    pub(super) fn find_named(&self) -> Result<Option<RowOf<K>>, Stop> {
        let view = &self.view;
        match (view.manifest.external_name(), K::FOUND_BY) {
            (_, By::Parent) => self.address.as_ref().map_or(Ok(None), |address| K::find(view, address)),
            (Some(id), _) if K::is_id(id) => first::<K>(view, Lookup::Id(id)),
            (_, By::Owner) => {
                let known = self
                    .plan
                    .memory
                    .identity
                    .as_ref()
                    .filter(|identity| identity.scope.is_same_place(&view.reads.scope));
                match known.and_then(|identity| identity.id.as_deref()).map(|id| first::<K>(view, Lookup::Id(id))) {
                    Some(Ok(None)) | None => first::<K>(view, Lookup::Owner(&self.owner())),
                    Some(found) => found,
                }
            }
            _ => first::<K>(view, Lookup::Name(&view.name)),
        }
    }

    /// The resource that drover made or adopted, if the manifest has since come to name another, and it still stands.
    pub(super) fn find_former(&self) -> Result<Option<(View<'a>, RowOf<K>)>, Stop> {
        let Some(Identity { scope, name, id }) = &self.plan.memory.identity else { return Ok(None) };
        let is_renamed = match (self.view.manifest.external_name(), K::FOUND_BY) {
            (_, By::Parent) => *id != self.address_id(),
            (Some(external), _) => external != name && Some(external) != id.as_deref(),
            (None, by) => by == By::Name && *name != self.view.name,
        };
        let is_in_place = scope.is_same_place(&self.view.reads.scope) && self.placement.wait.is_none();
        if !is_renamed && is_in_place {
            return Ok(None);
        }
        let scope = if is_in_place { &self.view.reads.scope } else { scope }.clone();
        let mut view = View { name: name.clone(), ..self.view.clone() };
        view.reads.scope = scope;
        let row = match (K::FOUND_BY, id) {
            (By::Parent, id) => {
                id.as_deref().and_then(Address::from_id).map_or(Ok(None), |address| K::find(&view, &address))?
            }
            (By::Owner, Some(id)) => first::<K>(&view, Lookup::Id(id))?,
            (By::Owner, None) => first::<K>(&view, Lookup::Owner(&self.owner()))?,
            _ => first::<K>(&view, Lookup::Name(name))?,
        };
        match row {
            Some(row) => Ok(self.claim(&row)?.is_ours().then_some((view, row))),
            None => self.doubt_absence().map(|()| None),
        }
    }

    /// Waits while "not found" may only mean that AWS is behind.
    pub(super) fn doubt_absence(&self) -> Result<(), Stop> {
        match self.plan.memory.doubt_until {
            Some(until) if self.subject.now < until => {
                Err(Stop::wait(Reason::Propagating, "waiting for AWS to show what drover has just created"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn remember_identity(&mut self, row: Option<&RowOf<K>>) {
        // For a companion in a foreign group the id is the proof of ownership, so merely observing must not leave it.
        if K::FOUND_BY == By::Parent && !self.view.manifest.spec.may_write() {
            let (scope, name) = (self.view.reads.scope.clone(), self.view.name.clone());
            self.plan.memory.identity.get_or_insert(Identity { scope, name, id: None });
            return;
        }
        let (planned, memory) = (self.address_id().filter(|_| row.is_none()), &mut self.plan.memory);
        let name = row.filter(|_| K::FOUND_BY == By::Name).map_or(&self.view.name, |row| &row.name).clone();
        let id = memory
            .identity
            .take()
            .filter(|known| known.scope.is_same_place(&self.view.reads.scope))
            .and_then(|known| known.id);
        memory.identity = Some(Identity { scope: self.view.reads.scope.clone(), name, id });
        planned.iter().for_each(|id| memory.identify(id));
        if let Some(row) = row {
            memory.identify(&row.id);
            memory.doubt_until = memory.doubt_until.map(|until| until.min(self.subject.now + DOUBT_ONCE_SEEN));
        }
    }
}

fn first<K: Managed>(view: &View, lookup: Lookup) -> Result<Option<RowOf<K>>, Stop> {
    Ok(view
        .reads
        .rows::<K::Listing>(lookup)?
        .into_iter()
        .find(|row| row.facts.existence() != Existence::Deleted)
        .cloned())
}
