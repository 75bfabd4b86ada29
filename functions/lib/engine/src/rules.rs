//! What a repository's default branch says about how to review it.

use crate::redact::Redactor;
use crate::{RepoPath, ReviewSettings, Source};

/// The operator's and the repository's rules, together.
#[derive(Debug)]
pub struct Rules {}

/// A repository's prose instructions, for all files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Instructions {
    /// The file that they came from.
    pub path: RepoPath,
    /// The prose, redacted.
    pub text: String,
}

/// Instructions for some paths only.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PathInstructions {
    /// The glob, as written.
    pub glob: String,
    /// The prose, redacted.
    pub text: String,
}

/// What validation made of a repository file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Validation {
    /// It can be used, apart from what these sentences name.
    Usable(Vec<String>),
    /// It cannot be used.
    Invalid {
        /// The line at fault, where one is.
        line: Option<u32>,
        /// What is wrong.
        why: String,
    },
}

/// Whether a path is one of the names of the repository file.
pub fn is_repository_file(_path: &RepoPath) -> bool {
    todo!()
}

/// Checks the text of a repository file.
pub fn validate(_text: &str) -> Validation {
    todo!()
}

impl Rules {
    /// Reads the rules from the default branch, if there is one. `changed` are the paths of the
    /// change, whose folders may hold a `.gitattributes`. `last_valid` is what
    /// [`Rules::last_valid`] gave on an earlier review of this repository.
    pub async fn load(
        _settings: &ReviewSettings,
        _default_branch: Option<&dyn Source>,
        _change: &crate::Change,
        _last_valid: Option<&str>,
    ) -> Self {
        todo!()
    }

    /// What to keep for the next [`Rules::load`], if the repository file was just read and is
    /// valid, or is known to be absent.
    pub fn last_valid(&self) -> Option<&str> {
        todo!()
    }

    /// Why the repository's exclusions are unknown. Nothing may be sent to a model then.
    pub fn broken(&self) -> Option<&str> {
        todo!()
    }

    /// Why a file is not reviewed, if a glob, an attribute or the deny list says so.
    pub fn exclusion(&self, _path: &RepoPath) -> Option<String> {
        todo!()
    }

    /// Whether a file must never be read, under any name.
    pub fn is_denied(&self, _path: &RepoPath) -> bool {
        todo!()
    }

    /// The redactor, with the repository's additions.
    pub fn redactor(&self) -> &Redactor {
        todo!()
    }

    /// The first file of the instructions chain.
    pub fn instructions(&self) -> Option<&Instructions> {
        todo!()
    }

    /// The path instructions that govern a file, in the order they were declared.
    pub fn instructions_for(&self, _path: &RepoPath) -> Vec<&PathInstructions> {
        todo!()
    }

    /// What the summary should say about the rules, a sentence each.
    pub fn notes(&self) -> &[String] {
        todo!()
    }
}
