//! Turns the bucket's files and the table's spec items into declarations.

use drover_lambda::{Error, serve, triggers};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    serve(triggers::ingest).await
}
