//! A worker that dies between two steps that belong together.

use drover_model::reads::Part;
use drover_sim::{
    ScriptedFault::{CrashAfterCall, CrashAfterDelete, CrashAfterPut},
    seconds,
};

use super::{rolling::*, *};

#[test]
fn a_group_follows_its_template_again_after_a_crash_while_it_switched_to_another() {
    let mut sim = settled(&plain_fleet());
    let with_other = json!({"forProvider": {"launchTemplate": {"idRef": {"name": "other"}}}});
    sim.upload("web.yaml", &fleet(json!({}), with_other));
    sim.run_until(CrashAfterDelete("topic#users#LaunchTemplate/web", GROUP));
    sim.upload("web.yaml", &plain_fleet());
    much_later(&mut sim);

    // Without sweeps, only the index of the template's users can bring the edit to the group.
    sim.next_sweep = None;
    push(&mut sim, &fleet(json!({"forProvider": {"imageId": "ami-2"}}), json!({})));
    assert_eq!(sim.group("web")["LaunchTemplate"]["Version"], "2");
}

#[test]
fn an_unread_request_to_orphan_holds_when_the_file_returns_to_its_text_from_before_a_crash() {
    let first_text = vpc("main").to_string();
    let with_template = |spec| file(&[vpc("main"), template(spec)]);
    let mut sim = running(&first_text);
    sim.upload("web.yaml", &with_template(json!({})));
    sim.run_until(CrashAfterPut("declaration", TEMPLATE));
    sim.sync();
    sim.run_for(seconds(10));
    assert!(sim.named(Part::Templates, "web").is_some());

    sim.upload("web.yaml", &with_template(json!({"deletionPolicy": "Orphan"})));
    sim.upload("web.yaml", &first_text);
    much_later(&mut sim);
    assert_eq!(sim.phase(TEMPLATE), None);
    assert!(sim.named(Part::Templates, "web").is_some());
}

#[test]
fn a_roll_that_turns_before_its_first_step_does_not_take_silent_instances_for_ready() {
    let spec = json!({"forProvider": {"minSize": 1}, "rollout": {"maxUnavailable": 2, "minInService": 1}});
    let mut sim = settled(&rolled("ami-1", spec.clone()));
    sim.upload("web.yaml", &rolled("ami-silent", spec.clone()));
    sim.run_until(CrashAfterCall("UpdateAutoScalingGroup"));
    update_by_hand(&sim, json!({"DesiredCapacity": 3}));
    sim.run_for(minutes(1));
    assert_eq!(images(&sim), ["ami-1", "ami-silent", "ami-silent"]);

    sim.upload("web.yaml", &rolled("ami-2", spec));
    let (fewest_ready, _) = watch(&mut sim, 30);
    assert_eq!(fewest_ready, 1);
    assert_eq!(images(&sim), ["ami-2"; 3]);
}
