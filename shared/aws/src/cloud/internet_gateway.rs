//! Internet gateways.

use aws_sdk_ec2::{Client, types as sdk};
use drover_model::{
    AwsError,
    calls::{GatewayCall, Reply},
    reads::{Query, Row},
};
use drover_spec::kinds::InternetGateway;

use super::ec2::{self, Filters, list, send, text};

pub(super) async fn read(client: &Client, query: &Query) -> Result<Vec<Row>, AwsError> {
    let filters = Filters("internet-gateway-id", "", "attachment.vpc-id").of(query);
    let row = |gateway: sdk::InternetGateway| {
        let attachment = gateway.attachments.into_iter().flatten().find(|it| !text(it.state()).starts_with("detach"));
        let fields = InternetGateway { vpc_id: attachment.and_then(|it| it.vpc_id), tags: None };
        ec2::row(gateway.internet_gateway_id, fields.vpc_id.clone(), gateway.tags, &fields, ())
    };
    Ok(list!("DescribeInternetGateways", client.describe_internet_gateways().set_filters(filters).max_results(1000))
        .into_iter()
        .map(row)
        .collect())
}

pub(super) async fn write(client: &Client, call: GatewayCall) -> Result<Reply, AwsError> {
    match call {
        GatewayCall::CreateInternetGateway { tags } => {
            let request = client
                .create_internet_gateway()
                .tag_specifications(ec2::at_creation(sdk::ResourceType::InternetGateway, tags));
            return ec2::created(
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
