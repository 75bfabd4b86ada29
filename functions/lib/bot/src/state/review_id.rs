//! The ID of one review in the history.

use std::str::FromStr;

use jiff::Timestamp;
use nitless_forge::RepoName;
use serde::{Deserialize, Serialize};

/// Identifies a review within its repository. It includes the review's start time, because generations count from 1
/// again after a pull request's stored state has expired.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("{number}-{millisecond}-{generation}")]
pub struct Id {
    pub number: u64,
    millisecond: u64,
    pub(crate) generation: u64,
}

impl Id {
    pub(crate) fn new(number: u64, since: Timestamp, generation: u64) -> Self {
        Self { number, millisecond: since.as_millisecond().unsigned_abs(), generation }
    }

    /// The path of the review's page on the dashboard.
    pub fn page(self, repo: &RepoName) -> String {
        format!("/reviews/{repo}/{self}")
    }

    /// A sort key that puts a repository's newest review first.
    pub(crate) fn by_time(self) -> String {
        format!("{:016x}#{:x}#{}", !self.millisecond, !self.generation, self.number)
    }

    /// A sort key that groups reviews by pull request, and puts the newest of each first.
    pub(crate) fn by_pull(self) -> String {
        format!("{}#{:016x}#{:x}", self.number, !self.millisecond, !self.generation)
    }
}

impl FromStr for Id {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let parts: Result<Vec<u64>, _> = text.splitn(3, '-').map(str::parse).collect();
        let [number, millisecond, generation] = parts.map_err(drop)?.try_into().map_err(drop)?;
        Ok(Self { number, millisecond, generation })
    }
}
