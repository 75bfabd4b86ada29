//! Every finding that a change has had, and what has become of it.

mod batch_result;
pub(crate) mod checks;
mod fixes;
mod line_index;
mod location;
pub(crate) mod matching;
pub(crate) mod merge;
mod other_places;
pub mod past;
mod reconcile;
mod secrets;
pub(crate) mod suppressions;

use nitless_core::RepoPath;
use nitless_core::text::shorten;
use serde::{Deserialize, Serialize};

pub(crate) use self::batch_result::BatchResult;
pub(crate) use self::checks::Checks;
pub(crate) use self::fixes::is_fix_present;
pub(crate) use self::matching::{Rating, apply_rating, is_duplicate};
pub(crate) use self::past::Past;
pub(crate) use self::reconcile::Ledger;
pub(crate) use self::suppressions::ActiveSuppressions;
use crate::answer::MAX_TITLE;
use crate::ground::is_in_patch;
use crate::report::{Confidence, Finding, excerpted};
use crate::scope::Scope;

/// How many characters of a finding's body, and how many lines of its code, [`Entry::abridge`] keeps.
const ABRIDGED_CHARS: usize = 300;
const ABRIDGED_LINES: usize = 8;

/// The ledger's record of one finding, which is kept for the life of the pull request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The finding, at the place where its code was last seen. Its id never changes.
    pub finding: Finding,
    pub status: Status,
    /// The path of the finding's file on the base branch, if that path is different.
    pub old_path: Option<RepoPath>,
    /// Whether the finding was made on a file that the change did not touch.
    pub is_outside: bool,
    /// Whether the finding comes from the model, or from a built-in check such as the secret scan.
    #[serde(rename = "maker")]
    pub origin: Origin,
    /// Whether the change under review was edited after this finding was made. If not, it cannot contain a fix.
    #[serde(rename = "has_aged")]
    pub has_newer_revision: bool,
    /// The finding's lines as they were when it was made. An edit of these lines may be the fix.
    #[serde(rename = "made_on")]
    pub original_lines: Vec<String>,
    /// A line of the fix that closed the finding, as its `+` or `-` marker and its text without white space. The
    /// finding reopens if this line goes while the faulty code stays.
    #[serde(rename = "cure")]
    pub fix_line: Option<String>,
    /// Whether any line of the finding was an added or deleted line when the finding was made.
    #[serde(default)]
    pub is_on_changed_lines: bool,
    /// For a finding about a secret in a known format, a short hash that tells that secret apart from others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
}

/// A finding of the current round, before it is compared with the earlier findings.
pub(crate) struct NewEntry {
    pub(crate) entry: Entry,
    /// The id of the earlier finding that is the same defect, according to the model call that verified this one.
    pub(crate) same_as: Option<String>,
    /// A number that all findings with the same cause share, across batches.
    pub(crate) cause: Option<usize>,
}

impl From<Entry> for NewEntry {
    fn from(entry: Entry) -> Self {
        Self { entry, same_as: None, cause: None }
    }
}

impl Entry {
    /// The ledger's record for a finding that the model has just made.
    pub(crate) fn new(finding: Finding, scope: &Scope) -> Self {
        let file = scope.file(&finding.path).map(|file| &file.change);
        Self {
            status: Status::Open,
            old_path: file.and_then(|file| file.old_path.clone()),
            origin: Origin::Model,
            is_outside: finding.grounded && file.is_none(),
            has_newer_revision: false,
            original_lines: finding.code().into_iter().map(str::to_owned).collect(),
            fix_line: None,
            is_on_changed_lines: finding.grounded && is_in_patch(&finding, scope),
            fingerprint: None,
            finding,
        }
    }

    /// The ledger's record for a new finding of a built-in check, such as the secret scan, which uses no model.
    pub(crate) fn by_code(finding: Finding, scope: &Scope) -> Self {
        Self { origin: Origin::Code, ..Self::new(finding, scope) }
    }

    /// Shortens the finding's text and code to what is needed to list it and to recognise it in a later round. Its fix
    /// and its citations are removed.
    pub fn abridge(&mut self) {
        self.finding.withhold_fix();
        let Finding { title, body, reviewer, other_places, evidence, rule, excerpt, .. } =
            &mut self.finding;
        for (text, limit) in [(title, MAX_TITLE), (reviewer, MAX_TITLE), (body, ABRIDGED_CHARS)] {
            *text = shorten(text, limit);
        }
        (*evidence, *rule) = Default::default();
        let excerpts = other_places.iter_mut().map(|place| &mut place.excerpt).chain([excerpt]);
        for lines in excerpts.flatten().map(|it| &mut it.lines).chain([&mut self.original_lines]) {
            *lines = lines.iter().take(ABRIDGED_LINES).map(|line| excerpted(line)).collect();
        }
    }
}

/// What made a finding: the model, or a built-in check.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Model,
    /// The model made the finding with this confidence. The finding's own confidence was then capped, because the
    /// verifying model call gave no answer about it.
    Unverified(Confidence),
    /// A built-in check, such as the secret scan, made the finding. It does so each round while the problem lasts.
    Code,
}

/// A finding's status in the ledger: open, or closed for one of several reasons.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Open,
    /// The finding is fixed, or a person with write access says so.
    Resolved(Resolution),
    /// The person with this login, who has write access, has said that the finding will not be fixed.
    #[serde(rename = "justified")]
    Declined(String),
    /// The finding no longer applies.
    Superseded(ObsoleteReason),
    /// The suppression with this id hides the finding.
    Suppressed(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    /// The code of the change shows that the finding is fixed.
    Fixed,
    /// The person with this login, who has write access, says that the finding is fixed.
    Declared(String),
    /// The person with this login, who has write access, has resolved the finding's comment thread.
    Thread(String),
}

/// Why a finding no longer applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObsoleteReason {
    /// The finding's file is no longer part of the change.
    File,
    /// The author has undone the edit that the finding was about, and no new code replaces it.
    Lines,
    /// The finding was posted unverified, and a later verification by the model has shown it to be wrong.
    Refuted,
    /// A more serious finding of the same defect has replaced the finding.
    Replaced,
}

impl Status {
    /// Whether a person or a suppression closed the finding. Such a finding stays closed, whatever a model says.
    pub fn is_settled(&self) -> bool {
        !matches!(self, Self::Open | Self::Resolved(Resolution::Fixed) | Self::Superseded(_))
    }

    /// Whether the engine closed the finding without a person's decision, so that it can reopen.
    pub(crate) fn is_closed_by_engine(&self) -> bool {
        *self != Self::Open && !self.is_settled()
    }

    /// Whether the finding is resolved, or its file or lines are no longer part of the change.
    pub fn is_fixed(&self) -> bool {
        matches!(
            self,
            Self::Resolved(_) | Self::Superseded(ObsoleteReason::File | ObsoleteReason::Lines)
        )
    }
}
