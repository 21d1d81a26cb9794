//! Finding the instances that wait in a hook, where no event has told of them.

use drover_model::{Hint, ports::Result};
use drover_planner::{
    kinds::hooked_group,
    lifecycle::HookedGroup,
    plan::{Snapshot, Stop},
};
use drover_spec::Key;

use crate::workers::{Engine, catalog::Catalog, reader::Reader};

impl Engine {
    /// For where no events come. Gives the groups that have drover's hooks.
    pub async fn poll_hooks(&self) -> Result<Vec<Key>> {
        let catalog = Catalog::read(&self.ledger).await?;
        let groups = self.hooked_groups(catalog.declarations.keys(), &catalog);
        self.request_hook_runs(&groups, &mut Reader::new(self)).await?;
        Ok(groups.into_iter().map(|group| group.key).collect())
    }

    /// A group whose state can't be decoded is left out. Its status says so.
    pub(in crate::workers) fn hooked_groups<'k>(
        &self,
        keys: impl IntoIterator<Item = &'k Key>,
        catalog: &Catalog,
    ) -> Vec<HookedGroup> {
        keys.into_iter().filter_map(|key| hooked_group(&self.settings, catalog.resource(key)?).ok().flatten()).collect()
    }

    /// Hints at each of these groups in which an instance waits, and counts them. A group that can't be read gives no hint.
    pub(in crate::workers) async fn request_hook_runs(
        &self,
        groups: &[HookedGroup],
        reader: &mut Reader<'_>,
    ) -> Result<usize> {
        let look = |group: &HookedGroup, snapshot: &Snapshot| {
            Stop::split(group.has_waiting_instance(&self.settings, snapshot))
        };
        let answers = reader.answer(groups, look).await;
        let awaited = groups.iter().zip(answers).filter(|(_, has_waiting)| *has_waiting == Ok(true));
        let hints: Vec<_> = awaited.map(|(group, _)| Hint::at_once(group.key.clone())).collect();
        let count = hints.len();
        self.ports.queue.hooks(hints).await.map(|()| count)
    }
}
