//! Telling the roll's own changes to a group's sizes from someone else's, and from stale reads of either.

use drover_model::{PausableTime, calls::GroupCall};
use drover_spec::{Units, kinds::AutoscalingGroup};
use serde::{Deserialize, Serialize};

use super::{SETTLING, Scene, batch::Victim};

/// More changes than this don't fit in the time for which a read can be stale.
const REMEMBERED: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Pair {
    desired: Units,
    max: Units,
}

impl Pair {
    fn of(scene: &Scene) -> Self {
        Self { desired: scene.live.desired_capacity.unwrap_or_default(), max: scene.live.max_size.unwrap_or_default() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sizes {
    /// The desired and the maximum size without the surge.
    pub base: Units,
    pub max: Units,
    /// What the last calls lead to.
    expected: Vec<Pair>,
    /// What they lead to if only some were made.
    possible: Vec<Pair>,
    recent: Vec<Pair>,
    /// Since when reads have been unexpected, and whether one showed a value that was never the roll's.
    doubt: Option<(PausableTime, bool)>,
}

impl Sizes {
    pub fn take(scene: &Scene) -> Self {
        let live = Pair::of(scene);
        let (expected, possible, recent) = (vec![live], Vec::new(), Vec::new());
        Self { base: live.desired, max: live.max, expected, possible, recent, doubt: None }
    }

    /// Takes in an edit of the spec.
    pub fn declare(&mut self, [old_desired, old_max]: [Option<Units>; 2], [desired, max]: [Option<Units>; 2]) {
        self.max = max.filter(|_| max != old_max).unwrap_or(self.max);
        self.base = desired.filter(|_| desired != old_desired).unwrap_or(self.base).min(self.max);
    }

    /// Whether this read can be acted on. One that is unexpected must last: it is then a call that was never made, or
    /// else someone has scaled the group, and that is the new base.
    pub fn believe(&mut self, scene: &Scene, shows_terminations: bool) -> bool {
        let (live, now) = (Pair::of(scene), scene.view.clock);
        if !shows_terminations || !self.expected.contains(&live) || self.is_scaled() {
            let own: Vec<_> = self.expected.iter().chain(&self.possible).collect();
            let (since, is_scaled) = self.doubt.get_or_insert((now, false));
            *is_scaled |= !own.contains(&&live) && !self.recent.contains(&live);
            if now < *since + SETTLING {
                return false;
            }
            if own.iter().all(|it| it.max != live.max) {
                self.max = live.max;
            }
            if own.iter().all(|it| it.desired != live.desired) {
                self.base = live.desired;
            }
            self.base = self.base.min(self.max);
        }
        self.recent.retain(|pair| *pair != live);
        self.recent.insert(0, live);
        self.recent.truncate(REMEMBERED);
        (self.expected, self.possible, self.doubt) = (vec![live], Vec::new(), None);
        true
    }

    pub fn is_scaled(&self) -> bool {
        self.doubt.is_some_and(|(_, is_scaled)| is_scaled)
    }

    /// A minimum that was raised meanwhile raises it too.
    pub fn base(&self, scene: &Scene) -> Units {
        self.base.max(scene.live.min_size.unwrap_or_default())
    }

    /// The call that sets the desired capacity, with room for it, if either is lacking.
    pub fn resize(&mut self, scene: &Scene, desired: Units) -> Option<GroupCall> {
        self.set(scene, Pair { desired, max: Pair::of(scene).max.max(self.max).max(desired) })
    }

    pub fn restore(&mut self, scene: &Scene) -> Option<GroupCall> {
        self.set(scene, Pair { desired: self.base(scene), max: self.max.max(self.base(scene)) })
    }

    /// [`Self::restore`] without waiting to believe the read, for whichever sizes stand as the roll left them.
    pub fn restoration(&self, scene: &Scene) -> Option<GroupCall> {
        let (live, own) = (Pair::of(scene), || self.expected.iter().chain(&self.possible));
        let max = if own().any(|it| it.max == live.max) { self.max.max(self.base(scene)) } else { live.max };
        let desired = if own().any(|it| it.desired == live.desired) { self.base(scene) } else { live.desired };
        self.clone().set(scene, Pair { desired: desired.min(max), max })
    }

    fn set(&mut self, scene: &Scene, wanted: Pair) -> Option<GroupCall> {
        let live = Some(Pair::of(scene)).filter(|live| *live != wanted)?;
        (self.expected, self.possible) = (vec![wanted], vec![live]);
        let fields = AutoscalingGroup {
            desired_capacity: Some(wanted.desired).filter(|it| *it != live.desired),
            max_size: Some(wanted.max).filter(|it| *it != live.max),
            ..Default::default()
        };
        Some(GroupCall::UpdateAutoScalingGroup { name: scene.name(), fields: fields.into() })
    }

    /// AWS doesn't say whether a decrement is by the instance's weight or by one.
    pub fn terminate(&mut self, scene: &Scene, victims: &[Victim]) -> Vec<GroupCall> {
        let live = Pair::of(scene);
        (self.expected, self.possible) = (vec![live; 2], Vec::new());
        for victim in victims.iter().filter(|it| it.decrements) {
            self.possible.extend(&self.expected);
            for (pair, by) in self.expected.iter_mut().zip([victim.units, Units(1)]) {
                pair.desired = pair.desired - by;
            }
        }
        let call = |it: &Victim| GroupCall::TerminateInstanceInAutoScalingGroup {
            name: scene.name(),
            id: it.id.clone(),
            decrements: it.decrements,
        };
        victims.iter().map(call).collect()
    }
}
