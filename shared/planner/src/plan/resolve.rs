//! Turning references into values, from what is stored about the resources that they point at.

use drover_model::{Declaration, Reason, Scope, Settings};
use drover_spec::{
    Key,
    reference::{self, Choice, Link, Named, Resolution, Resolve, Selector},
};
use serde_json::{Value, json};

use super::{Obstacle, RelatedResource, RelatedResources, Uses, scope_of};

/// Stands for a value that doesn't exist yet.
pub(super) fn unknown(key: &Key) -> String {
    format!("({key}, known after apply)")
}

pub(crate) fn is_unknown(value: &str) -> bool {
    value.starts_with('(')
}

/// Every resource that one of the manifest's references may point at.
pub fn possible_targets(settings: &Settings, declaration: &Declaration, related: &RelatedResources) -> Vec<Key> {
    let scope = scope_of(settings, &declaration.manifest, related);
    let resolver = Resolver { declaration, scope: &scope, related };
    let candidates = |link: &Link| -> Vec<Key> {
        match &link.choice {
            Choice::Named(all) => all.iter().flat_map(|it| declaration.manifest.meanings(link, it)).collect(),
            Choice::Selected(selector) => resolver.matches(link, selector).into_iter().map(|it| it.key).collect(),
        }
    };
    declaration.manifest.links().iter().flat_map(candidates).collect()
}

#[derive(Clone, Debug, Default)]
pub(super) struct Resolved {
    /// `forProvider`.
    pub declared: Section,
    /// `initProvider`.
    pub initial: Section,
    pub uses: Uses,
    pub warnings: Vec<String>,
}

/// One section of a manifest with its references replaced, by [`unknown`] where it must wait.
#[derive(Clone, Debug, Default)]
pub(super) struct Section {
    pub fields: Value,
    /// The first unmet reference that the resource can't be created without.
    pub obstacle: Option<Obstacle>,
    /// The first unmet reference that only keeps the resource from settling.
    pub soft_obstacle: Option<Obstacle>,
    /// Only then do the fields depend on the current values.
    pub has_selector: bool,
}

/// Resolves the references of one manifest.
pub(super) struct Resolver<'a> {
    pub declaration: &'a Declaration,
    pub scope: &'a Scope,
    pub related: &'a RelatedResources,
}

/// A resource that a reference points at.
#[derive(Clone)]
pub(super) struct Chosen<'a> {
    pub key: Key,
    /// `None` if no manifest declares the key.
    resource: Option<&'a RelatedResource>,
}

impl<'a> Resolver<'a> {
    /// `current` holds the values that selectors keep for as long as they match.
    pub fn resolve(&self, current: &Value) -> Resolved {
        let spec = &self.declaration.manifest.spec;
        let mut resolved = Resolved::default();
        resolved.declared = self.resolve_section(&spec.for_provider, current, &mut resolved);
        resolved.initial = self.resolve_section(&spec.init_provider, current, &mut resolved);
        resolved
    }

    fn resolve_section(&self, fields: &Value, current: &Value, resolved: &mut Resolved) -> Section {
        let mut section = Section::default();
        section.fields = reference::resolve(self.declaration.manifest.kind, fields, &mut |link| {
            section.has_selector |= matches!(link.choice, Choice::Selected(_));
            let attribute = link.reference.attribute;
            let obstacle = if link.reference.is_soft { &mut section.soft_obstacle } else { &mut section.obstacle };
            let all_chosen = match self.choose(link, current) {
                Ok(chosen) => chosen,
                Err(unmet) => {
                    obstacle.get_or_insert(unmet);
                    return vec![json!({attribute: "(no match yet)"})];
                }
            };
            let mut values = Vec::new();
            for chosen in all_chosen {
                resolved.uses.insert(chosen.key.clone(), chosen.resource.and_then(RelatedResource::exports_digest));
                match self.take_exports(link, &chosen) {
                    Ok(taken) => {
                        resolved.warnings.extend(warn_of_old_version(link, &chosen.key, &taken));
                        values.push(taken);
                    }
                    Err(unmet) => {
                        obstacle.get_or_insert(unmet);
                        values.push(json!({attribute: unknown(&chosen.key)}));
                    }
                }
            }
            values
        });
        section
    }

    fn choose(&self, link: &Link, current: &Value) -> Result<Vec<Chosen<'a>>, Obstacle> {
        match &link.choice {
            Choice::Named(all) => Ok(all.iter().filter_map(|named| self.choose_by_name(link, named)).collect()),
            Choice::Selected(selector) => self.choose_by_selector(link, selector, current),
        }
    }

    /// `None` if the reference is optional, and its target is missing or leaving.
    fn choose_by_name(&self, link: &Link, named: &Named) -> Option<Chosen<'a>> {
        let meanings = self.declaration.manifest.meanings(link, named);
        let declared = meanings.iter().find_map(|key| {
            let resource = self.related.get(key).filter(|it| it.stands_for == link.reference.target)?;
            Some(Chosen { key: key.clone(), resource: Some(resource) })
        });
        let chosen = declared.or_else(|| Some(Chosen { key: meanings.first()?.clone(), resource: None }))?;
        let is_skipped =
            named.policy.resolution == Resolution::Optional && chosen.resource.is_none_or(|it| it.is_leaving);
        (!is_skipped).then_some(chosen)
    }

    fn choose_by_selector(
        &self,
        link: &Link,
        selector: &Selector,
        current: &Value,
    ) -> Result<Vec<Chosen<'a>>, Obstacle> {
        let mut matches = self.matches(link, selector);
        if matches.is_empty() && selector.policy.resolution == Resolution::Required {
            let (kind, labels) = (link.reference.target, json!(selector.match_labels));
            let place =
                if selector.match_controller_ref { format!(" in {}", self.declaration.source) } else { String::new() };
            return Err(not_found(format!(
                "waiting for a {kind} with the labels {labels}{place}; declare one, or correct the selector"
            )));
        }
        if selector.policy.resolve != Resolve::Always {
            let CurrentValues { values, is_inside_list } = CurrentValues::at(current, &link.pointer);
            let is_in_use = |chosen: &&Chosen| {
                let offered = chosen.resource.and_then(|it| it.exports.as_ref());
                offered.is_some_and(|offered| link.reference.values_in(offered).iter().any(|it| values.contains(&it)))
            };
            let kept: Vec<_> = matches.iter().filter(is_in_use).cloned().collect();
            // Inside a list there is no telling which item had what, so there a list of targets is chosen afresh.
            let keeps_choice = if is_inside_list { !link.reference.is_list } else { kept.len() >= values.len() };
            if !kept.is_empty() && keeps_choice {
                matches = kept;
            }
        }
        if !link.reference.is_list {
            matches.truncate(1);
        }
        Ok(matches)
    }

    /// In the order of their names.
    pub(super) fn matches(&self, link: &Link, selector: &Selector) -> Vec<Chosen<'a>> {
        let fits = |resource: &RelatedResource| {
            !resource.is_leaving
                && resource.elsewhere(self.scope).is_none()
                && selector.match_labels.iter().all(|(label, value)| resource.labels.get(label) == Some(value))
                && (!selector.match_controller_ref || resource.source.is_same_file(&self.declaration.source))
        };
        let candidates = self.related.labelled(
            &self.declaration.manifest.namespace_for(&selector.namespace),
            link.reference.target,
            &selector.match_labels,
        );
        let mut matches: Vec<_> = candidates.filter(|(_, resource)| fits(resource)).collect();
        matches.sort_by_key(|(key, _)| (&key.name, !key.kind.is_in_aws()));
        matches.into_iter().map(|(key, resource)| Chosen { key: key.clone(), resource: Some(resource) }).collect()
    }

    fn take_exports(&self, link: &Link, Chosen { key, resource }: &Chosen) -> Result<Value, Obstacle> {
        let (kind, attribute, is_soft) = (link.reference.target, link.reference.attribute, link.reference.is_soft);
        let Some(resource) = resource else {
            let which = if key.kind.name() == kind {
                "which no manifest declares; declare it, or correct the reference".into()
            } else {
                format!("of the kind {kind}")
            };
            return Err(not_found(format!("waiting for {key}, {which}")));
        };
        if let Some(scope) = resource.elsewhere(self.scope) {
            return Err(not_found(format!(
                "waiting for {key}, which is in {scope}, not in {}; give both the same account and region",
                self.scope
            )));
        }
        if !is_soft && let Some(cycle) = self.cycle_through(key) {
            return Err(Obstacle::Blocked(Reason::ReferenceCycle, cycle));
        }
        // No edit changes a group's name, and an edit of the group may be waiting for this companion.
        let is_lasting = resource.host.as_ref().is_some_and(|host| host.exists);
        match &resource.exports {
            Some(offered) if resource.is_current || is_soft || is_lasting => {
                if offered[attribute].is_null() {
                    return Err(not_found(format!("waiting for {key} to have an {attribute}")));
                }
                let count = link.reference.values_in(offered).len();
                if count > 1 && !link.reference.is_list {
                    let field = link.reference.named_field();
                    let message = format!("{key} gives {count} values, and {field} takes one; narrow the lookup");
                    return Err(Obstacle::Blocked(Reason::ReconcileError, message));
                }
                Ok(offered.clone())
            }
            Some(_) | None => Err(Obstacle::wait(Reason::ReferenceNotReady, format!("waiting for {key}"))),
        }
    }

    /// The way from this manifest through `target` and back, in words, if there is one.
    fn cycle_through(&self, target: &Key) -> Option<String> {
        let own = self.declaration.manifest.key();
        if !target.kind.may_need(own.kind) {
            return None;
        }
        reference::cycle(&own, |key| {
            if *key == own {
                [target.clone()].into()
            } else {
                self.related.get(key).map(|resource| resource.needs.clone()).unwrap_or_default()
            }
        })
    }
}

/// What a field that a selector fills in holds now.
struct CurrentValues<'a> {
    values: Vec<&'a Value>,
    /// The field is in an item of a list, whose order says nothing. So the values are that field's in all the items.
    is_inside_list: bool,
}

impl<'a> CurrentValues<'a> {
    fn at(current: &'a Value, pointer: &str) -> Self {
        let items = |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let mut found = Self { values: vec![current], is_inside_list: false };
        for step in pointer.split('/').skip(1) {
            if step.parse::<usize>().is_ok() {
                found.is_inside_list = true;
            } else {
                found.values = found.values.into_iter().filter_map(|value| value.get(step)).flat_map(items).collect();
            }
        }
        found
    }
}

fn not_found(message: String) -> Obstacle {
    Obstacle::wait(Reason::ReferenceNotFound, message)
}

fn warn_of_old_version(link: &Link, key: &Key, offered: &Value) -> Option<String> {
    let (named, current) = (link.version.as_ref()?.parse::<i64>().ok()?, offered["specVersion"].as_i64()?);
    (named < current).then(|| {
        format!("version {named} of {key} is behind its spec, which is version {current}; drop `version` to follow it")
    })
}
