//! What the network's kinds have in common.

use drover_model::{
    Reason,
    ports::Result,
    reads::{Listing, Lookup, Part, Row},
};
use serde_json::Value;

use crate::{
    outcome::Stop,
    plan::{View, in_use_by},
};

pub(super) fn await_available(id: &str, is_pending: bool) -> Result<(), Stop> {
    if is_pending { Err(Stop::wait(Reason::Pending, format!("{id} is pending"))) } else { Ok(()) }
}

/// Waits while any other row of `L` has this id in its fields. `vpc` narrows the search, unless it is empty.
pub(super) fn await_unused<L: Listing>(view: &View, id: &str, vpc: &str, noun: &str) -> Result<(), Stop> {
    let is_in_vpc = !vpc.is_empty() && ![Part::Groups, Part::LatestVersions].contains(&L::PART);
    let others = view.reads.rows::<L>(if is_in_vpc { Lookup::Parent(vpc) } else { Lookup::All })?;
    // An interface's description is all that tells which service made it.
    let label = |user: &Row<L::Facts>| match user.fields["description"].as_str() {
        Some(description) if L::PART == Part::Interfaces && !description.is_empty() => {
            format!("the {noun} {} ({description})", user.id)
        }
        _ => format!("the {noun} {}", user.id),
    };
    in_use_by(others.into_iter().filter(|other| other.id != id && mentions(&other.fields, id)).map(label))
}

/// The items of `these` that `those` lacks.
pub(super) fn missing<T: Clone + PartialEq>(these: &Option<Vec<T>>, those: &Option<Vec<T>>) -> Vec<T> {
    these.iter().flatten().filter(|item| !those.iter().flatten().any(|other| other == *item)).cloned().collect()
}

pub(super) fn mentions(value: &Value, id: &str) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|value| mentions(value, id)),
        Value::Array(items) => items.iter().any(|value| mentions(value, id)),
        _ => value == id,
    }
}
