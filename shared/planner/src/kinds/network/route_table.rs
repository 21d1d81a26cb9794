//! Route tables, with their routes and subnets.

use std::collections::BTreeSet;

use drover_model::{
    Reason,
    calls::{Call, RouteTableCall},
    facts::RouteTableFacts,
    reads::{Lookup, RouteTables, Row},
};
use drover_spec::{
    Tags,
    kinds::{RouteTable, route_table::Route},
};
use serde::Deserialize;

use crate::{
    kinds::missing,
    plan::{ByOwnerTag, Context, Derived, Diff, Resource, Stop, wait_while_used_by},
};

impl Resource for RouteTable {
    type Locator = ByOwnerTag<RouteTables>;
    /// The subnets that use the table because the spec said so.
    type State = BTreeSet<String>;

    fn update_state(
        _: &Context,
        spec: &Self,
        live: &Self,
        _: &Row<RouteTableFacts>,
        own: &mut Self::State,
    ) -> Result<Derived, Stop> {
        own.retain(|subnet| live.subnet_ids.iter().flatten().any(|it| it == subnet));
        own.extend(spec.subnet_ids.iter().flatten().cloned());
        Ok(Derived::default())
    }

    fn create(_: &Context, spec: Self, tags: Tags) -> Result<Call, Stop> {
        Ok(RouteTableCall::CreateRouteTable { vpc: spec.vpc_id.unwrap_or_default(), tags }.into())
    }

    /// Routes come before the subnets that will depend on them, and go after.
    fn update(
        cx: &Context,
        _: &Self,
        row: &Row<RouteTableFacts>,
        diff: &Diff,
        target: Self,
    ) -> Result<Vec<Call>, Stop> {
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
            let tables = cx.reads.rows::<RouteTables>(Lookup::Parent(&row.parent))?;
            match tables.iter().find(|it| it.id != row.id && it.facts.associations.contains_key(&subnet)) {
                Some(other) => {
                    taken = Some(format!("{subnet} uses the route table {}; take it out of that first", other.id))
                }
                None => calls.push(RouteTableCall::AssociateRouteTable { id: id(), subnet }),
            }
        }
        for subnet in missing(&live.subnet_ids, &target.subnet_ids) {
            let association = row.facts.associations.get(&subnet).cloned();
            calls.extend(association.map(|association| RouteTableCall::DisassociateRouteTable { association }));
        }
        let dropped = live.route.iter().flatten().filter(|route| !covers(&target, route));
        calls.extend(dropped.map(|route| RouteTableCall::DeleteRoute { id: id(), route: route.clone() }));
        // The other calls come before the wait, so that two tables can swap subnets.
        match taken {
            Some(message) if calls.is_empty() => Err(Stop::wait(Reason::InUse, message)),
            Some(_) | None => Ok(Call::list(calls)),
        }
    }

    fn delete(_: &Context, row: &Row<RouteTableFacts>, own: &mut Self::State) -> Result<Vec<Call>, Stop> {
        let RouteTableFacts { associations, is_main } = row.facts.clone();
        wait_while_used_by(is_main.then(|| format!("{}, as its main table", row.parent)))?;
        wait_while_used_by(associations.keys().filter(|user| !own.contains(*user)))?;
        let unlink =
            associations.into_values().map(|association| RouteTableCall::DisassociateRouteTable { association });
        Ok(Call::list(unlink.chain([RouteTableCall::DeleteRouteTable { id: row.id.clone() }])))
    }
}
