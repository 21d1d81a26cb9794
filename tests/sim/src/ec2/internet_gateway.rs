use drover_model::calls::GatewayCall;
use serde_json::json;

use super::{Ec2, Made, refuse};

impl Ec2 {
    pub(super) fn write_gateway(&mut self, call: GatewayCall) -> Made {
        match call {
            GatewayCall::CreateInternetGateway { tags } => Ok(Some(self.make("igw", "", json!({}), &(), &tags))),
            GatewayCall::AttachInternetGateway { id, vpc } => {
                self.get(&vpc)?;
                if !self.get(&id)?.parent.is_empty() || self.all("igw-").any(|other| other.parent == vpc) {
                    return refuse("Resource.AlreadyAssociated", format!("{id} or {vpc} is attached already"));
                }
                self.change(&id, |row| (row.fields, row.parent) = (json!({"vpcId": vpc}), vpc.clone()))
            }
            GatewayCall::DetachInternetGateway { id, vpc } if self.get(&id)?.parent != vpc => {
                refuse("Gateway.NotAttached", format!("{id} is not in {vpc}"))
            }
            GatewayCall::DetachInternetGateway { id, .. } => {
                self.change(&id, |row| (row.fields, row.parent) = (json!({}), String::new()))
            }
            GatewayCall::DeleteInternetGateway { id } if !self.get(&id)?.parent.is_empty() => {
                refuse("DependencyViolation", format!("{id} is attached"))
            }
            GatewayCall::DeleteInternetGateway { id } => self.delete(&id, &[]),
        }
    }
}
