//! Telling the roll's own changes to a group's sizes from someone else's, and from stale reads of either.

use drover_model::{PausableTime, calls::GroupCall, lag};
use drover_spec::{Units, kinds::AutoscalingGroup};
use serde::{Deserialize, Serialize};

use super::{ObservedGroup, fleet::Victim};

/// More changes than this don't fit in the time for which a read can be stale.
const MOST_RECENT: usize = 6;

/// The sizes that a spec gives, as far as a roll changes them.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct SpecSizes {
    pub desired: Option<Units>,
    pub max: Option<Units>,
}
drover_model::serialize_as_array!(SpecSizes { desired, max });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sizes {
    /// The desired capacity without the surge.
    pub base: Units,
    /// The maximum size without the surge.
    pub max: Units,
    /// What the roll's last calls lead to.
    expected: Vec<LiveSizes>,
    /// What those calls lead to if only some of them were made.
    possible: Vec<LiveSizes>,
    /// What earlier reads confirmed, newest first. A stale read shows one of these.
    recent: Vec<LiveSizes>,
    #[serde(rename = "doubt")]
    surprise: Option<Surprise>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct LiveSizes {
    desired: Units,
    max: Units,
}

/// Reads have not shown what the roll expected.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
struct Surprise {
    since: PausableTime,
    /// A read showed sizes that were never the roll's.
    is_scaled: bool,
}
drover_model::serialize_as_array!(Surprise { since, is_scaled });

pub(super) enum SizeReading {
    /// The roll can act on this read.
    Confirmed,
    MayBeStale,
    /// Someone else has changed the sizes, and may not have finished.
    Scaled,
}

impl LiveSizes {
    fn of(group: &ObservedGroup) -> Self {
        Self { desired: group.desired_capacity(), max: group.live.max_size.unwrap_or_default() }
    }
}

impl Sizes {
    pub(super) fn of(group: &ObservedGroup) -> Self {
        let live = LiveSizes::of(group);
        Self {
            base: live.desired,
            max: live.max,
            expected: vec![live],
            possible: Vec::new(),
            recent: Vec::new(),
            surprise: None,
        }
    }

    /// A size that the spec has changed becomes the one to end the roll with.
    pub fn take_in_edit(&mut self, before: SpecSizes, after: SpecSizes) {
        if after.max != before.max {
            self.max = after.max.unwrap_or(self.max);
        }
        if after.desired != before.desired {
            self.base = after.desired.unwrap_or(self.base);
        }
        self.base = self.base.min(self.max);
    }

    /// An unexpected read must last before the roll acts on it. It then means that a call was never made, or else that
    /// someone has scaled the group, and that is the new base.
    pub(super) fn confirm(&mut self, group: &ObservedGroup, shows_terminations: bool) -> SizeReading {
        let (live, clock) = (LiveSizes::of(group), group.context.clock);
        let was_scaled = self.surprise.is_some_and(|surprise| surprise.is_scaled);
        if !shows_terminations || !self.expected.contains(&live) || was_scaled {
            let is_foreign = !self.own().any(|own| own == live) && !self.recent.contains(&live);
            let since = self.surprise.map_or(clock, |surprise| surprise.since);
            let is_scaled = was_scaled || is_foreign;
            self.surprise = Some(Surprise { since, is_scaled });
            if lag::GROUP.after(since).is_in_doubt(clock) {
                return if is_scaled { SizeReading::Scaled } else { SizeReading::MayBeStale };
            }
            self.adopt_foreign_sizes(live);
        }
        self.recent.retain(|recent| *recent != live);
        self.recent.insert(0, live);
        self.recent.truncate(MOST_RECENT);
        self.expected = vec![live];
        self.possible.clear();
        self.surprise = None;
        SizeReading::Confirmed
    }

    /// A minimum size that someone has raised meanwhile raises the base too.
    pub(super) fn base(&self, group: &ObservedGroup) -> Units {
        self.base.max(group.live.min_size.unwrap_or_default())
    }

    /// The call that sets the desired capacity, with room for it. `None` if the group has both already.
    pub(super) fn resize(&mut self, group: &ObservedGroup, desired: Units) -> Option<GroupCall> {
        self.set(group, LiveSizes { desired, max: LiveSizes::of(group).max.max(self.max).max(desired) })
    }

    /// The call that takes the surge away, after a confirmed read.
    pub(super) fn restore(&mut self, group: &ObservedGroup) -> Option<GroupCall> {
        let base = self.base(group);
        self.set(group, LiveSizes { desired: base, max: self.max.max(base) })
    }

    /// [`Self::restore`] without a confirmed read: it puts back only the sizes that stand as the roll left them.
    pub fn restore_unconfirmed(&self, group: &ObservedGroup) -> Option<GroupCall> {
        let (live, base) = (LiveSizes::of(group), self.base(group));
        let max = if self.own().any(|own| own.max == live.max) { self.max.max(base) } else { live.max };
        let desired = if self.own().any(|own| own.desired == live.desired) { base } else { live.desired };
        self.clone().set(group, LiveSizes { desired: desired.min(max), max })
    }

    /// AWS doesn't say whether a decrement is by the instance's weight or by one, so the roll expects either.
    pub(super) fn terminate(&mut self, group: &ObservedGroup, victims: &[Victim]) -> Vec<GroupCall> {
        let mut by_weight = LiveSizes::of(group);
        let mut by_one = by_weight;
        self.possible.clear();
        for victim in victims.iter().filter(|victim| victim.decrements) {
            self.possible.extend([by_weight, by_one]);
            by_weight.desired = by_weight.desired - victim.units;
            by_one.desired = by_one.desired - Units(1);
        }
        self.expected = vec![by_weight, by_one];
        let call = |victim: &Victim| GroupCall::TerminateInstanceInAutoScalingGroup {
            name: group.name.into(),
            id: victim.id.clone(),
            decrements: victim.decrements,
        };
        victims.iter().map(call).collect()
    }

    /// The sizes that the roll's last calls can explain.
    fn own(&self) -> impl Iterator<Item = LiveSizes> {
        self.expected.iter().chain(&self.possible).copied()
    }

    fn adopt_foreign_sizes(&mut self, live: LiveSizes) {
        if self.own().all(|own| own.max != live.max) {
            self.max = live.max;
        }
        if self.own().all(|own| own.desired != live.desired) {
            self.base = live.desired;
        }
        self.base = self.base.min(self.max);
    }

    fn set(&mut self, group: &ObservedGroup, wanted: LiveSizes) -> Option<GroupCall> {
        let live = LiveSizes::of(group);
        if live == wanted {
            return None;
        }
        self.expected = vec![wanted];
        self.possible = vec![live];
        let fields = AutoscalingGroup {
            desired_capacity: (wanted.desired != live.desired).then_some(wanted.desired),
            max_size: (wanted.max != live.max).then_some(wanted.max),
            ..Default::default()
        };
        Some(GroupCall::UpdateAutoScalingGroup { name: group.name.into(), fields: fields.into() })
    }
}
