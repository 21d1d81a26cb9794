//! Reading the inventory for a batch's removals, once, and storing what the planner decides from it.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{Hint, Removal, RemovalStage, ports::Result};
use drover_planner::plan::{Goal, Inventory, RemovalChecks, SourceCheck};
use drover_spec::Key;
use futures::future::{join_all, try_join_all};

use super::Pass;
use crate::{
    ledger::{Index, RecentRemoval, SourceStatus},
    workers::{
        Failures,
        catalog::{Catalog, declared},
        harness::Task,
        ingest::unread_sources,
    },
};

impl Pass<'_> {
    /// Gives each task that has no goal yet its goal, or else a failure.
    pub(super) async fn decide_removals(&self, tasks: &mut [Task<Self>]) -> Failures {
        let removals: Vec<_> = tasks.iter_mut().filter(|task| task.job.goal.is_none()).collect();
        let stages: BTreeMap<_, _> = removals
            .iter()
            .filter_map(|task| Some((task.key.clone(), task.job.declaration.removal_stage()?)))
            .collect();
        if stages.is_empty() {
            return Failures::new();
        }
        let (catalog, checks) = match self.read_inventory(&stages).await {
            Ok(read) => read,
            Err(error) => return stages.into_keys().map(|key| (key, error.clone())).collect(),
        };
        // A companion's heirs are known by their references, and resolving those takes every resource.
        let removes_companion = stages.keys().any(|key| self.engine.registry.relations(key.kind).is_companion());
        let related = catalog.related_where(self.engine, |key| removes_companion || !key.kind.is_in_aws());
        let inventory = catalog.inventory(self.engine, &related);
        let decide = async |task: &mut Task<Self>| {
            let failure = self.decide_removal(task, &inventory, &checks).await.err()?;
            Some((task.key.clone(), failure))
        };
        join_all(removals.into_iter().map(decide)).await.into_iter().flatten().collect()
    }

    /// The order of these reads is a guard: sources, then their statuses, then declarations, and all of them after the
    /// removed resources' own declarations. Read at the same time, they could miss a rename and delete its resource.
    async fn read_inventory(&self, stages: &BTreeMap<Key, RemovalStage>) -> Result<(Catalog, RemovalChecks)> {
        let ledger = &self.engine.ledger;
        let sources = if stages.values().any(|stage| stage.is_guarded()) {
            self.check_sources().await?
        } else {
            SourceCheck::Listed { unread: Vec::new(), rejected: Vec::new() }
        };

        let members = try_join_all(stages.keys().map(async |key| ledger.members(&Index::users(key)).await)).await?;
        let referrers: BTreeMap<_, _> = stages.keys().cloned().zip(members).collect();
        let catalog = Catalog::read(ledger).await?;

        let mut recent_removals = BTreeSet::new();
        if stages.values().any(|stage| *stage == RemovalStage::Pending) {
            let (now, listed) = (self.engine.now(), ledger.by_key::<RecentRemoval>().await?);
            recent_removals.extend(listed.undecodable.keys().filter_map(|sk| sk.parse::<Key>().ok()));
            recent_removals
                .extend(listed.readable.into_iter().filter(|(_, it)| now < it.counts_until()).map(|it| it.0));
        }
        Ok((catalog, RemovalChecks { sources, recent_removals, referrers }))
    }

    /// Also asks for each unread source to be read, since the removals wait for that.
    async fn check_sources(&self) -> Result<SourceCheck> {
        let listing = match self.engine.ports.sources.list().await {
            Ok(listing) => listing,
            Err(error) => return Ok(SourceCheck::Failed(error.to_string())),
        };
        let statuses = self.engine.ledger.list::<SourceStatus>().await?;
        // That source may hold a rename, or a request to keep.
        if let Some(error) = statuses.undecodable.values().next() {
            return Ok(SourceCheck::Failed(error.to_string()));
        }
        let unread = unread_sources(&listing, &statuses);
        self.engine.ports.queue.sources(unread.iter().cloned().map(Hint::at_once).collect()).await?;
        let rejected =
            statuses.readable.into_values().filter(|status| status.is_rejected()).map(|status| status.entry.source);
        Ok(SourceCheck::Listed { unread, rejected: rejected.collect() })
    }

    /// Fails with a conflict if the declaration has changed since it was read, which may mean that its manifest is back.
    async fn decide_removal(
        &self,
        task: &mut Task<Self>,
        inventory: &Inventory<'_>,
        checks: &RemovalChecks,
    ) -> Result<()> {
        let Some(Removal { since, stage }) = task.job.declaration.removal.clone() else { return Ok(()) };
        let resource = declared(&task.job.declaration, Some(&task.entry));
        let decision = inventory.decide(resource, stage, checks);
        if let Goal::Orphaned = decision.goal {
            task.job.heirs = inventory.heirs(resource);
        }
        if decision.stage.is_certain() && !stage.is_certain() {
            self.engine.ledger.replace(&task.key, RecentRemoval { at: self.engine.now() }).await?;
        }
        if decision.stage != stage {
            task.job.declaration.removal = Some(Removal { since, stage: decision.stage });
            self.engine.ledger.save(&mut task.job.declaration).await?;
        }
        task.job.goal = Some(decision.goal);
        Ok(())
    }
}
