//! `writeConnectionSecretToRef`: a resource's ids, as JSON in an SSM parameter of its account and region.

use drover_model::{
    Cause, Change, Reason,
    calls::Call,
    ports::Result,
    reads::{Lookup, Parameters},
};
use serde_json::{Value, json};

use super::{Action, Planner};
use crate::{
    kinds::Managed,
    outcome::{Outcome, Stop},
};

impl<K: Managed> Planner<'_, K> {
    /// Stops with the next call, until the parameter is as it should be. If `is_wanted` is false, that is gone.
    pub(super) fn publish(&mut self, is_wanted: bool) -> Result<(), Stop> {
        let (manifest, deployment) = (self.view.manifest, &self.subject.settings.deployment);
        let wanted = manifest.spec.write_connection_secret_to_ref.as_ref().filter(|_| is_wanted).map(|it| {
            let namespace =
                it.namespace.as_ref().or(manifest.metadata.namespace.as_ref()).map_or("default", String::as_str);
            format!("/{deployment}/{namespace}/{}", it.name)
        });
        if let Some(name) = self.plan.memory.published.clone().filter(|name| Some(name) != wanted.as_ref()) {
            match self.published(&name)?.filter(|live| live["key"] == json!(manifest.key())) {
                Some(live) => return self.write(live, Value::Null, Call::DeleteParameter { name }),
                None => self.plan.memory.published = None,
            }
        }

        let Some(name) = wanted else { return Ok(()) };
        let (live, at_provider) = (self.published(&name)?, &self.plan.at_provider);
        let value = json!({
            "key": manifest.key(), "id": at_provider["id"], "name": at_provider["name"], "arn": at_provider["arn"],
        });
        if live.as_ref().is_some_and(|live| live["key"] != value["key"]) {
            return Err(Stop::blocked(
                Reason::NotOwned,
                format!("the parameter {name} holds something else; choose another name"),
            ));
        }
        self.plan.memory.published = Some(name.clone());
        match live {
            Some(live) if live == value => Ok(()),
            live => self.write(
                live.unwrap_or_default(),
                value.clone(),
                Call::PutParameter { name, value: value.to_string() },
            ),
        }
    }

    /// Null if the parameter isn't JSON.
    fn published(&self, name: &str) -> Result<Option<Value>, Stop> {
        let row = self.view.reads.row::<Parameters>(Lookup::Id(name))?;
        Ok(row.map(|row| serde_json::from_str(&row.facts.value).unwrap_or_default()))
    }

    fn write(&mut self, before: Value, after: Value, call: Call) -> Result<(), Stop> {
        self.plan.action = Action::Update;
        self.plan.changes =
            vec![Change { path: "writeConnectionSecretToRef".into(), before, after, cause: Cause::Spec }];
        Err(Stop::At(Outcome::Write(vec![call])))
    }
}
