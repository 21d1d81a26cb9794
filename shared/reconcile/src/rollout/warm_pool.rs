//! The warm pool's outdated instances.

use drover_model::{
    facts::{GroupInstance, Membership, Transition},
    ports::Result,
};

use super::{ObservedGroup, RolloutState, launch::ResolvedLaunch};
use crate::outcome::Stop;

pub(super) struct OutdatedWarmInstance {
    pub id: String,
    pub stage: PoolStage,
}

/// How far the replacement of a warm instance has come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PoolStage {
    Untouched,
    /// AWS has yet to act on the mark.
    MarkedUnhealthy,
    /// Also stands for an instance that this look didn't read, so that nothing is done about it.
    Terminating,
}

/// `None` if a sweep leaves the pool unread this time.
pub(super) fn read_warm_pool<'a>(group: &ObservedGroup<'a>) -> Result<Option<&'a [GroupInstance]>, Stop> {
    match group.live.warm_pool {
        Some(_) => group.context.reads.warm_pool(group.name),
        None => Ok(Some(&[])),
    }
}

/// The warm instances that those settings wouldn't launch. They are remembered for the looks that don't read the pool.
pub(super) fn outdated_in_pool(
    state: &mut RolloutState,
    group: &ObservedGroup,
    launch: &ResolvedLaunch,
) -> Result<Vec<OutdatedWarmInstance>, Stop> {
    let Some(pool) = read_warm_pool(group)? else {
        let unread = |id: &String| OutdatedWarmInstance { id: id.clone(), stage: PoolStage::Terminating };
        return Ok(state.outdated_pool.iter().map(unread).collect());
    };
    let mut outdated = Vec::new();
    for instance in pool.iter().filter(|instance| instance.state.membership() != Membership::Ended) {
        if state.is_outdated(group.context, launch, instance)? {
            outdated.push(OutdatedWarmInstance { id: instance.id.clone(), stage: pool_stage(instance) });
        }
    }
    state.outdated_pool = outdated.iter().map(|instance| instance.id.clone()).collect();
    Ok(outdated)
}

fn pool_stage(instance: &GroupInstance) -> PoolStage {
    if instance.state.transition() == Some(Transition::Terminating) {
        PoolStage::Terminating
    } else if instance.is_healthy {
        PoolStage::Untouched
    } else {
        PoolStage::MarkedUnhealthy
    }
}
