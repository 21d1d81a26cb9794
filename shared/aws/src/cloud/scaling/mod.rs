//! Auto Scaling: groups and their companions.

mod activity;
mod companions;
mod group;
mod lifecycle_action;
mod types;
mod write;

pub(super) use self::{activity::*, companions::*, group::*, lifecycle_action::*, write::write};
