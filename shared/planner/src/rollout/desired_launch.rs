//! Before the diff: which launch settings the group should have now.

use std::collections::BTreeSet;

use drover_model::{Order, lag};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    ObservedGroup, RollContext, RolloutState, SpecSizes,
    forecast::forecast,
    launch::replace_launch_settings,
    state::EndedRoll,
    survey::Readiness,
    target::Target,
    triggers::{SpecChange, SpecLaunch, carry_out_order, is_same_as_last_spec, notice_spec_change},
};
use crate::plan::{DesiredOverrides, Overlay, Stop};

/// Takes in the spec and any new order, and may replace the launch settings in `declared` by the known-good ones.
pub fn desired_launch(
    state: &mut RolloutState,
    group: &ObservedGroup,
    declared: &mut Value,
) -> Result<DesiredOverrides, Stop> {
    let context = group.context;
    let spec = SpecLaunch::of(declared)?;
    forget_roll_of_earlier_group(state, group);
    let order = take_new_order(state, context);
    if order.is_none() && has_nothing_to_track(state, group) {
        *state = RolloutState { last_order: state.last_order, ..RolloutState::default() };
        return Ok(DesiredOverrides { at_provider: json!({"outdatedInstances": 0}), ..DesiredOverrides::default() });
    }
    if state.last_spec.is_none() && !context.is_being_created {
        // Nothing says that the instances of an adopted group were ever asked to signal.
        state.promote_if_uniform(group, Readiness { needs_signal: false, ..Readiness::of(context.rollout) })?;
    }

    let spec_change = notice_spec_change(state, group, declared, &spec)?;
    if let Some(order) = order {
        carry_out_order(state, group, order, &spec)?;
    }

    // New settings that can't be read yet must reach the diff even after a rollback: `drover plan` shows them so.
    let tries_unread_spec = spec_change == SpecChange::Unreadable && (state.target == Target::Spec || order.is_none());
    let mut warnings = Vec::new();
    if let Target::KnownGood { cause } = &state.target
        && !tries_unread_spec
    {
        warnings.push(format!("its launch settings are held, because {cause}"));
        impose_known_good(state, declared);
    }

    let mut overrides = forecast(state, group, declared, tries_unread_spec)?;
    overrides.warnings = warnings;
    overrides.overlays.extend(leave_sizes_to_roll(state, declared)?);
    forget_what_has_passed(state, group);
    Ok(overrides)
}

/// A group that must be made again gets the known-good settings, if the spec still holds those that were rolled back.
pub fn desired_launch_at_creation(
    state: &mut RolloutState,
    context: &RollContext,
    declared: &mut Value,
) -> Result<(), Stop> {
    let spec = SpecLaunch::of(declared)?;
    if state.target != Target::Spec && is_same_as_last_spec(state, context, &spec)? {
        impose_known_good(state, declared);
    }
    Ok(())
}

fn impose_known_good(state: &RolloutState, declared: &mut Value) {
    if let Some(good) = &state.known_good {
        replace_launch_settings(declared, &good.launch);
    }
}

fn forget_roll_of_earlier_group(state: &mut RolloutState, group: &ObservedGroup) {
    if state.group_arn != group.arn {
        state.group_arn = group.arn.into();
        state.roll = None;
        state.last_roll = None;
        state.force_replace.clear();
    }
}

fn take_new_order(state: &mut RolloutState, context: &RollContext) -> Option<Order> {
    let issued = context.order.filter(|issued| state.last_order != Some(issued.id))?;
    state.last_order = Some(issued.id);
    // If the record was lost, the order dates from before that, and has been carried out.
    context.has_applied_spec.then_some(issued.order)
}

/// An empty group that is never rolled costs no read of its template.
fn has_nothing_to_track(state: &RolloutState, group: &ObservedGroup) -> bool {
    group.instances.is_empty()
        && state.method(group.context).is_none()
        && state.target == Target::Spec
        && state.roll.is_none()
}

/// While a roll sets the sizes, an edit of them goes to the roll and not to AWS. Written at once, a lower size would
/// take the surge away, and AWS would choose which instances go with it.
fn leave_sizes_to_roll(state: &mut RolloutState, declared: &Value) -> Result<Vec<Overlay>, Stop> {
    let before = state.spec_sizes;
    state.spec_sizes = SpecSizes {
        desired: Option::deserialize(&declared["desiredCapacity"])?,
        max: Option::deserialize(&declared["maxSize"])?,
    };
    let Some(sizes) = state.roll.as_mut().and_then(|roll| roll.batches_mut()?.sizes.as_mut()) else {
        return Ok(Vec::new());
    };
    sizes.take_in_edit(before, state.spec_sizes);
    let overlay = |size| Overlay::even_on_edits(size, "the roll sets it until it ends");
    Ok(["desiredCapacity", "maxSize"].map(overlay).into())
}

/// Keeps the stored state small.
fn forget_what_has_passed(state: &mut RolloutState, group: &ObservedGroup) {
    let is_long_over = |ended: &EndedRoll| group.context.clock > lag::LATE_LAUNCH.after(ended.at).until();
    if state.last_roll.as_ref().is_some_and(is_long_over) {
        state.last_roll = None;
        let present: BTreeSet<_> = group.instances.iter().map(|it| &it.id).chain(&state.outdated_pool).collect();
        state.exempt.retain(|id| present.contains(id));
    }
    state.versions.forget_unused();
}
