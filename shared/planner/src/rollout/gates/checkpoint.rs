//! `rollout.checkpoints`: the roll stops when this share of the group is new and ready, until `drover approve`.

use drover_model::Reason;

use super::GateInput;
use crate::{
    plan::Obstacle,
    rollout::{ObservedGroup, attempt::RollAttempt, survey::Survey},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub percent: u32,
}

/// The percentage that the roll may reach without an approval, if that is limited.
pub(in crate::rollout) fn next_checkpoint(survey: &Survey, attempt: &RollAttempt) -> Option<u32> {
    if survey.is_rolling_back {
        return None;
    }
    survey.rollout.checkpoints.iter().copied().find(|percent| *percent > attempt.passed_checkpoint)
}

impl Checkpoint {
    pub(super) fn check(input: &GateInput) -> Option<Self> {
        let next = next_checkpoint(input.survey, input.attempt)?;
        if !input.has_reached_goal {
            None
        } else if input.has_more_to_replace {
            Some(Self { percent: next })
        } else {
            // With nothing left to replace, only a checkpoint at the very end still stops the roll.
            (input.survey.rollout.checkpoints.last() == Some(&100)).then_some(Self { percent: 100 })
        }
    }

    pub(super) fn obstacle(&self, group: &ObservedGroup) -> Obstacle {
        let (approve, rollback) = (group.command("approve"), group.command("rollback"));
        let message = format!("holding at {}%; {approve} goes on, and {rollback} goes back", self.percent);
        Obstacle::Blocked(Reason::Checkpoint, message)
    }
}
