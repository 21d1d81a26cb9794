use drover_model::{Order, Phase};
use drover_spec::tree;

use super::{rolling::*, *};

const START: &str = "StartInstanceRefresh";

fn refreshed(image: &str, refresh: Value, fields: Value) -> String {
    rolled(image, json!({"rollout": null, "forProvider": tree::merge(&fields, &json!({"instanceRefresh": refresh}))}))
}

fn plain(image: &str) -> String {
    refreshed(image, json!({}), json!({}))
}

fn on_group(sim: &Sim, action: &str) -> Value {
    sim.scale_by_hand(action, json!({"AutoScalingGroupName": "web"})).unwrap()
}

fn version(sim: &Sim) -> Value {
    sim.group("web")["LaunchTemplate"]["Version"].clone()
}

#[test]
fn a_refresh_carries_the_new_settings_and_is_followed_to_its_end() {
    let with = |image| refreshed(image, json!({"preferences": {"minHealthyPercentage": 50}}), json!({}));
    let mut sim = settled(&with("ami-1"));
    assert_eq!(push(&mut sim, &with("ami-2")), ["CreateLaunchTemplateVersion", START]);
    assert!(version(&sim) == "1" && reason(&sim).1.starts_with("the instance refresh refresh-1 is InProgress"));
    assert_eq!(
        (much_later(&mut sim), images(&sim), sim.phase(GROUP)),
        (vec![], vec!["ami-2".into(); 4], Some(Phase::Ready))
    );
    assert_eq!(
        on_group(&sim, "DescribeInstanceRefreshes")["InstanceRefreshes"][0]["Preferences"]["MinHealthyPercentage"],
        50
    );
}

#[test]
fn a_group_with_no_instance_left_to_refresh_keeps_a_good_image_and_goes_back_from_a_bad_one() {
    for (image, ends_with, is_held) in [("ami-denied", "ami-1", true), ("ami-2", "ami-2", false)] {
        let mut sim = settled(&plain("ami-1"));
        sim.state().region.ec2.launch_failure = Some("We currently do not have sufficient capacity".into());
        for id in ids(&sim) {
            sim.scale_by_hand("TerminateInstanceInAutoScalingGroup", json!({"InstanceId": id})).unwrap();
        }
        sim.run_for(minutes(2));
        push(&mut sim, &plain(image));
        sim.state().region.ec2.launch_failure = None;
        much_later(&mut sim);
        assert_eq!(images(&sim), [ends_with; 4]);
        assert!(if is_held { reason(&sim).0 == Reason::RolledBack } else { sim.phase(GROUP) == Some(Phase::Ready) });
    }
}

#[test]
fn a_refresh_that_fails_or_is_cancelled_holds_its_settings() {
    for (image, rolls_back, status) in
        [("ami-denied", false, "Failed"), ("ami-denied", true, "RollbackSuccessful"), ("ami-2", false, "Cancelled")]
    {
        let with = |image| refreshed(image, json!({"preferences": {"autoRollback": rolls_back}}), json!({}));
        let mut sim = settled(&with("ami-1"));
        push(&mut sim, &with(image));
        if status == "Cancelled" {
            on_group(&sim, "CancelInstanceRefresh");
        }
        assert_eq!((much_later(&mut sim), version(&sim), reason(&sim).0), (vec![], json!("1"), Reason::RolledBack));
        assert!(reason(&sim).1.contains(&format!("ended as {status}")), "{:?}", reason(&sim));
        order(&sim, Order::Roll);
        assert_eq!(much_later(&mut sim), [START]);
    }
}

#[test]
fn where_aws_takes_no_desired_configuration_the_group_is_updated_first_and_put_back_after_a_failure() {
    let with = |image| refreshed(image, json!({"preferences": {"autoRollback": true}}), json!({}));
    let mut sim = settled(&with("resolve:ssm:/good"));
    sim.upload("web.yaml", &with("resolve:ssm:/denied"));
    assert_eq!(much_later(&mut sim)[1..], ["UpdateAutoScalingGroup", START, "UpdateAutoScalingGroup"]);
    assert_eq!((images(&sim), reason(&sim).0), (vec!["resolve:ssm:/good".into(); 4], Reason::RolledBack));
}

#[test]
fn someone_elses_refresh_is_awaited_and_never_cancelled() {
    for text in [plain, |image: &str| rolled(image, json!({}))] {
        let mut sim = settled(&text("ami-1"));
        on_group(&sim, START);
        let calls = push(&mut sim, &text("ami-2"));
        assert!(
            calls == ["CreateLaunchTemplateVersion"] && reason(&sim).1.starts_with("someone else's instance refresh"),
            "{calls:?}"
        );
        assert!(!much_later(&mut sim).contains(&"CancelInstanceRefresh".into()));
        assert_eq!((images(&sim), sim.phase(GROUP)), (vec!["ami-2".into(); 4], Some(Phase::Ready)));
    }
}

#[test]
fn newer_settings_or_a_rollback_cancel_the_refresh_and_start_another() {
    for image in ["ami-3", "ami-1"] {
        let mut sim = settled(&plain("ami-1"));
        push(&mut sim, &plain("ami-2"));
        if image == "ami-1" {
            order(&sim, Order::Rollback)
        } else {
            sim.upload("web.yaml", &plain(image))
        }
        assert!(much_later(&mut sim).ends_with(&["CancelInstanceRefresh".into(), START.into()]));
        assert_eq!(images(&sim), [image; 4]);
    }
}

#[test]
fn a_trigger_refreshes_when_its_field_changes_and_not_when_it_is_added() {
    let tagged = |team: &str, triggers: &[&str]| {
        refreshed("ami-1", json!({"triggers": triggers}), json!({"tags": {"team": team}}))
    };
    let mut sim = settled(&tagged("red", &[]));
    assert_eq!(push(&mut sim, &tagged("blue", &[])), ["CreateOrUpdateTags"]);
    assert_eq!(push(&mut sim, &tagged("blue", &["tag"])), NOTHING);
    sim.upload("web.yaml", &tagged("green", &["tag"]));
    assert_eq!(much_later(&mut sim), ["CreateOrUpdateTags", START]);
}

#[test]
fn a_switch_to_a_rollout_cancels_the_refresh_that_locks_the_launch_settings() {
    let mut sim = settled(&plain("ami-1"));
    push(&mut sim, &plain("ami-2"));
    sim.upload("web.yaml", &rolled("ami-3", json!({})));
    assert_eq!(
        much_later(&mut sim)[..3],
        ["CancelInstanceRefresh", "CreateLaunchTemplateVersion", "UpdateAutoScalingGroup"]
    );
    assert_eq!(images(&sim), ["ami-3"; 4]);
}

#[test]
fn a_rollback_after_a_cancelled_refresh_returns_to_the_good_settings_and_not_to_those_before() {
    let mut sim = settled(&plain("ami-1"));
    sim.upload("web.yaml", &plain("ami-2"));
    much_later(&mut sim);
    push(&mut sim, &plain("ami-3"));
    on_group(&sim, "CancelInstanceRefresh");
    much_later(&mut sim);
    order(&sim, Order::Rollback);
    much_later(&mut sim);
    assert_eq!(images(&sim), ["ami-2"; 4]);
}
