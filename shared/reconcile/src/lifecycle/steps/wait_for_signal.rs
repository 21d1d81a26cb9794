use drover_model::{facts::Signal, ports::Result};
use drover_spec::lifecycle::Trigger;

use super::{Context, Turn, wait};
use crate::{lifecycle::Action, outcome::Stop};

pub(super) fn turn(context: &Context, action: &Action) -> Result<Turn, Stop> {
    let trigger = action.trigger().unwrap_or(Trigger::Launch);
    let tag = trigger.signal_tag();
    Ok(match Signal::of(context.machine()?, trigger) {
        Signal::Success => Turn::Done,
        Signal::Failure => Turn::Failed(format!("the instance set {tag} to failure")),
        Signal::None => context.unless_running()?.unwrap_or_else(|| wait(format!("waiting for the tag {tag}"))),
    })
}
