//! The timers and counts of a roll's way towards one target.

use drover_model::PausableTime;
use drover_spec::Units;
use jiff::Timestamp;

/// The roll's way towards one target. A new target begins a new attempt.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct RollAttempt {
    /// When the group was first seen with the target's settings. An earlier launch failure says nothing about them.
    pub since: Option<Timestamp>,
    /// When an instance last became ready, while others are awaited.
    pub last_progress: Option<PausableTime>,
    /// Since when the roll has lacked a launch, or any way to go on.
    pub stuck_since: Option<PausableTime>,
    /// The units that the open batch has terminated. `None` between batches.
    pub open_batch: Option<Units>,
    /// The end of the pause between two batches.
    pub rests_until: Option<PausableTime>,
    /// The percentage of the last checkpoint that was approved.
    pub passed_checkpoint: u32,
    /// The new capacity that has failed, and why the last of it did.
    pub failed_units: Units,
    pub last_failure: String,
}

impl RollAttempt {
    pub fn count_failure(&mut self, units: Units, why: String) {
        self.failed_units = self.failed_units + units;
        self.last_failure = why;
    }

    pub fn forgive_failures(&mut self) {
        self.failed_units = Units(0);
        self.since = None;
        self.last_progress = None;
        self.stuck_since = None;
    }
}
