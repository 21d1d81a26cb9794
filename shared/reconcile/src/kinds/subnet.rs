//! Subnets.

use drover_model::{
    calls::{Call, SubnetCall},
    facts::SubnetFacts,
    ports::Result,
    reads::{Groups, Interfaces, Row, Subnets},
};
use drover_spec::{Tags, kinds::Subnet};
use serde::Deserialize;

use super::{Managed, network};
use crate::{diff::Diff, outcome::Stop, plan::View};

/// AWS writes these one at a time.
const ATTRIBUTES: [&str; 3] = ["assignIpv6AddressOnCreation", "mapPublicIpOnLaunch", "privateDnsHostnameTypeOnLaunch"];

impl Managed for Subnet {
    type Listing = Subnets;
    type Memory = ();

    fn create(_: &View, fields: Self, tags: Tags) -> Result<Call, Stop> {
        Ok(SubnetCall::CreateSubnet { fields, tags }.into())
    }

    fn update(_: &View, _: &Self, row: &Row<SubnetFacts>, diff: &Diff, target: Self) -> Result<Vec<Call>, Stop> {
        let modify = |fields| SubnetCall::ModifySubnetAttribute { id: row.id.clone(), fields };
        if !diff.touches("ipv6CidrBlock") {
            return Ok(Call::list(diff.each(&ATTRIBUTES)?.into_iter().map(modify)));
        }
        // A range can't be taken away while addresses are handed out from it.
        let assign = |on| modify(Self { assign_ipv6_address_on_creation: Some(on), ..Self::default() });
        let assigns = |it: &Self| it.assign_ipv6_address_on_creation == Some(true);
        let steps = [
            assigns(&Self::deserialize(&row.fields)?).then(|| assign(false)),
            row.facts
                .clone()
                .ipv6_association
                .clone()
                .map(|association| SubnetCall::DisassociateSubnetCidrBlock { association }),
            target
                .ipv6_cidr_block
                .clone()
                .map(|range| SubnetCall::AssociateSubnetCidrBlock { id: row.id.clone(), range }),
            (assigns(&target) && target.ipv6_cidr_block.is_some()).then(|| assign(true)),
        ];
        Ok(Call::list(steps.into_iter().flatten()))
    }

    fn readiness(_: &View, _: &Self, row: &Row<SubnetFacts>, _: &mut ()) -> Result<(), Stop> {
        network::await_available(&row.id, row.facts.is_pending)
    }

    fn delete(view: &View, row: &Row<SubnetFacts>, (): &mut ()) -> Result<Vec<Call>, Stop> {
        network::await_unused::<Groups>(view, &row.id, &row.parent, "Auto Scaling group")?;
        network::await_unused::<Interfaces>(view, &row.id, &row.parent, "network interface")?;
        Ok(vec![SubnetCall::DeleteSubnet { id: row.id.clone() }.into()])
    }
}
