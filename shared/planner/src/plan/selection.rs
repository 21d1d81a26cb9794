//! Which resources an export means.

use std::collections::BTreeMap;

use drover_model::{
    facts::{Existence, Facts},
    reads::{Listing, Lookup, Row},
};
use drover_spec::Kind;

use super::{Reads, Stop};

/// What to export. Whatever is left empty narrows nothing.
#[derive(Debug, Default)]
pub struct Selection {
    pub kind: Option<Kind>,
    /// Names, ids or `Name` tags. For a companion, its group's name will do.
    pub names: Vec<String>,
    pub tags: BTreeMap<String, String>,
}

pub(crate) struct Selected<F> {
    pub row: Row<F>,
    /// The names in the selection that mean this row.
    pub matched_names: Vec<String>,
}

impl Selection {
    /// Whether the row has the selection's tags, and isn't being deleted.
    pub(super) fn fits<F: Facts>(&self, row: &Row<F>) -> bool {
        row.facts.existence() == Existence::Present && self.tags.iter().all(|(key, value)| row.tag(key) == Some(value))
    }

    /// `None` if the selection gives names, and none is among these.
    pub(super) fn matched_names(&self, names: &[&str]) -> Option<Vec<String>> {
        let matched: Vec<_> = self.names.iter().filter(|name| names.contains(&name.as_str())).cloned().collect();
        (self.names.is_empty() || !matched.is_empty()).then_some(matched)
    }
}

/// What AWS made for something else is selected only by name.
pub(super) fn select_rows<L: Listing>(reads: &Reads, selection: &Selection) -> Result<Vec<Selected<L::Facts>>, Stop> {
    let mut selected = Vec::new();
    for row in reads.rows::<L>(Lookup::All)?.into_iter().filter(|row| selection.fits(row)) {
        let is_incidental = row.facts.is_made_by_aws() || row.tags.contains_key("aws:autoscaling:groupName");
        let names = [&row.id, own_name(row), row.tag("Name").unwrap_or_default()];
        if let Some(matched_names) = selection.matched_names(&names)
            && (!is_incidental || !matched_names.is_empty())
        {
            selected.push(Selected { row: row.clone(), matched_names });
        }
    }
    Ok(selected)
}

pub(super) fn own_name<F>(row: &Row<F>) -> &str {
    row.fields["name"].as_str().unwrap_or(&row.name)
}
