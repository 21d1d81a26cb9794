//! What a group remembers about its launch settings, between rolls and during one.
//!
//! The `rename`s are the names in stored format 1.

use std::collections::BTreeSet;

use drover_model::{
    Generation, Order, PausableTime,
    calls::LaunchSettings,
    facts::{GroupInstance, Membership},
};
use drover_spec::{Key, Rollout, Units, kinds::autoscaling_group::InstanceRefresh, lifecycle::Lifecycle};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    ObservedGroup, RollContext,
    changes::{Changes, LAUNCH, RemovedTag, TERMINATE},
    known_good::KnownGood,
    last_spec::LastSpec,
    launch::ResolvedLaunch,
    rejected::Rejected,
    requirements::RequirementsChange,
    roll::{Origin, Roll},
    sizes::{Sizes, SpecSizes},
    survey::Readiness,
    target::Target,
    versions::VersionCache,
    warm_pool::{OutdatedWarmInstance, PoolStage, pool_stage, read_warm_pool},
};
use crate::plan::{Stop, read_together};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RolloutState {
    /// Tells the group apart from one that is made again under the same name.
    #[serde(rename = "arn")]
    pub(super) group_arn: String,
    #[serde(rename = "catalog")]
    pub(super) versions: VersionCache,
    /// `None` until the spec's launch settings have been read once.
    #[serde(rename = "wanted")]
    pub(super) last_spec: Option<LastSpec>,
    /// The spec's sizes at the last look, to notice an edit by.
    #[serde(rename = "declared")]
    pub(super) spec_sizes: SpecSizes,
    pub(super) spec_min_size: Option<Units>,
    #[serde(rename = "good")]
    pub(super) known_good: Option<KnownGood>,
    /// The known-good settings before those, for `drover rollback` after a roll has succeeded.
    #[serde(rename = "previous")]
    pub(super) previous_good: Option<KnownGood>,
    /// And those before them, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) earlier_good: Vec<KnownGood>,
    pub(super) last_generation: Generation,
    #[serde(rename = "held")]
    pub(super) target: Target,
    pub(super) rejected: Option<Rejected>,
    pub(super) roll: Option<Roll>,
    pub(super) removed_tag: Option<RemovedTag>,
    #[serde(rename = "ended")]
    pub(super) last_roll: Option<EndedRoll>,
    /// The id of the last order that was carried out.
    #[serde(rename = "obeyed")]
    pub(super) last_order: Option<u64>,
    /// The instances that were launched until then are replaced although their settings are current. They stay while the
    /// target is the known-good one.
    pub(super) force_replace_until: Option<Timestamp>,
    /// Format 1 listed those instances instead.
    #[serde(rename = "doomed", skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) force_replace: BTreeSet<String>,
    /// Instances that the last roll left behind. Being outdated, they still ask for no approval.
    #[serde(rename = "excused")]
    pub(super) exempt: BTreeSet<String>,
    /// The warm pool's outdated instances, for the looks that don't read the pool.
    pub(super) outdated_pool: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) requirements_change: Option<RequirementsChange>,
}

/// A roll that has only just ended. Reads may still show what it replaced, or miss what it should have replaced.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "(PausableTime, Value)", into = "(PausableTime, Value)")]
pub(super) struct EndedRoll {
    pub at: PausableTime,
}

// Format 1 has a second item.
impl From<(PausableTime, Value)> for EndedRoll {
    fn from((at, _): (PausableTime, Value)) -> Self {
        Self { at }
    }
}

impl From<EndedRoll> for (PausableTime, Value) {
    fn from(ended: EndedRoll) -> Self {
        (ended.at, Value::Null)
    }
}

/// How the spec wants outdated instances replaced.
pub(super) enum Method {
    Batches(Rollout),
    Refresh(InstanceRefresh),
}

impl RolloutState {
    pub fn is_rolling(&self) -> bool {
        self.roll.is_some()
    }

    /// Whether a roll is taking the group back to its known-good settings.
    pub fn is_rolling_back(&self) -> bool {
        self.target != Target::Spec && self.roll.is_some()
    }

    /// Whether `drover rollback` has anywhere to go.
    pub fn can_roll_back(&self, has_outdated_instances: bool) -> bool {
        self.previous_good.is_some() || self.known_good.is_some() && (self.roll.is_some() || has_outdated_instances)
    }

    /// The processes that are suspended only for the roll.
    pub fn suspended_processes(&self) -> &[String] {
        self.changes().map_or(&[], |changes| &changes.suspended)
    }

    /// Whether a roll is in charge of the group's sizes.
    pub fn sets_sizes(&self) -> bool {
        self.changes().is_some()
    }

    /// The sizes that the roll will end with, if it is in charge of them.
    pub fn sizes_without_surge(&self) -> Option<Sizes> {
        self.changes().map(|changes| changes.original)
    }

    /// Whether the roll has suspended `Launch`, for the moment that it takes to change the sizes.
    pub fn holds_launches(&self) -> bool {
        self.changes().is_some_and(|changes| changes.holds(LAUNCH))
    }

    /// Whether AWS may have yet to launch up to sizes that the roll has set, and is free to trim whatever overshoots them.
    pub fn may_trim_overshoot(&self, group: &ObservedGroup) -> bool {
        let is_exposed = group.capacity() < group.desired_capacity() && !group.is_suspended(TERMINATE);
        self.changes().is_some_and(|changes| is_exposed || changes.may_be_hidden_in(group))
    }

    /// The group's lifecycle, with the `onLaunch` steps that belong to the settings which it launches now.
    pub fn lifecycle_to_run(&self, declared: Option<&Lifecycle>) -> Lifecycle {
        let mut lifecycle = declared.cloned().unwrap_or_default();
        if (self.uses_known_good_template() || self.holds_launch_back())
            && let Some(steps) = self.known_good.as_ref().and_then(|good| good.steps.as_ref())
        {
            lifecycle.on_launch = steps.on_launch.clone();
        }
        lifecycle
    }

    /// The declared resources that a roll could return to.
    pub fn way_back(&self, context: &RollContext) -> BTreeSet<Key> {
        let may_return = self.method(context).is_some() || self.uses_known_good_template();
        self.known_good.iter().filter(|_| may_return).flat_map(|good| good.needs.clone()).collect()
    }

    /// The release that reads only format 1 would lose track of a roll, of a held template and of forced replacements.
    pub fn format(&self) -> u32 {
        let is_held_by_data = self.rejected.is_some() && self.target == Target::Spec;
        if self.roll.is_some() || is_held_by_data || self.force_replace_until.is_some() { 2 } else { 1 }
    }

    pub(super) fn changes(&self) -> Option<&Changes> {
        self.roll.as_ref()?.changes.as_ref()
    }

    /// Whether the spec's settings, or its template version, have been rolled back.
    pub fn uses_known_good_template(&self) -> bool {
        self.target != Target::Spec || self.rejected.is_some()
    }

    /// Whether the group launches the known-good settings while its roll rests at a gate.
    pub fn holds_launch_back(&self) -> bool {
        self.roll.as_ref().is_some_and(Roll::holds_launch_back) && self.known_good.is_some()
    }

    /// The launch settings that the target stands for, if those aren't the spec's own.
    pub(super) fn stand_in_for(
        &mut self,
        spec: &LaunchSettings,
        context: &RollContext,
    ) -> Result<Option<LaunchSettings>, Stop> {
        let Some(good) = &self.known_good else { return Ok(None) };
        match (&self.target, &self.rejected) {
            (Target::KnownGood { .. }, _) => Ok(Some(good.launch.clone())),
            (Target::Spec, Some(rejected)) => {
                rejected.replace_in(spec, &good.launch, &mut self.versions, context.reads).map(Some)
            }
            (Target::Spec, None) => Ok(None),
        }
    }

    /// An order that has yet to be carried out.
    pub(super) fn new_order(&self, context: &RollContext) -> Option<Order> {
        context.order.filter(|issued| self.last_order != Some(issued.id)).map(|issued| issued.order)
    }

    /// Begins a roll towards the present target, or turns the roll that is under way towards it.
    pub(super) fn begin_roll(&mut self, context: &RollContext) -> &mut Roll {
        self.last_roll = None;
        if let Some(roll) = &mut self.roll {
            roll.turn();
        }
        let roll = self.roll.get_or_insert_with(|| Roll::new(context.now));
        // The group may launch the new settings, and the roll may turn again, before any census.
        roll.attempt.needs_signal = Readiness::of(context.rollout).needs_signal;
        roll
    }

    /// Has every one of these instances replaced.
    pub(super) fn force_replacement<'i>(
        &mut self,
        context: &RollContext,
        instances: impl Iterator<Item = &'i GroupInstance>,
    ) -> Result<(), Stop> {
        let launches = read_together(instances.map(|instance| context.reads.launch_time(&instance.id)))?;
        self.force_replace_until = launches.into_iter().flatten().chain(self.force_replace_until).max();
        Ok(())
    }

    pub(super) fn forces_replacement(&self) -> bool {
        self.target == Target::Spec && (self.force_replace_until.is_some() || !self.force_replace.is_empty())
    }

    pub(super) fn end_forced_replacement(&mut self) {
        self.force_replace_until = None;
        self.force_replace.clear();
    }

    /// `None` if outdated instances are to stay.
    pub(super) fn method(&self, context: &RollContext) -> Option<Method> {
        if !context.may_update
            || context.is_ending
            || self.roll.as_ref().is_some_and(|roll| roll.origin == Origin::LostRecord)
        {
            None
        } else if let Some(rollout) = context.rollout {
            Some(Method::Batches(rollout.clone()))
        } else if let Some(refresh) = &context.refresh {
            Some(Method::Refresh(refresh.clone()))
        } else {
            let uses_defaults = self.roll.as_ref().is_some_and(|roll| roll.origin == Origin::OrderWithDefaults);
            uses_defaults.then(|| Method::Batches(Rollout::default()))
        }
    }

    pub(super) fn resolve(&mut self, context: &RollContext, launch: &LaunchSettings) -> Result<ResolvedLaunch, Stop> {
        ResolvedLaunch::new(launch, &mut self.versions, context.reads)
    }

    /// The images that the group launches now.
    pub fn live_images(&mut self, group: &ObservedGroup) -> Result<BTreeSet<String>, Stop> {
        Ok(self.resolve(group.context, &group.live_launch()?)?.images())
    }

    /// The group's members that those settings wouldn't launch, or that must go anyway.
    pub(super) fn outdated_members(
        &mut self,
        group: &ObservedGroup,
        launch: &ResolvedLaunch,
    ) -> Result<BTreeSet<String>, Stop> {
        let members: Vec<_> = group.instances.iter().filter(|instance| instance.is_member()).collect();
        let verdicts = read_together(members.iter().map(|instance| self.is_outdated(group.context, launch, instance)))?;
        Ok(members.iter().zip(verdicts).filter(|(_, is_outdated)| *is_outdated).map(|(it, _)| it.id.clone()).collect())
    }

    /// The warm instances that those settings wouldn't launch. They are remembered for the looks that don't read the pool.
    pub(super) fn outdated_in_pool(
        &mut self,
        group: &ObservedGroup,
        launch: &ResolvedLaunch,
    ) -> Result<Vec<OutdatedWarmInstance>, Stop> {
        let Some(pool) = read_warm_pool(group)? else {
            let unread = |id: &String| OutdatedWarmInstance { id: id.clone(), stage: PoolStage::Terminating };
            return Ok(self.outdated_pool.iter().map(unread).collect());
        };
        let mut outdated = Vec::new();
        for instance in pool.iter().filter(|instance| instance.state.membership() != Membership::Ended) {
            if self.is_outdated(group.context, launch, instance)? {
                outdated.push(OutdatedWarmInstance { id: instance.id.clone(), stage: pool_stage(instance) });
            }
        }
        self.outdated_pool = outdated.iter().map(|instance| instance.id.clone()).collect();
        Ok(outdated)
    }

    fn is_outdated(
        &mut self,
        context: &RollContext,
        launch: &ResolvedLaunch,
        instance: &GroupInstance,
    ) -> Result<bool, Stop> {
        let mut is_forced = self.force_replace.contains(&instance.id);
        if let Some(until) = self.force_replace_until.filter(|_| self.target == Target::Spec) {
            is_forced |= context.reads.launch_time(&instance.id)?.is_some_and(|launched| launched <= until);
        }
        let change = self.requirements_change.as_mut();
        Ok(is_forced && self.target == Target::Spec
            || !launch.would_launch(instance, &mut self.versions, change, context.reads)?)
    }
}
