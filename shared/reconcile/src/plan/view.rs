//! What a kind may look at.

use drover_model::{
    Orders, PausableTime, Reason, Scope, Settings,
    ports::Result,
    reads::{Detail, Groups, Lookup, Row},
};
use drover_spec::{Fields, Key, Kind, Manifest, kinds::AutoscalingGroup, tree};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Subject;
use crate::{
    kinds::Observation,
    ledger::Memory,
    outcome::Stop,
    resolve::{Target, Targets},
    snapshot::{Reads, Snapshot},
};

#[derive(Clone)]
pub(crate) struct View<'a> {
    pub manifest: &'a Manifest,
    /// As it was before this plan.
    pub memory: &'a Memory,
    pub at_provider: &'a Value,
    pub orders: &'a Orders,
    pub now: Timestamp,
    /// For timers. It stands still during a pause.
    pub clock: PausableTime,
    /// The resource's name in AWS.
    pub name: String,
    pub reads: Reads<'a>,
    pub(super) settings: &'a Settings,
    pub(super) targets: &'a Targets,

    /// False between a resource's turns in a sweep, which then reads only what AWS can list.
    pub thorough: bool,
}

impl<'a> View<'a> {
    pub(super) fn new(subject: Subject<'a>, scope: Scope, snapshot: &'a Snapshot) -> Self {
        let Subject { settings, manifest, memory, at_provider, targets, thorough, now, orders, .. } = subject;
        Self {
            manifest,
            memory,
            at_provider,
            orders,
            now,
            clock: orders.clock(now),
            name: settings.aws_name(manifest),
            reads: snapshot.in_scope(scope),
            settings,
            targets,
            thorough,
        }
    }

    /// Whether the Auto Scaling group of that name is this deployment's.
    pub fn is_own_group(&self, name: &str) -> Result<bool, Stop> {
        let Some(group) = self.reads.row::<Groups>(Lookup::Name(name))? else { return Ok(false) };
        let deployment = group.owner().and_then(|owner| owner.split_once('/')).map(|(deployment, _)| deployment);
        Ok(deployment == Some(&self.settings.deployment) && self.settings.is_home_of(group))
    }

    fn targets_of(&self, kind: &str) -> impl Iterator<Item = &Target> {
        let from = |kind| {
            self.targets
                .range(Key { kind, namespace: None, name: String::new() }..)
                .take_while(move |it| it.0.kind == kind)
        };
        Kind::named(kind).into_iter().flat_map(from).map(|(_, target)| target)
    }

    /// Whether a companion of that kind has, or may have, taken this item of a group for itself.
    pub fn is_claimed(&self, kind: &str, group: &str, item: &str) -> bool {
        self.targets_of(kind)
            .filter_map(|it| it.claim.as_ref())
            .any(|claim| ["*", group].contains(&&*claim.group) && ["*", item].contains(&&*claim.item))
    }

    /// Whether the group of that name is declared, and no longer wanted.
    pub fn is_group_leaving(&self, name: &str) -> bool {
        self.targets_of(AutoscalingGroup::KIND).any(|it| {
            !it.is_wanted
                && it.scope.as_ref().is_some_and(|scope| scope.is_same_place(&self.reads.scope))
                && it.exports.as_ref().is_some_and(|exports| exports["name"] == name)
        })
    }

    /// A top-level field as drover last applied it, or else as it is written.
    pub fn was_set(&self, field: &str) -> Value {
        tree::merge(&self.directive(field), &self.memory.applied[field])
    }

    /// A top-level field as it is written, from either section.
    pub fn directive(&self, field: &str) -> Value {
        tree::merge(&self.manifest.spec.init_provider[field], &self.manifest.spec.for_provider[field])
    }

    /// Whether a top-level field is enforced now, in any spelling.
    pub fn enforces(&self, field: &str) -> bool {
        let spec = &self.manifest.spec;
        let is_written = |name: &str| {
            !spec.for_provider[name].is_null() || self.memory.is_unfinished && !spec.init_provider[name].is_null()
        };
        is_written(field) || self.manifest.kind.rules().spellings(field).any(is_written)
    }

    /// The row with those of these fields that the spec gives a reason to read, at a request each.
    pub fn with_attributes<F, D: Detail<Facts = Option<Value>>>(
        &self,
        row: &Row<F>,
        fields: &[&'static str],
        key: impl Fn(String, &'static str) -> D,
    ) -> Result<Observation, Stop> {
        let mut observation = Observation::of(row);
        let was_set =
            |field: &str| !self.memory.applied[field].is_null() || self.memory.touched.contains(&field.into());
        for field in fields.iter().copied().filter(|field| self.enforces(field) || was_set(field)) {
            match self.thorough.then(|| self.reads.detail(key(row.id.clone(), field))).transpose()? {
                Some(Some(value)) => observation.fields = tree::merge(&observation.fields, &json!({field: value})),
                Some(None) => return Err(Stop::wait(Reason::Propagating, format!("waiting for AWS to show {field}"))),
                None => observation.unread.push(field),
            }
        }
        Ok(observation)
    }
}
