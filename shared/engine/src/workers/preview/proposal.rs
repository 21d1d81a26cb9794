//! What a push would make of the store, before any pass.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{Declaration, Home, Removal, RemovalStage, Source};
use drover_planner::plan::{DeclaredResource, Goal, Obstacle, PlanInput, RelatedResources};
use drover_spec::{Key, Manifest};

use crate::{
    ledger::Stored,
    workers::{
        Engine,
        catalog::{Catalog, declared},
    },
};

/// What to plan.
#[derive(Default)]
pub struct Proposal {
    pub declarations: Vec<Declaration>,
    /// The files that those are from, and any that are empty. What else these declare in the store leaves them.
    pub files: BTreeSet<Source>,
    /// The files may be stored under another folder. One of the same base name that has any of its keys is the same file.
    pub has_loose_names: bool,
    /// All else that is declared under this prefix leaves too. The empty prefix covers the table's items as well.
    pub prune: Option<String>,
}

pub(super) struct Staged {
    /// With the proposal's declarations in place of the stored ones.
    pub catalog: Catalog,
    pub given: BTreeSet<Key>,
    pub dropped: BTreeSet<Key>,
    /// The stored manifest of each given key that has one.
    pub stored: BTreeMap<Key, Manifest>,
    /// The given keys that had left their source.
    pub returning: BTreeSet<Key>,
    /// Each new key that takes over from a former one.
    pub renamed: BTreeMap<Key, Key>,
    /// Where a push of the same files would do something else than the plan shows.
    pub caveats: BTreeMap<Key, String>,
}

pub(super) fn plan_input<'a>(
    engine: &'a Engine,
    related: &'a RelatedResources,
    resource: DeclaredResource<'a>,
    goal: &'a Goal,
) -> PlanInput<'a> {
    let settings = &engine.settings;
    PlanInput { settings, resource, goal, related, is_thorough: true, is_preview: true, now: engine.now() }
}

impl Proposal {
    /// Gives the stored names that it has taken.
    fn adopt_stored_names(&mut self, catalog: &Catalog) -> BTreeSet<Source> {
        let base_name = |source: &Source| match source {
            Source::File(name) => name.rsplit('/').next().map(String::from),
            Source::Item(_) => None,
        };
        let mut names = BTreeMap::new();
        for declaration in &self.declarations {
            let stored = catalog.declarations.get(&declaration.manifest.key()).map(|stored| &stored.source);
            let is_same = |it: &&Source| !self.files.contains(it) && base_name(it) == base_name(&declaration.source);
            names.extend(stored.filter(is_same).map(|stored| (declaration.source.clone(), stored.clone())));
        }
        let stored_name = |source: &Source| names.get(source).unwrap_or(source).clone();
        self.files = self.files.iter().map(stored_name).collect();
        self.declarations.iter_mut().for_each(|declaration| declaration.source = stored_name(&declaration.source));
        names.into_values().collect()
    }

    fn replaces(&self, source: &Source) -> bool {
        let is_under =
            |prefix: &String| prefix.is_empty() || matches!(source, Source::File(name) if name.starts_with(prefix));
        self.files.contains(source) || self.prune.as_ref().is_some_and(is_under)
    }
}

impl Staged {
    pub fn new(engine: &Engine, catalog: Catalog, mut proposal: Proposal) -> Self {
        let mut guessed =
            if proposal.has_loose_names { proposal.adopt_stored_names(&catalog) } else { BTreeSet::new() };
        let is_stack = matches!(engine.settings.home, Home::Stack(_));
        let given: BTreeSet<_> = proposal.declarations.iter().map(|it| it.manifest.key()).collect();
        let is_dropped = |(key, stored): &(&Key, &Stored<Declaration>)| {
            !given.contains(key)
                && proposal.replaces(&stored.source)
                && (stored.is_in_source() || proposal.prune.is_some())
        };
        let dropped = catalog.declarations.iter().filter(is_dropped).map(|(key, _)| key.clone()).collect();
        let (stored, returning, renamed, caveats) = Default::default();
        let mut staged = Self { catalog, given, dropped, stored, returning, renamed, caveats };

        let mut added: BTreeMap<Source, Vec<Key>> = BTreeMap::new();
        for declaration in &proposal.declarations {
            let key = declaration.manifest.key();
            let holder = staged.catalog.declarations.get(&key).filter(|it| it.is_in_source()).map(|it| &it.source);
            if holder != Some(&declaration.source) && engine.registry.relations(key.kind).awaits_successors {
                added.entry(declaration.source.clone()).or_default().push(key.clone());
            }
            // Files with no place in the bucket may be meant for `drover apply`.
            let may_clash = |holder: &Source| matches!(holder, Source::File(_)) || !proposal.has_loose_names;
            let rival = holder
                .filter(|holder| may_clash(holder) && **holder != declaration.source && !proposal.replaces(holder));
            let caveat = match rival {
                Some(rival) => Some(format!("{rival} declares it too, and a push is refused until it no longer does")),
                None => guessed.take(&declaration.source).filter(|_| is_stack).map(|stored| {
                    format!("its file is taken for {stored} in the bucket; `drover push` needs --prefix for that")
                }),
            };
            staged.caveats.extend(caveat.map(|caveat| (key.clone(), caveat)));
            staged.declare(engine, declaration.clone());
        }
        for key in &staged.dropped {
            let Some(declaration) = staged.catalog.declarations.get_mut(key) else { continue };
            if let Source::Item(_) = declaration.source {
                staged
                    .caveats
                    .insert(key.clone(), "it is a table item, which `drover delete` removes, and no push".into());
            }
            if declaration.manifest.spec.protects() {
                declaration.outlives_source = true;
            } else {
                let successors = added.get(&declaration.source).into_iter().flatten().filter(|it| it.kind == key.kind);
                let removal = Removal::new(engine.now(), RemovalStage::Admitted);
                declaration.removal = Some(Removal { successors: successors.cloned().collect(), ..removal });
            }
        }
        staged
    }

    fn declare(&mut self, engine: &Engine, declaration: Declaration) {
        let key = declaration.manifest.key();
        let earlier = self.take_former_key(&declaration).or_else(|| self.catalog.declarations.remove(&key));
        let declaration = declaration.following(earlier.as_deref(), engine.now());
        self.returning
            .extend(earlier.as_ref().filter(|it| !it.is_in_source() && it.manifest.key() == key).map(|_| key.clone()));
        self.stored.extend(earlier.map(|it| (key.clone(), it.entry.manifest)));
        self.catalog.declarations.insert(key.clone(), Stored::new(&key, declaration));
    }

    /// If this is a rename, moves the record to the new key, and gives the former declaration.
    fn take_former_key(&mut self, declaration: &Declaration) -> Option<Stored<Declaration>> {
        let (key, former) = (declaration.manifest.key(), declaration.manifest.renamed_from()?);
        let new = Stored::new(&key, declaration.clone());
        let old = self.catalog.resource(&former)?;
        let has_left = self.dropped.contains(&former) || !old.declaration.is_in_source();
        if !has_left || !declared(&new, self.catalog.record(&key)).may_take_over(old) {
            return None;
        }
        let record = self.catalog.records.remove(&former);
        self.catalog.records.extend(record.map(|record| (key.clone(), record)));
        self.dropped.remove(&former);
        self.renamed.insert(key, former.clone());
        self.catalog.declarations.remove(&former)
    }

    pub fn is_edited(&self, key: &Key) -> bool {
        let manifest = self.catalog.declarations.get(key).map(|declaration| &declaration.manifest);
        self.dropped.contains(key)
            || self.returning.contains(key)
            || self.given.contains(key) && self.stored.get(key) != manifest
    }

    pub fn edited(&self) -> Vec<Key> {
        let keys = self.given.iter().chain(&self.dropped).filter(|key| self.is_edited(key));
        keys.chain(self.renamed.values()).cloned().collect()
    }

    /// Ends every pause, so that the plan shows what `drover resume` would do. Gives what held each resource.
    pub fn lift_pauses(&mut self, engine: &Engine, related: &mut RelatedResources) -> BTreeMap<Key, Obstacle> {
        let pause_of = |(key, resource): (&Key, _)| {
            Some((key.clone(), engine.registry.pause_of(plan_input(engine, related, resource, &Goal::Present))?))
        };
        let pauses = self.catalog.resources().filter_map(pause_of).collect();
        if self.catalog.declarations.values().any(|declaration| declaration.orders.latest_pause().is_some()) {
            let now = engine.now();
            self.catalog.declarations.values_mut().for_each(|declaration| declaration.orders.set_pause(None, now));
            *related = self.catalog.related(engine);
        }
        pauses
    }
}
