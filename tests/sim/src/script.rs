//! Faults that a scenario aims at one call or item, so that they hit the same place however many awaits come before.

use drover_model::reads::Part;

use crate::cloud::Region;

/// A fault that strikes once, at the next request that matches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScriptedFault {
    /// The call with this action takes effect, and its sender hears of a timeout.
    LoseReplyTo(&'static str),
    /// The call with this action takes effect, and its sender dies.
    CrashAfterCall(&'static str),
    /// The item with this partition and sort key is written, and its writer dies.
    CrashAfterPut(&'static str, &'static str),
    /// The item with this partition and sort key is deleted, and its deleter dies.
    CrashAfterDelete(&'static str, &'static str),
}

/// The region at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot(pub(crate) Region);

#[derive(Clone, Default)]
pub struct Script {
    pub(crate) pending: Option<ScriptedFault>,
    /// Reads of these parts show the snapshot, and not the region as it is.
    pub(crate) stale: Option<(Snapshot, Vec<Part>)>,
    /// The worker that is being polled has crashed, so none of its requests may go out or return.
    pub(crate) has_crashed: bool,
}

impl Script {
    /// Crashes the worker if the pending fault is aimed at the request that the worker has just made.
    pub(crate) fn crash_if(&mut self, is_aimed_here: impl FnOnce(ScriptedFault) -> bool) {
        if self.pending.take_if(|fault| is_aimed_here(*fault)).is_some() {
            self.has_crashed = true;
        }
    }

    pub(crate) fn loses_reply_to(&mut self, action: &str) -> bool {
        self.pending.take_if(|fault| matches!(fault, ScriptedFault::LoseReplyTo(aim) if *aim == action)).is_some()
    }

    pub(crate) fn stale_region(&self, part: Part) -> Option<&Region> {
        let (Snapshot(region), parts) = self.stale.as_ref()?;
        parts.contains(&part).then_some(region)
    }
}
