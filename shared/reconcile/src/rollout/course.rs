//! Where a group is headed: what starts a roll, what turns it, and which launch settings to enforce meanwhile.

use std::collections::BTreeMap;

use drover_model::{
    IssuedOrder, Order, Reason, Replacement, calls::LaunchSettings, facts::GroupFacts, ports::Result, reads::Row,
};
use drover_spec::{Digest, Rollout, Units, kinds::AutoscalingGroup, tree};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    AFTERMATH, Memory, Method, Readiness, SETTLING, Scene,
    batch::Limits,
    census::is_spared,
    launch::{FIELDS, as_group, impose, launch_of, live_launch, over},
    refresh, warm_pool,
};
use crate::{diff::Overlay, kinds::Course, outcome::Stop, plan::View};

/// What the spec last asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Wanted {
    print: Digest,
    /// Of the launch settings as they were written, for when their version can't be read.
    written: Digest,
    /// The print before, and when it was left.
    former: Option<(Digest, Timestamp)>,
    /// Of each field that triggers a refresh.
    triggers: BTreeMap<String, Digest>,
}

/// May replace the launch settings in `declared`.
pub(crate) fn steer(
    view: &View,
    declared: &mut Value,
    row: Option<&Row<GroupFacts>>,
    memory: &mut Memory,
) -> Result<Course, Stop> {
    let launch = LaunchSettings::deserialize(&*declared)?;
    let written = Digest::of_json(&tree::of(&launch));
    let Some(row) = row else {
        if memory.held.is_some() && memory.is_still_wanted(view, &launch, &written)? {
            memory.good.iter().for_each(|good| impose(&good.launch, declared));
        }
        return Ok(Course::default());
    };
    let scene = Scene::new(view, row)?;
    if std::mem::replace(&mut memory.arn, row.arn.clone()) != row.arn {
        (memory.roll, memory.ended, memory.doomed) = Default::default();
    }
    // An order from before the record was lost has been carried out.
    let order = view
        .orders
        .last
        .filter(|IssuedOrder { id, .. }| memory.obeyed.replace(*id) != Some(*id) && !view.memory.applied.is_null());
    let is_dormant = scene.facts.instances.is_empty() && matches!(memory.method(view), Method::Nobody);
    if is_dormant && order.is_none() && memory.held.is_none() && memory.roll.is_none() {
        *memory = Memory { obeyed: memory.obeyed, ..Memory::default() };
        return Ok(Course { facts: json!({"outdatedInstances": 0}), ..Course::default() });
    }

    if memory.wanted.is_none() && !view.memory.is_unfinished && memory.is_uniform(&scene)? {
        // Nothing says that these instances were ever asked to signal.
        let rollout = view.manifest.spec.rollout.clone().unwrap_or_default();
        memory.promote(&scene, Readiness { needs_signal: false, ..Readiness::of(&rollout) })?;
    }
    let is_unreadable = memory.notice(&scene, declared, &launch, &written)?;
    if let Some(IssuedOrder { order, .. }) = order {
        memory.obey(&scene, order, written)?;
    }
    let is_held = memory.held.is_some() && (!is_unreadable || order.is_some());
    memory.good.iter().filter(|_| is_held).for_each(|good| impose(&good.launch, declared));

    let mut course = memory.look_ahead(&scene, declared, is_unreadable && !is_held)?;
    course.warnings.extend(
        memory.held.iter().filter(|_| is_held).map(|why| format!("its launch settings are held, because {why}")),
    );
    let [desired, max] = ["desiredCapacity", "maxSize"].map(|size| Option::<Units>::deserialize(&declared[size]));
    let before = std::mem::replace(&mut memory.declared, [desired?, max?]);
    if let Some(sizes) = memory.roll.as_mut().and_then(|roll| roll.sizes.as_mut()) {
        // Written at once, a lower size would take the surge away, and AWS would choose what goes with it.
        sizes.declare(before, memory.declared);
        let overlay = |size| Overlay { over_edits: true, ..Overlay::on_drift(size, "the roll sets it until it ends") };
        course.overlays.extend(["desiredCapacity", "maxSize"].map(overlay));
    }
    if memory.ended.take_if(|(end, _)| view.clock > *end + AFTERMATH).is_some() {
        memory
            .excused
            .retain(|id| scene.facts.instances.iter().any(|it| it.id == *id) || memory.outdated_pool.contains(id));
    }
    memory.catalog.prune();
    Ok(course)
}

impl Memory {
    fn is_still_wanted(&mut self, view: &View, launch: &LaunchSettings, written: &Digest) -> Result<bool, Stop> {
        let print = self.catalog.recipe(view, launch)?.print();
        Ok(self.wanted.as_ref().is_some_and(|it| print.map_or(it.written == *written, |print| print == it.print)))
    }

    /// Begins a roll if the spec asks for something new. True if it names a new version that can't be read.
    fn notice(
        &mut self,
        scene: &Scene,
        declared: &Value,
        launch: &LaunchSettings,
        written: &Digest,
    ) -> Result<bool, Stop> {
        let (view, method) = (scene.view, self.method(scene.view));
        let Some(print) = self.catalog.recipe(view, launch)?.print() else {
            // Nothing else would remember that these settings are the group's first, and that the next are new.
            if self.wanted.is_none() && view.memory.is_unfinished && !matches!(method, Method::Nobody) {
                self.begin(scene);
            }
            return Ok(self.wanted.as_ref().is_none_or(|wanted| wanted.written != *written));
        };
        let mut triggers = BTreeMap::new();
        if let Method::Refresh(refresh) = &method {
            let others = refresh.trigger_fields().filter(|field| !FIELDS.contains(&&**field));
            triggers.extend(others.map(|field| (field.clone(), Digest::of_json(&declared[field]))));
        }

        let mut wanted = Wanted { print, written: written.clone(), former: None, triggers };
        let (is_new, is_triggered) = match self.wanted.clone() {
            None => (view.memory.is_unfinished, false),
            Some(old) => {
                let is_back = old
                    .former
                    .as_ref()
                    .is_some_and(|(print, left)| *print == wanted.print && view.now < *left + SETTLING);
                // What an alias means is read afresh each time, and one read can be older than the one before it.
                if is_back && !matches!(method, Method::Nobody) && follows_alias(view) {
                    return Err(Stop::wait(Reason::Propagating, "waiting for AWS to agree on the template's version"));
                }
                let is_new = old.print != wanted.print;
                wanted.former = if is_new { Some((old.print, view.now)) } else { old.former };
                (
                    is_new,
                    wanted.triggers.iter().any(|(field, new)| old.triggers.get(field).is_some_and(|old| old != new)),
                )
            }
        };
        self.wanted = Some(wanted);
        let was_held = is_new && self.held.take().is_some();
        self.doomed.extend(scene.facts.instances.iter().filter(|_| is_triggered).map(|it| it.id.clone()));
        if (is_new || is_triggered && self.held.is_none()) && !matches!(method, Method::Nobody) {
            self.begin(scene).is_started |= was_held;
        }
        Ok(false)
    }

    fn obey(&mut self, scene: &Scene, order: Order, written: Digest) -> Result<(), Stop> {
        match order {
            Order::Approve => match &mut self.roll {
                Some(roll) => roll.leg.approve(),
                None if self.held.is_none() => drop(self.begin(scene)),
                None => {}
            },
            Order::Roll => {
                let is_retry = self.held.take().is_some() || self.roll.as_ref().is_some_and(|roll| roll.is_started);
                let pool = warm_pool::read(scene)?.unwrap_or_default();
                self.doomed
                    .extend(scene.facts.instances.iter().chain(&pool).filter(|_| !is_retry).map(|it| it.id.clone()));
                self.begin_as_ordered(scene);
            }
            Order::Rollback => {
                let live = self.catalog.recipe(scene.view, &live_launch(scene)?)?.print();
                let is_at_rest = self.roll.is_none() && self.held.is_none();
                if is_at_rest && self.good.as_ref().is_none_or(|good| Some(&good.print) == live.as_ref()) {
                    let Some(previous) = self.previous.take() else { return Ok(()) };
                    self.good = Some(previous);
                }
                self.held = Some("it was rolled back on request".into());
                self.wanted.iter_mut().for_each(|wanted| wanted.written = written.clone());
                self.begin_as_ordered(scene);
            }
        }
        Ok(())
    }

    fn begin_as_ordered(&mut self, scene: &Scene) {
        let has_no_method = matches!(self.method(scene.view), Method::Nobody);
        let roll = self.begin(scene);
        (roll.is_ordered, roll.is_started) = (true, true);
        roll.uses_defaults |= has_no_method;
    }

    /// What is outdated now, and what the enforced settings will replace.
    fn look_ahead(&mut self, scene: &Scene, declared: &Value, is_unreadable: bool) -> Result<Course, Stop> {
        let (view, live) = (scene.view, live_launch(scene)?);
        let recipe = self.catalog.recipe(view, &live)?;
        warm_pool::outdated(scene, &recipe, self)?;
        let count = self.outdated(scene, &recipe)?.len() + self.outdated_pool.len();
        let mut course = Course { facts: json!({"outdatedInstances": count}), ..Course::default() };
        for good in [self.good.clone(), self.previous.clone()].into_iter().flatten() {
            self.catalog.recipe(view, &good.launch)?;
        }

        let target = over(launch_of(&AutoscalingGroup::deserialize(declared)?), &live);
        let wanted = self.catalog.recipe(view, &target)?;
        let (outdated, method) = (self.outdated(scene, &wanted)?, self.method(view));
        let is_due = self.roll.is_some() || is_unreadable && self.wanted.is_some();
        let is_ended = |id: &String| self.roll.as_ref().is_some_and(|roll| roll.terminated.contains(id));
        let mut going: Vec<_> =
            scene.facts.instances.iter().filter(|it| outdated.contains(&it.id) && !is_ended(&it.id)).collect();
        if let Some(roll) = self.roll.as_ref().filter(|roll| roll.sizes.is_none()) {
            let goal =
                refresh::Goal { is_set: wanted.print() == recipe.print(), target: target.clone(), wanted, recipe };
            let is_next = matches!(method, Method::Refresh(_)) && !outdated.is_empty();
            course.overlays = refresh::overlays(scene, &goal, is_next, roll)?;
        }
        let batches = match &method {
            Method::Nobody => return Ok(course),
            Method::Refresh(_) => None,
            Method::Own(rollout) => {
                going.retain(|it| !is_spared(it, rollout));
                let (weights, launch) = (going.iter().map(|it| it.units()).collect(), as_group(&target));
                (!going.is_empty()).then(|| self.count_batches(scene, rollout, &launch, weights, is_due)).transpose()?
            }
        };
        going.retain(|it| is_due || !self.excused.contains(&it.id));
        let instances: Vec<_> = going.into_iter().map(|it| it.id.clone()).collect();
        course.replaces =
            (!instances.is_empty()).then_some(Replacement { instances, batches, needs_approval: !is_due });
        Ok(course)
    }

    /// A roll that couldn't move is refused here, before the group gets settings that nothing would replace.
    fn count_batches(
        &self,
        scene: &Scene,
        rollout: &Rollout,
        launch: &AutoscalingGroup,
        weights: Vec<Units>,
        is_due: bool,
    ) -> Result<usize, Stop> {
        let sizes = self.roll.as_ref().and_then(|roll| roll.sizes.as_ref());
        let spare = self.roll.as_ref().and_then(|roll| roll.spare).map_or_else(|| scene.spare(launch), Ok)?;
        let limits =
            Limits::new(rollout, sizes.map_or(scene.live.desired_capacity.unwrap_or_default(), |it| it.base), spare);
        if is_due && self.roll.as_ref().is_none_or(|roll| !roll.is_started) {
            limits.admit(weights.iter().copied())?;
        }
        Ok(limits.batches(weights))
    }
}

fn follows_alias(view: &View) -> bool {
    let is_by_reference =
        |link: &drover_spec::reference::Link| link.reference.target == "LaunchTemplate" && link.version.is_none();
    !view.manifest.links().iter().any(is_by_reference)
}
