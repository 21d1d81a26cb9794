//! One topic's notifications, on several groups. It is found by its topic, and concerns only the groups that it lists.

use std::collections::BTreeSet;

use drover_model::{
    Reason,
    calls::{Call, GroupCall},
    ports::Result,
    reads::{Address, By, Hooks, Lookup, Notifications, Row},
};
use drover_spec::{Fields, Tags, kinds::Notification, tree};
use serde::Deserialize;
use serde_json::Value;

use super::{Managed, Observation, companion, network::missing};
use crate::{diff::Diff, outcome::Stop, plan::View};

/// The types that the group sends to the topic.
fn types(view: &View, group: &str, topic: &str) -> Result<BTreeSet<String>, Stop> {
    let rows = view.reads.rows::<Notifications>(Lookup::Parent(group))?.into_iter().filter(|row| row.name == topic);
    Ok(rows.map(|row| row.facts.notification_type.clone()).collect())
}

fn put(name: String, spec: &Notification) -> Call {
    let (topic, types) = (spec.topic_arn.clone().unwrap_or_default(), spec.notifications.clone().unwrap_or_default());
    GroupCall::PutNotificationConfiguration { name, topic, types }.into()
}

fn delete(name: &str, row: &Row) -> Call {
    GroupCall::DeleteNotificationConfiguration { name: name.into(), topic: row.name.clone() }.into()
}

/// The planner has checked the row's own group, which is the first.
fn may_change(view: &View, row: &Row, own: &BTreeSet<String>, group: &str) -> Result<bool, Stop> {
    let is_known = if own.is_empty() { group == row.parent } else { own.contains(group) };
    Ok(is_known || view.manifest.external_name().is_some() || view.is_own_group(group)?)
}

impl Managed for Notification {
    type Listing = Hooks;
    const FOUND_BY: By = By::Parent;
    const SPANS_GROUPS: bool = true;
    /// The groups that notify because the spec said so.
    type Memory = BTreeSet<String>;

    /// The groups are joined by a character that no name has.
    fn address(&self, _: &str) -> Option<Address> {
        companion::address(&self.group_names.as_ref().map(|names| names.join("\n")), self.topic_arn.as_deref())
    }

    fn parts(&self, _: &str) -> Vec<(&'static str, Address)> {
        let address = |group: &String| companion::address(&Some(group.clone()), self.topic_arn.as_deref());
        self.group_names.iter().flatten().filter_map(address).map(|address| (Self::KIND, address)).collect()
    }

    fn find(view: &View, address: &Address) -> Result<Option<Row>, Stop> {
        let remembered = Option::<Self::Memory>::deserialize(&view.memory.kind)?.unwrap_or_default();
        let mut groups = BTreeSet::new();
        for group in address.group.lines().chain(remembered.iter().map(String::as_str)) {
            if !types(view, group, &address.item)?.is_empty() {
                groups.insert(group.to_owned());
            }
        }
        let Some(first) = groups.first().cloned() else { return Ok(None) };
        let fields = Self {
            group_names: Some(groups.into_iter().collect()),
            topic_arn: Some(address.item.clone()),
            notifications: None,
        };
        Ok(Some(Row { id: format!(":{}", address.item), parent: first, ..address.row(&fields) }))
    }

    /// The types are those of a group that differs, if one does.
    fn observe(view: &View, declared: &Self, row: &Row, own: &Self::Memory) -> Result<Observation, Stop> {
        let mut live = Self::deserialize(&row.fields)?;
        let wanted: BTreeSet<_> = declared.notifications.iter().flatten().cloned().collect();
        for group in live.group_names.iter().flatten() {
            let types = types(view, group, &row.name)?;
            if types != wanted && !may_change(view, row, own, group)? {
                return Err(Stop::blocked(
                    Reason::NotOwned,
                    format!("{group} already sends other types to this topic"),
                ));
            } else if types != wanted || live.notifications.is_none() {
                live.notifications = Some(types.into_iter().collect());
            }
        }
        Ok(Observation { fields: tree::of(&live), ..Observation::default() })
    }

    fn remember(_: &View, spec: &Self, live: &Self, _: &Row, own: &mut Self::Memory) -> Result<Value, Stop> {
        *own = spec.group_names.iter().chain(&live.group_names).flatten().cloned().collect();
        Ok(Value::Null)
    }

    fn create(view: &View, spec: Self, _: Tags) -> Result<Call, Stop> {
        Ok(put(companion::await_group(view, &spec.group_names.iter().flatten().next().cloned())?, &spec))
    }

    fn update(_: &View, _: &Self, row: &Row, diff: &Diff, target: Self) -> Result<Vec<Call>, Stop> {
        let live = Self::deserialize(&diff.live)?;
        let done = if diff.touches("notifications") { &None } else { &live.group_names };
        let puts = missing(&target.group_names, done).into_iter().map(|name| put(name, &target));
        Ok(puts.chain(missing(&live.group_names, &target.group_names).iter().map(|name| delete(name, row))).collect())
    }

    fn delete(view: &View, row: &Row, own: &mut Self::Memory) -> Result<Vec<Call>, Stop> {
        let mut calls = Vec::new();
        for group in Self::deserialize(&row.fields)?.group_names.iter().flatten() {
            calls.extend(may_change(view, row, own, group)?.then(|| delete(group, row)));
        }
        Ok(calls)
    }
}
