use std::path::PathBuf;

use anyhow::Result;

use drover_spec::Key;

use super::{Exit, acknowledge};
use crate::args::Global;

pub async fn run(global: &Global, key: Option<Key>, state: Option<PathBuf>) -> Result<Exit> {
    let (engine, caller) = global.operator(state).await?;
    if let Some(key) = key {
        engine.sync(&key, &caller).await?;
        return acknowledge(global, "queued", [&key]);
    }
    acknowledge(global, "queued", &engine.sync_all().await?)
}
