//! `drover plan`: all that a push of some files would do, from the same planner, with nothing written.

mod proposal;
mod report;

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{Reason, ports::Result};
use drover_planner::plan::{
    DeclaredResource, Goal, Naming, Need, Obstacle, Outcome, Plan, PlanAction, RelatedResources, Snapshot,
    await_successors, hosts_of, possible_targets, scope_of,
};
use drover_spec::Key;

use self::proposal::{Staged, plan_input};
pub use self::{proposal::Proposal, report::Preview};
use super::{Engine, catalog::Catalog, followers::indexes_of_followers, reader::Reader};
use crate::ledger::Index;

struct Previewer<'a> {
    engine: &'a Engine,
    /// The store as the push would leave it.
    catalog: &'a Catalog,
    /// For each resource, those whose plans bear on its own.
    targets: BTreeMap<Key, BTreeSet<Key>>,
    /// Each resource that has been planned looks here as it will once its plan is carried out.
    related: RelatedResources,
    reader: Reader<'a>,
}

impl Engine {
    /// Targets come before their users. A resource that isn't in the proposal is there only if the push affects it.
    pub async fn preview(&self, proposal: Proposal) -> Result<Vec<Preview>> {
        let mut staged = Staged::new(self, Catalog::read(&self.ledger).await?, proposal);
        let mut related = staged.catalog.related(self);
        let pauses = staged.lift_pauses(self, &mut related);
        let catalog = &staged.catalog;
        let targets = self.targets_of_all(catalog, &related);
        let mut users: BTreeMap<Key, BTreeSet<Key>> = BTreeMap::new();
        for (user, target) in targets.iter().flat_map(|(user, all)| all.iter().map(move |target| (user, target))) {
            users.entry(target.clone()).or_default().insert(user.clone());
        }
        let affected = with_users(&users, staged.edited());
        let is_staying = |key: &Key| catalog.declarations.get(key).is_some_and(|it| it.removal.is_none());
        let to_plan =
            affected.iter().chain(&staged.given).filter(|key| is_staying(key) && !staged.dropped.contains(key));

        let mut previewer = Previewer { engine: self, catalog, targets, related, reader: Reader::new(self) };
        let mut plans = previewer.plan_in_layers(to_plan.cloned().collect()).await;
        plans.extend(previewer.plan_removals(staged.dropped.iter().cloned().collect()).await);
        previewer.refuse_namesakes(&mut plans);

        let report = |(key, plan): &(Key, Plan)| {
            let preview = Preview::new(key.clone(), plan).in_push(&staged, affected.contains(key))?;
            Some(preview.once_resumed(pauses.get(key)))
        };
        let mut previews: Vec<_> = plans.iter().filter_map(report).collect();
        self.warn_of_unused_images(&mut previews, catalog, &users);

        // These hold many small JSON trees, and the caller needn't wait while they are freed.
        let spent = (plans, previewer.related, staged);
        rayon::spawn(|| drop(spent));
        Ok(previews)
    }

    /// What each resource refers to, selects, follows or lives in.
    fn targets_of_all(&self, catalog: &Catalog, related: &RelatedResources) -> BTreeMap<Key, BTreeSet<Key>> {
        let mut followed: BTreeMap<Index, &Key> = BTreeMap::new();
        for (key, record) in catalog.records.iter().filter(|(key, _)| self.registry.relations(key.kind).has_aliases) {
            followed.extend(indexes_of_followers(key.kind, record).into_iter().map(|index| (index, key)));
        }
        catalog.map_resources(|resource| {
            let (settings, manifest) = (&self.settings, resource.manifest());
            let mut targets = resource.known_targets();
            targets.extend(possible_targets(settings, resource.declaration, related));
            targets.extend(manifest.providers());
            let hosts = hosts_of(settings, self.registry.relations(manifest.kind), resource, related);
            targets.extend(hosts.into_iter().map(|(host, _)| host.clone()));
            let aliases = self.indexes_for_aliases(manifest, &scope_of(settings, manifest, related));
            targets.extend(aliases.iter().filter_map(|index| followed.get(index)).map(|key| (*key).clone()));
            targets
        })
    }
}

/// These keys, their users, and those users' users.
fn with_users(users: &BTreeMap<Key, BTreeSet<Key>>, mut unvisited: Vec<Key>) -> BTreeSet<Key> {
    let mut all = BTreeSet::new();
    while let Some(key) = unvisited.pop() {
        if !all.contains(&key) {
            unvisited.extend(users.get(&key).into_iter().flatten().cloned());
            all.insert(key);
        }
    }
    all
}

impl Previewer<'_> {
    /// While the first layer is read and planned, AWS is already asked for the resources of the later ones.
    async fn plan_in_layers(&mut self, keys: BTreeSet<Key>) -> Vec<(Key, Plan)> {
        let layers = self.layers(keys);
        let Some((first, later)) = layers.split_first() else { return Vec::new() };
        let ahead = Reader::new(self.engine).read_ahead(self.first_needs(later.iter().flatten()));
        let (mut all, answered) = futures::join!(self.plan_layer(first), ahead);
        self.reader.take_in(answered);
        for layer in later {
            all.extend(self.plan_layer(layer).await);
        }
        all
    }

    fn layers(&self, mut waiting: BTreeSet<Key>) -> Vec<Vec<Key>> {
        let mut layers = Vec::new();
        while !waiting.is_empty() {
            let mut layer: Vec<_> = waiting.iter().filter(|key| !self.waits_for_any(key, &waiting)).cloned().collect();
            // The planner names the cycle.
            if layer.is_empty() {
                layer.extend(waiting.iter().cloned());
            }
            for key in &layer {
                waiting.remove(key);
            }
            layers.push(layer);
        }
        layers
    }

    /// What these resources' plans ask for before anything has been read.
    fn first_needs<'k>(&self, keys: impl Iterator<Item = &'k Key>) -> BTreeSet<Need> {
        let (engine, unread) = (self.engine, Snapshot::default());
        let resources = keys.filter_map(|key| self.catalog.resource(key));
        let inputs = resources.map(|resource| plan_input(engine, &self.related, resource, &Goal::Present));
        inputs.filter_map(|input| engine.registry.plan(input, &unread).err()).flatten().collect()
    }

    /// Targets of the resource's own kind, and those that may need it in turn, are soft, and don't count.
    fn waits_for_any(&self, key: &Key, waiting: &BTreeSet<Key>) -> bool {
        let counts = |target: &Key| {
            target.kind != key.kind && (key.kind.may_need(target.kind) || !target.kind.may_need(key.kind))
        };
        self.targets.get(key).into_iter().flatten().any(|target| waiting.contains(target) && counts(target))
    }

    async fn plan_layer(&mut self, keys: &[Key]) -> Vec<(Key, Plan)> {
        // Resources that refer softly to each other are planned twice: the first time only gives their ids.
        let resources = keys.iter().filter_map(|key| self.catalog.resource(key));
        if resources.flat_map(|resource| resource.manifest().links()).any(|link| link.reference.is_soft) {
            self.plan_and_assume_applied(keys).await;
        }
        self.plan_and_assume_applied(keys).await
    }

    async fn plan_and_assume_applied(&mut self, keys: &[Key]) -> Vec<(Key, Plan)> {
        let with_goal = |resource: DeclaredResource<'_>| {
            let declaration = resource.declaration;
            if declaration.is_wanted() { Goal::Present } else { Goal::absent(declaration, Vec::new()) }
        };
        let goals = keys.iter().filter_map(|key| Some((key.clone(), with_goal(self.catalog.resource(key)?)))).collect();
        let plans = self.plan(goals).await;
        for (key, plan) in &plans {
            let scope = plan.state.identity.as_ref().map(|identity| identity.scope.clone());
            self.related.assume_applied(key, plan.outlook(), scope);
        }
        plans
    }

    async fn plan_removals(&mut self, keys: Vec<Key>) -> Vec<(Key, Plan)> {
        if keys.is_empty() {
            return Vec::new();
        }
        let survey = self.catalog.inventory(self.engine, &self.related).survey(&BTreeSet::new());
        let mut users = self.catalog.users(self.engine);
        let with_goal = |key: Key| {
            let removed = self.catalog.resource(&key)?;
            let goal = match survey.fate(removed) {
                Some(fate) => fate.goal(removed, users.remove(&key).unwrap_or_default()),
                None => Goal::Postponed(Obstacle::protected(removed.declaration)),
            };
            Some((key, goal))
        };
        let goals = keys.into_iter().filter_map(with_goal).collect();
        let mut plans = self.plan(goals).await;
        for (key, plan) in plans.iter_mut().filter(|(_, plan)| plan.action == PlanAction::Delete) {
            let removal = self.catalog.declarations.get(key).and_then(|declaration| declaration.removal.as_ref());
            let successors = removal.iter().flat_map(|it| &it.successors).filter_map(|it| self.catalog.resource(it));
            if let Some(wait) = await_successors(key, successors) {
                plan.outcome = Outcome::Stopped(wait);
            }
        }
        plans
    }

    async fn plan(&mut self, goals: Vec<(Key, Goal)>) -> Vec<(Key, Plan)> {
        let Self { engine, catalog, related, reader, .. } = self;
        let plan = |(key, goal): &(Key, Goal), snapshot: &Snapshot| {
            let Some(resource) = catalog.resource(key) else { return Ok(None) };
            if let Some(error) = catalog.decoding_error(key) {
                let blocked = Obstacle::Blocked(Reason::ReconcileError, error.to_string());
                return Ok(Some((key.clone(), Plan::unchanged(resource, Outcome::Stopped(blocked)))));
            }
            Ok(Some((key.clone(), engine.registry.plan(plan_input(engine, related, resource, goal), snapshot)?)))
        };
        reader.answer(&goals, plan).await.into_iter().flatten().collect()
    }

    /// Of two resources that would be created under one name, the second would find the name taken.
    fn refuse_namesakes(&self, plans: &mut [(Key, Plan)]) {
        let mut takers = BTreeMap::new();
        for (key, plan) in plans {
            let has_unique_name = self.engine.registry.naming(key.kind) == Some(Naming::UniqueName);
            let Some(resource) = self.catalog.resource(key) else { continue };
            if plan.action != PlanAction::Create || !has_unique_name {
                continue;
            }
            let name = self.engine.settings.aws_name(resource.manifest());
            let place = plan.state.identity.as_ref().map(|identity| identity.scope.to_string());
            if let Some(first) = takers.insert((key.kind, place, name.clone()), key.clone()) {
                let message = format!("{first} is also named {name} in AWS; give one of them a `name`");
                plan.outcome = Outcome::Stopped(Obstacle::Blocked(Reason::NotOwned, message));
            }
        }
    }
}
