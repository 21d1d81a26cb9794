//! What begins a roll, or turns one: new launch settings in the spec, and operators' orders.

use std::collections::BTreeMap;

use drover_model::{Order, Reason, calls::LaunchSettings};
use drover_spec::{Digest, tree};
use serde::Deserialize;
use serde_json::Value;

use super::{
    LAUNCH_FIELDS, ObservedGroup, RollContext, RolloutState,
    last_spec::{FormerSpec, LastSpec},
    roll::{Origin, Roll},
    state::Method,
    target::{Failure, Target},
    warm_pool::read_warm_pool,
};
use crate::plan::Stop;

/// The launch settings that the spec gives now.
pub(super) struct SpecLaunch {
    settings: LaunchSettings,
    /// Of the settings as they are written, for when their template version can't be read.
    written: Digest,
}

impl SpecLaunch {
    pub fn of(declared: &Value) -> Result<Self, Stop> {
        let settings = LaunchSettings::deserialize(declared)?;
        Ok(Self { written: Digest::of_json(&tree::of(&settings)), settings })
    }
}

#[derive(PartialEq)]
pub(super) enum SpecChange {
    /// The settings are the same as before, or a roll to them has begun.
    TakenIn,
    /// The settings name a new template version that AWS doesn't show yet.
    Unreadable,
}

pub(super) fn is_same_as_last_spec(
    state: &mut RolloutState,
    context: &RollContext,
    spec: &SpecLaunch,
) -> Result<bool, Stop> {
    let fingerprint = state.resolve(context, &spec.settings)?.fingerprint();
    Ok(state.last_spec.as_ref().is_some_and(|last| match fingerprint {
        Some(fingerprint) => fingerprint == last.fingerprint,
        None => spec.written == last.written,
    }))
}

/// Begins a roll if the spec asks for something new.
pub(super) fn notice_spec_change(
    state: &mut RolloutState,
    group: &ObservedGroup,
    declared: &Value,
    spec: &SpecLaunch,
) -> Result<SpecChange, Stop> {
    let context = group.context;
    let method = state.method(context);
    let Some(fingerprint) = state.resolve(context, &spec.settings)?.fingerprint() else {
        // Nothing else would remember that these settings are the group's first, and that the next ones are new.
        if state.last_spec.is_none() && context.is_being_created && method.is_some() {
            state.begin_roll(group);
        }
        let is_known = state.last_spec.as_ref().is_some_and(|last| last.written == spec.written);
        return Ok(if is_known { SpecChange::TakenIn } else { SpecChange::Unreadable });
    };

    let triggers = trigger_digests(method.as_ref(), declared);
    let mut current = LastSpec { fingerprint, written: spec.written.clone(), former: None, triggers };
    let mut has_new_launch = context.is_being_created;
    let mut has_new_trigger = false;
    if let Some(last) = state.last_spec.clone() {
        if method.is_some() && last.may_be_stale_alias(&current.fingerprint, context) {
            return Err(Stop::wait(Reason::Propagating, "waiting for AWS to agree on the template's version"));
        }
        has_new_launch = last.fingerprint != current.fingerprint;
        has_new_trigger =
            current.triggers.iter().any(|(field, new)| last.triggers.get(field).is_some_and(|old| old != new));
        current.former = if has_new_launch {
            Some(FormerSpec { fingerprint: last.fingerprint, replaced_at: context.now })
        } else {
            last.former
        };
    }
    state.last_spec = Some(current);

    let ends_rollback = has_new_launch && state.target != Target::Spec;
    if has_new_launch {
        state.target = Target::Spec;
    }
    if has_new_trigger {
        state.force_replace.extend(group.instances.iter().map(|it| it.id.clone()));
    }
    if (has_new_launch || has_new_trigger) && state.target == Target::Spec && method.is_some() {
        let roll = state.begin_roll(group);
        // Status says "rolled back" until a roll says otherwise, so this one shows even if it replaces nothing.
        if ends_rollback {
            roll.state.start();
        }
    }
    Ok(SpecChange::TakenIn)
}

fn trigger_digests(method: Option<&Method>, declared: &Value) -> BTreeMap<String, Digest> {
    let Some(Method::Refresh(refresh)) = method else { return BTreeMap::new() };
    let fields = refresh.trigger_fields().filter(|field| !LAUNCH_FIELDS.contains(&field.as_str()));
    fields.map(|field| (field.clone(), Digest::of_json(&declared[field]))).collect()
}

pub(super) fn carry_out_order(
    state: &mut RolloutState,
    group: &ObservedGroup,
    order: Order,
    spec: &SpecLaunch,
) -> Result<(), Stop> {
    match order {
        Order::Approve => {
            if let Some(roll) = &mut state.roll {
                roll.approve();
            } else if state.target == Target::Spec {
                // Instances are outdated though no spec changed.
                state.begin_roll(group);
            }
            Ok(())
        }
        Order::Roll => order_roll(state, group),
        Order::Rollback => order_rollback(state, group, spec),
    }
}

/// Tries the spec's settings again if they were rolled back or are under way, and otherwise replaces every instance.
fn order_roll(state: &mut RolloutState, group: &ObservedGroup) -> Result<(), Stop> {
    let is_retry = state.target != Target::Spec || state.roll.as_ref().is_some_and(Roll::has_started);
    let pool = read_warm_pool(group)?.unwrap_or_default();
    state.target = Target::Spec;
    if !is_retry {
        state.force_replace.extend(group.instances.iter().chain(pool).map(|it| it.id.clone()));
    }
    begin_ordered_roll(state, group);
    Ok(())
}

fn order_rollback(state: &mut RolloutState, group: &ObservedGroup, spec: &SpecLaunch) -> Result<(), Stop> {
    let live = state.resolve(group.context, &group.live_launch()?)?.fingerprint();
    let is_at_rest = state.roll.is_none() && state.target == Target::Spec;
    let runs_known_good = state.known_good.as_ref().is_none_or(|good| Some(&good.fingerprint) == live.as_ref());
    if is_at_rest && runs_known_good {
        let Some(previous) = state.previous_good.take() else { return Ok(()) };
        state.known_good = Some(previous);
    }
    state.target = Target::KnownGood { cause: Failure("it was rolled back on request".into()) };
    // The rollback covers the settings as they are written now, even if their version can't be read.
    if let Some(last) = &mut state.last_spec {
        last.written = spec.written.clone();
    }
    begin_ordered_roll(state, group);
    Ok(())
}

fn begin_ordered_roll(state: &mut RolloutState, group: &ObservedGroup) {
    let origin = if state.method(group.context).is_some() { Origin::Order } else { Origin::OrderWithDefaults };
    let roll = state.begin_roll(group);
    roll.origin = roll.origin.max(origin);
    roll.state.start();
}
