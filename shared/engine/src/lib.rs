//! drover's engine: everything async. It runs the pure planner over the ports, and imports no AWS SDK.
//!
//! - [`ledger`] keeps typed entries in the store.
//! - `workers` are the methods of [`Engine`]. They import the ledger, and never the other way round.
//!
//! | Method | Does |
//! | --- | --- |
//! | [`Engine::ingest`] | Turns sources, which are files and table items, into declarations |
//! | [`Engine::pass`] | Brings a batch of resources closer to their declarations, and never waits |
//! | [`Engine::run_hooks`] | Runs the steps of the instances that wait in a batch of groups' hooks |
//! | [`Engine::sweep`] | Finds whatever the hints missed |
//! | [`Engine::preview`] | Plans like a pass, and writes nothing |
//! | [`Engine::export`] | Writes down what is in AWS, as manifests |
//! | The others | Carry out an [`operator`]'s commands |
//!
//! **Guaranteed:** any await may be the last, and any message may be lost, late or doubled, at the cost of time only.
//! **Assumed:** the store is strongly consistent, a worker does nothing after its deadline, clocks agree to within
//! seconds, and AWS shows a new resource within five minutes.

pub mod ledger;
mod workers;

pub use drover_planner::{
    kinds::{GroupDetails, InstanceDetails, LaunchGeneration},
    plan::{Export, Fate, Offer, PlanAction, ResourceId, Selection},
};
pub use workers::{Engine, Failures, Preview, Proposal, SweepCounts, SweepReport, operator};

/// Fewer items than this are decoded or planned sooner than another thread could take them over.
const FEWEST_FOR_A_THREAD: usize = 12;
