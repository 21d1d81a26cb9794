//! Reading what is wanted of a leased resource, and what is stored about the resources that it refers to.

use std::collections::BTreeSet;

use drover_model::{Actor, Declaration, Phase, ports::Result, reads::Address};
use drover_spec::{Fields, Key, Manifest, kinds::LifecycleHook, reference::Choice};
use futures::future::try_join_all;

use super::Job;
use crate::{
    Engine,
    engine::AT_ONCE,
    ledger::{Record, Stored, Topic},
    outcome::hands_off,
    placement::place,
    plan::Aim,
    resolve::{Target, Targets},
};

/// Whether a resource stands in the way of deleting `target`.
pub(crate) fn is_user(declaration: &Stored<Declaration>, record: Option<&Record>, target: &Key) -> bool {
    let manifest = &declaration.manifest;
    // Two that refer softly to each other can leave together: each drops its references first.
    let is_leaving =
        declaration.removal.as_ref().map_or(!declaration.is_wanted(), |removal| removal.stage.is_certain());
    // A hook stays until its group has drained, and goes with it.
    let lets_go = is_leaving && target.kind.is_in_aws() && (!manifest.kind.may_need(target.kind) || is_hook(manifest));
    match record {
        _ if lets_go || manifest.key() == *target => false,
        Some(record) if record.phase_of(declaration) == Phase::Absent => false,
        Some(record) if record.uses.contains_key(target) => true,
        Some(record) if record.about == declaration.version => false,
        _ => declaration.is_wanted() && manifest.targets(|_| true).contains(target),
    }
}

fn is_hook(manifest: &Manifest) -> bool {
    manifest.kind.name() == LifecycleHook::KIND
}

impl Engine {
    pub(super) async fn load(
        &self,
        key: &Key,
        mut record: Stored<Record>,
        actors: BTreeSet<Actor>,
    ) -> Result<Option<Job>> {
        let Some(mut declaration) = self.ledger.get::<Declaration>(key).await? else {
            return self.forget(key, record).await.map(|()| None);
        };
        let before = record.entry.clone();
        actors.iter().for_each(|actor| record.memory.restraint.blame(actor, self.now()));
        let (targets, mut topics) = self.targets(key, &declaration, &mut record).await?;
        let aim = if declaration.is_wanted() {
            Aim::Present
        } else {
            topics.extend(record.topics.iter().cloned());
            match hands_off(&declaration.orders, self.now()) {
                Some(paused) => Aim::Untouched(paused),
                None => self.admit_removal(key, &mut declaration, &record).await?,
            }
        };
        Ok(Some(Job { key: key.clone(), declaration, record, before, aim, targets, topics, actors }))
    }

    /// Subscribes first and reads second, so that a target which changes in between wakes this resource.
    async fn targets(
        &self,
        key: &Key,
        declaration: &Declaration,
        record: &mut Record,
    ) -> Result<(Targets, BTreeSet<Topic>)> {
        let (manifest, settings) = (&declaration.manifest, &self.settings);
        let mut topics = Topic::finding(manifest);
        let (mut wanted, mut selectors) = (manifest.targets(|_| true), BTreeSet::new());
        wanted.extend(manifest.providers());
        for link in manifest.links() {
            if let Choice::Selected(selector) = &link.choice {
                topics.insert(Topic::selecting(manifest, link.reference.target));
                selectors.insert(Topic::labelled(
                    manifest,
                    link.reference.target,
                    selector.match_labels.first_key_value(),
                ));
            }
        }
        self.subscribe(key, &topics, record).await?;
        for topic in selectors {
            wanted.extend(self.ledger.members(&topic).await?);
        }
        topics.extend(wanted.iter().map(Topic::users));
        self.subscribe(key, &topics, record).await?;

        let mut beside = Topic::companions_of(manifest, &settings.aws_name(manifest));
        if let Some(known) = record.memory.identity.as_ref().filter(|_| is_hook(manifest) && !declaration.is_wanted()) {
            beside
                .extend(known.id.as_deref().and_then(Address::from_id).map(|it| Topic::group(&known.scope, &it.group)));
        }
        wanted.extend(try_join_all(beside.iter().map(|it| self.ledger.members(it))).await?.into_iter().flatten());

        let (mut targets, mut next) = (Targets::new(), Vec::from_iter(wanted.iter().cloned()));
        while !next.is_empty() {
            let keys = next.split_off(next.len().saturating_sub(AT_ONCE));
            for (declaration, record) in
                try_join_all(keys.iter().map(|key| self.ledger.resource(key))).await?.into_iter().flatten()
            {
                let target = Target::of(settings, &declaration, record.as_deref());
                // Further only where a cycle could lie.
                next.extend(
                    target
                        .needs
                        .iter()
                        .filter(|it| it.kind.may_need(key.kind) && wanted.insert((*it).clone()))
                        .cloned(),
                );
                targets.insert(declaration.manifest.key(), target);
            }
        }
        topics.extend(Topic::in_events(
            &place(settings, manifest, &targets).scope,
            manifest,
            &settings.aws_name(manifest),
        ));
        self.subscribe(key, &topics, record).await?;
        Ok((targets, topics))
    }

    pub(super) async fn subscribe(&self, key: &Key, topics: &BTreeSet<Topic>, record: &mut Record) -> Result<()> {
        let new: Vec<_> = topics.difference(&record.topics).cloned().collect();
        for topics in new.chunks(AT_ONCE) {
            try_join_all(topics.iter().map(|topic| self.ledger.join(topic, key))).await?;
        }
        record.topics.extend(new);
        Ok(())
    }

    pub(crate) async fn users(&self, target: &Key) -> Result<Vec<Key>> {
        let mut users = Vec::new();
        for keys in self.ledger.members(&Topic::users(target)).await?.chunks(AT_ONCE) {
            let resources = try_join_all(keys.iter().map(|key| self.ledger.resource(key))).await?.into_iter().flatten();
            users.extend(
                resources
                    .filter(|(it, record)| is_user(it, record.as_deref(), target))
                    .map(|(it, _)| it.manifest.key()),
            );
        }
        Ok(users)
    }
}
