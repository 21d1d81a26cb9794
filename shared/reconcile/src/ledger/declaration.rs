//! What the sources say, as last accepted.

use drover_model::{Declaration, Source};
use drover_spec::{Digest, Key, Problem, tree};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Entry, Lease};

impl Entry for Declaration {
    const PK: &str = "declaration";
}

/// A removal that got past the brake, and counts against it for an hour.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Begun {
    pub at: Timestamp,
}

impl Begun {
    pub(crate) const COUNTS_FOR: SignedDuration = SignedDuration::from_hours(1);
}

impl Entry for Begun {
    const PK: &str = "removal";

    fn expires(&self) -> Option<Timestamp> {
        Some(self.at + Self::COUNTS_FOR)
    }
}

/// What came of the last look at a source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub source: Source,
    pub etag: String,
    /// Of the bytes that were read, so that a pipeline can find its own upload.
    pub digest: Option<Digest>,
    /// Why it was rejected. Empty if it was accepted.
    pub problems: Vec<Problem>,
    /// If it was rejected, the first keys that could be made out in it.
    pub mentions: Vec<Key>,
    /// The rejection may end with no change to the source: another holds one of its keys, or it couldn't be fetched.
    pub is_retried: bool,
    pub lease: Lease,
    /// An ingest began and hasn't ended, so the rest may be out of date.
    pub unfinished: bool,
}

impl Entry for Reading {
    const PK: &str = "source";
}

impl Reading {
    /// So that it fits a DynamoDB item.
    pub(crate) const MOST_PROBLEMS: usize = 100;
    pub(crate) const MOST_MENTIONS: usize = 500;

    pub(crate) fn new(source: Source) -> Self {
        let (etag, digest, problems, mentions, lease) = Default::default();
        Self { source, etag, digest, problems, mentions, is_retried: false, lease, unfinished: false }
    }

    /// An object's name can fill a whole `sk`, so this is a digest.
    pub fn sk(source: &Source) -> Digest {
        Digest::of_json(&tree::of(source))
    }
}
