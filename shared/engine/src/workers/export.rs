//! `drover export`: reading what the planner's export asks for. It reads the engine's own account and region, and
//! writes nothing.

use std::collections::BTreeSet;

use drover_model::ports::{Error, Result};
use drover_planner::plan::{self, Export, ResourceId, Selection, Snapshot, Stop, StoredManifests};

use super::{Engine, catalog::Catalog, reader::Reader};

impl Engine {
    pub async fn export(&self, selection: &Selection) -> Result<Export> {
        self.export_by(|stored, snapshot| plan::export(&self.settings, &self.registry, selection, stored, snapshot))
            .await
    }

    /// These resources, and no others.
    pub async fn export_exactly(&self, wanted: &BTreeSet<ResourceId>) -> Result<Export> {
        self.export_by(|stored, snapshot| {
            plan::export_exactly(&self.settings, &self.registry, wanted, stored, snapshot)
        })
        .await
    }

    async fn export_by(
        &self,
        export: impl Fn(&StoredManifests, &Snapshot) -> Result<Export, Stop> + Sync,
    ) -> Result<Export> {
        let catalog = Catalog::read(&self.ledger).await?;
        let stored = StoredManifests::new(&self.settings.scope, catalog.resources().map(|(_, resource)| resource));
        let draft = |(): &(), snapshot: &Snapshot| Stop::split(export(&stored, snapshot));
        let exported = Reader::new(self).answer(&[()], draft).await.pop();
        exported.unwrap_or(Ok(Export::default())).map_err(|obstacle| Error::failed("exporting", obstacle.message()))
    }
}
