//! What passes over these manifests would do, from the same planner, with nothing written.

use std::collections::BTreeMap;

use drover_model::{Change, Declaration, IgnoredChange, Reason, Replacement, ports::Result, reads::By};
use drover_spec::Key;
use serde::Serialize;

use crate::{
    Action, Engine, kinds,
    ledger::{Record, Stored, exports},
    outcome::Outcome,
    placement::place,
    plan::{Aim, Plan, Subject, plan},
    reader::Reader,
    resolve::{Resolver, Target, Targets},
    snapshot::Snapshot,
};

#[derive(Clone, Debug, Serialize)]
pub struct Preview {
    pub key: Key,
    pub action: Action,
    pub changes: Vec<Change>,
    /// Differences that stay.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<IgnoredChange>,
    /// Why it is blocked, or what it will wait for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Replacement>,
}

type Records = BTreeMap<Key, Stored<Record>>;

impl Engine {
    /// Targets come before their users. With `prune`, whatever else is declared is planned for removal.
    pub async fn preview(&self, declarations: Vec<Declaration>, prune: bool) -> Result<Vec<Preview>> {
        let (mut others, records) =
            futures::try_join!(self.ledger.by_key::<Declaration>(), self.ledger.by_key::<Record>())?;
        let with_orders = |declaration: Declaration| {
            let key = declaration.manifest.key();
            let orders = others.get(&key).map(|it| it.orders.clone()).unwrap_or_default();
            (key, Stored::new("", Declaration { orders, ..declaration }))
        };
        let given: BTreeMap<_, _> = declarations.into_iter().map(with_orders).collect();
        others.retain(|key, _| !given.contains_key(key));
        let mut targets = Targets::new();
        for (key, declaration) in others.iter().chain(&given) {
            let mut target = Target::of(&self.settings, declaration, records.get(key).map(|it| &it.entry));
            target.is_leaving |= prune && others.contains_key(key);
            targets.insert(key.clone(), target);
        }

        let (mut reader, mut previews, mut waiting) =
            (Reader::new(&*self.ports.cloud), Vec::new(), BTreeMap::from_iter(&given));
        while !waiting.is_empty() {
            let is_next = |declaration: &Declaration| {
                self.needs(declaration, &targets).iter().all(|key| !waiting.contains_key(key))
            };
            let mut layer: Vec<_> = waiting.values().map(|it| &it.entry).filter(|it| is_next(it)).collect();
            if layer.is_empty() {
                layer.extend(waiting.values().map(|it| &it.entry));
            }
            // Those that refer softly to each other are planned twice: the first time only gives their ids.
            let is_soft = layer.iter().flat_map(|it| it.manifest.links()).any(|link| link.reference.is_soft);
            let mut plans = Vec::new();
            for _ in 0..=u8::from(is_soft) {
                let aim = |it: &Declaration| if it.is_wanted() { Aim::Present } else { Aim::leaving(it, Vec::new()) };
                plans = self
                    .plan_all(layer.iter().map(|it| (*it, aim(it))).collect(), &records, &targets, &mut reader)
                    .await;
                for (key, plan) in &plans {
                    let exports = exports(&plan.forecast).or_else(|| exports(&plan.at_provider));
                    targets.entry(key.clone()).and_modify(|target| {
                        (target.exports, target.is_current) = (exports, true);
                        target.scope = plan.memory.identity.as_ref().map(|it| it.scope.clone());
                    });
                }
            }
            for (key, _) in &plans {
                waiting.remove(key);
            }
            previews.extend(plans);
        }

        let removal = |(key, old): (&Key, &Stored<Declaration>)| {
            let record = records.get(key).map(|it| &it.entry);
            let is_named = given.values().any(|new| self.names_the_same(new, old, record, &targets));
            if old.keeps() || is_named { Aim::Orphaned } else { Aim::Deleted { users: Vec::new(), is_asked: false } }
        };
        let removed = others.iter().filter(|_| prune).map(|other| (&other.1.entry, removal(other))).collect();
        previews.extend(self.plan_all(removed, &records, &targets, &mut reader).await);
        self.refuse_namesakes(&mut previews, &given);
        Ok(previews.into_iter().map(Preview::new).collect())
    }

    /// Of two resources that would be created under one name, the second would find it taken.
    fn refuse_namesakes(&self, plans: &mut [(Key, Plan)], given: &BTreeMap<Key, Stored<Declaration>>) {
        let mut names = BTreeMap::new();
        for (key, plan) in plans
            .iter_mut()
            .filter(|(key, plan)| plan.action == Action::Create && kinds::of(key.kind).found_by == By::Name)
        {
            let Some(manifest) = given.get(key).map(|it| &it.manifest) else { continue };
            let name = self.settings.aws_name(manifest);
            if let Some(first) = names.insert(
                (key.kind, plan.memory.identity.as_ref().map(|it| it.scope.to_string()), name.clone()),
                key.clone(),
            ) {
                let message = format!("{first} is also named {name} in AWS; give one of them a `name`");
                plan.outcome = Outcome::Blocked(Reason::NotOwned, message);
            }
        }
    }

    /// What must be planned first. Soft targets only if they are of another kind, as an `External` is.
    fn needs(&self, Declaration { manifest, source, .. }: &Declaration, targets: &Targets) -> Vec<Key> {
        let resolver = Resolver { manifest, source, scope: &place(&self.settings, manifest, targets).scope, targets };
        manifest
            .links()
            .iter()
            .flat_map(|link| resolver.candidates(link))
            .filter(|key| key.kind != manifest.kind)
            .collect()
    }

    async fn plan_all(
        &self,
        all: Vec<(&Declaration, Aim)>,
        records: &Records,
        targets: &Targets,
        reader: &mut Reader<'_>,
    ) -> Vec<(Key, Plan)> {
        let unknown = Record::default();
        let think = |(declaration, aim): &(&Declaration, Aim), snapshot: &Snapshot| {
            let key = declaration.manifest.key();
            let record = records.get(&key).map_or(&unknown, |record| &record.entry);
            plan(Subject::new(&self.settings, declaration, record, aim, targets, self.now()), snapshot)
                .map(|plan| (key, plan))
        };
        reader.answer(&all, think).await
    }
}

impl Preview {
    fn new((key, Plan { action, changes, left, outcome, warnings, replaces, .. }): (Key, Plan)) -> Self {
        let (reason, message) = match outcome {
            Outcome::Settled | Outcome::Gone | Outcome::Write(_) => (None, String::new()),
            Outcome::Wait(wait) => (Some(wait.reason), wait.message),
            Outcome::Blocked(reason, message) => (Some(reason), message),
            Outcome::Failed(error) => (Some(Reason::ReconcileError), error.to_string()),
        };
        let action = match reason {
            None | Some(Reason::ReconcilePaused | Reason::Drifted) => action,
            Some(Reason::Rolling) => Action::Update,
            Some(reason) if reason.is_about_readiness() => action,
            Some(Reason::Deleting | Reason::InUse) if action == Action::Delete => action,
            Some(_) => Action::Blocked,
        };
        Self { key, action, changes, left, reason, message, warnings, replaces }
    }
}
