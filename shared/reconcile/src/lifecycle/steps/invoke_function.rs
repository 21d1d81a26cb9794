//! An invocation can't be looked up. One whose answer was lost is made again, with the same idempotency key.

use drover_model::calls::LifecycleCall;
use drover_spec::lifecycle::InvokeFunction;
use serde_json::json;

use super::{Context, Turn, call};
use crate::lifecycle::Action;

pub(super) fn turn(step: &InvokeFunction, context: &Context, action: &Action) -> Turn {
    if action.is_accepted() {
        return Turn::Done;
    }
    let mut payload = step.payload.clone().unwrap_or_default();
    let about = json!({
        "idempotencyKey": action.token(), "trigger": action.trigger(), "instanceId": action.instance,
        "autoScalingGroupName": context.post.name, "availabilityZone": context.instance.zone,
        "key": context.post.key, "claimed": action.claimed, "pairs": action.pairs,
    });
    payload.insert("drover".into(), about);
    call(LifecycleCall::Invoke { function: step.name.clone(), payload: payload.into() })
}
