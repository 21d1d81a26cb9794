use std::{
    io::{IsTerminal, stdin},
    path::PathBuf,
};

use anyhow::{Result, bail, ensure};
use drover_model::{Declaration, Order, RemovalStage, ports::Error};
use drover_spec::Key;

use super::{Exit, acknowledge};
use crate::{args::Global, output};

pub async fn run(global: &Global, key: Option<Key>, yes: bool, state: Option<PathBuf>) -> Result<Exit> {
    let (engine, caller) = global.operator(state).await?;
    if let Some(key) = &key
        && let Some((shown, Some(record))) = engine.ledger.resource(key).await?
        && let Some(message) = record.awaited_approval().filter(|_| record.about == shown.version)
    {
        output::progress(output::plain(format!("{key}: {message}")));
        engine.order_roll(shown, Order::Approve, &caller).await?;
        return acknowledge(global, "approved", [key]);
    }

    let all = engine.ledger.by_key::<Declaration>().await?;
    let mut held = all.clone();
    held.retain(|each, it| {
        it.removal_stage() == Some(RemovalStage::Held) && key.as_ref().is_none_or(|key| key == each)
    });
    match (&key, held.is_empty()) {
        (Some(key), true) => bail!("nothing about {key} waits for approval; see `drover status {key}`"),
        (None, true) => output::progress("The brake holds nothing."),
        (_, false) => {}
    }

    for (key, declaration) in &held {
        let heirs = engine.heirs(&all, declaration, engine.ledger.get(key).await?.as_deref()).await?;
        let fate = if declaration.keeps() || !heirs.is_empty() {
            "will be let go, and stay in AWS"
        } else {
            "will be deleted"
        };
        output::progress(output::plain(format!("{key}, which has left {}, {fate}", declaration.source)));
    }
    if !held.is_empty() && !yes && stdin().is_terminal() {
        output::progress(format!("Type yes to release {}:", output::count(held.len(), "removal")));
        let answer = stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(answer.trim().eq_ignore_ascii_case("yes"), "nothing was released");
    }

    let mut approved = Vec::new();
    for (key, shown) in held {
        match engine.approve(shown, &caller).await {
            Err(Error::Conflict) => {
                output::warning(format!("{key} has changed since it was shown, and was not released"))
            }
            result => approved.push(result.map(|()| key)?),
        }
    }
    acknowledge(global, "approved", &approved)
}
