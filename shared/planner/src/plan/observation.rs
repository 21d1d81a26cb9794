//! What a kind makes of the row that AWS lists for a resource.

use drover_model::reads::Row;
use serde_json::Value;

use super::Overlay;

/// What a kind makes of a row.
#[derive(Debug, Default)]
pub(crate) struct Observation {
    /// The kind's struct, without tags.
    pub fields: Value,
    /// More fields for `status.atProvider`.
    pub at_provider: Value,
    pub overlays: Vec<Overlay>,
    /// The newest version seen, for a kind that has versions.
    pub revision: Option<i64>,
    /// Fields that a sweep has left unread this time.
    pub unread: Vec<&'static str>,
}

impl Observation {
    pub fn of<F>(row: &Row<F>) -> Self {
        Self { fields: row.fields.clone(), ..Self::default() }
    }
}
