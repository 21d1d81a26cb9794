use drover_model::{calls::LifecycleCall, facts::ClaimableType, ports::Result};
use drover_spec::lifecycle::AttachVolume;

use super::{Context, Turn, claim};
use crate::{lifecycle::Action, outcome::Stop};

pub(super) fn turn(step: &AttachVolume, context: &Context, action: &mut Action) -> Result<Turn, Stop> {
    let (instance, device) = (action.instance.clone(), step.device.clone());
    claim::turn(ClaimableType::Volume, &step.pool, Some(device.clone()), context, action, |id| {
        Ok(LifecycleCall::AttachVolume { id, instance, device }.into())
    })
}
