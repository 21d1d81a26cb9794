//! Indexes from a topic to keys. An entry is written before what it points to, so it may be stale but is never missing.

use std::collections::BTreeSet;

use drover_model::{Scope, Source, ports::Result};
use drover_spec::{
    Digest, Fields, Key, Kind, Manifest,
    kinds::{Attachment, AutoscalingGroup, GroupTag, LifecycleHook},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Ledger, Reading, or_lose};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Topic(String);

impl Topic {
    /// The keys that a source declares.
    pub fn source(source: &Source) -> Self {
        Self(format!("topic#source#{}", Reading::sk(source)))
    }

    /// The keys that refer to `target`.
    pub fn users(target: &Key) -> Self {
        Self(format!("topic#users#{target}"))
    }

    /// Where AWS's events find this manifest, whose resource has that name.
    pub(crate) fn in_events(scope: &Scope, manifest: &Manifest, name: &str) -> Option<Self> {
        let parameter = manifest.text("imageIdFromParameter").map(|parameter| Self::parameter(scope, parameter));
        parameter.or(is_group(manifest).then(|| Self::group(scope, name)))
    }

    /// The keys whose group has this name, which is all that an event gives.
    pub fn group(scope: &Scope, name: &str) -> Self {
        Self(format!("topic#group#{scope}#{}", Digest::of(name)))
    }

    /// The keys that a change to this resource may concern: by its id, or by a group's name, its companions too.
    pub fn resource(scope: &Scope, id: &str) -> Self {
        Self(format!("topic#resource#{scope}#{}", Digest::of(id)))
    }

    /// The keys that follow this SSM parameter.
    pub fn parameter(scope: &Scope, name: &str) -> Self {
        Self(format!("topic#parameter#{scope}#{}", Digest::of(name)))
    }

    /// The companions that may claim a part of this group: by its name in AWS, by reference, or by selector.
    pub(crate) fn companions_of(group: &Manifest, name: &str) -> Vec<Self> {
        let namespace = &group.metadata.namespace;
        let ways = [json!(name), json!([namespace, group.metadata.name]), json!([namespace])];
        ways.iter().filter(|_| is_group(group)).map(Self::companions).collect()
    }

    fn companions(way: &Value) -> Self {
        Self(format!("topic#companions#{}", Digest::of_json(way)))
    }

    /// Only these three could be taken for a part of the group's own lists.
    fn of_companion(manifest: &Manifest) -> Option<Self> {
        [Attachment::KIND, GroupTag::KIND, LifecycleHook::KIND].contains(&manifest.kind.name()).then_some(())?;
        let link = manifest.links().into_iter().find(|link| link.reference.target == AutoscalingGroup::KIND);
        Some(Self::companions(&match link.as_ref().map(|link| link.named()) {
            None => json!(manifest.text("autoscalingGroupName")),
            Some([named, ..]) => json!([manifest.metadata.namespace, named.name]),
            Some([]) => json!([manifest.metadata.namespace]),
        }))
    }

    /// The keys in that manifest's namespace that stand for `kind`, and have the label if there is one.
    pub(crate) fn labelled(beside: &Manifest, kind: &str, label: Option<(&String, &String)>) -> Self {
        Self(format!("topic#labelled#{}", Digest::of_json(&json!([beside.metadata.namespace, kind, label]))))
    }

    /// The keys in that manifest's namespace that have a selector for `kind`.
    pub(crate) fn selecting(beside: &Manifest, kind: &str) -> Self {
        Self(format!("topic#selecting#{}", Digest::of_json(&json!([beside.metadata.namespace, kind]))))
    }

    /// Where selectors and groups look for this manifest.
    pub(crate) fn finding(manifest: &Manifest) -> BTreeSet<Self> {
        let kind = manifest.stands_for();
        let is_target = Kind::all().flat_map(|kind| kind.rules().references()).any(|(_, it)| it.target == kind);
        let labels = manifest.metadata.labels.iter().map(Some).chain([None]);
        labels
            .filter(|_| is_target)
            .map(|label| Self::labelled(manifest, kind, label))
            .chain(Self::of_companion(manifest))
            .collect()
    }
}

fn is_group(manifest: &Manifest) -> bool {
    manifest.kind.name() == AutoscalingGroup::KIND
}

impl Ledger {
    pub async fn members(&self, topic: &Topic) -> Result<Vec<Key>> {
        Ok(self.items(&topic.0).await?.iter().filter_map(|item| item.sk.parse().ok()).collect())
    }

    pub(crate) async fn join(&self, topic: &Topic, key: &Key) -> Result<()> {
        let item = self.encode(&topic.0, &key.to_string(), &(), None)?;
        or_lose(self.store.put_if(item, None).await)
    }

    pub(crate) async fn leave(&self, topic: &Topic, key: &Key) -> Result<()> {
        match self.item(&topic.0, &key.to_string()).await? {
            Some(item) => or_lose(self.store.delete_if(&item.pk, &item.sk, item.version).await),
            None => Ok(()),
        }
    }
}
