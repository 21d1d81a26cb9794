//! Scheduled actions. AWS takes one whole, moves a recurring one's start on as it runs, and drops one that is over.

use drover_model::{
    calls::{Call, GroupCall},
    ports::Result,
    reads::{Address, By, Row, Schedules},
};
use drover_spec::{Tags, Time, kinds::Schedule};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Managed, companion};
use crate::{diff::Diff, outcome::Stop, plan::View};

impl Managed for Schedule {
    type Listing = Schedules;
    const FOUND_BY: By = By::Parent;
    type Memory = ();

    fn address(&self, name: &str) -> Option<Address> {
        companion::address(&self.autoscaling_group_name, Some(name))
    }

    fn find(view: &View, address: &Address) -> Result<Option<Row>, Stop> {
        if let Some(row) = companion::find::<Schedules>(view, address)? {
            return Ok(Some(row));
        }
        let has_passed = |field| {
            view.directive(field).as_str().and_then(|time| time.parse().ok()).is_some_and(|time| view.now >= time)
        };
        if has_passed("endTime") || has_passed("startTime") && view.directive("recurrence").is_null() {
            return Err(Stop::At(crate::outcome::Outcome::Settled));
        }
        Ok(None)
    }

    fn observe(view: &View, declared: &Self, row: &Row, (): &()) -> Result<super::Observation, Stop> {
        let mut observation = super::Observation::of(row);
        // With a recurrence, AWS shows the next run here.
        if let Some(start) = declared.start_time.filter(|start| declared.recurrence.is_some() && start.0 <= view.now) {
            observation.fields = drover_spec::tree::merge(&row.fields, &json!({"startTime": start}));
        }
        Ok(observation)
    }

    /// AWS shows the next run as the start, so only the last applied spec tells that a later start was dropped.
    fn implied(view: &View, spec: &Self, _: &Value, (): &()) -> Value {
        let was_to_come = Time::deserialize(&view.memory.applied["startTime"]).is_ok_and(|start| start.0 > view.now);
        let is_put = view.memory.intent.iter().any(|attempt| attempt.accepted.is_some());
        let is_due = spec.start_time.is_none_or(|start| start.0 <= view.now) && spec.recurrence.is_some();
        if was_to_come && is_due && !is_put { json!({"startTime": format!("{:.0}", view.now)}) } else { Value::Null }
    }

    fn create(view: &View, spec: Self, _: Tags) -> Result<Call, Stop> {
        let name = companion::await_group(view, &spec.autoscaling_group_name)?;
        Ok(put(view, name, view.name.clone(), spec))
    }

    fn update(view: &View, spec: &Self, row: &Row, _: &Diff, _: Self) -> Result<Vec<Call>, Stop> {
        Ok(vec![put(view, row.parent.clone(), row.name.clone(), spec.clone())])
    }

    fn delete(_: &View, row: &Row, (): &mut ()) -> Result<Vec<Call>, Stop> {
        Ok(vec![GroupCall::DeleteScheduledAction { name: row.parent.clone(), schedule: row.name.clone() }.into()])
    }
}

/// AWS refuses a start in the past.
fn put(view: &View, name: String, schedule: String, mut fields: Schedule) -> Call {
    fields.start_time.take_if(|start| start.0 <= view.now && fields.recurrence.is_some());
    GroupCall::PutScheduledUpdateGroupAction { name, schedule, fields }.into()
}
