//! Every finding that a change has had, and what has become of it.

mod batch_result;
pub(crate) mod checks;
mod evidence;
pub(crate) mod matching;
pub(crate) mod merge;
pub mod past;
mod places;
mod reconcile;
mod secrets;
pub(crate) mod suppressions;
mod trail;

use nitless_core::RepoPath;
use nitless_core::text::shorten;
use serde::{Deserialize, Serialize};

pub(crate) use self::batch_result::BatchResult;
pub(crate) use self::evidence::still_holds;
pub(crate) use self::reconcile::{Ledger, Observation};
use crate::answer::MAX_TITLE;
use crate::ground::has_left;
use crate::report::excerpt::excerpted;
use crate::report::{Confidence, Finding};
use crate::scope::Scope;

/// What an abridged entry keeps: characters of its text, and lines of its code.
const ABRIDGED_CHARS: usize = 300;
const ABRIDGED_LINES: usize = 8;

/// One finding, for the life of its pull request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The finding, at the place where its code was last seen. Its id never changes.
    pub finding: Finding,
    /// What has become of it.
    pub status: Status,
    /// The path that its file has on the base branch, if that is another.
    pub old_path: Option<RepoPath>,
    /// Whether it was made on a file that the change did not touch.
    pub is_outside: bool,
    /// Who made it.
    pub maker: Origin,
    /// Whether the change has changed since. Until it has, nothing in it can be a fix.
    pub has_aged: bool,
    /// Its own lines as they were when it was made. An edit of them may be its fix.
    pub made_on: Vec<String>,
    /// A changed line of the fix that closed it, which has to stay for as long as its own code does.
    pub cure: Option<String>,
    /// Whether the change added or deleted a line of it when it was made.
    #[serde(default)]
    pub is_on_changed_lines: bool,
    /// For a secret of a known shape, a short hash that tells it from others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
}

/// A finding that a round has made, before it is set against the earlier ones.
pub(crate) struct NewEntry {
    pub(crate) entry: Entry,
    /// The id of the earlier finding that the verifier says it is.
    pub(crate) same_as: Option<String>,
    /// A number that it shares with the findings of other batches that have its cause.
    pub(crate) cause: Option<usize>,
}

impl From<Entry> for NewEntry {
    fn from(entry: Entry) -> Self {
        Self { entry, same_as: None, cause: None }
    }
}

impl Entry {
    /// That of a finding which the model has just made on a change.
    pub(crate) fn new(finding: Finding, scope: &Scope) -> Self {
        let file = scope.file(&finding.path).map(|file| &file.change);
        Self {
            status: Status::Open,
            old_path: file.and_then(|file| file.old_path.clone()),
            maker: Origin::Model,
            is_outside: finding.grounded && file.is_none(),
            has_aged: false,
            made_on: finding.code().into_iter().map(str::to_owned).collect(),
            cure: None,
            is_on_changed_lines: finding.grounded
                && file.is_some_and(|file| !file.hunks().is_empty() && !has_left(&finding, file)),
            fingerprint: None,
            finding,
        }
    }

    /// The entry of a finding which plain code has just made.
    pub(crate) fn by_code(finding: Finding, scope: &Scope) -> Self {
        Self { maker: Origin::Code, ..Self::new(finding, scope) }
    }

    /// Keeps only what it takes to tell of the finding, and to know it again.
    pub fn abridge(&mut self) {
        self.finding.withhold_fix();
        let Finding { title, body, reviewer, other_places, evidence, rule, excerpt, .. } =
            &mut self.finding;
        for (text, limit) in [(title, MAX_TITLE), (reviewer, MAX_TITLE), (body, ABRIDGED_CHARS)] {
            *text = shorten(text, limit);
        }
        (*evidence, *rule) = Default::default();
        let excerpts = other_places.iter_mut().map(|place| &mut place.excerpt).chain([excerpt]);
        for lines in excerpts.flatten().map(|it| &mut it.lines).chain([&mut self.made_on]) {
            *lines = lines.iter().take(ABRIDGED_LINES).map(|line| excerpted(line)).collect();
        }
    }
}

/// Who made a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The model.
    Model,
    /// The model, with this confidence, which was capped since the verifier gave no verdict.
    Unverified(Confidence),
    /// Plain code, which makes it again in every round for as long as it holds.
    Code,
}

/// What has become of a finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It stands.
    Open,
    /// It has been dealt with.
    Resolved(Resolution),
    /// The writer with this login has declined it.
    Justified(String),
    /// What it was about is no longer there.
    Superseded(ObsoleteReason),
    /// The suppression with this id hides it.
    Suppressed(String),
}

/// How a finding is known to have been dealt with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    /// The code shows it.
    Fixed,
    /// The writer with this login says so.
    Declared(String),
    /// The writer with this login has resolved its thread.
    Thread(String),
}

/// What a finding has lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObsoleteReason {
    /// Its file is no longer part of the change.
    File,
    /// Its lines were taken back, with nothing in their place.
    Lines,
    /// It was posted unverified, and the verifier has since refuted it.
    Refuted,
    /// A graver finding of the same defect has taken its place.
    Replaced,
}

impl Status {
    /// Whether somebody decided it. Such a finding stays closed, whatever a model says.
    pub fn is_settled(&self) -> bool {
        !matches!(self, Self::Open | Self::Resolved(Resolution::Fixed) | Self::Superseded(_))
    }

    /// Whether the code has closed it, so that it can come back.
    pub(crate) fn is_over(&self) -> bool {
        *self != Self::Open && !self.is_settled()
    }

    /// Whether the defect has left the change, as far as anyone has said.
    pub fn is_fixed(&self) -> bool {
        matches!(
            self,
            Self::Resolved(_) | Self::Superseded(ObsoleteReason::File | ObsoleteReason::Lines)
        )
    }
}
