use std::path::PathBuf;

use anyhow::{Result, bail};
use drover_model::{Declaration, Source};
use drover_reconcile::{Engine, ledger::Note};
use drover_spec::{Digest, Key, tree};

use super::{
    Exit, acknowledge,
    wait::{Goal, follow},
};
use crate::{
    args::{Follow, Global},
    connect::Stack,
    files,
};

pub async fn run(global: &Global, paths: &[PathBuf], options: &Follow) -> Result<Exit> {
    let mut manifests = files::load(paths)?;
    let Stack { engine, table, caller } = global.stack().await?;
    for manifest in &manifests {
        refuse_if_in_file(&engine, &manifest.key()).await?;
    }

    // Targets first, so that a group finds its template's new manifest, and a selector all that it matches.
    manifests.sort_by_cached_key(|it| it.kind.rank());
    let mut goal = Goal { with_users: true, ..Goal::default() };
    for manifest in manifests {
        let (key, text) = (manifest.key(), tree::of(&manifest).to_string());
        if table.spec(&key.to_string()).await?.as_deref() != Some(text.as_bytes()) {
            let note = Note::new(engine.now(), &caller, "applied a manifest");
            table.put_spec(&key.to_string(), &text).await?;
            engine.ledger.note(&key, note).await;
        }
        goal.contents.push((Digest::of(text), Some(Source::Item(key.to_string()))));
        goal.keys.insert(key, Some(manifest));
    }
    if options.wait {
        return follow(global, &engine, goal, options.timeout).await;
    }
    acknowledge(global, "applied", goal.keys.keys())
}

pub(super) async fn refuse_if_in_file(engine: &Engine, key: &Key) -> Result<()> {
    match engine.ledger.get::<Declaration>(key).await?.as_deref() {
        Some(Declaration { source: Source::File(file), removal: None, .. }) => {
            bail!("{key} is declared by {file} in the bucket; change that file instead")
        }
        _ => Ok(()),
    }
}
