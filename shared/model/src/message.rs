//! The queues' messages. A message says what to look at, never what to do.
//!
//! Their JSON is stored data: messages are in flight during an upgrade.

use drover_spec::Key;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// SQS delays a message by this much at most. A longer wait is a chain of messages.
pub const LONGEST_DELAY: SignedDuration = SignedDuration::from_secs(900);

/// A hint that keeps finding the lease taken is dropped after this many tries, and left to the sweep.
const MOST_BOUNCES: u8 = 10;

/// "Look at this resource", or at this source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hint<T> {
    pub about: T,
    /// Set on a wake-up. A wake-up counts only while the stored due time is the same, so each resource has one chain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due: Option<Timestamp>,
    /// How often the hint was put back because another worker held the lease.
    #[serde(default)]
    pub bounces: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Actor>,
}

/// Who has changed a resource outside drover, and with which call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Actor {
    pub arn: String,
    pub action: String,
}

/// A hint, and how long to hold it back: whole seconds, up to [`LONGEST_DELAY`].
pub type Delayed<T> = (Hint<T>, SignedDuration);

impl<T> Hint<T> {
    pub fn about(about: T) -> Self {
        Self { about, due: None, bounces: 0, by: None }
    }

    pub fn at_once(about: T) -> Delayed<T> {
        (Self::about(about), SignedDuration::ZERO)
    }

    pub fn wake_up(about: T, due: Timestamp, now: Timestamp) -> Delayed<T> {
        let seconds = due.duration_since(now).as_secs_f64().ceil() as i64;
        (Self { due: Some(due), ..Self::about(about) }, SignedDuration::from_secs(seconds.max(0)).min(LONGEST_DELAY))
    }

    /// The hint to put back on its queue, with a delay that doubles each time. `None` once it has been tried enough.
    pub fn bounce(self) -> Option<Delayed<T>> {
        if self.bounces >= MOST_BOUNCES {
            return None;
        }
        let delay = SignedDuration::from_secs((1 << self.bounces).min(60));
        Some((Self { bounces: self.bounces + 1, ..self }, delay))
    }

    /// Whether this is a wake-up that may be some seconds late, to share a batch with others.
    pub fn is_patient(&self, delay: SignedDuration) -> bool {
        self.due.is_some() && delay > SignedDuration::from_secs(5)
    }
}

/// The part of a sweep that one invocation compares with AWS: some resources of one scope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SweepSlice {
    pub keys: Vec<Key>,
    /// When the previous sweep began. With `began`, this says which resources' turn it is to be read in full.
    pub last: Option<Timestamp>,
    pub began: Timestamp,
}
