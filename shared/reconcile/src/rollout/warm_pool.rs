//! The warm pool's part in a roll. It goes first, or the surge would come out of it outdated.

use drover_model::{
    calls::GroupCall,
    facts::{GroupInstance, LifecycleState, Membership, Transition},
    ports::Result,
    reads::WarmPoolInstances,
};
use drover_spec::Units;

use super::{Memory, Scene, Step, batch::Limits, launch::Recipe, rolling};
use crate::outcome::{Stop, some_of};

/// The processes by which AWS replaces an unhealthy instance.
pub(super) const NEEDS: [&str; 3] = ["HealthCheck", "ReplaceUnhealthy", "Terminate"];

pub(super) fn is_only_marked(instance: &GroupInstance) -> bool {
    !instance.is_healthy && !(instance.state.transition() == Some(Transition::Terminating))
}

/// `None` if this look has no turn to read it.
pub(super) fn read(scene: &Scene) -> Result<Option<Vec<GroupInstance>>, Stop> {
    if scene.live.warm_pool.is_none() {
        return Ok(Some(Vec::new()));
    }
    scene.view.thorough.then(|| scene.view.reads.detail(WarmPoolInstances { group: scene.name() }).cloned()).transpose()
}

pub(super) fn outdated(scene: &Scene, recipe: &Recipe, memory: &mut Memory) -> Result<Vec<GroupInstance>, Stop> {
    let Some(pool) = read(scene)? else {
        return Ok(memory
            .outdated_pool
            .iter()
            .map(|id| GroupInstance {
                id: id.clone(),
                state: LifecycleState::WarmedStopped,
                is_healthy: false,
                zone: String::new(),
                instance_type: None,
                template: None,
                configuration: None,
                weight: None,
                is_protected: false,
            })
            .collect());
    };
    let mut found = Vec::new();
    for instance in pool.into_iter().filter(|it| it.state.membership() != Membership::Ended) {
        if memory.is_doomed(&instance.id) || !memory.catalog.is_current(scene.view, recipe, &instance)? {
            found.push(instance);
        }
    }
    memory.outdated_pool = found.iter().map(|it| it.id.clone()).collect();
    Ok(found)
}

/// The call that terminates a group's instance doesn't take a warm one, but AWS replaces one that is unhealthy.
pub(super) fn flush(scene: &Scene, outdated: &[GroupInstance], limits: Limits) -> Result<Step, Stop> {
    let going: Vec<_> = outdated
        .iter()
        .filter(|it| !it.is_healthy || (it.state.transition() == Some(Transition::Terminating)))
        .map(|it| &it.id)
        .collect();
    if !going.is_empty() {
        return Err(rolling(format!("waiting for AWS to replace {} in the warm pool", some_of(going))));
    }
    let batch = &outdated[..outdated.len().min(limits.batch.max(Units(1)).0 as usize)];
    let calls = batch.iter().map(|it| GroupCall::SetInstanceHealth { name: scene.name(), id: it.id.clone() }).collect();
    Ok(Step::Write(format!("had {} replaced in the warm pool", some_of(batch.iter().map(|it| &it.id))), calls))
}
