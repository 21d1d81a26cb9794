//! An invocation can't be looked up. An invocation whose answer was lost is made again, with the same idempotency key.

use drover_model::calls::LifecycleCall;
use drover_spec::lifecycle::InvokeFunction;
use serde_json::json;

use super::{StepContext, StepStatus};
use crate::lifecycle::LifecycleAction;

pub(super) fn check(step: &InvokeFunction, cx: &StepContext, action: &LifecycleAction) -> StepStatus {
    if action.is_call_accepted() {
        return StepStatus::Done;
    }
    let mut payload = step.payload.clone().unwrap_or_default();
    let about = json!({
        "idempotencyKey": action.token(), "trigger": action.trigger(), "instanceId": action.instance,
        "autoScalingGroupName": cx.group.name, "availabilityZone": cx.instance.zone,
        "key": cx.group.key, "claimed": action.progress.claimed, "pairs": action.progress.pairs,
    });
    payload.insert("drover".into(), about);
    StepStatus::call(LifecycleCall::Invoke { function: step.name.clone(), payload: payload.into() })
}
