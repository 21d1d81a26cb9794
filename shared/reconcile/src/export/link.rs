//! References in place of the ids of resources that are exported too.

use std::collections::BTreeMap;

use drover_spec::{Manifest, tree};
use serde_json::{Value, json};

use super::Found;

pub(super) fn all(drafts: Vec<(&Found, Manifest)>) -> Vec<Manifest> {
    let mut targets = BTreeMap::new();
    for (it, manifest) in &drafts {
        // Only a group's and a template's name is unique in a region.
        for (attribute, value) in [("id", &it.row.id), ("name", &it.external_name)] {
            let place = (it.kind.name(), manifest.metadata.namespace.clone(), attribute, value.clone());
            targets
                .insert(place, (manifest.metadata.name.clone(), it.row.facts.version.unwrap_or_default().to_string()));
        }
    }
    let linked = |(_, mut manifest): (_, Manifest)| {
        for (pattern, reference) in manifest.kind.rules().references() {
            let (parent, field) = pattern.rsplit_once('.').unwrap_or(("", pattern));
            let target = |value: &Value| {
                targets.get(&(
                    reference.target,
                    manifest.metadata.namespace.clone(),
                    reference.attribute,
                    value.as_str()?.into(),
                ))
            };
            tree::each(&mut manifest.spec.for_provider, parent, &mut |parent, _| {
                let values = parent[field].as_array().cloned().unwrap_or(vec![parent[field].clone()]);
                let Some(found) = values.iter().map(target).collect::<Option<Vec<_>>>() else { return };
                let Some((first, latest)) = found.first() else { return };
                let named = |name| json!({"name": name});
                parent[reference.named_field()] =
                    if reference.is_list { found.iter().map(|(name, _)| named(name)).collect() } else { named(first) };
                parent[field] = Value::Null;
                // The template's manifest is its latest version, which is what a bare reference then means.
                if let Some(version) = reference.version.filter(|version| parent[version] == *latest) {
                    parent[version] = Value::Null;
                }
            });
        }
        manifest.spec.for_provider = tree::of(&manifest.spec.for_provider);
        manifest
    };
    drafts.into_iter().map(linked).collect()
}
