//! Planning for a resource that should exist.

use drover_model::{
    Cause, Change, Reason,
    calls::Call,
    ports::Result,
    reads::{By, Row},
};
use drover_spec::{Digest, DriftMode, ManagementPolicy, Rule, TagValue, Tags, tree};
use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Action, Decision, Operation, OperationStep, Planner, Subject, observe::Seen};
use crate::{
    diff::{self, Comparison, Diff, Overlay},
    kinds::{Managed, RowOf},
    outcome::{Outcome, Stop, some_of},
    resolve::{Resolver, Section, unknown},
};

/// A manifest's two sections, resolved, in the form in which they are compared.
pub(super) struct Wanted {
    pub declared: Section,
    pub initial: Section,
}

impl<K: Managed> Planner<'_, K> {
    pub(super) fn converge(&mut self) -> Result<Outcome, Stop> {
        stop_at([&self.placement.wait.clone().map(Outcome::Wait)])?;
        stop_at([&self.find_address()?])?;
        if let Some((former, row)) = self.find_former()? {
            let name = if K::FOUND_BY == By::Name { &row.name } else { &row.id };
            return Err(Stop::immutable(format!(
                "it exists as {name} in {}, and AWS can't rename or move it",
                former.reads.scope
            )));
        }
        let Some(row) = self.find_named()? else {
            return self.create();
        };
        if self.view.manifest.spec.may_write() {
            self.claim(&row)?.require().inspect_err(|_| self.plan.at_provider = Value::Null)?;
        }
        self.remember_identity(Some(&row));
        let seen = self.observe(&row)?;
        self.update(&row, seen)
    }

    /// `current` holds the values that selectors keep.
    pub(super) fn resolve(&mut self, current: &Value) -> Result<Wanted, Stop> {
        let (Subject { manifest, source, targets, .. }, scope) = (self.subject, &self.view.reads.scope);
        let mut resolved = Resolver { manifest, source, scope, targets }.resolve(current);
        let provider = self.placement.provider.as_ref().and_then(|key| targets.get_key_value(key));
        resolved.uses.extend(provider.map(|(key, it)| (key.clone(), it.exports.as_ref().map(Digest::of_json))));
        (self.plan.uses, self.plan.warnings) = (Some(resolved.uses), resolved.warnings);

        let canonical = |mut section: Section| -> Result<Section, Stop> {
            K::follow(&self.view, &mut section.fields)?;
            Ok(Section { fields: K::canonical(&section.fields)?, ..section })
        };
        let (mut declared, initial) = (canonical(resolved.declared)?, canonical(resolved.initial)?);
        for (key, value) in self.placement.default_tags.iter().filter(|_| manifest.spec.may_write()) {
            let path = tree::Path::from("tags").child(key);
            if path.get(&declared.fields).is_null() && path.get(&initial.fields).is_null() {
                path.set(&mut declared.fields, value.text().into());
            }
        }
        Ok(Wanted { declared, initial })
    }

    fn create(&mut self) -> Result<Outcome, Stop> {
        // Without a name, nothing in AWS would refuse a second one. With one, the attempt would displace the record of
        // a call whose reply was lost.
        if K::FOUND_BY == By::Owner
            || K::FOUND_BY == By::Name && self.plan.memory.identity.as_ref().is_some_and(|it| it.id.is_some())
        {
            self.doubt_absence()?;
        }
        self.plan.at_provider = Value::Null;
        self.may_create()?;
        let Wanted { mut declared, initial } = self.resolve(&self.subject.memory.applied)?;
        K::steer(&self.view, &mut declared.fields, None, &mut self.kind_memory()?)?;
        declared.fields = K::canonical(&declared.fields)?;
        let fields = tree::merge(&initial.fields, &declared.fields);
        let cause = if self.plan.memory.applied.is_null() { Cause::Spec } else { Cause::Drift };
        self.plan.action = Action::Create;
        self.plan.changes = self.compare(&fields, &Value::Null, &json!({}), &[]).creation(cause);
        stop_at([&declared.obstacle, &initial.obstacle])?;

        let mut tags = Option::<Tags>::deserialize(&fields["tags"])?.unwrap_or_default();
        if K::FOUND_BY == By::Owner {
            tags.entry("Name".into()).or_insert(TagValue::new(&self.view.name, true));
        }
        tags.extend(self.owner_tags(None));
        let call = K::create(&self.view, K::deserialize(&fields)?, tags)?;
        self.remember_identity(None);
        self.plan.memory.touched.extend(diff::fields(&declared.fields));
        let unknown = unknown(&self.view.manifest.key());
        let known = json!({"id": unknown, "arn": unknown, "name": self.view.name});
        self.plan.forecast = tree::merge(&known, &K::forecast(&call, None));
        Ok(Outcome::Write(vec![call]))
    }

    fn may_create(&self) -> Result<(), Stop> {
        let (manifest, memory) = (self.view.manifest, &self.plan.memory);
        let was_never_seen = |name| K::is_id(name) || memory.identity.as_ref().is_none_or(|known| known.name != name);
        let (reason, why) = if manifest.external_name().is_some_and(was_never_seen) {
            (Reason::NotFound, "an external name adopts, and creates nothing")
        } else if !manifest.spec.allows(ManagementPolicy::Create) {
            (Reason::NotFound, "managementPolicies lacks Create")
        } else if manifest.spec.drift.mode == DriftMode::Report
            && memory.applied_from == Some(self.view.manifest.digest())
        {
            (Reason::Drifted, "it was deleted outside drover, and drift.mode is Report")
        } else {
            return Ok(());
        };
        Err(Stop::blocked(reason, format!("{} is not in {}; {why}", self.view.name, self.view.reads.scope)))
    }

    fn update(
        &mut self,
        row: &RowOf<K>,
        Seen { wanted, spec, live, implied, overlays }: Seen<K>,
    ) -> Result<Outcome, Stop> {
        let Wanted { declared, initial } = wanted;
        stop_at([&declared.obstacle])?;
        let mut soft_obstacle = declared.soft_obstacle;
        let mut enforced = declared.fields.clone();
        // Few create calls take every field, so `initProvider` holds until the new resource first matches it.
        if self.plan.memory.is_unfinished {
            stop_at([&initial.obstacle])?;
            soft_obstacle = soft_obstacle.or(initial.soft_obstacle);
            enforced = tree::merge(&initial.fields, &enforced);
        }
        if !implied.is_null() {
            enforced = K::canonical(&tree::merge(&enforced, &implied))?;
        }

        let overlays = [self.overlays(), overlays].concat();
        let mut diff = self.compare(&enforced, &initial.fields, &live, &overlays);
        let restraints = self.restrain(row, &diff)?;
        if !restraints.is_empty() {
            diff = self.compare(&enforced, &initial.fields, &live, &[overlays, restraints].concat());
        }
        (self.plan.changes, self.plan.left) = (diff.changes.clone(), diff.left.clone());
        let immutable: Vec<_> = diff.paths.iter().filter(|path| K::RULES.covers(path, Rule::Immutable)).collect();
        if !immutable.is_empty() {
            return Err(Stop::immutable(format!("AWS can't change {} in place", some_of(immutable))));
        }
        let mut calls = self.retag(row, &diff)?;
        if diff.paths.iter().any(|path| !path.is_within("tags")) {
            calls.extend(K::update(&self.view, &spec, row, &diff, K::deserialize(&diff.target)?)?);
        }
        if calls.is_empty() {
            // Whatever could be done without the missing target has been.
            stop_at([&soft_obstacle])?;
            self.publish(true)?;
            self.settle(&declared.fields, enforced);
            return self.advance(&spec, row);
        }

        // A change that AWS has refused must not freeze what is under way.
        if self.subject.memory.intent.iter().any(|it| it.accepted.is_none())
            && let Some(calls) = self.next_deed(&spec, row)?.ok().flatten()
        {
            self.plan.changes.clear();
            return Ok(Outcome::Write(calls));
        }
        self.plan.action = Action::Update;
        let edits = diff.paths.iter().zip(&diff.changes).filter(|(_, change)| change.cause == Cause::Spec);
        self.plan.memory.touched.extend(edits.map(|(path, _)| path.clone()));
        for call in &calls {
            self.plan.forecast = tree::merge(&self.plan.forecast, &K::forecast(call, Some(&self.plan.at_provider)));
        }
        Ok(Outcome::Write(calls))
    }

    fn advance(&mut self, spec: &K, row: &RowOf<K>) -> Result<Outcome, Stop> {
        let deed = self.next_deed(spec, row)?;
        self.plan.memory.intent.retain(|_| self.plan.deed.is_some());
        if let Some(calls) = deed.map_err(Stop::At)? {
            return Ok(Outcome::Write(calls));
        }
        let mut memory = self.kind_memory()?;
        let readiness = K::readiness(&self.view, spec, row, &mut memory);
        self.plan.memory.kind = tree::of(&memory);
        readiness.map(|()| Outcome::Settled)
    }

    /// Its calls, if there is one; or else what it waits for.
    fn next_deed(&mut self, spec: &K, row: &RowOf<K>) -> Result<Result<Option<Vec<Call>>, Outcome>, Stop> {
        let mut memory = self.kind_memory()?;
        let step = Stop::split(K::advance(&self.view, spec, row, &mut memory)).map_err(Stop::Unread)?;
        self.plan.memory.kind = tree::of(&memory);
        let OperationStep { decision, progress } = match step {
            Ok(step) => step,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        self.plan.rollout = progress;
        Ok(match decision {
            Decision::Act(Operation { description, calls }) => {
                (self.plan.action, self.plan.deed) = (Action::Update, Some(description));
                Ok(Some(calls))
            }
            Decision::Stop(obstacle) => Err(obstacle),
            Decision::Idle => Ok(None),
        })
    }

    /// An edit that policy withholds has not been applied, and is still an edit when the policy changes.
    fn settle(&mut self, declared: &Value, mut enforced: Value) {
        let (may_update, digest, now) = (self.may_update(), self.view.manifest.digest(), self.subject.now);
        let memory = &mut self.plan.memory;
        if may_update {
            let is_initial =
                |path: &tree::Path| path.get(declared).is_null() && memory.initial.iter().any(|it| it.0 == *path);
            diff::fields(&enforced)
                .into_iter()
                .filter(is_initial)
                .for_each(|path| path.set(&mut enforced, Value::Null));
            // A read may not show yet what was set for a spec that came and went. So a dropped field stays on the list
            // for a while, unless it was both seen to be set and then written.
            let is_recent = memory.written.is_some_and(|time| now < time + SignedDuration::from_mins(5));
            let unsure = &memory.touched ^ &diff::fields(&memory.applied);
            memory.touched = unsure.into_iter().filter(|path| is_recent && path.get(&enforced).is_null()).collect();
            memory.applied = enforced;
        }
        (memory.applied_from, memory.is_unfinished) = (Some(digest), false);
    }

    /// Finishing a creation is part of it.
    fn may_update(&self) -> bool {
        let spec = &self.view.manifest.spec;
        spec.allows(ManagementPolicy::Update) || self.plan.memory.is_unfinished && spec.allows(ManagementPolicy::Create)
    }

    fn overlays(&self) -> Vec<Overlay> {
        let drift = &self.view.manifest.spec.drift;
        let everything = |reason: &str| Overlay { reported: Some(Reason::Drifted), ..Overlay::on_drift("", reason) };
        let ignored = drift.ignore.iter().map(|path| Overlay::on_drift(path, "drift.ignore names it"));
        let withheld =
            (!self.may_update()).then(|| Overlay { over_edits: true, ..everything("managementPolicies lacks Update") });
        let reported = (drift.mode == DriftMode::Report).then(|| everything("drift.mode is Report"));
        ignored.chain(withheld).chain(reported).collect()
    }

    fn compare(&self, declared: &Value, initial: &Value, live: &Value, overlays: &[Overlay]) -> Diff {
        let (applied, touched, spec) = (&self.plan.memory.applied, &self.plan.memory.touched, &self.view.manifest.spec);
        let (clear_tags, is_whole) = (spec.clear_tags, spec.allows(ManagementPolicy::Create) || self.may_update());
        Comparison { rules: K::RULES, declared, initial, applied, touched, live, overlays, clear_tags, is_whole }.diff()
    }

    /// The tag calls. They come first, because the functions' roles may change only what has the owner tag.
    fn retag(&mut self, row: &RowOf<K>, diff: &Diff) -> Result<Vec<Call>, Stop> {
        let claimed = if self.may_update() { self.missing_owner_tags(row) } else { Tags::new() };
        self.plan.changes.extend(claimed.iter().map(|(key, value)| tag_change(row, key, Some(value))));

        let (mut set, mut removed) = (Tags::new(), Vec::new());
        for path in &diff.paths {
            if let [tags, key] = path.segments()
                && tags == "tags"
            {
                match Option::deserialize(path.get(&diff.target))? {
                    Some(value) => drop(set.insert(key.clone(), value)),
                    None => removed.push(key.clone()),
                }
            }
        }
        Ok([K::tag(row, claimed), K::untag(row, removed), K::tag(row, set)].concat())
    }
}

pub(super) fn tag_change<F>(row: &Row<F>, key: &str, after: Option<&TagValue>) -> Change {
    let text = |tag: Option<&TagValue>| tag.map(TagValue::text).into();
    Change { path: format!("tags.{key}"), before: text(row.tags.get(key)), after: text(after), cause: Cause::Spec }
}

fn stop_at<const N: usize>(obstacles: [&Option<Outcome>; N]) -> Result<(), Stop> {
    obstacles.into_iter().flatten().next().map_or(Ok(()), |outcome| Err(Stop::At(outcome.clone())))
}
