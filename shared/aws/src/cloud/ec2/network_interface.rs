//! Network interfaces.

use aws_sdk_ec2::{Client, types as sdk};
use drover_model::{
    AwsError,
    calls::{InterfaceCall, Reply},
    facts::{InterfaceAttachment, InterfaceFacts},
    reads::{Query, Row},
};
use drover_spec::kinds::{NetworkInterface, network_interface::Attachment};

use super::{filters::FilterNames, rows, tags};
use crate::cloud::{
    convert::{Convert, enums},
    request::{created, list, send, text},
};

enums!(sdk::NetworkInterfaceCreationType, sdk::NetworkInterfaceType);

const FILTERS: FilterNames = FilterNames { id: "network-interface-id", name: "", vpc: "vpc-id" };

pub async fn list(client: &Client, query: &Query) -> Result<Vec<Row<InterfaceFacts>>, AwsError> {
    let filters = FILTERS.filters(query);
    Ok(list!("DescribeNetworkInterfaces", client.describe_network_interfaces().set_filters(filters).max_results(1000))
        .into_iter()
        .map(row)
        .collect())
}

fn row(interface: sdk::NetworkInterface) -> Row<InterfaceFacts> {
    let attachment = interface.attachment.filter(|it| text(it.status()) != "detached");
    // A service's interface is attached to no instance that this account can see.
    let link = |it: &sdk::NetworkInterfaceAttachment| {
        Some(InterfaceAttachment {
            id: it.attachment_id.clone()?,
            holder: it.instance_id.clone().or(it.instance_owner_id.clone())?,
            device_index: it.device_index,
            state: text(it.status()).into(),
        })
    };
    let facts = InterfaceFacts {
        attachment: attachment.as_ref().and_then(link),
        zone: interface.availability_zone,
        is_managed: interface.requester_managed == Some(true),
        public_ip: interface.association.and_then(|it| it.public_ip),
    };
    let fields = NetworkInterface {
        subnet_id: interface.subnet_id,
        description: interface.description,
        interface_type: interface.interface_type.convert(),
        private_ip: interface.private_ip_address,
        private_ips: Some(
            interface.private_ip_addresses.into_iter().flatten().filter_map(|it| it.private_ip_address).collect(),
        ),
        security_groups: Some(interface.groups.into_iter().flatten().filter_map(|it| it.group_id).collect()),
        source_dest_check: interface.source_dest_check,
        attachment: attachment.map(|it| Attachment {
            instance_id: it.instance_id,
            device_index: it.device_index,
            delete_on_termination: it.delete_on_termination,
        }),
        tags: None,
    };
    rows::row(interface.network_interface_id, interface.vpc_id, interface.tag_set, &fields, facts)
}

pub async fn write(client: &Client, call: InterfaceCall, token: &str) -> Result<Reply, AwsError> {
    match call {
        InterfaceCall::CreateNetworkInterface { fields, tags } => {
            let NetworkInterface {
                subnet_id,
                description,
                interface_type,
                private_ip,
                private_ips,
                security_groups,
                // Later calls set these.
                source_dest_check: _,
                attachment: _,
                tags: _,
            } = fields;
            let addresses = private_ips.unwrap_or_else(|| Vec::from_iter(private_ip.clone()));
            let primary = private_ip.as_ref().or(addresses.first());
            let address = |it: &String| {
                sdk::PrivateIpAddressSpecification::builder()
                    .private_ip_address(it)
                    .primary(Some(it) == primary)
                    .build()
            };
            let request = client
                .create_network_interface()
                .client_token(token)
                .set_subnet_id(subnet_id)
                .set_description(description)
                // The ordinary type is asked for by naming none.
                .set_interface_type(interface_type.filter(|it| it != "interface").convert())
                .set_private_ip_addresses(primary.map(|_| addresses.iter().map(address).collect()))
                .set_groups(security_groups)
                .tag_specifications(tags::at_creation(sdk::ResourceType::NetworkInterface, tags));
            return created(
                send!("CreateNetworkInterface", request).network_interface.and_then(|it| it.network_interface_id),
            );
        }
        InterfaceCall::ModifyNetworkInterfaceAttribute { id, fields, attachment } => {
            let change = |it: Attachment| {
                sdk::NetworkInterfaceAttachmentChanges::builder()
                    .set_attachment_id(attachment)
                    .set_delete_on_termination(it.delete_on_termination)
                    .build()
            };
            let request = client
                .modify_network_interface_attribute()
                .network_interface_id(id)
                .set_description(fields.description.convert())
                .set_groups(fields.security_groups)
                .set_source_dest_check(fields.source_dest_check.convert())
                .set_attachment(fields.attachment.map(change));
            send!("ModifyNetworkInterfaceAttribute", request);
        }
        InterfaceCall::AssignPrivateIpAddresses { id, addresses } => {
            let request = client.assign_private_ip_addresses().network_interface_id(id);
            send!("AssignPrivateIpAddresses", request.set_private_ip_addresses(Some(addresses)));
        }
        InterfaceCall::UnassignPrivateIpAddresses { id, addresses } => {
            let request = client.unassign_private_ip_addresses().network_interface_id(id);
            send!("UnassignPrivateIpAddresses", request.set_private_ip_addresses(Some(addresses)));
        }
        InterfaceCall::AttachNetworkInterface { id, instance, index } => {
            let request = client.attach_network_interface().network_interface_id(id);
            send!("AttachNetworkInterface", request.instance_id(instance).device_index(index));
        }
        InterfaceCall::DetachNetworkInterface { attachment } => {
            send!("DetachNetworkInterface", client.detach_network_interface().attachment_id(attachment));
        }
        InterfaceCall::DeleteNetworkInterface { id } => {
            send!("DeleteNetworkInterface", client.delete_network_interface().network_interface_id(id));
        }
    }
    Ok(Reply::default())
}
