//! The rules of a roll, checked at each of its writes against the cloud as that write found it.

use std::collections::BTreeSet;

use drover_model::calls::{Call, GroupCall};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    ensure, is_traced,
    rolls::{Interference, Terms},
};
use crate::{
    Sim,
    cloud::Region,
    scaling::{list, number, text},
};

/// From when a read may have been true until the last call made on it. No writer can know what others did meanwhile.
const BLIND: SignedDuration = SignedDuration::from_secs(120);
pub const HEAVIEST: i64 = 4;

pub fn image(region: &Region, instance: &Value) -> String {
    text(&region.ec2.fields(text(&instance["InstanceId"]))["ami"]).into()
}

fn units<'a>(instances: impl IntoIterator<Item = &'a Value>) -> i64 {
    instances.into_iter().map(|it| number(&it["WeightedCapacity"]).unwrap_or(1)).sum()
}

/// Gives the range in which the base may lie at the end. It widens only where someone scaled the group in a moment
/// that drover couldn't see, or to a value that could have been drover's own.
pub fn check(sim: &Sim, terms: &Terms, interferences: &[(Timestamp, Interference)]) -> Result<(i64, i64), String> {
    let writes = sim.state().writes.clone();
    let mut group_writes = Vec::new();
    for write in &writes {
        if let (Call::Group(call), Some(region)) = (&write.call, &write.before) {
            let answer = region.scaling.describe("DescribeAutoScalingGroups", &json!({})).map_err(|it| it.message)?;
            group_writes.push((write.time, call, region, answer["AutoScalingGroups"][0].clone()));
        }
    }
    let near = |a: Timestamp, b: Timestamp| a.duration_since(b).abs() <= BLIND;
    let bases = |now: Timestamp| {
        let (mut lowest, mut highest) = (terms.desired, terms.desired);
        for (time, interference) in interferences.iter().filter(|(time, _)| *time <= now) {
            let Interference::Scaled(value) = *interference else { continue };
            let is_blind = group_writes.iter().any(|(written, ..)| near(*written, *time)) || near(now, *time);
            let is_unchanged = group_writes.iter().find(|(written, ..)| written > time).is_some_and(|it| {
                // It was already so, as far as the writes around it tell.
                number(&it.3["DesiredCapacity"]) == Some(value) && value > lowest
            });
            (lowest, highest) = match (is_blind, is_unchanged) {
                (true, _) => {
                    (lowest.min(value - terms.surge - terms.unavailable - HEAVIEST).max(terms.min), highest.max(value))
                }
                (_, true) => (lowest, highest.max(value)),
                _ => (value, value),
            };
        }
        (lowest, highest)
    };

    let mut terminated = BTreeSet::new();
    for (now, call, region, group) in &group_writes {
        let (lowest, highest) = bases(*now);
        let last_word = interferences.iter().rfind(|(time, interference)| {
            time <= now && matches!(interference, Interference::Paused | Interference::Resumed)
        });
        ensure!(
            !matches!(last_word, Some((time, Interference::Paused)) if !near(*time, *now)),
            "rule 7: {call:?} in a pause"
        );
        let instances = list(&group["Instances"]);
        let state = |it: &Value| text(&it["LifecycleState"]).to_owned();
        if is_traced() {
            let brief = |it: &Value| {
                format!("{} v{} w{} {}", it["InstanceId"], it["LaunchTemplate"]["Version"], units([it]), state(it))
            };
            let all: Vec<_> = instances.iter().map(brief).collect();
            println!("{now} before its write, {} desired: {}", group["DesiredCapacity"], all.join(", "));
        }
        match call {
            GroupCall::TerminateInstanceInAutoScalingGroup { id, .. } => {
                let victim = instances.iter().find(|it| it["InstanceId"] == *id).ok_or("a stranger was terminated")?;
                let signal = |it: &Value| region.ec2.tag(text(&it["InstanceId"]), "drover:signal");
                let is_ready = |it: &&Value| state(it) == "InService" && signal(it).as_deref() == Some("success");
                let (left, floor) = (
                    units(instances.iter().filter(is_ready)) - units([victim]),
                    (lowest - terms.unavailable).max(terms.min_in_service.min(lowest)),
                );
                let is_disturbed = interferences.iter().any(|(time, interference)| {
                    time <= now
                        && near(*time, *now)
                        && matches!(interference, Interference::Lost | Interference::Scaled(_))
                });
                ensure!(
                    !is_ready(&victim) || left >= floor || is_disturbed,
                    "rule 1: {id} left {left} units ready at {now}, under {floor}"
                );

                let going =
                    units(instances.iter().filter(|it| {
                        state(it).starts_with("Terminating") && terminated.contains(text(&it["InstanceId"]))
                    }));
                let batch = terms.surge + terms.unavailable;
                ensure!(
                    going == 0 || going + units([victim]) <= batch,
                    "rule 1: {id} went beside {going} units, in a batch of {batch}"
                );
                terminated.insert(id.as_str());

                let launch = &group["MixedInstancesPolicy"]["LaunchTemplate"];
                let is_current = launch["LaunchTemplateSpecification"]["Version"]
                    == victim["LaunchTemplate"]["Version"]
                    && list(&launch["Overrides"]).iter().any(|it| it["InstanceType"] == victim["InstanceType"]);
                ensure!(!is_current || !is_ready(&victim), "rule 4: {id} was neither outdated nor failed at {now}");
            }
            GroupCall::UpdateAutoScalingGroup { fields, .. } => {
                let Some(desired) = fields.desired_capacity.map(|units| i64::from(units.0)) else { continue };
                let live = units(instances.iter().filter(|it| !state(it).starts_with("Terminating")));
                let most = (highest + terms.surge.max(HEAVIEST)).max(live);
                let is_disturbed = interferences.iter().any(|(time, _)| time <= now && near(*time, *now));
                ensure!(desired >= lowest, "rule 2: {desired} units were desired at {now}, under the base of {lowest}");
                ensure!(desired <= most || is_disturbed, "rule 3: {desired} units were desired at {now}, over {most}");
            }
            _ => {}
        }
    }
    Ok(bases(sim.now() + BLIND + BLIND))
}
