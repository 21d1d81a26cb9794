//! The engine's settings and ports, in one handle.

use std::sync::{Mutex, PoisonError};

use drover_model::{
    Event, Settings,
    ports::{Error, Ports, Result},
};
use jiff::{SignedDuration, Timestamp};

use crate::Ledger;

/// No step is begun this close to the deadline. It must exceed the adapters' timeout for one request.
const LAST_STEP: SignedDuration = SignedDuration::from_secs(20);

/// How many requests of one sort a worker has in flight.
pub(crate) const AT_ONCE: usize = 10;

pub struct Engine {
    pub settings: Settings,
    pub ledger: Ledger,
    pub ports: Ports,
    pub(crate) dice: Dice,
}

impl Engine {
    /// `seed` must differ between workers: client tokens and item versions come from it.
    pub fn new(settings: Settings, ports: Ports, seed: u64) -> Self {
        let dice = Dice::new(seed);
        Self { settings, ledger: Ledger::new(ports.store.clone(), dice.roll()), ports, dice }
    }

    pub fn now(&self) -> Timestamp {
        self.ports.clock.now()
    }

    /// A failure is only logged: a fleet must not depend on its audience.
    pub(crate) async fn publish(&self, event: Event) {
        if let Err(error) = self.ports.events.publish(&event).await {
            tracing::warn!(key = %event.key, %error, "an event was not published");
        }
    }

    pub(crate) fn check_time(&self, deadline: Timestamp) -> Result<()> {
        if self.now() + LAST_STEP < deadline { Ok(()) } else { Err(Error::OutOfTime) }
    }
}

/// The engine's only randomness, so that a seed replays a simulation.
pub(crate) struct Dice(Mutex<fastrand::Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(fastrand::Rng::with_seed(seed)))
    }

    pub fn roll(&self) -> u64 {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).u64(..)
    }

    /// From 0 to 1.
    pub fn fraction(&self) -> f64 {
        self.roll() as f64 / u64::MAX as f64
    }
}
