//! The arithmetic of a roll: how much to add, and which instances may go.

use std::cmp::Reverse;

use drover_model::{Reason, ports::Result};
use drover_spec::{Rollout, Units};

use crate::outcome::Stop;

/// One pass has time for this many terminations.
const MOST_AT_ONCE: usize = 50;

/// A rollout's settings in units.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// The desired capacity without the surge.
    pub base: Units,
    pub floor: Units,
    pub surge: Units,
    pub batch: Units,
    pub spare: Units,
}

impl Limits {
    /// `spare` is how much more capacity could claim what its lifecycle steps need.
    pub fn new(rollout: &Rollout, base: Units, spare: Units) -> Self {
        let (surge, unavailable) =
            (rollout.max_surge.rounded_up(base).min(spare), rollout.max_unavailable.rounded_down(base));
        let floor = (base - unavailable).max(rollout.min_in_service.min(base));
        Self { base, floor, surge, batch: surge + unavailable, spare }
    }

    /// Refuses a roll in which an instance of one of these weights could never go.
    pub fn admit(self, weights: impl Iterator<Item = Units>) -> Result<(), Stop> {
        let Self { base, floor, surge, .. } = self;
        let Some(weight) = weights.max().filter(|weight| surge == Units(0) && base - *weight < floor) else {
            return Ok(());
        };
        let (cause, cure) = if self.spare == Units(0) {
            ("no spare for its lifecycle steps to claim", "add a spare in each zone")
        } else {
            ("no surge", "set rollout.maxSurge to 1 or more")
        };
        let message = format!(
            "with {cause}, an instance of weight {weight} can't go while {floor} of {base} units stay ready; {cure}, \
             or set maxUnavailable to {} with minInService at {} or less",
            weight.min(base),
            base - weight
        );
        Err(Stop::blocked(Reason::RollRefused, message))
    }

    /// How many batches instances of these weights fill.
    pub fn batches(self, weights: Vec<Units>) -> usize {
        let fill = |(count, used): (usize, Units), weight| {
            if count > 0 && used + weight <= self.batch { (count, used + weight) } else { (count + 1, weight) }
        };
        weights.into_iter().fold((0, Units(0)), fill).0
    }
}

/// In the order in which they are terminated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fitness {
    Failed,
    Standby,
    /// In service, and unhealthy.
    Sick,
    /// Not known to be ready, though it may just have become so.
    Unproven,
    Ready,
    /// On its way out, by someone else's doing.
    Leaving,
    /// On its way out, by the roll's.
    Terminated,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fate {
    Stays,
    Goes,
    /// Outdated, and protected.
    Spared,
}

#[derive(Clone, Debug)]
pub(super) struct Member {
    pub id: String,
    pub zone: String,
    pub units: Units,
    pub fitness: Fitness,
    pub fate: Fate,
}

impl Member {
    /// Whether AWS counts it towards the desired capacity.
    pub fn is_live(&self) -> bool {
        !matches!(self.fitness, Fitness::Standby | Fitness::Leaving | Fitness::Terminated)
    }

    pub fn is(&self, fate: Fate) -> bool {
        self.fate == fate && self.fitness < Fitness::Leaving
    }

    pub fn is_awaited(&self) -> bool {
        self.fate == Fate::Stays && self.fitness == Fitness::Unproven
    }
}

#[derive(Clone, Debug)]
pub(super) struct Fleet {
    pub members: Vec<Member>,
    pub desired: Units,
}

/// How much new capacity to reach before holding or ending.
#[derive(Clone, Copy, Debug)]
pub(super) struct Aim {
    pub units: Units,
    pub is_checkpoint: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct Victim {
    pub id: String,
    pub units: Units,
    /// Whether the desired capacity falls with it. If not, AWS launches a replacement.
    pub decrements: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Move {
    Terminate(Vec<Victim>),
    /// First raise the desired capacity to what has overshot it. Otherwise a decrement would have AWS trim the rest.
    Absorb(Units),
}

impl Fleet {
    pub fn units(&self, counts: impl Fn(&Member) -> bool) -> Units {
        self.members.iter().filter(|it| counts(it)).map(|it| it.units).sum()
    }

    pub fn ids(&self, counts: impl Fn(&Member) -> bool) -> Vec<&str> {
        self.members.iter().filter(|it| counts(it)).map(|it| &*it.id).collect()
    }

    pub fn live(&self) -> Units {
        self.units(Member::is_live)
    }

    pub fn ready(&self) -> Units {
        self.units(|it| it.fitness == Fitness::Ready)
    }

    /// What AWS has yet to launch.
    pub fn shortfall(&self) -> Units {
        self.desired - self.live()
    }

    /// The new capacity that is there or asked for.
    fn coming(&self) -> Units {
        self.units(|it| it.is_live() && it.fate == Fate::Stays) + self.shortfall()
    }

    /// The desired capacity with which to open a batch, if it is higher than now.
    pub fn surge(&self, limits: Limits, aim: Aim) -> Option<Units> {
        let mut ceiling = limits.base + limits.surge;
        if self.retire(limits, aim, Units(0)).is_none() {
            // An instance that outweighs the surge stretches it.
            let lightest = self.members.iter().filter(|it| it.is(Fate::Goes)).map(|it| it.units).min()?;
            ceiling = ceiling.max(limits.floor + lightest);
        }
        let present = self.live().max(self.desired);
        Some(ceiling.min(present + (aim.units - self.coming())))
            .filter(|desired| limits.surge > Units(0) && *desired > present)
    }

    /// The instances that may go now, in a batch that has already taken `spent`.
    pub fn retire(&self, limits: Limits, aim: Aim, mut spent: Units) -> Option<Move> {
        let (mut fleet, mut victims, mut may_launch) = (self.clone(), Vec::new(), false);
        while let Some(index) = fleet.next_victim(limits, aim, spent).filter(|_| victims.len() < MOST_AT_ONCE) {
            let (member, live) = (&fleet.members[index], fleet.live());
            let (units, loss) = (member.units, if member.fitness == Fitness::Ready { member.units } else { Units(0) });
            let is_replaced = fleet.ready() - loss >= limits.base || fleet.coming() >= aim.units;
            let is_overshoot = live >= fleet.desired + units;
            let decrements =
                member.is_live() && is_replaced && !is_overshoot && live.max(fleet.desired) >= limits.base + units;
            if decrements && (live > fleet.desired || may_launch) {
                return Some(if victims.is_empty() { Move::Absorb(live) } else { Move::Terminate(victims) });
            }
            // A launch may overshoot too. One follows a heavy victim if AWS decrements by one, and not by its weight.
            may_launch |= if decrements { units > Units(1) } else { member.is_live() && !is_overshoot };
            victims.push(Victim { id: member.id.clone(), units, decrements });
            fleet.members[index].fitness = Fitness::Terminated;
            (fleet.desired, spent) = (fleet.desired - if decrements { units } else { Units(0) }, spent + units);
        }
        (!victims.is_empty()).then_some(Move::Terminate(victims))
    }

    /// The least fit, and then one from the fullest zone: nothing else keeps the zones even during a roll.
    fn next_victim(&self, limits: Limits, aim: Aim, spent: Units) -> Option<usize> {
        let taken = spent.max(self.units(|it| it.fitness >= Fitness::Leaving));
        let (ready, sick) = (self.ready(), self.units(|it| it.fitness == Fitness::Sick && it.fate == Fate::Goes));
        let floor = if aim.is_checkpoint && self.coming() >= aim.units { limits.base } else { limits.floor };
        let may_go = |it: &Member| match it.fitness {
            Fitness::Failed | Fitness::Standby => true,
            // It may be the load balancer that is sick, so these too wait for their successors.
            Fitness::Sick => ready + sick - it.units >= floor,
            Fitness::Unproven => ready >= limits.floor,
            Fitness::Ready => ready - it.units >= floor,
            Fitness::Leaving | Fitness::Terminated => false,
        };
        let mut zones = std::collections::BTreeMap::<&str, Units>::new();
        for member in self.members.iter().filter(|it| it.is_live()) {
            let units = zones.entry(&member.zone).or_default();
            *units = *units + member.units;
        }
        let fits = |it: &Member| taken == Units(0) || taken + it.units <= limits.batch;
        let candidates =
            self.members.iter().enumerate().filter(|(_, it)| it.fate == Fate::Goes && fits(it) && may_go(it));
        candidates
            .min_by_key(|(_, it)| (it.fitness, Reverse(zones.get(&*it.zone)), Reverse(it.units)))
            .map(|(index, _)| index)
    }
}
