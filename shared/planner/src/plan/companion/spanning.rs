//! A companion that puts the same item into several groups. It concerns only the groups that it lists, or has listed.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{
    Reason,
    calls::Call,
    reads::{ItemAddress, Row},
};
use drover_spec::tree::{self, Path};
use serde_json::{Value, json};

use super::{Companion, find_at, groups_in, is_own_group};
use crate::plan::{Context, Diff, Stop};

type OwnGroups = Option<BTreeSet<String>>;

/// The id names no group, so it stays the same when the groups change.
pub(super) fn id(item: &str) -> String {
    ItemAddress::new("", item).id()
}

/// One row for all the groups that have the item. Its parent is the first of them.
pub(super) fn find<C: Companion>(cx: &Context, item: &str, declared: &[ItemAddress]) -> Result<Option<Row>, Stop> {
    let remembered: BTreeSet<String> = cx.state.decode_kind_state().map_err(Stop::At)?;
    let mut rows = BTreeMap::new();
    for group in declared.iter().map(|address| &address.group).chain(&remembered) {
        rows.extend(find_at::<C>(cx, &ItemAddress::new(group, item))?.map(|row| (group.clone(), row)));
    }
    let groups = json!({C::GROUP_FIELD: Vec::from_iter(rows.keys())});
    Ok(rows.into_values().next().map(|first| Row {
        id: id(item),
        fields: tree::merge(&first.fields, &groups),
        ..first
    }))
}

/// The live settings are those of a group that differs from the spec, if any does.
pub(super) fn observe<C: Companion>(cx: &Context, spec: &C, row: &Row, own: &OwnGroups) -> Result<Value, Stop> {
    let wanted = settings::<C>(&tree::of(spec))?;
    let mut live = settings::<C>(&row.fields)?;
    for group in groups_in::<C>(&row.fields) {
        let Some(item) = find_at::<C>(cx, &ItemAddress::new(&group, &row.name))? else { continue };
        let found = settings::<C>(&item.fields)?;
        if found == wanted {
            continue;
        }
        if !may_change(cx, row, own, &group)? {
            let message = format!(
                "the foreign group {group} has {} already, with other settings; to adopt it, add the annotation \
                 `drover/external-name: {}`",
                row.name, row.name
            );
            return Err(Stop::blocked(Reason::NotOwned, message));
        }
        live = found;
    }
    Ok(tree::merge(&live, &json!({C::GROUP_FIELD: row.fields[C::GROUP_FIELD]})))
}

pub(super) fn update<C: Companion>(cx: &Context, row: &Row, diff: &Diff) -> Result<Vec<Call>, Stop> {
    let (live, wanted) = (groups_in::<C>(&diff.live), groups_in::<C>(&diff.target));
    let changes_settings = diff.paths.iter().any(|path| !path.is_within(C::GROUP_FIELD));
    let mut calls = Vec::new();
    for group in wanted.iter().filter(|group| changes_settings || !live.contains(group)) {
        calls.push(C::put(cx, ItemAddress::new(group, &row.name), C::deserialize(&diff.target)?, None)?);
    }
    for group in live.iter().filter(|group| !wanted.contains(group)) {
        calls.push(C::remove(cx, ItemAddress::new(group, &row.name))?);
    }
    Ok(Call::list(calls))
}

pub(super) fn delete<C: Companion>(cx: &Context, row: &Row, own: &OwnGroups) -> Result<Vec<Call>, Stop> {
    let mut calls = Vec::new();
    for group in groups_in::<C>(&row.fields) {
        if may_change(cx, row, own, &group)? {
            calls.push(C::remove(cx, ItemAddress::new(group, &row.name))?.into());
        }
    }
    Ok(calls)
}

/// The fields without the groups, in the form in which they are compared.
fn settings<C: Companion>(fields: &Value) -> Result<Value, Stop> {
    let mut fields = C::canonical(fields)?;
    Path::from(C::GROUP_FIELD).set(&mut fields, Value::Null);
    Ok(fields)
}

/// The planner has checked that the row's own group may be changed.
fn may_change(cx: &Context, row: &Row, own: &OwnGroups, group: &str) -> Result<bool, Stop> {
    let is_known = match own {
        Some(own) if !own.is_empty() => own.contains(group),
        Some(_) | None => group == row.parent,
    };
    Ok(is_known || cx.manifest.external_name().is_some() || is_own_group(cx, group)?)
}
