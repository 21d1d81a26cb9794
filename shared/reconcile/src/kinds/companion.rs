//! What the companion kinds have in common. They live inside a group, which may be anyone's, and take no tags.

use drover_model::{
    Reason,
    ports::Result,
    reads::{Address, Groups, Listing, Lookup, Row},
};

use crate::{outcome::Stop, plan::View};

/// The row of a part that AWS describes group by group.
pub(super) fn find<L: Listing>(view: &View, address: &Address) -> Result<Option<Row<L::Facts>>, Stop> {
    Ok(view.reads.rows::<L>(Lookup::Parent(&address.group))?.into_iter().find(|row| row.name == address.item).cloned())
}

pub(super) fn address(group: &Option<String>, item: Option<&str>) -> Option<Address> {
    Some(Address::new(group.clone()?, item?))
}

/// The group's name, once there is such a group to write to.
pub(super) fn await_group(view: &View, name: &Option<String>) -> Result<String, Stop> {
    let name = name.clone().unwrap_or_default();
    // A reference has waited for it already.
    let is_by_reference = view.manifest.links().iter().any(|link| link.reference.target == "AutoscalingGroup");
    if is_by_reference || view.reads.row::<Groups>(Lookup::Name(&name))?.is_some() {
        return Ok(name);
    }
    Err(Stop::wait(
        Reason::ReferenceNotFound,
        format!("waiting for the Auto Scaling group {name}, which AWS doesn't have"),
    ))
}
