//! The ids and names that a forge uses.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

macro_rules! numbers {
    ($($(#[$doc:meta])+ $name:ident;)+) => {$(
        $(#[$doc])+
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(derive_more::Display)]
        #[serde(transparent)]
        pub struct $name(pub u64);
    )+};
}

numbers! {
    /// The id of a GitHub App's installation on one account.
    InstallationId;
    /// A repository's id, which stays the same when it is renamed.
    RepoId;
    /// A pull request's number within its repository.
    PullNumber;
    /// The id of a pull request's review.
    ReviewId;
    /// The id of a comment, in the conversation or on a line.
    CommentId;
    /// The id of a check run, or of a commit status on Gitea.
    CheckId;
    /// The id of an archive of files that a CI workflow has uploaded.
    ArtifactId;
}

/// The error for text that is not a valid hash or repository name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not {expected}")]
pub struct InvalidName {
    text: String,
    expected: &'static str,
}

/// Declares a string type, such as a commit hash, whose text is validated when it is made or deserialised.
macro_rules! checked_name {
    ($(#[$doc:meta])+ $name:ident, $expected:literal, $is_valid:expr) => {
        $(#[$doc])+
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(derive_more::Display)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            /// The hash or repository name as text, in the form that the forge uses.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidName;

            fn try_from(text: String) -> Result<Self, InvalidName> {
                if $is_valid(&text) {
                    Ok(Self(text))
                } else {
                    Err(InvalidName { text, expected: $expected })
                }
            }
        }

        impl FromStr for $name {
            type Err = InvalidName;

            fn from_str(text: &str) -> Result<Self, InvalidName> {
                text.to_owned().try_into()
            }
        }
    };
}

checked_name! {
    /// The full hash of a git object, usually a commit.
    Sha, "a full git hash", is_hash
}

checked_name! {
    /// A repository as `owner/name`.
    RepoName, "a repository's owner/name", is_owner_and_name
}

fn is_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_owner_and_name(text: &str) -> bool {
    let is_part = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}

impl RepoName {
    /// Splits `owner/name` into the owner and the name.
    pub fn parts(&self) -> (&str, &str) {
        self.0.split_once('/').expect("the name was checked")
    }
}

impl Sha {
    /// The first seven digits of the hash.
    pub fn short(&self) -> &str {
        &self.0[..7]
    }
}

/// The name of a user or a bot. Comparison ignores case.
#[derive(Debug, Clone, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(transparent)]
pub struct Login(String);

impl Login {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl PartialEq for Login {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl<T: Into<String>> From<T> for Login {
    fn from(login: T) -> Self {
        Self(login.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_full_hexadecimal_hash_is_valid() {
        assert_eq!("0a".repeat(20).parse::<Sha>().unwrap().short(), "0a0a0a0");
        assert!("0a".repeat(32).parse::<Sha>().is_ok());
        assert_eq!("main".parse::<Sha>().unwrap_err().to_string(), "`main` is not a full git hash");
        assert!(serde_json::from_str::<Sha>(&format!("\"{}\"", "é".repeat(20))).is_err());
    }

    #[test]
    fn a_repository_name_is_exactly_two_path_segments() {
        assert!("rust-lang/.github".parse::<RepoName>().is_ok());
        for name in ["shop", "a/b/c", "a/..", "/b", "a/b?c"] {
            assert!(name.parse::<RepoName>().is_err(), "{name}");
        }
    }

    #[test]
    fn logins_ignore_case() {
        assert_eq!(Login::from("Nitless[bot]"), Login::from("nitless[bot]"));
    }
}
