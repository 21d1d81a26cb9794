//! The entry points of drover's Lambda functions. This crate joins the engine to the ports of `drover-aws`.
//!
//! - [`serve`] is a function's `main`: it makes an engine from the environment, and runs Lambda's loop.
//! - [`triggers`] has a handler for each function, which turns a payload into work for the engine.

mod runtime;
pub mod triggers;

pub use lambda_runtime::Error;
pub use runtime::serve;
