//! One resource's part of a plan, as people and programs see it.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{AwsError, Cause, Change, IgnoredChange, Phase, Reason, Replacement};
use drover_planner::plan::{Obstacle, Offer, Outcome, Plan, PlanAction};
use drover_spec::{Key, Manifest};
use serde::Serialize;

use super::proposal::Staged;
use crate::workers::{Engine, catalog::Catalog};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub key: Key,
    pub action: PlanAction,
    /// A path that starts with `spec.` is a change to the stored manifest, and not to AWS.
    pub changes: Vec<Change>,
    #[serde(rename = "left", skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<IgnoredChange>,
    /// Why the resource is blocked, or what it will wait for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Replacement>,
    /// At most how many instances are terminated with no successor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminates: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<Key>,
    /// The push causes this. Otherwise it is drift, or what an earlier push left undone.
    #[serde(rename = "edit")]
    pub is_edit: bool,
    /// The resource is in the proposal's files.
    #[serde(skip)]
    pub is_given: bool,
    /// The push takes the manifest out of its file.
    #[serde(skip)]
    pub is_dropped: bool,
    /// Those of `changes` that hide a secret, with nothing redacted.
    #[serde(skip)]
    pub secret_changes: Vec<Change>,
    #[serde(skip)]
    pub(in crate::workers) offers: Vec<Offer>,
    /// The failed read that ended the plan.
    #[serde(skip)]
    pub(in crate::workers) unread: Option<AwsError>,
}

impl Preview {
    pub(super) fn new(key: Key, plan: &Plan) -> Self {
        let advice =
            |offer: &Offer| format!("the stack needs {}; `drover push` or `drover adopt` sets it", offer.description);
        let warnings = plan.warnings.iter().cloned().chain(plan.offers.iter().map(advice)).collect();
        let unread =
            if let Outcome::Stopped(Obstacle::Failed(error)) = &plan.outcome { Some(error.clone()) } else { None };
        let (reason, message) = match &plan.outcome {
            Outcome::Settled | Outcome::Gone | Outcome::Write(_) => (None, String::new()),
            Outcome::Stopped(obstacle) => (Some(obstacle.reason()), obstacle.message()),
        };
        // An edit whose first step is to wait for its turn is an update all the same.
        let awaits_turn = reason == Some(Reason::Propagating) && !plan.changes.is_empty();
        let action = if awaits_turn {
            PlanAction::Update
        } else {
            reason.map_or(plan.action, |reason| action_when_stopped(plan.action, reason))
        };
        Self {
            key,
            action,
            changes: plan.changes.clone(),
            ignored: plan.ignored.clone(),
            reason,
            message,
            warnings,
            replaces: plan.replaces.clone(),
            terminates: (plan.terminates > 0).then_some(plan.terminates),
            renamed_from: None,
            is_edit: false,
            is_given: false,
            is_dropped: false,
            secret_changes: plan.secret_changes.clone(),
            offers: plan.offers.clone(),
            unread,
        }
    }

    /// Adds what the push changes in the store. `None` for a resource of another file that the push leaves as it is.
    pub(super) fn in_push(mut self, staged: &Staged, is_affected: bool) -> Option<Self> {
        let key = &self.key;
        let (manifest, record) = (&staged.catalog.declarations.get(key)?.manifest, staged.catalog.record(key));
        self.is_given = staged.given.contains(key);
        self.is_dropped = staged.dropped.contains(key);
        self.renamed_from = staged.renamed.get(key).cloned();
        if staged.returning.contains(key) {
            self.warnings.push("it had left its file, and this declares it again, which stops any removal".into());
        }
        self.warnings.extend(staged.caveats.get(key).cloned());

        let was_stuck = record.is_some_and(|it| [Phase::Blocked, Phase::Stalled, Phase::Waiting].contains(&it.phase));
        let is_news = self.changes.iter().any(|change| change.cause == Cause::Spec)
            || self.replaces.as_ref().is_some_and(|replaces| !replaces.needs_approval)
            || self.action == PlanAction::Create
            || self.action == PlanAction::Blocked && !was_stuck
            || self.warnings.iter().any(|warning| record.is_none_or(|it| !it.status.warnings.contains(warning)));
        self.is_edit = staged.is_edited(key) || is_affected && is_news;

        if let Some(stored) = staged.stored.get(key) {
            let mut edits = Change::between(stored, manifest);
            edits.retain(|edit| {
                edit.path.starts_with("spec.") && !self.changes.iter().any(|live| shows(manifest, live, edit))
            });
            self.changes.extend(edits);
        }
        let changes_store = self.changes.iter().any(|it| it.path.starts_with("spec."))
            || self.renamed_from.is_some()
            || staged.returning.contains(&self.key);
        if self.action == PlanAction::None && (changes_store || self.is_dropped) {
            self.action = PlanAction::Update;
        }
        (self.is_given || self.is_edit).then_some(self)
    }

    pub(super) fn once_resumed(mut self, pause: Option<&Obstacle>) -> Self {
        if let Some(pause) = pause {
            let afterwards = self.reason.map(|reason| format!("; after that, {reason}: {}", self.message));
            self.message = format!("{}{}", pause.message(), afterwards.unwrap_or_default());
            self.reason = Some(Reason::ReconcilePaused);
        }
        self
    }
}

/// Whether a change in AWS says what this edit of the manifest says, perhaps in another spelling.
fn shows(manifest: &Manifest, live: &Change, edit: &Change) -> bool {
    let Some(path) = edit.path.strip_prefix("spec.forProvider.") else { return false };
    let [live_field, field] = [&live.path, path].map(|path| path.split('.').next().unwrap_or_default());
    if field == "tags" {
        return path == live.path || path.strip_prefix(&live.path).is_some_and(|rest| rest.starts_with('.'));
    }
    let rules = manifest.kind.rules();
    field == live_field
        || rules.spellings(live_field).any(|spelling| spelling == field)
        || rules.references().any(|(plain, reference)| plain == live_field && field.starts_with(reference.stem))
}

impl Engine {
    /// `users` has, for each key, the resources that refer to it or follow it.
    pub(super) fn warn_of_unused_images(
        &self,
        previews: &mut [Preview],
        catalog: &Catalog,
        users: &BTreeMap<Key, BTreeSet<Key>>,
    ) {
        let edited: BTreeSet<_> =
            previews.iter().filter(|it| it.is_edit && it.action != PlanAction::None).map(|it| it.key.clone()).collect();
        let is_reached = |user: &Key| {
            let follows_alias = |manifest: &Manifest| {
                let has_alias = |version: &Option<String>| version.as_ref().is_some_and(|it| it.starts_with('$'));
                self.is_follower(manifest) || manifest.links().iter().any(|link| has_alias(&link.version))
            };
            edited.contains(user) || catalog.resource(user).is_some_and(|user| follows_alias(user.manifest()))
        };
        for preview in previews.iter_mut().filter(|it| it.is_edit && it.action == PlanAction::Update) {
            let has_new_image =
                preview.changes.iter().any(|change| change.path == "imageId" && change.cause == Cause::Spec);
            if has_new_image && !users.get(&preview.key).into_iter().flatten().any(is_reached) {
                preview.warnings.push(
                    "its new image reaches no group of this deployment; refer to it with no `version`, or set the new one".into(),
                );
            }
        }
    }
}

/// A plan that stops counts as blocked, unless stopping there is part of what was asked for.
fn action_when_stopped(planned: PlanAction, reason: Reason) -> PlanAction {
    let is_left_alone = [Reason::ReconcilePaused, Reason::Drifted].contains(&reason);
    let is_being_deleted =
        planned == PlanAction::Delete && [Reason::Deleting, Reason::InUse, Reason::Propagating].contains(&reason);
    if reason == Reason::Rolling {
        PlanAction::Update
    } else if is_left_alone || is_being_deleted || reason.is_about_readiness() {
        planned
    } else {
        PlanAction::Blocked
    }
}
