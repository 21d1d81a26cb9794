//! Internet gateways.

use aws_sdk_ec2::{Client, types as sdk};
use drover_model::{
    AwsError,
    calls::{GatewayCall, Reply},
    reads::{Query, Row},
};
use drover_spec::kinds::InternetGateway;

use super::{filters::FilterNames, rows, tags};
use crate::cloud::{
    decode::{Decoded, required_text, text},
    request::{created, list, send},
};

const FILTERS: FilterNames = FilterNames { id: "internet-gateway-id", name: "", vpc: "attachment.vpc-id" };

pub async fn list(client: &Client, query: &Query) -> Result<Vec<Row>, AwsError> {
    let request = client.describe_internet_gateways().set_filters(FILTERS.filters(query)).max_results(1000);
    Ok(list!("DescribeInternetGateways", request, internet_gateway_id => row))
}

fn row(id: String, gateway: sdk::InternetGateway) -> Decoded<Row> {
    let attachment = gateway.attachments.into_iter().flatten().find(|it| !text(it.state()).starts_with("detach"));
    let vpc_id = attachment.map(|it| required_text(it.vpc_id, "vpc_id")).transpose()?;
    rows::row(id, vpc_id.clone(), gateway.tags, &InternetGateway { vpc_id, tags: None }, ())
}

pub async fn write(client: &Client, call: GatewayCall) -> Result<Reply, AwsError> {
    match call {
        GatewayCall::CreateInternetGateway { tags } => {
            let request = client
                .create_internet_gateway()
                .tag_specifications(tags::at_creation(sdk::ResourceType::InternetGateway, tags));
            let id = send!("CreateInternetGateway", request).internet_gateway.and_then(|it| it.internet_gateway_id);
            return created("CreateInternetGateway", "internet_gateway_id", id);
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
