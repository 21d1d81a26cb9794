//! Runs passes over the resources that the work queue names.

use drover_lambda::{Error, serve, triggers};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    serve(triggers::reconcile).await
}
