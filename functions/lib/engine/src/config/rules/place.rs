//! The paths that configuration files name, and the mistakes in those files.

use std::fmt;

use nitless_core::RepoPath;
use serde::Serialize;

use super::quote;
use super::yaml::RawMistake;

/// The path of a file or a folder, with the number of the configuration line that names it.
#[derive(Debug, Clone)]
pub(super) struct NamedPath {
    pub(super) path: RepoPath,
    pub(super) line: u32,
}

impl NamedPath {
    /// Normalises a path. The error is a phrase such as "must be a path…", to put after the name of a YAML key.
    pub(super) fn new(written: &str, line: u32) -> Result<Self, &'static str> {
        let parts: Vec<_> =
            written.trim().split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
        if parts.is_empty() {
            Err("must be the path of a file or a folder")
        } else if parts.contains(&"..") || written.contains("://") {
            Err("must be a path inside the repository")
        } else {
            Ok(Self { path: parts.join("/").into(), line })
        }
    }

    pub(super) fn mistake(&self, why: &str) -> RawMistake {
        RawMistake { line: Some(self.line), why: format!("{} {why}", quote(self.path.as_str())) }
    }
}

/// Something wrong in one of the files that configure a review.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Mistake {
    pub path: RepoPath,
    pub line: Option<u32>,
    /// What is wrong, as a phrase to put after a colon in a message.
    pub why: String,
}

impl Mistake {
    pub(super) fn new(path: &RepoPath, RawMistake { line, why }: RawMistake) -> Self {
        Self { path: path.clone(), line, why }
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(", line {line}")).unwrap_or_default();
        write!(f, "In {}{line}: {}.", quote(self.path.as_str()), self.why)
    }
}
