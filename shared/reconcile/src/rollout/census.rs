//! What each instance is worth to a roll.

use std::collections::BTreeSet;

use drover_model::{
    PausableTime,
    facts::{GroupInstance, LifecycleState},
    ports::Result,
};
use drover_spec::{Protected, Rollout};
use serde::{Deserialize, Serialize};

use super::{
    Readiness, Roll, Scene,
    batch::{Fate, Fitness, Fleet, Member},
};
use crate::{
    kinds::autoscaling_group::readiness::{Balancers, Signal},
    outcome::Stop,
    snapshot::read_together,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Standing {
    /// It was there before the roll, or has been ready since.
    Proven,
    Awaited {
        since: PausableTime,
        needs_signal: bool,
    },
    Failed,
}

pub(super) fn is_spared(instance: &GroupInstance, rollout: &Rollout) -> bool {
    (instance.is_protected || instance.is_in_standby()) && rollout.protected_instances != Protected::Replace
}

pub(super) struct Census<'a> {
    pub scene: &'a Scene<'a>,
    pub rollout: &'a Rollout,
    pub readiness: Readiness,
    pub outdated: &'a BTreeSet<String>,
}

impl Census<'_> {
    pub fn take(&self, roll: &mut Roll) -> Result<Fleet, Stop> {
        let Scene { view, live, facts, .. } = self.scene;
        let has_work = roll.is_started || !self.outdated.is_empty();
        let balancers = if has_work { Balancers::read(view, live)? } else { Balancers::default() };
        let may_signal = |it: &&GroupInstance| match roll.standings.get(&it.id) {
            Some(standing) => matches!(standing, Standing::Awaited { needs_signal: true, .. }),
            None => self.readiness.needs_signal,
        };
        read_together(facts.instances.iter().filter(may_signal).map(|it| Signal::at_launch(view, &it.id)))?;

        let mut members = Vec::new();
        for instance in facts.instances.iter().filter(|it| it.is_member() || it.is_leaving()) {
            let is_outdated = self.outdated.contains(&instance.id);
            let is_serving = instance.is_serving() && balancers.pass(instance);
            let standing = match roll.standings.get(&instance.id) {
                Some(known) => *known,
                None if is_outdated && !roll.has_turned => Standing::Proven,
                None => {
                    let needs_signal =
                        if is_outdated { self.rollout.wait_for_signals } else { self.readiness.needs_signal };
                    Standing::Awaited { since: view.clock, needs_signal }
                }
            };
            let standing = self.judge(instance, standing, is_serving, roll)?;
            roll.standings.insert(instance.id.clone(), standing);

            let fitness = match standing {
                _ if roll.terminated.contains(&instance.id) => Fitness::Terminated,
                _ if instance.is_leaving() => Fitness::Leaving,
                _ if instance.is_in_standby() => Fitness::Standby,
                Standing::Failed => Fitness::Failed,
                Standing::Proven if is_serving => Fitness::Ready,
                Standing::Proven if instance.state == LifecycleState::InService => Fitness::Sick,
                Standing::Proven | Standing::Awaited { .. } => Fitness::Unproven,
            };
            let fate = match fitness {
                Fitness::Failed => Fate::Goes,
                _ if !is_outdated => Fate::Stays,
                // Protection that a newcomer got from the group is nobody's wish to keep it.
                _ if is_spared(instance, self.rollout) && standing == Standing::Proven => Fate::Spared,
                _ => Fate::Goes,
            };
            let (id, zone) = (instance.id.clone(), instance.zone.clone());
            members.push(Member { id, zone, units: instance.units(), fitness, fate });
        }
        Ok(Fleet { members, desired: live.desired_capacity.unwrap_or_default() })
    }

    fn judge(
        &self,
        instance: &GroupInstance,
        standing: Standing,
        is_serving: bool,
        roll: &mut Roll,
    ) -> Result<Standing, Stop> {
        let (view, id) = (self.scene.view, &instance.id);
        let Standing::Awaited { since, needs_signal } = standing else { return Ok(standing) };
        let signalled = if needs_signal { Signal::at_launch(view, id)? } else { Signal::Success };
        let (is_late, timeout) = (view.clock >= since + self.readiness.timeout.get(), self.readiness.timeout);
        let why = match signalled {
            // One that AWS took away is replaced, and says nothing about the settings.
            _ if !instance.is_member() => return Ok(standing),
            Signal::Success if is_serving => {
                roll.leg.moved = Some(view.clock);
                return Ok(Standing::Proven);
            }
            Signal::Failure => format!("{id} signalled failure"),
            _ if !is_late || instance.is_in_standby() => return Ok(standing),
            Signal::None => format!("{id} sent no signal in {timeout}"),
            Signal::Success if instance.is_serving() => {
                format!("{id} wasn't healthy in every load balancer in {timeout}")
            }
            Signal::Success => format!("{id} wasn't in service and healthy in {timeout}"),
        };
        if !self.outdated.contains(id) {
            roll.leg.count_failure(instance.units(), why);
        }
        Ok(Standing::Failed)
    }
}
