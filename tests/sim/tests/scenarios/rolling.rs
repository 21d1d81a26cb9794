use drover_model::{EventType, Order, Phase, RollStage, calls::Call, reads::Part};
use drover_sim::{key, scaling::Tuning, seconds};
use drover_spec::{TagValue, tree};

use super::*;

const TERMINATE: &str = "TerminateInstanceInAutoScalingGroup";

/// A fleet of four that rolls on signals, with `spec` laid over its group.
pub fn rolled(image: &str, spec: Value) -> String {
    let base = json!({"forProvider": {"minSize": 4, "maxSize": 4}, "rollout": {"waitForSignals": true}});
    fleet(json!({"forProvider": {"imageId": image}}), manifest("", "", base, spec)["spec"].take())
}

pub fn weighted(image: &str, weights: &[u8], size: u8, rollout: Value) -> String {
    let overrides: Value =
        weights.iter().map(|it| json!({"instanceType": format!("m5.w{it}"), "weightedCapacity": it})).collect();
    let policy = json!({
        "instancesDistribution": {"onDemandAllocationStrategy": "lowest-price"},
        "launchTemplate": {"launchTemplateSpecification": {"launchTemplateIdRef": {"name": "web"}}, "override": overrides},
    });
    let fields = json!({"minSize": size, "maxSize": size, "launchTemplate": null, "mixedInstancesPolicy": policy});
    rolled(image, json!({"forProvider": fields, "rollout": rollout}))
}

pub fn settled(text: &str) -> Sim {
    let mut sim = running(text);
    sim.state().region.scaling.tuning = Tuning::LIKELY;
    sim.run_for(minutes(4));
    sim.state().events.clear();
    sim
}

pub fn instances(sim: &Sim) -> Vec<Value> {
    sim.group("web")["Instances"].as_array().unwrap().clone()
}

pub fn ids(sim: &Sim) -> Vec<String> {
    instances(sim).iter().map(|it| it["InstanceId"].as_str().unwrap().into()).collect()
}

pub fn images(sim: &Sim) -> Vec<String> {
    ids(sim).iter().map(|id| sim.state().region.ec2.fields(id)["ami"].as_str().unwrap().into()).collect()
}

pub fn sizes(sim: &Sim) -> Value {
    let group = sim.group("web");
    json!([group["MinSize"], group["DesiredCapacity"], group["MaxSize"], group["SuspendedProcesses"]])
}

pub fn is_suspended(sim: &Sim, process: &str) -> bool {
    sim.group("web")["SuspendedProcesses"].as_array().unwrap().iter().any(|it| it["ProcessName"] == process)
}

/// Runs for that long. Gives the fewest units that were ever ready, and how many instances came.
pub fn watch(sim: &mut Sim, length: i64) -> (i64, usize) {
    let (before, mut seen, mut fewest) = (ids(sim).len(), std::collections::BTreeSet::from_iter(ids(sim)), i64::MAX);
    for _ in 0..length * 12 {
        sim.run_for(seconds(5));
        seen.extend(ids(sim));
        let has_signalled = |it: &Value| {
            sim.state().region.ec2.tag(it["InstanceId"].as_str().unwrap(), "drover:signal").as_deref()
                == Some("success")
        };
        let ready = instances(sim).into_iter().filter(|it| it["LifecycleState"] == "InService" && has_signalled(it));
        fewest = fewest.min(ready.map(|it| it["WeightedCapacity"].as_str().map_or(1, |it| it.parse().unwrap())).sum());
    }
    (fewest, seen.len() - before)
}

pub fn order(sim: &Sim, order: Order) {
    sim.with(async |engine| engine.order(&key(GROUP), order, "a test").await).unwrap();
}

pub fn reason(sim: &Sim) -> (Reason, String) {
    let record = sim.record(GROUP).unwrap();
    record.status.headline().map(|it| (it.reason, it.message.clone())).unwrap()
}

/// Uploads a new image, and runs until its first instance is on its way.
pub fn begin(sim: &mut Sim, text: &str) {
    sim.upload("web.yaml", text);
    sim.run_for(seconds(20));
    assert_eq!(reason(sim).0, Reason::Rolling);
}

pub fn on_group(sim: &Sim, action: &str, request: Value) {
    sim.scale_by_hand(action, tree::merge(&request, &json!({"AutoScalingGroupName": "web"}))).unwrap();
}

pub fn signal(sim: &Sim, id: &str, value: &str) {
    sim.by_hand(Call::CreateTags {
        id: id.into(),
        tags: [("drover:signal".into(), TagValue::Plain(value.into()))].into(),
    })
    .unwrap();
}

#[test]
fn twelve_units_stay_ready_whatever_the_weights_and_no_instance_is_launched_in_vain() {
    let mut sim = settled(&weighted("ami-1", &[1], 12, json!({})));
    for (image, weights, launches) in
        [("ami-1", &[2][..], 6), ("ami-1", &[1], 12), ("ami-2", &[4], 3), ("ami-3", &[1], 12)]
    {
        sim.upload("web.yaml", &weighted(image, weights, 12, json!({})));
        assert_eq!(watch(&mut sim, 12), (12, launches), "{weights:?}");
        assert_eq!(
            (sizes(&sim), sim.phase(GROUP), ids(&sim).len()),
            (json!([12, 12, 12, []]), Some(Phase::Ready), launches)
        );
    }
    sim.upload("web.yaml", &weighted("ami-4", &[1, 2, 4], 12, json!({})));
    assert_eq!((watch(&mut sim, 12).0, sizes(&sim)), (12, json!([12, 12, 12, []])));
    assert!(images(&sim).iter().all(|image| image == "ami-4"));
}

#[test]
fn a_roll_takes_few_calls_a_batch_acts_on_a_signal_in_ten_seconds_and_tells_of_itself() {
    let mut sim = settled(&rolled("ami-1", json!({})));
    let text = rolled("ami-silent", json!({}));
    let replaces = preview(&sim, &text).remove(1).replaces.unwrap();
    assert_eq!((replaces.instances, replaces.batches, replaces.needs_approval), (ids(&sim), Some(4), false));

    begin(&mut sim, &text);
    sim.take_actions();
    for batch in 0..4 {
        sim.run_for(minutes(3));
        sim.take_actions();
        signal(&sim, ids(&sim).last().unwrap(), "success");
        sim.run_for(seconds(10));
        let mut calls = sim.take_actions();
        calls.retain(|call| call != "CreateOrUpdateTags");
        let last_batch = ["SuspendProcesses", TERMINATE, "UpdateAutoScalingGroup", "ResumeProcesses"];
        assert_eq!(calls, if batch < 3 { &[TERMINATE][..] } else { &last_batch });
    }
    assert_eq!(much_later(&mut sim), ["ResumeProcesses", "CreateOrUpdateTags", "DeleteTags"]);
    assert!(sim.durations.iter().all(|it| *it < seconds(5)));
    let told: Vec<_> = sim.state().events.iter().filter(|it| it.key.to_string() == GROUP).map(|it| it.r#type).collect();
    assert_eq!(told, [EventType::RollStarted, EventType::Roll(RollStage::Succeeded), EventType::Ready]);
}

#[test]
fn a_bad_image_leaves_the_old_instances_goes_back_and_is_not_tried_again() {
    for (image, cause) in [
        ("ami-silent", "sent no signal in 10m"),
        ("ami-failing", "signalled failure"),
        ("ami-denied", "Not authorized"),
    ] {
        let mut sim = settled(&rolled("ami-1", json!({})));
        let old = ids(&sim);
        sim.upload("web.yaml", &rolled(image, json!({})));
        assert_eq!((watch(&mut sim, 15).0, ids(&sim), sizes(&sim)), (4, old.clone(), json!([4, 4, 4, []])), "{image}");
        assert_eq!(
            (&sim.group("web")["LaunchTemplate"]["Version"], sim.phase(GROUP)),
            (&json!("1"), Some(Phase::Blocked))
        );
        assert!(reason(&sim).0 == Reason::RolledBack && reason(&sim).1.contains(cause), "{:?}", reason(&sim));
        sim.take_actions();
        assert_eq!(much_later(&mut sim), NOTHING);

        let edited = rolled(image, json!({"forProvider": {"defaultCooldown": 5}}));
        assert_eq!((push(&mut sim, &edited), ids(&sim)), (vec!["UpdateAutoScalingGroup".into()], old));
        assert_eq!(preview(&sim, &rolled("ami-3", json!({}))).remove(1).replaces.unwrap().instances.len(), 4);
        sim.upload("web.yaml", &rolled("ami-3", json!({})));
        much_later(&mut sim);
        assert_eq!((images(&sim), sim.phase(GROUP)), (vec!["ami-3".into(); 4], Some(Phase::Ready)));
    }
}

#[test]
fn held_settings_are_tried_again_on_request_and_a_pause_on_failure_waits_for_a_person() {
    let mut sim = settled(&rolled("ami-1", json!({})));
    sim.state().region.ec2.launch_failure = Some("Not authorized for images".into());
    push(&mut sim, &rolled("ami-2", json!({})));
    assert_eq!(reason(&sim).0, Reason::RolledBack);
    sim.upload("web.yaml", &rolled("ami-2", json!({"rollout": {"onFailure": "Pause"}})));
    sim.run_for(minutes(1));
    order(&sim, Order::Roll);
    much_later(&mut sim);
    assert_eq!(
        (reason(&sim).0, sim.phase(GROUP), images(&sim)),
        (Reason::RollPaused, Some(Phase::Held), vec!["ami-1".into(); 4])
    );
    sim.state().region.ec2.launch_failure = None;
    sim.with(async |engine| engine.resume(&key(GROUP), "a test").await).unwrap();
    much_later(&mut sim);
    assert_eq!(images(&sim), ["ami-2"; 4]);
}

#[test]
fn a_rollback_holds_the_old_image_to_its_own_rules_and_pauses_if_it_fails_too() {
    let unsignalled = json!({"rollout": {"waitForSignals": false}});
    let mut sim = settled(&rolled("ami-silent", unsignalled));
    sim.upload("web.yaml", &rolled("ami-2", json!({"rollout": {"checkpoints": [50]}})));
    much_later(&mut sim);
    sim.state().region.ec2.launch_failure = Some("Not authorized for images".into());
    order(&sim, Order::Rollback);
    much_later(&mut sim);
    assert!(reason(&sim).1.starts_with("going back failed too"), "{:?}", reason(&sim));
    sim.state().region.ec2.launch_failure = None;
    order(&sim, Order::Approve);
    much_later(&mut sim);
    assert_eq!((images(&sim), reason(&sim).0), (vec!["ami-silent".into(); 4], Reason::RolledBack));
}

#[test]
fn tolerated_failures_are_replaced_and_one_too_many_fails_the_roll() {
    for (failures, image) in [(1, "ami-silent"), (2, "ami-1")] {
        let spec = json!({"rollout": {"minSuccessPercent": 75}});
        let mut sim = settled(&rolled("ami-1", spec.clone()));
        begin(&mut sim, &rolled("ami-silent", spec));
        for round in 0..8 {
            signal(&sim, ids(&sim).last().unwrap(), if round < failures { "failure" } else { "success" });
            assert_eq!(watch(&mut sim, 2).0, 4);
        }
        assert_eq!(images(&sim), [image; 4]);
    }
}

#[test]
fn a_scaler_sets_a_new_base_mid_roll_up_to_the_original_maximum() {
    for (scaled, base) in [(7, 6), (2, 2)] {
        let spec = json!({"initProvider": {"desiredCapacity": 4}, "forProvider": {"minSize": 1, "maxSize": 6}, "rollout": {"maxSurge": 4}});
        let mut sim = settled(&rolled("ami-1", spec.clone()));
        begin(&mut sim, &rolled("ami-2", spec));
        // As a scheduled action does. The roll has raised the minimum.
        on_group(&sim, "UpdateAutoScalingGroup", json!({"MinSize": 1, "DesiredCapacity": scaled}));
        much_later(&mut sim);
        assert_eq!((sizes(&sim), images(&sim)), (json!([1, base, 6, []]), vec!["ami-2".into(); base]));
    }
}

#[test]
fn an_edit_of_the_sizes_mid_roll_takes_no_ready_capacity_away() {
    let sized = |image, size: u8| {
        rolled(
            image,
            json!({"forProvider": {"minSize": 0, "desiredCapacity": size, "maxSize": size}, "rollout": {"maxSurge": 3}}),
        )
    };
    let mut sim = settled(&sized("ami-1", 4));
    begin(&mut sim, &sized("ami-2", 4));
    sim.upload("web.yaml", &sized("ami-2", 5));
    assert_eq!((watch(&mut sim, 10).0, sizes(&sim), images(&sim)), (4, json!([0, 5, 5, []]), vec!["ami-2".into(); 5]));
}

#[test]
fn an_empty_group_only_gets_the_new_version() {
    let empty = |image| rolled(image, json!({"forProvider": {"minSize": 0}}));
    let mut sim = settled(&empty("ami-1"));
    assert_eq!(push(&mut sim, &empty("ami-2")), ["CreateLaunchTemplateVersion", "UpdateAutoScalingGroup"]);
    assert_eq!((sim.phase(GROUP), sim.record(GROUP).unwrap().status.rollout), (Some(Phase::Ready), None));
}

#[test]
fn a_heavy_instance_stretches_the_surge_and_is_refused_where_there_is_none() {
    let mut sim = settled(&weighted("ami-1", &[4], 8, json!({})));
    let refused = weighted("ami-2", &[1], 8, json!({"maxSurge": 0, "maxUnavailable": 2}));
    assert_eq!(push(&mut sim, &refused), ["CreateLaunchTemplateVersion"]);
    assert!(
        reason(&sim).0 == Reason::RollRefused && reason(&sim).1.contains("maxUnavailable to 4"),
        "{:?}",
        reason(&sim)
    );
    begin(&mut sim, &weighted("ami-2", &[1], 8, json!({"maxSurge": 1})));
    assert_eq!((sim.group("web")["DesiredCapacity"].clone(), watch(&mut sim, 10)), (json!(12), (8, 4)));
}

#[test]
fn without_a_surge_instances_go_first_down_to_the_floor_with_a_rest_between_batches() {
    let spec = json!({"rollout": {"maxSurge": 0, "maxUnavailable": "50%", "minInService": 3, "pause": "5m"}});
    let mut sim = settled(&rolled("ami-1", spec.clone()));
    sim.upload("web.yaml", &rolled("ami-2", spec));
    assert_eq!((watch(&mut sim, 5), reason(&sim).1), ((3, 2), "resting for 5m between batches".into()));
    assert_eq!((watch(&mut sim, 10), sizes(&sim)), ((3, 2), json!([4, 4, 4, []])));
}

#[test]
fn a_checkpoint_holds_until_it_is_approved() {
    let spec = json!({"rollout": {"maxSurge": "100%", "checkpoints": [25, 100]}});
    let mut sim = settled(&rolled("ami-1", spec.clone()));
    sim.upload("web.yaml", &rolled("ami-2", spec));
    for new in [1, 4] {
        much_later(&mut sim);
        assert_eq!(
            (reason(&sim).0, images(&sim).iter().filter(|it| *it == "ami-2").count(), ids(&sim).len()),
            (Reason::Checkpoint, new, 4)
        );
        assert_eq!(sim.state().events.last().unwrap().r#type, EventType::Roll(RollStage::Checkpoint));
        order(&sim, Order::Approve);
    }
    much_later(&mut sim);
    assert_eq!((sim.phase(GROUP), sizes(&sim)), (Some(Phase::Ready), json!([4, 4, 4, []])));
}

#[test]
fn a_newer_spec_retargets_the_roll_and_a_dropped_rollout_ends_it() {
    let mut sim = settled(&rolled("ami-1", json!({})));
    begin(&mut sim, &rolled("ami-silent", json!({})));
    sim.upload("web.yaml", &rolled("ami-3", json!({})));
    assert_eq!((watch(&mut sim, 12).0, images(&sim)), (4, vec!["ami-3".into(); 4]));
    begin(&mut sim, &rolled("ami-4", json!({})));
    sim.upload("web.yaml", &rolled("ami-4", json!({"rollout": null})));
    much_later(&mut sim);
    assert_eq!((sim.phase(GROUP), sizes(&sim)), (Some(Phase::Ready), json!([4, 4, 4, []])));
    assert_eq!(sim.record(GROUP).unwrap().status.at_provider["outdatedInstances"], 4);
}

#[test]
fn a_deletion_mid_roll_drains_the_group_and_letting_go_restores_it() {
    for (policy, left) in [("Delete", json!([null, null, null, null])), ("Orphan", json!([4, 4, 4, []]))] {
        let mut sim = settled(&rolled("ami-1", json!({})));
        begin(&mut sim, &rolled("ami-2", json!({})));
        sim.upload("web.yaml", &rolled("ami-2", json!({"state": "Absent", "deletionPolicy": policy})));
        much_later(&mut sim);
        assert_eq!((sim.phase(GROUP), sizes(&sim)), (Some(Phase::Absent), left));
    }
}

#[test]
fn a_spot_interruption_of_an_old_or_a_new_instance_fails_nothing() {
    for index in [0, 4] {
        let mut sim = settled(&rolled("ami-1", json!({})));
        begin(&mut sim, &rolled("ami-2", json!({})));
        sim.scale_by_hand(TERMINATE, json!({"InstanceId": ids(&sim)[index]})).unwrap();
        assert_eq!(watch(&mut sim, 12).0, if index == 0 { 3 } else { 4 });
        assert_eq!((images(&sim), sim.phase(GROUP)), (vec!["ami-2".into(); 4], Some(Phase::Ready)));
    }
}

#[test]
fn the_next_batch_launches_during_a_slow_drain_and_terminates_nothing_until_that_ends() {
    let mut sim = settled(&rolled("ami-1", json!({})));
    let hook = json!({"LifecycleHookName": "drain", "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING"});
    on_group(&sim, "PutLifecycleHook", hook);
    sim.upload("web.yaml", &rolled("ami-2", json!({})));
    assert_eq!(watch(&mut sim, 40), (4, 2));
    assert_eq!(sim.take_actions().iter().filter(|call| *call == TERMINATE).count(), 1);
    assert!(reason(&sim).1.ends_with("to terminate, in a lifecycle hook"));
    let answer = json!({"LifecycleHookName": "drain", "InstanceId": ids(&sim)[0], "LifecycleActionResult": "CONTINUE"});
    on_group(&sim, "CompleteLifecycleAction", answer);
    assert_eq!(watch(&mut sim, 5), (4, 1));
}

#[test]
fn protected_and_standby_instances_are_awaited_skipped_or_replaced() {
    for (policy, left, phase) in [("Wait", 2, Phase::Held), ("Skip", 2, Phase::Ready), ("Replace", 0, Phase::Ready)] {
        let spec = json!({"rollout": {"protectedInstances": policy}});
        let mut sim = settled(&rolled("ami-1", spec.clone()));
        let old = ids(&sim);
        on_group(&sim, "SetInstanceProtection", json!({"InstanceIds": [old[0]], "ProtectedFromScaleIn": true}));
        on_group(&sim, "EnterStandby", json!({"InstanceIds": [old[1]]}));
        sim.run_for(minutes(2));
        sim.upload("web.yaml", &rolled("ami-2", spec));
        much_later(&mut sim);
        let outdated = images(&sim).iter().filter(|it| *it == "ami-1").count();
        assert_eq!((outdated, sim.phase(GROUP), sizes(&sim)), (left, Some(phase), json!([4, 4, 4, []])), "{policy}");
        if policy == "Wait" {
            assert!(reason(&sim).1.contains(&format!("{}, {}", old[0], old[1])));
            on_group(&sim, "SetInstanceProtection", json!({"InstanceIds": [old[0]], "ProtectedFromScaleIn": false}));
            much_later(&mut sim);
            assert!(!ids(&sim).contains(&old[0]));
        }
    }
}

#[test]
fn an_outdated_warm_pool_is_replaced_before_the_surge_can_come_out_of_it() {
    let spec = json!({"forProvider": {"warmPool": {"minSize": 2}}});
    let mut sim = settled(&rolled("ami-1", spec.clone()));
    sim.upload("web.yaml", &rolled("ami-2", spec));
    let calls = much_later(&mut sim);
    assert_eq!((&calls[2], calls.iter().filter(|it| *it == TERMINATE).count()), (&"SetInstanceHealth".into(), 4));
    assert!(sim.rows(Part::Instances).iter().all(|row| row.fields["ami"] == "ami-2"));
    assert_eq!(sim.phase(GROUP), Some(Phase::Ready));
}

#[test]
fn old_instances_that_a_load_balancer_fails_still_wait_for_their_successors() {
    let spec = json!({"forProvider": {"loadBalancers": ["front"]}});
    let mut sim = settled(&rolled("ami-1", spec.clone()));
    let old = ids(&sim);
    sim.state().region.scaling.failing_balancers = vec!["front".into()];
    sim.upload("web.yaml", &rolled("ami-2", spec));
    much_later(&mut sim);
    assert!(reason(&sim).1.contains("wasn't healthy in every load balancer") && ids(&sim) == old, "{:?}", reason(&sim));
}

#[test]
fn latest_is_set_to_its_number_and_a_new_image_rolls_the_group_once() {
    let spec = json!({"forProvider": {"launchTemplate": {"idRef": null, "name": "web", "version": "$Latest"}}});
    let mut sim = settled(&rolled("ami-1", spec.clone()));
    sim.upload("web.yaml", &rolled("ami-2", spec));
    assert_eq!((watch(&mut sim, 40), &sim.group("web")["LaunchTemplate"]["Version"]), ((4, 4), &json!("2")));
}

#[test]
fn a_followed_parameter_rolls_and_can_be_rolled_back_long_after() {
    let text = rolled("ami-1", json!({})).replace(r#""imageId":"ami-1""#, r#""imageIdFromParameter":"/image""#);
    let mut sim = Sim::recorded(1);
    for image in ["ami-1", "ami-2"] {
        sim.state().region.ec2.parameters.insert("/image".into(), image.into());
        sim.upload("web.yaml", &text);
        much_later(&mut sim);
        assert_eq!(images(&sim), [image; 4]);
    }
    order(&sim, Order::Rollback);
    assert_eq!(
        (watch(&mut sim, 30), images(&sim), reason(&sim).0),
        ((4, 4), vec!["ami-1".into(); 4], Reason::RolledBack)
    );
}

#[test]
fn a_tag_edit_an_adoption_and_a_lost_status_replace_nothing() {
    let mut sim = settled(&rolled("ami-1", json!({})));
    let (old, tagged) = (ids(&sim), json!({"forProvider": {"tags": {"team": "red"}}}));
    assert_eq!(push(&mut sim, &rolled("ami-1", tagged.clone())), ["CreateOrUpdateTags"]);

    let lost = rolled("ami-2", tagged);
    let adopted = lost.replacen(
        r#"{"name":"web"},"spec""#,
        r#"{"name":"web","annotations":{"drover/external-name":"web"}},"spec""#,
        1,
    );
    for text in [&lost, &adopted] {
        let mut second = Sim::recorded(2);
        second.state().region = sim.state().region.clone();
        if *text == adopted {
            second
                .scale_by_hand("DeleteTags", json!({"Tags": [{"ResourceId": "web", "Key": "drover:owner"}]}))
                .unwrap();
        }
        assert!(preview(&second, text).remove(1).replaces.unwrap().needs_approval);
        second.upload("web.yaml", text);
        much_later(&mut second);
        assert_eq!(
            (ids(&second), reason(&second).0, second.phase(GROUP)),
            (old.clone(), Reason::Outdated, Some(Phase::Held))
        );
        order(&second, Order::Approve);
        much_later(&mut second);
        assert_eq!(images(&second), ["ami-2"; 4]);
    }
}

#[test]
fn a_pause_freezes_a_roll_and_its_timers_and_ends_by_itself() {
    let mut sim = settled(&rolled("ami-1", json!({})));
    begin(&mut sim, &rolled("ami-silent", json!({})));
    sim.with(async |engine| engine.pause(&key(GROUP), Some(minutes(32)), None, "a test").await).unwrap();
    sim.take_actions();
    assert_eq!((much_later(&mut sim), sim.phase(GROUP)), (vec![], Some(Phase::Paused)));
    sim.run_for(minutes(10));
    assert_eq!((sim.take_actions(), reason(&sim).0), (vec![], Reason::Rolling));
    sim.run_for(minutes(4));
    assert_eq!(reason(&sim).0, Reason::RolledBack);
}

#[test]
fn a_roll_on_request_replaces_every_instance_even_without_a_rollout() {
    let mut sim = settled(&rolled("ami-1", json!({"rollout": null})));
    let refusal = sim.with(async |engine| engine.order(&key(GROUP), Order::Rollback, "a test").await).unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "AutoscalingGroup/web has no earlier launch settings on record; push the ones that you want"
    );
    order(&sim, Order::Roll);
    assert_eq!((watch(&mut sim, 30).1, sim.phase(GROUP), sizes(&sim)), (4, Some(Phase::Ready), json!([4, 4, 4, []])));
}

#[test]
fn a_new_group_is_ready_only_once_its_instances_have_signalled() {
    for (image, phase) in [("ami-1", Phase::Ready), ("ami-silent", Phase::Working), ("ami-failing", Phase::Stalled)] {
        assert_eq!(settled(&rolled(image, json!({}))).phase(GROUP), Some(phase), "{image}");
    }
}

#[test]
fn a_roll_leaves_the_zones_even_so_that_aws_moves_nothing_afterwards() {
    for (size, surge) in [(2, 1), (4, 1), (4, 2), (5, 1), (12, 3)] {
        let fields = json!({"minSize": size, "maxSize": size, "availabilityZones": ["us-east-1a", "us-east-1b"]});
        let spec = json!({"forProvider": fields, "rollout": {"maxSurge": surge}});
        let mut sim = settled(&rolled("ami-1", spec.clone()));
        sim.upload("web.yaml", &rolled("ami-2", spec));
        assert_eq!(watch(&mut sim, 30), (size, size as usize), "{size} instances, and a surge of {surge}");
    }
}
