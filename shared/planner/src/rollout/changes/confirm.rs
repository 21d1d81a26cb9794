//! Telling a roll's own changes from someone else's, and from stale reads of either.

use drover_model::lag;
use drover_spec::Units;
use jiff::SignedDuration;

use super::{Changes, Step};
use crate::{
    plan::{Operation, Stop},
    rollout::{ObservedGroup, Sizes, tag::RollTag, waits::keep_waiting},
};

/// After this many steps in a row were cut short, the roll lets go of `Launch` and waits a while.
const MOST_INTERRUPTIONS: u32 = 4;
const BACK_OFF: SignedDuration = SignedDuration::from_secs(10);

impl Changes {
    /// Waits until the read shows the last step, and takes in what others have changed. The roll may act on the read
    /// only if this gives no operation.
    pub fn confirm(&mut self, group: &ObservedGroup) -> Result<Option<Operation>, Stop> {
        let context = group.context;
        let written = context.last_write.unwrap_or_default().max(self.last_step.at);
        let is_in_doubt = lag::GROUP.after(written).is_in_doubt(context.now);
        let stale = || Err(keep_waiting("waiting for AWS to show the last step"));

        if !group.has_room_for_roll_tag() {
            // Only time can tell that a read is fresh.
            if lag::GROUP.after(self.last_step.at).is_in_doubt(context.now) {
                return stale();
            }
            self.last_step.is_interrupted = !self.last_step.other_sizes.is_empty();
        } else if !self.is_shown_by(group.roll_tag()) {
            if is_in_doubt && !context.has_unfinished_calls && self.last_step.at != Default::default() {
                return stale();
            }
            self.last_step.is_interrupted = true;
            return Ok(Some(self.mark(group, "marked the group, to see what came of the last step")));
        } else if lag::GROUP.after(self.last_step.at).is_in_doubt(context.now) && self.last_step.lags_in(group) {
            return stale();
        }

        self.count_interruption(group);
        self.forget_resumed(group);
        let is_foreign = self.adopt_foreign_sizes(group.sizes());
        self.last_step =
            Step { number: self.last_step.number, at: self.last_step.at, sizes: group.sizes(), ..Step::default() };
        // The mark keeps a read from before the change from undoing it.
        let Sizes { min, desired, max } = self.original;
        let note = format!("took in a change of the sizes, and will end with {desired} units, between {min} and {max}");
        Ok((is_foreign && group.has_room_for_roll_tag()).then(|| self.mark(group, note)))
    }

    /// Whether this read may be from before the last step.
    pub fn may_be_hidden_in(&self, group: &ObservedGroup) -> bool {
        lag::GROUP.after(self.last_step.at).is_in_doubt(group.context.now) && !self.is_shown_by(group.roll_tag())
    }

    fn is_shown_by(&self, tag: Option<RollTag>) -> bool {
        tag.is_some_and(|tag| tag.since == self.since && tag.step == self.last_step.number)
    }

    fn count_interruption(&mut self, group: &ObservedGroup) {
        if self.last_step.is_interrupted {
            self.interruptions += 1;
        } else if !self.last_step.other_sizes.is_empty() {
            self.interruptions = 0;
        }
        if self.interruptions >= MOST_INTERRUPTIONS {
            self.interruptions = 0;
            self.backs_off_until = Some(group.context.now + BACK_OFF);
        }
        self.backs_off_until.take_if(|until| *until <= group.context.now);
    }

    /// A process that the spec has come to list is no longer the roll's to resume. Nor is one that it has resumed, if
    /// someone has suspended that again.
    fn forget_resumed(&mut self, group: &ObservedGroup) {
        let step = &self.last_step;
        self.suspended.retain(|process| {
            let was_resumed = !step.is_interrupted && step.resumed.contains(process);
            group.is_suspended(process) && !was_resumed && !group.context.suspended_processes.contains(process)
        });
    }

    /// A size that the last step doesn't explain is the one to end with. Says whether there was any.
    fn adopt_foreign_sizes(&mut self, live: Sizes) -> bool {
        let step = &self.last_step;
        let others = step.other_sizes.iter().filter(|_| step.is_interrupted);
        let mut own: Vec<_> = others.chain([&step.sizes]).collect();
        // One call sets all three sizes, and others seldom change both limits. So the limits show if that call was made.
        let live_limits = |own: &&Sizes| usize::from(own.min == live.min) + usize::from(own.max == live.max);
        let most = own.iter().map(live_limits).max().unwrap_or_default();
        own.retain(|own| live_limits(own) == most);
        let choose = |size: fn(&Sizes) -> Units| {
            if own.iter().any(|own| size(own) == size(&live)) { size(&self.original) } else { size(&live) }
        };
        let (min, desired, max) = (choose(|it| it.min), choose(|it| it.desired), choose(|it| it.max));
        let is_foreign = !own.contains(&&live);
        self.original = Sizes { min: min.min(live.max), desired, max }.in_order();
        is_foreign
    }
}

impl Step {
    /// AWS doesn't promise that a group's tags trail its other settings, so this checks what it can of them too.
    fn lags_in(&self, group: &ObservedGroup) -> bool {
        let has_old_sizes = group.sizes() != self.sizes && self.other_sizes.contains(&group.sizes());
        let has_not_moved = self
            .last_moved
            .as_ref()
            .is_some_and(|(id, to_standby)| group.has_member(id) && group.has_in_standby(id) != *to_standby);
        !self.is_interrupted
            && (has_old_sizes || has_not_moved || self.last_victim.as_ref().is_some_and(|id| group.has_member(id)))
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn sizes(min: u32, desired: u32, max: u32) -> Sizes {
        Sizes { min: Units(min), desired: Units(desired), max: Units(max) }
    }

    #[test]
    fn a_size_that_a_person_sets_is_kept_though_a_step_that_was_cut_short_would_have_set_it_too() {
        let (original, own) = (sizes(5, 7, 11), [sizes(12, 12, 12), sizes(11, 11, 11)]);
        let tag = RollTag { since: Timestamp::UNIX_EPOCH, step: 4, original, own, suspended: Vec::new() };
        let mut changes = Changes::from_tag(tag);
        assert!(changes.adopt_foreign_sizes(sizes(5, 11, 12)));
        assert_eq!(changes.original, sizes(5, 11, 11));
    }
}
