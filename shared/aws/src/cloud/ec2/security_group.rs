//! Security groups.

use aws_sdk_ec2::{Client, types as sdk};
use drover_model::{
    AwsError,
    calls::{GroupRules, Reply, SecurityGroupCall},
    facts::SecurityGroupFacts,
    reads::{Query, Row},
};
use drover_spec::kinds::{SecurityGroup, security_group::Permission};

use super::{filters::FilterNames, rows, tags};
use crate::cloud::{
    decode::{Decoded, required},
    request::{created, list, send},
};

const FILTERS: FilterNames = FilterNames { id: "group-id", name: "group-name", vpc: "vpc-id" };

pub async fn list(client: &Client, query: &Query) -> Result<Vec<Row<SecurityGroupFacts>>, AwsError> {
    let request = client.describe_security_groups().set_filters(FILTERS.filters(query)).max_results(1000);
    Ok(list!("DescribeSecurityGroups", request, group_id => row))
}

fn row(id: String, group: sdk::SecurityGroup) -> Decoded<Row<SecurityGroupFacts>> {
    let name = required!(group.group_name);
    let fields = SecurityGroup {
        name: Some(name.clone()),
        description: group.description,
        vpc_id: group.vpc_id.clone(),
        ingress: Some(rules(group.ip_permissions, "ip_permissions")?),
        egress: Some(rules(group.ip_permissions_egress, "ip_permissions_egress")?),
        ..SecurityGroup::default()
    };
    let facts = SecurityGroupFacts { is_default: name == "default" };
    Ok(Row { name, ..rows::row(id, group.vpc_id, group.tags, &fields, facts)? })
}

fn rules(permissions: Option<Vec<sdk::IpPermission>>, field: &'static str) -> Decoded<Vec<Permission>> {
    let mut rules = Vec::new();
    for permission in permissions.unwrap_or_default() {
        rules.extend(split(permission).map_err(|error| error.in_field(field))?);
    }
    Ok(rules)
}

/// Makes a rule of each source. AWS groups sources by protocol and ports, but each source has its own description.
fn split(permission: sdk::IpPermission) -> Decoded<Vec<Permission>> {
    let (protocol, from_port, to_port) = (required!(permission.ip_protocol), permission.from_port, permission.to_port);
    let rule = |description| Permission {
        protocol: Some(protocol.clone()),
        from_port,
        to_port,
        description,
        ..Permission::default()
    };
    let mut rules = Vec::new();
    for range in permission.ip_ranges.unwrap_or_default() {
        rules.push(Permission { cidr_blocks: Some(vec![required!(range.cidr_ip)]), ..rule(range.description) });
    }
    for range in permission.ipv6_ranges.unwrap_or_default() {
        rules.push(Permission { ipv6_cidr_blocks: Some(vec![required!(range.cidr_ipv6)]), ..rule(range.description) });
    }
    for list in permission.prefix_list_ids.unwrap_or_default() {
        rules
            .push(Permission { prefix_list_ids: Some(vec![required!(list.prefix_list_id)]), ..rule(list.description) });
    }
    for peer in permission.user_id_group_pairs.unwrap_or_default() {
        rules.push(Permission { security_groups: Some(vec![required!(peer.group_id)]), ..rule(peer.description) });
    }
    Ok(rules)
}

fn request(rule: Permission) -> sdk::IpPermission {
    let Permission {
        protocol,
        from_port,
        to_port,
        cidr_blocks,
        ipv6_cidr_blocks,
        prefix_list_ids,
        security_groups,
        description,
        // A canonical rule has none of these.
        port: _,
        icmp_type: _,
        icmp_code: _,
        itself: _,
    } = rule;
    macro_rules! sources {
        ($ids:expr, $sdk:ident . $field:ident) => {
            $ids.map(|ids| {
                ids.into_iter()
                    .map(|id| sdk::$sdk::builder().$field(id).set_description(description.clone()).build())
                    .collect()
            })
        };
    }
    sdk::IpPermission::builder()
        .set_ip_protocol(protocol)
        .set_from_port(from_port)
        .set_to_port(to_port)
        .set_ip_ranges(sources!(cidr_blocks, IpRange.cidr_ip))
        .set_ipv6_ranges(sources!(ipv6_cidr_blocks, Ipv6Range.cidr_ipv6))
        .set_prefix_list_ids(sources!(prefix_list_ids, PrefixListId.prefix_list_id))
        .set_user_id_group_pairs(sources!(security_groups, UserIdGroupPair.group_id))
        .build()
}

/// The six requests about rules are different types with the same setters.
macro_rules! with_rules {
    ($request:expr, $rules:expr) => {{
        let GroupRules { id, rules } = $rules;
        $request.group_id(id).set_ip_permissions(Some(rules.into_iter().map(request).collect()))
    }};
}

/// In a default VPC, AWS reports success for revoking rules that the group doesn't have.
fn all_revoked(action: &str, unknown: &[sdk::IpPermission]) -> Result<(), AwsError> {
    let message = format!("the group doesn't have {} of the rules", unknown.len());
    let error = AwsError { action: action.into(), code: "InvalidPermission.NotFound".into(), message, refused: false };
    if unknown.is_empty() { Ok(()) } else { Err(error) }
}

pub async fn write(client: &Client, call: SecurityGroupCall) -> Result<Reply, AwsError> {
    match call {
        SecurityGroupCall::CreateSecurityGroup { name, description, vpc, tags } => {
            let request = client.create_security_group().group_name(name).description(description).set_vpc_id(vpc);
            let request = request.tag_specifications(tags::at_creation(sdk::ResourceType::SecurityGroup, tags));
            let id = send!("CreateSecurityGroup", request).group_id;
            return created("CreateSecurityGroup", "group_id", id);
        }
        SecurityGroupCall::AuthorizeSecurityGroupIngress(rules) => {
            send!("AuthorizeSecurityGroupIngress", with_rules!(client.authorize_security_group_ingress(), rules));
        }
        SecurityGroupCall::AuthorizeSecurityGroupEgress(rules) => {
            send!("AuthorizeSecurityGroupEgress", with_rules!(client.authorize_security_group_egress(), rules));
        }
        SecurityGroupCall::UpdateSecurityGroupRuleDescriptionsIngress(rules) => {
            let request = with_rules!(client.update_security_group_rule_descriptions_ingress(), rules);
            send!("UpdateSecurityGroupRuleDescriptionsIngress", request);
        }
        SecurityGroupCall::UpdateSecurityGroupRuleDescriptionsEgress(rules) => {
            let request = with_rules!(client.update_security_group_rule_descriptions_egress(), rules);
            send!("UpdateSecurityGroupRuleDescriptionsEgress", request);
        }
        SecurityGroupCall::RevokeSecurityGroupIngress(rules) => {
            let answer =
                send!("RevokeSecurityGroupIngress", with_rules!(client.revoke_security_group_ingress(), rules));
            all_revoked("RevokeSecurityGroupIngress", answer.unknown_ip_permissions())?;
        }
        SecurityGroupCall::RevokeSecurityGroupEgress(rules) => {
            let answer = send!("RevokeSecurityGroupEgress", with_rules!(client.revoke_security_group_egress(), rules));
            all_revoked("RevokeSecurityGroupEgress", answer.unknown_ip_permissions())?;
        }
        SecurityGroupCall::DeleteSecurityGroup { id } => {
            send!("DeleteSecurityGroup", client.delete_security_group().group_id(id));
        }
    }
    Ok(Reply::default())
}
