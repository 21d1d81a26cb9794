//! Content hashes.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

/// The first 128 bits of a SHA-256, in hex.
///
/// Digests are stored, and end up in AWS names (`namePrefix`), so the function can never change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(String);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        let hash = Sha256::digest(bytes);
        Self(format!("{:032x}", u128::from_be_bytes(std::array::from_fn(|index| hash[index]))))
    }

    /// JSON objects print with sorted keys, so equal values have equal digests.
    pub fn of_json(value: &Value) -> Self {
        Self::of(value.to_string())
    }

    pub fn short(&self) -> &str {
        self.0.get(..8).unwrap_or(&self.0)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[test]
fn the_digest_is_a_prefix_of_sha256() {
    assert_eq!(Digest::of("abc").to_string(), "ba7816bf8f01cfea414140de5dae2223");
    // This one begins with zeros.
    assert_eq!(Digest::of("286").to_string(), "00328ce57bbc14b33bd6695bc8eb32cd");
}
