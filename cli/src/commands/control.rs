//! `roll`, `rollback`, `pause` and `resume`.

use anyhow::Result;
use drover_model::Order;
use drover_spec::Duration;

use super::{Exit, acknowledge};
use crate::args::{Global, Subject};

pub async fn order(global: &Global, Subject { key, state }: Subject, order: Order) -> Result<Exit> {
    let (engine, caller) = global.operator(state.state).await?;
    engine.order(&key, order, &caller).await?;
    acknowledge(global, if order == Order::Roll { "rolling" } else { "reverting" }, [&key])
}

pub async fn pause(global: &Global, Subject { key, state }: Subject, length: Option<Duration>) -> Result<Exit> {
    let (engine, caller) = global.operator(state.state).await?;
    engine.pause(&key, length.map(Duration::get), &caller).await?;
    acknowledge(global, "paused", [&key])
}

pub async fn resume(global: &Global, Subject { key, state }: Subject) -> Result<Exit> {
    let (engine, caller) = global.operator(state.state).await?;
    engine.resume(&key, &caller).await?;
    acknowledge(global, "resumed", [&key])
}
