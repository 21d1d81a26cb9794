//! The DynamoDB table: the store port, and the spec items that users write.

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_dynamodb::{
    Client,
    config::http::HttpResponse,
    error::{ProvideErrorMetadata, SdkError},
    types::AttributeValue::{self, N, S},
};
use drover_model::ports::{Error, Item, Result, Store, Version};
use jiff::Timestamp;

use crate::error::port;

/// The partition of `{pk: "spec", sk: <key>, manifest: <text>}`.
pub(crate) const SPEC: &str = "spec";

type Attributes = HashMap<String, AttributeValue>;

#[derive(Clone)]
pub struct Table {
    client: Client,
    name: String,
}

impl Table {
    pub fn new(config: &SdkConfig, name: &str) -> Self {
        Self { client: Client::new(config), name: name.into() }
    }

    /// A spec item's text, which is empty if its `manifest` is missing or isn't text.
    pub async fn spec(&self, sk: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.get_item(SPEC, sk).await?.as_ref().map(manifest))
    }

    pub(crate) async fn specs(&self) -> Result<BTreeMap<String, Vec<u8>>> {
        Ok(self.query(SPEC).await?.iter().filter_map(|item| Some((text(item, "sk")?, manifest(item)))).collect())
    }

    pub async fn put_spec(&self, sk: &str, manifest: &str) -> Result<()> {
        let request = self.client.put_item().table_name(&self.name).set_item(Some(key(SPEC, sk)));
        request.item("manifest", S(manifest.into())).send().await.map(drop).map_err(port("PutItem"))
    }

    pub async fn delete_spec(&self, sk: &str) -> Result<()> {
        let request = self.client.delete_item().table_name(&self.name).set_key(Some(key(SPEC, sk)));
        request.send().await.map(drop).map_err(port("DeleteItem"))
    }

    async fn get_item(&self, pk: &str, sk: &str) -> Result<Option<Attributes>> {
        let request = self.client.get_item().table_name(&self.name).set_key(Some(key(pk, sk))).consistent_read(true);
        Ok(request.send().await.map_err(port("GetItem"))?.item)
    }

    async fn query(&self, pk: &str) -> Result<Vec<Attributes>> {
        let request = self.client.query().table_name(&self.name).consistent_read(true);
        let request = request.key_condition_expression("pk = :pk").expression_attribute_values(":pk", S(pk.into()));
        request.into_paginator().items().send().try_collect().await.map_err(port("Query"))
    }
}

#[async_trait]
impl Store for Table {
    async fn get(&self, pk: &str, sk: &str) -> Result<Option<Item>> {
        self.get_item(pk, sk).await?.as_ref().map(decode).transpose()
    }

    async fn list(&self, pk: &str) -> Result<Vec<Item>> {
        self.query(pk).await?.iter().map(decode).collect()
    }

    async fn put_if(
        &self,
        Item { pk, sk, version, format, body, expires }: Item,
        expected: Option<Version>,
    ) -> Result<()> {
        let mut item = key(&pk, &sk);
        item.extend([
            ("version".into(), number(version.0)),
            ("format".into(), number(format)),
            ("body".into(), S(body)),
        ]);
        item.extend(expires.map(|time| ("expires".into(), number(time.as_second()))));
        let request = self.client.put_item().table_name(&self.name).set_item(Some(item));
        // Finding the new version there means that the SDK is repeating a write whose answer was lost.
        let request =
            request.expression_attribute_names("#v", "version").expression_attribute_values(":new", number(version.0));
        let request = match expected {
            Some(old) => request
                .condition_expression("#v = :old OR #v = :new")
                .expression_attribute_values(":old", number(old.0)),
            None => request.condition_expression("attribute_not_exists(pk) OR #v = :new"),
        };
        request.send().await.map(drop).map_err(conflict_or("PutItem"))
    }

    async fn delete_if(&self, pk: &str, sk: &str, expected: Version) -> Result<()> {
        let request = self.client.delete_item().table_name(&self.name).set_key(Some(key(pk, sk)));
        let request = request
            .condition_expression("attribute_not_exists(pk) OR #v = :old")
            .expression_attribute_names("#v", "version")
            .expression_attribute_values(":old", number(expected.0));
        request.send().await.map(drop).map_err(conflict_or("DeleteItem"))
    }
}

fn conflict_or<E>(action: &str) -> impl Fn(SdkError<E, HttpResponse>) -> Error
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    move |error| {
        if error.code() == Some("ConditionalCheckFailedException") { Error::Conflict } else { port(action)(error) }
    }
}

fn key(pk: &str, sk: &str) -> Attributes {
    [("pk".into(), S(pk.into())), ("sk".into(), S(sk.into()))].into()
}

fn number(value: impl ToString) -> AttributeValue {
    N(value.to_string())
}

fn text(item: &Attributes, name: &str) -> Option<String> {
    item.get(name)?.as_s().ok().cloned()
}

fn parsed<T: std::str::FromStr>(item: &Attributes, name: &str) -> Option<T> {
    item.get(name)?.as_n().ok()?.parse().ok()
}

fn manifest(item: &Attributes) -> Vec<u8> {
    text(item, "manifest").unwrap_or_default().into_bytes()
}

fn decode(item: &Attributes) -> Result<Item> {
    let [pk, sk] = ["pk", "sk"].map(|name| text(item, name).unwrap_or_default());
    let (Some(version), Some(format), Some(body)) =
        (parsed(item, "version"), parsed(item, "format"), text(item, "body"))
    else {
        return Err(Error::failed(format!("reading the item {pk:?} {sk:?}"), "drover didn't write it; delete it"));
    };
    let expires = parsed(item, "expires").and_then(|second| Timestamp::from_second(second).ok());
    Ok(Item { pk, sk, version: Version(version), format, body, expires })
}
