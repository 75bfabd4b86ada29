//! Remembers model answers, so that none is paid for twice.

use async_trait::async_trait;
use sha2::{Digest, Sha256};

/// A hash of some texts, such as the one that identifies a model request in the journal. It displays as 64 hexadecimal
/// digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, derive_more::Display)]
#[display("{}", hex::encode(_0))]
pub struct Key([u8; 32]);

impl Key {
    /// Hashes a sequence of texts into a key. The boundaries count, so `["ab", "c"]` and `["a", "bc"]` give different
    /// keys.
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_be_bytes());
            hash.update(part);
        }
        Self(hash.finalize().into())
    }

    /// The first eight bytes of this hash, as a number.
    pub fn number(self) -> u64 {
        u64::from_be_bytes(*self.0.first_chunk().expect("a key has 32 bytes"))
    }

    /// The first `digits` hexadecimal digits of this hash. An odd `digits` is rounded down.
    pub fn short(self, digits: usize) -> String {
        hex::encode(&self.0[..digits / 2])
    }
}

/// Stores the model answers that were paid for, within one repository. Answers are redacted before they are stored.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Reads the model answer that is stored under `key`. `None` if there is none.
    async fn get(&self, key: Key) -> Result<Option<String>, JournalError>;

    /// Stores an answer, replacing any other under the key.
    async fn put(&self, key: Key, entry: &str) -> Result<(), JournalError>;
}

/// The journal could not be read or written. The engine goes on without it, but in the service a failed read stops the
/// attempt.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct JournalError(pub String);
