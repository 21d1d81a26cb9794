//! Which launch settings the group should have, and why.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The launch settings that the group should have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Option<String>", into = "Option<String>")]
pub(super) enum Target {
    #[default]
    Spec,
    /// The spec's settings were rolled back. They stay off the group until they change, or until `drover roll`.
    KnownGood { cause: Failure },
}

/// Why a roll failed, or was sent back.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Failure(pub String);

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A target is stored as the cause of the rollback, if there was one.
impl From<Option<String>> for Target {
    fn from(why_rolled_back: Option<String>) -> Self {
        why_rolled_back.map_or(Self::Spec, |why| Self::KnownGood { cause: Failure(why) })
    }
}

impl From<Target> for Option<String> {
    fn from(target: Target) -> Self {
        match target {
            Target::Spec => None,
            Target::KnownGood { cause } => Some(cause.0),
        }
    }
}
