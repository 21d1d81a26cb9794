//! Reading what lives inside a group: hooks, policies, schedules and notifications.

use aws_sdk_autoscaling::{Client, types as sdk};
use drover_model::{
    AwsError,
    facts::NotificationFacts,
    reads::{Address, Query, Row},
};
use drover_spec::{
    Time,
    kinds::{LifecycleHook, Policy, Schedule, lifecycle_hook::HookSettings},
};
use serde::Serialize;

use super::group::group_names;
use crate::cloud::{
    convert::Convert,
    request::{list, send, text},
};

fn companion(group: &Option<String>, item: Option<String>, arn: Option<String>, fields: &impl Serialize) -> Row {
    Row { arn: text(arn), ..Address { group: text(group.as_ref()), item: text(item) }.row(fields) }
}

pub async fn hooks(scaling: &Client, query: &Query) -> Result<Vec<Row>, AwsError> {
    let row = |it: sdk::LifecycleHook| {
        let settings = HookSettings {
            lifecycle_transition: it.lifecycle_transition,
            default_result: it.default_result,
            heartbeat_timeout: it.heartbeat_timeout,
            notification_metadata: it.notification_metadata,
            notification_target_arn: it.notification_target_arn,
            role_arn: it.role_arn,
        };
        let fields = LifecycleHook { autoscaling_group_name: it.auto_scaling_group_name, settings };
        companion(&fields.autoscaling_group_name, it.lifecycle_hook_name, None, &fields)
    };
    let request = scaling.describe_lifecycle_hooks().set_auto_scaling_group_name(query.values.first().cloned());
    Ok(send!("DescribeLifecycleHooks", request).lifecycle_hooks.into_iter().flatten().map(row).collect())
}

pub async fn policies(scaling: &Client, query: &Query) -> Result<Vec<Row>, AwsError> {
    let row = |it: sdk::ScalingPolicy| {
        let fields = Policy {
            autoscaling_group_name: it.auto_scaling_group_name,
            policy_type: it.policy_type,
            enabled: it.enabled,
            adjustment_type: it.adjustment_type,
            scaling_adjustment: it.scaling_adjustment,
            min_adjustment_magnitude: it.min_adjustment_magnitude,
            cooldown: it.cooldown,
            estimated_instance_warmup: it.estimated_instance_warmup,
            metric_aggregation_type: it.metric_aggregation_type,
            step_adjustment: it.step_adjustments.convert(),
            target_tracking_configuration: it.target_tracking_configuration.convert(),
            predictive_scaling_configuration: it.predictive_scaling_configuration.convert(),
        };
        companion(&fields.autoscaling_group_name, it.policy_name, it.policy_arn, &fields)
    };
    let request =
        scaling.describe_policies().set_auto_scaling_group_name(query.values.first().cloned()).max_records(50);
    Ok(list!("DescribePolicies", request).into_iter().map(row).collect())
}

pub async fn schedules(scaling: &Client, query: &Query) -> Result<Vec<Row>, AwsError> {
    let row = |it: sdk::ScheduledUpdateGroupAction| {
        let [start_time, end_time]: [Option<Time>; 2] = [it.start_time, it.end_time].map(Convert::convert);
        let fields = Schedule {
            autoscaling_group_name: it.auto_scaling_group_name,
            min_size: it.min_size,
            max_size: it.max_size,
            desired_capacity: it.desired_capacity,
            recurrence: it.recurrence,
            time_zone: it.time_zone,
            start_time,
            end_time,
        };
        companion(&fields.autoscaling_group_name, it.scheduled_action_name, it.scheduled_action_arn, &fields)
    };
    let request = scaling
        .describe_scheduled_actions()
        .set_auto_scaling_group_name(query.values.first().cloned())
        .max_records(100);
    Ok(list!("DescribeScheduledActions", request).into_iter().map(row).collect())
}

pub async fn notifications(scaling: &Client, query: &Query) -> Result<Vec<Row<NotificationFacts>>, AwsError> {
    let request = scaling
        .describe_notification_configurations()
        .set_auto_scaling_group_names(group_names(query))
        .max_records(100);
    let row = |it: sdk::NotificationConfiguration| {
        companion(&it.auto_scaling_group_name, it.topic_arn, None, &())
            .with_facts(NotificationFacts { notification_type: text(it.notification_type) })
    };
    Ok(list!("DescribeNotificationConfigurations", request).into_iter().map(row).collect())
}
