//! Reading what a group has been doing: its scaling activities and instance refreshes.

use aws_sdk_autoscaling::{Client, types as sdk};
use drover_model::{
    AwsError,
    facts::{Activity, RefreshFacts},
};

use crate::cloud::request::{send, text};

pub async fn last_activity(scaling: &Client, group: &str) -> Result<Option<Activity>, AwsError> {
    let request = scaling.describe_scaling_activities().auto_scaling_group_name(group).max_records(1);
    let activity = |it: sdk::Activity| {
        let started =
            it.start_time.and_then(|time| jiff::Timestamp::from_nanosecond(time.as_nanos()).ok()).unwrap_or_default();
        Activity { status: text(it.status_code).into(), message: text(it.status_message), started }
    };
    Ok(send!("DescribeScalingActivities", request).activities.into_iter().flatten().next().map(activity))
}

/// AWS keeps six weeks of refreshes, newest first. Only one can be active, so the first page has all that matter.
pub async fn refreshes(scaling: &Client, group: &str) -> Result<Vec<RefreshFacts>, AwsError> {
    let refresh = |it: sdk::InstanceRefresh| RefreshFacts {
        id: text(it.instance_refresh_id),
        status: text(it.status).into(),
        reason: text(it.status_reason),
        percent: it.percentage_complete.unwrap_or_default(),
        has_desired_configuration: it.desired_configuration.is_some(),
    };
    let request = scaling.describe_instance_refreshes().auto_scaling_group_name(group).max_records(20);
    Ok(send!("DescribeInstanceRefreshes", request).instance_refreshes.into_iter().flatten().map(refresh).collect())
}
