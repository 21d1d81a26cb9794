//! What all of EC2 has in common: filters, pages, tags and empty answers.

use aws_sdk_ec2::{
    Client,
    types::{AttributeBooleanValue, AttributeValue, Filter, ResourceType, Tag, TagSpecification},
};
use drover_model::{
    AwsError, Scope,
    calls::Reply,
    reads::{By, Query, Row},
    tags::OWNER_TAG,
};
use drover_spec::{TagValue, Tags, tree};
use serde::Serialize;

use super::convert::{Convert, conversions};

conversions! {
    Tags => Vec<Tag>: |tags| {
        tags.iter().map(|(key, value)| Tag::builder().key(key).value(value.text()).build()).collect()
    };
    Vec<Tag> => Tags: |tags| {
        tags.into_iter().filter_map(|tag| Some((tag.key?, TagValue::Plain(tag.value.unwrap_or_default())))).collect()
    };
    bool => AttributeBooleanValue: |flag| AttributeBooleanValue::builder().value(flag).build();
    String => AttributeValue: |text| AttributeValue::builder().value(text).build();
}

/// Sends a request, and names its action in any error.
macro_rules! send {
    ($action:literal, $request:expr) => {
        $request.send().await.map_err($crate::error::aws($action))?
    };
}

/// The items of every page.
macro_rules! list {
    ($action:literal, $request:expr) => {
        $request.into_paginator().items().send().try_collect().await.map_err($crate::error::aws($action))?
    };
}

pub(super) use {list, send};

/// The names of the filters that find a part by id, by name and by VPC.
pub(super) struct Filters(pub &'static str, pub &'static str, pub &'static str);

impl Filters {
    /// Unlike a list of ids, a filter skips what doesn't exist, and doesn't fail the whole request.
    pub fn of(&self, query: &Query) -> Option<Vec<Filter>> {
        let name = match query.by {
            By::All => return None,
            By::Id => self.0.into(),
            By::Name => self.1.into(),
            By::Parent => self.2.into(),
            By::Owner => format!("tag:{OWNER_TAG}"),
        };
        Some(vec![Filter::builder().name(name).set_values(Some(query.values.clone())).build()])
    }
}

pub(super) fn row<Facts>(
    id: Option<String>,
    vpc: Option<String>,
    tags: Option<Vec<Tag>>,
    fields: &impl Serialize,
    facts: Facts,
) -> Row<Facts> {
    let (id, parent, tags) = (id.unwrap_or_default(), vpc.unwrap_or_default(), tags.unwrap_or_default().convert());
    Row { id, parent, tags, fields: tree::of(fields), ..<Row>::default() }.with_facts(facts)
}

/// EC2's ARNs all have one form, and few answers give them.
pub(super) fn with_arns<Facts>(mut rows: Vec<Row<Facts>>, scope: &Scope, resource: &str) -> Vec<Row<Facts>> {
    let partition = match scope.region.as_str() {
        region if region.starts_with("cn-") => "aws-cn",
        region if region.starts_with("us-gov-") => "aws-us-gov",
        _ => "aws",
    };
    rows.iter_mut().for_each(|row| {
        row.arn = format!("arn:{partition}:ec2:{}:{}:{resource}/{}", scope.region, scope.account, row.id)
    });
    rows
}

/// An enum of the SDK's as text, or nothing.
pub(super) fn text(value: Option<impl AsRef<str>>) -> String {
    value.map(|value| value.as_ref().into()).unwrap_or_default()
}

pub(super) fn at_creation(resource: ResourceType, tags: Tags) -> TagSpecification {
    TagSpecification::builder().resource_type(resource).set_tags(Some(tags.convert())).build()
}

pub(super) fn created(id: Option<String>) -> Result<Reply, AwsError> {
    Ok(Reply { id, revision: None })
}

/// For a read by id, which unlike a filter fails if the id is unknown.
pub(super) fn or_absent<T: Default>(answer: Result<T, AwsError>) -> Result<T, AwsError> {
    // Auto Scaling has no code for it.
    let is_missing = |error: &AwsError| {
        error.code.contains("NotFound") || error.code == "ValidationError" && error.message.contains("not found")
    };
    answer.or_else(|error| if error.refused && is_missing(&error) { Ok(T::default()) } else { Err(error) })
}

pub(super) async fn create_tags(ec2: &Client, id: String, tags: Tags) -> Result<Reply, AwsError> {
    send!("CreateTags", ec2.create_tags().resources(id).set_tags(Some(tags.convert())));
    Ok(Reply::default())
}

pub(super) async fn delete_tags(ec2: &Client, id: String, keys: Vec<String>) -> Result<Reply, AwsError> {
    let tags = keys.into_iter().map(|key| Tag::builder().key(key).build()).collect();
    send!("DeleteTags", ec2.delete_tags().resources(id).set_tags(Some(tags)));
    Ok(Reply::default())
}
