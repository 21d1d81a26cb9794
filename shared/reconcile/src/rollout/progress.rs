//! A roll, as people and programs see it.

use drover_model::{RollProgress, RollStage};

use super::{
    batch::{Fate, Fitness, Fleet, Member},
    sizes::Sizes,
};

pub(super) fn measure(stage: RollStage, fleet: &Fleet, sizes: Option<&Sizes>) -> RollProgress {
    RollProgress {
        stage,
        desired: sizes.map_or(fleet.desired, |sizes| sizes.base),
        ready: fleet.ready(),
        updated: fleet.units(|it| it.fate == Fate::Stays && it.fitness == Fitness::Ready),
        pending: fleet.units(Member::is_awaited) + fleet.shortfall(),
        outdated: fleet.units(|it| it.is(Fate::Goes) || it.is(Fate::Spared)),
    }
}
