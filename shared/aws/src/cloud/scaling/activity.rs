//! Reading what a group has been doing: its scaling activities and instance refreshes.

use aws_sdk_autoscaling::{Client, types as sdk};
use drover_model::{
    AwsError,
    facts::{Activity, RefreshFacts},
};

use crate::cloud::{
    decode::{Decoded, required, required_time, text},
    request::send,
};

pub async fn last_activity(scaling: &Client, group: &str) -> Result<Option<Activity>, AwsError> {
    let request = scaling.describe_scaling_activities().auto_scaling_group_name(group).max_records(1);
    let newest = send!("DescribeScalingActivities", request).activities.into_iter().flatten().next();
    newest.map(activity).transpose().map_err(|error| error.into_error("DescribeScalingActivities", group))
}

fn activity(activity: sdk::Activity) -> Decoded<Activity> {
    Ok(Activity {
        status: required!(activity.status_code).into(),
        message: text(activity.status_message),
        started: required_time(activity.start_time, "start_time")?,
    })
}

/// AWS keeps six weeks of refreshes, newest first. Only one can be active, so the first page has all that matter.
pub async fn refreshes(scaling: &Client, group: &str) -> Result<Vec<RefreshFacts>, AwsError> {
    let request = scaling.describe_instance_refreshes().auto_scaling_group_name(group).max_records(20);
    let refreshes = send!("DescribeInstanceRefreshes", request).instance_refreshes.unwrap_or_default();
    let refreshes: Decoded<_> = refreshes.into_iter().map(refresh).collect();
    refreshes.map_err(|error| error.into_error("DescribeInstanceRefreshes", group))
}

fn refresh(refresh: sdk::InstanceRefresh) -> Decoded<RefreshFacts> {
    Ok(RefreshFacts {
        id: required!(refresh.instance_refresh_id),
        status: required!(refresh.status).into(),
        reason: text(refresh.status_reason),
        // AWS gives no percentage until the refresh has begun.
        percent: refresh.percentage_complete.unwrap_or(0),
        has_desired_configuration: refresh.desired_configuration.is_some(),
    })
}
