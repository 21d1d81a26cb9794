//! Before the diff: which launch settings the group should have now.

use std::{collections::BTreeSet, mem};

use drover_model::{Order, Reason, calls::LaunchSettings, lag};
use drover_spec::Units;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    ObservedGroup, RollContext, RolloutState,
    forecast::forecast,
    gates::refuse_cycle,
    launch::{apply_over, replace_launch_settings},
    rejected::Rejected,
    sizes::SpecSizes,
    state::EndedRoll,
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
    state.recover_from_tag(group)?;
    let order = take_new_order(state, context);
    if order.is_none() && has_nothing_to_track(state, group) {
        *state =
            RolloutState { last_order: state.last_order, removed_tag: state.removed_tag, ..RolloutState::default() };
        return Ok(DesiredOverrides { at_provider: json!({"outdatedInstances": 0}), ..DesiredOverrides::default() });
    }
    if context.is_thorough {
        refuse_cycle(context)?;
    }
    state.number_known_good();
    state.promote_if_proven(group)?;
    note_rejection(state, context)?;

    let spec_change = notice_spec_change(state, group, declared, &spec)?;
    if let Some(order) = order {
        carry_out_order(state, group, order)?;
        // A rollback covers the settings as they are written now, even if their version can't be read.
        if let (Order::Rollback, Some(last)) = (order, &mut state.last_spec) {
            last.written = spec.written.clone();
        }
    }
    // New settings that can't be read yet must reach the diff even after a rollback: `drover plan` shows them so.
    let tries_unread_spec = spec_change == SpecChange::Unreadable && (state.target == Target::Spec || order.is_none());
    if tries_unread_spec && context.start_gates.is_some() && !context.is_preview && !context.is_being_created {
        return Err(Stop::wait(
            Reason::Propagating,
            "waiting for AWS to show the template version that the gates are to judge",
        ));
    }
    let mut warnings = Vec::new();
    if !tries_unread_spec && let Some(settings) = state.stand_in_for(&spec.settings, context)? {
        warnings.extend(hold_warning(state));
        replace_launch_settings(declared, &settings);
    }

    let mut overrides = forecast(state, group, declared, tries_unread_spec)?;
    if !tries_unread_spec {
        if !context.is_preview {
            state.admit(group, declared)?;
        }
        hold_launch_back(state, context, declared);
        overrides.overlays.extend(state.keep_live_launch());
    }
    overrides.warnings.extend(warnings);
    overrides.overlays.extend(leave_sizes_to_roll(state, declared)?);
    forget_what_has_passed(state, group);
    Ok(overrides)
}

/// [`desired_launch`] while the spec can't be applied. It goes by the spec that was last read, and puts the launch
/// settings in `applied`. It gives them too, if the group lacks them and should get them now.
pub fn desired_launch_alone(
    state: &mut RolloutState,
    group: &ObservedGroup,
    applied: &mut Value,
) -> Result<Option<LaunchSettings>, Stop> {
    let context = group.context;
    forget_roll_of_earlier_group(state, group);
    if state.is_frozen(context) {
        return Ok(None);
    }
    state.recover_from_tag(group)?;
    if let Some(order) = take_new_order(state, context).filter(|_| !context.is_ending) {
        carry_out_order(state, group, order)?;
    }
    let last = state.last_spec.as_ref().and_then(|last| last.launch.clone());
    if state.roll.is_none() || context.is_ending || applied.is_null() && last.is_none() {
        return Ok(None);
    }

    let spec = last.map_or_else(|| LaunchSettings::deserialize(&*applied), Ok)?;
    let settings = state.stand_in_for(&spec, context)?.unwrap_or(spec);
    replace_launch_settings(applied, &settings);
    let waits_for_refresh = !forecast(state, group, applied, false)?.overlays.is_empty();
    state.admit(group, applied)?;
    hold_launch_back(state, context, applied);

    let live = group.live_launch()?;
    let wanted = apply_over(LaunchSettings::deserialize(&*applied)?, &live);
    let [live_print, wanted_print] =
        [state.resolve(context, &live)?.fingerprint(), state.resolve(context, &wanted)?.fingerprint()];
    Ok((!waits_for_refresh
        && state.keep_live_launch().is_empty()
        && wanted_print.is_some()
        && wanted_print != live_print)
        .then_some(wanted))
}

/// At a gate, a scale-out must not spread settings that nobody has approved.
fn hold_launch_back(state: &RolloutState, context: &RollContext, declared: &mut Value) {
    if let Some(good) = state.known_good.as_ref().filter(|_| state.holds_launch_back() && context.enforces_launch) {
        replace_launch_settings(declared, &good.launch);
    }
}

/// After a rollback, notes which of the spec's template data it has taken off the group.
fn note_rejection(state: &mut RolloutState, context: &RollContext) -> Result<(), Stop> {
    let (Target::KnownGood { cause }, Some(good), Some(last)) =
        (state.target.clone(), state.known_good.clone(), state.last_spec.clone())
    else {
        return Ok(());
    };
    let data = &last.data - &state.resolve(context, &good.launch)?.data();
    if !data.is_empty() {
        state.rejected.get_or_insert(Rejected { data: BTreeSet::new(), cause: cause.0 }).data.extend(data);
    }
    Ok(())
}

fn hold_warning(state: &RolloutState) -> Option<String> {
    match (&state.target, &state.rejected) {
        (Target::KnownGood { cause }, _) => Some(format!("its launch settings are held, because {cause}")),
        (Target::Spec, Some(Rejected { cause, .. })) => Some(format!("its template version is held, because {cause}")),
        (Target::Spec, None) => None,
    }
}

/// A group that must be made again gets the known-good settings, if the spec still holds those that were rolled back.
pub fn desired_launch_at_creation(
    state: &mut RolloutState,
    context: &RollContext,
    declared: &mut Value,
) -> Result<(), Stop> {
    let spec = SpecLaunch::of(declared)?;
    if !state.uses_known_good_template() {
        return Ok(());
    }
    note_rejection(state, context)?;
    let mut tried = state.clone();
    if !is_same_as_last_spec(state, context, &spec)? {
        tried.target = Target::Spec;
    }
    if let Some(settings) = tried.stand_in_for(&spec.settings, context)? {
        replace_launch_settings(declared, &settings);
    }
    Ok(())
}

fn forget_roll_of_earlier_group(state: &mut RolloutState, group: &ObservedGroup) {
    if state.group_arn != group.arn {
        state.group_arn = group.arn.into();
        state.roll = None;
        state.last_roll = None;
        state.end_forced_replacement();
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
        && !state.uses_known_good_template()
        && state.roll.is_none()
}

/// While a roll sets the sizes, an edit of them goes to the roll and not to AWS. Written at once, a lower size would
/// take the surge away, and AWS would choose which instances go with it.
fn leave_sizes_to_roll(state: &mut RolloutState, declared: &Value) -> Result<Vec<Overlay>, Stop> {
    let size = |field: &str| Option::<Units>::deserialize(&declared[field]);
    let (min, desired, max) = (size("minSize")?, size("desiredCapacity")?, size("maxSize")?);
    let min_before = mem::replace(&mut state.spec_min_size, min);
    let before = mem::replace(&mut state.spec_sizes, SpecSizes { desired, max });
    let Some(changes) = state.roll.as_mut().and_then(|roll| roll.changes.as_mut()) else { return Ok(Vec::new()) };
    // An edit that raises a size never lowers what a scaler or a person has set.
    let edit =
        |size: Option<Units>, before, present| size.filter(|new| size != before && (size < before || *new > present));
    let present = changes.original;
    changes.take_in_edit(
        edit(min, min_before, present.min),
        SpecSizes { desired: edit(desired, before.desired, present.desired), max: edit(max, before.max, present.max) },
    );
    let overlay = |size| Overlay::even_on_edits(size, "the roll sets it until it ends");
    Ok(["minSize", "desiredCapacity", "maxSize"].map(overlay).into())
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
