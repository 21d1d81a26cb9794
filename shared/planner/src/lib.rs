//! Everything that drover decides. All of it is pure: specs, stored state, facts and the time go in, and calls and
//! reasons for waiting come out. Nothing here is async, and nothing here knows the store or the queues.
//!
//! Each module imports only those in an earlier line:
//!
//! 1. [`plan`]: the generic planner, and the traits that kinds implement. It names no kind.
//! 2. `rollout` and [`lifecycle`]: two state machines, which don't know each other.
//! 3. [`kinds`]: what is particular to each kind, and the registry of them all.

pub mod kinds;
pub mod lifecycle;
pub mod plan;
mod rollout;
