use std::{
    io::{IsTerminal, stdin},
    path::PathBuf,
};

use anyhow::{Result, bail, ensure};
use drover_engine::{Fate, operator::HeldRemoval};
use drover_model::ports::Error;
use drover_spec::Key;

use super::{Exit, acknowledge};
use crate::{args::Global, output};

pub async fn run(global: &Global, key: Option<Key>, yes: bool, state: Option<PathBuf>) -> Result<Exit> {
    let (engine, caller) = global.operator(state).await?;
    if let Some(key) = &key
        && let Some(shown) = engine.waiting_roll(key).await?
    {
        output::progress(output::plain(format!("{key}: {}", shown.message)));
        engine.approve_roll(shown, &caller).await?;
        return acknowledge(global, "approved", [key]);
    }

    let mut held = engine.held_removals().await?;
    held.retain(|removal| key.as_ref().is_none_or(|key| *key == removal.key));
    match (&key, held.is_empty()) {
        (Some(key), true) => bail!("nothing about {key} waits for approval; see `drover status {key}`"),
        (None, true) => output::progress("The brake holds nothing."),
        (_, false) => {}
    }
    held.iter().for_each(show);
    if !held.is_empty() && !yes && stdin().is_terminal() {
        output::progress(format!("Type yes to release {}:", output::count(held.len(), "removal")));
        let answer = stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(answer.trim().eq_ignore_ascii_case("yes"), "nothing was released");
    }

    let mut approved = Vec::new();
    for shown in held {
        let key = shown.key.clone();
        match engine.approve_removal(shown, &caller).await {
            Err(Error::Conflict) => {
                output::warning(format!("{key} has changed since it was shown, and was not released"))
            }
            result => approved.push(result.map(|()| key)?),
        }
    }
    acknowledge(global, "approved", &approved)
}

fn show(HeldRemoval { key, source, fate, .. }: &HeldRemoval) {
    let fate = match fate {
        Fate::Deleted => "will be deleted".into(),
        Fate::Orphaned => "will be let go, and stay in AWS".into(),
        Fate::Unknown(other) => {
            format!("stays while the stored item of {other} can't be read, and may then be deleted")
        }
    };
    output::progress(output::plain(format!("{key}, which has left {source}, {fate}")));
}
