//! What the lifecycle steps ask of EC2.

use aws_sdk_ec2::{Client, types as sdk};
use drover_model::{
    AwsError,
    calls::Reply,
    facts::{Claimable, ClaimableType},
    reads::{Query, Row},
    tags::{CLAIMABLE_TAG, STEP_TAG},
};
use drover_spec::Tags;

use super::tags;
use crate::cloud::{
    convert::Convert,
    request::{list, send, text},
};

pub async fn claimables(client: &Client, r#type: ClaimableType) -> Result<Vec<Row<Claimable>>, AwsError> {
    let filter = sdk::Filter::builder().name("tag-key").values(CLAIMABLE_TAG).build();
    let row = |id: Option<String>, tags: Option<Vec<sdk::Tag>>, facts: Claimable| Row {
        id: text(id),

        tags: tags.unwrap_or_default().convert(),
        facts,
        ..Row::default()
    };
    Ok(if r#type == ClaimableType::Interface {
        let interface = |it: sdk::NetworkInterface| {
            let attachment = it.attachment.filter(|it| text(it.status()) != "detached");
            let facts = Claimable {
                zone: it.availability_zone,
                slot: attachment.as_ref().and_then(|it| it.device_index).map(|index| index.to_string()),
                is_settled: attachment.as_ref().is_none_or(|it| text(it.status()) == "attached"),
                holder: attachment.map(|it| it.instance_id.or(it.instance_owner_id).unwrap_or("a service".into())),
            };
            row(it.network_interface_id, it.tag_set, facts)
        };
        let request = client.describe_network_interfaces().filters(filter).max_results(1000);
        list!("DescribeNetworkInterfaces", request).into_iter().map(interface).collect()
    } else if r#type == ClaimableType::Volume {
        let volume = |it: sdk::Volume| {
            let attachment = it.attachments.into_iter().flatten().find(|it| text(it.state()) != "detached");
            let facts = Claimable {
                zone: it.availability_zone,
                slot: attachment.as_ref().and_then(|it| it.device.clone()),
                is_settled: attachment
                    .as_ref()
                    .map_or(text(it.state) == "available", |it| text(it.state()) == "attached"),
                holder: attachment.map(|it| it.instance_id.unwrap_or("a service".into())),
            };
            row(it.volume_id, it.tags, facts)
        };
        list!("DescribeVolumes", client.describe_volumes().filters(filter).max_results(500))
            .into_iter()
            .map(volume)
            .collect()
    } else {
        let address = |it: sdk::Address| {
            let holder = [it.instance_id, it.network_interface_id].into_iter().flatten().find(|id| !id.is_empty());
            row(it.allocation_id, it.tags, Claimable { holder, is_settled: true, ..Claimable::default() })
        };
        send!("DescribeAddresses", client.describe_addresses().filters(filter))
            .addresses
            .into_iter()
            .flatten()
            .map(address)
            .collect()
    })
}

pub async fn snapshots(client: &Client, query: &Query) -> Result<Vec<Row>, AwsError> {
    let filter = sdk::Filter::builder().name(format!("tag:{STEP_TAG}")).set_values(Some(query.values.clone())).build();
    let row = |it: sdk::Snapshot| {
        let token = it.tags().iter().find(|tag| tag.key() == Some(STEP_TAG)).and_then(|tag| tag.value());
        Row { id: text(it.snapshot_id()), name: text(token), ..Row::default() }
    };
    let request = client.describe_snapshots().owner_ids("self").filters(filter).max_results(1000);
    Ok(list!("DescribeSnapshots", request).into_iter().map(row).collect())
}

pub async fn attach_volume(client: &Client, id: String, instance: String, device: String) -> Result<Reply, AwsError> {
    send!("AttachVolume", client.attach_volume().volume_id(id).instance_id(instance).device(device));
    Ok(Reply::default())
}

/// Forbids reassociation, because by default AWS takes the address from whoever has it.
pub async fn associate_address(
    client: &Client,
    id: String,
    instance: String,
    interface: Option<String>,
) -> Result<Reply, AwsError> {
    let request = client.associate_address().allocation_id(id).allow_reassociation(false);
    send!(
        "AssociateAddress",
        request.set_instance_id(interface.is_none().then_some(instance)).set_network_interface_id(interface)
    );
    Ok(Reply::default())
}

pub async fn create_snapshots(
    client: &Client,
    instance: String,
    exclude_boot_volume: bool,
    tags: Tags,
) -> Result<Reply, AwsError> {
    let source = sdk::InstanceSpecification::builder().instance_id(instance).exclude_boot_volume(exclude_boot_volume);
    let request = client
        .create_snapshots()
        .instance_specification(source.build())
        .copy_tags_from_source(sdk::CopyTagsFromSource::Volume)
        .tag_specifications(tags::at_creation(sdk::ResourceType::Snapshot, tags));
    send!("CreateSnapshots", request);
    Ok(Reply::default())
}
