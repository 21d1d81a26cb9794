use drover_model::calls::SubnetCall;
use drover_spec::kinds::Subnet;
use serde_json::{Value, json};

use super::{Ec2, Made, refuse, remove};

impl Ec2 {
    /// Ranges may overlap here, so that nothing but the engine stands between a lost reply and a second subnet.
    pub(super) fn write_subnet(&mut self, call: SubnetCall) -> Made {
        match call {
            SubnetCall::CreateSubnet {
                fields: Subnet { vpc_id, cidr_block, ipv6_cidr_block, availability_zone, .. },
                tags,
            } => {
                let vpc = self.get(&vpc_id.unwrap_or_default())?.id.clone();
                let defaults = json!({
                    "availabilityZone": "us-east-1a", "availabilityZoneId": "use1-az1", "mapPublicIpOnLaunch": false,
                    "assignIpv6AddressOnCreation": false, "privateDnsHostnameTypeOnLaunch": "ip-name",
                });
                let taken = json!({"vpcId": vpc, "cidrBlock": cidr_block, "availabilityZone": availability_zone});
                let id = self.make("subnet", &vpc, defaults, &taken, &tags);
                ipv6_cidr_block
                    .map(|range| self.write_subnet(SubnetCall::AssociateSubnetCidrBlock { id: id.clone(), range }))
                    .transpose()?;
                Ok(Some(id))
            }
            SubnetCall::ModifySubnetAttribute { id, fields } => self.modify(&id, &fields),
            SubnetCall::AssociateSubnetCidrBlock { id, .. } if self.get(&id)?.fields["ipv6CidrBlock"].is_string() => {
                refuse("InvalidSubnet.Conflict", "it has an IPv6 range already")
            }
            SubnetCall::AssociateSubnetCidrBlock { id, range } => {
                let association = self.serial("assoc");
                self.change(&id, |row| {
                    (row.facts["ipv6_association"], row.facts["links"]) =
                        (association.clone().into(), json!({&range: association}));
                    row.fields["ipv6CidrBlock"] = range.into();
                })
            }
            SubnetCall::DisassociateSubnetCidrBlock { association } => {
                let (id, _) = self.link(&association)?;
                if self.get(&id)?.fields["assignIpv6AddressOnCreation"] == true {
                    return refuse("InvalidParameterValue", "the subnet assigns addresses from that range");
                }
                self.change(&id, |row| (row.fields["ipv6CidrBlock"], row.facts) = (Value::Null, json!({"links": {}})))
            }
            SubnetCall::DeleteSubnet { id } => {
                self.delete(&id, &["eni-"])?;
                for table in self.all("rtb-").map(|table| table.id.clone()).collect::<Vec<_>>() {
                    self.change(&table, |row| {
                        remove(&mut row.fields["subnetIds"], |it| *it == id);
                        row.facts["links"].as_object_mut().map(|links| links.remove(&id));
                    })?;
                }
                Ok(None)
            }
        }
    }
}
