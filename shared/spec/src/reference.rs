//! Fields that point at other resources.
//!
//! A kind's struct holds only the plain field (`id`). Its `…Ref`, `…Refs` and `…Selector` siblings come from a
//! [`crate::Rule::Reference`], and [`resolve`] folds them away before the struct is read.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{Key, Kind, rollout::ALARM, tree};

/// What a reference resolves to while a manifest is checked.
pub(crate) const STAND_IN: &str = "(by reference)";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reference {
    /// The siblings' name, without `Ref`, `Refs` or `Selector`.
    pub stem: &'static str,
    /// The kind pointed at. One that drover doesn't manage can only be an `External`.
    pub target: &'static str,
    /// The field of the target's `atProvider` that gives the value.
    pub attribute: &'static str,
    /// A sibling that takes the target's `specVersion`, unless it is declared.
    pub version: Option<&'static str>,
    /// The resource can be created without it, and can drop it before deletion. So it may be part of a cycle.
    pub is_soft: bool,
    pub is_list: bool,
}

impl Reference {
    pub const fn to(target: &'static str, stem: &'static str) -> Self {
        Self { stem, target, attribute: "id", version: None, is_soft: false, is_list: false }
    }

    pub const fn to_many(target: &'static str, stem: &'static str) -> Self {
        Self { is_list: true, ..Self::to(target, stem) }
    }

    pub const fn taking(self, attribute: &'static str) -> Self {
        Self { attribute, ..self }
    }

    pub const fn with_version(self, sibling: &'static str) -> Self {
        Self { version: Some(sibling), ..self }
    }

    pub const fn soft(self) -> Self {
        Self { is_soft: true, ..self }
    }

    /// What the reference takes from a target's `atProvider`. A lookup may give several values.
    pub fn values_in(self, target: &Value) -> &[Value] {
        let value = &target[self.attribute];
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
    }

    pub fn named_field(self) -> String {
        [self.stem, if self.is_list { "Refs" } else { "Ref" }].concat()
    }

    pub(crate) fn selector_field(self) -> String {
        [self.stem, "Selector"].concat()
    }
}

/// Another resource of the same account and region.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Named {
    /// Its `metadata.name`.
    pub name: String,
    /// Default: that of the manifest. `""` means outside any namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(default)]
    pub policy: Policy,
}

/// The resources of the same account and region that match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    /// Labels that they must all have.
    pub match_labels: BTreeMap<String, String>,
    /// Default: that of the manifest. `""` means outside any namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Only those from the same source file.
    pub match_controller_ref: bool,
    pub policy: Policy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Policy {
    /// `Always` wins over a literal or a reference, and makes a selector choose afresh each time.
    pub resolve: Resolve,
    /// `Optional` skips a target that is missing.
    pub resolution: Resolution,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Resolve {
    #[default]
    IfNotPresent,
    Always,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Resolution {
    #[default]
    Required,
    Optional,
}

/// One field that is given by reference.
#[derive(Clone, Debug)]
pub struct Link {
    /// The JSON pointer of the plain field.
    pub pointer: String,
    pub reference: Reference,
    pub choice: Choice,
    /// The version declared beside it.
    pub version: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Choice {
    Named(Vec<Named>),
    Selected(Selector),
}

/// The kinds that any field can refer to, some more than once.
pub fn target_kinds() -> impl Iterator<Item = &'static str> {
    let references = Kind::all().flat_map(|kind| kind.rules().references()).map(|(_, reference)| reference);
    references.chain([ALARM]).map(|reference| reference.target)
}

/// A JSON pointer as the tail of a field path.
pub(crate) fn dotted(pointer: &str) -> String {
    let step = |step: &str| if step.parse::<usize>().is_ok() { format!("[{step}]") } else { format!(".{step}") };
    pointer.split('/').skip(1).map(step).collect()
}

impl Link {
    /// The path of the plain field.
    pub(crate) fn path(&self) -> String {
        dotted(&self.pointer).trim_start_matches('.').into()
    }

    /// The namespaces that the link itself names.
    pub(crate) fn namespaces(&self) -> Vec<&String> {
        match &self.choice {
            Choice::Named(all) => all.iter().flat_map(|named| &named.namespace).collect(),
            Choice::Selected(selector) => selector.namespace.iter().collect(),
        }
    }

    pub fn named(&self) -> &[Named] {
        match &self.choice {
            Choice::Named(all) => all,
            Choice::Selected(_) => &[],
        }
    }
}

/// `fields` with each reference replaced by its value. `lookup` gives the `atProvider` of a link's targets, and if it
/// gives none, the field stays as it was written.
pub fn resolve(kind: Kind, fields: &Value, lookup: &mut dyn FnMut(&Link) -> Vec<Value>) -> Value {
    let mut fields = fields.clone();
    for (pattern, reference) in kind.rules().references() {
        let (parent, field) = pattern.rsplit_once('.').unwrap_or(("", pattern));
        tree::each(&mut fields, parent, &mut |parent, pointer| {
            let Some(parent) = parent.as_object_mut() else { return };
            let Some(choice) = take_choice(parent, field, reference) else { return };
            let version = reference.version.and_then(|sibling| parent.get(sibling)?.as_str()).map(Into::into);
            let link = Link { pointer: format!("{pointer}/{field}"), reference, choice, version };
            if matches!(&link.choice, Choice::Named(all) if all.is_empty()) {
                return drop(parent.insert(field.into(), Value::Array(Vec::new())));
            }
            let found = lookup(&link);
            let Some(first) = found.first() else { return };
            let all = found.iter().flat_map(|target| reference.values_in(target)).cloned();
            parent.insert(
                field.into(),
                if reference.is_list { all.collect() } else { first[reference.attribute].clone() },
            );
            if let (Some(sibling), Some(number)) = (reference.version, first["specVersion"].as_i64()) {
                parent.entry(sibling).or_insert(number.to_string().into());
            }
        });
    }
    fields
}

/// Removes the siblings. A literal wins over a reference, and that over a selector, unless the latter is `Always`.
fn take_choice(parent: &mut Map<String, Value>, field: &str, reference: Reference) -> Option<Choice> {
    fn parse<T: DeserializeOwned>(value: Option<Value>) -> Option<T> {
        serde_json::from_value(value?).ok()
    }
    if !parent.keys().any(|name| name.starts_with(reference.stem)) {
        return None;
    }
    let named = parent.remove(&reference.named_field());
    let named: Option<Vec<Named>> = if reference.is_list { parse(named) } else { parse(named).map(|one| vec![one]) };
    let selector: Option<Selector> = parse(parent.remove(&reference.selector_field()));
    let has_literal = parent.contains_key(field);
    match (named, selector) {
        (_, Some(selector)) if selector.policy.resolve == Resolve::Always => Some(Choice::Selected(selector)),
        (Some(all), _) if !has_literal || all.iter().any(|it| it.policy.resolve == Resolve::Always) => {
            Some(Choice::Named(all))
        }
        (None, Some(selector)) if !has_literal => Some(Choice::Selected(selector)),
        _ => None,
    }
}

/// Every link in `fields`.
pub fn links(kind: Kind, fields: &Value) -> Vec<Link> {
    let mut links = Vec::new();
    resolve(kind, fields, &mut |link| {
        links.push(link.clone());
        Vec::new()
    });
    links
}

/// A way from `start` back to itself, in words, if `needs` has one.
pub fn cycle(start: &Key, needs: impl Fn(&Key) -> BTreeSet<Key>) -> Option<String> {
    let (mut ways, mut seen) = (vec![vec![start.clone()]], BTreeSet::new());
    while let Some(way) = ways.pop() {
        for next in way.last().map(&needs).unwrap_or_default() {
            if next == *start {
                let way: String = way.iter().map(|key| format!("{key} -> ")).collect();
                return Some(format!("the references form a cycle: {way}{start}"));
            } else if seen.insert(next.clone()) {
                ways.push([&way[..], &[next]].concat());
            }
        }
    }
    None
}
