//! Sweeps on a schedule, and queues whatever needs a pass.

use drover_lambda::{Error, serve, triggers};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    serve(triggers::sweep).await
}
