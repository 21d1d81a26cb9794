//! Becoming the only writer of a resource, or of a group's hooks.

use drover_model::{
    Delayed, Hint,
    ports::{Error, Result},
};
use drover_spec::Key;
use jiff::Timestamp;

use crate::{
    Engine,
    ledger::{Entry, Lease, Stored},
};

impl Engine {
    /// The leased entry, or `None` if the hints need no work here and now.
    ///
    /// `parts` gives an entry's lease and the time of its pending wake-up, and `send` puts hints back on their queue.
    pub(crate) async fn lease<T: Entry>(
        &self,
        key: &Key,
        mut stored: Stored<T>,
        parts: fn(&mut T) -> (&mut Lease, Option<Timestamp>),
        mut hints: Vec<Hint<Key>>,
        send: impl AsyncFn(Vec<Delayed<Key>>) -> Result<()>,
        deadline: Timestamp,
    ) -> Result<Option<Stored<T>>> {
        hints.sort_by_key(|hint| (hint.due, hint.by.clone(), hint.bounces));
        hints.dedup_by_key(|hint| (hint.due, hint.by.clone()));

        let (now, (lease, pending)) = (self.now(), parts(&mut stored));
        if !lease.is_held(now) {
            // A wake-up that was superseded ends here. One that SQS couldn't hold back long enough goes on.
            hints.retain(|hint| hint.due.is_none() || hint.due == pending);
            if let Some(due) = hints.pop_if(|hint| hint.due.is_some_and(|due| due > now)).and_then(|hint| hint.due) {
                send(vec![Hint::wake_up(key.clone(), due, now)]).await?;
            }
            if hints.is_empty() {
                return Ok(None);
            }
            *lease = Lease::past(deadline);
            match self.ledger.save(&mut stored).await {
                Err(Error::Conflict) => {}
                leased => return leased.map(|()| Some(stored)),
            }
        }
        // The holder may have read the spec before the change that these hints are about.
        send(hints.into_iter().filter_map(Hint::bounce).collect()).await?;
        Ok(None)
    }
}
