//! The engine's only randomness, so that a seed replays a simulation.

use std::sync::{Mutex, PoisonError};

pub(crate) struct Rng(Mutex<fastrand::Rng>);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(fastrand::Rng::with_seed(seed)))
    }

    pub fn next(&self) -> u64 {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).u64(..)
    }

    /// From 0 to 1.
    pub fn fraction(&self) -> f64 {
        self.next() as f64 / u64::MAX as f64
    }
}
