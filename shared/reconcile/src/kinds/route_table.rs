//! Route tables, with their routes and subnets.

use std::collections::BTreeSet;

use drover_model::{
    Reason,
    calls::{Call, RouteTableCall},
    facts::RouteTableFacts,
    ports::Result,
    reads::{Lookup, RouteTables, Row},
};
use drover_spec::{
    Tags,
    kinds::{RouteTable, route_table::Route},
};
use serde::Deserialize;
use serde_json::Value;

use super::{Managed, network::missing};
use crate::{
    diff::Diff,
    outcome::Stop,
    plan::{View, in_use_by},
};

impl Managed for RouteTable {
    type Listing = RouteTables;
    /// The subnets that use it because the spec said so.
    type Memory = BTreeSet<String>;

    fn remember(
        _: &View,
        spec: &Self,
        live: &Self,
        _: &Row<RouteTableFacts>,
        own: &mut Self::Memory,
    ) -> Result<Value, Stop> {
        own.retain(|subnet| live.subnet_ids.iter().flatten().any(|it| it == subnet));
        own.extend(spec.subnet_ids.iter().flatten().cloned());
        Ok(Value::Null)
    }

    fn create(_: &View, spec: Self, tags: Tags) -> Result<Call, Stop> {
        Ok(RouteTableCall::CreateRouteTable { vpc: spec.vpc_id.unwrap_or_default(), tags }.into())
    }

    /// Routes come before the subnets that will depend on them, and go after.
    fn update(view: &View, _: &Self, row: &Row<RouteTableFacts>, diff: &Diff, target: Self) -> Result<Vec<Call>, Stop> {
        let (id, live) = (|| row.id.clone(), Self::deserialize(&diff.live)?);
        let covers = |table: &Self, route: &Route| {
            table.route.iter().flatten().any(|it| it.destination() == route.destination())
        };
        let mut calls = Vec::new();
        for route in missing(&target.route, &live.route) {
            calls.push(if covers(&live, &route) {
                RouteTableCall::ReplaceRoute { id: id(), route }
            } else {
                RouteTableCall::CreateRoute { id: id(), route }
            });
        }
        let mut taken = None;
        for subnet in missing(&target.subnet_ids, &live.subnet_ids) {
            let tables = view.reads.rows::<RouteTables>(Lookup::Parent(&row.parent))?;
            match tables.iter().find(|it| it.id != row.id && it.facts.associations.contains_key(&subnet)) {
                Some(other) => {
                    taken = Some(format!("{subnet} uses the route table {}; take it out of that first", other.id))
                }
                None => calls.push(RouteTableCall::AssociateRouteTable { id: id(), subnet }),
            }
        }
        let mut associations = row.facts.associations.clone();
        let leaving =
            missing(&live.subnet_ids, &target.subnet_ids).into_iter().filter_map(|subnet| associations.remove(&subnet));
        calls.extend(leaving.map(|association| RouteTableCall::DisassociateRouteTable { association }));
        let dropped = live.route.iter().flatten().filter(|route| !covers(&target, route));
        calls.extend(dropped.map(|route| RouteTableCall::DeleteRoute { id: id(), route: route.clone() }));
        // The rest comes first, so that two tables can swap subnets.
        match taken.filter(|_| calls.is_empty()) {
            Some(message) => Err(Stop::wait(Reason::InUse, message)),
            None => Ok(Call::list(calls)),
        }
    }

    fn delete(_: &View, row: &Row<RouteTableFacts>, own: &mut Self::Memory) -> Result<Vec<Call>, Stop> {
        let RouteTableFacts { associations, is_main } = row.facts.clone();
        in_use_by(is_main.then(|| format!("{}, as its main table", row.parent)))?;
        in_use_by(associations.keys().filter(|user| !own.contains(*user)))?;
        let unlink =
            associations.into_values().map(|association| RouteTableCall::DisassociateRouteTable { association });
        Ok(Call::list(unlink.chain([RouteTableCall::DeleteRouteTable { id: row.id.clone() }])))
    }
}
