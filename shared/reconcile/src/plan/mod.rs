//! Planning, which is pure: a manifest, what is remembered, a snapshot and the time go in, and a [`Plan`] comes out.
//! A pass, the sweep and `drover plan` all call [`plan`].

mod converge;
mod locate;
mod observe;
mod operation;
mod ownership;
mod publish;
mod remove;
mod restraint;
mod view;

use std::marker::PhantomData;

use drover_model::{
    Change, Declaration, IgnoredChange, Orders, Reason, Replacement, RollProgress, Settings, Source, ports::Result,
    reads::Address,
};
use drover_spec::{Key, Manifest};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::{
    kinds::{self, Managed},
    ledger::{Memory, Record},
    outcome::{Outcome, Stop, hands_off},
    placement::{Placement, place},
    resolve::{Targets, Uses},
    snapshot::{Need, Snapshot},
};

pub(crate) use self::{operation::*, remove::in_use_by, restraint::Restraint, view::View};

/// What is wanted of a resource.
#[derive(Clone, Debug)]
pub(crate) enum Aim {
    Present,
    /// Delete it, once these others no longer use it. Only `state: Absent` asks for that: a manifest that
    /// vanished takes with it only what is its own.
    Deleted {
        users: Vec<Key>,
        is_asked: bool,
    },
    /// Let go of it, and leave it running.
    Orphaned,
    /// Nothing, for now.
    Untouched(Outcome),
}

impl Aim {
    /// For `state: Absent`.
    pub fn leaving(declaration: &Declaration, users: Vec<Key>) -> Self {
        if declaration.manifest.spec.is_paused() {
            Self::Untouched(paused())
        } else if declaration.keeps() {
            Self::Orphaned
        } else {
            Self::Deleted { users, is_asked: true }
        }
    }
}

fn paused() -> Outcome {
    Outcome::Blocked(Reason::ReconcilePaused, "managementPolicies is empty".into())
}

#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub settings: &'a Settings,
    pub manifest: &'a Manifest,
    pub source: &'a Source,
    pub orders: &'a Orders,
    pub aim: &'a Aim,
    /// At least the resources that it may refer to, and a group's companions.
    pub targets: &'a Targets,
    pub memory: &'a Memory,
    /// What was last observed.
    pub at_provider: &'a Value,
    /// Whether to read what AWS can't list, at a request for each resource.
    pub thorough: bool,
    pub now: Timestamp,
}

impl<'a> Subject<'a> {
    pub fn new(
        settings: &'a Settings,
        declaration: &'a Declaration,
        record: &'a Record,
        aim: &'a Aim,
        targets: &'a Targets,
        now: Timestamp,
    ) -> Self {
        let (Declaration { manifest, source, orders, .. }, at_provider) = (declaration, &record.status.at_provider);
        Self {
            settings,
            manifest,
            source,
            orders,
            aim,
            targets,
            memory: &record.memory,
            at_provider,
            thorough: true,
            now,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    None,
    Create,
    Update,
    Delete,
    Blocked,
}

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub action: Action,
    pub changes: Vec<Change>,
    pub left: Vec<IgnoredChange>,
    pub outcome: Outcome,
    pub memory: Memory,
    /// Null if the resource is absent or another's.
    pub at_provider: Value,
    /// What `at_provider` should be once the calls are made, as far as references need it.
    pub forecast: Value,
    /// The newest version seen, for a kind that has versions.
    pub revision: Option<i64>,
    /// Its targets, if planning came as far as resolving them.
    pub uses: Option<Uses>,
    pub warnings: Vec<String>,
    /// What the calls are for, if they aren't for a change of settings.
    pub deed: Option<String>,
    /// How far a roll has come, if planning came as far as one.
    pub rollout: Option<RollProgress>,
    pub replaces: Option<Replacement>,
}

impl Plan {
    pub fn nothing(subject: Subject<'_>) -> Self {
        Self {
            action: Action::None,
            changes: Vec::new(),
            left: Vec::new(),
            outcome: Outcome::Settled,
            memory: subject.memory.clone(),
            at_provider: subject.at_provider.clone(),
            forecast: Value::Null,
            revision: None,
            uses: None,
            warnings: Vec::new(),
            deed: None,
            rollout: None,
            replaces: None,
        }
    }

    pub fn ending(self, outcome: Result<Outcome, Stop>) -> Result<Self, Vec<Need>> {
        Stop::split(outcome).map(|(Ok(outcome) | Err(outcome))| Self { outcome, ..self })
    }
}

pub(crate) fn plan(subject: Subject<'_>, snapshot: &Snapshot) -> Result<Plan, Vec<Need>> {
    match hands_off(&subject.orders, subject.now) {
        Some(paused) => Plan::nothing(subject).ending(Ok(paused)),
        None => (kinds::of(subject.manifest.kind).plan)(subject, snapshot),
    }
}

/// [`plan`], before the kind's type is erased.
pub(crate) fn plan_as<K: Managed>(subject: Subject<'_>, snapshot: &Snapshot) -> Result<Plan, Vec<Need>> {
    let placement = place(subject.settings, subject.manifest, subject.targets);
    let (view, plan) = (View::new(subject, placement.scope.clone(), snapshot), Plan::nothing(subject));
    let mut planner = Planner::<K> { subject, placement, view, address: None, plan, kind: PhantomData };
    let spec = &subject.manifest.spec;
    let outcome = match subject.aim {
        Aim::Untouched(outcome) => Ok(outcome.clone()),
        Aim::Present if spec.is_paused() => Ok(paused()),
        Aim::Present => planner.converge(),
        Aim::Deleted { users, is_asked } => planner.delete(users, *is_asked),
        Aim::Orphaned => planner.orphan(),
    };
    planner.plan.ending(outcome)
}

struct Planner<'a, K> {
    subject: Subject<'a>,
    placement: Placement,
    view: View<'a>,
    /// A companion's, once it is known.
    address: Option<Address>,
    plan: Plan,
    kind: PhantomData<K>,
}
