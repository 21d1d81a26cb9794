//! One thing that AWS listed.

use drover_spec::{TagValue, Tags, tree};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::By;
use crate::tags::OWNER_TAG;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row<Facts = ()> {
    pub id: String,
    pub name: String,
    pub arn: String,
    /// The id of the VPC, or the name of the group, that this is in.
    pub parent: String,
    pub tags: Tags,
    /// What a manifest can declare: the kind's struct without its tags, as JSON so that it can be compared.
    pub fields: Value,
    /// What a manifest can't declare.
    pub facts: Facts,
}

impl<Facts> Row<Facts> {
    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tags.get(key).map(TagValue::text)
    }

    pub fn owner(&self) -> Option<&str> {
        self.tag(OWNER_TAG)
    }

    /// The fields as the kind's struct.
    pub fn parse_fields<K: DeserializeOwned>(&self) -> Result<K, serde_json::Error> {
        K::deserialize(&self.fields)
    }

    /// The value under which a query by `by` finds this row.
    pub fn value(&self, by: By) -> Option<&str> {
        match by {
            By::All => Some(""),
            By::Name => Some(&self.name),
            By::Id => Some(&self.id),
            By::Parent => Some(&self.parent),
            By::Owner => self.owner(),
        }
    }

    pub fn with_facts<Other>(self, facts: Other) -> Row<Other> {
        let Self { id, name, arn, parent, tags, fields, facts: _ } = self;
        Row { id, name, arn, parent, tags, fields, facts }
    }
}

/// Where a companion is: a named item in a group.
#[derive(Clone, Debug, PartialEq)]
pub struct ItemAddress {
    pub group: String,
    pub item: String,
}

impl ItemAddress {
    pub fn new(group: impl Into<String>, item: impl Into<String>) -> Self {
        Self { group: group.into(), item: item.into() }
    }

    /// The companion's public id, `<group>:<item>`. A group's name has no colon.
    pub fn id(&self) -> String {
        format!("{}:{}", self.group, self.item)
    }

    pub fn from_id(id: &str) -> Option<Self> {
        id.split_once(':').map(|(group, item)| Self::new(group, item))
    }

    /// The row of the companion at this address.
    pub fn row(&self, fields: &impl Serialize) -> Row {
        Row {
            id: self.id(),
            name: self.item.clone(),
            parent: self.group.clone(),
            fields: tree::of(fields),
            ..Row::default()
        }
    }
}
