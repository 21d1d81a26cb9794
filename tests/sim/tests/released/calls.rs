//! Cloud calls from their JSON. No other file in this crate names the engine's call types.

use drover_reconcile::{
    kinds::{
        autoscaling_group, instance, internet_gateway, launch_template, network_interface, route_table, security_group,
        subnet, vpc,
    },
    lifecycle,
    ports::Call,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::fixture::from_json;

fn decode<T: DeserializeOwned + Into<Call>>(json: &Value) -> Option<Call> {
    T::deserialize(json).ok().map(Into::into)
}

/// The call that format 1 writes as `json`.
pub fn parse(json: &Value) -> Call {
    decode::<launch_template::Call>(json)
        .or_else(|| decode::<autoscaling_group::Call>(json))
        .or_else(|| decode::<lifecycle::Call>(json))
        .unwrap_or_else(|| build(json))
}

/// Builds the calls that have no `Deserialize`, field by field.
fn build(json: &Value) -> Call {
    let (action, body) = json.as_object().and_then(|call| call.iter().next()).expect("an action with its fields");
    macro_rules! try_variants {
        ($call:ty: $($variant:ident { $($field:ident),* }),*) => {$(
            if action == stringify!($variant) {
                type Kind = $call;
                return Kind::$variant {
                    $($field: from_json(&body[stringify!($field)])),*
                }
                .into();
            }
        )*};
    }
    try_variants!(Call: CreateTags { id, tags }, DeleteTags { id, keys }, PutParameter { name, value });
    try_variants!(vpc::Call:
        CreateVpc { fields, tags }, ModifyVpcAttribute { id, fields }, AssociateVpcCidrBlock { id });
    try_variants!(subnet::Call: CreateSubnet { fields, tags }, ModifySubnetAttribute { id, fields });
    try_variants!(internet_gateway::Call: CreateInternetGateway { tags }, AttachInternetGateway { id, vpc });
    try_variants!(route_table::Call:
        CreateRouteTable { vpc, tags }, CreateRoute { id, route }, AssociateRouteTable { id, subnet });
    try_variants!(security_group::Call: CreateSecurityGroup { name, description, vpc, tags });
    try_variants!(network_interface::Call:
        CreateNetworkInterface { fields, tags }, AttachNetworkInterface { id, instance, index });
    try_variants!(instance::Call: RunInstances { fields, tags }, ModifyInstanceAttribute { id, fields });

    let rules = || security_group::Rules { id: from_json(&body["id"]), rules: from_json(&body["rules"]) };
    match action.as_str() {
        "AuthorizeSecurityGroupIngress" => security_group::Call::AuthorizeSecurityGroupIngress(rules()).into(),
        "AuthorizeSecurityGroupEgress" => security_group::Call::AuthorizeSecurityGroupEgress(rules()).into(),
        "RevokeSecurityGroupEgress" => security_group::Call::RevokeSecurityGroupEgress(rules()).into(),
        _ => panic!("no call can be built from {json}"),
    }
}
