//! Replacing a group's instances. All of it is pure, and counts in units.
//!
//! Planning comes here twice. [`steer`] runs before the comparison: it notices new launch settings and orders, and says
//! which settings to enforce. [`advance`] runs once the group has those settings, and gives the roll's next calls.
//!
//! **Guaranteed:** see `docs/rollouts.md`. **Assumed:** a read shows a write within [`SETTLING`].

mod batch;
mod census;
mod course;
mod launch;
mod progress;
mod refresh;
mod sizes;
mod step;
mod warm_pool;

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{
    PausableTime, Reason, RollProgress, RollStage,
    calls::{Call, GroupCall, LaunchSettings},
    facts::GroupFacts,
    ports::Result,
    reads::Row,
};
use drover_spec::{
    Digest, Duration, ManagementPolicy, OnFailure, Rollout, Units,
    kinds::{AutoscalingGroup, autoscaling_group::InstanceRefresh},
};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use self::{
    census::{Census, Standing},
    launch::{Catalog, Recipe, launch_of, live_launch, over},
    progress::measure,
    sizes::Sizes,
};
use crate::{
    kinds::Deed,
    outcome::{Limit, Outcome, Stop, Wait, some_of},
    plan::View,
};

pub(crate) use self::{
    course::steer,
    launch::{FIELDS as LAUNCH_FIELDS, pin},
};

/// For this long, a read that contradicts a write may only be stale.
const SETTLING: SignedDuration = SignedDuration::from_secs(60);

/// For this long after a roll, an outdated instance is one that it missed: launched just before the settings changed.
const AFTERMATH: SignedDuration = SignedDuration::from_mins(3);

/// What a group remembers about its launch settings, and about replacing its instances.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    /// Of the group that all this is about. One that is made again has another.
    arn: String,
    catalog: Catalog,
    wanted: Option<course::Wanted>,
    /// The launch settings that every instance last had, and those before them.
    good: Option<Good>,
    previous: Option<Good>,
    /// Why the wanted settings are held, and the good ones enforced in their place.
    held: Option<String>,
    /// Instances to replace although they aren't outdated. They are spared while the settings are held.
    doomed: BTreeSet<String>,
    /// The desired and maximum size in the spec, to notice an edit by.
    declared: [Option<Units>; 2],
    /// The last order that was carried out.
    obeyed: Option<u64>,
    roll: Option<Roll>,
    /// When the last roll ended, and how it left the sizes.
    ended: Option<(PausableTime, Option<Sizes>)>,
    /// Instances that the last roll left behind or terminated. They ask for no approval.
    excused: BTreeSet<String>,
    /// The warm pool's outdated instances, for the looks that don't read it.
    outdated_pool: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Good {
    launch: LaunchSettings,
    print: Digest,
    readiness: Readiness,
}

/// What an instance must do to count. Going back, the old settings' rules apply: their image may never signal.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Readiness {
    needs_signal: bool,
    timeout: Duration,
}

impl Readiness {
    fn of(rollout: &Rollout) -> Self {
        Self { needs_signal: rollout.wait_for_signals, timeout: rollout.ready_timeout }
    }
}

/// A replacement that is due or under way. It outlasts a change of direction.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Roll {
    /// It has found something to do, and so is worth telling of.
    is_started: bool,
    /// A person asked for it, and perhaps of a spec that had neither `rollout` nor `instanceRefresh`.
    is_ordered: bool,
    uses_defaults: bool,
    standings: BTreeMap<String, Standing>,
    /// The instances that it has terminated, or is about to.
    terminated: BTreeSet<String>,
    /// It has changed direction, so an outdated instance that it hasn't met may be one of its own.
    has_turned: bool,
    sizes: Option<Sizes>,
    /// The capacity that could claim what it needs, as the roll found it. Each batch frees what it takes.
    spare: Option<Units>,
    /// The processes that it suspended, and whether it has asked to resume them.
    suspended: Vec<String>,
    is_resuming: bool,
    refresh: Option<refresh::Sent>,
    leg: step::Leg,
}

/// Who replaces the instances.
enum Method {
    Own(Rollout),
    Refresh(InstanceRefresh),
    Nobody,
}

/// The group as one look found it.
struct Scene<'a> {
    view: &'a View<'a>,
    row: &'a Row<GroupFacts>,
    live: AutoscalingGroup,
    facts: GroupFacts,
}

/// What a roll does next, unless it waits.
enum Step {
    Write(String, Vec<GroupCall>),
    Failed(String),
    Done,
}

fn rolling(message: impl Into<String>) -> Stop {
    Wait { limit: Limit::Endless, ..Wait::new(Reason::Rolling, message) }.into()
}

impl<'a> Scene<'a> {
    fn new(view: &'a View<'a>, row: &'a Row<GroupFacts>) -> Result<Self, Stop> {
        Ok(Self { view, row, live: AutoscalingGroup::deserialize(&row.fields)?, facts: row.facts.clone() })
    }

    fn name(&self) -> String {
        self.row.name.clone()
    }

    /// How much more capacity could claim what its lifecycle steps need, if it were launched so.
    fn spare(&self, launch: &AutoscalingGroup) -> Result<Units, Stop> {
        let lightest = launch.overrides().iter().filter_map(|it| it.weighted_capacity).min().unwrap_or(Units(1));
        let count = crate::lifecycle::spare(self.view, self.live.availability_zones.as_deref().unwrap_or_default())?;
        Ok(Units(count.map_or(u32::MAX, |count| count.saturating_mul(lightest.0))))
    }

    fn command(&self, verb: &str) -> String {
        format!("`drover {verb} {}`", self.view.manifest.key())
    }
}

impl Memory {
    fn method(&self, view: &View) -> Method {
        let refresh = Option::deserialize(view.directive("instanceRefresh")).ok().flatten();
        match (&view.manifest.spec.rollout, refresh) {
            _ if !view.manifest.spec.allows(ManagementPolicy::Update) => Method::Nobody,
            (Some(rollout), _) => Method::Own(rollout.clone()),
            (None, Some(refresh)) => Method::Refresh(refresh),
            (None, None) if self.roll.as_ref().is_some_and(|roll| roll.uses_defaults) => {
                Method::Own(Rollout::default())
            }
            (None, None) => Method::Nobody,
        }
    }

    /// Starts a roll to the settings that are enforced now, or points the present one at them.
    fn begin(&mut self, scene: &Scene) -> &mut Roll {
        let (is_turn, now) = (self.roll.is_some(), scene.view.clock);
        let roll = self.roll.get_or_insert_with(|| {
            // Reads may still show the last roll's surge, and only its own record can tell that from scaling.
            let sizes = self.ended.take().filter(|(end, _)| now < *end + SETTLING).and_then(|(_, sizes)| sizes);
            let standings = scene.facts.instances.iter().map(|it| (it.id.clone(), Standing::Proven)).collect();
            Roll { sizes, standings, ..Roll::default() }
        });
        roll.has_turned |= is_turn;
        roll.refresh.iter_mut().for_each(|sent| sent.is_superseded = true);
        roll.leg = Default::default();
        roll
    }

    /// The instances that the group wouldn't launch under that recipe, or that must go anyway.
    fn outdated(&mut self, scene: &Scene, recipe: &Recipe) -> Result<BTreeSet<String>, Stop> {
        let mut found = BTreeSet::new();
        for instance in scene.facts.instances.iter().filter(|it| it.is_member()) {
            if self.is_doomed(&instance.id) || !self.catalog.is_current(scene.view, recipe, instance)? {
                found.insert(instance.id.clone());
            }
        }
        Ok(found)
    }

    fn is_doomed(&self, id: &str) -> bool {
        self.held.is_none() && self.doomed.contains(id)
    }

    /// Whether every instance has the live settings.
    fn is_uniform(&mut self, scene: &Scene) -> Result<bool, Stop> {
        let recipe = self.catalog.recipe(scene.view, &live_launch(scene)?)?;
        Ok(self.outdated(scene, &recipe)?.is_empty())
    }

    pub fn is_going_back(&self) -> bool {
        self.held.is_some() && self.roll.is_some()
    }

    /// Takes the live settings for good ones.
    fn promote(&mut self, scene: &Scene, readiness: Readiness) -> Result<(), Stop> {
        let launch = live_launch(scene)?;
        let Some(print) = self.catalog.recipe(scene.view, &launch)?.print() else { return Ok(()) };
        match &mut self.good {
            Some(good) if good.print == print => good.launch = launch,
            good => self.previous = good.replace(Good { launch, print, readiness }).or(self.previous.take()),
        }
        Ok(())
    }

    /// Whether `drover rollback` has anywhere to go, given how many instances are outdated.
    pub fn has_way_back(&self, outdated: u64) -> bool {
        self.previous.is_some() || self.good.is_some() && (self.roll.is_some() || outdated > 0)
    }

    /// The processes that are suspended only for the roll.
    pub fn suspended(&self) -> &[String] {
        self.roll.as_ref().map_or(&[], |roll| &roll.suspended)
    }

    /// Lets go of the sizes, for a deletion. Gives the desired and maximum size without the surge.
    pub fn abandon(&mut self) -> Option<[Units; 2]> {
        let roll = self.roll.as_mut()?;
        roll.leg = Default::default();
        roll.sizes.take().map(|sizes| [sizes.base, sizes.max])
    }
}

/// The roll's next calls. `None` means that nothing about the instances is left to do or to ask.
pub(crate) fn advance(
    view: &View,
    spec: &AutoscalingGroup,
    row: &Row<GroupFacts>,
    memory: &mut Memory,
    progress: &mut Option<RollProgress>,
) -> Result<Option<Deed>, Stop> {
    if memory.wanted.is_none() && memory.roll.is_none() || !view.manifest.spec.allows(ManagementPolicy::Update) {
        return Ok(None);
    }
    let (scene, method) = (Scene::new(view, row)?, memory.method(view));
    let live = live_launch(&scene)?;
    let recipe = memory.catalog.recipe(view, &live)?;
    if recipe.print().is_none() && !matches!(method, Method::Nobody) {
        return Err(Stop::wait(Reason::Propagating, "waiting for AWS to show the group's template version"));
    }
    let outdated = memory.outdated(&scene, &recipe)?;
    let unasked = |memory: &Memory, outdated: &BTreeSet<String>| -> Vec<String> {
        let is_replaced = !matches!(method, Method::Nobody);
        outdated
            .iter()
            .chain(&memory.outdated_pool)
            .filter(|id| is_replaced && !memory.excused.contains(*id))
            .cloned()
            .collect()
    };
    let is_aftermath = memory.ended.as_ref().is_some_and(|(end, _)| view.clock < *end + AFTERMATH);
    if memory.roll.is_none() && is_aftermath && !unasked(memory, &outdated).is_empty() {
        memory.begin(&scene);
    }

    if memory.roll.is_some() {
        let is_enforced = memory.held.is_some() || launch::FIELDS.iter().any(|field| view.enforces(field));
        let target = if is_enforced { over(launch_of(spec), &live) } else { live };
        let wanted = memory.catalog.recipe(view, &target)?;
        let goal = refresh::Goal {
            is_set: wanted.print().is_some() && wanted.print() == recipe.print(),
            target,
            wanted,
            recipe,
        };
        if let Some(deed) = proceed(&scene, &method, &goal, memory, progress)? {
            return Ok(Some(deed));
        }
    }

    if let Some(why) = &memory.held {
        let message =
            format!("{why}; the spec's launch settings are held until they change, or {}", scene.command("roll"));
        return Err(Stop::blocked(Reason::RolledBack, message));
    }
    match &unasked(memory, &outdated)[..] {
        [] => Ok(None),
        ids => Err(Stop::blocked(
            Reason::Outdated,
            format!("outdated, though no spec changed: {}; {} replaces them", some_of(ids), scene.command("approve")),
        )),
    }
}

/// One step of the roll that there is, and what follows from its outcome.
fn proceed(
    scene: &Scene,
    method: &Method,
    goal: &refresh::Goal,
    memory: &mut Memory,
    progress: &mut Option<RollProgress>,
) -> Result<Option<Deed>, Stop> {
    let (view, is_back) = (scene.view, memory.held.is_some());
    let rollout = if let Method::Own(rollout) = method { rollout.clone() } else { Rollout::default() };
    let readiness = memory.good.as_ref().filter(|_| is_back).map_or(Readiness::of(&rollout), |good| good.readiness);
    let outdated = memory.outdated(scene, &goal.wanted)?;
    let pool = warm_pool::outdated(scene, &goal.wanted, memory)?;
    let has_doomed = !is_back && !memory.doomed.is_empty();
    let Some(roll) = &mut memory.roll else { return Ok(None) };

    let is_idle = matches!(method, Method::Nobody);
    let fleet = Census { scene, rollout: &rollout, readiness, outdated: &outdated }.take(roll)?;
    let is_own = matches!(method, Method::Own(_)) && roll.refresh.is_none();
    let mut stepper = step::Stepper { scene, rollout: &rollout, readiness, is_back, fleet: &fleet, pool: &pool, roll };
    let step = match if is_own { stepper.step(goal.is_set) } else { stepper.wind_up() } {
        Ok(Step::Done) if !is_own => {
            let errand = refresh::Errand {
                is_back,
                has_outdated: outdated.len() + pool.len() > 0,
                takes_all: has_doomed && roll.is_ordered,
            };
            refresh::step(scene, method, goal, errand, roll)
        }
        step => step,
    };
    let mut tell =
        |roll: &Roll, stage| *progress = roll.is_started.then(|| measure(stage, &fleet, roll.sizes.as_ref()));
    let stage = match &step {
        Err(Stop::With(Outcome::Blocked(Reason::Checkpoint, _))) => RollStage::Checkpoint,
        _ if is_back => RollStage::RollingBack,
        _ => RollStage::Rolling,
    };
    tell(roll, stage);

    let end = match step? {
        Step::Write(what, calls) => return Ok(Some(Deed { what, calls: Call::list(calls) })),
        Step::Done if is_idle => RollStage::Abandoned,
        Step::Done if is_back => RollStage::RolledBack,
        Step::Done => RollStage::Succeeded,
        Step::Failed(why) => {
            let goes_back = if is_own { rollout.on_failure == OnFailure::Rollback } else { roll.leg.wants_way_back };
            if goes_back && !is_back && memory.good.is_some() {
                tell(roll, RollStage::RollingBack);
                memory.begin(scene);
                return Err(rolling(format!("going back, because {}", memory.held.insert(why))));
            } else if is_own {
                tell(roll, RollStage::Paused);
                let (approve, rollback) = (scene.command("approve"), scene.command("rollback"));
                let way = if is_back { "going back failed too" } else { "the roll failed" };
                return Err(Stop::blocked(
                    Reason::RollPaused,
                    format!("{way}: {why}; push new settings, go on with {approve}, or use {rollback}"),
                ));
            }
            tell(roll, RollStage::RolledBack);
            (memory.held, memory.roll) = (Some(why), None);
            return Ok(None);
        }
    };
    tell(roll, end);
    let Roll { sizes, standings, is_started, .. } = memory.roll.take().unwrap_or_default();
    memory.doomed.retain(|_| is_back);
    if !is_idle {
        let is_gone = |id: &String| !scene.facts.instances.iter().any(|it| it.id == *id && it.is_member());
        let gone = standings.into_keys().filter(is_gone);
        memory.excused = outdated.into_iter().chain(pool.into_iter().map(|it| it.id)).chain(gone).collect();
        memory.ended = Some((view.clock, sizes));
    }
    if end == RollStage::Succeeded && is_started {
        memory.promote(scene, readiness)?;
    }
    Ok(None)
}

/// Notes that the group is ready. If every instance has its settings, those are the ones to go back to.
pub(crate) fn settle(view: &View, row: &Row<GroupFacts>, memory: &mut Memory) -> Result<(), Stop> {
    if memory.wanted.is_none() {
        return Ok(());
    }
    let scene = Scene::new(view, row)?;
    if memory.is_uniform(&scene)? {
        memory.promote(&scene, Readiness::of(&view.manifest.spec.rollout.clone().unwrap_or_default()))?;
    }
    Ok(())
}

/// The calls that end a roll at once, for a group that drover lets go of.
pub(crate) fn release(view: &View, row: &Row<GroupFacts>, memory: &Memory) -> Result<Vec<GroupCall>, Stop> {
    let (scene, Some(roll)) = (Scene::new(view, row)?, &memory.roll) else { return Ok(Vec::new()) };
    let mut calls = Vec::from_iter(roll.sizes.as_ref().and_then(|sizes| sizes.restoration(&scene)));
    calls.extend(step::resumption(&scene, roll));
    calls.extend(refresh::cancellation(&scene, roll)?);
    Ok(calls)
}
