//! Spec items: the manifests that users write to the table, with `drover apply` or by themselves.

use std::collections::BTreeMap;

use async_trait::async_trait;
use aws_sdk_dynamodb::types::AttributeValue::S;
use drover_model::ports::{Result, SpecItems};

use super::{Attributes, Table, key, text};
use crate::error::{missing_field, port_error};

/// The partition of `{pk: "spec", sk: <key>, manifest: <text>}`.
pub const SPEC_PARTITION: &str = "spec";

impl Table {
    /// A spec item's text, which is empty if its `manifest` is missing or isn't text.
    pub async fn spec(&self, sk: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.get_item(SPEC_PARTITION, sk).await?.as_ref().map(manifest))
    }

    pub(crate) async fn specs(&self) -> Result<BTreeMap<String, Vec<u8>>> {
        let spec = |item: &Attributes| {
            let sk = text(item, "sk").ok_or_else(|| missing_field("Query", "a spec item", "sk"))?;
            Ok((sk, manifest(item)))
        };
        self.query(SPEC_PARTITION).await?.iter().map(spec).collect()
    }
}

#[async_trait]
impl SpecItems for Table {
    async fn put(&self, sk: &str, manifest: &str) -> Result<()> {
        let request = self.client.put_item().table_name(&self.name).set_item(Some(key(SPEC_PARTITION, sk)));
        request.item("manifest", S(manifest.into())).send().await.map(drop).map_err(port_error("PutItem"))
    }

    async fn delete(&self, sk: &str) -> Result<()> {
        let request = self.client.delete_item().table_name(&self.name).set_key(Some(key(SPEC_PARTITION, sk)));
        request.send().await.map(drop).map_err(port_error("DeleteItem"))
    }
}

fn manifest(item: &Attributes) -> Vec<u8> {
    text(item, "manifest").unwrap_or_default().into_bytes()
}
