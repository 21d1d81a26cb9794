//! Security groups. Rules are compared one source at a time, and added before any is revoked.

use drover_model::{
    Reason,
    calls::{Call, GroupRules, SecurityGroupCall},
    facts::SecurityGroupFacts,
    ports::Result,
    reads::{Groups, Interfaces, LatestVersions, Lookup, Row, SecurityGroups, TemplateVersion},
    tags::OWNER_TAG,
};
use drover_spec::{
    Fields, Tags,
    kinds::{AutoscalingGroup, SecurityGroup, autoscaling_group::TemplateChoice, security_group::Permission},
    tree,
};
use serde::Deserialize;
use serde_json::Value;

use super::{Managed, Observation, network};
use crate::{
    diff::Diff,
    outcome::Stop,
    plan::{View, in_use_by},
    resolve::is_unknown,
};

/// Ingress, then egress.
type Both<T> = [T; 2];
type MakeCall = fn(GroupRules) -> SecurityGroupCall;

const AUTHORIZE: Both<MakeCall> =
    [SecurityGroupCall::AuthorizeSecurityGroupIngress, SecurityGroupCall::AuthorizeSecurityGroupEgress];
const DESCRIBE: Both<MakeCall> = [
    SecurityGroupCall::UpdateSecurityGroupRuleDescriptionsIngress,
    SecurityGroupCall::UpdateSecurityGroupRuleDescriptionsEgress,
];
const REVOKE: Both<MakeCall> =
    [SecurityGroupCall::RevokeSecurityGroupIngress, SecurityGroupCall::RevokeSecurityGroupEgress];

/// The rules in canonical form, with `self` spelled as the id, as AWS spells it.
fn rules(group: &SecurityGroup, id: &str) -> Result<Both<Option<Vec<Permission>>>, serde_json::Error> {
    let mut group = group.clone();
    for rule in group.ingress.iter_mut().chain(&mut group.egress).flatten() {
        if rule.itself.take() == Some(true) {
            rule.security_groups.get_or_insert_default().push(id.into());
        }
    }
    let SecurityGroup { ingress, egress, .. } =
        SecurityGroup::deserialize(SecurityGroup::canonical(&tree::of(&group))?)?;
    Ok([ingress, egress])
}

fn live_rules(row: &Row<SecurityGroupFacts>) -> Result<Both<Vec<Permission>>, serde_json::Error> {
    Ok(rules(&SecurityGroup::deserialize(&row.fields)?, &row.id)?.map(Option::unwrap_or_default))
}

fn has(rules: &[Permission], rule: &Permission) -> bool {
    rules.iter().any(|other| other.is_same(rule))
}

/// A call for each direction in which `pick` gives any rule.
fn calls(
    make: Both<MakeCall>,
    row: &Row<SecurityGroupFacts>,
    pick: impl Fn(usize) -> Vec<Permission>,
) -> Vec<SecurityGroupCall> {
    let picked = make.into_iter().enumerate().map(|(direction, make)| (make, pick(direction)));
    picked
        .filter(|(_, rules)| !rules.is_empty())
        .map(|(make, rules)| make(GroupRules { id: row.id.clone(), rules }))
        .collect()
}

impl Managed for SecurityGroup {
    type Listing = SecurityGroups;
    const NEVER_CEDED: &[&str] = &["ingress", "egress"];
    /// The rules that are there because the spec said so.
    type Memory = Both<Vec<Permission>>;

    /// Where others' rules may stay, they are not seen at all.
    fn observe(
        view: &View,
        declared: &Self,
        row: &Row<SecurityGroupFacts>,
        own: &Self::Memory,
    ) -> Result<Observation, Stop> {
        let (mut live, wanted, clear) =
            (live_rules(row)?, rules(declared, &row.id)?, declared.clear_rules.clone().unwrap_or_default());
        for (direction, clears) in [clear.ingress, clear.egress].into_iter().enumerate() {
            let is_ours = |rule: &Permission| {
                has(wanted[direction].as_deref().unwrap_or_default(), rule) || has(&own[direction], rule)
            };
            // The allow-all of a group that drover has just created is nobody else's.
            let is_default = |rule: &Permission| {
                view.memory.is_unfinished && direction == 1 && rule.protocol.as_deref() == Some("-1")
            };
            live[direction].retain(|rule| clears != Some(false) || is_ours(rule) || is_default(rule));
        }
        let [ingress, egress] = live.map(Some);
        Ok(Observation {
            fields: tree::of(&Self { ingress, egress, ..Self::deserialize(&row.fields)? }),
            ..Observation::default()
        })
    }

    fn remember(
        _: &View,
        spec: &Self,
        _: &Self,
        row: &Row<SecurityGroupFacts>,
        own: &mut Self::Memory,
    ) -> Result<Value, Stop> {
        for ((own, wanted), live) in own.iter_mut().zip(rules(spec, &row.id)?).zip(live_rules(row)?) {
            let wanted = wanted.unwrap_or_default();
            own.retain(|rule| has(&live, rule) && !has(&wanted, rule));
            own.extend(wanted);
        }
        Ok(Value::Null)
    }

    fn implied(view: &View, spec: &Self, at_provider: &Value, _: &Self::Memory) -> Value {
        let [ingress, egress] = rules(spec, at_provider["id"].as_str().unwrap_or_default()).unwrap_or_default();
        let (ingress, egress) =
            (ingress.filter(|_| view.enforces("ingress")), egress.filter(|_| view.enforces("egress")));
        tree::of(&Self { ingress, egress, ..Self::default() })
    }

    fn create(view: &View, spec: Self, tags: Tags) -> Result<Call, Stop> {
        let namesakes = view.reads.rows::<SecurityGroups>(Lookup::Name(&view.name))?;
        match namesakes.into_iter().find(|other| Some(&other.parent) == spec.vpc_id.as_ref()) {
            Some(other) if other.owner() == tags.get(OWNER_TAG).map(|tag| tag.text()) => {
                Err(Stop::wait(Reason::Propagating, format!("waiting for AWS to show {}", other.id)))
            }
            Some(Row { id, parent: vpc, .. }) => Err(Stop::blocked(
                Reason::NotOwned,
                format!(
                    "{vpc} has a group named {} already; to adopt it, add the annotation `drover/external-name: {id}`",
                    view.name
                ),
            )),
            None => {
                let description = spec.description.unwrap_or("Managed by drover".into());
                Ok(SecurityGroupCall::CreateSecurityGroup {
                    name: view.name.clone(),
                    description,
                    vpc: spec.vpc_id,
                    tags,
                }
                .into())
            }
        }
    }

    fn update(_: &View, _: &Self, row: &Row<SecurityGroupFacts>, diff: &Diff, target: Self) -> Result<Vec<Call>, Stop> {
        let [live, wanted] =
            [Self::deserialize(&diff.live)?, target].map(|it| [it.ingress, it.egress].map(Option::unwrap_or_default));
        let pick = |from: &[Permission], keep: &dyn Fn(&Permission) -> bool| {
            from.iter().filter(|rule| keep(rule)).cloned().collect()
        };
        // While a peer is missing, every other rule is still enforced, but any rule about a peer may be the one meant.
        let is_awaited = |rule: &Permission| rule.security_groups.iter().flatten().any(|peer| is_unknown(peer));
        let may_be_meant =
            |way: usize, rule: &Permission| rule.security_groups.is_some() && wanted[way].iter().any(is_awaited);
        let added =
            calls(AUTHORIZE, row, |way| pick(&wanted[way], &|rule| !has(&live[way], rule) && !is_awaited(rule)));
        let reworded =
            calls(DESCRIBE, row, |way| pick(&wanted[way], &|rule| has(&live[way], rule) && !live[way].contains(rule)));
        let revoked =
            calls(REVOKE, row, |way| pick(&live[way], &|rule| !has(&wanted[way], rule) && !may_be_meant(way, rule)));
        Ok(Call::list([added, reworded, revoked].concat()))
    }

    /// Once nothing runs under its rules, it drops those about other groups, so that two can't hold each other.
    fn delete(view: &View, row: &Row<SecurityGroupFacts>, _: &mut Self::Memory) -> Result<Vec<Call>, Stop> {
        in_use_by(row.facts.is_default.then(|| format!("{}, as its default group", row.parent)))?;
        network::await_unused::<Interfaces>(view, &row.id, &row.parent, "network interface")?;
        network::await_unused::<LatestVersions>(view, &row.id, &row.parent, "launch template")?;
        await_no_group_launches_with(view, row)?;
        let (live, revokes_all) = (live_rules(row)?, view.directive("revokeRulesOnDelete") == true);
        let goes =
            |rule: &&Permission| revokes_all || rule.security_groups.iter().flatten().any(|peer| *peer != row.id);
        let revoked = calls(REVOKE, row, |way| live[way].iter().filter(goes).cloned().collect());
        if !revoked.is_empty() {
            return Ok(Call::list(revoked));
        }
        network::await_unused::<SecurityGroups>(view, &row.id, &row.parent, "security group")?;
        Ok(vec![SecurityGroupCall::DeleteSecurityGroup { id: row.id.clone() }.into()])
    }
}

/// A group may launch from a version that is no longer its template's latest.
fn await_no_group_launches_with(view: &View, row: &Row<SecurityGroupFacts>) -> Result<(), Stop> {
    for group in view.reads.rows::<Groups>(Lookup::All)? {
        for (_, TemplateChoice { id, version, .. }) in AutoscalingGroup::deserialize(&group.fields)?.templates() {
            let (id, version) = (id.unwrap_or_default(), version.unwrap_or_default());
            let latest = view.reads.row::<LatestVersions>(Lookup::Id(&id))?.map(|it| it.facts.number.to_string());
            if latest.is_some_and(|latest| latest != version && version != "$Latest") {
                let older = view.reads.detail(TemplateVersion { template_id: id, version })?.as_ref();
                in_use_by(
                    older
                        .filter(|it| network::mentions(&it.fields, &row.id))
                        .map(|_| format!("the Auto Scaling group {}", group.name)),
                )?;
            }
        }
    }
    Ok(())
}
