//! From a row to fields that can be compared with the spec, and to `atProvider`.

use std::{collections::BTreeMap, mem};

use drover_model::{
    Reason, lag,
    tags::{HOME_TAG, OWNER_TAG},
};
use drover_spec::{
    Rule,
    tree::{self, Path},
};
use serde_json::{Value, json};

use super::{Planner, converge::Desired};
use crate::plan::{DesiredOverrides, Naming, Observation, Overlay, Resource, Revision, RowOf, Stop, compared_paths};

pub(super) struct Observed<K> {
    pub desired: Desired,
    /// `forProvider` over the values that `initProvider`'s fields keep.
    pub spec: K,
    pub live: Value,
    /// See [`Derived::implied`].
    pub implied: Value,
    pub overlays: Vec<Overlay>,
}

/// A kind's observation, with its fields in the form in which they are compared.
struct LiveFields {
    observation: Observation,
    fields: Value,
}

impl<K: Resource> Planner<'_, K> {
    pub(super) fn observe(&mut self, row: &RowOf<K>) -> Result<Observed<K>, Stop> {
        let mut state = self.kind_state()?;
        let applied = self.plan.state.applied.clone();
        let mut desired = self.resolve(&applied)?;
        // What the kind observes depends on the spec, so the kind looks again whenever the spec changes below.
        let mut live = self.live_fields(row, &desired, &state)?;

        // A selector keeps the live value. But an exact kind can't be changed by hand, so there it keeps its last.
        if desired.has_selector() && (applied.is_null() || !K::RULES.is_exact(&Path::default())) {
            let before = desired.declared.fields;
            desired = self.resolve(&self.without_unfinished_lists(&live.fields))?;
            if desired.declared.fields != before {
                live = self.live_fields(row, &desired, &state)?;
            }
        }

        self.add_inherited(&mut desired, &live.fields)?;

        let mut overrides = DesiredOverrides::default();
        if let Some(operations) = self.operations {
            let before = desired.declared.fields.clone();
            overrides = operations.override_desired(&self.cx, &mut desired.declared.fields, Some(row), &mut state)?;
            if desired.declared.fields != before {
                desired.declared.fields = K::canonical(&desired.declared.fields)?;
                live = self.live_fields(row, &desired, &state)?;
            }
        }
        self.plan.state.touched.extend(overrides.edited.into_iter().map(Path::from));
        for path in overrides.reverted.into_iter().map(Path::from) {
            path.set(&mut self.plan.state.applied, path.get(&desired.declared.fields).clone());
            self.plan.state.touched.remove(&path);
        }
        let LiveFields { observation, fields: live } = live;
        self.plan.warnings.extend(overrides.warnings);
        self.plan.replaces = overrides.replaces;
        self.plan.revision = observation.revision;
        self.await_newest_revision()?;

        let spec = K::deserialize(tree::merge(&self.keep_initial_values(&desired, &live), &desired.declared.fields))?;
        let derived = K::update_state(&self.cx, &spec, &K::deserialize(&live)?, row, &mut state)?;
        self.save_kind_state(&state);
        self.plan.warnings.extend(derived.warnings);

        let mut at_provider = Self::at_provider(row, &live, &desired.declared.fields);
        for more in [&observation.at_provider, &overrides.at_provider, &derived.at_provider] {
            at_provider = tree::of(&tree::merge(&at_provider, more));
        }
        for path in observation.unread.iter().copied().map(Path::from) {
            path.set(&mut at_provider, path.get(self.cx.at_provider).clone());
        }
        self.plan.forecast = at_provider.clone();
        self.plan.at_provider = at_provider;
        let overlays = [overrides.overlays, observation.overlays].concat();
        Ok(Observed { desired, spec, live, implied: derived.implied, overlays })
    }

    fn live_fields(&self, row: &RowOf<K>, desired: &Desired, state: &K::State) -> Result<LiveFields, Stop> {
        let spec = desired.merged();
        let observation = K::observe(&self.cx, &K::deserialize(&spec)?, row, state)?;
        let mut tags = row.tags.clone();
        tags.retain(|key, _| key != OWNER_TAG && key != HOME_TAG);
        let mut fields = K::canonical(&tree::merge(&observation.fields, &json!({"tags": tags})))?;

        // An unread field is never drift: it is taken to be as it last was. Status has only the redacted value.
        for path in observation.unread.iter().copied().map(Path::from) {
            let (last, wanted) = (path.get(self.cx.at_provider), path.get(&spec));
            let value = if K::RULES.redact_at(&path, wanted) == *last { wanted } else { last };
            path.set(&mut fields, value.clone());
        }

        // A field that AWS never shows is taken to be as drover last set it.
        let stored = &self.plan.state;
        let last_set = if stored.is_new() { spec } else { tree::merge(&desired.initial.fields, &stored.applied) };
        for (pattern, _) in K::RULES.0.iter().filter(|(_, rule)| *rule == Rule::Unobserved) {
            let path = Path::from(*pattern);
            path.set(&mut fields, path.get(&last_set).clone());
        }
        Ok(LiveFields { observation, fields })
    }

    /// A list that drover is part way through writing is nobody's choice, so no selector should keep it.
    fn without_unfinished_lists(&self, live: &Value) -> Value {
        let mut fields = live.clone();
        for path in self.plan.state.touched.iter().filter(|path| path.get(live).is_array()) {
            path.set(&mut fields, Value::Null);
        }
        fields
    }

    /// One read can be older than the read before it.
    fn await_newest_revision(&mut self) -> Result<(), Stop> {
        let (Some(seen), now) = (self.plan.revision, self.cx.now) else { return Ok(()) };
        match self.plan.state.revision {
            Some(known) if seen == known.number => {}
            Some(Revision { number, write }) if seen < number && write.is_in_doubt(now) => {
                return Err(Stop::wait(Reason::Propagating, format!("waiting for AWS to show version {number}")));
            }
            Some(_) | None => {
                self.plan.state.revision = Some(Revision { number: seen, write: lag::SEEN_RESOURCE.after(now) });
            }
        }
        Ok(())
    }

    /// `initProvider`'s fields, with the values that they had at creation, or else when they were first listed.
    fn keep_initial_values(&mut self, desired: &Desired, live: &Value) -> Value {
        let state = &mut self.plan.state;
        let listed = compared_paths(&desired.initial.fields);
        let before: BTreeMap<_, _> = mem::take(&mut state.initial).into_iter().collect();
        let dropped = before.keys().filter(|path| !listed.contains(path) && K::RULES.is_exact(path));
        state.touched.extend(dropped.cloned());

        let mut fields = json!({});
        for path in listed {
            let value = if state.is_being_created {
                path.get(&desired.initial.fields)
            } else {
                before.get(&path).unwrap_or(path.get(live))
            };
            path.set(&mut fields, value.clone());
            state.initial.push((path, value.clone()));
        }
        fields
    }

    fn at_provider(row: &RowOf<K>, live: &Value, declared: &Value) -> Value {
        let mut shown = K::RULES.redact(live);
        if Self::NAMING != Naming::InGroup {
            let tags = || row.tags.iter().map(|(key, value)| (key.as_str(), value.text()));
            Path::from("tags").set(&mut shown, tags().filter(|(key, _)| !declared["tags"][key].is_null()).collect());
            Path::from("tagsAll").set(&mut shown, tags().collect());
        }
        for (field, value) in [("id", &row.id), ("arn", &row.arn), ("name", &row.name)] {
            if !value.is_empty() {
                Path::from(field).set(&mut shown, value.as_str().into());
            }
        }
        shown
    }
}
