//! VPCs.

use aws_sdk_ec2::{Client, types as sdk};
use drover_model::{
    AwsError,
    calls::{Reply, VpcCall},
    facts::VpcFacts,
    reads::{Query, Row},
};
use drover_spec::{kinds::Vpc, tree};

use super::{filters::FilterNames, rows, tags};
use crate::cloud::{
    convert::{Convert, enums},
    decode::{Decoded, optional, required, text},
    request::{created, list, send},
};

enums!(sdk::Tenancy);

const FILTERS: FilterNames = FilterNames { id: "vpc-id", name: "", vpc: "vpc-id" };

pub async fn list(client: &Client, query: &Query) -> Result<Vec<Row<VpcFacts>>, AwsError> {
    let request = client.describe_vpcs().set_filters(FILTERS.filters(query)).max_results(1000);
    Ok(list!("DescribeVpcs", request, vpc_id => row))
}

fn row(id: String, vpc: sdk::Vpc) -> Decoded<Row<VpcFacts>> {
    let is_generated = |it: &&sdk::VpcIpv6CidrBlockAssociation| {
        text(it.ipv6_cidr_block_state().and_then(|state| state.state())).starts_with("associat")
            && it.ipv6_pool().is_none_or(|pool| pool == "Amazon")
    };
    let ipv6 = vpc.ipv6_cidr_block_association_set().iter().find(is_generated);
    let (ipv6_range, ipv6_association) = match ipv6 {
        // AWS may not have chosen the range yet.
        Some(ipv6) => (ipv6.ipv6_cidr_block.clone(), Some(required!(ipv6.association_id))),
        None => (None, None),
    };
    let fields = Vpc {
        assign_generated_ipv6_cidr_block: Some(ipv6.is_some()),
        cidr_block: vpc.cidr_block,
        instance_tenancy: optional!(vpc.instance_tenancy),
        ..Vpc::default()
    };
    let facts = VpcFacts {
        is_default: vpc.is_default == Some(true),
        is_pending: required!(vpc.state) == "pending",
        ipv6_range,
        ipv6_association,
    };
    rows::row(id, None, vpc.tags, &fields, facts)
}

pub async fn attribute(client: &Client, id: &str, field: &str) -> Result<serde_json::Value, AwsError> {
    let answer = send!("DescribeVpcAttribute", client.describe_vpc_attribute().vpc_id(id).attribute(field.into()));
    let flag = |value: Option<sdk::AttributeBooleanValue>| value?.value;
    let fields = tree::of(&Vpc {
        enable_dns_hostnames: flag(answer.enable_dns_hostnames),
        enable_dns_support: flag(answer.enable_dns_support),
        enable_network_address_usage_metrics: flag(answer.enable_network_address_usage_metrics),
        ..Vpc::default()
    });
    Ok(fields[field].clone())
}

pub async fn write(client: &Client, call: VpcCall) -> Result<Reply, AwsError> {
    match call {
        VpcCall::CreateVpc { fields, tags } => {
            let Vpc {
                cidr_block,
                assign_generated_ipv6_cidr_block,
                instance_tenancy,
                // Later calls set these.
                enable_dns_hostnames: _,
                enable_dns_support: _,
                enable_network_address_usage_metrics: _,
                tags: _,
            } = fields;
            let request = client
                .create_vpc()
                .set_cidr_block(cidr_block)
                .set_amazon_provided_ipv6_cidr_block(assign_generated_ipv6_cidr_block)
                .set_instance_tenancy(instance_tenancy.convert())
                .tag_specifications(tags::at_creation(sdk::ResourceType::Vpc, tags));
            let id = send!("CreateVpc", request).vpc.and_then(|vpc| vpc.vpc_id);
            return created("CreateVpc", "vpc_id", id);
        }
        VpcCall::ModifyVpcAttribute { id, fields } => {
            let request = client
                .modify_vpc_attribute()
                .vpc_id(id)
                .set_enable_dns_hostnames(fields.enable_dns_hostnames.convert())
                .set_enable_dns_support(fields.enable_dns_support.convert())
                .set_enable_network_address_usage_metrics(fields.enable_network_address_usage_metrics.convert());
            send!("ModifyVpcAttribute", request);
        }
        VpcCall::ModifyVpcTenancy { id } => {
            send!(
                "ModifyVpcTenancy",
                client.modify_vpc_tenancy().vpc_id(id).instance_tenancy(sdk::VpcTenancy::Default)
            );
        }
        VpcCall::AssociateVpcCidrBlock { id } => {
            send!(
                "AssociateVpcCidrBlock",
                client.associate_vpc_cidr_block().vpc_id(id).amazon_provided_ipv6_cidr_block(true)
            );
        }
        VpcCall::DisassociateVpcCidrBlock { association } => {
            send!("DisassociateVpcCidrBlock", client.disassociate_vpc_cidr_block().association_id(association));
        }
        VpcCall::DeleteVpc { id } => {
            send!("DeleteVpc", client.delete_vpc().vpc_id(id));
        }
    }
    Ok(Reply::default())
}
