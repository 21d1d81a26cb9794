//! Waiting for the instance to report, in a tag, that it has succeeded or failed.

use drover_model::facts::Signal;
use drover_spec::lifecycle::Trigger;

use super::{StepContext, StepStatus};
use crate::{lifecycle::LifecycleAction, plan::Stop};

pub(super) fn check(cx: &StepContext, action: &LifecycleAction) -> Result<StepStatus, Stop> {
    let trigger = action.trigger().unwrap_or(Trigger::Launch);
    let tag = trigger.signal_tag();
    Ok(match Signal::of(cx.ec2_instance()?.map(|row| &row.tags), trigger) {
        Signal::Success => StepStatus::Done,
        Signal::Failure => StepStatus::Failed(format!("the instance set {tag} to failure")),
        Signal::None => cx.fail_if_down()?.unwrap_or_else(|| StepStatus::waiting(format!("waiting for the tag {tag}"))),
    })
}
