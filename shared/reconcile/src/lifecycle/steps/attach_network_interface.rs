use drover_model::{calls::InterfaceCall, facts::ClaimableType, ports::Result};
use drover_spec::lifecycle::AttachNetworkInterface;

use super::{Context, Turn, claim};
use crate::{lifecycle::Action, outcome::Stop};

pub(super) fn turn(step: &AttachNetworkInterface, context: &Context, action: &mut Action) -> Result<Turn, Stop> {
    let (instance, index) = (action.instance.clone(), step.device_index.unwrap_or(1));
    claim::turn(ClaimableType::Interface, &step.pool, Some(index.to_string()), context, action, |id| {
        Ok(InterfaceCall::AttachNetworkInterface { id, instance, index }.into())
    })
}
