//! Which resources a selection means, and what each brings along.

use std::collections::BTreeSet;

use drover_model::{
    Scope,
    facts::{Existence, Facts},
    ports::Result,
    reads::{
        Address, By, Gateways, Groups, Hooks, InstanceAttribute, Instances, Interfaces, LatestVersions, Listing,
        Lookup, Notifications, Part, Policies, RouteTables, Row, Schedules, SecurityGroups, Subnets, Templates,
        VpcAttribute, Vpcs,
    },
};
use drover_spec::{
    Fields, Kind, TagValue, is_users_tag,
    kinds::{
        Attachment, AutoscalingGroup, GroupTag, Instance, LaunchTemplate, LifecycleHook, Notification, Policy,
        Schedule, Vpc,
    },
    tree,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Found, Selection, Traits};
use crate::{
    kinds::{self, autoscaling_group::scaler_of, instance, vpc},
    lifecycle::hooks,
    outcome::Stop,
    snapshot::{Need, Reads, Snapshot},
};

/// What ECS and EKS put in a group, and keep there themselves.
const THEIRS: [&str; 4] = ["ECSManagedAutoScalingPolicy-", "ecs-managed-", "Launch-LC-Hook", "Terminate-LC-Hook"];
/// The tags by which ECS and Kubernetes's autoscaler mark a group whose desired capacity they set.
const SCALED_BY_TAG: [&str; 2] = ["AmazonECSManaged", "k8s.io/cluster-autoscaler/enabled"];

/// Notes what is unread and goes on without it, so that each round asks for all that it can.
struct Finder<'a> {
    reads: Reads<'a>,
    needs: Vec<Need>,
}

/// With the names that matched nothing.
pub(super) fn all(
    scope: &Scope,
    selection: &Selection,
    snapshot: &Snapshot,
) -> Result<(Vec<Found>, Vec<String>), Stop> {
    let (mut finder, mut found, mut known) =
        (Finder { reads: snapshot.in_scope(scope.clone()), needs: Vec::new() }, Vec::new(), BTreeSet::new());
    let is_companion = |kind: Kind| kinds::of(kind).found_by == By::Parent;
    let mut is_named = |names: &[&str]| {
        let given: Vec<_> = selection.names.iter().filter(|name| names.contains(&name.as_str())).collect();
        known.extend(given.iter().copied());
        selection.names.is_empty() || !given.is_empty()
    };
    let has_tags = |row: &Row<Traits>| {
        selection.tags.iter().all(|(key, value)| row.tags.get(key).map(TagValue::text) == Some(value))
    };

    for kind in Kind::all().filter(|kind| selection.kind.map_or(!is_companion(*kind), |wanted| wanted == *kind)) {
        let Some(part) = kinds::of(kind).part else { continue };
        let part = if is_companion(kind) { Part::Groups } else { part };
        for row in finder.list(part)?.iter().filter(|row| has_tags(row) && !row.facts.is_going) {
            let label = row.tags.get("Name").map_or("", TagValue::text);
            if is_companion(kind) {
                let all = finder.companions(kind, row)?.into_iter();
                found.extend(all.filter(|it| is_named(&[&row.name, &it.row.name, &it.row.id])));
            } else if is_named(&[&row.id, own_name(row), label]) && (!selection.names.is_empty() || !is_incidental(row))
            {
                found.extend(finder.with_its_parts(kind, row)?);
            }
        }
    }
    let mut seen = BTreeSet::new();
    found.retain(|it| seen.insert((it.kind, it.row.id.clone())));
    let unknown = selection.names.iter().filter(|name| !known.contains(name)).cloned().collect();
    if finder.needs.is_empty() { Ok((found, unknown)) } else { Err(Stop::Unread(finder.needs)) }
}

fn own_name(row: &Row<Traits>) -> &str {
    row.fields["name"].as_str().unwrap_or(&row.name)
}

/// AWS made it for something else, and ends it with that.
fn is_incidental(row: &Row<Traits>) -> bool {
    row.facts.is_made_by_aws || row.tags.contains_key("aws:autoscaling:groupName")
}

impl<'a> Finder<'a> {
    fn or_later<T: Default>(&mut self, read: Result<T, Stop>) -> Result<T, Stop> {
        match read {
            Err(Stop::Unread(needs)) => {
                self.needs.extend(needs);
                Ok(T::default())
            }
            read => read,
        }
    }

    fn rows<L: Listing>(&mut self, lookup: Lookup) -> Result<Vec<&'a Row<L::Facts>>, Stop> {
        self.or_later(self.reads.rows::<L>(lookup))
    }

    fn all<L: Listing>(&mut self, has_unsupported_overrides: fn(&L::Facts) -> bool) -> Result<Vec<Row<Traits>>, Stop> {
        let traits = |facts: &L::Facts| Traits {
            is_going: facts.existence() != Existence::Present,
            is_made_by_aws: facts.is_made_by_aws(),
            has_unsupported_overrides: has_unsupported_overrides(facts),
            version: None,
        };
        Ok(self.rows::<L>(Lookup::All)?.into_iter().map(|row| row.clone().with_facts(traits(&row.facts))).collect())
    }

    fn list(&mut self, part: Part) -> Result<Vec<Row<Traits>>, Stop> {
        match part {
            Part::Groups => self.all::<Groups>(|it| it.has_unsupported_overrides),
            Part::Templates => self.all::<Templates>(|_| false),
            Part::Vpcs => self.all::<Vpcs>(|_| false),
            Part::Subnets => self.all::<Subnets>(|_| false),
            Part::Gateways => self.all::<Gateways>(|_| false),
            Part::RouteTables => self.all::<RouteTables>(|_| false),
            Part::SecurityGroups => self.all::<SecurityGroups>(|_| false),
            Part::Interfaces => self.all::<Interfaces>(|_| false),
            Part::Instances => self.all::<Instances>(|_| false),
            _ => Ok(Vec::new()),
        }
    }

    fn with_its_parts(&mut self, kind: Kind, row: &Row<Traits>) -> Result<Vec<Found>, Stop> {
        let is_by_name = kinds::of(kind).found_by == By::Name;
        let named = row.tags.get("Name").map(TagValue::text).filter(|_| !is_by_name);
        let label =
            named.into_iter().chain([own_name(row), &row.id]).find(|it| !it.is_empty()).unwrap_or_default().into();
        let external_name = if is_by_name { &row.name } else { &row.id }.clone();
        let (mut it, mut parts) =
            (Found { kind, row: row.clone(), external_name, label, scaled: Vec::new() }, Vec::new());
        let attributes: &[&str] = match kind.name() {
            Vpc::KIND => &vpc::ATTRIBUTES,
            Instance::KIND => &instance::UNLISTED,
            _ => &[],
        };
        for &field in attributes {
            let id = row.id.clone();
            let read = if kind.name() == Vpc::KIND {
                self.reads.detail(VpcAttribute { id, field })
            } else {
                self.reads.detail(InstanceAttribute { id, field })
            };
            it.row.fields = tree::merge(&it.row.fields, &json!({field: self.or_later(read.cloned())?}));
        }
        if kind.name() == LaunchTemplate::KIND {
            let Some(latest) = self.rows::<LatestVersions>(Lookup::Id(&row.id))?.pop() else { return Ok(parts) };
            (it.row.fields, it.row.facts.version) = (latest.fields.clone(), Some(latest.facts.number));
        } else if kind.name() == AutoscalingGroup::KIND {
            parts = self.parts_of_group(&mut it)?;
        }
        Ok([it].into_iter().chain(parts).collect())
    }

    fn parts_of_group(&mut self, group: &mut Found) -> Result<Vec<Found>, Stop> {
        let (row, mut parts) = (&group.row, Vec::new());
        let policies = self.rows::<Policies>(Lookup::Parent(&row.name))?;
        let schedules = self.rows::<Schedules>(Lookup::Parent(&row.name))?;
        for size in ["minSize", "maxSize", "desiredCapacity"] {
            let is_tagged = size == "desiredCapacity" && SCALED_BY_TAG.iter().any(|key| row.tags.contains_key(*key));
            group.scaled.extend((is_tagged || scaler_of(&policies, &schedules, size)?.is_some()).then_some(size));
        }
        for kind in
            [LifecycleHook::KIND, Policy::KIND, Schedule::KIND, Notification::KIND].into_iter().filter_map(Kind::named)
        {
            parts.extend(self.companions(kind, row)?);
        }
        let ids: Vec<_> =
            AutoscalingGroup::deserialize(&row.fields)?.templates().into_iter().filter_map(|(_, it)| it.id).collect();
        for template in self.list(Part::Templates)?.iter().filter(|it| ids.contains(&it.id)) {
            parts.extend(
                Kind::named(LaunchTemplate::KIND)
                    .map(|kind| self.with_its_parts(kind, template))
                    .transpose()?
                    .into_iter()
                    .flatten(),
            );
        }
        Ok(parts)
    }

    fn companions(&mut self, kind: Kind, group: &Row<Traits>) -> Result<Vec<Found>, Stop> {
        let row = |item: &str, fields: Value| {
            let fields = tree::merge(
                &fields,
                &json!({"autoscalingGroupName": (kind.name() != Notification::KIND).then_some(&group.name)}),
            );
            Address { group: group.name.clone(), item: item.into() }.row(&fields)
        };
        let listed = |list: &str, field: &'static str| {
            let ids = group.fields[list].as_array().into_iter().flatten().filter_map(Value::as_str);
            ids.map(|id| row(id, json!({field: id}))).collect::<Vec<_>>()
        };
        let rows: Vec<Row> = match (kind.name(), kinds::of(kind).part) {
            (Attachment::KIND, _) => {
                [listed("loadBalancers", "elb"), listed("targetGroupArns", "lbTargetGroupArn")].concat()
            }
            (GroupTag::KIND, _) => {
                let tag = |(key, it): (&String, &TagValue)| {
                    row(key, json!({"tag": {"key": key, "value": it.text(), "propagateAtLaunch": it.propagates()}}))
                };
                group.tags.iter().filter(|(key, _)| is_users_tag(key)).map(tag).collect()
            }
            (Notification::KIND, _) => {
                let all = self.rows::<Notifications>(Lookup::Parent(&group.name))?;
                let of_topic = |topic: &String| {
                    let types: Value = all
                        .iter()
                        .filter(|it| it.name == *topic)
                        .map(|it| it.facts.notification_type.clone())
                        .collect();
                    row(topic, json!({"groupNames": [group.name], "topicArn": topic, "notifications": types}))
                };
                BTreeSet::from_iter(all.iter().map(|it| &it.name)).into_iter().map(of_topic).collect()
            }
            (_, part) => {
                let lookup = Lookup::Parent(&group.name);
                let all = match part {
                    Some(Part::Policies) => self.rows::<Policies>(lookup)?,
                    Some(Part::Schedules) => self.rows::<Schedules>(lookup)?,
                    _ => self.rows::<Hooks>(lookup)?,
                };
                let is_users =
                    |it: &&Row| !hooks::is_own(&it.name) && !THEIRS.iter().any(|prefix| it.name.starts_with(prefix));
                all.into_iter().filter(is_users).cloned().collect()
            }
        };
        let found = |row: Row| {
            let label = format!("{}-{}", group.name, row.name.rsplit(':').next().unwrap_or_default());
            Found {
                kind,
                external_name: row.name.clone(),
                label,
                row: row.with_facts(Traits::default()),
                scaled: Vec::new(),
            }
        };
        Ok(rows.into_iter().map(found).collect())
    }
}
