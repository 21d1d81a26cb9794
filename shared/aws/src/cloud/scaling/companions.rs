//! Reading what lives inside a group: hooks, policies, schedules and notifications.

use aws_sdk_autoscaling::{Client, types as sdk};
use drover_model::{
    AwsError,
    facts::NotificationFacts,
    reads::{ItemAddress, Query, Row},
};
use drover_spec::kinds::{LifecycleHook, Policy, Schedule, lifecycle_hook::HookSettings};

use super::group::group_names;
use crate::cloud::{
    decode::{Decoded, decode_each, optional, required, text},
    request::{list, send},
};

pub async fn hooks(scaling: &Client, query: &Query) -> Result<Vec<Row>, AwsError> {
    let request = scaling.describe_lifecycle_hooks().set_auto_scaling_group_name(query.values.first().cloned());
    let hooks = send!("DescribeLifecycleHooks", request).lifecycle_hooks.unwrap_or_default();
    decode_each!("DescribeLifecycleHooks", hooks, auto_scaling_group_name => hook_row)
}

fn hook_row(group: String, it: sdk::LifecycleHook) -> Decoded<Row> {
    let address = ItemAddress::new(group, required!(it.lifecycle_hook_name));
    let settings = HookSettings {
        lifecycle_transition: it.lifecycle_transition,
        default_result: it.default_result,
        heartbeat_timeout: it.heartbeat_timeout,
        notification_metadata: it.notification_metadata,
        notification_target_arn: it.notification_target_arn,
        role_arn: it.role_arn,
    };
    Ok(address.row(&LifecycleHook { autoscaling_group_name: it.auto_scaling_group_name, settings }))
}

pub async fn policies(scaling: &Client, query: &Query) -> Result<Vec<Row>, AwsError> {
    let request = scaling.describe_policies().set_auto_scaling_group_name(query.values.first().cloned());
    Ok(list!("DescribePolicies", request.max_records(50), auto_scaling_group_name => policy_row))
}

fn policy_row(group: String, policy: sdk::ScalingPolicy) -> Decoded<Row> {
    let (address, arn) = (ItemAddress::new(group, required!(policy.policy_name)), text(policy.policy_arn()));
    let fields = policy_fields(policy).map_err(|error| error.in_item(&address.item))?;
    Ok(Row { arn, ..address.row(&fields) })
}

fn policy_fields(it: sdk::ScalingPolicy) -> Decoded<Policy> {
    Ok(Policy {
        autoscaling_group_name: it.auto_scaling_group_name,
        policy_type: it.policy_type,
        enabled: it.enabled,
        adjustment_type: it.adjustment_type,
        scaling_adjustment: it.scaling_adjustment,
        min_adjustment_magnitude: it.min_adjustment_magnitude,
        cooldown: it.cooldown,
        estimated_instance_warmup: it.estimated_instance_warmup,
        metric_aggregation_type: it.metric_aggregation_type,
        step_adjustment: optional!(it.step_adjustments),
        target_tracking_configuration: optional!(it.target_tracking_configuration),
        predictive_scaling_configuration: optional!(it.predictive_scaling_configuration),
    })
}

pub async fn schedules(scaling: &Client, query: &Query) -> Result<Vec<Row>, AwsError> {
    let request = scaling.describe_scheduled_actions().set_auto_scaling_group_name(query.values.first().cloned());
    Ok(list!("DescribeScheduledActions", request.max_records(100), auto_scaling_group_name => schedule_row))
}

fn schedule_row(group: String, schedule: sdk::ScheduledUpdateGroupAction) -> Decoded<Row> {
    let address = ItemAddress::new(group, required!(schedule.scheduled_action_name));
    let arn = text(schedule.scheduled_action_arn());
    let fields = schedule_fields(schedule).map_err(|error| error.in_item(&address.item))?;
    Ok(Row { arn, ..address.row(&fields) })
}

fn schedule_fields(it: sdk::ScheduledUpdateGroupAction) -> Decoded<Schedule> {
    Ok(Schedule {
        autoscaling_group_name: it.auto_scaling_group_name,
        min_size: it.min_size,
        max_size: it.max_size,
        desired_capacity: it.desired_capacity,
        recurrence: it.recurrence,
        time_zone: it.time_zone,
        start_time: optional!(it.start_time),
        end_time: optional!(it.end_time),
    })
}

pub async fn notifications(scaling: &Client, query: &Query) -> Result<Vec<Row<NotificationFacts>>, AwsError> {
    let request = scaling
        .describe_notification_configurations()
        .set_auto_scaling_group_names(group_names(query))
        .max_records(100);
    Ok(list!("DescribeNotificationConfigurations", request, auto_scaling_group_name => notification_row))
}

fn notification_row(group: String, it: sdk::NotificationConfiguration) -> Decoded<Row<NotificationFacts>> {
    let facts = NotificationFacts { notification_type: required!(it.notification_type) };
    Ok(ItemAddress::new(group, required!(it.topic_arn)).row(&()).with_facts(facts))
}
