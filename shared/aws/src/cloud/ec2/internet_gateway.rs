//! Internet gateways.

use aws_sdk_ec2::{Client, types as sdk};
use drover_model::{
    AwsError,
    calls::{GatewayCall, Reply},
    reads::{Query, Row},
};
use drover_spec::kinds::InternetGateway;

use super::{filters::FilterNames, rows, tags};
use crate::cloud::request::{created, list, send, text};

const FILTERS: FilterNames = FilterNames { id: "internet-gateway-id", name: "", vpc: "attachment.vpc-id" };

pub async fn list(client: &Client, query: &Query) -> Result<Vec<Row>, AwsError> {
    let filters = FILTERS.filters(query);
    let row = |gateway: sdk::InternetGateway| {
        let attachment = gateway.attachments.into_iter().flatten().find(|it| !text(it.state()).starts_with("detach"));
        let fields = InternetGateway { vpc_id: attachment.and_then(|it| it.vpc_id), tags: None };
        rows::row(gateway.internet_gateway_id, fields.vpc_id.clone(), gateway.tags, &fields, ())
    };
    Ok(list!("DescribeInternetGateways", client.describe_internet_gateways().set_filters(filters).max_results(1000))
        .into_iter()
        .map(row)
        .collect())
}

pub async fn write(client: &Client, call: GatewayCall) -> Result<Reply, AwsError> {
    match call {
        GatewayCall::CreateInternetGateway { tags } => {
            let request = client
                .create_internet_gateway()
                .tag_specifications(tags::at_creation(sdk::ResourceType::InternetGateway, tags));
            return created(
                send!("CreateInternetGateway", request).internet_gateway.and_then(|it| it.internet_gateway_id),
            );
        }
        GatewayCall::AttachInternetGateway { id, vpc } => {
            send!("AttachInternetGateway", client.attach_internet_gateway().internet_gateway_id(id).vpc_id(vpc));
        }
        GatewayCall::DetachInternetGateway { id, vpc } => {
            send!("DetachInternetGateway", client.detach_internet_gateway().internet_gateway_id(id).vpc_id(vpc));
        }
        GatewayCall::DeleteInternetGateway { id } => {
            send!("DeleteInternetGateway", client.delete_internet_gateway().internet_gateway_id(id));
        }
    }
    Ok(Reply::default())
}
