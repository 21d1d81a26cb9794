//! What may be done about a resource whose manifest has left its source.
//!
//! Removal is the dangerous path. The resource must get past the grace period, a fresh look at the sources, and the
//! brake. Even then it is only let go of, and not deleted, if another key has come to stand for it.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{Declaration, Phase, Reason, Removal, RemovalStage, Scope, Settings, Source, reads::ItemAddress};
use drover_spec::{Key, Kind, State, tree};
use jiff::Timestamp;
use serde_json::Value;

use super::{
    DeclaredResource, Goal, GroupItem, Naming, Obstacle, Registry, RelatedResources, Role, resolve::Resolver, scope_of,
};

/// Every declared resource, as one read found them.
pub struct Inventory<'a> {
    pub settings: &'a Settings,
    pub registry: &'a Registry,
    pub resources: BTreeMap<&'a Key, DeclaredResource<'a>>,
    /// At least every `ProviderConfig`. To tell the fate of a companion, every resource.
    pub related: &'a RelatedResources,
    /// The keys whose declaration or record can't be read. They are text, since a later release may have written them.
    pub undecodable: Vec<&'a str>,
}

/// What else a removal must get past.
pub struct RemovalChecks {
    pub sources: SourceCheck,
    /// The removals that have got past the brake within the last hour.
    pub recent_removals: BTreeSet<Key>,
    /// For each resource under removal, the keys that have referred to it.
    pub referrers: BTreeMap<Key, Vec<Key>>,
}

/// A fresh look at the sources.
pub enum SourceCheck {
    /// The sources or their statuses couldn't all be read, for this reason.
    Failed(String),
    Listed {
        /// The sources that have changed, come or gone since they were last read.
        unread: Vec<Source>,
        rejected: Vec<Source>,
    },
}

/// What becomes of the AWS resource.
#[derive(Debug, PartialEq)]
pub enum Fate {
    Deleted,
    /// The resource stays in AWS: its manifest asked for that, or another key stands for it now.
    Orphaned,
    /// This key's stored item can't be read, and it may use the resource or stand for it. So the resource is kept.
    Unknown(String),
}

pub struct RemovalDecision {
    pub goal: Goal,
    /// The stage to store before the goal is acted on.
    pub stage: RemovalStage,
}

/// The goal of a resource that is no longer wanted, where no [`Inventory`] is needed to tell it.
pub fn goal_before_inventory(settings: &Settings, resource: DeclaredResource, now: Timestamp) -> Option<Goal> {
    let declaration = resource.declaration;
    if let Some(pause) = Obstacle::of_pause(&declaration.orders, now) {
        return Some(Goal::Postponed(pause));
    }
    let Removal { since, stage } = declaration.removal.as_ref()?;
    let was_found_absent = resource.last_pass.is_some_and(|pass| pass.phase == Phase::Absent);
    if declaration.manifest.spec.state == State::Absent && was_found_absent {
        return Some(Goal::AlreadyGone);
    }
    if !stage.is_guarded() {
        return None;
    }
    let Some(grace) = settings.grace else {
        return Some(Goal::Postponed(held("it has left the files; `drover run --prune` removes it")));
    };
    let (end, source) = (*since + grace, &declaration.source);
    let message = format!("it has left {source}; unless it is back by {end:.0}, it will be removed");
    (now < end).then(|| Goal::Postponed(Obstacle::sleep(end.duration_since(now), Reason::RemovalPending, message)))
}

impl Inventory<'_> {
    /// Decides a removal that is at `stage`, and past its grace period.
    pub fn decide(&self, removed: DeclaredResource, stage: RemovalStage, checks: &RemovalChecks) -> RemovalDecision {
        let key = removed.manifest().key();
        let postpone = |stage, obstacle| RemovalDecision { goal: Goal::Postponed(obstacle), stage };
        if stage.is_guarded()
            && let Some(objection) = checks.sources.objection(&key)
        {
            return postpone(stage, objection);
        }
        if stage == RemovalStage::Held || stage == RemovalStage::Pending && self.trips_brake(&checks.recent_removals) {
            let message = format!(
                "the brake holds this removal: it is one of more than {} in an hour, or would leave nothing managed; \
                 `drover approve` releases it",
                self.settings.brake
            );
            return postpone(RemovalStage::Held, held(message));
        }

        let referrers = checks.referrers.get(&key).into_iter().flatten();
        let goal = self.goal(removed, referrers);
        let stage = match &goal {
            _ if !stage.is_guarded() => stage,
            Goal::Postponed(_) => stage,
            // A removal that must wait for its users gets another fresh look at the sources when they are gone.
            Goal::Deleted { users, .. } if !users.is_empty() => RemovalStage::Admitted,
            Goal::Deleted { .. } | Goal::Orphaned | Goal::AlreadyGone | Goal::Present => RemovalStage::Begun,
        };
        RemovalDecision { goal, stage }
    }

    /// The goal once nothing holds the removal back. Its users are looked for among `referrers`.
    pub fn goal<'k>(&self, removed: DeclaredResource, referrers: impl IntoIterator<Item = &'k Key>) -> Goal {
        match self.fate(removed) {
            Fate::Orphaned => Goal::Orphaned,
            Fate::Deleted => {
                Goal::Deleted { users: self.users(&removed.manifest().key(), referrers), is_state_absent: false }
            }
            Fate::Unknown(other) => Goal::Postponed(held(format!(
                "nothing that {other} may need is removed while its stored item can't be read; see `drover status`"
            ))),
        }
    }

    pub fn fate(&self, removed: DeclaredResource) -> Fate {
        let kind = removed.manifest().kind;
        if removed.declaration.keeps() || !self.heirs(removed).is_empty() {
            return Fate::Orphaned;
        }
        let may_refer = |other: Kind| {
            !kind.is_in_aws() || other.rules().references().any(|(_, reference)| reference.target == kind.name())
        };
        let may_need_it = |other: &&&str| {
            // An heir's account or group may come from a kind that isn't in AWS.
            let may_matter = |other: Kind| !other.is_in_aws() || self.may_inherit(other, kind) || may_refer(other);
            other.parse::<Key>().ok().is_none_or(|other| may_matter(other.kind))
        };
        match self.undecodable.iter().find(may_need_it) {
            Some(other) => Fate::Unknown(other.to_string()),
            None => Fate::Deleted,
        }
    }

    /// Those of `candidates` that stand in the way of deleting `target`.
    pub fn users<'k>(&self, target: &Key, candidates: impl IntoIterator<Item = &'k Key>) -> Vec<Key> {
        let is_user = |key: &&Key| self.resources.get(key).is_some_and(|it| it.is_user_of(target, self.registry));
        candidates.into_iter().filter(is_user).cloned().collect()
    }

    /// The keys that want the AWS resource that a removed one stands for: after a rename, say.
    pub fn heirs(&self, removed: DeclaredResource) -> Vec<Key> {
        let footprint = self.footprint(removed);
        let is_heir = |other: &Declaration| {
            other.is_wanted()
                && self.may_inherit(other.manifest.kind, footprint.kind)
                && self.wants(other, &footprint)
                && scope_of(self.settings, &other.manifest, self.related).is_same_place(&footprint.scope)
        };
        self.resources.iter().filter(|(_, other)| is_heir(other.declaration)).map(|(key, _)| (*key).clone()).collect()
    }

    fn trips_brake(&self, recent_removals: &BTreeSet<Key>) -> bool {
        let is_waiting =
            |resource: &DeclaredResource| resource.declaration.removal_stage().is_some_and(|stage| !stage.is_certain());
        let waiting =
            self.resources.iter().filter(|(key, it)| is_waiting(it) && !recent_removals.contains(key)).count();
        let leaves_nothing = !self.resources.values().any(|resource| resource.declaration.is_wanted());
        recent_removals.len() + waiting > self.settings.brake || leaves_nothing
    }

    /// A host can take over a companion's item, in its own fields.
    fn may_inherit(&self, heir: Kind, removed: Kind) -> bool {
        heir == removed
            || self.registry.relations(removed).is_companion() && self.registry.relations(heir).role == Role::Host
    }

    fn footprint<'r>(&self, removed: DeclaredResource<'r>) -> Footprint<'r> {
        let manifest = removed.manifest();
        let (scope, name, id) = match &removed.state().identity {
            Some(identity) => (identity.scope.clone(), identity.name.clone(), identity.id.as_deref()),
            None => (
                scope_of(self.settings, manifest, self.related),
                self.settings.aws_name(manifest),
                manifest.external_name(),
            ),
        };
        let mut items = Vec::new();
        if self.registry.relations(manifest.kind).is_companion() {
            items = self.group_items(removed.declaration, &scope);
            items.extend(
                id.and_then(ItemAddress::from_id).map(|address| GroupItem { kind: manifest.kind.name(), address }),
            );
        }
        Footprint { kind: manifest.kind, scope, name, id, items }
    }

    fn wants(&self, other: &Declaration, footprint: &Footprint) -> bool {
        let adopts_id = footprint.id.is_some() && other.manifest.external_name() == footprint.id;
        match self.registry.naming(footprint.kind) {
            Some(Naming::InGroup) => {
                self.group_items(other, &footprint.scope).iter().any(|item| footprint.items.contains(item))
            }
            Some(Naming::UniqueName) => adopts_id || self.settings.aws_name(&other.manifest) == footprint.name,
            Some(Naming::OwnerTag) | None => adopts_id,
        }
    }

    fn group_items(&self, declaration: &Declaration, scope: &Scope) -> Vec<GroupItem> {
        let resolved = Resolver { declaration, scope, related: self.related }.resolve(&Value::Null);
        let fields = tree::merge(&resolved.initial.fields, &resolved.declared.fields);
        self.registry.group_items(declaration.manifest.kind, &fields, &self.settings.aws_name(&declaration.manifest))
    }
}

/// What a removed resource occupies in AWS.
struct Footprint<'a> {
    kind: Kind,
    scope: Scope,
    name: String,
    id: Option<&'a str>,
    /// A companion's items.
    items: Vec<GroupItem>,
}

impl SourceCheck {
    /// Objects unless every source has been read as it is now, and none that might declare the key stands rejected.
    fn objection(&self, key: &Key) -> Option<Obstacle> {
        let pending = |message| Some(Obstacle::wait(Reason::RemovalPending, message));
        match self {
            Self::Failed(error) => pending(format!("nothing is removed until every source can be checked; {error}")),
            Self::Listed { unread, rejected } => {
                if let Some(source) = unread.first() {
                    return pending(format!("waiting for {source} to be read, in case it declares this"));
                }
                // A table item can declare only the key in its `sk`.
                let may_declare = |source: &&Source| match source {
                    Source::File(_) => true,
                    Source::Item(sk) => sk.parse::<Key>().ok().is_none_or(|named| named == *key),
                };
                let source = rejected.iter().find(may_declare)?;
                Some(held(format!("nothing is removed while {source} stands rejected; correct or delete it")))
            }
        }
    }
}

fn held(message: impl Into<String>) -> Obstacle {
    Obstacle::Blocked(Reason::RemovalHeld, message.into())
}

impl DeclaredResource<'_> {
    /// Whether this resource stands in the way of deleting `target`.
    pub fn is_user_of(self, target: &Key, registry: &Registry) -> bool {
        let (declaration, manifest) = (self.declaration, self.manifest());
        let is_leaving = declaration.removal_stage().map_or(!declaration.is_wanted(), RemovalStage::is_certain);
        // Two resources that refer softly to each other can leave together, since each drops its references first. A
        // companion that outlasts its group's drain goes with the group.
        let can_let_go = !manifest.kind.may_need(target.kind) || registry.relations(manifest.kind).outlasts_drain();
        if is_leaving && target.kind.is_in_aws() && can_let_go || manifest.key() == *target {
            return false;
        }
        match self.last_pass {
            Some(_) if self.phase() == Phase::Absent => false,
            Some(pass) if pass.uses.contains_key(target) => true,
            Some(pass) if pass.is_current => false,
            Some(_) | None => declaration.is_wanted() && manifest.targets(|_| true).contains(target),
        }
    }
}
