//! How a look at a resource can end.

use std::fmt;

use drover_model::{AwsError, Orders, Pause, Reason, calls::Call, ports::Result};
use jiff::{SignedDuration, Timestamp};

use crate::snapshot::Need;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// Nothing is left to do.
    Settled,
    /// The resource doesn't exist, or is no longer drover's, as asked.
    Gone,
    /// Make these calls, in order, and look again.
    Write(Vec<Call>),
    /// Look again later.
    Wait(Wait),
    /// Only a person can move this on.
    Blocked(Reason, String),
    Failed(AwsError),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub reason: Reason,
    pub message: String,
    pub limit: Limit,
    /// How far things have come. A new highest value resets the count of attempts.
    pub progress: Option<i64>,
}

/// What ends a wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    /// Its retrier's attempts.
    Attempts,
    /// This long after it began.
    Timeout(SignedDuration),
    /// Whoever waits, by timers of its own.
    Endless,
    /// Nothing: look again after this long.
    Sleep(SignedDuration),
}

impl Wait {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), limit: Limit::Attempts, progress: None }
    }
}

pub type Obstacle = Outcome;

/// Why planning ended early.
#[derive(Debug)]
pub enum Stop {
    /// Read these, and plan again.
    Unread(Vec<Need>),
    At(Obstacle),
}

impl Stop {
    /// For the reader, which must be told apart what is only unread.
    pub fn split<T>(result: Result<T, Self>) -> Result<Result<T, Outcome>, Vec<Need>> {
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(Self::At(outcome)) => Ok(Err(outcome)),
            Err(Self::Unread(needs)) => Err(needs),
        }
    }

    pub fn wait(reason: Reason, message: impl Into<String>) -> Self {
        Wait::new(reason, message).into()
    }

    pub fn immutable(why: impl fmt::Display) -> Self {
        Self::blocked(Reason::Immutable, format!("{why}; undo the change, or use a new key"))
    }

    pub fn blocked(reason: Reason, message: impl Into<String>) -> Self {
        Self::At(Outcome::Blocked(reason, message.into()))
    }
}

impl From<Wait> for Stop {
    fn from(wait: Wait) -> Self {
        Self::At(Outcome::Wait(wait))
    }
}

impl From<serde_json::Error> for Stop {
    fn from(error: serde_json::Error) -> Self {
        Self::blocked(Reason::ReconcileError, format!("a value doesn't fit its field: {error}"))
    }
}

/// The first few of `names`, for a message.
pub(crate) fn some_of(names: impl IntoIterator<Item = impl ToString>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    match names.split_at_checked(5) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// How every look ends during a pause.
pub(crate) fn hands_off(orders: &Orders, now: Timestamp) -> Option<Outcome> {
    let Pause { by, until, .. } = orders.active_pause(now)?;
    Some(match until {
        Some(until) => Outcome::Wait(Wait {
            limit: Limit::Sleep(until.duration_since(now)),
            ..Wait::new(Reason::ReconcilePaused, format!("by {by}, until {until:.0} or `drover resume`"))
        }),
        None => Outcome::Blocked(Reason::ReconcilePaused, format!("by {by}, until `drover resume`")),
    })
}
