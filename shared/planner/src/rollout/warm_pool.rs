//! The warm pool's outdated instances.

use drover_model::facts::{GroupInstance, Transition};

use super::ObservedGroup;
use crate::plan::Stop;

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

pub(super) fn pool_stage(instance: &GroupInstance) -> PoolStage {
    if instance.state.transition() == Some(Transition::Terminating) {
        PoolStage::Terminating
    } else if instance.is_healthy {
        PoolStage::Untouched
    } else {
        PoolStage::MarkedUnhealthy
    }
}
