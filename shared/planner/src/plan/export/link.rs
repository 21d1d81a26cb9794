//! References in place of the ids of resources that are exported too.

use std::collections::BTreeMap;

use drover_spec::{Manifest, reference::Reference, tree};
use serde_json::{Value, json};

use crate::plan::Draft;

/// A value that a reference can stand for.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Attribute {
    kind: &'static str,
    namespace: Option<String>,
    name: &'static str,
    value: String,
}

struct Exported {
    manifest_name: String,
    version: Option<i64>,
}

pub(super) fn link_all(written: Vec<(&Draft, Manifest)>) -> Vec<Manifest> {
    let mut exported = BTreeMap::new();
    for (draft, manifest) in &written {
        // The external name is a name only where that is unique in the region. Otherwise it is the id again.
        for (name, value) in [("id", &draft.id), ("name", &draft.external_name)] {
            let namespace = manifest.metadata.namespace.clone();
            let attribute = Attribute { kind: draft.kind.name(), namespace, name, value: value.clone() };
            exported
                .insert(attribute, Exported { manifest_name: manifest.metadata.name.clone(), version: draft.version });
        }
    }
    let mut manifests: Vec<_> = written.into_iter().map(|(_, manifest)| manifest).collect();
    for Manifest { kind, metadata, spec, .. } in &mut manifests {
        for (pattern, reference) in kind.rules().references() {
            let (parent, field) = pattern.rsplit_once('.').unwrap_or(("", pattern));
            let find = |value: &Value| {
                let (namespace, value) = (metadata.namespace.clone(), value.as_str()?.into());
                exported.get(&Attribute { kind: reference.target, namespace, name: reference.attribute, value })
            };
            tree::each(&mut spec.for_provider, parent, &mut |parent, _| link_field(parent, field, reference, find));
        }
        spec.for_provider = tree::of(&spec.for_provider);
    }
    manifests
}

/// A list is replaced only if every item in it is exported.
fn link_field<'a>(
    parent: &mut Value,
    field: &str,
    reference: Reference,
    find: impl Fn(&Value) -> Option<&'a Exported>,
) {
    let values = parent[field].as_array().cloned().unwrap_or(vec![parent[field].clone()]);
    let Some(targets) = values.iter().map(find).collect::<Option<Vec<_>>>() else { return };
    let Some(first) = targets.first() else { return };
    let named = |target: &&Exported| json!({"name": target.manifest_name});
    parent[reference.named_field()] =
        if reference.is_list { targets.iter().map(named).collect() } else { named(first) };
    parent[field] = Value::Null;
    // The target's manifest is its latest version, which is what a reference with no version then means.
    if let (Some(version_field), Some(latest)) = (reference.version, first.version)
        && parent[version_field].as_str() == Some(&latest.to_string())
    {
        parent[version_field] = Value::Null;
    }
}
