//! A snapshot holds its volume as it was when the call was made, so the step doesn't wait for the copying.

use drover_model::{
    calls::LifecycleCall,
    ports::Result,
    reads::{Lookup, Snapshots},
    tags::STEP_TAG,
};
use drover_spec::{TagValue, lifecycle::SnapshotVolumes};

use super::{Context, Turn, call, wait};
use crate::{lifecycle::Action, outcome::Stop};

pub(super) fn turn(step: &SnapshotVolumes, context: &Context, action: &Action) -> Result<Turn, Stop> {
    let is_sent = action.step.as_ref().is_some_and(|it| it.sent.is_some());
    if action.is_accepted() || is_sent && context.look.row::<Snapshots>(Lookup::Name(&action.token()))?.is_some() {
        return Ok(Turn::Done);
    } else if action.is_in_doubt(context.now) {
        return Ok(wait("waiting for AWS to show the snapshots"));
    }
    let (mut tags, instance) = (step.tags.clone().unwrap_or_default(), action.instance.clone());
    tags.extend([
        (STEP_TAG.into(), TagValue::Plain(action.token())),
        ("drover:instance".into(), TagValue::Plain(instance.clone())),
    ]);
    Ok(call(LifecycleCall::CreateSnapshots {
        instance,
        exclude_boot_volume: step.exclude_boot_volume == Some(true),
        tags,
    }))
}
