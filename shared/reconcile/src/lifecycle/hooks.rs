//! drover's own two hooks. They join the group's inline hooks, and so are in its create call.

use drover_model::{
    Reason,
    facts::{GroupFacts, LifecycleState},
    ports::Result,
    reads::Row,
};
use drover_spec::{
    Manifest,
    kinds::{AutoscalingGroup, autoscaling_group::InlineHook, lifecycle_hook::HookSettings},
    lifecycle::{LAUNCH_HOOK, Lifecycle, TERMINATE_HOOK, Trigger, Verdict},
    tree,
};
use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::Value;

use crate::outcome::{Limit, Stop, Wait, some_of};

/// Long enough for two sweeps to make up for a lost event.
const HEARTBEAT_TIMEOUT: SignedDuration = SignedDuration::from_mins(15);
pub(super) const HEARTBEAT: SignedDuration = SignedDuration::from_mins(4);

pub(crate) fn is_own(name: &str) -> bool {
    [LAUNCH_HOOK, TERMINATE_HOOK].contains(&name)
}

/// A manifest that only asks for deletion needn't repeat the steps that the drain is to run.
pub(super) fn lifecycle(is_wanted: bool, manifest: &Manifest, last: &Option<Lifecycle>) -> Lifecycle {
    manifest.spec.lifecycle.clone().or(last.clone().filter(|_| !is_wanted)).unwrap_or_default()
}

pub(super) fn wanted(manifest: &Manifest, lifecycle: &Lifecycle) -> Vec<InlineHook> {
    let spec = &manifest.spec;
    let reuses = [&spec.for_provider, &spec.init_provider]
        .iter()
        .any(|it| it["warmPool"]["instanceReusePolicy"]["reuseOnScaleIn"] == true);
    let has_signals = spec.rollout.as_ref().is_some_and(|it| it.wait_for_signals)
        || lifecycle.procedures().flat_map(|(_, it)| &it.steps).any(|step| step.wait_for_signal.is_some());
    let hook = |(name, transition): (&str, &str)| {
        let own: Vec<_> = lifecycle.procedures().filter(|(trigger, _)| trigger.hook() == name).collect();
        // Only a hook gives drover the moment in which to clear the signals of an instance that returns to the pool.
        let clears_signals = name == Trigger::Return.hook() && reuses && has_signals;
        let verdict =
            own.first().map(|(trigger, it)| it.on_failure(*trigger)).or(clears_signals.then_some(Verdict::Continue))?;
        // AWS ends an action after a hundred heartbeat timeouts, whatever happens.
        let heartbeat = own.iter().map(|(_, it)| it.timeout().get() / 90).fold(HEARTBEAT_TIMEOUT, Ord::max);
        let settings = HookSettings {
            lifecycle_transition: Some(format!("autoscaling:EC2_INSTANCE_{transition}")),
            default_result: Some(verdict.result().into()),
            heartbeat_timeout: Some(heartbeat.as_secs() as i32),
            ..HookSettings::default()
        };
        Some(InlineHook { name: Some(name.into()), settings })
    };
    [(LAUNCH_HOOK, "LAUNCHING"), (TERMINATE_HOOK, "TERMINATING")]
        .into_iter()
        .filter_map(hook)
        .filter(|_| spec.may_write())
        .collect()
}

/// Adds the hooks to the declared ones. A creation takes those of `initProvider` along, which they would hide.
pub(crate) fn declare(manifest: &Manifest, declared: &mut Value, is_creation: bool) -> Result<(), Stop> {
    let own = wanted(manifest, &manifest.spec.lifecycle.clone().unwrap_or_default());
    if !own.is_empty() {
        let path = tree::Path::from("initialLifecycleHook");
        let initial = Option::deserialize(path.get(&manifest.spec.init_provider))?.filter(|_| is_creation);
        let others = AutoscalingGroup::deserialize(&*declared)?.initial_lifecycle_hook.or(initial).unwrap_or_default();
        path.set(declared, tree::of(&[others, own].concat()));
    }
    Ok(())
}

/// Deleting a hook abandons the launches that wait in it, so those end first.
pub(crate) fn await_launches(row: &Row<GroupFacts>, hook: &str) -> Result<(), Stop> {
    let instances = &row.facts.instances;
    match some_of(
        instances.iter().filter(|it| hook == LAUNCH_HOOK && it.state == LifecycleState::PendingWait).map(|it| &it.id),
    )
    .as_str()
    {
        "" => Ok(()),
        ids => {
            let message = format!("waiting for {ids} to leave the hook {hook}, before removing it");
            Err(Wait { limit: Limit::Endless, ..Wait::new(Reason::Pending, message) }.into())
        }
    }
}
