use drover_model::{
    Phase,
    calls::{GroupRules, SecurityGroupCall},
    reads::Part,
};
use drover_sim::scaling::Refusal;

use super::*;

const WEB: &str = "SecurityGroup/web";

fn named(name: &str, mut fields: Value) -> Value {
    fields["vpcIdRef"] = json!({"name": "main"});
    resource("SecurityGroup", name, fields)
}

fn web(fields: Value) -> String {
    named("web", fields).to_string()
}

fn port(number: u16) -> Value {
    json!({"protocol": "tcp", "fromPort": number, "toPort": number, "cidrBlocks": ["10.0.0.0/8"]})
}

fn open_by_hand(sim: &Sim, number: u16) {
    let rules = vec![serde_json::from_value(port(number)).unwrap()];
    sim.by_hand(SecurityGroupCall::AuthorizeSecurityGroupIngress(GroupRules { id: sim.id(WEB), rules }).into())
        .unwrap();
}

fn open_ports(sim: &Sim) -> Vec<u64> {
    let mut ports: Vec<_> =
        sim.live(WEB)["ingress"].as_array().unwrap().iter().filter_map(|it| it["fromPort"].as_u64()).collect();
    ports.sort();
    ports
}

#[test]
fn other_spellings_and_groupings_of_the_same_rules_are_no_drift() {
    let mut sim = networked();
    push(
        &mut sim,
        &web(json!({"ingress": [
            {"protocol": "tcp", "port": 80, "cidrBlocks": ["10.0.0.0/8", "192.168.0.0/16"], "ipv6CidrBlocks": ["2001:db8::/32"]},
            {"protocol": "-1", "self": true},
            {"protocol": "icmp", "icmpType": 8, "cidrBlocks": ["10.0.0.0/8"]},
        ]})),
    );
    for itself in [json!({"securityGroups": [sim.id(WEB)]}), json!({"securityGroupRefs": [{"name": "web"}]})] {
        let respelled = web(json!({"ingress": [
            drover_spec::tree::merge(&json!({"protocol": "all", "fromPort": 0, "toPort": 0}), &itself),
            {"protocol": 1, "fromPort": 8, "toPort": -1, "cidrBlocks": ["10.0.0.0/8"]},
            {"protocol": 6, "fromPort": 80, "toPort": 80, "cidrBlocks": ["192.168.7.7/16"]},
            {"protocol": "TCP", "port": "80", "cidrBlocks": ["10.1.2.3/8"], "ipv6CidrBlocks": ["2001:0DB8:0:0::1/32"]},
        ]}));
        assert_eq!((push(&mut sim, &respelled), sim.phase(WEB)), (vec![], Some(Phase::Ready)));
    }
    assert_eq!((much_later(&mut sim), &sim.live(WEB)["egress"][0]["protocol"]), (vec![], &json!("-1")));
}

#[test]
fn a_port_opened_by_hand_costs_one_revoke_of_that_rule_alone() {
    let mut sim = networked();
    push(&mut sim, &web(json!({"ingress": [port(80), port(443)]})));
    open_by_hand(&sim, 22);
    sim.run_for(minutes(30));
    let calls: Vec<_> = sim.state().writes.iter().map(|write| drover_spec::tree::of(&write.call)).collect();
    assert_eq!(calls, [json!({"RevokeSecurityGroupIngress": {"id": sim.id(WEB), "rules": [port(22)]}})]);
}

#[test]
fn an_edited_rule_is_added_before_the_old_one_goes_and_a_description_changes_in_place() {
    let mut sim = networked();
    push(&mut sim, &web(json!({"ingress": [port(80)]})));
    let edited = web(json!({"ingress": [port(8080)]}));
    assert_eq!(planned(&sim, &edited, WEB), json!([["ingress", [port(80)], [port(8080)]]]));
    assert_eq!(push(&mut sim, &edited), ["AuthorizeSecurityGroupIngress", "RevokeSecurityGroupIngress"]);
    let mut described = port(8080);
    described["description"] = "The app".into();
    assert_eq!(push(&mut sim, &web(json!({"ingress": [described]}))), ["UpdateSecurityGroupRuleDescriptionsIngress"]);
}

#[test]
fn with_clear_rules_off_the_rules_of_others_stay_and_a_dropped_one_still_goes() {
    let with = |rules: Value| web(json!({"ingress": rules, "clearRules": {"ingress": false}}));
    let mut sim = networked();
    push(&mut sim, &with(json!([port(80), port(443)])));
    open_by_hand(&sim, 22);
    assert_eq!(much_later(&mut sim), NOTHING);
    push(&mut sim, &with(json!([port(443)])));
    assert_eq!(open_ports(&sim), [22, 443]);
}

#[test]
fn two_groups_that_refer_to_each_other_converge_and_go_together_but_not_alone() {
    let pair = |states: [&str; 2]| {
        let one = |name, peer, state| {
            let mut group =
                named(name, json!({"ingress": [{"protocol": "all", "securityGroupRefs": [{"name": peer}]}]}));
            group["spec"]["state"] = json!(state);
            group
        };
        file(&[one("web", "db", states[0]), one("db", "web", states[1])])
    };
    let mut sim = networked();
    sim.next_sweep = None;
    push(&mut sim, &pair(["Present"; 2]));
    assert_eq!(sim.live(WEB)["ingress"][0]["securityGroups"], json!([sim.id("SecurityGroup/db")]));
    assert_eq!((push(&mut sim, &pair(["Absent", "Present"])), synced(&sim, WEB).0), (vec![], Reason::InUse));
    push(&mut sim, &pair(["Absent"; 2]));
    assert_eq!(sim.rows(Part::SecurityGroups).iter().map(|it| &it.name).collect::<Vec<_>>(), ["default"]);
}

#[test]
fn a_create_that_stopped_halfway_is_recognised_shows_the_denial_and_resumes() {
    let mut sim = networked();
    let denial = Refusal { code: "UnauthorizedOperation", message: "denied by policy".into() };
    sim.state().faults.refused.insert("RevokeSecurityGroupEgress", denial);
    let user = template(json!({"forProvider": {"vpcSecurityGroupIdRefs": [{"name": "web"}]}}));
    sim.upload("web.yaml", &file(&[named("web", json!({"egress": []})), user]));
    // Nothing is launched under a group that still allows everything out.
    assert_eq!(much_later(&mut sim), ["CreateSecurityGroup"]);
    assert!(synced(&sim, WEB).1.ends_with("RevokeSecurityGroupEgress failed: UnauthorizedOperation: denied by policy"));
    sim.state().faults.refused.clear();
    assert_eq!(much_later(&mut sim), ["RevokeSecurityGroupEgress", "CreateLaunchTemplate"]);
}

#[test]
fn a_foreign_group_of_the_same_name_is_not_owned() {
    let mut sim = networked();
    let call = SecurityGroupCall::CreateSecurityGroup {
        name: "web".into(),
        description: "theirs".into(),
        vpc: Some(sim.id("VPC/main")),
        tags: Default::default(),
    };
    sim.by_hand(call.into()).unwrap();
    assert_eq!((push(&mut sim, &web(json!({"ingress": []}))), synced(&sim, WEB).0), (vec![], Reason::NotOwned));
}

#[test]
fn revoke_rules_on_delete_revokes_them_all_first() {
    let mut sim = networked();
    let mut group = named("web", json!({"ingress": [port(80)], "revokeRulesOnDelete": true}));
    push(&mut sim, &group.to_string());
    group["spec"]["state"] = "Absent".into();
    assert_eq!(
        push(&mut sim, &group.to_string()),
        ["RevokeSecurityGroupIngress", "RevokeSecurityGroupEgress", "DeleteSecurityGroup"]
    );
}

#[test]
fn a_missing_peer_does_not_stop_the_other_rules_from_being_enforced() {
    let mut sim = networked();
    let peer = json!({"protocol": "all", "securityGroupRefs": [{"name": "typo"}]});
    push(&mut sim, &web(json!({"ingress": [port(80), peer], "egress": [], "clearRules": {"egress": false}})));
    open_by_hand(&sim, 22);
    much_later(&mut sim);
    assert_eq!(
        (open_ports(&sim), &sim.live(WEB)["egress"], synced(&sim, WEB).0),
        (vec![80], &json!([]), Reason::ReferenceNotFound)
    );
}

#[test]
fn dropping_ingress_closes_it_and_dropping_egress_opens_nothing() {
    let mut sim = networked();
    push(&mut sim, &web(json!({"ingress": [port(80)], "egress": []})));
    assert_eq!(push(&mut sim, &web(json!({}))), ["RevokeSecurityGroupIngress"]);
}

#[test]
fn a_group_is_not_deleted_while_a_fleet_launches_from_an_older_version_that_has_it() {
    let with = |groups: Value, state: &str| {
        let mut security = named("web", json!({}));
        security["spec"]["state"] = state.into();
        let pinned = json!({"forProvider": {"minSize": 0, "launchTemplate": {"version": "1"}}});
        file(&[security, template(json!({"forProvider": {"vpcSecurityGroupIdRefs": groups}})), group(pinned)])
    };
    let mut sim = networked();
    push(&mut sim, &with(json!([{"name": "web"}]), "Present"));
    assert_eq!(push(&mut sim, &with(Value::Null, "Absent")), ["CreateLaunchTemplateVersion"]);
    assert_eq!(synced(&sim, WEB).1, "still used by the Auto Scaling group web");
}

#[test]
fn a_port_that_keeps_being_opened_is_closed_every_time() {
    let mut sim = networked();
    push(&mut sim, &web(json!({"ingress": [port(80)]})));
    for _ in 0..6 {
        open_by_hand(&sim, 22);
        assert_eq!(restraint::tell(&mut sim, WEB), ["RevokeSecurityGroupIngress"]);
    }
}
