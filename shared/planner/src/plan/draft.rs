//! One exported resource on its way to a manifest. Its kind edits the draft, in [`Resource::export`].

use std::mem;

use drover_model::reads::Detail;
use drover_spec::{Kind, Tags, tree};
use serde_json::{Value, json};

use super::{Reads, Stop, read_together};

pub(crate) struct Draft {
    /// The kind's struct, without tags.
    pub fields: Value,
    /// Top-level fields that something else keeps changing, and that so go into `initProvider`.
    pub initial_fields: Vec<&'static str>,
    /// Objects that mean nothing once the defaults in them are dropped. Any other empty object stays.
    pub omit_if_empty: &'static [&'static str],
    /// The version that the fields are of, for a kind that has versions.
    pub version: Option<i64>,
    /// What the manifest lacks, for the user.
    pub problems: Vec<String>,
    /// Other resources to export with this one.
    pub brings_along: Vec<Draft>,
    /// Why no manifest can be written for the resource, if none can.
    pub(super) left_out: Option<String>,
    pub(super) kind: Kind,
    pub(super) id: String,
    pub(super) external_name: String,
    /// What to derive the key from.
    pub(super) label: String,
    pub(super) tags: Tags,
    pub(super) matched_names: Vec<String>,
    pub(super) canonical: fn(&Value) -> Result<Value, serde_json::Error>,
}

impl Draft {
    /// Drops the fields at this pattern, in which `name[]` is every item of a list.
    pub fn omit(&mut self, pattern: &str) {
        let (parent, name) = pattern.rsplit_once('.').unwrap_or(("", pattern));
        tree::each(&mut self.fields, parent, &mut |parent, _| {
            if let Some(fields) = parent.as_object_mut() {
                fields.remove(name);
            }
        });
    }

    /// Adds the attributes that no listing shows, at a request each.
    pub fn add_attributes<D: Detail<Facts = Option<Value>>>(
        &mut self,
        reads: &Reads,
        attributes: &[&'static str],
        key: impl Fn(&'static str) -> D,
    ) -> Result<(), Stop> {
        let values = read_together(attributes.iter().map(|field| reads.detail(key(field))))?;
        let more = attributes.iter().zip(values).map(|(field, value)| (*field, json!(value))).collect();
        self.fields = (self.canonical)(&tree::merge(&self.fields, &more))?;
        Ok(())
    }

    pub(super) fn with_those_brought_along(mut self) -> Vec<Self> {
        let others = mem::take(&mut self.brings_along);
        [self].into_iter().chain(others.into_iter().flat_map(Self::with_those_brought_along)).collect()
    }
}
