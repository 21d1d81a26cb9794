//! An `External` or a `ProviderConfig` has nothing in AWS to plan for. It offers what its manifest says.

use drover_model::ports::Result;
use drover_spec::tree;
use serde_json::Value;

use crate::{
    outcome::{Outcome, Stop},
    plan::{Aim, Plan, Subject, in_use_by},
    snapshot::{Need, Snapshot},
};

pub(super) fn plan(subject: Subject<'_>, _: &Snapshot) -> Result<Plan, Vec<Need>> {
    let mut plan = Plan::nothing(subject);
    let outcome = match subject.aim {
        Aim::Present => {
            let digest = subject.manifest.digest();
            plan.at_provider =
                tree::merge(&subject.manifest.spec.own.clone().into(), &serde_json::json!({"specDigest": digest}));
            plan.memory.applied_from = Some(digest);
            Ok(Outcome::Settled)
        }
        Aim::Deleted { users, .. } => in_use_by(users).map(|()| Outcome::Gone),
        Aim::Orphaned => Ok(Outcome::Gone),
        Aim::Untouched(outcome) => Err(Stop::At(outcome.clone())),
    };
    if matches!(outcome, Ok(Outcome::Gone)) {
        plan.at_provider = Value::Null;
    }
    plan.ending(outcome)
}
