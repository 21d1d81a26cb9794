//! Planning for a resource that should no longer exist, or no longer be drover's.

use drover_model::{
    ErrorClass, Reason,
    ports::Result,
    reads::By,
    tags::{HOME_TAG, OWNER_TAG},
};
use drover_spec::{Key, tree};
use serde_json::Value;

use super::{Action, Planner, converge::tag_change, ownership::Claim};
use crate::{
    diff,
    kinds::{Managed, RowOf},
    ledger::Memory,
    outcome::{Outcome, Stop, some_of},
};

impl<K: Managed> Planner<'_, K> {
    pub(super) fn delete(&mut self, users: &[Key], is_asked: bool) -> Result<Outcome, Stop> {
        let Some(row) = self.find_departing(is_asked)? else { return self.gone() };
        // Once it has gone as asked, whatever takes its name is someone else's.
        let is_asked = is_asked && self.plan.memory.absent_for != Some(self.view.manifest.digest());
        let (claim, row) = (self.claim(&row)?, &row);
        if !claim.is_ours() && !is_asked {
            return self.gone();
        }
        claim.require()?;
        self.remember_identity(Some(row));
        self.plan.action = Action::Delete;
        in_use_by(users)?;

        // If the manifest comes back, what the deletion changed is put back, whatever the drift mode.
        self.plan.memory.touched.extend(diff::fields(&self.subject.memory.applied));
        let mut memory = self.kind_memory()?;
        let mut calls = K::delete(&self.view, row, &mut memory)?;
        if calls.is_empty() {
            self.plan.action = Action::None;
            return self.gone();
        }
        self.plan.memory.kind = tree::of(&memory);
        if let Claim::Adoptable = claim {
            calls.splice(..0, K::tag(row, self.missing_owner_tags(row)));
        }
        Ok(Outcome::Write(calls))
    }

    pub(super) fn orphan(&mut self) -> Result<Outcome, Stop> {
        if !self.view.manifest.spec.may_write() || K::FOUND_BY == By::Parent {
            return self.gone();
        }
        let Some(row) = &self.find_departing(false)? else { return self.gone() };
        if !self.claim(row)?.is_ours() {
            return self.gone();
        }
        self.remember_identity(Some(row));
        self.plan.action = Action::Update;
        self.plan.changes = [OWNER_TAG, HOME_TAG].map(|key| tag_change(row, key, None)).into();
        let calls = K::release(&self.view, row, &self.kind_memory()?)?;
        Ok(Outcome::Write([calls, K::untag(row, vec![OWNER_TAG.into(), HOME_TAG.into()])].concat()))
    }

    fn find_departing(&mut self, is_asked: bool) -> Result<Option<RowOf<K>>, Stop> {
        self.find_address()?;
        self.plan.uses = None;
        match self.find_former() {
            Ok(Some((view, row))) => {
                self.view = view;
                return Ok(Some(row));
            }
            // A scheduled action that has run its course.
            Ok(None) | Err(Stop::At(Outcome::Settled)) => {}
            Err(stop) => return Err(stop),
        }
        if let Some(wait) = self.placement.wait.clone() {
            return if is_asked && self.plan.memory.identity.is_none() { Err(wait.into()) } else { Ok(None) };
        }
        match self.find_named() {
            Err(Stop::At(Outcome::Settled)) => Ok(None),
            Ok(None) => self.doubt_absence().map(|()| None),
            // A manifest for a region that could never be reached made nothing there, and must be removable.
            Err(Stop::At(Outcome::Failed(error)))
                if !is_asked && self.plan.memory.identity.is_none() && error.is(ErrorClass::Unreachable) =>
            {
                Ok(None)
            }
            found => found,
        }
    }

    fn gone(&mut self) -> Result<Outcome, Stop> {
        if let Some(identity) = self.plan.memory.identity.as_ref().filter(|_| !self.view.manifest.spec.is_paused()) {
            self.view.reads.scope = identity.scope.clone();
            self.publish(false)?;
        }
        (self.plan.memory, self.plan.at_provider) =
            (Memory { absent_for: Some(self.view.manifest.digest()), ..Memory::default() }, Value::Null);
        Ok(Outcome::Gone)
    }
}

/// Waits for as long as there are any.
pub(crate) fn in_use_by(users: impl IntoIterator<Item = impl ToString>) -> Result<(), Stop> {
    match some_of(users).as_str() {
        "" => Ok(()),
        users => Err(Stop::wait(Reason::InUse, format!("still used by {users}"))),
    }
}
