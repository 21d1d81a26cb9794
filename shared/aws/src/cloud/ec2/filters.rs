//! A query as EC2's filters. Unlike a list of ids, a filter skips what doesn't exist, and doesn't fail the request.

use aws_sdk_ec2::types::Filter;
use drover_model::{
    reads::{By, Query},
    tags::OWNER_TAG,
};

/// What one listing calls its filters. A name is empty if the engine never asks for the listing that way.
pub struct FilterNames {
    pub id: &'static str,
    pub name: &'static str,
    pub vpc: &'static str,
}

impl FilterNames {
    pub fn filters(&self, query: &Query) -> Option<Vec<Filter>> {
        let name = match query.by {
            By::All => return None,
            By::Id => self.id.into(),
            By::Name => self.name.into(),
            By::Parent => self.vpc.into(),
            By::Owner => format!("tag:{OWNER_TAG}"),
        };
        Some(vec![Filter::builder().name(name).set_values(Some(query.values.clone())).build()])
    }
}
