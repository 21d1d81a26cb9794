use drover_model::{ConditionType, EventType, Phase, Reason, Source, reads::Part, tags::OWNER_TAG};
use drover_sim::seconds;

use super::*;

const IN_ORDER: [&str; 3] = ["UpdateAutoScalingGroup", "DeleteAutoScalingGroup", "DeleteLaunchTemplate"];

fn absent() -> Value {
    json!({"state": "Absent"})
}

#[test]
fn a_removed_file_is_deleted_after_the_grace_period_and_users_go_first() {
    let mut sim = running(&plain_fleet());
    sim.remove("web.yaml");
    sim.run_for(seconds(295));
    assert_eq!(sim.take_actions(), NOTHING);
    sim.run_for(minutes(2));
    assert_eq!(sim.take_actions(), IN_ORDER);
    assert!(sim.record(GROUP).is_none() && sim.record(TEMPLATE).is_none());
}

#[test]
fn absent_skips_grace_and_brake_and_needs_only_a_name() {
    let mut sim = Sim::recorded(1);
    push(&mut sim, &plain_fleet());
    let bare = ["LaunchTemplate", "AutoscalingGroup"].map(|kind| manifest(kind, "web", absent(), json!({})));
    assert_eq!(push(&mut sim, &file(&bare)), IN_ORDER);
    assert_eq!([sim.phase(GROUP), sim.phase(TEMPLATE)], [Some(Phase::Absent); 2]);
}

#[test]
fn force_delete_does_not_drain() {
    let mut sim = running(&plain_fleet());
    let spec = json!({"state": "Absent", "forProvider": {"forceDelete": true}});
    assert_eq!(push(&mut sim, &fleet(json!({}), spec)), ["DeleteAutoScalingGroup"]);
    assert_eq!(sim.phase(GROUP), Some(Phase::Absent));
}

#[test]
fn deletion_never_cascades_to_a_declared_or_a_foreign_group() {
    let mut sim = running(&plain_fleet());
    assert_eq!(push(&mut sim, &fleet(absent(), json!({}))), NOTHING);
    assert_eq!(sim.condition(TEMPLATE, ConditionType::Synced).message, "still used by AutoscalingGroup/web");

    let request = json!({
        "AutoScalingGroupName": "theirs", "MinSize": 0, "MaxSize": 0, "AvailabilityZones": ["us-east-1a"],
        "LaunchTemplate": {"LaunchTemplateName": "web"},
    });
    sim.scale_by_hand("CreateAutoScalingGroup", request).unwrap();
    assert_eq!(push(&mut sim, &fleet(absent(), absent())), IN_ORDER[..2]);
    let synced = sim.condition(TEMPLATE, ConditionType::Synced);
    assert_eq!((synced.reason, &*synced.message), (Reason::InUse, "still used by the Auto Scaling group theirs"));
}

#[test]
fn a_resource_is_kept_if_the_last_accepted_or_the_last_written_manifest_says_so() {
    let orphan = json!({"deletionPolicy": "Orphan"});
    let without_delete = json!({"managementPolicies": ["Observe", "Create", "Update"]});
    let invalid = json!({"deletionPolicy": "Orphan", "forProvider": {"maxSzie": 1}});
    for (spec, is_read) in [(orphan.clone(), true), (without_delete, true), (invalid, true), (orphan, false)] {
        for source in [Source::File("group.yaml".into()), Source::Item(GROUP.into())] {
            let mut sim = running(&template(json!({})).to_string());
            sim.put(source.clone(), Some(&group(json!({})).to_string()));
            much_later(&mut sim);
            sim.put(source.clone(), Some(&group(spec.clone()).to_string()));
            sim.run_for(seconds(if is_read { 10 } else { 0 }));
            sim.put(source, None);
            assert_eq!((much_later(&mut sim), sim.phase(GROUP)), (vec!["DeleteTags".into()], None), "{spec}");
            assert!(!sim.named(Part::Groups, "web").unwrap().tags.contains_key(OWNER_TAG));
        }
    }
}

#[test]
fn an_explicit_delete_skips_grace_and_brake() {
    let mut sim = Sim::recorded(1);
    sim.apply(&template(json!({})).to_string()).unwrap();
    much_later(&mut sim);
    sim.delete(TEMPLATE).unwrap();
    sim.run_for(seconds(10));
    assert_eq!((sim.take_actions(), sim.phase(TEMPLATE)), (vec!["DeleteLaunchTemplate".into()], None));
}

#[test]
fn a_manifest_that_returns_in_mid_drain_gets_its_fleet_back() {
    let report = json!({"drift": {"mode": "Report"}});
    let mut sim = running(&fleet(json!({}), report.clone()));
    sim.upload("web.yaml", &fleet(json!({}), absent()));
    sim.run_for(seconds(10));
    assert_eq!(push(&mut sim, &fleet(json!({}), report)), ["UpdateAutoScalingGroup"; 2]);
    assert_eq!((sim.phase(GROUP), &sim.group("web")["DesiredCapacity"]), (Some(Phase::Ready), &json!(2)));
}

#[test]
fn a_slow_deletion_is_followed_forty_times_at_fifteen_seconds_and_then_stalls_with_the_cause() {
    let mut sim = running(&plain_fleet());
    let ids: Vec<_> =
        sim.group("web")["Instances"].as_array().unwrap().iter().map(|it| it["InstanceId"].clone()).collect();
    let protect =
        |protected: bool| json!({"AutoScalingGroupName": "web", "InstanceIds": ids, "ProtectedFromScaleIn": protected});
    sim.scale_by_hand("SetInstanceProtection", protect(true)).unwrap();
    sim.next_sweep = None;
    sim.upload("web.yaml", &fleet(json!({}), absent()));
    sim.run_for(seconds(5));
    let cause = format!(
        "draining is held up (protected from scale-in: {}, {})",
        ids[0].as_str().unwrap(),
        ids[1].as_str().unwrap()
    );
    assert!(sim.condition(GROUP, ConditionType::Synced).message.starts_with(&cause));

    sim.durations.clear();
    let mut dues = Vec::new();
    while let Some(due) = sim.record(GROUP).unwrap().due {
        dues.push(due);
        sim.run_for(due.duration_since(sim.now()) + seconds(5));
    }
    assert_eq!((dues.len(), sim.durations.len()), (40, 40));
    assert!(dues.windows(2).all(|pair| pair[1].duration_since(pair[0]).as_secs() == 15));
    assert!(sim.durations.iter().all(|virtual_time| *virtual_time < seconds(1)), "an invocation slept");
    let synced = sim.condition(GROUP, ConditionType::Synced);
    assert!(synced.reason == Reason::Stalled && synced.message.contains(&cause), "{synced:?}");
    assert_eq!(sim.state().events.iter().filter(|event| event.r#type == EventType::Stalled).count(), 1);

    sim.scale_by_hand("SetInstanceProtection", protect(false)).unwrap();
    much_later(&mut sim);
    assert_eq!(sim.phase(GROUP), Some(Phase::Absent));
}

#[test]
fn a_scaled_group_that_returns_in_mid_drain_gets_the_size_that_it_had() {
    let scaled = json!({"forProvider": {"minSize": 0}, "initProvider": {"desiredCapacity": 1}});
    let mut sim = running(&fleet(json!({}), scaled.clone()));
    update_by_hand(&sim, json!({"DesiredCapacity": 3}));
    sim.upload("web.yaml", &fleet(json!({}), absent()));
    sim.run_for(seconds(10));
    push(&mut sim, &fleet(json!({}), scaled));
    assert_eq!(sim.group("web")["DesiredCapacity"], 3);
}

#[test]
fn a_group_with_deletion_protection_is_not_even_drained() {
    let mut sim = running(&plain_fleet());
    update_by_hand(&sim, json!({"DeletionProtection": "prevent-all-deletion"}));
    assert_eq!(push(&mut sim, &fleet(json!({}), absent())), NOTHING);
    assert_eq!(synced(&sim, GROUP).0, Reason::Protected);
}

#[test]
fn an_absent_manifest_deletes_the_group_that_it_adopts_but_not_a_later_one_of_that_name() {
    let mut sim = running(&template(json!({})).to_string());
    let request = json!({
        "AutoScalingGroupName": "web", "MinSize": 0, "MaxSize": 0, "AvailabilityZones": ["us-east-1a"],
        "LaunchTemplate": {"LaunchTemplateName": "web"},
    });
    sim.scale_by_hand("CreateAutoScalingGroup", request.clone()).unwrap();
    let calls = push(&mut sim, &file(&[template(json!({})), adopting(group(absent()), "web")]));
    assert_eq!(calls, ["CreateOrUpdateTags", "DeleteAutoScalingGroup"]);
    sim.scale_by_hand("CreateAutoScalingGroup", request).unwrap();
    assert_eq!(much_later(&mut sim), NOTHING);
}
