use std::path::PathBuf;

use anyhow::Result;
use drover_model::{Declaration, Hint};
use drover_spec::Key;

use super::{Exit, acknowledge};
use crate::args::Global;

pub async fn run(global: &Global, key: Option<Key>, state: Option<PathBuf>) -> Result<Exit> {
    let (engine, caller) = global.operator(state).await?;
    if let Some(key) = key {
        engine.sync(&key, &caller).await?;
        return acknowledge(global, "queued", [&key]);
    }
    engine.sweep_sources().await?;
    let keys: Vec<_> = engine.ledger.by_key::<Declaration>().await?.into_keys().collect();
    engine.ports.queue.resources(keys.iter().cloned().map(Hint::at_once).collect()).await?;
    acknowledge(global, "queued", &keys)
}
