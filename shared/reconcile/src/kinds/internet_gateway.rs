//! Internet gateways.

use drover_model::{
    Reason,
    calls::{Call, GatewayCall},
    ports::Result,
    reads::{Gateways, Lookup, RouteTables, Row, Vpcs},
};
use drover_spec::{Tags, kinds::InternetGateway};

use super::{Managed, network};
use crate::{diff::Diff, outcome::Stop, plan::View, resolve::is_unknown};

fn detach(row: &Row) -> Option<GatewayCall> {
    (!row.parent.is_empty()).then(|| GatewayCall::DetachInternetGateway { id: row.id.clone(), vpc: row.parent.clone() })
}

impl Managed for InternetGateway {
    type Listing = Gateways;
    type Memory = ();

    fn create(_: &View, _: Self, tags: Tags) -> Result<Call, Stop> {
        Ok(GatewayCall::CreateInternetGateway { tags }.into())
    }

    /// It leaves one VPC only when it is sure to get into the other.
    fn update(view: &View, _: &Self, row: &Row, _: &Diff, target: Self) -> Result<Vec<Call>, Stop> {
        if let Some(vpc) = target.vpc_id.as_ref().filter(|vpc| !is_unknown(vpc)) {
            if view.reads.row::<Vpcs>(Lookup::Id(vpc))?.is_none() {
                return Err(Stop::wait(
                    Reason::ReferenceNotFound,
                    format!("waiting for {vpc}, which AWS doesn't have"),
                ));
            }
            if let Some(other) =
                view.reads.rows::<Gateways>(Lookup::Parent(vpc))?.iter().find(|other| other.id != row.id)
            {
                return Err(Stop::wait(Reason::InUse, format!("{vpc} has the gateway {} already", other.id)));
            }
        }
        if !row.parent.is_empty() {
            network::await_unused::<RouteTables>(view, &row.id, &row.parent, "route table")?;
        }
        let attach = target.vpc_id.map(|vpc| GatewayCall::AttachInternetGateway { id: row.id.clone(), vpc });
        Ok(Call::list(detach(row).into_iter().chain(attach)))
    }

    fn delete(view: &View, row: &Row, (): &mut ()) -> Result<Vec<Call>, Stop> {
        network::await_unused::<RouteTables>(view, &row.id, &row.parent, "route table")?;
        Ok(Call::list(detach(row).into_iter().chain([GatewayCall::DeleteInternetGateway { id: row.id.clone() }])))
    }
}
