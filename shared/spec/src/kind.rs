//! What every kind provides, and the handle that stands for one once its type is erased.

use std::{
    fmt,
    str::FromStr,
    sync::{LazyLock, OnceLock},
};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    Findings, Manifest, Rules, kinds,
    reference::{Named, Selector},
    shape::Shape,
    suggest::suggestion,
    tree,
};

/// A kind's fields: one struct of `Option`s, for `forProvider`, `initProvider` and what is observed.
pub trait Fields: Serialize + DeserializeOwned + JsonSchema {
    const KIND: &str;
    const RULES: Rules;
    /// If not, there is no `forProvider`, and these fields are the whole `spec`.
    const IS_IN_AWS: bool = true;

    /// Folds alternative spellings into one.
    fn canonicalise(&mut self) {}

    /// Moves the values of `initProvider` to where those of `forProvider` allow them.
    fn fit_initial(_initial: &mut Value, _declared: &Value) {}

    /// Finds values that are wrong, alone or together.
    fn check(&self, _: &mut Findings) {}

    /// Finds what a creation would lack.
    fn require(&self, _: &mut Findings) {}

    /// Resolved or observed fields in the form in which they are compared and sent.
    fn canonical(fields: &Value) -> Result<Value, serde_json::Error> {
        let mut typed = if fields.is_null() { Self::deserialize(json!({})) } else { Self::deserialize(fields) }?;
        typed.canonicalise();
        let mut fields = tree::of(&typed);
        Self::RULES.normalise(&mut fields);
        Ok(fields)
    }
}

pub(crate) struct Definition {
    name: &'static str,
    rules: Rules,
    is_in_aws: bool,
    fields: fn() -> Shape,
    manifest: OnceLock<Shape>,
    needs: OnceLock<Vec<Kind>>,
    fit_initial: fn(&mut Value, &Value),
    check: fn(&Value, bool, &mut Findings),
}

impl Definition {
    pub(crate) const fn of<T: Fields>() -> Self {
        Self {
            name: T::KIND,
            rules: T::RULES,
            is_in_aws: T::IS_IN_AWS,
            fields: Shape::of::<T>,
            manifest: OnceLock::new(),
            needs: OnceLock::new(),
            fit_initial: T::fit_initial,
            check: |fields, whole, findings| match T::deserialize(fields) {
                Ok(typed) => {
                    typed.check(findings);
                    if whole {
                        typed.require(findings);
                    }
                }
                Err(error) => findings.add("", error.to_string()),
            },
        }
    }
}

/// One of the kinds that drover manages. Kinds sort by name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind(usize);

impl Kind {
    pub const COUNT: usize = 21;

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self)
    }

    /// `None` for a kind that only an `External` can stand for.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|kind| kind.name().eq_ignore_ascii_case(name))
    }

    fn definition(self) -> &'static Definition {
        &kinds::ALL[self.0]
    }

    pub fn name(self) -> &'static str {
        self.definition().name
    }

    pub fn rules(self) -> Rules {
        self.definition().rules
    }

    pub fn is_in_aws(self) -> bool {
        self.definition().is_in_aws
    }

    pub fn takes_tags(self) -> bool {
        let shape = self.manifest_shape().field("spec").and_then(|spec| spec.field("forProvider"));
        shape.and_then(|fields| fields.field("tags")).is_some()
    }

    /// In this order, kinds come after those that they may need.
    pub fn rank(self) -> impl Ord {
        (self.is_in_aws(), Self::all().filter(|other| self.may_need(*other)).count())
    }

    /// Whether a chain of references that aren't soft can lead from this kind to that one.
    pub fn may_need(self, other: Self) -> bool {
        self.definition().needs.get_or_init(|| self.find_needs()).contains(&other)
    }

    fn find_needs(self) -> Vec<Self> {
        let (mut needs, mut unvisited) = (Vec::new(), vec![self]);
        while let Some(kind) = unvisited.pop() {
            let firm = kind.rules().references().filter(|(_, reference)| !reference.is_soft);
            for target in firm.filter_map(|(_, reference)| Self::named(reference.target)) {
                if !needs.contains(&target) {
                    needs.push(target);
                    unvisited.push(target);
                }
            }
        }
        needs
    }

    /// `forProvider` over `initProvider`, as a creation takes them.
    pub(crate) fn merge_sections(self, mut initial: Value, declared: &Value) -> Value {
        (self.definition().fit_initial)(&mut initial, declared);
        tree::merge(&initial, declared)
    }

    /// Checks resolved fields; if `whole`, also that they suffice for a creation.
    pub(crate) fn check(self, fields: &Value, whole: bool) -> Findings {
        let mut findings = Findings::default();
        (self.definition().check)(&tree::merge(&Value::Object(Default::default()), fields), whole, &mut findings);
        if let Ok(tags) = serde::Deserialize::deserialize(&fields["tags"]) {
            crate::tags::check(&tags, "tags", &mut findings);
        }
        let spec = self.manifest_shape().field("spec");
        if let Some(shape) = spec.map(|spec| spec.field("forProvider").unwrap_or(spec)) {
            crate::checks::check_values(shape, fields, "", &mut findings);
        }
        findings
    }

    /// The struct's own fields, without references or `region`.
    pub(crate) fn fields_shape(self) -> Shape {
        (self.definition().fields)()
    }

    pub(crate) fn manifest_shape(self) -> &'static Shape {
        static OF_ANY_KIND: LazyLock<Shape> = LazyLock::new(Shape::of::<Manifest>);
        self.definition().manifest.get_or_init(|| {
            let (mut manifest, mut fields) = (OF_ANY_KIND.clone(), self.fields_shape());
            if !self.is_in_aws() {
                manifest.at("spec").into_iter().for_each(|shape| *shape = fields.clone());
                return manifest;
            }
            fields.add(
                "",
                "region".into(),
                Vec::new(),
                "Default: the ProviderConfig's, or else the deployment's.".into(),
                Shape::Text,
            );
            for (pattern, reference) in self.rules().references() {
                let (parent, named) = (pattern.rsplit_once('.').map_or("", |(parent, _)| parent), Shape::of::<Named>());
                // Other tools build these names on the plain field's, in any of its spellings.
                let name = pattern.rsplit('.').next().unwrap_or(pattern);
                let mut stems = fields.at(parent).map(|it| it.spellings_of(name)).unwrap_or_default();
                stems.retain(|stem| stem != reference.stem);
                let aliases = |own: String| {
                    let ending = &own[reference.stem.len()..];
                    stems.iter().map(|stem| format!("{stem}{ending}")).collect()
                };
                fields.add(
                    parent,
                    reference.named_field(),
                    aliases(reference.named_field()),
                    format!("A declared {}, by name.", reference.target),
                    if reference.is_list { Shape::List(Box::new(named)) } else { named },
                );
                fields.add(
                    parent,
                    reference.selector_field(),
                    aliases(reference.selector_field()),
                    format!("A declared {}, by labels.", reference.target),
                    Shape::of::<Selector>(),
                );
            }
            for section in ["spec.forProvider", "spec.initProvider"] {
                manifest.at(section).into_iter().for_each(|shape| *shape = fields.clone());
            }
            manifest
        })
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::named(text).ok_or_else(|| format!("unknown kind{}", suggestion(text, Self::all().map(Self::name))))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[test]
fn kinds_sort_by_name() {
    assert!(Kind::all().map(Kind::name).is_sorted_by(|earlier, later| earlier < later));
}

#[test]
fn every_rule_names_a_real_field_and_suits_it() {
    use crate::Rule;

    for kind in Kind::all() {
        let mut fields = kind.fields_shape();
        for (pattern, rule) in kind.rules().0 {
            let shape = fields.at(pattern).unwrap_or_else(|| panic!("{kind} has no field {pattern}"));
            match rule {
                Rule::Set => assert!(matches!(shape, Shape::List(_)), "{kind} {pattern} is no list"),
                Rule::Default(json) => assert!(serde_json::from_str::<Value>(json).is_ok(), "{kind} {pattern}"),
                Rule::Spells(other) => assert!(fields.at(other).is_some(), "{kind} has no field {other}"),
                Rule::Reference(it) => assert_eq!(it.is_list, matches!(shape, Shape::List(_)), "{kind} {pattern}"),
                Rule::Immutable | Rule::Exact | Rule::Loose | Rule::Secret(_) | Rule::Directive | Rule::Unobserved => {}
            }
        }
    }
}
