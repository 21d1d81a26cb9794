//! Whose a resource is, by its tags.

use drover_model::{
    Reason,
    ports::Result,
    reads::By,
    tags::{HOME_TAG, OWNER_TAG},
};
use drover_spec::{TagValue, Tags};

use super::Planner;
use crate::{
    kinds::{Managed, RowOf},
    outcome::Stop,
};

pub(super) enum Claim {
    Ours,
    /// Nobody's, and the manifest names it for adoption.
    Adoptable,
    /// With the reason.
    Foreign(String),
}

impl Claim {
    pub fn is_ours(&self) -> bool {
        matches!(self, Self::Ours)
    }

    pub fn require(&self) -> Result<(), Stop> {
        match self {
            Self::Ours | Self::Adoptable => Ok(()),
            Self::Foreign(why) => Err(Stop::blocked(Reason::NotOwned, why)),
        }
    }
}

impl<K: Managed> Planner<'_, K> {
    pub(super) fn owner(&self) -> String {
        self.subject.settings.owner(&self.view.manifest.key())
    }

    /// A companion is ours if its group is, or if it is on record.
    pub(super) fn claim(&self, row: &RowOf<K>) -> Result<Claim, Stop> {
        if K::FOUND_BY != By::Parent {
            return Ok(self.claim_by_tags(row));
        }
        let is_on_record = self.plan.memory.identity.as_ref().is_some_and(|it| it.id.as_ref() == Some(&row.id));
        Ok(if is_on_record || self.view.is_own_group(&row.parent)? {
            Claim::Ours
        } else if self.view.manifest.external_name().is_some() {
            Claim::Adoptable
        } else {
            let (group, name) = (&row.parent, &row.name);
            Claim::Foreign(format!(
                "the foreign group {group} has {name} already; to adopt it, add the annotation \
                 `drover/external-name: {name}`"
            ))
        })
    }

    fn claim_by_tags(&self, row: &RowOf<K>) -> Claim {
        let tag = |key| row.tags.get(key).map(TagValue::text);
        let name = if K::FOUND_BY == By::Name { &row.name } else { &row.id };
        match (tag(OWNER_TAG), tag(HOME_TAG)) {
            (None, _) if self.view.manifest.external_name().is_some() => Claim::Adoptable,
            (None, _) => Claim::Foreign(format!(
                "{name} exists in AWS, and has no {OWNER_TAG} tag; to adopt it, add the annotation \
                 `drover/external-name: {name}`"
            )),
            (Some(owner), _) if owner != self.owner() => {
                let advice = match owner.split_once('/') {
                    Some((deployment, _)) if deployment != self.subject.settings.deployment => {
                        "is --stack right? If so, orphan it there"
                    }
                    _ => "if that key has left its source, it lets go after the grace period; if not, rename this",
                };
                Claim::Foreign(format!("{name} belongs to {owner}; {advice}"))
            }
            (Some(_), Some(home)) if !self.subject.settings.is_home_of(row) => Claim::Foreign(format!(
                "{name} belongs to the stack of the same name in {home}; change it through that stack"
            )),
            (Some(_), _) => Claim::Ours,
        }
    }

    /// The tags that make a resource this deployment's. Instances don't get them.
    pub(super) fn owner_tags(&self, row: Option<&RowOf<K>>) -> Tags {
        let home = self.subject.settings.home_tag(row.and_then(|row| row.tag(HOME_TAG)));
        let tag = |(key, value): (&str, String)| (key.into(), TagValue::new(value, false));
        [(OWNER_TAG, self.owner()), (HOME_TAG, home)].map(tag).into()
    }

    /// Those of [`Self::owner_tags`] that the row lacks.
    pub(super) fn missing_owner_tags(&self, row: &RowOf<K>) -> Tags {
        let mut tags = self.owner_tags(Some(row));
        tags.retain(|key, value| {
            K::FOUND_BY != By::Parent && row.tags.get(key).map(TagValue::text) != Some(value.text())
        });
        tags
    }
}
