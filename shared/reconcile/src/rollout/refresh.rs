//! Starting and following AWS's own instance refresh.

use drover_model::{
    PausableTime, Reason,
    calls::{GroupCall, LaunchSettings},
    facts::{RefreshFacts, RefreshStatus},
    ports::Result,
    reads::Refreshes,
};
use drover_spec::{kinds::autoscaling_group::InstanceRefresh, tree};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::{
    Method, Roll, SETTLING, Scene, Step,
    launch::{FIELDS, Recipe},
    rolling,
};
use crate::{
    diff::{self, Overlay},
    outcome::{Limit, Stop, Wait},
};

/// A refresh's own events come sooner.
const POLL: SignedDuration = SignedDuration::from_secs(20);

/// A refresh that drover has asked for. The call takes no client token, so it is known as the next after another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sent {
    after: Option<String>,
    at: PausableTime,
    id: Option<String>,
    /// It carries the new settings, which reach the group only if it succeeds.
    has_desired_configuration: bool,
    /// AWS rolls it back by itself.
    has_rollback: bool,
    pub is_superseded: bool,
}

/// The launch settings that a roll is after, beside those that the group has.
pub(super) struct Goal {
    pub target: LaunchSettings,
    pub wanted: Recipe,
    pub recipe: Recipe,
    /// Whether they come to the same.
    pub is_set: bool,
}

/// What a refresh would be for.
#[derive(Clone, Copy)]
pub(super) struct Errand {
    pub is_back: bool,
    pub has_outdated: bool,
    /// Even the instances that match must go.
    pub takes_all: bool,
}

fn wait_for(refresh: &RefreshFacts, whose: &str) -> Stop {
    let RefreshFacts { id, status, percent, reason, .. } = refresh;
    let reason = if reason.is_empty() { String::new() } else { format!("; AWS says: {reason}") };
    let message = format!("{whose} instance refresh {id} is {status}, at {percent}%{reason}");
    Wait { limit: Limit::Sleep(POLL), ..Wait::new(Reason::Rolling, message) }.into()
}

impl Sent {
    fn is(&self, refresh: &RefreshFacts) -> bool {
        let is_next = self.after.as_ref() != Some(&refresh.id)
            && self.has_desired_configuration == refresh.has_desired_configuration;
        self.id.as_ref().map_or(is_next, |id| *id == refresh.id)
    }
}

/// Newest first.
fn recent(scene: &Scene) -> Result<Vec<RefreshFacts>, Stop> {
    scene.view.reads.detail(Refreshes { group: scene.name() }).cloned()
}

fn own(scene: &Scene, sent: &Sent) -> Result<Option<RefreshFacts>, Stop> {
    let newer = recent(scene)?.into_iter().take_while(|it| sent.after.as_ref() != Some(&it.id));
    Ok(newer.filter(|it| sent.is(it)).last())
}

/// Two that replace the same instances would each break the other's limits.
pub(super) fn await_others(scene: &Scene) -> Result<(), Stop> {
    recent(scene)?.first().filter(|it| it.status.is_active()).map_or(Ok(()), |it| Err(wait_for(it, "someone else's")))
}

/// Whether AWS takes the goal as a desired configuration, and could roll back from it.
fn can_be_desired(scene: &Scene, goal: &Goal) -> bool {
    let is_pinned =
        scene.live.templates().iter().all(|(_, it)| it.version.as_ref().is_some_and(|it| !it.starts_with('$')));
    let is_by_template = goal.target.launch_configuration.is_none() && scene.live.launch_configuration.is_none();
    // What an edit drops from a mixed policy must be cleared, and only an update does that.
    let (applied, declared) =
        (&scene.view.memory.applied["mixedInstancesPolicy"], scene.view.directive("mixedInstancesPolicy"));
    let is_kept = |path: &tree::Path| {
        !path.get(&declared).is_null() || path.is_within("launchTemplate.launchTemplateSpecification")
    };
    let drops_nothing = declared.is_null() || diff::fields(applied).iter().all(is_kept);
    !goal.is_set
        && is_pinned
        && is_by_template
        && drops_nothing
        && goal.wanted.can_be_matched()
        && goal.recipe.can_be_matched()
}

/// Keeps the update call off the launch settings while a refresh carries them or is about to, and while someone else's
/// would spread them unchecked.
pub(super) fn overlays(scene: &Scene, goal: &Goal, is_next: bool, roll: &Roll) -> Result<Vec<Overlay>, Stop> {
    if goal.is_set && roll.refresh.is_none() {
        return Ok(Vec::new());
    }
    let locks = |it: &RefreshFacts| it.status.is_active() && (it.has_desired_configuration || roll.refresh.is_none());
    let is_locked = recent(scene)?.first().is_some_and(locks);
    let is_carried =
        roll.refresh.as_ref().map_or(is_next && can_be_desired(scene, goal), |it| it.has_desired_configuration);
    let overlay = |field| Overlay { over_edits: true, ..Overlay::on_drift(field, "it waits for an instance refresh") };
    Ok(if is_locked || is_carried { FIELDS.map(overlay).into() } else { Vec::new() })
}

pub(super) fn cancellation(scene: &Scene, roll: &Roll) -> Result<Option<GroupCall>, Stop> {
    let own = roll.refresh.as_ref().map(|sent| own(scene, sent)).transpose()?.flatten();
    let can_be_cancelled = |it: &RefreshFacts| it.status.is_active() && it.status != RefreshStatus::Cancelling;
    Ok(own.filter(can_be_cancelled).map(|_| GroupCall::CancelInstanceRefresh { name: scene.name() }))
}

pub(super) fn step(scene: &Scene, method: &Method, goal: &Goal, errand: Errand, roll: &mut Roll) -> Result<Step, Stop> {
    // Whatever drover's own roll changed has been put back.
    roll.sizes = None;
    let settings = if let Method::Refresh(settings) = method { Some(settings) } else { None };
    let Some(sent) = &mut roll.refresh else {
        return settings
            .filter(|_| errand.has_outdated)
            .map_or(Ok(Step::Done), |settings| start(scene, settings, goal, errand, roll));
    };
    let (now, is_unwanted) = (scene.view.clock, sent.is_superseded || settings.is_none());
    let Some(own) = own(scene, sent)? else {
        roll.refresh.take_if(|sent| now >= sent.at + SETTLING);
        return Err(rolling("waiting for AWS to show the instance refresh"));
    };
    sent.id = Some(own.id.clone());
    if own.status.is_active() {
        sent.at = now;
        return match cancellation(scene, roll)?.filter(|_| is_unwanted) {
            Some(call) => Ok(Step::Write(format!("cancelled the instance refresh {}", own.id), vec![call])),
            None => Err(wait_for(&own, "the")),
        };
    }

    match own.status {
        RefreshStatus::Successful if !is_unwanted && goal.is_set => Ok(Step::Done),
        RefreshStatus::Successful if !is_unwanted && now < sent.at + SETTLING => {
            Err(rolling("waiting for AWS to show the refreshed settings"))
        }
        ref status if *status == RefreshStatus::Successful || is_unwanted => {
            roll.refresh = None;
            Err(rolling(format!("the instance refresh {} has ended", own.id)))
        }
        status => {
            let is_asked =
                settings.and_then(|it| it.preferences.as_ref()).is_some_and(|it| it.auto_rollback == Some(true));
            roll.leg.wants_way_back = is_asked && !sent.has_rollback && status == RefreshStatus::Failed;
            let reason = if own.reason.is_empty() { String::new() } else { format!(" ({})", own.reason) };
            Ok(Step::Failed(format!("the instance refresh {} ended as {status}{reason}", own.id)))
        }
    }
}

fn start(
    scene: &Scene,
    settings: &InstanceRefresh,
    goal: &Goal,
    errand: Errand,
    roll: &mut Roll,
) -> Result<Step, Stop> {
    let Errand { is_back, takes_all, .. } = errand;
    await_others(scene)?;
    let desired = can_be_desired(scene, goal).then(|| Box::new(goal.target.clone()));
    if desired.is_none() && !goal.is_set {
        return Err(Stop::wait(Reason::Propagating, "waiting for AWS to show the launch settings to refresh to"));
    }
    let mut preferences = settings.preferences.clone().unwrap_or_default();
    preferences.auto_rollback.take_if(|_| desired.is_none() || is_back);
    preferences.skip_matching.take_if(|_| takes_all);
    if is_back {
        (preferences.checkpoint_percentages, preferences.checkpoint_delay, preferences.alarm_specification) =
            (None, None, None);
        preferences.skip_matching = Some(goal.wanted.can_be_matched());
    }
    roll.is_started = true;
    roll.refresh = Some(Sent {
        after: recent(scene)?.into_iter().next().map(|it| it.id),
        at: scene.view.clock,
        id: None,
        has_desired_configuration: desired.is_some(),
        has_rollback: preferences.auto_rollback == Some(true),
        is_superseded: false,
    });
    let call = GroupCall::StartInstanceRefresh {
        name: scene.name(),
        strategy: settings.strategy.clone(),
        preferences: preferences.into(),
        desired,
    };
    Ok(Step::Write("started an instance refresh".into(), vec![call]))
}
