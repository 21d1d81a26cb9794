use drover_model::calls::VpcCall;
use drover_spec::Tags;
use serde_json::{Value, json};

use super::{Ec2, Made, refuse};

impl Ec2 {
    pub(super) fn write_vpc(&mut self, call: VpcCall) -> Made {
        match call {
            VpcCall::CreateVpc { fields, tags } => {
                let defaults = json!({
                    "instanceTenancy": "default", "assignGeneratedIpv6CidrBlock": false,
                    "enableDnsSupport": true, "enableDnsHostnames": false, "enableNetworkAddressUsageMetrics": false,
                });
                let taken = json!({"cidrBlock": fields.cidr_block, "instanceTenancy": fields.instance_tenancy});
                let id = self.make("vpc", "", defaults, &taken, &tags);
                for (prefix, fields) in
                    [("sg", json!({"name": "default"})), ("rtb", json!({"route": [], "subnetIds": []}))]
                {
                    let default = self.make(prefix, &id, json!({"vpcId": id}), &fields, &Tags::new());
                    self.change(&default, |row| row.facts["is_default"] = true.into())?;
                }
                if fields.assign_generated_ipv6_cidr_block == Some(true) {
                    self.write_vpc(VpcCall::AssociateVpcCidrBlock { id: id.clone() })?;
                }
                self.begin(&id, "pending", 2).map(|_| Some(id))
            }
            VpcCall::ModifyVpcAttribute { id, fields } => {
                let live = &self.get(&id)?.fields;
                let [hostnames, support] = [
                    (fields.enable_dns_hostnames, "enableDnsHostnames"),
                    (fields.enable_dns_support, "enableDnsSupport"),
                ];
                let is_on = |(new, name): (Option<bool>, &str)| new.unwrap_or(live[name] == true);
                if is_on(hostnames) && !is_on(support) {
                    refuse("InvalidParameterValue", "hostnames need DNS support")
                } else {
                    self.modify(&id, &fields)
                }
            }
            VpcCall::ModifyVpcTenancy { id } => self.modify(&id, &json!({"instanceTenancy": "default"})),
            VpcCall::AssociateVpcCidrBlock { id } => {
                let association = self.serial("assoc");
                self.change(&id, |row| {
                    row.fields["assignGeneratedIpv6CidrBlock"] = true.into();
                    row.facts["ipv6_association"] = association.clone().into();
                    row.facts["links"][&association] = association.clone().into();
                })
            }
            VpcCall::DisassociateVpcCidrBlock { association } => self.change(&self.link(&association)?.0, |row| {
                row.fields["assignGeneratedIpv6CidrBlock"] = false.into();
                (row.facts["ipv6_association"], row.facts["links"]) = (Value::Null, json!({}));
            }),
            VpcCall::DeleteVpc { id } => {
                self.delete(&id, &["subnet-", "igw-", "rtb-", "sg-"])?;
                self.resources.retain(|_, row| row.parent != id);
                Ok(None)
            }
        }
    }
}
