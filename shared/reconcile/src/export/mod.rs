//! Live resources as manifests that adopt them: [`find`] reads, [`tidy`] leaves only what a person would write, and
//! [`link`] puts references in place of ids.

mod find;
mod link;
mod tidy;

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{
    ports::{Error, Result},
    reads::Row,
};
use drover_spec::{Digest, Key, Kind, Manifest, name_for, tree};
use serde_json::{Value, json};

use crate::{
    Engine,
    outcome::{Outcome, Stop},
    reader::Reader,
    snapshot::Snapshot,
};

/// What to export. Whatever is left empty narrows nothing.
#[derive(Debug, Default)]
pub struct Selection {
    pub kind: Option<Kind>,
    /// Names, ids or `Name` tags. For a companion, its group's name will do.
    pub names: Vec<String>,
    pub tags: BTreeMap<String, String>,
}

#[derive(Debug, Default)]
pub struct Export {
    /// Targets come before their users.
    pub manifests: Vec<Manifest>,
    pub warnings: Vec<String>,
    /// What was asked for, and isn't among the manifests.
    pub problems: Vec<String>,
}

/// One resource on its way out.
struct Found {
    kind: Kind,
    /// With all of its fields.
    row: Row<Traits>,
    external_name: String,
    /// What to derive its key from.
    label: String,
    /// Its sizes that a scaler sets.
    scaled: Vec<&'static str>,
}

/// The facts that export needs of any kind's row.
#[derive(Clone, Default)]
struct Traits {
    is_going: bool,
    is_made_by_aws: bool,
    has_unsupported_overrides: bool,
    version: Option<i64>,
}

impl Engine {
    /// From the engine's own account and region. It writes nothing.
    pub async fn export(&self, selection: &Selection) -> Result<Export> {
        let scope = &self.settings.scope;
        let think = |(): &(), snapshot: &Snapshot| Stop::split(find::all(scope, selection, snapshot));
        let (found, unknown) = match Reader::new(&*self.ports.cloud).answer(&[()], think).await.pop() {
            Some(Ok(found)) => found,
            Some(Err(Outcome::Failed(error))) => return Err(Error::failed("exporting", error)),
            other => return Err(Error::failed("exporting", format!("{:?}", other.and_then(Result::err)))),
        };
        let problems = unknown.iter().map(|name| format!("nothing that matches is named {name} in {scope}")).collect();
        let (mut export, mut keys, mut drafts) =
            (Export { problems, ..Export::default() }, BTreeSet::new(), Vec::new());
        for it in &found {
            let key = self.key_for(it, &mut keys, &mut export.warnings);
            let draft = tidy::spec(it, &scope.region).map_err(|error| error.to_string()).map(|spec| {
                let annotations = json!({"drover/external-name": it.external_name});
                let metadata = json!({"name": key.name, "namespace": key.namespace, "annotations": annotations});
                json!({"apiVersion": "drover/v1", "kind": key.kind, "metadata": metadata, "spec": spec})
            });
            if it.row.facts.has_unsupported_overrides {
                let name = &it.external_name;
                export
                    .problems
                    .push(format!("the overrides of {name} are left out: drover has no field for their images"));
            }
            match draft.and_then(|draft| read(&draft)) {
                Ok(manifest) => drafts.push((it, manifest)),
                Err(cause) => export.problems.push(format!("{} {} is left out: {cause}", it.kind, it.external_name)),
            }
        }
        export.manifests = link::all(drafts);
        export.manifests.sort_by_cached_key(|it| (it.kind.rank(), it.key()));
        Ok(export)
    }

    /// The key that it has in this deployment, or else one that no other has.
    fn key_for(&self, it: &Found, taken: &mut BTreeSet<Key>, warnings: &mut Vec<String>) -> Key {
        let named = |name| Key { kind: it.kind, namespace: None, name };
        let own = match it.row.owner().and_then(|owner| owner.split_once('/')) {
            Some((deployment, key)) if deployment == self.settings.deployment => key.parse().ok(),
            Some((deployment, _)) => {
                warnings.push(format!(
                    "{} belongs to the deployment {deployment}; orphan it there first",
                    it.external_name
                ));
                None
            }
            None => None,
        };
        let plain = own.filter(|key: &Key| key.kind == it.kind).unwrap_or(named(name_for(&it.label)));
        let key = if taken.contains(&plain) {
            named(format!("{:.110}-{}", plain.name, Digest::of(&it.row.id).short()))
        } else {
            plain
        };
        taken.insert(key.clone());
        key
    }
}

/// Through the reader, so that nothing is exported that it would refuse.
fn read(draft: &Value) -> Result<Manifest, String> {
    let causes = |rejection: drover_spec::Rejection| {
        rejection.problems.iter().map(|it| format!("{}: {}", it.path, it.message)).collect::<Vec<_>>().join("; ")
    };
    let documents = drover_spec::read(tree::of(draft).to_string().as_bytes()).map_err(causes)?;
    documents.into_iter().next().map(|it| it.manifest).ok_or_else(String::new)
}
