//! Lifecycle actions. A request names the instance, since only an event has the action's token, and events get lost.

use aws_sdk_autoscaling::Client;
use drover_model::{AwsError, calls::Reply};

use crate::cloud::request::send;

pub async fn heartbeat(scaling: &Client, group: String, hook: String, instance: String) -> Result<Reply, AwsError> {
    let request = scaling.record_lifecycle_action_heartbeat().auto_scaling_group_name(group).lifecycle_hook_name(hook);
    send!("RecordLifecycleActionHeartbeat", request.instance_id(instance));
    Ok(Reply::default())
}

pub async fn complete(
    scaling: &Client,
    group: String,
    hook: String,
    instance: String,
    result: String,
) -> Result<Reply, AwsError> {
    let request = scaling.complete_lifecycle_action().auto_scaling_group_name(group).lifecycle_hook_name(hook);
    send!("CompleteLifecycleAction", request.instance_id(instance).lifecycle_action_result(result));
    Ok(Reply::default())
}
