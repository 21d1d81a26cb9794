//! VPCs.

use drover_model::{
    calls::{Call, VpcCall},
    facts::VpcFacts,
    reads::{Gateways, Listing, Lookup, RouteTables, Row, SecurityGroups, Subnets, VpcAttribute, Vpcs},
};
use drover_spec::{Tags, kinds::Vpc};
use serde_json::json;

use super::wait_while_pending;
use crate::plan::{ByOwnerTag, Context, Diff, Draft, Observation, Reads, Resource, Stop, wait_while_used_by};

/// AWS reads and writes these one at a time. Hostnames need support, so that is switched on first.
const ATTRIBUTES: [&str; 3] = ["enableDnsSupport", "enableDnsHostnames", "enableNetworkAddressUsageMetrics"];

impl Resource for Vpc {
    type Locator = ByOwnerTag<Vpcs>;
    type State = ();

    fn observe(cx: &Context, _: &Self, row: &Row<VpcFacts>, (): &()) -> Result<Observation, Stop> {
        let at_provider = json!({"ipv6CidrBlock": row.facts.ipv6_range});
        let attribute = |field| VpcAttribute { id: row.id.clone(), field };
        Ok(Observation { at_provider, ..cx.observe_with_attributes(row, &ATTRIBUTES, attribute)? })
    }

    fn create(_: &Context, fields: Self, tags: Tags) -> Result<Call, Stop> {
        Ok(VpcCall::CreateVpc { fields, tags }.into())
    }

    fn update(_: &Context, _: &Self, row: &Row<VpcFacts>, diff: &Diff, target: Self) -> Result<Vec<Call>, Stop> {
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

    fn await_ready(_: &Context, _: &Self, row: &Row<VpcFacts>, _: &mut ()) -> Result<(), Stop> {
        wait_while_pending(&row.id, row.facts.is_pending)
    }

    /// The VPC's default security group and its main route table go with it.
    fn delete(cx: &Context, row: &Row<VpcFacts>, (): &mut ()) -> Result<Vec<Call>, Stop> {
        await_none_inside::<Subnets>(cx, row, |_| false)?;
        await_none_inside::<Gateways>(cx, row, |()| false)?;
        await_none_inside::<RouteTables>(cx, row, |table| table.is_main)?;
        await_none_inside::<SecurityGroups>(cx, row, |group| group.is_default)?;
        Ok(vec![VpcCall::DeleteVpc { id: row.id.clone() }.into()])
    }

    fn export(reads: &Reads, row: &Row<VpcFacts>, draft: &mut Draft) -> Result<(), Stop> {
        draft.add_attributes(reads, &ATTRIBUTES, |field| VpcAttribute { id: row.id.clone(), field })
    }
}

fn await_none_inside<L: Listing>(
    cx: &Context,
    vpc: &Row<VpcFacts>,
    goes_with_vpc: fn(&L::Facts) -> bool,
) -> Result<(), Stop> {
    let inside = cx.reads.rows::<L>(Lookup::Parent(&vpc.id))?;
    wait_while_used_by(inside.into_iter().filter(|row| !goes_with_vpc(&row.facts)).map(|row| &row.id))
}
