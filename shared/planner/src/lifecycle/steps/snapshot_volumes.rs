//! A snapshot holds its volume as it was when the call was made, so the step doesn't wait for the copying.

use drover_model::{
    calls::LifecycleCall,
    reads::{Lookup, Snapshots},
    tags::STEP_TAG,
};
use drover_spec::{TagValue, lifecycle::SnapshotVolumes};

use super::{StepContext, StepStatus};
use crate::{lifecycle::LifecycleAction, plan::Stop};

pub(super) fn check(step: &SnapshotVolumes, cx: &StepContext, action: &LifecycleAction) -> Result<StepStatus, Stop> {
    let is_sent = action.sent_call().is_some();
    if action.is_call_accepted() || is_sent && cx.reads.row::<Snapshots>(Lookup::Name(&action.token()))?.is_some() {
        return Ok(StepStatus::Done);
    } else if action.is_call_in_doubt(cx.now) {
        return Ok(StepStatus::waiting("waiting for AWS to show the snapshots"));
    }
    let (mut tags, instance) = (step.tags.clone().unwrap_or_default(), action.instance.clone());
    tags.extend([
        (STEP_TAG.into(), TagValue::Plain(action.token())),
        ("drover:instance".into(), TagValue::Plain(instance.clone())),
    ]);
    Ok(StepStatus::call(LifecycleCall::CreateSnapshots {
        instance,
        exclude_boot_volume: step.exclude_boot_volume == Some(true),
        tags,
    }))
}
