//! What must hold of a rolled group after every event of the model, whoever caused the event.

use std::ops::RangeInclusive;

use drover_model::calls::{Call, GroupCall};
use jiff::{SignedDuration, Timestamp};

use super::{
    Verdict, ensure,
    rolled_group::{Pause, Terms},
};
use crate::{
    Actor, Moment,
    scaling::{Cause, GroupView, InstanceView},
};

/// From when a read may have been true until the last call made on it. No writer can know what others did meanwhile.
const BLIND: SignedDuration = SignedDuration::from_secs(120);
const BLIND_WITHOUT_FAULTS: SignedDuration = SignedDuration::from_secs(1);
/// How long AWS may take to answer what an outsider did: with a launch that fails once, a boot, and a termination.
const AFTERMATH: SignedDuration = SignedDuration::from_secs(120);
const HEAVIEST: i64 = 4;

/// The size that outsiders chose. It is a range where drover couldn't see a choice, or tell it from its own.
#[derive(Clone, Copy, Debug)]
struct Base {
    since: Timestamp,
    lowest: i64,
    highest: i64,
}

struct Judge<'a> {
    moments: &'a [Moment],
    terms: &'a Terms,
    blind: SignedDuration,
    /// The present base is last.
    bases: Vec<Base>,
    /// When ready units went without drover's doing, and how many.
    losses: Vec<(Timestamp, i64)>,
    /// When an outsider last scaled in, and how many units AWS may still take for that.
    scale_in: Option<(Timestamp, i64)>,
    /// When an outsider last made AWS launch. A heavy instance may then overshoot, and AWS trims the excess.
    outside_launch: Option<Timestamp>,
}

/// Gives the range in which the desired capacity may end.
pub fn check(
    moments: &[Moment],
    terms: &Terms,
    pauses: &[Pause],
    is_calm: bool,
) -> Result<RangeInclusive<i64>, String> {
    let blind = if is_calm { BLIND_WITHOUT_FAULTS } else { BLIND };
    let bases = vec![Base { since: Timestamp::UNIX_EPOCH, lowest: terms.desired, highest: terms.desired }];
    let mut judge = Judge { moments, terms, blind, bases, losses: Vec::new(), scale_in: None, outside_launch: None };
    for (index, pair) in moments.windows(2).enumerate() {
        let (before, moment) = (&pair[0].group, &pair[1]);
        if let Actor::Drover(call) = &moment.actor {
            check_pause(call, before, moment.time, pauses, blind)?;
            judge.check_size(before, moment)?;
        } else if moment.group.desired != before.desired {
            judge.follow_scaling(index + 1);
        }
        judge.check_floor(before, moment)?;
    }
    let base = judge.base();
    Ok(base.lowest..=base.highest)
}

fn check_pause(call: &Call, before: &GroupView, now: Timestamp, pauses: &[Pause], blind: SignedDuration) -> Verdict {
    let is_paused = pauses.iter().any(|it| it.from + blind < now && it.until.is_none_or(|until| now < until));
    let is_allowed = match call {
        Call::Group(GroupCall::ResumeProcesses { .. }) => true,
        Call::Group(GroupCall::SuspendProcesses { processes, .. }) => {
            *processes == ["InstanceRefresh"] || *processes == ["Terminate"] && before.is_suspended("Launch")
        }
        Call::Group(GroupCall::CreateOrUpdateTags { tags, .. }) => tags.contains_key("drover:roll"),
        // The sizes must cover an overshoot before `Terminate` is resumed.
        Call::Group(GroupCall::UpdateAutoScalingGroup { fields, .. }) => {
            before.is_suspended("Terminate") && fields.min_size.is_some()
        }
        Call::Group(_) => false,
        // The template and the lifecycle steps aren't paused.
        _ => true,
    };
    ensure!(!is_paused || is_allowed, "the group was paused at {now}, and drover called {}", call.action());
    Ok(())
}

/// The desired capacity that drover wrote at that moment, if it wrote one.
fn written_size(moment: &Moment) -> Option<i64> {
    let Actor::Drover(call) = &moment.actor else { return None };
    let Call::Group(GroupCall::UpdateAutoScalingGroup { fields, .. }) = &**call else { return None };
    fields.desired_capacity.or(fields.min_size).or(fields.max_size).map(|_| moment.group.desired)
}

impl Judge<'_> {
    fn base(&self) -> Base {
        self.bases[self.bases.len() - 1]
    }

    /// The bases that drover may still take for the present one.
    fn recent_bases(&self, now: Timestamp) -> &[Base] {
        &self.bases[self.bases.iter().rposition(|base| base.since + self.blind < now).unwrap_or(0)..]
    }

    fn lowest_base(&self, now: Timestamp) -> i64 {
        self.recent_bases(now).iter().map(|base| base.lowest).min().unwrap_or(0)
    }

    /// A person or the policy changed the desired capacity at that moment.
    fn follow_scaling(&mut self, index: usize) {
        let (before, moment, mut base) = (&self.moments[index - 1].group, &self.moments[index], self.base());
        let (now, size) = (moment.time, moment.group.desired);
        let is_by_policy = matches!(moment.actor, Actor::Aws);
        let takes_surge_back = is_by_policy && (base.highest..before.desired).contains(&size);
        if size > before.desired {
            self.outside_launch = Some(now);
        } else if !takes_surge_back {
            // Launches that AWS has begun still come, and the last of them may overshoot.
            let units = before.units(|_| true).max(before.desired + HEAVIEST - 1);
            self.scale_in = Some((now, units - size));
        }

        let (past, future) = self.moments.split_at(index);
        let mut soon = future.iter().take_while(|it| it.time <= now + self.blind);
        let may_be_overwritten = soon.any(|it| written_size(it).is_some());
        let mut recent = past.iter().rev().take_while(|it| it.time + BLIND >= now);
        let may_be_stale = recent.any(|it| it.group.desired == size);
        let last_write = past.iter().rev().find(|it| written_size(it).is_some()).filter(|it| it.group.desired == size);
        let may_be_drovers = last_write.is_some();
        // If drover hasn't looked since that write, the group seems never to have been scaled.
        if let Some(write) = last_write {
            for unseen in self.recent_bases(write.time) {
                base =
                    Base { lowest: base.lowest.min(unseen.lowest), highest: base.highest.max(unseen.highest), ..base };
            }
        }
        // The policy can scale out into the room that drover made for its surge.
        let chosen = size.min(self.terms.max);
        self.bases.push(if takes_surge_back || may_be_overwritten || may_be_stale || may_be_drovers {
            Base { since: now, lowest: base.lowest.min(chosen), highest: base.highest.max(chosen) }
        } else {
            Base { since: now, lowest: chosen, highest: chosen }
        });
    }

    fn check_size(&self, before: &GroupView, moment: &Moment) -> Verdict {
        let (now, desired) = (moment.time, moment.group.desired);
        if desired == before.desired {
            return Ok(());
        }
        let lowest = self.lowest_base(now);
        ensure!(
            desired >= lowest,
            "guarantee 8: drover asked for {desired} units at {now}, under the base of {lowest}"
        );
        let highest = self.recent_bases(now).iter().map(|base| base.highest).max().unwrap_or(0);
        // A surge may be rounded to a weight, on top of an overshoot.
        let with_surge = highest + self.terms.surge + 2 * (HEAVIEST - 1);
        // drover covers the instances that it has read, and AWS may have answered a scale-in since.
        let may_have_read = self.moments.windows(2).filter(|pair| (now - self.blind..=now).contains(&pair[1].time));
        let most = may_have_read.map(|pair| pair[0].group.units(|_| true)).fold(with_surge, i64::max);
        ensure!(desired <= most, "guarantee 8: drover asked for {desired} units at {now}, on a base of {highest}");
        Ok(())
    }

    fn check_floor(&mut self, before: &GroupView, moment: &Moment) -> Verdict {
        let now = moment.time;
        let mut blamed = None;
        let has_launched = moment.group.instances.iter().any(|it| before.instances.iter().all(|was| was.id != it.id));
        // Only a rebalancing makes AWS launch into a group that lacks nothing.
        if has_launched && before.units(|_| true) >= moment.group.desired && !moment.group.is_suspended("AZRebalance") {
            self.outside_launch = Some(now);
        }
        let mut pairs: Vec<_> =
            before.members().map(|was| (was, moment.group.instances.iter().find(|it| it.id == was.id))).collect();
        // A loss and AWS's answer to it can fall in one moment, and the loss comes first.
        pairs.sort_by_key(|(_, is)| is.and_then(|it| it.departure) == Some(Cause::ScaleIn));
        for (was, is) in pairs {
            let departure = is.and_then(|it| it.departure);
            let is_lost = was.is_ready && !is.is_some_and(|it| it.is_ready);
            if departure.is_none() && !is_lost {
                continue;
            }
            let is_excused = self.excuse(was, departure, moment);
            if is_lost && is_excused {
                self.losses.push((now, was.weight));
            } else if is_lost {
                blamed = Some((&was.id, departure));
            }
        }
        let Some((id, departure)) = blamed.filter(|_| !self.terms.by_refresh) else { return Ok(()) };

        let base = self.lowest_base(now);
        let floor = (base - self.terms.unavailable).max(self.terms.min_in_service.min(base));
        // AWS acts some seconds after the call that drover made in good faith.
        let is_aws = departure == Some(Cause::ScaleIn);
        let window = if is_aws { AFTERMATH } else { self.blind };
        let unseen: i64 = self.losses.iter().filter(|(time, _)| *time + window >= now).map(|(_, units)| units).sum();
        let (ready, culprit) = (moment.group.ready_units(), if is_aws { "AWS chose" } else { "drover terminated" });
        ensure!(
            ready + unseen >= floor,
            "guarantee 1: {culprit} {id} at {now}, which left {ready} units ready of {floor}"
        );
        Ok(())
    }

    /// Whether an outsider answers for an instance that left, or without a `departure`, fell sick.
    fn excuse(&mut self, instance: &InstanceView, departure: Option<Cause>, moment: &Moment) -> bool {
        let now = moment.time;
        match departure {
            Some(Cause::Request) if matches!(moment.actor, Actor::Drover(_)) => false,
            Some(Cause::ScaleIn) => {
                if let Some((time, units)) = &mut self.scale_in
                    && *time + AFTERMATH >= now
                    && *units >= instance.weight
                {
                    *units -= instance.weight;
                    return true;
                }
                let has_heavier = moment.group.members().any(|it| it.weight > instance.weight);
                has_heavier && self.outside_launch.is_some_and(|time| time + AFTERMATH >= now)
            }
            Some(_) | None => {
                self.outside_launch = Some(now);
                true
            }
        }
    }
}

pub fn trace(moments: &[Moment]) {
    let brief = |it: &InstanceView| {
        let state = match it.departure {
            Some(cause) => format!("{cause:?}"),
            None if it.is_ready => "ready".into(),
            None if it.is_serving => "serving".into(),
            None => "unready".into(),
        };
        format!("{} {} w{} {state}", it.id.trim_start_matches(['i', '-', '0']), it.image, it.weight)
    };
    for pair in moments.windows(2) {
        let Moment { time, actor, group } = &pair[1];
        let actor = match actor {
            Actor::Aws if *group == pair[0].group => continue,
            Actor::Aws => "AWS".into(),
            Actor::Drover(call) => call.action(),
            Actor::Person => "a person".into(),
        };
        let GroupView { min, desired, max, suspended, instances } = group;
        let instances: Vec<_> = instances.iter().map(brief).collect();
        println!("{time} {actor}: {min}/{desired}/{max} {suspended:?} {}", instances.join(", "));
    }
}
