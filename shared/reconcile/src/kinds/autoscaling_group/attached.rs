//! What a group is given by calls of their own: load balancers, hooks, metrics, suspensions and the warm pool.

use std::collections::BTreeSet;

use drover_model::{
    calls::GroupCall,
    facts::GroupFacts,
    ports::Result,
    reads::{Address, Hooks, Lookup, Row},
};
use drover_spec::{
    Fields,
    kinds::{
        Attachment, AutoscalingGroup, GroupTag, LifecycleHook,
        autoscaling_group::{InlineHook, TrafficSource},
        lifecycle_hook::HookSettings,
    },
};
use serde::Deserialize;

use super::Memory;
use crate::{diff::Overlay, kinds::network::missing, outcome::Stop, plan::View};

const HOOKS: &str = "initialLifecycleHook";
pub(super) const FIELDS: [&str; 7] =
    [HOOKS, "enabledMetrics", "suspendedProcesses", "loadBalancers", "targetGroupArns", "trafficSource", "warmPool"];
const SOURCES_PER_CALL: usize = 10;

/// Narrows `live` to what is the group's own business, and gives the fields that weren't read.
pub(super) fn observe(
    view: &View,
    declared: &AutoscalingGroup,
    row: &Row<GroupFacts>,
    memory: &Memory,
    live: &mut AutoscalingGroup,
) -> Result<Vec<&'static str>, Stop> {
    // AWS shows a load balancer in two lists, whichever call attached it.
    let by_id: Vec<_> = declared.load_balancers.iter().chain(&declared.target_group_arns).flatten().collect();
    let as_sources: Vec<_> = declared.traffic_source.iter().flatten().flat_map(|it| &it.identifier).collect();
    let is_own = |id: &String, own: &[&String], other: &[&String]| {
        own.contains(&id) || !other.contains(&id) && !view.is_claimed(Attachment::KIND, &row.name, id)
    };
    for ids in live.load_balancers.iter_mut().chain(&mut live.target_group_arns) {
        ids.retain(|id| is_own(id, &by_id, &as_sources));
    }
    if let Some(sources) = &mut live.traffic_source {
        sources.retain(|source| source.identifier.iter().all(|id| is_own(id, &as_sources, &by_id)));
    }

    let is_declared = |process: &String| declared.suspended_processes.iter().flatten().any(|it| it == process);
    if let Some(processes) = &mut live.suspended_processes {
        processes.retain(|process| is_declared(process) || !memory.rollout.suspended_processes().contains(process));
    }

    let wanted = declared.initial_lifecycle_hook.as_deref().unwrap_or_default();
    if wanted.is_empty() && memory.hooks.is_empty() {
        return Ok(Vec::new());
    }
    if !view.thorough {
        return Ok(vec![HOOKS]);
    }
    let rows = view.reads.rows::<Hooks>(Lookup::Parent(&row.name))?;
    let hooks = live.initial_lifecycle_hook.insert(Vec::new());
    for hook in rows {
        let own = wanted.iter().find(|it| it.name.as_ref() == Some(&hook.name));
        if own.is_some()
            || memory.hooks.contains(&hook.name) && !view.is_claimed(LifecycleHook::KIND, &row.name, &hook.name)
        {
            let mut settings = HookSettings::deserialize(&hook.fields)?;
            // AWS can't clear these two.
            settings
                .notification_metadata
                .take_if(|_| own.is_some_and(|it| it.settings.notification_metadata.is_none()));
            settings.role_arn.take_if(|_| own.is_some_and(|it| it.settings.role_arn.is_none()));
            // Where else drover's own hooks send their events is the user's business.
            if crate::lifecycle::hooks::is_own(&hook.name) {
                (settings.notification_target_arn, settings.role_arn) = (None, None);
            }
            hooks.push(InlineHook { name: Some(hook.name.clone()), settings });
        }
    }
    Ok(Vec::new())
}

pub(super) fn tag_overlays(view: &View, row: &Row<GroupFacts>) -> Vec<Overlay> {
    let claimed = row.tags.keys().filter(|key| view.is_claimed(GroupTag::KIND, &row.name, key));
    claimed
        .map(|key| Overlay { over_edits: true, ..Overlay::on_drift(&format!("tags.{key}"), "a GroupTag owns it") })
        .collect()
}

/// Load balancers and traffic sources, in whichever list.
pub(super) fn balancers(group: &AutoscalingGroup) -> BTreeSet<&String> {
    let sources = group.traffic_source.iter().flatten().flat_map(|it| &it.identifier);
    group.load_balancers.iter().chain(&group.target_group_arns).flatten().chain(sources).collect()
}

pub(super) fn parts(group: &AutoscalingGroup, name: &str) -> Vec<(&'static str, Address)> {
    let part = |kind| move |item: &String| (kind, Address { group: name.into(), item: item.clone() });
    let hooks = group.initial_lifecycle_hook.iter().flatten().flat_map(|it| &it.name).map(part(LifecycleHook::KIND));
    let tags = group.tags.iter().flat_map(|tags| tags.keys()).map(part(GroupTag::KIND));
    balancers(group).into_iter().map(part(Attachment::KIND)).chain(hooks).chain(tags).collect()
}

/// The create call takes hooks, so that the first instances pass through them, and a call's worth of load balancers.
pub(super) fn trim_for_creation(spec: &mut AutoscalingGroup) {
    spec.load_balancers.iter_mut().chain(&mut spec.target_group_arns).for_each(|ids| ids.truncate(SOURCES_PER_CALL));
    spec.traffic_source.iter_mut().for_each(|sources| sources.truncate(SOURCES_PER_CALL));
    (spec.enabled_metrics, spec.suspended_processes, spec.warm_pool) = (None, None, None);
}

/// An empty target is how AWS is told to drop the one that it has.
pub(in crate::kinds) fn put_hook(group: &str, hook: &str, mut settings: HookSettings, has_target: bool) -> GroupCall {
    if has_target && settings.notification_target_arn.is_none() {
        (settings.notification_target_arn, settings.role_arn) = (Some(String::new()), None);
    }
    GroupCall::PutLifecycleHook { name: group.into(), hook: hook.into(), settings }
}

/// Only `DetachTrafficSources` undoes all three ways of attaching.
fn detached(live: &AutoscalingGroup, target: &AutoscalingGroup) -> Vec<TrafficSource> {
    let sources = missing(&live.traffic_source, &target.traffic_source).into_iter().filter_map(|it| it.identifier);
    let ids: BTreeSet<_> = missing(&live.load_balancers, &target.load_balancers)
        .into_iter()
        .chain(missing(&live.target_group_arns, &target.target_group_arns))
        .chain(sources)
        .collect();
    ids.iter().map(|id| TrafficSource::of(id)).collect()
}

/// The calls to make before the update call, which may launch instances, and after it.
pub(super) fn calls(
    view: &View,
    row: &Row<GroupFacts>,
    live: &AutoscalingGroup,
    target: &AutoscalingGroup,
) -> (Vec<GroupCall>, Vec<GroupCall>) {
    fn each<T: Clone>(
        row: &Row<GroupFacts>,
        items: Vec<T>,
        size: usize,
        call: impl Fn(String, Vec<T>) -> GroupCall,
    ) -> Vec<GroupCall> {
        items.chunks(size).map(|items| call(row.name.clone(), items.to_vec())).collect()
    }
    let (ten, all) = (SOURCES_PER_CALL, usize::MAX);
    let granularity = view.directive("metricsGranularity").as_str().unwrap_or("1Minute").to_owned();
    let named = |group: &AutoscalingGroup, hook: &InlineHook| {
        group.initial_lifecycle_hook.iter().flatten().find(|it| it.name == hook.name).cloned()
    };
    let put = |hook: InlineHook| {
        let has_target = named(live, &hook).is_some_and(|it| it.settings.notification_target_arn.is_some());
        put_hook(&row.name, &hook.name.unwrap_or_default(), hook.settings, has_target)
    };
    let dropped = live
        .initial_lifecycle_hook
        .iter()
        .flatten()
        .filter(|hook| named(target, hook).is_none())
        .filter_map(|hook| hook.name.clone());
    let pool = target.warm_pool.clone().filter(|_| target.warm_pool != live.warm_pool);

    let before = [
        each(row, missing(&target.suspended_processes, &live.suspended_processes), all, |name, processes| {
            GroupCall::SuspendProcesses { name, processes }
        }),
        missing(&target.initial_lifecycle_hook, &live.initial_lifecycle_hook).into_iter().map(put).collect(),
        each(row, missing(&target.load_balancers, &live.load_balancers), ten, |name, ids| {
            GroupCall::AttachLoadBalancers { name, ids }
        }),
        each(row, missing(&target.target_group_arns, &live.target_group_arns), ten, |name, ids| {
            GroupCall::AttachLoadBalancerTargetGroups { name, ids }
        }),
        each(row, missing(&target.traffic_source, &live.traffic_source), ten, |name, sources| {
            GroupCall::AttachTrafficSources { name, sources }
        }),
    ];
    let after = [
        each(row, detached(live, target), ten, |name, sources| GroupCall::DetachTrafficSources { name, sources }),
        dropped.map(|hook| GroupCall::DeleteLifecycleHook { name: row.name.clone(), hook }).collect(),
        each(row, missing(&target.enabled_metrics, &live.enabled_metrics), all, |name, metrics| {
            GroupCall::EnableMetricsCollection { name, metrics, granularity: granularity.clone() }
        }),
        each(row, missing(&live.enabled_metrics, &target.enabled_metrics), all, |name, metrics| {
            GroupCall::DisableMetricsCollection { name, metrics }
        }),
        pool.map(|pool| GroupCall::PutWarmPool { name: row.name.clone(), pool }).into_iter().collect(),
        each(row, missing(&live.suspended_processes, &target.suspended_processes), all, |name, processes| {
            GroupCall::ResumeProcesses { name, processes }
        }),
    ];
    (before.concat(), after.concat())
}
