//! VPCs.

use drover_model::{
    calls::{Call, VpcCall},
    facts::VpcFacts,
    ports::Result,
    reads::{Gateways, Listing, Lookup, RouteTables, Row, SecurityGroups, Subnets, VpcAttribute, Vpcs},
};
use drover_spec::{Tags, kinds::Vpc};

use super::{Managed, Observation, network};
use crate::{
    diff::Diff,
    outcome::Stop,
    plan::{View, in_use_by},
};

/// AWS reads and writes these one at a time. Hostnames need support, so that is switched on first.
pub(crate) const ATTRIBUTES: [&str; 3] = ["enableDnsSupport", "enableDnsHostnames", "enableNetworkAddressUsageMetrics"];

impl Managed for Vpc {
    type Listing = Vpcs;
    type Memory = ();

    fn observe(view: &View, _: &Self, row: &Row<VpcFacts>, (): &()) -> Result<Observation, Stop> {
        let facts = serde_json::json!({"ipv6CidrBlock": row.facts.ipv6_range});
        Ok(Observation { facts, ..view.with_attributes(row, &ATTRIBUTES, |id, field| VpcAttribute { id, field })? })
    }

    fn create(_: &View, fields: Self, tags: Tags) -> Result<Call, Stop> {
        Ok(VpcCall::CreateVpc { fields, tags }.into())
    }

    fn update(_: &View, _: &Self, row: &Row<VpcFacts>, diff: &Diff, target: Self) -> Result<Vec<Call>, Stop> {
        let id = || row.id.clone();
        let mut calls: Vec<_> = diff
            .each(&ATTRIBUTES)?
            .into_iter()
            .map(|fields| VpcCall::ModifyVpcAttribute { id: id(), fields })
            .collect();
        if target.enable_dns_support == Some(false) {
            calls.reverse();
        }
        if diff.touches("instanceTenancy") {
            if target.instance_tenancy.as_deref() != Some("default") {
                return Err(Stop::immutable("AWS can change instanceTenancy only to default"));
            }
            calls.push(VpcCall::ModifyVpcTenancy { id: id() });
        }
        if diff.touches("assignGeneratedIpv6CidrBlock") {
            calls.push(match row.facts.ipv6_association.clone() {
                Some(association) => VpcCall::DisassociateVpcCidrBlock { association },
                None => VpcCall::AssociateVpcCidrBlock { id: id() },
            });
        }
        Ok(Call::list(calls))
    }

    fn readiness(_: &View, _: &Self, row: &Row<VpcFacts>, _: &mut ()) -> Result<(), Stop> {
        network::await_available(&row.id, row.facts.is_pending)
    }

    /// Its default group and main table go with it.
    fn delete(view: &View, row: &Row<VpcFacts>, (): &mut ()) -> Result<Vec<Call>, Stop> {
        await_none_inside::<Subnets>(view, row, |_| false)?;
        await_none_inside::<Gateways>(view, row, |()| false)?;
        await_none_inside::<RouteTables>(view, row, |table| table.is_main)?;
        await_none_inside::<SecurityGroups>(view, row, |group| group.is_default)?;
        Ok(vec![VpcCall::DeleteVpc { id: row.id.clone() }.into()])
    }
}

fn await_none_inside<L: Listing>(
    view: &View,
    vpc: &Row<VpcFacts>,
    goes_with_vpc: fn(&L::Facts) -> bool,
) -> Result<(), Stop> {
    let inside = view.reads.rows::<L>(Lookup::Parent(&vpc.id))?;
    in_use_by(inside.into_iter().filter(|row| !goes_with_vpc(&row.facts)).map(|row| &row.id))
}
