//! One scenario for each way in which a roll could break a guarantee. The simulation's trials try these under faults.

use drover_model::{Order, Phase, RollStage, reads::Part};
use drover_sim::{key, scaling::Tuning, seconds};

use super::{rolling::*, *};

fn settled_unrecorded(text: &str) -> Sim {
    let mut sim = Sim::steady(1);
    sim.state().region.scaling.tuning = Tuning::LIKELY;
    sim.upload("web.yaml", text);
    sim.run_for(minutes(6));
    sim.take_actions();
    sim
}

fn count(sim: &Sim, image: &str) -> usize {
    images(sim).iter().filter(|it| *it == image).count()
}

fn commands(trigger: &str, lines: &[&str]) -> Value {
    json!({"lifecycle": {trigger: {"onFailure": "Abandon", "steps": [{"runCommand": {"commands": lines}}]}}})
}

#[test]
fn a_scaling_policy_cannot_take_the_surge_back_and_can_still_scale_out() {
    let metric = json!({"predefinedMetricType": "ASGAverageCPUUtilization"});
    let tracking = json!({"targetValue": 50, "predefinedMetricSpecification": metric});
    let policy = json!({
        "autoscalingGroupNameRef": {"name": "web"}, "policyType": "TargetTrackingScaling",
        "targetTrackingConfiguration": tracking,
    });
    let spec = json!({"initProvider": {"desiredCapacity": 4}, "forProvider": {"minSize": 1, "maxSize": 9}});
    let mut sim = settled(&rolled("ami-1", spec.clone()));
    sim.upload("policy.yaml", &resource("Policy", "cpu", policy).to_string());
    sim.state().region.scaling.set_load("web", 4);
    sim.upload("web.yaml", &rolled("ami-2", spec));
    assert_eq!(watch(&mut sim, 3).0, 4);

    sim.state().region.scaling.set_load("web", 8);
    assert_eq!(watch(&mut sim, 10).0, 4);
    assert_eq!((sizes(&sim), images(&sim)), (json!([1, 8, 9, []]), vec!["ami-2".into(); 8]));
}

#[test]
fn a_light_victim_leaves_no_gap_for_a_heavy_instance_to_overshoot() {
    let rollout = json!({"maxSurge": 0, "maxUnavailable": 4});
    let mut sim = settled(&weighted("ami-1", &[1], 8, rollout.clone()));
    sim.state().region.scaling.tuning.reaction = seconds(0);
    sim.upload("web.yaml", &weighted("ami-2", &[4], 8, rollout));
    assert_eq!((watch(&mut sim, 10), images(&sim)), ((4, 2), vec!["ami-2".into(); 2]));
}

#[test]
fn going_back_to_heavy_instances_across_a_small_gap_does_not_make_aws_trim_light_ones() {
    let rollout = json!({"maxSurge": 1, "maxUnavailable": 1});
    let mut sim = settled(&weighted("ami-1", &[4], 8, rollout.clone()));
    begin(&mut sim, &weighted("ami-2", &[1], 8, rollout.clone()));
    sim.with(async |engine| engine.pause(&key(GROUP), Some(minutes(3)), None, "a test").await).unwrap();
    // The three light instances let a heavy one go. The next launch is refused, which leaves 7 units of 8.
    sim.upload("web.yaml", &weighted("ami-denied", &[1], 8, rollout));
    let last_light = ids(&sim).into_iter().max().unwrap();
    for _ in 0..1_000 {
        sim.run_for(seconds(1) / 4);
        if ids(&sim).iter().any(|id| *id > last_light) {
            break;
        }
    }
    assert!(is_suspended(&sim, "Terminate"), "11 units are there, of {}", sizes(&sim));
    assert_eq!(watch(&mut sim, 20).0, 7);
    assert_eq!((reason(&sim).0, images(&sim)), (Reason::RolledBack, vec!["ami-1".into(); 2]));
}

#[test]
fn a_heavy_instance_that_comes_after_the_roll_has_failed_does_not_make_aws_trim_light_ones() {
    let rollout = json!({"maxSurge": 1, "maxUnavailable": 1, "onFailure": "Pause", "readyTimeout": "3m"});
    let mut sim = settled(&weighted("ami-1", &[1], 8, rollout.clone()));
    sim.state().region.scaling.tuning.reaction = seconds(1);
    sim.state().region.ec2.launch_failure = Some("We currently do not have sufficient capacity".into());
    sim.upload("web.yaml", &weighted("ami-2", &[4], 8, rollout));
    sim.run_for(minutes(5));
    assert_eq!(reason(&sim).0, Reason::RollPaused);

    sim.state().region.ec2.launch_failure = None;
    assert_eq!(watch(&mut sim, 15), (7, 1));
    assert_eq!((count(&sim, "ami-1"), is_suspended(&sim, "Terminate")), (7, false));
}

#[test]
fn an_instance_that_dies_or_falls_sick_fails_the_roll_long_before_the_timeout() {
    for (image, cause) in [("ami-dying", "didn't finish its launch"), ("ami-sickly", "failed a health check")] {
        let spec = json!({"rollout": {"readyTimeout": "3h"}});
        let mut sim = settled(&rolled("ami-1", spec.clone()));
        sim.upload("web.yaml", &rolled(image, spec));
        sim.run_for(minutes(12));
        let (reason, message) = reason(&sim);
        assert!(reason == Reason::RolledBack && message.contains(cause) && message.contains("i-0"), "{message}");
        assert_eq!(images(&sim), ["ami-1"; 4]);
    }
}

#[test]
fn a_subnet_that_is_full_for_a_moment_fails_nothing() {
    let mut sim = settled(&rolled("ami-1", json!({})));
    sim.state().region.ec2.launch_failure = Some("There are not enough free addresses in subnet 'subnet-1'".into());
    push(&mut sim, &rolled("ami-2", json!({})));
    assert!(reason(&sim).1.contains("not enough free addresses"), "{:?}", reason(&sim));
    sim.state().region.ec2.launch_failure = None;
    much_later(&mut sim);
    assert_eq!(images(&sim), ["ami-2"; 4]);
}

#[test]
fn a_rollback_goes_ahead_while_the_spec_has_a_missing_reference() {
    let mut sim = settled(&rolled("ami-1", json!({})));
    let old = ids(&sim);
    begin(&mut sim, &rolled("ami-silent", json!({})));
    push(&mut sim, &rolled("ami-silent", json!({"forProvider": {"targetGroupArnRefs": [{"name": "typo"}]}})));
    order(&sim, Order::Rollback);
    sim.run_for(minutes(1));
    assert_eq!((ids(&sim), sizes(&sim)), (old, json!([4, 4, 4, []])));
    assert_eq!(sim.group("web")["LaunchTemplate"]["Version"], "1");
    assert!(reason(&sim).1.contains("typo"), "{:?}", reason(&sim));
}

#[test]
fn a_paused_group_can_be_rolled_back_and_stays_paused() {
    let mut sim = settled(&rolled("ami-1", json!({})));
    push(&mut sim, &rolled("ami-2", json!({})));
    sim.with(async |engine| engine.pause(&key(GROUP), None, None, "a test").await).unwrap();
    sim.run_for(minutes(2));
    order(&sim, Order::Rollback);
    assert_eq!((watch(&mut sim, 10).0, images(&sim)), (4, vec!["ami-1".into(); 4]));
    assert_eq!((sizes(&sim), sim.phase(GROUP)), (json!([4, 4, 4, []]), Some(Phase::Paused)));
}

#[test]
fn an_image_that_only_an_empty_group_has_taken_is_not_gone_back_to() {
    let sized = |image, size: u8| rolled(image, json!({"forProvider": {"minSize": 0, "desiredCapacity": size}}));
    let mut sim = settled(&sized("ami-1", 2));
    for (image, size) in [("ami-1", 0), ("ami-silent", 0), ("ami-silent", 2), ("ami-failing", 2)] {
        sim.upload("web.yaml", &sized(image, size));
        much_later(&mut sim);
    }
    assert_eq!((images(&sim), reason(&sim).0), (vec!["ami-1".into(); 2], Reason::RolledBack));
}

#[test]
fn a_renamed_template_stays_until_no_roll_could_return_to_it() {
    let renamed = |image: &str| {
        let choice = json!({"forProvider": {"launchTemplate": {"idRef": {"name": "v2"}}}});
        rolled(image, choice)
            .replace(r#""LaunchTemplate","metadata":{"name":"web"}"#, r#""LaunchTemplate","metadata":{"name":"v2"}"#)
    };
    let mut sim = settled(&rolled("ami-1", json!({})));
    sim.upload("web.yaml", &renamed("ami-silent"));
    much_later(&mut sim);
    assert_eq!((images(&sim), reason(&sim).0), (vec!["ami-1".into(); 4], Reason::RolledBack));
    assert!(sim.named(Part::Templates, "web").is_some() && sim.named(Part::Templates, "v2").is_some());

    sim.upload("web.yaml", &renamed("ami-2"));
    much_later(&mut sim);
    assert_eq!(images(&sim), ["ami-2"; 4]);
    assert!(sim.named(Part::Templates, "web").is_none());
}

#[test]
fn the_way_back_runs_the_old_launch_steps_and_quotes_the_step_that_failed() {
    let with_steps = |image, exit| {
        let mut spec = commands("onLaunch", &["sleep 3", "echo not-joined", exit]);
        spec["rollout"] = json!({"maxSurge": 0, "maxUnavailable": 1});
        rolled(image, spec)
    };
    let mut sim = settled(&with_steps("ami-1", "exit 0"));
    sim.upload("web.yaml", &with_steps("ami-2", "exit 1"));
    sim.run_for(minutes(8));
    let (reason, message) = reason(&sim);
    assert!(
        reason == Reason::RolledBack && message.contains("runCommand") && message.contains("not-joined"),
        "{message}"
    );
    assert_eq!((watch(&mut sim, 5), images(&sim)), ((4, 0), vec!["ami-1".into(); 4]));
}

#[test]
fn a_scale_out_at_a_checkpoint_launches_the_known_good_image() {
    let spec = json!({"forProvider": {"minSize": 5, "maxSize": 12}, "rollout": {"maxSurge": 1, "checkpoints": [20]}});
    let mut sim = settled(&rolled("ami-1", spec.clone()));
    sim.upload("web.yaml", &rolled("ami-2", spec));
    much_later(&mut sim);
    update_by_hand(&sim, json!({"DesiredCapacity": 10}));
    much_later(&mut sim);
    assert_eq!((count(&sim, "ami-1"), count(&sim, "ami-2"), reason(&sim).0), (9, 1, Reason::Checkpoint));

    order(&sim, Order::Approve);
    much_later(&mut sim);
    assert_eq!((images(&sim), sizes(&sim)), (vec!["ami-2".into(); 10], json!([5, 10, 12, []])));
}

#[test]
fn a_minimum_that_a_person_raised_outlasts_a_roll_and_then_waits_for_the_scale_in_delay() {
    let spec = json!({"forProvider": {"minSize": 2, "maxSize": 12}, "rollout": {"maxSurge": "100%"}});
    let mut sim = settled(&rolled("ami-1", spec.clone()));
    update_by_hand(&sim, json!({"MinSize": 6, "DesiredCapacity": 14, "MaxSize": 16}));
    sim.sync();
    sim.run_for(minutes(2));
    sim.upload("web.yaml", &rolled("ami-2", spec));
    sim.run_for(minutes(10));
    assert_eq!((count(&sim, "ami-2"), sizes(&sim)), (14, json!([6, 14, 16, []])));
    assert_eq!(synced(&sim, GROUP).0, Reason::ScaleInPending);
    much_later(&mut sim);
    assert_eq!(sizes(&sim), json!([2, 12, 12, []]));
}

#[test]
fn one_more_instance_type_after_a_rollback_is_used_with_the_known_good_version() {
    let mut sim = settled(&weighted("ami-1", &[1], 4, json!({})));
    sim.upload("web.yaml", &weighted("ami-2", &[1], 4, json!({})));
    much_later(&mut sim);
    order(&sim, Order::Rollback);
    much_later(&mut sim);
    sim.upload("web.yaml", &weighted("ami-2", &[1, 2], 4, json!({})));
    assert_eq!((watch(&mut sim, 20), count(&sim, "ami-1"), reason(&sim).0), ((4, 0), 4, Reason::RolledBack));
    let template = &sim.group("web")["MixedInstancesPolicy"]["LaunchTemplate"];
    assert_eq!(template["LaunchTemplateSpecification"]["Version"], "1");
    assert_eq!(template["Overrides"][1]["InstanceType"], "m5.w2");

    order(&sim, Order::Roll);
    much_later(&mut sim);
    assert_eq!((count(&sim, "ami-1"), sim.phase(GROUP)), (0, Some(Phase::Ready)));
}

#[test]
fn each_failed_drain_pauses_the_roll_unless_the_spec_says_to_continue() {
    let mut spec = commands("onTerminate", &["echo still-the-leader", "exit 1"]);
    let mut sim = settled(&rolled("ami-1", spec.clone()));
    sim.upload("web.yaml", &rolled("ami-2", spec.clone()));
    for left in [3, 2] {
        much_later(&mut sim);
        assert_eq!((count(&sim, "ami-1"), sim.phase(GROUP)), (left, Some(Phase::Held)));
        assert!(reason(&sim).1.contains("still-the-leader"), "{:?}", reason(&sim));
        sim.approve_roll(GROUP);
    }
    spec["rollout"] = json!({"onDrainFailure": "Continue"});
    sim.upload("web.yaml", &rolled("ami-2", spec));
    much_later(&mut sim);
    assert_eq!((count(&sim, "ami-2"), sim.phase(GROUP)), (4, Some(Phase::Ready)));
}

#[test]
fn a_process_that_a_person_has_suspended_holds_the_roll_and_its_timers() {
    for process in ["Launch", "Terminate"] {
        let mut sim = settled(&rolled("ami-1", json!({})));
        on_group(&sim, "SuspendProcesses", json!({"ScalingProcesses": [process]}));
        sim.upload("web.yaml", &rolled("ami-2", json!({})));
        much_later(&mut sim);
        assert!(reason(&sim).1.contains(process) && count(&sim, "ami-1") == 4, "{:?}", reason(&sim));
        on_group(&sim, "ResumeProcesses", json!({"ScalingProcesses": [process]}));
        much_later(&mut sim);
        assert_eq!(images(&sim), ["ami-2"; 4]);
    }
}

#[test]
fn outside_scaling_does_not_stall_the_roll() {
    let spec = json!({"forProvider": {"maxSize": 8}});
    let mut sim = settled(&rolled("ami-1", spec.clone()));
    begin(&mut sim, &rolled("ami-silent", spec));
    sim.run_for(minutes(2));
    update_by_hand(&sim, json!({"DesiredCapacity": 6}));
    sim.run_for(seconds(15));
    assert_eq!(sim.record(GROUP).unwrap().status.rollout.unwrap().desired.0, 6);
    assert_eq!(sim.group("web")["DesiredCapacity"], 8);
}

#[test]
fn a_lost_record_loses_no_size_and_no_process() {
    let spec = json!({"initProvider": {"minSize": 1, "desiredCapacity": 4, "maxSize": 4}, "forProvider": {"minSize": null, "maxSize": null}});
    let mut sim = settled_unrecorded(&rolled("ami-1", spec.clone()));
    begin(&mut sim, &rolled("ami-silent", spec));
    assert_eq!(sim.group("web")["MinSize"], 5);
    sim.wipe();
    much_later(&mut sim);
    assert_eq!((sizes(&sim), count(&sim, "ami-1")), (json!([1, 4, 4, []]), 4));
    assert!(!sim.group("web")["Tags"].to_string().contains("drover:roll"));
}

#[test]
fn a_pause_holds_an_instance_refresh_and_resume_lifts_only_that() {
    let refreshed = |image| rolled(image, json!({"rollout": null, "forProvider": {"instanceRefresh": {}}}));
    let mut sim = settled(&refreshed("ami-1"));
    on_group(&sim, "SuspendProcesses", json!({"ScalingProcesses": ["ScheduledActions"]}));
    begin(&mut sim, &refreshed("ami-2"));
    sim.with(async |engine| engine.pause(&key(GROUP), None, None, "a test").await).unwrap();
    much_later(&mut sim);
    assert!(count(&sim, "ami-1") >= 3 && sizes(&sim).to_string().contains("InstanceRefresh"), "{}", sizes(&sim));

    sim.with(async |engine| engine.resume(&key(GROUP), "a test").await).unwrap();
    much_later(&mut sim);
    let suspended = sim.group("web")["SuspendedProcesses"].clone();
    assert_eq!((count(&sim, "ami-2"), &suspended[0]["ProcessName"]), (4, &json!("ScheduledActions")));
    assert!(suspended[1].is_null());
}

/// The stored roll, and the requests of any kind that its second batch of one instance takes.
fn state_size_and_requests(instances: u32) -> (usize, usize) {
    let spec = json!({"forProvider": {"minSize": instances, "maxSize": instances}, "rollout": {"maxSurge": 1, "waitForSignals": false}});
    let mut sim = settled_unrecorded(&rolled("ami-1", spec.clone()));
    sim.next_sweep = None;
    push(&mut sim, &rolled("ami-2", spec));
    let reads_before = sim.state().reads;
    sim.run_for(seconds(45));
    let record = sim.record(GROUP).unwrap();
    assert_eq!(record.status.rollout.as_ref().unwrap().stage, RollStage::Rolling);
    let reads = sim.state().reads - reads_before;
    (json!(record)["memory"]["kind"]["rollout"].to_string().len(), reads + sim.take_actions().len())
}

#[test]
fn the_stored_roll_and_the_requests_of_a_batch_do_not_grow_with_the_group() {
    let (small, large) = (state_size_and_requests(5), state_size_and_requests(5_000));
    println!("bytes and requests: {small:?} for 5 instances, {large:?} for 5,000");
    assert!(large.0 <= small.0 + small.0 / 10 && large.1 <= small.1 + small.1 / 10, "{small:?}, {large:?}");
}

#[test]
fn a_roll_that_begins_while_aws_rebalances_does_not_chase_the_extra_instance() {
    let zones = |zones: &[&str]| json!({"forProvider": {"availabilityZones": zones}});
    let (one, two) = (zones(&["us-east-1a"]), zones(&["us-east-1a", "us-east-1b"]));
    let mut sim = settled_unrecorded(&rolled("ami-1", one));
    sim.upload("web.yaml", &rolled("ami-1", two.clone()));
    while images(&sim).len() == 4 {
        sim.run_for(seconds(1));
    }
    sim.upload("web.yaml", &rolled("ami-2", two));
    for _ in 0..120 {
        sim.run_for(seconds(5));
        assert!(sizes(&sim)[1].as_i64() <= Some(5), "{}", sizes(&sim));
    }
    assert_eq!(images(&sim), ["ami-2"; 4]);
}

#[test]
fn a_bad_image_goes_back_even_if_the_last_old_instance_had_just_left() {
    let single = |image| rolled(image, json!({"forProvider": {"minSize": 1, "maxSize": 1}}));
    let mut sim = settled_unrecorded(&single("ami-1"));
    sim.state().region.scaling.tuning.reaction = seconds(8);
    let request = json!({"InstanceId": ids(&sim).first(), "ShouldDecrementDesiredCapacity": false});
    sim.scale_by_hand("TerminateInstanceInAutoScalingGroup", request).unwrap();
    sim.upload("web.yaml", &single("ami-dying"));
    much_later(&mut sim);
    assert_eq!((images(&sim), reason(&sim).0), (vec!["ami-1".into()], Reason::RolledBack));
}
