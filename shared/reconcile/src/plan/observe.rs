//! From a row to fields that can be compared, and to `atProvider`.

use drover_model::{
    Reason,
    ports::Result,
    reads::By,
    tags::{HOME_TAG, OWNER_TAG},
};
use drover_spec::{
    Rule,
    tree::{self, Path},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Planner, converge::Wanted, locate::DOUBT_ONCE_SEEN};
use crate::{
    diff::{self, Overlay},
    kinds::{Managed, Observation, RowOf},
    outcome::Stop,
};

pub(super) struct Seen<K> {
    pub wanted: Wanted,
    /// `forProvider` over `initProvider`.
    pub spec: K,
    pub live: Value,
    pub implied: Value,
    pub overlays: Vec<Overlay>,
}

impl<K: Managed> Planner<'_, K> {
    pub(super) fn observe(&mut self, row: &RowOf<K>) -> Result<Seen<K>, Stop> {
        let mut memory = self.kind_memory()?;
        let applied = self.plan.memory.applied.clone();
        let mut wanted = self.resolve(&applied)?;
        let (mut observation, mut live) = self.look(row, &wanted, &memory)?;
        // A selector keeps the live value. But what is exact can't be changed by hand, so there it keeps its last.
        if applied.is_null() || !K::RULES.is_exact(&Path::default()) {
            let again = self.resolve(&self.without_unfinished_lists(&live))?;
            if std::mem::replace(&mut wanted, again).declared.fields != wanted.declared.fields {
                (observation, live) = self.look(row, &wanted, &memory)?;
            }
        }
        let resolved = wanted.declared.fields.clone();
        let course = K::steer(&self.view, &mut wanted.declared.fields, Some(row), &mut memory)?;
        if wanted.declared.fields != resolved {
            wanted.declared.fields = K::canonical(&wanted.declared.fields)?;
            (observation, live) = self.look(row, &wanted, &memory)?;
        }
        observation.overlays.splice(..0, course.overlays);
        observation.facts = tree::merge(&observation.facts, &course.at_provider);
        self.plan.warnings.extend(course.warnings);
        self.plan.replaces = course.replaces;
        self.plan.revision = observation.revision;
        self.distrust_old_version()?;

        let spec = K::deserialize(tree::merge(&self.initial(&wanted, &live), &wanted.declared.fields))?;
        let remembered = K::remember(&self.view, &spec, &K::deserialize(&live)?, row, &mut memory)?;
        self.plan.memory.kind = tree::of(&memory);
        let mut shown =
            at_provider::<K>(row, &live, &tree::merge(&observation.facts, &remembered), &wanted.declared.fields);
        for path in observation.unread.iter().copied().map(Path::from) {
            path.set(&mut shown, path.get(self.subject.at_provider).clone());
        }
        let implied = K::implied(&self.view, &spec, &shown, &memory);
        (self.plan.forecast, self.plan.at_provider) = (shown.clone(), shown);
        Ok(Seen { wanted, spec, live, implied, overlays: observation.overlays })
    }

    pub(super) fn kind_memory(&self) -> Result<K::Memory, Stop> {
        Ok(Option::deserialize(&self.plan.memory.kind)?.unwrap_or_default())
    }

    /// A list that drover is part way through writing is nobody's choice.
    fn without_unfinished_lists(&self, live: &Value) -> Value {
        let mut fields = live.clone();
        let lists = self.plan.memory.touched.iter().filter(|path| path.get(live).is_array());
        lists.for_each(|path| path.set(&mut fields, Value::Null));
        fields
    }

    /// The kind's observation, and the live fields in the form in which they are compared.
    fn look(&self, row: &RowOf<K>, wanted: &Wanted, memory: &K::Memory) -> Result<(Observation, Value), Stop> {
        let declared = tree::merge(&wanted.initial.fields, &wanted.declared.fields);
        let observation = K::observe(&self.view, &K::deserialize(&declared)?, row, memory)?;
        let mut tags = row.tags.clone();
        tags.retain(|key, _| key != OWNER_TAG && key != HOME_TAG);
        let mut live = K::canonical(&tree::merge(&observation.fields, &json!({"tags": tags})))?;

        // Unread is never drift: it is taken to be as it last was.
        for path in observation.unread.iter().copied().map(Path::from) {
            let (last, wanted) = (path.get(self.subject.at_provider), path.get(&declared));
            path.set(&mut live, if K::RULES.redact_at(&path, wanted) == *last { wanted } else { last }.clone());
        }
        let last = tree::merge(&wanted.initial.fields, &self.plan.memory.applied);
        let known = if self.plan.memory.is_new() { &declared } else { &last };
        for (pattern, _) in K::RULES.0.iter().filter(|(_, rule)| *rule == Rule::Unobserved) {
            let path = Path::from(*pattern);
            path.set(&mut live, path.get(known).clone());
        }
        Ok((observation, live))
    }

    /// One read can be older than the one before it.
    fn distrust_old_version(&mut self) -> Result<(), Stop> {
        let Some(seen) = self.plan.revision else { return Ok(()) };
        match self.plan.memory.revision {
            Some((known, _)) if seen == known => {}
            Some((known, until)) if seen < known && self.subject.now < until => {
                return Err(Stop::wait(Reason::Propagating, format!("waiting for AWS to show version {known}")));
            }
            _ => self.plan.memory.revision = Some((seen, self.subject.now + DOUBT_ONCE_SEEN)),
        }
        Ok(())
    }

    /// `initProvider`'s fields, with the values that they had at creation, or else when they were first listed.
    fn initial(&mut self, wanted: &Wanted, live: &Value) -> Value {
        let (memory, listed) = (&mut self.plan.memory, diff::fields(&wanted.initial.fields));
        let before = std::mem::take(&mut memory.initial);
        let dropped =
            before.iter().map(|(path, _)| path).filter(|path| !listed.contains(path) && K::RULES.is_exact(path));
        memory.touched.extend(dropped.cloned());

        let mut fields = json!({});
        for path in listed {
            let value = match before.iter().find(|(earlier, _)| *earlier == path) {
                _ if memory.is_unfinished => path.get(&wanted.initial.fields),
                Some((_, value)) => value,
                None => path.get(live),
            };
            path.set(&mut fields, value.clone());
            memory.initial.push((path, value.clone()));
        }
        fields
    }
}

fn at_provider<K: Managed>(row: &RowOf<K>, live: &Value, facts: &Value, declared: &Value) -> Value {
    let mut shown = K::RULES.redact(live);
    let texts = |keep: &dyn Fn(&str) -> bool| -> Value {
        row.tags.iter().filter(|(key, _)| keep(key)).map(|(key, value)| (key.as_str(), value.text())).collect()
    };
    if K::FOUND_BY != By::Parent {
        Path::from("tags").set(&mut shown, texts(&|key| !declared["tags"][key].is_null()));
        Path::from("tagsAll").set(&mut shown, texts(&|_| true));
    }
    for (field, value) in [("id", &row.id), ("arn", &row.arn), ("name", &row.name)] {
        if !value.is_empty() {
            Path::from(field).set(&mut shown, value.as_str().into());
        }
    }
    tree::of(&tree::merge(&shown, facts))
}
