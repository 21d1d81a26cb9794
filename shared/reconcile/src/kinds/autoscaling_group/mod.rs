//! Auto Scaling groups.

mod attached;

mod deletion;

mod readiness;
mod roll_inputs;
mod scale_in;
mod scalers;
mod templates;

use std::collections::BTreeSet;

use drover_model::{
    Reason,
    calls::{Call, GroupCall},
    facts::GroupFacts,
    ports::Result,
    reads::{Address, By, Groups, Hooks, Lookup, Row},
};
use drover_spec::{Fields, Kind, Tags, Units, kinds::AutoscalingGroup, lifecycle::Lifecycle, tree};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::roll_inputs::roll_context;
use super::{Managed, Observation};
use crate::{
    diff::Diff,
    lifecycle::hooks,
    outcome::Stop,
    plan::{DesiredOverrides, OperationStep, View},
    rollout::{self, ObservedGroup, RolloutState, pin_versions},
};

pub(super) use self::attached::put_hook;

pub(crate) use self::scalers::scaler_of;

const TAGS_PER_CALL: usize = 25;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    /// The minimum, desired and maximum size from before a drain, in case the manifest comes back.
    drained: Option<[Units; 3]>,
    /// The hooks that are there because the spec said so.
    pub hooks: BTreeSet<String>,
    /// As last declared.
    pub lifecycle: Option<Lifecycle>,
    /// drover created it, and it has never been ready.
    is_starting: bool,
    pub rollout: RolloutState,
}

impl Memory {
    /// From what a record holds for its kind, if that is a group.
    pub fn of(kind: Kind, stored: &Value) -> Option<Self> {
        (kind.name() == AutoscalingGroup::KIND).then(|| Self::deserialize(stored).unwrap_or_default())
    }
}

impl Managed for AutoscalingGroup {
    type Listing = Groups;
    const FOUND_BY: By = By::Name;
    type Memory = Memory;

    fn parts(&self, name: &str) -> Vec<(&'static str, Address)> {
        attached::parts(self, name)
    }

    /// An alias would let the group launch what no roll has tried.
    fn follow(view: &View, fields: &mut Value) -> Result<(), Stop> {
        let is_rolled = view.manifest.spec.rollout.is_some() || !view.directive("instanceRefresh").is_null();
        if is_rolled { pin_versions(view, fields) } else { Ok(()) }
    }

    fn steer(
        view: &View,
        declared: &mut Value,
        row: Option<&Row<GroupFacts>>,
        memory: &mut Memory,
    ) -> Result<DesiredOverrides, Stop> {
        hooks::declare(view.manifest, declared, row.is_none())?;
        memory.lifecycle = view.manifest.spec.lifecycle.clone();
        let context = roll_context(view);
        match row {
            Some(row) => rollout::desired_launch(&mut memory.rollout, &ObservedGroup::new(&context, row)?, declared),
            None => rollout::desired_launch_at_creation(&mut memory.rollout, &context, declared)
                .map(|()| DesiredOverrides::default()),
        }
    }

    fn observe(view: &View, declared: &Self, row: &Row<GroupFacts>, memory: &Memory) -> Result<Observation, Stop> {
        let facts = row.facts.clone();
        if facts.is_deleting {
            return Err(Stop::wait(Reason::Deleting, "AWS is deleting the group; it will be created again"));
        }
        let mut live = Self::deserialize(&row.fields)?;
        let unread = attached::observe(view, declared, row, memory, &mut live)?;
        let mut overlays = [scalers::overlays(view, declared, &live, row)?, attached::tag_overlays(view, row)].concat();
        let (declared, mut fields) = (tree::of(declared), tree::of(&live));
        templates::name_alike(&declared, &mut fields);
        overlays.extend(templates::same_version(view, &declared, &fields)?);
        let facts = json!({"readyCapacity": facts.serving_units(|_| true), "instanceCount": facts.instances.len()});
        Ok(Observation { overlays, fields, facts, unread, ..Observation::default() })
    }

    fn remember(
        view: &View,
        spec: &Self,
        live: &Self,
        _: &Row<GroupFacts>,
        memory: &mut Memory,
    ) -> Result<Value, Stop> {
        let names = |it: &Self| {
            it.initial_lifecycle_hook.iter().flatten().filter_map(|hook| hook.name.clone()).collect::<Vec<_>>()
        };
        memory.hooks = [names(spec), names(live)].concat().into_iter().collect();
        memory.drained.take_if(|_| live.max_size != Some(Units(0)));
        memory.is_starting |= view.memory.is_unfinished;
        Ok(Value::Null)
    }

    fn implied(view: &View, spec: &Self, at_provider: &Value, memory: &Memory) -> Value {
        let mut implied = Self::default();
        if let Some([min, desired, max]) = memory.drained {
            let size =
                |field, declared: Option<Units>, before| declared.filter(|_| view.enforces(field)).unwrap_or(before);
            let max = size("maxSize", spec.max_size, max);
            let min = size("minSize", spec.min_size, min.min(max));
            let desired = size("desiredCapacity", spec.desired_capacity, desired.min(max).max(min));
            (implied.min_size, implied.desired_capacity, implied.max_size) = (Some(min), Some(desired), Some(max));
        }
        // AWS's usual strategy is refused beside instance requirements.
        let distribution = spec.mixed_instances_policy.as_ref().and_then(|it| it.instances_distribution.as_ref());
        if spec.overrides().iter().any(|it| it.instance_requirements.is_some())
            && distribution.is_none_or(|it| it.on_demand_allocation_strategy.is_none())
            && view.enforces("mixedInstancesPolicy")
        {
            let policy = implied.mixed_instances_policy.insert(Default::default());
            policy.instances_distribution.insert(Default::default()).on_demand_allocation_strategy =
                Some("lowest-price".into());
        }
        // The role has a default too, but that depends on the account.
        if let [_, partition, _, _, account, ..] =
            at_provider["arn"].as_str().unwrap_or_default().split(':').collect::<Vec<_>>()[..]
        {
            let default = format!(
                "arn:{partition}:iam::{account}:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling"
            );
            let was_another = view.memory.applied["serviceLinkedRoleArn"].as_str().is_some_and(|role| role != default);
            implied.service_linked_role_arn =
                (was_another && spec.service_linked_role_arn.is_none()).then_some(default);
        }
        Some(tree::of(&implied)).filter(|it| *it != json!({})).unwrap_or_default()
    }

    fn terminating(row: &Row<GroupFacts>, diff: &Diff) -> Result<Vec<&'static str>, Stop> {
        scale_in::fields(row, diff)
    }

    fn create(view: &View, mut spec: Self, tags: Tags) -> Result<Call, Stop> {
        attached::trim_for_creation(&mut spec);
        // These are how an update clears a setting, and a creation doesn't take them.
        spec.default_instance_warmup.take_if(|seconds| *seconds < 0);
        spec.placement_group.take_if(|group| group.is_empty());
        spec.instance_maintenance_policy.take_if(|policy| policy.min_healthy_percentage == Some(-1));
        Ok(GroupCall::CreateAutoScalingGroup { name: view.name.clone(), fields: Box::new(spec), tags }.into())
    }

    fn update(view: &View, spec: &Self, row: &Row<GroupFacts>, diff: &Diff, target: Self) -> Result<Vec<Call>, Stop> {
        let (facts, live) = (row.facts.clone(), Self::deserialize(&diff.live)?);
        let (before, after) = attached::calls(view, row, &live, &target);
        // The way back goes first and alone, so that no edit which AWS refuses can block it.
        let is_launch = |path: &tree::Path| rollout::LAUNCH_FIELDS.iter().any(|field| path.is_within(field));
        if diff.paths.iter().any(is_launch)
            && Memory::of(view.manifest.kind, &view.memory.kind).is_some_and(|it| it.rollout.is_rolling_back())
        {
            let paths = diff.paths.iter().filter(|path| is_launch(path)).cloned().collect();
            return Ok(Call::list(settings(spec, row, &Diff { paths, ..Diff::default() }, &target, &facts)?));
        }
        let mut calls: Vec<_> =
            before.into_iter().chain(settings(spec, row, diff, &target, &facts)?).chain(after).collect();
        // Weights and a pool exclude each other, so while an old pool goes, neither weights nor a new pool can come.
        if facts.is_deleting_pool || live.warm_pool.is_some() && target.warm_pool.is_none() {
            calls.retain(|call| match call {
                GroupCall::UpdateAutoScalingGroup { fields, .. } => fields.mixed_instances_policy.is_none(),
                other => !matches!(other, GroupCall::PutWarmPool { .. }),
            });
            calls.extend(deletion::of_pool(view, row)?);
            if calls.is_empty() {
                return Err(Stop::wait(Reason::Deleting, deletion::POOL_IS_GOING));
            }
        }
        // A hook that must stay a while holds no other call back.
        if let [GroupCall::DeleteLifecycleHook { hook, .. }] = &calls[..] {
            hooks::await_launches(row, hook)?;
        } else {
            calls.retain(|call| !matches!(call, GroupCall::DeleteLifecycleHook { hook, .. } if hooks::await_launches(row, hook).is_err()));
        }
        Ok(Call::list(calls))
    }

    fn advance(view: &View, spec: &Self, row: &Row<GroupFacts>, memory: &mut Memory) -> Result<OperationStep, Stop> {
        let step = rollout::next_step(&mut memory.rollout, &ObservedGroup::new(&roll_context(view), row)?, spec)?;
        // The roll has held its instances to the same standard.
        memory.is_starting &= step.progress.is_none();
        Ok(step)
    }

    fn readiness(view: &View, spec: &Self, row: &Row<GroupFacts>, memory: &mut Memory) -> Result<(), Stop> {
        readiness::await_ready(view, spec, row, memory.is_starting)?;
        memory.is_starting = false;
        rollout::record_ready(&mut memory.rollout, &ObservedGroup::new(&roll_context(view), row)?)
    }

    fn release(view: &View, row: &Row<GroupFacts>, memory: &Memory) -> Result<Vec<Call>, Stop> {
        let mut calls = rollout::abort(&memory.rollout, &ObservedGroup::new(&roll_context(view), row)?)?;
        let may_have_hooks =
            view.manifest.spec.lifecycle.is_some() || memory.hooks.iter().any(|name| hooks::is_own(name));
        for hook in if may_have_hooks { view.reads.rows::<Hooks>(Lookup::Parent(&row.name))? } else { Vec::new() } {
            if hooks::is_own(&hook.name) {
                hooks::await_launches(row, &hook.name)?;
                calls.push(GroupCall::DeleteLifecycleHook { name: row.name.clone(), hook: hook.name.clone() });
            }
        }
        Ok(Call::list(calls))
    }

    fn delete(view: &View, row: &Row<GroupFacts>, memory: &mut Memory) -> Result<Vec<Call>, Stop> {
        deletion::next(view, row, memory).map(Call::list)
    }

    fn tag(row: &Row<GroupFacts>, tags: Tags) -> Vec<Call> {
        let call =
            |tags: &[_]| GroupCall::CreateOrUpdateTags { name: row.name.clone(), tags: tags.iter().cloned().collect() };
        Call::list(Vec::from_iter(tags).chunks(TAGS_PER_CALL).map(call))
    }

    fn untag(row: &Row<GroupFacts>, keys: Vec<String>) -> Vec<Call> {
        Call::list(
            keys.chunks(TAGS_PER_CALL)
                .map(|keys| GroupCall::DeleteTags { name: row.name.clone(), keys: keys.to_vec() }),
        )
    }
}

/// The update call, with only what changed: above all, with no stale `DesiredCapacity`.
fn settings(
    spec: &AutoscalingGroup,
    row: &Row<GroupFacts>,
    diff: &Diff,
    target: &AutoscalingGroup,
    facts: &GroupFacts,
) -> Result<Option<GroupCall>, Stop> {
    let resends_overrides = diff.touches("mixedInstancesPolicy") && target.mixed_instances_policy.is_some();
    if resends_overrides
        && facts.has_unsupported_overrides
        && spec.mixed_template().is_none_or(|it| it.overrides.is_none())
    {
        return Err(Stop::blocked(
            Reason::Immutable,
            "an update would drop settings of the group's overrides; declare `override`",
        ));
    }
    let desired = target.desired_capacity.filter(|_| diff.touches("desiredCapacity"));
    let crosses_a_bound = ![target.min_size, desired, target.max_size].iter().flatten().is_sorted();
    let mut target = tree::of(target);
    templates::name_once(&tree::of(spec), diff, &mut target);
    let is_sent = |field: &String| field != "tags" && !attached::FIELDS.contains(&&**field) && diff.touches(field);
    let changed: Value = target
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(field, _)| is_sent(field))
        .map(|(field, value)| (field, value.clone()))
        .collect();
    let mut fields = AutoscalingGroup::deserialize(changed)?;
    // A schedule has moved a bound past the edited size, and AWS would refuse the one without the other.
    if crosses_a_bound {
        (fields.min_size, fields.max_size) = (spec.min_size, spec.max_size);
    }
    if let Some(distribution) = fields.mixed_instances_policy.as_mut().and_then(|it| it.instances_distribution.as_mut())
    {
        let has_pools = distribution.spot_allocation_strategy.as_deref().is_none_or(|it| it == "lowest-price");
        distribution.spot_instance_pools.take_if(|_| !has_pools);
    }
    Ok((fields != AutoscalingGroup::default())
        .then(|| GroupCall::UpdateAutoScalingGroup { name: row.name.clone(), fields: fields.into() }))
}
