//! Subnets.

use aws_sdk_ec2::{Client, types as sdk};
use drover_model::{
    AwsError,
    calls::{Reply, SubnetCall},
    facts::SubnetFacts,
    reads::{Query, Row},
};
use drover_spec::kinds::Subnet;

use super::{filters::FilterNames, rows, tags};
use crate::cloud::{
    convert::{Convert, enums},
    decode::{Decode, Decoded, required, text},
    request::{created, list, send},
};

enums!(sdk::HostnameType);

const FILTERS: FilterNames = FilterNames { id: "subnet-id", name: "", vpc: "vpc-id" };

pub async fn list(client: &Client, query: &Query) -> Result<Vec<Row<SubnetFacts>>, AwsError> {
    let request = client.describe_subnets().set_filters(FILTERS.filters(query)).max_results(1000);
    Ok(list!("DescribeSubnets", request, subnet_id => row))
}

fn row(id: String, subnet: sdk::Subnet) -> Decoded<Row<SubnetFacts>> {
    let mut ranges = subnet.ipv6_cidr_block_association_set.into_iter().flatten();
    let ipv6 =
        ranges.find(|it| text(it.ipv6_cidr_block_state().and_then(|state| state.state())).starts_with("associat"));
    let (ipv6_cidr_block, ipv6_association) = match ipv6 {
        Some(ipv6) => (ipv6.ipv6_cidr_block, Some(required!(ipv6.association_id))),
        None => (None, None),
    };
    let fields = Subnet {
        vpc_id: Some(required!(subnet.vpc_id)),
        cidr_block: subnet.cidr_block,
        ipv6_cidr_block,
        availability_zone: subnet.availability_zone,
        availability_zone_id: subnet.availability_zone_id,
        assign_ipv6_address_on_creation: subnet.assign_ipv6_address_on_creation,
        map_public_ip_on_launch: subnet.map_public_ip_on_launch,
        private_dns_hostname_type_on_launch: subnet
            .private_dns_name_options_on_launch
            .and_then(|it| it.hostname_type)
            .decode()?,
        tags: None,
    };
    let facts = SubnetFacts {
        is_default: subnet.default_for_az == Some(true),
        is_pending: required!(subnet.state) == "pending",
        ipv6_association,
    };
    rows::row(id, subnet.vpc_id, subnet.tags, &fields, facts)
}

pub async fn write(client: &Client, call: SubnetCall) -> Result<Reply, AwsError> {
    match call {
        SubnetCall::CreateSubnet { fields, tags } => {
            let Subnet {
                vpc_id,
                cidr_block,
                ipv6_cidr_block,
                availability_zone,
                availability_zone_id,
                // Later calls set these.
                assign_ipv6_address_on_creation: _,
                map_public_ip_on_launch: _,
                private_dns_hostname_type_on_launch: _,
                tags: _,
            } = fields;
            let request = client
                .create_subnet()
                .set_vpc_id(vpc_id)
                .set_cidr_block(cidr_block)
                .set_ipv6_cidr_block(ipv6_cidr_block)
                .set_availability_zone(availability_zone)
                .set_availability_zone_id(availability_zone_id)
                .tag_specifications(tags::at_creation(sdk::ResourceType::Subnet, tags));
            let id = send!("CreateSubnet", request).subnet.and_then(|subnet| subnet.subnet_id);
            return created("CreateSubnet", "subnet_id", id);
        }
        SubnetCall::ModifySubnetAttribute { id, fields } => {
            let request = client
                .modify_subnet_attribute()
                .subnet_id(id)
                .set_assign_ipv6_address_on_creation(fields.assign_ipv6_address_on_creation.convert())
                .set_map_public_ip_on_launch(fields.map_public_ip_on_launch.convert())
                .set_private_dns_hostname_type_on_launch(fields.private_dns_hostname_type_on_launch.convert());
            send!("ModifySubnetAttribute", request);
        }
        SubnetCall::AssociateSubnetCidrBlock { id, range } => {
            send!(
                "AssociateSubnetCidrBlock",
                client.associate_subnet_cidr_block().subnet_id(id).ipv6_cidr_block(range)
            );
        }
        SubnetCall::DisassociateSubnetCidrBlock { association } => {
            send!("DisassociateSubnetCidrBlock", client.disassociate_subnet_cidr_block().association_id(association));
        }
        SubnetCall::DeleteSubnet { id } => {
            send!("DeleteSubnet", client.delete_subnet().subnet_id(id));
        }
    }
    Ok(Reply::default())
}
