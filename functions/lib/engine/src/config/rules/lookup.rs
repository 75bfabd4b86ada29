//! Finds the repository file and its owner's defaults, and falls back on their last valid copies.

use nitless_core::source::{Neighbours, SourceError};
use nitless_core::{Redactor, RepoPath, Source};
use serde::{Deserialize, Serialize};

use super::file::RepositoryFile;
use super::{denied, links, mistakes};
use crate::config::ReviewSettings;
use crate::config::policy::Policy;

/// The paths at which a repository's `nitless.yml` may be. The first that exists is read.
pub const REPOSITORY_FILES: [&str; 4] = [
    ".github/nitless.yml",
    ".github/nitless.yaml",
    ".github/thrillhousebot.yml",
    ".github/thrillhousebot.yaml",
];

/// The paths of an owner's defaults file within its `.github` repository. The first that exists is read.
pub const DEFAULTS_FILES: [&str; 2] = [".github/nitless.yml", ".github/nitless.yaml"];

/// What the reader of a review can do about an unusable configuration file.
pub(super) const CHECK_FILE: &str = "Ask a maintainer to check the file with `nitless validate`";

/// The repository that holds the defaults for the repository `home`: `owner/.github`. `None` if `home` is that
/// repository itself, or is not written as `owner/name`.
pub fn defaults_repository(home: &str) -> Option<String> {
    let (owner, _) =
        home.split_once('/').filter(|(_, name)| !name.eq_ignore_ascii_case(".github"))?;
    Some(format!("{owner}/.github"))
}

/// The texts of a repository's `nitless.yml` and of its owner's defaults when each was last valid. An empty text means
/// that there was no file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastValid {
    own: Option<String>,
    defaults: Option<String>,
}

impl LastValid {
    /// The secret redactor that the last valid `nitless.yml` and owner's defaults configure.
    pub fn redactor(&self) -> Redactor {
        let [own, defaults] =
            [&self.own, &self.defaults].map(|it| it.as_deref().unwrap_or_default());
        RepositoryFile::over(defaults, own).unwrap_or_default().redactor
    }

    /// The settings for when to review, from `nitless.yml` (`own`) and the owner's `defaults`. An unusable file is
    /// replaced by its last valid copy. `None` if a file could not be read and the copies do not give a usable result.
    pub fn policy(
        &self,
        settings: &ReviewSettings,
        own: Lookup,
        defaults: Lookup,
    ) -> Option<Policy> {
        let is_unread = [&own, &defaults].iter().any(|it| matches!(it, Lookup::Failed(..)));
        let mut merged = MergedFiles::new(own, defaults, self);
        merged.file.apply_locks(settings);
        (merged.broken.is_none() || !is_unread).then_some(merged.file.policy)
    }
}

/// The result of looking for a repository's `nitless.yml` or for its owner's defaults.
#[derive(Debug)]
pub enum Lookup {
    /// The configuration file was not looked for, because there is nowhere to look or it is not wanted.
    NotMade,
    Absent,
    /// The configuration file exists: its name and its text.
    Found(String, String),
    /// The file may exist and could not be read: its name and the error.
    Failed(String, SourceError),
}

impl Lookup {
    /// Whether the file was found and is not a valid `nitless.yml`.
    pub fn is_invalid(&self) -> bool {
        matches!(self, Self::Found(_, text) if RepositoryFile::parse(text).is_err())
    }

    /// Reads the first of the paths `names` that exists in `source`, following symbolic links. `prefix`, such as
    /// `owner/.github:`, is put before the file's name in the result.
    pub async fn among(names: &[&str], source: &dyn Source, prefix: &str) -> Self {
        let paths: Vec<_> = names.iter().copied().map(RepoPath::from).collect();
        let reads = links::read_through(source, &paths).await;
        let first = names.iter().zip(reads).find_map(|(name, read)| match read {
            Ok(None) => None,
            Ok(Some((real, _))) if denied::contains(&real) => {
                let why =
                    SourceError::unavailable("the link leads to a file that may hold secrets");
                Some(Self::Failed(format!("{prefix}{name}"), why))
            }
            Ok(Some((_, text))) => Some(Self::Found(format!("{prefix}{name}"), text)),
            Err(error) => Some(Self::Failed(format!("{prefix}{name}"), error)),
        });
        first.unwrap_or(Self::Absent)
    }

    pub(super) async fn of_own(source: Option<&dyn Source>) -> Self {
        let Some(source) = source else { return Self::NotMade };
        Self::among(&REPOSITORY_FILES, source, "").await
    }

    pub(super) async fn of_defaults(neighbours: Option<&dyn Neighbours>) -> Self {
        let Some(neighbours) = neighbours else { return Self::NotMade };
        let Some(name) = defaults_repository(neighbours.home()) else { return Self::NotMade };
        match neighbours.visit(&name).await {
            Ok(Some(files)) => Self::among(&DEFAULTS_FILES, &*files, &format!("{name}:")).await,
            Ok(None) => Self::Absent,
            Err(error) => Self::Failed(name, error),
        }
    }
}

/// A repository's `nitless.yml` merged with its owner's defaults.
#[derive(Debug, Default)]
pub(super) struct MergedFiles {
    pub(super) file: RepositoryFile,
    /// The paths of the repository's `nitless.yml` and of its owner's defaults file. Empty for a missing file.
    pub(super) names: [String; 2],
    pub(super) last_valid: LastValid,
    /// The error, if `nitless.yml` or its defaults cannot be used, so that the excluded files are unknown.
    pub(super) broken: Option<String>,
    pub(super) notes: Vec<String>,
}

impl MergedFiles {
    pub(super) fn new(own: Lookup, defaults: Lookup, copies: &LastValid) -> Self {
        let mut this = Self { last_valid: copies.clone(), ..Self::default() };
        let own = this.text(0, own, copies.own.as_deref());
        let inherits = own.as_deref().is_none_or(RepositoryFile::inherits);
        let defaults = if inherits { defaults } else { Lookup::Absent };
        let defaults = this.text(1, defaults, copies.defaults.as_deref());
        match RepositoryFile::over(defaults.as_deref().unwrap_or(""), own.as_deref().unwrap_or(""))
        {
            Ok(file) => this.file = file,
            Err(mistake) => {
                let [own, defaults] = &this.names;
                this.broken =
                    Some(format!("`{own}` cannot be joined with `{defaults}`: {mistake}"));
            }
        }
        if this.broken.is_none() {
            this.last_valid = LastValid {
                own: own.or(copies.own.clone()),
                defaults: defaults.or(copies.defaults.clone()),
            };
        }
        this
    }

    /// The text to use for `nitless.yml` (`which` is 0) or the owner's defaults (1). An absent file gives an empty
    /// text, and an unusable one its last valid `copy`. `None` if that copy is missing, or the file was not looked for.
    fn text(&mut self, which: usize, lookup: Lookup, copy: Option<&str>) -> Option<String> {
        // An empty copy means that there was no file. That is still our best knowledge while the forge is down, but it
        // says nothing about a file that has appeared since.
        let real_copy = copy.filter(|copy| !copy.is_empty());
        let (name, problem, copy) = match lookup {
            Lookup::NotMade => return None,
            Lookup::Absent => return Some(String::new()),
            Lookup::Found(name, text) => match RepositoryFile::parse(&text) {
                Ok(file) => {
                    self.notes.extend(mistakes(&file, &format!("In `{name}`,")));
                    self.names[which] = name;
                    return Some(text);
                }
                Err(mistake) => {
                    (name, format!("on the default branch is invalid: {mistake}"), real_copy)
                }
            },
            Lookup::Failed(name, error) => {
                let copy = if matches!(error, SourceError::TooLarge) { real_copy } else { copy };
                (name, format!("could not be read from the default branch: {error}"), copy)
            }
        };
        let problem = format!("`{name}` {problem}");
        let copy = copy.filter(|copy| RepositoryFile::parse(copy).is_ok());
        match copy {
            Some(_) => self
                .notes
                .push(format!("{problem}. This review used the last valid copy. {CHECK_FILE}.")),
            None => self.broken = self.broken.take().or(Some(format!("{problem}. {CHECK_FILE}"))),
        }
        self.names[which] = name;
        copy.map(str::to_owned)
    }
}
