//! One group is given image after image, good and bad, while others scale it and take its instances away.

use drover_model::{ConditionType, Phase, Reason};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{Verdict, ensure, is_traced, manifest, roll_rules};
use crate::{
    Sim, key, minutes,
    scaling::{list, number, text},
    seconds,
};

pub const GROUP: &str = "AutoscalingGroup/web";

/// What doesn't change during a story.
#[derive(Debug)]
pub struct Terms {
    pub desired: i64,
    pub min: i64,
    pub max: i64,
    pub surge: i64,
    pub unavailable: i64,
    pub min_in_service: i64,
    pub checkpoints: Vec<u8>,
    pub by_refresh: bool,
    pub follows_latest: bool,
}

/// What others did, which the rules must allow for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interference {
    Scaled(i64),
    Lost,
    Paused,
    Resumed,
}

struct Story<'a> {
    sim: &'a mut Sim,
    rng: Rng,
    terms: Terms,
    /// Each image that was pushed, with the weights of its types.
    pushed: Vec<(String, Vec<i64>)>,
    interferences: Vec<(jiff::Timestamp, Interference)>,
}

pub fn tell(sim: &mut Sim, mut rng: Rng) -> Verdict {
    let desired = rng.i64(0..10);
    let (surge, unavailable) = [(rng.i64(1..5), 0), (rng.i64(1..3), rng.i64(1..3)), (0, 4)][rng.usize(..3)];
    let terms = Terms {
        desired,
        min: if rng.bool() { desired } else { 0 },
        max: desired + if rng.bool() { 0 } else { 6 },
        surge,
        unavailable,
        min_in_service: if surge > 0 { rng.i64(0..10) } else { 0 },
        checkpoints: if rng.u8(..4) == 0 { vec![40, 100] } else { Vec::new() },
        by_refresh: rng.u8(..5) == 0,
        follows_latest: rng.u8(..4) == 0,
    };
    Story { sim, rng, terms, pushed: Vec::new(), interferences: Vec::new() }.tell()
}

impl Story<'_> {
    fn tell(&mut self) -> Verdict {
        let faults = std::mem::take(&mut self.sim.state().faults);
        self.push("good");
        self.sim.run_for(minutes(6));
        self.sim.take_actions();
        self.sim.state().faults = faults;
        self.sim.state().is_watched = true;

        self.push("good");
        for _ in 0..self.rng.u8(1..7) {
            let longest = [20, 200, 600][self.rng.usize(..3)];
            self.sim.run_for(seconds(self.rng.i64(0..longest)));
            self.act();
        }
        self.sim.run_for(minutes(5));

        self.sim.state().faults = Default::default();
        self.resume();
        for round in 0..12 {
            self.sim.run_for(minutes(if round == 0 { 15 } else { 6 }));
            self.approve();
            if matches!(self.sim.phase(GROUP), Some(Phase::Ready | Phase::Blocked)) && round > 0 {
                break;
            }
        }
        if self.sim.phase(GROUP) == Some(Phase::Working) {
            self.sim.run_for(minutes(30));
        }
        let verdict =
            roll_rules::check(self.sim, &self.terms, &self.interferences).and_then(|bases| self.has_ended(bases));
        let status = self.sim.record(GROUP).map(|it| it.status.conditions);
        verdict.map_err(|cause| {
            format!("{cause}\n{:?}\n{:?}\n{:?}\n{status:?}", self.terms, self.pushed, self.interferences)
        })
    }

    fn act(&mut self) {
        let (choice, group) = (self.rng.u8(..9), self.sim.group("web"));
        if is_traced() {
            println!("{} step {choice}", self.sim.now());
        }
        match choice {
            0 | 1 => self.push("good"),
            2 | 3 => {
                let sort = if self.terms.by_refresh { 0 } else { self.rng.usize(..3) };
                self.push(["denied", "silent", "failing"][sort]);
            }
            4 | 5 => {
                let desired = self.rng.i64(self.terms.min..=self.terms.max);
                let request = json!({"AutoScalingGroupName": "web", "DesiredCapacity": desired});
                if self.sim.scale_by_hand("SetDesiredCapacity", request).is_ok() {
                    self.note(Interference::Scaled(desired));
                }
            }
            6 => {
                let Some(instance) = self.rng.choice(list(&group["Instances"])) else { return };
                let _ = self.sim.scale_by_hand(
                    "TerminateInstanceInAutoScalingGroup",
                    json!({"InstanceId": instance["InstanceId"]}),
                );
                self.note(Interference::Lost);
            }
            7 => {
                self.sim.with(async |engine| engine.pause(&key(GROUP), None, "a test").await).expect("an ideal port");
                self.note(Interference::Paused);
                self.sim.run_for(minutes(self.rng.i64(1..15)));
                self.resume();
            }
            _ => self.approve(),
        }
    }

    fn note(&mut self, interference: Interference) {
        self.interferences.push((self.sim.now(), interference));
    }

    fn resume(&mut self) {
        self.sim.with(async |engine| engine.resume(&key(GROUP), "a test").await).expect("an ideal port");
        self.note(Interference::Resumed);
    }

    fn approve(&mut self) {
        self.sim.approve_roll(GROUP);
    }

    fn push(&mut self, sort: &str) {
        let image = format!("ami-{sort}-{}", self.pushed.len());
        let weights = [vec![1], vec![2], vec![4], vec![1, 2, 4]][self.rng.usize(..4)].clone();
        let terms = &self.terms;
        // A type keeps its weight, so that no edit revalues a running instance.
        let overrides: Value =
            weights.iter().map(|it| json!({"instanceType": format!("m5.w{it}"), "weightedCapacity": it})).collect();
        let choice =
            json!({"launchTemplateIdRef": {"name": "web"}, "version": terms.follows_latest.then_some("$Latest")});
        let rollout = json!({
            "maxSurge": terms.surge, "maxUnavailable": terms.unavailable, "minInService": terms.min_in_service,
            "waitForSignals": true, "readyTimeout": "4m", "checkpoints": terms.checkpoints,
        });
        let group = json!({
            "initProvider": {"desiredCapacity": terms.desired},
            "forProvider": {
                "minSize": terms.min, "maxSize": terms.max, "availabilityZones": ["us-east-1a", "us-east-1b"],
                "instanceRefresh": terms.by_refresh.then(|| json!({"preferences": {"autoRollback": true}})),
                "mixedInstancesPolicy": {
                    "instancesDistribution": {"onDemandAllocationStrategy": "lowest-price"},
                    "launchTemplate": {"launchTemplateSpecification": choice, "override": overrides},
                },
            },
            "rollout": (!terms.by_refresh).then_some(rollout),
        });
        let template = manifest("LaunchTemplate", "web", json!({"forProvider": {"imageId": image}}));
        self.sim.upload("web.yaml", &json!([template, manifest("AutoscalingGroup", "web", group)]).to_string());
        self.pushed.push((image, weights));
    }

    /// Rules 4 and 5: what was changed is restored, and the group runs the last image, or else a good one.
    fn has_ended(&self, (lowest, highest): (i64, i64)) -> Verdict {
        let (group, phase) = (self.sim.group("web"), self.sim.phase(GROUP));
        // An empty group can't tell a bad image from a good one, and a loss or a refresh can empty a small group.
        let was = |interference| self.interferences.iter().any(|(_, it)| *it == interference);
        let is_small = lowest <= roll_rules::HEAVIEST;
        let was_empty = lowest == 0
            || self.terms.desired == 0
            || was(Interference::Scaled(0))
            || is_small && (was(Interference::Lost) || self.terms.by_refresh);
        // Its way back may then be bad too, which leaves the roll paused.
        if was_empty && self.sim.condition(GROUP, ConditionType::Ready).reason == Reason::RollPaused {
            return Ok(());
        }
        let [min, desired, max] =
            ["MinSize", "DesiredCapacity", "MaxSize"].map(|size| number(&group[size]).unwrap_or_default());
        ensure!((min, max) == (self.terms.min, self.terms.max), "the bounds are {min} and {max}");
        ensure!((lowest..=highest).contains(&desired), "{desired} units are desired, not {lowest} to {highest}");
        ensure!(list(&group["SuspendedProcesses"]).is_empty(), "a process is still suspended");

        let last = &self.pushed[self.pushed.len() - 1].0;
        let images: Vec<_> =
            list(&group["Instances"]).iter().map(|it| roll_rules::image(&self.sim.state().region, it)).collect();
        let version = text(&group["MixedInstancesPolicy"]["LaunchTemplate"]["LaunchTemplateSpecification"]["Version"]);
        let launched = self.sim.versions("web")[version.parse::<usize>().map_err(|_| "the version is an alias")? - 1]
            .data
            .image_id
            .clone();
        if was_empty {
            return Ok(());
        }
        ensure!(launched.as_ref().is_some_and(|it| it.contains("good")), "the group launches {launched:?}");
        ensure!(images.iter().all(|image| image.contains("good")), "it runs {images:?}");
        if last.contains("good") {
            ensure!(images.iter().all(|image| image == last), "it runs {images:?}, not {last}");
        }
        ensure!(
            phase == Some(if last.contains("good") { Phase::Ready } else { Phase::Blocked }),
            "the phase is {phase:?}"
        );
        Ok(())
    }
}
