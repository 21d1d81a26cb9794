//! What a released drover stored or made public must mean the same to this one.
//!
//! The fixtures are in `stored`, whose README says how they were made. The tests read statuses and calls as JSON, so
//! that they outlast changes to the engine's types.

mod decoding;
mod digests;
mod fixture;
mod hooks;
mod names;
mod resources;
mod rolls;
mod upgrade;
