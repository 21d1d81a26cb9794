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
    decode::{Decoded, decoders, optional, required, required_text, text},
    request::{created, list, send},
};

enums!(sdk::NetworkInterfaceCreationType, sdk::NetworkInterfaceType);

const FILTERS: FilterNames = FilterNames { id: "network-interface-id", name: "", vpc: "vpc-id" };

pub async fn list(client: &Client, query: &Query) -> Result<Vec<Row<InterfaceFacts>>, AwsError> {
    let request = client.describe_network_interfaces().set_filters(FILTERS.filters(query)).max_results(1000);
    Ok(list!("DescribeNetworkInterfaces", request, network_interface_id => row))
}

decoders! {
    sdk::GroupIdentifier => String: |group| required_text(group.group_id, "group_id");
    sdk::NetworkInterfacePrivateIpAddress => String: |it| required_text(it.private_ip_address, "private_ip_address");
    sdk::NetworkInterfaceAttachment => InterfaceAttachment: |attachment| Ok(InterfaceAttachment {
        id: required!(attachment.attachment_id),
        state: required!(attachment.status).into(),
        device_index: attachment.device_index,
        // A service's interface is attached to no instance that this account can see.
        holder: attachment.instance_id.or(attachment.instance_owner_id).unwrap_or("a service".into()),
    });
}

fn row(id: String, mut interface: sdk::NetworkInterface) -> Decoded<Row<InterfaceFacts>> {
    interface.attachment.take_if(|it| text(it.status()) == "detached");
    let attachment = interface.attachment.clone();
    let groups: Option<Vec<String>> = optional!(interface.groups);
    let addresses: Option<Vec<String>> = optional!(interface.private_ip_addresses);
    let facts = InterfaceFacts {
        attachment: optional!(interface.attachment),
        zone: interface.availability_zone,
        is_managed: interface.requester_managed == Some(true),
        public_ip: interface.association.and_then(|it| it.public_ip),
    };
    let fields = NetworkInterface {
        subnet_id: interface.subnet_id,
        description: interface.description,
        interface_type: optional!(interface.interface_type),
        private_ip: interface.private_ip_address,
        private_ips: Some(addresses.unwrap_or_default()),
        security_groups: Some(groups.unwrap_or_default()),
        source_dest_check: interface.source_dest_check,
        attachment: attachment.map(|it| Attachment {
            instance_id: it.instance_id,
            device_index: it.device_index,
            delete_on_termination: it.delete_on_termination,
        }),
        tags: None,
    };
    rows::row(id, Some(required!(interface.vpc_id)), interface.tag_set, &fields, facts)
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
            let id = send!("CreateNetworkInterface", request).network_interface.and_then(|it| it.network_interface_id);
            return created("CreateNetworkInterface", "network_interface_id", id);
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
