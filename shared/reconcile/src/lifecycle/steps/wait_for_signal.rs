use drover_model::ports::Result;
use drover_spec::lifecycle::Trigger;

use super::{Context, Turn, wait};
use crate::{kinds::autoscaling_group::readiness::Signal, lifecycle::Action, outcome::Stop};

pub(super) fn turn(context: &Context, action: &Action) -> Result<Turn, Stop> {
    let tag = action.trigger().map(Trigger::signal_tag).unwrap_or_default();
    Ok(match Signal::of(context.machine()?, &tag) {
        Signal::Success => Turn::Done,
        Signal::Failure => Turn::Failed(format!("the instance set {tag} to failure")),
        Signal::None => context.unless_running()?.unwrap_or_else(|| wait(format!("waiting for the tag {tag}"))),
    })
}
