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
use crate::cloud::request::{created, list, send};

const FILTERS: FilterNames = FilterNames { id: "group-id", name: "group-name", vpc: "vpc-id" };

pub async fn list(client: &Client, query: &Query) -> Result<Vec<Row<SecurityGroupFacts>>, AwsError> {
    let filters = FILTERS.filters(query);
    let row = |group: sdk::SecurityGroup| {
        let rules = |all: Option<Vec<_>>| Some(all.into_iter().flatten().flat_map(split).collect());
        let fields = SecurityGroup {
            name: group.group_name.clone(),
            description: group.description,
            vpc_id: group.vpc_id.clone(),
            ingress: rules(group.ip_permissions),
            egress: rules(group.ip_permissions_egress),
            ..SecurityGroup::default()
        };
        let name = group.group_name.unwrap_or_default();
        let facts = SecurityGroupFacts { is_default: name == "default" };
        Row { name, ..rows::row(group.group_id, group.vpc_id, group.tags, &fields, facts) }
    };
    Ok(list!("DescribeSecurityGroups", client.describe_security_groups().set_filters(filters).max_results(1000))
        .into_iter()
        .map(row)
        .collect())
}

/// Makes a rule of each source. AWS groups sources by protocol and ports, but each source has its own description.
fn split(group: sdk::IpPermission) -> Vec<Permission> {
    let (protocol, from_port, to_port) = (&group.ip_protocol, group.from_port, group.to_port);
    let rule = |description| Permission {
        protocol: protocol.clone(),
        from_port,
        to_port,
        description,
        ..Permission::default()
    };
    let one = |source: Option<String>| Some(Vec::from_iter(source));
    let v4 = group
        .ip_ranges
        .into_iter()
        .flatten()
        .map(|it| Permission { cidr_blocks: one(it.cidr_ip), ..rule(it.description) });
    let v6 = group
        .ipv6_ranges
        .into_iter()
        .flatten()
        .map(|it| Permission { ipv6_cidr_blocks: one(it.cidr_ipv6), ..rule(it.description) });
    let lists = group
        .prefix_list_ids
        .into_iter()
        .flatten()
        .map(|it| Permission { prefix_list_ids: one(it.prefix_list_id), ..rule(it.description) });
    let peers = group
        .user_id_group_pairs
        .into_iter()
        .flatten()
        .map(|it| Permission { security_groups: one(it.group_id), ..rule(it.description) });
    v4.chain(v6).chain(lists).chain(peers).collect()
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
            return created(send!("CreateSecurityGroup", request).group_id);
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
