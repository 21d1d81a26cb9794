//! Runs the steps of the instances that wait in drover's lifecycle hooks.

use drover_lambda::{Error, serve, triggers};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    serve(triggers::run_hooks).await
}
