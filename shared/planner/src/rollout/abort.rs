//! Ending a roll at once, whatever its state.

use drover_model::calls::GroupCall;

use super::{ObservedGroup, RolloutState, SpecSizes, roll::Strategy};
use crate::plan::Stop;

/// The calls that put back what the roll has changed, for a group that drover lets go of.
pub fn abort(state: &RolloutState, group: &ObservedGroup) -> Result<Vec<GroupCall>, Stop> {
    Ok(match state.roll.as_ref().map(|roll| &roll.strategy) {
        None => Vec::new(),
        Some(Strategy::Batches(batches)) => {
            let sizes = batches.sizes.as_ref().and_then(|sizes| sizes.restore_unconfirmed(group));
            sizes.into_iter().chain(batches.resume_call(group)).collect()
        }
        Some(Strategy::Refresh(refresh)) => Vec::from_iter(refresh.cancel_call(group)?),
    })
}

/// Hands the group's sizes over to a deletion, which drains the group. Gives the sizes without the roll's surge.
pub fn abort_for_deletion(state: &mut RolloutState) -> SpecSizes {
    let Some(roll) = &mut state.roll else { return SpecSizes::default() };
    roll.restart_attempt();
    let sizes = roll.batches_mut().and_then(|batches| batches.sizes.take());
    sizes.map_or(SpecSizes::default(), |sizes| SpecSizes { desired: Some(sizes.base), max: Some(sizes.max) })
}
