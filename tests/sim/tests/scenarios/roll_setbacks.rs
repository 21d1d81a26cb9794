//! A roll in which a second thing goes wrong.

use drover_model::{Order, Phase, reads::Part};
use drover_sim::{ScriptedFault::CrashAfterCall, scaling::Refusal, seconds};

use super::{rolling::*, *};

#[test]
fn settings_that_only_some_instances_have_are_not_taken_for_good_after_a_lost_status() {
    let mut first = settled(&rolled("ami-1", json!({})));
    let text = rolled("ami-silent", json!({}));
    begin(&mut first, &text);
    let mut sim = Sim::recorded(2);
    sim.state().region = first.state().region.clone();
    sim.upload("web.yaml", &text);
    much_later(&mut sim);
    let refusal = sim.with(async |engine| engine.order(&drover_sim::key(GROUP), Order::Rollback, "a test").await);
    assert!(refusal.unwrap_err().to_string().contains("has no earlier launch settings on record"));
}

#[test]
fn an_instance_lost_during_a_long_checkpoint_fails_nothing() {
    let spec = json!({"rollout": {"checkpoints": [50]}});
    let mut sim = settled(&rolled("ami-1", spec.clone()));
    sim.upload("web.yaml", &rolled("ami-2", spec));
    sim.run_for(minutes(90));
    sim.scale_by_hand("TerminateInstanceInAutoScalingGroup", json!({"InstanceId": ids(&sim)[3]})).unwrap();
    much_later(&mut sim);
    assert_eq!(reason(&sim).0, Reason::Checkpoint);
}

#[test]
fn dropping_the_rollout_ends_a_roll_on_request_too() {
    let mut sim = settled(&rolled("ami-1", json!({})));
    order(&sim, Order::Roll);
    sim.run_for(seconds(20));
    sim.upload("web.yaml", &rolled("ami-1", json!({"rollout": null})));
    assert_eq!((watch(&mut sim, 20).1, sizes(&sim)), (0, json!([4, 4, 4, []])));
}

#[test]
fn a_roll_on_request_that_failed_replaces_the_same_instances_when_it_is_tried_again() {
    let mut sim = settled(&rolled("ami-1", json!({})));
    sim.state().region.ec2.launch_failure = Some("Not authorized for images".into());
    order(&sim, Order::Roll);
    much_later(&mut sim);
    assert_eq!(reason(&sim).0, Reason::RolledBack);
    sim.state().region.ec2.launch_failure = None;
    order(&sim, Order::Roll);
    assert_eq!((watch(&mut sim, 20), sim.phase(GROUP)), ((4, 4), Some(Phase::Ready)));
}

#[test]
fn an_edit_that_aws_refuses_does_not_keep_a_failed_roll_from_going_back() {
    let mut sim = settled(&rolled("ami-1", json!({})));
    let old = ids(&sim);
    begin(&mut sim, &rolled("ami-silent", json!({})));
    let refused = json!({"forProvider": {"availabilityZones": null, "vpcZoneIdentifier": ["subnet-0"]}});
    sim.upload("web.yaml", &rolled("ami-silent", refused));
    sim.run_for(minutes(90));
    assert_eq!((ids(&sim), sizes(&sim)), (old, json!([4, 4, 4, []])));
    assert_eq!(sim.group("web")["LaunchTemplate"]["Version"], "1");
}

#[test]
fn a_rollback_clears_the_bad_image_out_of_the_warm_pool() {
    let spec = json!({"forProvider": {"warmPool": {"minSize": 2}}});
    let mut sim = settled(&rolled("ami-1", spec.clone()));
    sim.upload("web.yaml", &rolled("ami-failing", spec));
    much_later(&mut sim);
    assert_eq!(reason(&sim).0, Reason::RolledBack, "{:?}", reason(&sim));
    assert!(sim.rows(Part::Instances).iter().all(|row| row.fields["ami"] == "ami-1"));
}

#[test]
fn a_warm_pool_that_aws_does_not_replace_fails_the_roll_and_names_the_processes() {
    let spec = json!({
        "forProvider": {"warmPool": {"minSize": 2}, "suspendedProcesses": ["ReplaceUnhealthy"]},
        "rollout": {"onFailure": "Pause"},
    });
    let mut sim = settled(&rolled("ami-1", spec.clone()));
    sim.upload("web.yaml", &rolled("ami-2", spec));
    much_later(&mut sim);
    assert!(reason(&sim).0 == Reason::RollPaused && reason(&sim).1.contains("ReplaceUnhealthy"), "{:?}", reason(&sim));
}

#[test]
fn a_type_that_one_zone_lacks_is_given_the_whole_timeout() {
    let mut sim = settled(&rolled("ami-1", json!({})));
    sim.state().region.ec2.launch_failure = Some("The type is not supported in your Availability Zone".into());
    push(&mut sim, &rolled("ami-2", json!({})));
    sim.state().region.ec2.launch_failure = None;
    much_later(&mut sim);
    assert_eq!(images(&sim), ["ami-2"; 4]);
}

#[test]
fn a_launch_that_overshoots_between_two_terminations_does_not_make_aws_trim_ready_instances() {
    let rollout = json!({"maxSurge": 4});
    let mut sim = settled(&weighted("ami-1", &[2], 8, rollout.clone()));
    // Terminating two units then lowers the desired capacity by one, and AWS fills the gap with four units.
    sim.state().region.scaling.tuning.decrements_by_weight = false;
    sim.upload("web.yaml", &weighted("ami-2", &[4], 8, rollout));
    let (fewest_ready, _) = watch(&mut sim, 15);
    assert_eq!(fewest_ready, 8);
    assert_eq!(images(&sim), ["ami-2"; 2]);
}

#[test]
fn heavier_settings_wait_while_aws_refuses_to_suspend_terminate() {
    let rollout = json!({"maxSurge": 2});
    let mut sim = settled(&weighted("ami-1", &[2], 2, rollout.clone()));
    sim.state().region.ec2.launch_failure = Some("We currently do not have sufficient capacity".into());
    begin(&mut sim, &weighted("ami-2", &[2], 2, rollout.clone()));
    sim.take_actions();
    let throttling = Refusal { code: "Throttling", message: "Rate exceeded".into() };
    sim.state().faults.refused.insert("SuspendProcesses", throttling);
    let actions = push(&mut sim, &weighted("ami-3", &[4], 2, rollout));
    assert!(!actions.iter().any(|it| it == "UpdateAutoScalingGroup"), "{actions:?}");

    sim.state().faults.refused.clear();
    sim.state().region.ec2.launch_failure = None;
    much_later(&mut sim);
    assert_eq!(images(&sim), ["ami-3"]);
}

#[test]
fn a_roll_that_turns_just_after_a_termination_never_resumes_launch_with_the_gap_unguarded() {
    let rollout = json!({"maxSurge": 0, "maxUnavailable": 3});
    let mut sim = settled(&weighted("ami-1", &[1], 8, rollout.clone()));
    sim.upload("web.yaml", &weighted("ami-2", &[1, 4], 8, rollout.clone()));
    sim.run_until(CrashAfterCall("TerminateInstanceInAutoScalingGroup"));
    sim.upload("web.yaml", &weighted("ami-3", &[1, 4], 8, rollout));
    sim.run_until(CrashAfterCall("ResumeProcesses"));
    assert_eq!((is_suspended(&sim, "Launch"), is_suspended(&sim, "Terminate")), (false, true));
}
