//! EC2's tags: reading them, giving them to a new resource, and changing them.

use aws_sdk_ec2::{
    Client,
    types::{ResourceType, Tag, TagSpecification},
};
use drover_model::{AwsError, calls::Reply};
use drover_spec::{TagValue, Tags};

use crate::cloud::{
    convert::{Convert, conversions},
    request::send,
};

conversions! {
    Tags => Vec<Tag>: |tags| {
        tags.iter().map(|(key, value)| Tag::builder().key(key).value(value.text()).build()).collect()
    };
    Vec<Tag> => Tags: |tags| {
        tags.into_iter().filter_map(|tag| Some((tag.key?, TagValue::Plain(tag.value.unwrap_or_default())))).collect()
    };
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
