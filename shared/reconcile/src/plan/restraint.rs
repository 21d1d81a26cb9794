//! Two rules keep a quick repair from making an incident worse. Both are overlays, and so hold back only drift.

use std::collections::BTreeMap;

use drover_model::{Actor, Cause, Change, PausableTime, Reason, ports::Result};
use drover_spec::{Digest, tree};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Planner;
use crate::{
    diff::{Diff, Overlay},
    kinds::{Managed, RowOf},
    outcome::Stop,
};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const MOST_REPAIRS: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Restraint {
    /// By field.
    repairs: BTreeMap<String, Repairs>,
    /// Who last changed the resource, and when that became known.
    actor: Option<(String, Timestamp)>,
    /// The values whose repair would terminate instances, and when they were first seen: in fact, and by the resource's
    /// clock.
    scale_in: Option<(Digest, Timestamp, PausableTime)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Repairs {
    times: Vec<Timestamp>,
    /// The calls of a repair whose effect hasn't shown yet. Different ones are its next step, and no new repair.
    calls: Option<Digest>,
    contested_since: Option<Timestamp>,
}

impl Restraint {
    pub fn blame(&mut self, actor: &Actor, now: Timestamp) {
        self.actor = Some((actor.arn.clone(), now));
    }

    /// Notes that AWS has accepted these calls, for these changes.
    pub fn count(&mut self, changes: &[Change], calls: &Digest, now: Timestamp) {
        for change in changes.iter().filter(|change| change.cause == Cause::Drift) {
            let repairs = self.repairs.entry(change.path.clone()).or_default();
            if repairs.calls.replace(calls.clone()).is_none_or(|last| last == *calls) {
                repairs.times.push(now);
            }
        }
    }
}

impl<K: Managed> Planner<'_, K> {
    /// The overlays that `diff` calls for. `drover sync KEY` lifts those that were there before it.
    pub(super) fn restrain(&mut self, row: &RowOf<K>, diff: &Diff) -> Result<Vec<Overlay>, Stop> {
        let drift: Vec<_> = diff.paths.iter().zip(&diff.changes).filter(|(_, it)| it.cause == Cause::Drift).collect();
        let mut overlays = self.contests(&drift);

        let is_drift = |field: &&str| drift.iter().any(|(path, _)| path.is_within(field));
        let fields = if drift.is_empty() { Vec::new() } else { K::terminating(row, diff)? };
        let fields: Vec<_> = fields.into_iter().filter(is_drift).collect();
        let values: Value = fields.iter().map(|field| tree::Path::from(*field).get(&diff.live).clone()).collect();
        let (view, pending, values) = (&self.view, &mut self.plan.memory.restraint.scale_in, Digest::of_json(&values));
        // Someone who is still scaling gets the whole delay again.
        pending.take_if(|(earlier, ..)| *earlier != values);
        if !fields.is_empty() {
            let &mut (_, seen, since) = pending.get_or_insert((values, view.now, view.clock));
            let left = (since + view.manifest.spec.drift.scale_in_delay()).duration_since(view.clock);
            if left.is_positive() && view.orders.synced.is_none_or(|synced| synced < seen) {
                let (until, key) = (view.now + left, view.manifest.key());
                let reason = format!(
                    "the repair would terminate instances, and waits until {until:.0}; change the spec, \
                     `drover pause {key}`, or go ahead with `drover sync {key}`"
                );
                overlays
                    .extend(fields.iter().map(|field| Overlay::until(field, &reason, Reason::ScaleInPending, until)));
            }
        }
        Ok(overlays)
    }

    fn contests(&mut self, drift: &[(&tree::Path, &Change)]) -> Vec<Overlay> {
        let (now, synced, memory) = (self.view.now, self.view.orders.synced, &mut self.plan.memory.restraint);
        memory.actor.take_if(|(_, time)| now >= *time + HOUR);
        memory.repairs.retain(|field, repairs| {
            repairs.times.retain(|time| now < *time + HOUR);
            repairs.calls.take_if(|_| drift.iter().all(|(_, change)| change.path != *field));
            let stands = |since| now < since + HOUR && synced.is_none_or(|synced| synced < since);
            repairs.contested_since.map_or(!repairs.times.is_empty(), stands)
        });
        let rival = memory.actor.as_ref().map_or("someone (CloudTrail can say who)", |(arn, _)| arn);
        let mut overlays = Vec::new();
        for (_, change) in drift.iter().filter(|(path, _)| !K::NEVER_CEDED.iter().any(|field| path.is_within(field))) {
            let is_contested = |it: &&mut Repairs| it.contested_since.is_some() || it.times.len() >= MOST_REPAIRS;
            if let Some(repairs) = memory.repairs.get_mut(&change.path).filter(is_contested) {
                let until = *repairs.contested_since.get_or_insert(now) + HOUR;
                let reason = format!("{rival} keeps changing it, so drover leaves it until {until:.0}");
                overlays.push(Overlay::until(&change.path, &reason, Reason::Contested, until));
            }
        }
        overlays
    }
}
