//! drover's engine. It imports `drover-spec` and no AWS SDK: the outside world comes in through [`ports`].
//!
//! - [`Engine::ingest`] turns a source (a file, a table item) into declarations.
//! - [`Engine::pass`] brings a batch of resources closer to their declarations, and never waits.
//! - [`Engine::attend`] runs the steps of the instances that wait in a batch of groups' hooks.
//! - [`Engine::sweep`] finds whatever the hints missed.
//! - [`Engine::preview`] plans like a pass, and writes nothing.
//! - [`Engine::export`] writes down what is there, as manifests.
//!
//! **Guaranteed:** any await may be the last, and any message may be lost, late or doubled, at the cost of time only.
//! **Assumed:** the store is strongly consistent, a worker does nothing after its deadline, clocks agree to within
//! seconds, and AWS shows a new resource within five minutes.

mod controls;

mod diff;
mod engine;
mod export;
mod ingest;
mod kinds;
mod lease;
pub mod ledger;
mod lifecycle;
mod outcome;
mod pass;
mod placement;
mod plan;

mod preview;
mod reader;
mod removal;
mod resolve;
mod retry;
mod rollout;
mod snapshot;
mod sweep;

pub use engine::Engine;
pub use export::{Export, Selection};
pub use ledger::Ledger;

pub use pass::Failures;
pub use plan::Action;
pub use preview::Preview;
pub use sweep::{Census, Swept};
