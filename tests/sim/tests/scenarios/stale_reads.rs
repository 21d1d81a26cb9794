//! Reads that show the cloud as it was a moment ago, at the worst time.

use drover_model::{Order, reads::Part};
use drover_sim::{ScriptedFault::LoseReplyTo, scaling::Refusal, seconds};

use super::{rolling::*, *};

const TEMPLATE_PARTS: &[Part] = &[Part::Templates, Part::LatestVersions];

fn template_with_image(image: &str) -> String {
    template(json!({"forProvider": {"imageId": image}})).to_string()
}

fn tagged_fleet() -> String {
    fleet(json!({}), json!({"forProvider": {"tags": {"team": "blue"}}}))
}

fn has_team_tag(sim: &Sim) -> bool {
    sim.group("web")["Tags"].as_array().unwrap().iter().any(|tag| tag["Key"] == "team")
}

/// Adds a tag to the spec and drops the tag again, while no read shows the tag.
fn with_unseen_tag() -> Sim {
    let mut sim = settled(&plain_fleet());
    let untagged = sim.snapshot();
    for text in [tagged_fleet(), plain_fleet()] {
        sim.upload("web.yaml", &text);
        sim.run_with_stale_reads(seconds(5), &untagged, &[Part::Groups]);
    }
    assert!(has_team_tag(&sim));
    sim
}

#[test]
fn a_version_whose_reply_was_lost_is_made_once_though_a_read_misses_the_new_template() {
    // Not recorded, because the retry after a lost reply has random jitter.
    let mut sim = Sim::steady(1);
    let without_template = sim.snapshot();
    sim.upload("web.yaml", &template_with_image("ami-1"));
    sim.run_for(seconds(2));
    let with_first_version = sim.snapshot();

    sim.upload("web.yaml", &template_with_image("ami-2"));
    sim.run_until(LoseReplyTo("CreateLaunchTemplateVersion"));
    for snapshot in [without_template, with_first_version] {
        sim.sync();
        sim.run_with_stale_reads(seconds(5), &snapshot, TEMPLATE_PARTS);
    }
    much_later(&mut sim);
    assert_eq!(sim.versions("web").len(), 2);
}

#[test]
fn a_tag_that_came_and_went_before_any_read_showed_it_is_removed() {
    let mut sim = with_unseen_tag();
    much_later(&mut sim);
    assert!(!has_team_tag(&sim));
}

#[test]
fn a_tag_that_is_dropped_just_after_it_was_seen_is_removed_though_a_read_misses_it() {
    let mut sim = settled(&plain_fleet());
    let untagged = sim.snapshot();
    sim.upload("web.yaml", &tagged_fleet());
    sim.run_for(seconds(5));
    sim.upload("web.yaml", &plain_fleet());
    sim.run_with_stale_reads(seconds(5), &untagged, &[Part::Groups]);
    assert!(has_team_tag(&sim));
    much_later(&mut sim);
    assert!(!has_team_tag(&sim));
}

#[test]
fn a_tag_whose_removal_was_throttled_is_removed_though_the_next_read_misses_it() {
    let mut sim = settled(&plain_fleet());
    let untagged = sim.snapshot();
    sim.upload("web.yaml", &tagged_fleet());
    sim.run_for(seconds(5));
    sim.state().faults.refused.insert("DeleteTags", Refusal { code: "Throttling", message: "Rate exceeded".into() });
    sim.upload("web.yaml", &plain_fleet());
    sim.run_for(seconds(1));
    sim.state().faults.refused.clear();
    sim.run_with_stale_reads(seconds(15), &untagged, &[Part::Groups]);
    assert!(has_team_tag(&sim));
    much_later(&mut sim);
    assert!(!has_team_tag(&sim));
}

#[test]
fn a_tag_that_was_dropped_long_ago_is_left_to_whoever_sets_it_next() {
    let mut sim = with_unseen_tag();
    much_later(&mut sim);
    let tag = json!({
        "ResourceId": "web", "ResourceType": "auto-scaling-group", "Key": "team", "Value": "red",
        "PropagateAtLaunch": true,
    });
    sim.scale_by_hand("CreateOrUpdateTags", json!({"Tags": [tag]})).unwrap();
    much_later(&mut sim);
    assert!(has_team_tag(&sim));
}

#[test]
fn the_first_edit_rolls_a_group_whose_first_version_could_never_be_read() {
    let mut sim = Sim::recorded(1);
    let without_template = sim.snapshot();
    push(&mut sim, &template_with_image("ami-1"));
    sim.upload("web.yaml", &rolled("ami-1", json!({})));
    sim.run_with_stale_reads(seconds(15), &without_template, TEMPLATE_PARTS);
    assert_eq!(images(&sim), ["ami-1"; 4]);

    sim.upload("web.yaml", &rolled("ami-2", json!({})));
    much_later(&mut sim);
    assert_eq!(images(&sim), ["ami-2"; 4]);
}

#[test]
fn an_edit_from_before_a_groups_first_look_still_rolls_it_after_the_spec_was_blocked() {
    let mut sim = Sim::recorded(1);
    let without_group = sim.snapshot();
    sim.upload("web.yaml", &rolled("ami-1", json!({})));
    sim.run_with_stale_reads(seconds(15), &without_group, &[Part::Groups]);
    let refusal = Refusal { code: "ScalingActivityInProgress", message: "busy".into() };
    sim.state().faults.refused.insert("UpdateAutoScalingGroup", refusal);
    sim.upload("web.yaml", &rolled("ami-2", json!({})));
    sim.run_with_stale_reads(seconds(15), &without_group, &[Part::Groups]);
    sim.run_for(seconds(30));
    sim.upload("web.yaml", &rolled("ami-2", json!({"forProvider": {"targetGroupArnRefs": [{"name": "typo"}]}})));
    sim.run_for(minutes(10));

    sim.state().faults.refused.clear();
    sim.upload("web.yaml", &rolled("ami-2", json!({})));
    much_later(&mut sim);
    assert_eq!(images(&sim), ["ami-2"; 4]);
}

#[test]
fn heavy_instances_are_not_put_back_on_a_read_that_hides_a_gap_or_while_the_spec_is_blocked() {
    for is_blocked in [false, true] {
        let rollout = json!({"maxSurge": 1, "maxUnavailable": 1, "onFailure": "Pause"});
        let mut sim = settled(&weighted("ami-1", &[4], 8, rollout.clone()));
        sim.state().region.scaling.tuning.reaction = seconds(0);
        let light = weighted("ami-2", &[1], 8, rollout);
        begin(&mut sim, &light);
        let without_gap = sim.snapshot();
        sim.state().region.ec2.launch_failure = Some("Not authorized for images".into());
        if is_blocked {
            sim.upload(
                "web.yaml",
                &light.replace(r#""minSize""#, r#""targetGroupArnRefs":[{"name":"typo"}],"minSize""#),
            );
        }
        sim.run_for(seconds(80));
        assert_eq!((sizes(&sim)[1].as_u64(), ids(&sim).len()), (Some(8), 4), "one heavy and three light instances");

        order(&sim, Order::Rollback);
        let stale_parts: &[Part] = if is_blocked { &[] } else { &[Part::Groups] };
        sim.run_with_stale_reads(seconds(2), &without_gap, stale_parts);
        sim.state().region.ec2.launch_failure = None;
        sim.run_with_stale_reads(seconds(15), &without_gap, stale_parts);
        assert_eq!((watch(&mut sim, 15).0, images(&sim)), (7, vec!["ami-1".into(); 2]), "blocked: {is_blocked}");
    }
}

#[test]
fn reads_that_keep_showing_the_old_version_during_a_roll_are_not_taken_for_a_rival() {
    let mut sim = settled(&rolled("ami-1", json!({})));
    let before_roll = sim.snapshot();
    sim.upload("web.yaml", &rolled("ami-2", json!({})));
    for _ in 0..5 {
        sim.sync();
        sim.run_for(seconds(2));
        sim.sync();
        sim.run_with_stale_reads(seconds(1), &before_roll, &[Part::Groups]);
    }

    // A contested field would be left alone for an hour.
    update_by_hand(&sim, json!({"LaunchTemplate": {"LaunchTemplateId": sim.id(TEMPLATE), "Version": "1"}}));
    sim.run_for(minutes(1));
    assert_eq!(sim.group("web")["LaunchTemplate"]["Version"], "2");
    much_later(&mut sim);
    assert_eq!(images(&sim), ["ami-2"; 4]);
}
