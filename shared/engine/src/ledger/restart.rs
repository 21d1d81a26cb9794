//! Taking over a store from a process that may have been killed.

use drover_model::ports::Result;
use drover_planner::plan::Retries;

use super::{HookLease, Lease, Ledger, Record, SourceStatus};

impl Ledger {
    /// Gives back every lease and forgets every wait. Only a store's sole user may do this, as it starts.
    pub async fn restart(&self) -> Result<()> {
        for mut status in self.list::<SourceStatus>().await?.readable.into_values() {
            if status.lease != Lease::FREE {
                status.lease = Lease::FREE;
                self.save(&mut status).await?;
            }
        }
        for hook_lease in self.list::<HookLease>().await?.readable.values() {
            self.delete(hook_lease).await?;
        }
        for mut record in self.list::<Record>().await?.readable.into_values() {
            if record.lease != Lease::FREE || record.due.is_some() || record.retries != Retries::default() {
                record.lease = Lease::FREE;
                record.due = None;
                record.retries = Retries::default();
                self.save(&mut record).await?;
            }
        }
        Ok(())
    }
}
