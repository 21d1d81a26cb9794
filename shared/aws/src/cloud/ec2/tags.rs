//! EC2's tags: reading them, giving them to a new resource, and changing them.

use aws_sdk_ec2::{
    Client,
    types::{ResourceType, Tag, TagSpecification},
};
use drover_model::{AwsError, calls::Reply};
use drover_spec::{TagValue, Tags};

use crate::cloud::{
    convert::{Convert, conversions},
    decode::{Decode, Decoded, decoders, required, text},
    request::send,
};

conversions! {
    Tags => Vec<Tag>: |tags| {
        tags.iter().map(|(key, value)| Tag::builder().key(key).value(value.text()).build()).collect()
    };
}

decoders! {
    Vec<Tag> => Tags: |tags| {
        tags.into_iter().map(|tag| Ok((required!(tag.key), TagValue::Plain(text(tag.value))))).collect()
    };
}

/// EC2 leaves the list out when a resource has no tags.
pub fn decode(tags: Option<Vec<Tag>>) -> Decoded<Tags> {
    tags.unwrap_or_default().decode().map_err(|error| error.in_field("tags"))
}

pub fn at_creation(resource: ResourceType, tags: Tags) -> TagSpecification {
    TagSpecification::builder().resource_type(resource).set_tags(Some(tags.convert())).build()
}

pub async fn create(ec2: &Client, id: String, tags: Tags) -> Result<Reply, AwsError> {
    send!("CreateTags", ec2.create_tags().resources(id).set_tags(Some(tags.convert())));
    Ok(Reply::default())
}

pub async fn delete(ec2: &Client, id: String, keys: Vec<String>) -> Result<Reply, AwsError> {
    let tags = keys.into_iter().map(|key| Tag::builder().key(key).build()).collect();
    send!("DeleteTags", ec2.delete_tags().resources(id).set_tags(Some(tags)));
    Ok(Reply::default())
}
