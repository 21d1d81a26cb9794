//! From everything that AWS says of a resource to what a person would write.

use drover_model::{reads::By, tags::CLAIMABLE_TAG};
use drover_spec::{
    Fields, Kind, Rule, TagValue, is_users_tag,
    kinds::{AutoscalingGroup, Instance, NetworkInterface, Schedule, SecurityGroup, Subnet},
    tree::{self, Path},
};
use serde_json::{Value, json};

use super::Found;
use crate::kinds;

type Result<T> = std::result::Result<T, serde_json::Error>;

pub(super) fn spec(it: &Found, region: &str) -> Result<Value> {
    let mut fields = (kinds::of(it.kind).canonical)(&it.row.fields)?;
    for computed in computed(it, &fields) {
        let (parent, name) = computed.rsplit_once('.').unwrap_or(("", computed));
        tree::each(&mut fields, parent, &mut |parent, _| drop(parent.as_object_mut().map(|it| it.remove(name))));
    }
    if it.kind.name() == AutoscalingGroup::KIND {
        drop_doubled_sources(&mut fields);
    }
    drop_defaults(it.kind, &mut fields)?;
    for direction in ["ingress", "egress"] {
        tree::each(&mut fields, direction, &mut |rules, _| *rules = regrouped(rules, &it.row.id));
    }
    for (secret, spelling) in [("userData", "userDataText"), ("userDataBase64", "userData")] {
        if let Some(text) = fields[secret]
            .as_str()
            .and_then(drover_spec::readable_user_data)
            .filter(|_| has_spelling(it.kind, secret, spelling))
        {
            (fields[secret], fields[spelling]) = (Value::Null, text.into());
        }
    }
    if kinds::of(it.kind).found_by != By::Parent {
        add_tags(it, &mut fields);
    }
    fields["region"] = region.into();
    let initial: Value = it.scaled.iter().map(|size| (*size, fields[size].take())).collect();
    Ok(json!({"forProvider": fields, "initProvider": (!it.scaled.is_empty()).then_some(initial)}))
}

fn has_spelling(kind: Kind, field: &str, spelling: &str) -> bool {
    kind.rules().spellings(field).any(|other| other == spelling)
}

/// What AWS works out from other fields, or fills in where drover has no default for it.
fn computed(it: &Found, fields: &Value) -> Vec<&'static str> {
    let distribution = &fields["mixedInstancesPolicy"]["instancesDistribution"];
    let all: &[(&str, bool)] = match it.kind.name() {
        AutoscalingGroup::KIND => &[
            ("availabilityZones", fields["vpcZoneIdentifier"].is_array()),
            (
                "desiredCapacity",
                fields["desiredCapacity"] == fields["minSize"] && !it.scaled.contains(&"desiredCapacity"),
            ),
            (
                "serviceLinkedRoleArn",
                fields["serviceLinkedRoleArn"]
                    .as_str()
                    .is_some_and(|arn| arn.ends_with("/AWSServiceRoleForAutoScaling")),
            ),
            // Undeclared, they are left alone.
            ("mixedInstancesPolicy.launchTemplate.override", it.row.facts.has_unsupported_overrides),
            ("launchTemplate.name", fields["launchTemplate"]["id"].is_string()),
            ("mixedInstancesPolicy.launchTemplate.launchTemplateSpecification.launchTemplateName", true),
            ("mixedInstancesPolicy.launchTemplate.override[].launchTemplateSpecification.launchTemplateName", true),
            (
                "mixedInstancesPolicy.instancesDistribution.spotInstancePools",
                distribution["spotAllocationStrategy"] != "lowest-price",
            ),
        ],
        // With a recurrence, AWS shows the next run.
        Schedule::KIND => &[("startTime", fields["recurrence"].is_string())],
        Subnet::KIND => &[("availabilityZoneId", fields["availabilityZone"].is_string())],
        SecurityGroup::KIND => {
            &[("egress", fields["egress"] == json!([{"protocol": "-1", "cidrBlocks": ["0.0.0.0/0"]}]))]
        }
        NetworkInterface::KIND => &[
            ("interfaceType", fields["interfaceType"] == "interface"),
            ("privateIps", fields["privateIps"] == json!([fields["privateIp"]])),
            ("attachment", fields["attachment"]["deviceIndex"] == 0 || it.row.tags.contains_key(CLAIMABLE_TAG)),
        ],
        Instance::KIND => &[
            ("primaryNetworkInterface", true),
            ("availabilityZone", fields["subnetId"].is_string()),
            ("tenancy", fields["tenancy"] == "default"),
        ],
        _ => &[],
    };
    all.iter().filter(|(_, is_computed)| *is_computed).map(|(field, _)| *field).collect()
}

/// AWS shows each load balancer as a traffic source too.
fn drop_doubled_sources(fields: &mut Value) {
    let ids: Vec<_> = ["loadBalancers", "targetGroupArns"]
        .iter()
        .filter_map(|list| fields[list].as_array().cloned())
        .flatten()
        .collect();
    if let Some(sources) = fields.get_mut("trafficSource").and_then(Value::as_array_mut) {
        sources.retain(|source| !ids.contains(&source["identifier"]));
    }
}

/// Drops each value that is the field's default, or that the kind would fill in again. A version stays: beside a
/// reference, its absence means something else.
fn drop_defaults(kind: Kind, fields: &mut Value) -> Result<()> {
    let (canonical, rules) = (kinds::of(kind).canonical, kind.rules());
    let whole = canonical(fields)?;
    let mut defaults = Vec::new();
    for (pattern, rule) in rules.0.iter().filter(|(pattern, _)| !pattern.ends_with(".version")) {
        if let Rule::Default(json) = rule {
            defaults.push((pattern, serde_json::from_str::<Value>(json)?));
        }
    }
    for path in tree::leaves(fields).into_iter().filter(|path| path.segments().last().is_none_or(|it| it != "version"))
    {
        let mut without = fields.clone();
        path.set(&mut without, Value::Null);
        if canonical(&without).is_ok_and(|it| it == whole) {
            *fields = without;
        }
    }
    for (pattern, default) in defaults {
        tree::each(fields, pattern, &mut |value, _| {
            if *value == default {
                *value = Value::Null;
            }
        });
    }
    *fields = tree::of(fields);
    // An empty pool is still a pool.
    for emptied in [
        "availabilityZoneDistribution",
        "capacityReservationSpecification.capacityReservationTarget",
        "capacityReservationSpecification",
        "instanceMaintenancePolicy",
        "metadataOptions",
        "mixedInstancesPolicy.instancesDistribution",
        "warmPool.instanceReusePolicy",
    ]
    .map(Path::from)
    {
        if *emptied.get(fields) == json!({}) {
            emptied.set(fields, Value::Null);
        }
    }
    Ok(())
}

/// Rules are compared one source at a time, and written with their ranges together.
fn regrouped(rules: &Value, own_id: &str) -> Value {
    let mut written: Vec<Value> = Vec::new();
    for mut rule in rules.as_array().into_iter().flatten().cloned() {
        if rule["securityGroups"] == json!([own_id]) {
            (rule["securityGroups"], rule["self"]) = (Value::Null, true.into());
        }
        if ["tcp", "udp"].iter().any(|it| rule["protocol"] == *it) && rule["fromPort"] == rule["toPort"] {
            (rule["port"], rule["toPort"]) = (rule["fromPort"].take(), Value::Null);
        }
        let mut rule = tree::of(&rule);
        let is_alike = |other: &&mut Value| {
            other["cidrBlocks"].is_array()
                && ["protocol", "port", "fromPort", "toPort", "description"].iter().all(|it| other[it] == rule[it])
        };
        match (
            written.iter_mut().find(is_alike).and_then(|it| it["cidrBlocks"].as_array_mut()),
            rule.get_mut("cidrBlocks").and_then(Value::as_array_mut),
        ) {
            (Some(earlier), Some(ranges)) => earlier.append(ranges),
            _ => written.push(rule),
        }
    }
    written.into()
}

/// A group's tag that it keeps from its instances needs the longer form.
fn add_tags(it: &Found, fields: &mut Value) {
    let (plain, withheld): (Vec<_>, Vec<_>) =
        it.row.tags.iter().filter(|(key, _)| is_users_tag(key)).partition(|(_, tag)| tag.propagates());
    let long = |(key, tag): &(&String, &TagValue)| json!({"key": key, "value": tag.text(), "propagateAtLaunch": false});
    fields["tag"] = json!((!withheld.is_empty()).then(|| withheld.iter().map(long).collect::<Value>()));
    fields["tags"] =
        json!((!plain.is_empty()).then(|| plain.iter().map(|(key, tag)| (*key, tag.text())).collect::<Value>()));
}
