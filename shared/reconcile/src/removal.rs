//! Removal is the dangerous path. A resource whose manifest vanished must get past the grace period, a fresh look at
//! the sources and the brake.

use std::collections::BTreeMap;

use drover_model::{
    Declaration, Hint, Phase, Reason, Removal, RemovalStage, Source,
    ports::{Error, Result},
    reads::{Address, By},
};
use drover_spec::{Fields, Key, State, kinds::AutoscalingGroup, tree};
use serde_json::Value;

use crate::{
    Engine, kinds,
    ledger::{Begun, Note, Reading, Record, Stored},
    outcome::{Limit, Outcome, Wait},
    placement::place,
    plan::Aim,
    resolve::{Resolver, Target, Targets},
};

type Declarations = BTreeMap<Key, Stored<Declaration>>;

fn held(message: impl Into<String>) -> Outcome {
    Outcome::Blocked(Reason::RemovalHeld, message.into())
}

fn pending(message: impl Into<String>) -> Wait {
    Wait::new(Reason::RemovalPending, message)
}

impl Engine {
    /// What may be done now about a resource that is no longer wanted.
    pub(crate) async fn admit_removal(
        &self,
        key: &Key,
        declaration: &mut Stored<Declaration>,
        record: &Record,
    ) -> Result<Aim> {
        let Some(Removal { since, stage }) = declaration.removal.clone() else {
            return Ok(Aim::leaving(declaration, self.users(key).await?));
        };
        if declaration.manifest.spec.state == State::Absent && record.phase == Phase::Absent {
            return Ok(Aim::Untouched(Outcome::Gone));
        }
        let is_gated = !matches!(stage, RemovalStage::Begun | RemovalStage::Explicit);
        if is_gated {
            let Some(grace) = self.settings.grace else {
                return Ok(Aim::Untouched(held("it has left the files; `drover run --prune` removes it")));
            };
            let left = (since + grace).duration_since(self.now());
            if left.is_positive() {
                let message = format!(
                    "it has left {}; unless it is back by {:.0}, it will be removed",
                    declaration.source,
                    since + grace
                );
                return Ok(Aim::Untouched(Outcome::Wait(Wait { limit: Limit::Sleep(left), ..pending(message) })));
            }
            if let Some(objection) = self.look_afresh(key).await? {
                return Ok(Aim::Untouched(objection));
            }
        }

        let all = self.ledger.by_key::<Declaration>().await?;
        if stage == RemovalStage::Held || stage == RemovalStage::Pending && self.brakes(&all).await? {
            self.advance(declaration, RemovalStage::Held).await?;
            let message = format!(
                "the brake holds this removal: it is one of more than {} in an hour, or would leave nothing managed; \
                 `drover approve` releases it",
                self.settings.brake
            );
            return Ok(Aim::Untouched(held(message)));
        }
        let keeps = declaration.keeps() || !self.heirs(&all, declaration, Some(record)).await?.is_empty();
        let users = if keeps { Vec::new() } else { self.users(key).await? };
        if is_gated {
            if stage != RemovalStage::Admitted {
                self.ledger.replace(key, Begun { at: self.now() }).await?;
            }
            // One that must wait for its users gets another fresh look when they are gone.
            self.advance(declaration, if users.is_empty() { RemovalStage::Begun } else { RemovalStage::Admitted })
                .await?;
        }
        Ok(if keeps { Aim::Orphaned } else { Aim::Deleted { users, is_asked: false } })
    }

    /// Objects unless every source has been read as it now is, and none that might declare the key stands rejected.
    async fn look_afresh(&self, key: &Key) -> Result<Option<Outcome>> {
        let listing = match self.ports.sources.list().await {
            Ok(listing) => listing,
            Err(error) => {
                return Ok(Some(Outcome::Wait(pending(format!("nothing is removed without a listing; {error}")))));
            }
        };
        let readings = self.ledger.list::<Reading>().await?;
        let unread = unread(&listing, &readings);
        if let Some(source) = unread.first() {
            let wait = pending(format!("waiting for {source} to be read, in case it declares this"));
            self.ports.queue.sources(unread.into_iter().map(Hint::at_once).collect()).await?;
            return Ok(Some(Outcome::Wait(wait)));
        }
        let may_declare =
            |source: &Source| !matches!(source, Source::Item(sk) if sk.parse::<Key>().is_ok_and(|other| other != *key));
        let rejected = readings.iter().find(|reading| !reading.problems.is_empty() && may_declare(&reading.source));
        Ok(rejected
            .map(|it| held(format!("nothing is removed while {} stands rejected; correct or delete it", it.source))))
    }

    async fn brakes(&self, all: &Declarations) -> Result<bool> {
        let now = self.now();
        let mut counted = self.ledger.by_key::<Begun>().await?;
        counted.retain(|_, begun| now < begun.at + Begun::COUNTS_FOR);
        let is_waiting = |it: &Declaration| {
            matches!(it.removal_stage(), Some(RemovalStage::Pending | RemovalStage::Held | RemovalStage::Approved))
        };
        let waiting = all.iter().filter(|(key, it)| is_waiting(it) && !counted.contains_key(key)).count();
        Ok(counted.len() + waiting > self.settings.brake || !all.values().any(|it| it.is_wanted()))
    }

    /// The keys that name the AWS resource of a removed one. If there are any, it is let go and not deleted.
    pub async fn heirs(&self, all: &Declarations, removed: &Declaration, record: Option<&Record>) -> Result<Vec<Key>> {
        // A companion is known by its references, so those must be resolved.
        let is_companion = kinds::of(removed.manifest.kind).found_by == By::Parent;
        let records = if is_companion { self.ledger.by_key::<Record>().await? } else { BTreeMap::new() };
        let target = |(key, it): (&Key, _)| {
            (key.clone(), Target::of(&self.settings, it, records.get(key).map(|record| &record.entry)))
        };
        let targets = all.iter().filter(|(key, _)| is_companion || !key.kind.is_in_aws()).map(target).collect();
        let is_heir =
            |other: &Declaration| other.removal.is_none() && self.names_the_same(other, removed, record, &targets);
        Ok(all.iter().filter(|(_, other)| is_heir(other)).map(|(key, _)| key.clone()).collect())
    }

    /// Whether `theirs` wants the AWS resource that `ours`, with its record, stands for.
    pub(crate) fn names_the_same(
        &self,
        theirs: &Declaration,
        ours: &Declaration,
        record: Option<&Record>,
        targets: &Targets,
    ) -> bool {
        let (settings, kind, other) = (&self.settings, ours.manifest.kind, &theirs.manifest);
        let (scope, name, id) = match record.and_then(|record| record.memory.identity.as_ref()) {
            Some(identity) => (identity.scope.clone(), identity.name.clone(), identity.id.as_deref()),
            None => {
                let manifest = &ours.manifest;
                (place(settings, manifest, targets).scope, settings.aws_name(manifest), manifest.external_name())
            }
        };
        let parts = |Declaration { manifest, source, .. }: &Declaration| {
            let it = Resolver { manifest, source, scope: &scope, targets }.resolve(&Value::Null);
            let fields = tree::merge(&it.initial.fields, &it.declared.fields);
            (kinds::of(manifest.kind).parts)(&fields, &settings.aws_name(manifest))
        };
        let is_same = match kinds::of(kind).found_by {
            By::Parent if other.kind == kind || other.kind.name() == AutoscalingGroup::KIND => {
                let mut own = parts(ours);
                own.extend(id.and_then(Address::from_id).map(|address| (kind.name(), address)));
                parts(theirs).iter().any(|part| own.contains(part))
            }
            _ if other.kind != kind => false,
            by => by == By::Name && settings.aws_name(other) == name || id.is_some() && other.external_name() == id,
        };
        is_same && other.spec.state == State::Present && place(settings, other, targets).scope.is_same_place(&scope)
    }

    /// Fails if the declaration has changed since it was read, which may mean that its manifest is back.
    async fn advance(&self, declaration: &mut Stored<Declaration>, stage: RemovalStage) -> Result<()> {
        if declaration.removal_stage() == Some(stage) {
            return Ok(());
        }
        let since = declaration.removal.as_ref().map_or(self.now(), |removal| removal.since);
        declaration.removal = Some(Removal { since, stage });
        self.ledger.save(declaration).await
    }

    /// Releases a removal that the brake holds, if it is still exactly as it was shown to the approver.
    pub async fn approve(&self, mut shown: Stored<Declaration>, by: &str) -> Result<()> {
        if shown.removal_stage() != Some(RemovalStage::Held) {
            return Err(Error::Conflict);
        }
        self.order(&mut shown, RemovalStage::Approved, by, "approved the removal").await
    }

    /// Removes a resource without grace or brake. Its manifest must have left its source first.
    pub async fn delete(&self, key: &Key, by: &str) -> Result<()> {
        // Ingest may be noting at this moment that the manifest has left.
        for _ in 0..5 {
            let Some(mut declaration) = self.ledger.get(key).await? else { return Ok(()) };
            match self.order(&mut declaration, RemovalStage::Explicit, by, "asked for deletion").await {
                Err(Error::Conflict) => {}
                done => return done,
            }
        }
        Err(Error::Conflict)
    }

    async fn order(
        &self,
        declaration: &mut Stored<Declaration>,
        stage: RemovalStage,
        by: &str,
        what: &str,
    ) -> Result<()> {
        let key = declaration.manifest.key();
        self.advance(declaration, stage).await?;
        self.ledger.note(&key, Note::new(self.now(), by, what)).await;
        self.ports.queue.resources(vec![Hint::at_once(key)]).await
    }
}

/// The sources that have changed, come or gone since they were last read.
pub(crate) fn unread(listing: &BTreeMap<Source, String>, readings: &[Stored<Reading>]) -> Vec<Source> {
    let mut unread = listing.clone();
    for reading in readings {
        // One that couldn't be fetched has no etag.
        let is_same = |etag: String| etag == reading.etag || reading.etag.is_empty() && reading.is_retried;
        if !unread.remove(&reading.source).is_some_and(is_same) || reading.unfinished {
            unread.insert(reading.source.clone(), String::new());
        }
    }
    unread.into_keys().collect()
}
