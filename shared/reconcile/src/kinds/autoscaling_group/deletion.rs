//! A group drains to zero before it is deleted. What holds that up is lifted if drover set it, and otherwise named.

use drover_model::{
    Reason,
    calls::GroupCall,
    facts::{DeletionProtection, GroupFacts, GroupInstance, LifecycleState},
    ports::Result,
    reads::{Row, WarmPoolInstances},
};
use drover_spec::{
    Units,
    kinds::{AutoscalingGroup, autoscaling_group::WarmPool},
};
use serde::Deserialize;

use super::Memory;
use crate::{
    outcome::{Stop, Wait, some_of},
    plan::View,
    rollout::abort_for_deletion,
};

const INSTANCES_PER_CALL: usize = 50;
/// AWS refuses to change the protection of an instance in any other state.
const PROTECTABLE: [LifecycleState; 3] =
    [LifecycleState::InService, LifecycleState::EnteringStandby, LifecycleState::Standby];

/// The next call toward having no warm pool, if there is one to make. Unless forced, AWS deletes only an empty pool.
pub(super) fn of_pool(view: &View, row: &Row<GroupFacts>) -> Result<Option<GroupCall>, Stop> {
    let (name, force) = (row.name.clone(), view.directive("forceDeleteWarmPool") == true);
    let pool = AutoscalingGroup::deserialize(&row.fields)?.warm_pool;
    let is_deleting = row.facts.is_deleting_pool;
    let Some(pool) = pool.filter(|_| !is_deleting) else { return Ok(None) };
    if !force {
        if pool.min_size.unwrap_or_default() > 0 || pool.max_group_prepared_capacity != Some(0) {
            let pool = WarmPool { min_size: Some(0), max_group_prepared_capacity: Some(0), ..pool };
            return Ok(Some(GroupCall::PutWarmPool { name, pool }));
        }
        if view
            .reads
            .detail(WarmPoolInstances { group: name.clone() })?
            .iter()
            .any(|it| it.state != LifecycleState::WarmedTerminated)
        {
            return Ok(None);
        }
    }
    Ok(Some(GroupCall::DeleteWarmPool { name, force }))
}

pub(super) const POOL_IS_GOING: &str = "waiting for the warm pool to empty and go; forceDeleteWarmPool hastens that";

pub(super) fn next(view: &View, row: &Row<GroupFacts>, memory: &mut Memory) -> Result<Vec<GroupCall>, Stop> {
    let (facts, live) = (row.facts.clone(), AutoscalingGroup::deserialize(&row.fields)?);
    let (force, protection) = (view.directive("forceDelete") == true, &facts.deletion_protection);
    let (name, left, zero) = (|| row.name.clone(), facts.instances.len(), Some(Units(0)));
    let wait = |message| Err(Wait { progress: Some(-(left as i64)), ..Wait::new(Reason::Deleting, message) }.into());
    if let Some(protection) = protection
        && (*protection == DeletionProtection::PreventAllDeletion
            || force && *protection == DeletionProtection::PreventForceDeletion)
    {
        return Err(Stop::blocked(Reason::Protected, format!("its deletion protection is {protection}; lift it")));
    } else if facts.is_deleting {
        return wait(format!("AWS is deleting the group; instances left: {left}"));
    } else if force || left == 0 && live.desired_capacity == zero && live.warm_pool.is_none() {
        return Ok(vec![GroupCall::DeleteAutoScalingGroup { name: name(), force }]);
    }

    // The pool goes first, or draining would refill it.
    let mut calls = Vec::from_iter(of_pool(view, row)?);
    if live.max_size != zero {
        let [min, desired, max] = [live.min_size, live.desired_capacity, live.max_size].map(Option::unwrap_or_default);
        let without_surge = abort_for_deletion(&mut memory.rollout);
        let (desired, max) = (without_surge.desired.unwrap_or(desired), without_surge.max.unwrap_or(max));
        memory.drained = memory.drained.or(Some([min, desired, max]));
        let fields = AutoscalingGroup { min_size: zero, max_size: zero, desired_capacity: zero, ..Default::default() };
        calls.push(GroupCall::UpdateAutoScalingGroup { name: name(), fields: fields.into() });
    }
    let ids = |is: fn(&GroupInstance) -> bool| {
        facts.instances.iter().filter(|it| is(it)).map(|it| it.id.clone()).collect::<Vec<_>>()
    };
    let protected = ids(|it| it.is_protected && PROTECTABLE.contains(&it.state));
    let is_suspended = live.suspended_processes.iter().flatten().any(|process| process == "Terminate");
    if view.was_set("protectFromScaleIn") == true {
        calls.extend(
            protected
                .chunks(INSTANCES_PER_CALL)
                .map(|ids| GroupCall::SetInstanceProtection { name: name(), ids: ids.to_vec() }),
        );
    }
    if is_suspended
        && view.was_set("suspendedProcesses").as_array().is_some_and(|all| all.contains(&"Terminate".into()))
    {
        calls.push(GroupCall::ResumeProcesses { name: name(), processes: vec!["Terminate".into()] });
    }
    if !calls.is_empty() {
        return Ok(calls);
    }

    let those = |what: &str, ids: Vec<String>| (!ids.is_empty()).then(|| format!("{what}: {}", some_of(ids)));
    let blockers = [
        those("protected from scale-in", protected),
        those("in standby", ids(|it| it.is_in_standby())),
        those("waiting in a lifecycle hook", ids(|it| it.state.is_waiting_in_hook())),
        is_suspended.then(|| "the Terminate process is suspended".into()),
    ];
    wait(match blockers.into_iter().flatten().collect::<Vec<_>>().join("; ").as_str() {
        "" if left == 0 => POOL_IS_GOING.into(),
        "" => format!("draining; instances left: {left}"),
        blockers => format!("draining is held up ({blockers}); lift that, or set forceDelete"),
    })
}
