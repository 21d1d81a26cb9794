//! The store port: the engine's own items, written on condition of their version.

use async_trait::async_trait;
use aws_sdk_dynamodb::{
    config::http::HttpResponse,
    error::{ProvideErrorMetadata, SdkError},
    types::AttributeValue::{self, N, S},
};
use drover_model::ports::{Error, Item, Result, Store, Version};
use jiff::Timestamp;

use super::{Attributes, Table, key, text};
use crate::error::{missing_field, port_error};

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
        if error.code() == Some("ConditionalCheckFailedException") {
            Error::Conflict
        } else {
            port_error(action)(error)
        }
    }
}

fn number(value: impl ToString) -> AttributeValue {
    N(value.to_string())
}

fn parsed<T: std::str::FromStr>(item: &Attributes, name: &str) -> Option<T> {
    item.get(name)?.as_n().ok()?.parse().ok()
}

fn decode(item: &Attributes) -> Result<Item> {
    let key_part = |name| text(item, name).ok_or_else(|| missing_field("reading the table", "an item", name));
    let (pk, sk) = (key_part("pk")?, key_part("sk")?);
    let foreign =
        Item { pk, sk, version: Version(0), format: Item::FOREIGN_FORMAT, body: String::new(), expires: None };
    Ok(decode_own(item, &foreign).unwrap_or(foreign))
}

/// `None` if the item lacks anything that drover always writes.
fn decode_own(item: &Attributes, Item { pk, sk, .. }: &Item) -> Option<Item> {
    let expires = match item.get("expires") {
        Some(_) => Some(Timestamp::from_second(parsed(item, "expires")?).ok()?),
        None => None,
    };
    let (version, format, body) = (Version(parsed(item, "version")?), parsed(item, "format")?, text(item, "body")?);
    Some(Item { pk: pk.clone(), sk: sk.clone(), version, format, body, expires })
}
