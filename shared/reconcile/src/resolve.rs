//! References to values, from what is stored about their targets.

use crate::ledger::exports;
use std::collections::{BTreeMap, BTreeSet};

use drover_model::{Declaration, Phase, Reason, RemovalStage, Scope, Settings, Source, ports::Result, reads::Address};
use drover_spec::{
    Digest, Key, Kind, Manifest, State,
    reference::{self, Choice, Link, Resolution, Resolve, Selector},
};
use serde_json::{Value, json};

use crate::{
    kinds,
    ledger::{Record, Stored},
    outcome::{Outcome, Wait},
};

/// Stands for a value that doesn't exist yet.
pub(crate) fn unknown(key: &Key) -> String {
    format!("({key}, known after apply)")
}

pub(crate) fn is_unknown(value: &str) -> bool {
    value.starts_with('(')
}

/// A resource, as seen by those that refer to it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    pub stands_for: String,
    pub labels: BTreeMap<String, String>,
    pub source: Source,
    /// Unknown until it is found or created. An `External` has none, and serves in all.
    pub scope: Option<Scope>,
    /// As its manifest gives it.
    pub region: Option<String>,
    /// The spec of a kind that is not in AWS.
    pub own: Value,
    /// What a companion takes for itself in its group. A part that isn't known yet is `*`.
    pub claim: Option<Address>,
    /// Its removal is certain. Until then, selectors go on choosing it, so that a lost file changes no other resource.
    pub is_leaving: bool,
    pub is_wanted: bool,
    pub needs: BTreeSet<Key>,
    pub exports: Option<Value>,
    /// Whether its exports are those of its present manifest, or as near as they will get without a person.
    pub is_current: bool,
}

impl Target {
    pub fn of(settings: &Settings, declaration: &Stored<Declaration>, record: Option<&Record>) -> Self {
        let manifest = &declaration.manifest;
        // One that is stuck serves as it last was, but not if it was never finished.
        let is_current = |record: &Record| match &record.memory.applied_from {
            _ if record.memory.is_unfinished => false,
            Some(_) if matches!(record.phase_of(declaration), Phase::Stalled | Phase::Blocked | Phase::Paused) => true,
            Some(applied) => !declaration.is_wanted() || *applied == declaration.manifest.digest(),
            None => false,
        };
        let identity = record.and_then(|record| record.memory.identity.as_ref());
        let is_stuck = record.is_some_and(|it| matches!(it.phase_of(declaration), Phase::Stalled | Phase::Blocked));
        let may_come = declaration.is_wanted() && manifest.spec.may_write() && !is_stuck;
        let mut needs = manifest.needs();
        needs.extend(
            record.iter().flat_map(|it| it.uses.keys()).filter(|key| manifest.kind.may_need(key.kind)).cloned(),
        );
        Self {
            stands_for: manifest.stands_for().into(),
            labels: manifest.metadata.labels.clone(),
            source: declaration.source.clone(),
            scope: identity.map(|identity| identity.scope.clone()),
            region: manifest.text("region").map(Into::into),
            own: manifest.spec.own.clone().into(),
            claim: identity
                .and_then(|it| Address::from_id(it.id.as_ref()?))
                .or_else(|| may_come.then(|| (kinds::of(manifest.kind).claim)(settings, manifest))?),
            is_leaving: manifest.spec.state == State::Absent
                || declaration.removal_stage().is_some_and(RemovalStage::is_certain),
            is_wanted: declaration.is_wanted(),
            needs,
            exports: record.and_then(|record| exports(&record.status.at_provider)),
            is_current: record.is_some_and(is_current),
        }
    }

    /// Where it is, if that is known not to be `scope`.
    fn elsewhere(&self, scope: &Scope) -> Option<String> {
        match &self.scope {
            Some(own) => (!own.is_same_place(scope)).then(|| own.to_string()),
            None => self.region.clone().filter(|region| *region != scope.region),
        }
    }
}

pub(crate) type Targets = BTreeMap<Key, Target>;

/// The targets of a resource, each with a digest of what was taken from it.
pub(crate) type Uses = BTreeMap<Key, Option<Digest>>;

/// One section of a manifest with its references replaced, by [`unknown`] where it must wait.
#[derive(Clone, Debug, Default)]
pub(crate) struct Section {
    pub fields: Value,
    /// What stops a creation.
    pub obstacle: Option<Outcome>,
    /// What stops only an update.
    pub soft_obstacle: Option<Outcome>,
}

/// Resolves the references of one manifest.
pub(crate) struct Resolver<'a> {
    pub manifest: &'a Manifest,
    pub source: &'a Source,
    pub scope: &'a Scope,
    pub targets: &'a Targets,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Resolved {
    pub declared: Section,
    pub initial: Section,
    pub uses: Uses,
    pub warnings: Vec<String>,
}

fn not_found(message: String) -> Outcome {
    Outcome::Wait(Wait::new(Reason::ReferenceNotFound, message))
}

impl<'a> Resolver<'a> {
    /// `current` holds the values that selectors keep for as long as they match.
    pub fn resolve(&self, current: &Value) -> Resolved {
        let mut resolved = Resolved::default();
        let mut section = |fields| {
            let mut section = Section::default();
            section.fields = reference::resolve(self.manifest.kind, fields, &mut |link| {
                let obstacle = if link.reference.is_soft { &mut section.soft_obstacle } else { &mut section.obstacle };
                let take = |(key, target): (Key, Option<&Target>)| {
                    resolved.uses.insert(key.clone(), target.and_then(|it| it.exports.as_ref()).map(Digest::of_json));
                    let exports = self.take(link, &key, target).unwrap_or_else(|unmet| {
                        obstacle.get_or_insert(unmet);
                        json!({link.reference.attribute: unknown(&key)})
                    });
                    resolved.warnings.extend(behind(link, &key, &exports));
                    exports
                };
                match self.choose(link, current) {
                    Ok(chosen) => chosen.into_iter().map(take).collect(),
                    Err(unmet) => {
                        obstacle.get_or_insert(unmet);
                        vec![json!({link.reference.attribute: "(no match yet)"})]
                    }
                }
            });
            section
        };
        let (declared, initial) =
            (section(&self.manifest.spec.for_provider), section(&self.manifest.spec.init_provider));
        Resolved { declared, initial, ..resolved }
    }

    /// Every target that may matter to a link.
    pub fn candidates(&self, link: &Link) -> Vec<Key> {
        match &link.choice {
            Choice::Named(all) => all.iter().flat_map(|named| self.manifest.meanings(link, &named.name)).collect(),
            Choice::Selected(selector) => {
                self.matches(link, selector).into_iter().map(|(key, _)| key.clone()).collect()
            }
        }
    }

    fn choose(&self, link: &Link, current: &Value) -> Result<Vec<(Key, Option<&'a Target>)>, Outcome> {
        let selector = match &link.choice {
            Choice::Selected(selector) => selector,
            Choice::Named(all) => {
                let find = |named: &reference::Named| {
                    let meanings = self.manifest.meanings(link, &named.name);
                    let declared = |key: &Key| {
                        Some((
                            key.clone(),
                            Some(self.targets.get(key).filter(|it| it.stands_for == link.reference.target)?),
                        ))
                    };
                    let (key, target) =
                        meanings.iter().find_map(declared).or(meanings.first().map(|key| (key.clone(), None)))?;
                    let is_skipped =
                        named.policy.resolution == Resolution::Optional && target.is_none_or(|it| it.is_leaving);
                    (!is_skipped).then_some((key, target))
                };
                return Ok(all.iter().filter_map(find).collect());
            }
        };

        let mut matches = self.matches(link, selector);
        if matches.is_empty() && selector.policy.resolution == Resolution::Required {
            let (kind, labels) = (link.reference.target, json!(selector.match_labels));
            let place = if selector.match_controller_ref { format!(" in {}", self.source) } else { String::new() };
            return Err(not_found(format!("waiting for a {kind} with the labels {labels}{place}")));
        }
        if selector.policy.resolve != Resolve::Always {
            let (held, is_own) = held_at(current, &link.pointer);
            let is_held = |target: &Target| {
                target.exports.as_ref().is_some_and(|it| held.contains(&&it[link.reference.attribute]))
            };
            let kept: Vec<_> = matches.iter().copied().filter(|(_, target)| is_held(target)).collect();
            // Inside a list there is no telling which item held what, so there a list of targets is chosen afresh.
            if !kept.is_empty() && if is_own { kept.len() >= held.len() } else { !link.reference.is_list } {
                matches = kept;
            }
        }
        matches.truncate(if link.reference.is_list { usize::MAX } else { 1 });
        Ok(matches.into_iter().map(|(key, target)| (key.clone(), Some(target))).collect())
    }

    /// By name.
    fn matches(&self, link: &Link, selector: &Selector) -> Vec<(&'a Key, &'a Target)> {
        let of_kind = |first: Key| {
            let (kind, namespace): (Kind, _) = (first.kind, first.namespace.clone());
            self.targets.range(first..).take_while(move |(key, _)| key.kind == kind && key.namespace == namespace)
        };
        let fits = |target: &Target| {
            target.stands_for == link.reference.target
                && !target.is_leaving
                && target.elsewhere(self.scope).is_none()
                && selector.match_labels.iter().all(|(label, value)| target.labels.get(label) == Some(value))
                && (!selector.match_controller_ref || target.source.is_same_file(self.source))
        };
        let mut matches: Vec<_> =
            self.manifest.meanings(link, "").into_iter().flat_map(of_kind).filter(|(_, it)| fits(it)).collect();
        matches.sort_by_key(|(key, _)| &key.name);
        matches
    }

    fn take(&self, link: &Link, key: &Key, target: Option<&Target>) -> Result<Value, Outcome> {
        let (kind, attribute) = (link.reference.target, link.reference.attribute);
        let Some(target) = target else {
            let which = if key.kind.name() == kind {
                "which no manifest declares".into()
            } else {
                format!("of the kind {kind}")
            };
            return Err(not_found(format!("waiting for {key}, {which}")));
        };
        if let Some(scope) = target.elsewhere(self.scope) {
            return Err(not_found(format!("waiting for {key}, which is in {scope}, not in {}", self.scope)));
        }
        let own = self.manifest.key();
        let needs = |next: &Key| match self.targets.get(next) {
            _ if *next == own => [key.clone()].into(),
            other => other.map(|it| it.needs.clone()).unwrap_or_default(),
        };
        if let Some(cycle) = key
            .kind
            .may_need(own.kind)
            .then(|| reference::cycle(&own, needs))
            .flatten()
            .filter(|_| !link.reference.is_soft)
        {
            return Err(Outcome::Blocked(Reason::ReferenceCycle, cycle));
        }
        match target.exports.as_ref().filter(|_| target.is_current || link.reference.is_soft) {
            Some(exports) if exports[attribute].is_null() => {
                Err(not_found(format!("waiting for {key} to have an {attribute}")))
            }
            Some(exports) => Ok(exports.clone()),
            None => Err(Outcome::Wait(Wait::new(Reason::ReferenceNotReady, format!("waiting for {key}")))),
        }
    }
}

/// The values at `pointer`, and whether they are the field's own. Inside a list, whose order says nothing, they are
/// those of that field in all of its items.
fn held_at<'a>(current: &'a Value, pointer: &str) -> (Vec<&'a Value>, bool) {
    let items = |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let (indices, names): (Vec<_>, Vec<_>) = pointer.split('/').skip(1).partition(|step| step.parse::<usize>().is_ok());
    let step =
        |values: Vec<&'a Value>, name| values.into_iter().filter_map(|value| value.get(name)).flat_map(items).collect();
    (names.into_iter().fold(vec![current], step), indices.is_empty())
}

fn behind(link: &Link, key: &Key, exports: &Value) -> Option<String> {
    let (named, current) = (link.version.as_ref()?.parse::<i64>().ok()?, exports["specVersion"].as_i64()?);
    (named < current).then(|| format!("version {named} of {key} is behind its spec, which is version {current}"))
}
