use drover_model::{calls::LifecycleCall, facts::ClaimableType, ports::Result};
use drover_spec::lifecycle::Pool;

use super::{Context, Turn, claim};
use crate::{lifecycle::Action, outcome::Stop};

pub(super) fn turn(pool: &Pool, context: &Context, action: &mut Action) -> Result<Turn, Stop> {
    let instance = action.instance.clone();
    claim::turn(ClaimableType::Address, pool, None, context, action, |id| {
        let primary = context.machine()?.and_then(|row| row.facts.primary_interface.as_deref());
        Ok(LifecycleCall::AssociateAddress { id, instance, interface: primary.map(Into::into) }.into())
    })
}
