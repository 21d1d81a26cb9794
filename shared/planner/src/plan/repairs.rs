//! The memory of recent repairs. The `rename`s are the names in stored format 1.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{Actor, Cause, Change, PausableTime, calls::Call};
use drover_spec::{Digest, tree};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
/// A field that has been repaired this often in an hour is contested.
const MOST_REPAIRS: usize = 3;

/// Recent repairs of drift, so that a quick repair doesn't make an incident worse.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RepairHistory {
    /// By field.
    repairs: BTreeMap<String, FieldRepairs>,
    #[serde(rename = "actor")]
    last_editor: Option<Editor>,
    pub(super) scale_in: Option<PendingScaleIn>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct FieldRepairs {
    times: Vec<Timestamp>,
    /// The calls of a repair whose effect hasn't shown yet. Different calls are its next step, and no new repair.
    calls: Option<Digest>,
    contested_since: Option<Timestamp>,
}

/// Who last changed the resource outside drover.
#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Editor {
    arn: String,
    heard_at: Timestamp,
}
drover_model::serialize_as_array!(Editor { arn, heard_at });

/// Drift whose repair would terminate instances.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(super) struct PendingScaleIn {
    /// Of the live values.
    pub values: Digest,
    /// When those values were first seen: in real time, and by the resource's own clock.
    pub seen_at: Timestamp,
    pub since: PausableTime,
}
drover_model::serialize_as_array!(PendingScaleIn { values, seen_at, since });

impl RepairHistory {
    pub fn note_editor(&mut self, actor: &Actor, now: Timestamp) {
        self.last_editor = Some(Editor { arn: actor.arn.clone(), heard_at: now });
    }

    /// Notes that AWS has accepted these calls, for these changes.
    pub fn note_repair(&mut self, changes: &[Change], calls: &[Call], now: Timestamp) {
        let calls = Digest::of_json(&tree::of(&calls));
        for change in changes.iter().filter(|change| change.cause == Cause::Drift) {
            let repairs = self.repairs.entry(change.path.clone()).or_default();
            if repairs.calls.as_ref().is_none_or(|last| *last == calls) {
                repairs.times.push(now);
            }
            repairs.calls = Some(calls.clone());
        }
    }

    /// Forgets what is older than an hour, and the contests that `drover sync` has ended.
    pub(super) fn forget_old(&mut self, drifted: &BTreeSet<&str>, synced: Option<Timestamp>, now: Timestamp) {
        self.last_editor.take_if(|editor| now >= editor.heard_at + HOUR);
        for (field, repairs) in &mut self.repairs {
            repairs.times.retain(|time| now < *time + HOUR);
            if !drifted.contains(field.as_str()) {
                repairs.calls = None;
            }
        }
        self.repairs.retain(|_, repairs| match repairs.contested_since {
            Some(since) => now < since + HOUR && synced.is_none_or(|synced| synced < since),
            None => !repairs.times.is_empty(),
        });
    }

    /// Begins a contest if the field has been repaired too often. Gives the end of the field's contest, if it has one.
    pub(super) fn contest(&mut self, field: &str, now: Timestamp) -> Option<Timestamp> {
        let repairs = self.repairs.get_mut(field)?;
        if repairs.contested_since.is_none() && repairs.times.len() >= MOST_REPAIRS {
            repairs.contested_since = Some(now);
        }
        repairs.contested_since.map(|since| since + HOUR)
    }

    pub(super) fn last_editor(&self) -> Option<&str> {
        self.last_editor.as_ref().map(|editor| editor.arn.as_str())
    }
}
