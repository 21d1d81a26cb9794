use anyhow::{Context, Result, bail, ensure};
use drover_model::{Declaration, Source};
use drover_reconcile::ledger::Reading;
use drover_spec::Key;

use super::{
    Exit, acknowledge,
    apply::refuse_if_in_file,
    wait::{Goal, follow},
};
use crate::{
    args::{Follow, Global},
    connect::Stack,
    output,
};

pub async fn run(global: &Global, keys: Vec<Key>, options: &Follow) -> Result<Exit> {
    let Stack { engine, table, caller } = global.stack().await?;
    let (readings, mut texts) = (engine.ledger.list::<Reading>().await?, Vec::new());
    for key in &keys {
        refuse_if_in_file(&engine, key).await?;
        if let Some(file) = readings.iter().find(|it| matches!(it.source, Source::File(_)) && it.mentions.contains(key))
        {
            bail!(
                "the rejected file {} declares {key} too; take it out of that first, or hand it over by \
                 deleting only its table item",
                file.source
            );
        }
        let text = table.spec(&key.to_string()).await?;
        ensure!(text.is_some() || engine.ledger.get::<Declaration>(key).await?.is_some(), "{key} is not declared");
        texts.push(text.unwrap_or_default());
    }
    for (key, last_written) in keys.iter().zip(texts) {
        engine.heed(&last_written).await?;
        table.delete_spec(&key.to_string()).await?;
        if engine.ledger.get::<Declaration>(key).await?.is_some_and(|it| it.keeps()) {
            output::warning(format!("{key} stays in AWS, as its manifest asks; drover only lets go of it"));
        }
        let later = || format!("the item of {key} is deleted, but {key} goes only after the grace period");
        engine.delete(key, &caller).await.with_context(later)?;
    }
    if options.wait {
        let goal = Goal { keys: keys.into_iter().map(|key| (key, None)).collect(), ..Goal::default() };
        return follow(global, &engine, goal, options.timeout).await;
    }
    acknowledge(global, "deleting", &keys)
}
