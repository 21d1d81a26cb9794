//! From a plan's outcome to a phase, conditions and a due time. Pure, so that the sweep can foresee it.

use drover_model::{ConditionType, Declaration, Phase, Reason};
use jiff::Timestamp;

use crate::{
    Action,
    ledger::{Record, Stored},
    outcome::{Outcome, some_of},
    plan::Plan,
    retry::Setback,
};

/// `luck` is a number from 0 to 1, for jitter.
pub(crate) fn conclude(record: &mut Record, declaration: &Stored<Declaration>, plan: &Plan, now: Timestamp, luck: f64) {
    if std::mem::replace(&mut record.about, declaration.version) != declaration.version {
        (record.retries, record.due) = Default::default();
    }
    record.status.observed_generation = declaration.generation;

    let (setback, mut reason, mut message) = match &plan.outcome {
        Outcome::Settled | Outcome::Write(_) => (None, Reason::Available, String::new()),
        Outcome::Gone if declaration.keeps() => {
            (None, Reason::Absent, "drover has let go of it, and deleted nothing".into())
        }
        Outcome::Gone => (None, Reason::Absent, String::new()),
        Outcome::Blocked(reason, message) => (None, *reason, message.clone()),
        Outcome::Wait(wait) => (Some(Setback::Wait(wait)), wait.reason, wait.message.clone()),
        Outcome::Failed(error) => (Some(Setback::Error(error)), Reason::ReconcileError, error.explain()),
    };
    let is_synced = matches!(reason, Reason::Available | Reason::Absent) || reason.is_about_readiness();
    let pending = record.due.take();
    match setback {
        Some(setback) => {
            record.due = record.retries.next(setback, &declaration.manifest.spec.retry, pending, now, luck);
            if record.due.is_none() {
                (reason, message) = (Reason::Stalled, format!("{reason}: {message}"));
            }
        }
        None => record.retries = Default::default(),
    }

    let drifted: Vec<_> = plan.left.iter().filter(|left| left.reported.is_some()).collect();
    let is_working = record.due.is_some();
    record.due = record.due.or(drifted.iter().filter_map(|left| left.until).min());
    let status = &mut record.status;
    status.rollout.take_if(|_| status.at_provider.is_null() || plan.action == Action::Delete);
    match drifted.iter().find(|left| left.reported == Some(Reason::ScaleInPending)).or(drifted.first()) {
        _ if !is_synced || reason == Reason::Stalled => {
            status.set_condition(ConditionType::Synced, reason, &message, now)
        }
        Some(first) => {
            let paths =
                some_of(drifted.iter().filter(|left| left.reason == first.reason).map(|left| &left.change.path));
            status.set_condition(
                ConditionType::Synced,
                first.reported.unwrap_or(Reason::Drifted),
                &format!("AWS differs in {paths}; {}", first.reason),
                now,
            );
        }
        None => status.set_condition(ConditionType::Synced, Reason::ReconcileSuccess, "", now),
    }
    // While an update is on its way, Ready stays as it was, and keeps the generation that it was true of.
    if is_synced || plan.action == Action::Delete || reason == Reason::RolledBack {
        status.set_condition(ConditionType::Ready, reason, &message, now);
    } else if status.at_provider.is_null() || status.condition(ConditionType::Ready).is_none() {
        status.set_condition(ConditionType::Ready, Reason::Unavailable, "", now);
    }

    record.phase = match reason.phase(is_working) {
        Phase::Ready if !drifted.is_empty() => Phase::Drifted,
        phase => phase,
    };
}
