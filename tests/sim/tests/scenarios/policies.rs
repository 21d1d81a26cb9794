use drover_model::{Phase, reads::Part};

use super::*;

#[test]
fn in_every_combination_drover_does_exactly_what_the_policies_allow() {
    for bits in 0..16 {
        let verbs = ["Create", "Update", "Delete", "LateInitialize"]
            .into_iter()
            .enumerate()
            .filter(|(bit, _)| bits >> bit & 1 == 1);
        let verbs: Vec<_> = verbs.map(|(_, verb)| verb).chain(["Observe"]).collect();
        let may = |verb| verbs.contains(&verb);
        let with = |on: bool| {
            let spec = json!({"managementPolicies": verbs, "forProvider": {"mapPublicIpOnLaunch": on}});
            manifest("Subnet", "b", subnet("b")["spec"].clone(), spec).to_string()
        };

        let mut sim = networked();
        let creation = if may("Create") { &["CreateSubnet", "ModifySubnetAttribute"][..] } else { &[] };
        assert_eq!(push(&mut sim, &with(true)), creation, "{verbs:?}");
        if !may("Create") {
            assert_eq!(synced(&sim, "Subnet/b").0, Reason::NotFound);
            push(&mut sim, &with(true).replace(&json!(verbs).to_string(), r#"["*"]"#));
        }
        assert_eq!(push(&mut sim, &with(false)).len(), usize::from(may("Update")), "{verbs:?}");
        assert_eq!(sim.phase("Subnet/b"), Some(if may("Update") { Phase::Ready } else { Phase::Drifted }));
        sim.remove("web.yaml");
        much_later(&mut sim);
        assert_eq!(
            (sim.phase("Subnet/b"), sim.rows(Part::Subnets).len()),
            (None, if may("Delete") { 1 } else { 2 }),
            "{verbs:?}"
        );
    }
}

#[test]
fn an_observed_resource_needs_only_a_name_is_never_written_and_can_be_referred_to() {
    let mut sim = running(&template(json!({"deletionPolicy": "Orphan"})).to_string());
    sim.remove("web.yaml");
    much_later(&mut sim);
    let observed = manifest("LaunchTemplate", "web", json!({"managementPolicies": ["Observe"]}), json!({}));
    assert_eq!(push(&mut sim, &file(&[observed, group(json!({}))])), ["CreateAutoScalingGroup"]);
    assert_eq!(
        (sim.phase(TEMPLATE), &sim.record(TEMPLATE).unwrap().status.at_provider["imageId"]),
        (Some(Phase::Ready), &json!("ami-1"))
    );
}

#[test]
fn no_policies_pause_edits_repairs_and_deletion_until_they_return() {
    let mut sim = running(&plain_fleet());
    update_by_hand(&sim, json!({"MinSize": 0}));
    for state in ["Present", "Absent"] {
        sim.upload(
            "web.yaml",
            &fleet(json!({}), json!({"managementPolicies": [], "state": state, "forProvider": {"maxSize": 9}})),
        );
        assert_eq!((much_later(&mut sim), sim.phase(GROUP)), (vec![], Some(Phase::Paused)));
    }
    assert_eq!(push(&mut sim, &plain_fleet()), ["UpdateAutoScalingGroup"]);
}

#[test]
fn an_edit_that_was_withheld_is_still_an_edit_when_update_is_allowed_again() {
    let with = |verbs: Value, max: u8| {
        fleet(
            json!({}),
            json!({"managementPolicies": verbs, "drift": {"mode": "Report"}, "forProvider": {"maxSize": max}}),
        )
    };
    let mut sim = running(&with(json!(["*"]), 4));
    assert_eq!(push(&mut sim, &with(json!(["Observe"]), 9)), NOTHING);
    assert_eq!(push(&mut sim, &with(json!(["*"]), 9)), ["UpdateAutoScalingGroup"]);
}
