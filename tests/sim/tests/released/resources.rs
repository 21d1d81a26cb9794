//! Upgrades while resources are created or removed, and while messages are queued.

use drover_sim::{key, minutes};
use jiff::SignedDuration;
use serde_json::json;

use crate::{
    fixture::Fixture,
    upgrade::{GROUP, Turnover, Upgrade, with_and_without_messages},
};

/// For that long, reads show the cloud without the fixture's last call. So only the store knows of that call.
fn hide_last_call(upgrade: &Upgrade, name: &str, length: SignedDuration) {
    let region = Fixture::read(name).without_last_call().restore().state().region.clone();
    let mut state = upgrade.sim.state();
    let until = state.now + length;
    state.past.push_back((until, region));
    state.faults.stale_read = 1.0;
}

/// The instance stays hidden for longer than the five minutes that the engine waits for AWS to show it.
#[test]
fn a_create_whose_reply_was_lost_is_retried_with_the_same_client_token() {
    with_and_without_messages("lost-reply", |mut upgrade| {
        hide_last_call(&upgrade, "lost-reply", minutes(8));
        upgrade.run_minutes(15);
        assert_eq!(upgrade.calls(), json!({}));
        assert!(upgrade.sim.take_actions().contains(&"RunInstances".into()), "the create was never retried");
        assert_eq!(upgrade.turnover(), Turnover { launched: 0, terminated: 0 });
        upgrade.assert_all_ready();
    });
}

#[test]
fn a_create_that_takes_no_client_token_is_not_repeated_while_aws_may_be_behind() {
    with_and_without_messages("lost-reply-without-token", |mut upgrade| {
        hide_last_call(&upgrade, "lost-reply-without-token", minutes(3));
        upgrade.run_minutes(15);
        assert_eq!(upgrade.calls(), json!({}));
        upgrade.assert_all_ready();
    });
}

/// `web.yaml` was removed two minutes ago, and the grace period is five.
#[test]
fn a_pending_removal_waits_out_the_rest_of_its_grace_period() {
    with_and_without_messages("pending-removal", |mut upgrade| {
        upgrade.run_minutes(2);
        assert_eq!(upgrade.calls(), json!({}));

        upgrade.run_minutes(15);
        let deletion = json!({"UpdateAutoScalingGroup": 1, "DeleteAutoScalingGroup": 1, "DeleteLaunchTemplate": 1});
        assert_eq!(upgrade.calls(), deletion);
        assert_eq!(upgrade.turnover(), Turnover { launched: 0, terminated: 2 });
        assert!(upgrade.phase(GROUP).is_null() && upgrade.phase("LaunchTemplate/web").is_null());
        assert_eq!(upgrade.phase("LaunchTemplate/other"), "Ready");
    });
}

/// The example network is settled. Of its group's six companions, AWS has throttled the policy and the schedule.
#[test]
fn a_network_is_left_alone_and_only_the_missing_companions_are_created() {
    with_and_without_messages("network-and-companions", |mut upgrade| {
        upgrade.run_minutes(10);
        upgrade.sim.sync();
        upgrade.run_minutes(2);
        assert_eq!(upgrade.calls(), json!({"PutScalingPolicy": 1, "PutScheduledUpdateGroupAction": 1}));
        assert_eq!(upgrade.turnover(), Turnover { launched: 0, terminated: 0 });
        upgrade.assert_all_ready();
    });
}

/// The sweep is off, so each effect comes from one message alone.
#[test]
fn a_queued_message_of_each_type_does_its_work() {
    let mut upgrade = Upgrade::new(Fixture::read("messages"));
    upgrade.run_minutes(3);
    for (group, message) in [("edited", "work"), ("announced", "group event"), ("swept", "sweep")] {
        assert_eq!(upgrade.sim.group(group)["DefaultCooldown"], 60, "the {message} message repaired no drift");
    }
    for (group, message) in [("sleeping", "lifecycle"), ("launching", "hook event")] {
        let instance = &upgrade.sim.group(group)["Instances"][0];
        assert_eq!(instance["LifecycleState"], "InService", "the {message} message ran no step");
    }
    assert_eq!(upgrade.phase("LaunchTemplate/new"), "Ready", "the ingest message declared nothing");
    let deleted = upgrade.status("LaunchTemplate/deleted").to_string();
    assert!(deleted.contains("RemovalPending"), "the deleted item message began no removal");
    let history = upgrade.sim.with(async |engine| engine.ledger.history(&key("AutoscalingGroup/edited")).await);
    assert!(json!(history.unwrap()).to_string().contains("user/pat"), "the work message lost its actor");

    upgrade.run_minutes(7);
    assert!(upgrade.phase("LaunchTemplate/old").is_null(), "the poll message ended no grace period");
    let calls = json!({
        "UpdateAutoScalingGroup": 3, "CompleteLifecycleAction": 2, "CreateLaunchTemplate": 1, "DeleteLaunchTemplate": 2,
    });
    assert_eq!(upgrade.calls(), calls);
}
