//! Network interfaces, with their attachment.

use drover_model::{
    Reason,
    calls::{Call, InterfaceCall},
    facts::{AttachmentState, InstanceState, InterfaceAttachment, InterfaceFacts},
    ports::Result,
    reads::{Instances, Interfaces, Lookup, RouteTables, Row},
};
use drover_spec::{
    Tags,
    kinds::{NetworkInterface, network_interface::Attachment},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Managed, Observation,
    network::{self, missing},
};
use crate::{
    diff::Diff,
    outcome::Stop,
    plan::{View, in_use_by},
    resolve::is_unknown,
};

/// AWS writes these one at a time.
const ATTRIBUTES: [&str; 3] = ["description", "securityGroups", "sourceDestCheck"];

/// Its attachment's id, once that is neither coming nor going.
fn attachment(row: &Row<InterfaceFacts>, reason: Reason) -> Result<Option<String>, Stop> {
    let Some(InterfaceAttachment { id, state, .. }) = &row.facts.attachment else { return Ok(None) };
    match state {
        AttachmentState::Attaching | AttachmentState::Detaching => {
            Err(Stop::wait(reason, format!("{} is {state}", row.id)))
        }
        AttachmentState::Attached | AttachmentState::Other(_) => Ok(Some(id.clone())),
    }
}

/// The next step towards the wanted attachment. It leaves one instance only when the other can take it.
fn reattach(
    view: &View,
    row: &Row<InterfaceFacts>,
    diff: &Diff,
    wanted: Option<Attachment>,
) -> Result<Option<InterfaceCall>, Stop> {
    let (id, current) = (row.id.clone(), attachment(row, Reason::Propagating)?);
    let Some(Attachment { instance_id: Some(instance), device_index: Some(index), .. }) = wanted.clone() else {
        return Ok(current.map(|attachment| InterfaceCall::DetachNetworkInterface { attachment }));
    };
    if !diff.touches("attachment.instanceId") && !diff.touches("attachment.deviceIndex") {
        let fields = NetworkInterface { attachment: wanted, ..Default::default() };
        return Ok(Some(InterfaceCall::ModifyNetworkInterfaceAttribute { id, fields, attachment: current }));
    }
    if !is_unknown(&instance) {
        let holder = view.reads.row::<Instances>(Lookup::Id(&instance))?;
        if let (Some(here), Some(there)) = (&row.facts.zone, holder.and_then(|it| it.facts.zone.as_ref()))
            && here != there
        {
            return Err(Stop::immutable(format!("{} is in {here}, and {instance} in {there}", row.id)));
        }
        let is_there = |it: &InterfaceAttachment| it.holder == instance && it.device_index == Some(index);
        let others = view.reads.rows::<Interfaces>(Lookup::Parent(&row.parent))?;
        if let Some(other) =
            others.iter().find(|it| it.id != row.id && it.facts.attachment.as_ref().is_some_and(is_there))
        {
            return Err(Stop::wait(Reason::InUse, format!("{instance} has {} at index {index}", other.id)));
        }
        match holder.map(|it| &it.facts.state) {
            Some(InstanceState::Running | InstanceState::Stopped) => {}
            Some(InstanceState::Pending | InstanceState::Stopping) => {
                return Err(Stop::wait(Reason::Propagating, format!("waiting for {instance} to start or stop")));
            }
            Some(InstanceState::ShuttingDown | InstanceState::Terminated | InstanceState::Other(_)) | None => {
                return Err(Stop::wait(
                    Reason::ReferenceNotFound,
                    format!("waiting for {instance}, which AWS doesn't have"),
                ));
            }
        }
    }
    Ok(Some(match current {
        Some(attachment) => InterfaceCall::DetachNetworkInterface { attachment },
        None => InterfaceCall::AttachNetworkInterface { id, instance, index },
    }))
}

impl Managed for NetworkInterface {
    type Listing = Interfaces;
    /// The instances to which it may be attached because the spec said so.
    type Memory = Vec<String>;

    fn observe(_: &View, _: &Self, row: &Row<InterfaceFacts>, _: &Self::Memory) -> Result<Observation, Stop> {
        let facts = json!({"vpcId": row.parent, "publicIp": row.facts.public_ip});
        Ok(Observation { facts, ..Observation::of(row) })
    }

    fn remember(
        _: &View,
        spec: &Self,
        live: &Self,
        _: &Row<InterfaceFacts>,
        own: &mut Self::Memory,
    ) -> Result<Value, Stop> {
        let [wanted, current] = [spec, live].map(|it| it.attachment.as_ref().and_then(|it| it.instance_id.clone()));
        own.retain(|instance| Some(instance) == current.as_ref() && current != wanted);
        own.extend(wanted);
        Ok(Value::Null)
    }

    fn create(_: &View, fields: Self, tags: Tags) -> Result<Call, Stop> {
        Ok(InterfaceCall::CreateNetworkInterface { fields, tags }.into())
    }

    fn update(view: &View, _: &Self, row: &Row<InterfaceFacts>, diff: &Diff, target: Self) -> Result<Vec<Call>, Stop> {
        let (id, live) = (|| row.id.clone(), Self::deserialize(&diff.live)?);
        let (added, dropped) =
            (missing(&target.private_ips, &live.private_ips), missing(&live.private_ips, &target.private_ips));
        if let Some(primary) = live.private_ip.filter(|primary| dropped.contains(primary)) {
            return Err(Stop::immutable(format!(
                "privateIps lacks the primary address, {primary}, which AWS can't remove"
            )));
        }
        let modify = |fields| InterfaceCall::ModifyNetworkInterfaceAttribute { id: id(), fields, attachment: None };
        let mut calls: Vec<_> = diff.each(&ATTRIBUTES)?.into_iter().map(modify).collect();
        // An instance type takes only so many addresses, so the old ones go first.
        calls.extend(
            (!dropped.is_empty()).then(|| InterfaceCall::UnassignPrivateIpAddresses { id: id(), addresses: dropped }),
        );
        calls.extend(
            (!added.is_empty()).then(|| InterfaceCall::AssignPrivateIpAddresses { id: id(), addresses: added }),
        );
        if calls.is_empty() {
            calls.extend(reattach(view, row, diff, target.attachment)?);
        }
        Ok(Call::list(calls))
    }

    fn readiness(_: &View, _: &Self, row: &Row<InterfaceFacts>, _: &mut Self::Memory) -> Result<(), Stop> {
        attachment(row, Reason::Pending).map(drop)
    }

    fn delete(view: &View, row: &Row<InterfaceFacts>, own: &mut Self::Memory) -> Result<Vec<Call>, Stop> {
        network::await_unused::<RouteTables>(view, &row.id, &row.parent, "route table")?;
        let current = attachment(row, Reason::Deleting)?;
        in_use_by(row.facts.attachment.iter().map(|it| &it.holder).filter(|holder| !own.contains(holder)))?;
        let call = current.map_or(InterfaceCall::DeleteNetworkInterface { id: row.id.clone() }, |attachment| {
            InterfaceCall::DetachNetworkInterface { attachment }
        });
        Ok(vec![call.into()])
    }
}
