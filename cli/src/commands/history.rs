use std::path::PathBuf;

use anyhow::Result;
use console::style;
use drover_engine::{ledger::Note, operator};
use drover_spec::Key;

use super::Exit;
use crate::{
    args::{Format, Global},
    output::{self, plain},
};

pub async fn run(global: &Global, key: &Key, state: Option<PathBuf>) -> Result<Exit> {
    let ledger = global.ledger(state.as_deref()).await?;
    let notes = operator::history(&ledger, key).await?;
    if global.output == Format::Json {
        output::json(&notes);
        return Ok(Exit::Done);
    }
    for Note { time, by, what, changes } in notes {
        let what = output::lines(&what).collect::<Vec<_>>().join("\n");
        output::result(format!("{}  {}: {what}", style(format!("{time:.0}")).dim(), style(plain(by)).bold()));
        output::changes(&changes).iter().for_each(|line| output::result(format!("    {line}")));
    }
    Ok(Exit::Done)
}
