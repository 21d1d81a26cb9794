//! Reads that show the cloud as it was a moment ago, at the worst time.

use drover_model::reads::Part;
use drover_sim::{ScriptedFault::LoseReplyTo, seconds};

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
