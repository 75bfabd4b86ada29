//! Every finding that a change has had, and what has become of it.

mod evidence;
mod reconcile;
mod trail;

use serde::{Deserialize, Serialize};

pub(crate) use self::evidence::{is_own, still_holds};
pub(crate) use self::reconcile::{Ledger, Sighting};
pub(crate) use self::trail::has_left;
use crate::RepoPath;
use crate::answer::{MAX_TITLE, shorten};
use crate::ground::excerpted;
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
    pub maker: Maker,
    /// Whether the change has changed since. Until it has, nothing in it can be a fix.
    pub has_aged: bool,
    /// Its own lines as they were when it was made. An edit of them may be its fix.
    pub made_on: Vec<String>,
    /// A changed line of the fix that closed it, which has to stay for as long as its own code does.
    pub cure: Option<String>,
}

impl Entry {
    /// That of a finding which the model has just made on a change.
    pub(crate) fn new(finding: Finding, scope: &Scope) -> Self {
        let file = scope.find(finding.path.as_str());
        Self {
            status: Status::Open,
            old_path: file.and_then(|at| scope.files[at].change.old_path.clone()),
            maker: Maker::Model,
            is_outside: finding.grounded && file.is_none(),
            has_aged: false,
            made_on: finding.code().into_iter().map(str::to_owned).collect(),
            cure: None,
            finding,
        }
    }

    /// Keeps only what it takes to tell of the finding, and to know it again.
    pub fn abridge(&mut self) {
        let Finding { title, body, reviewer, suggestion, evidence, rule, excerpt, .. } =
            &mut self.finding;
        for (text, limit) in [(title, MAX_TITLE), (reviewer, MAX_TITLE), (body, ABRIDGED_CHARS)] {
            *text = shorten(text, limit);
        }
        (*suggestion, *evidence, *rule) = Default::default();
        for lines in excerpt.iter_mut().map(|it| &mut it.lines).chain([&mut self.made_on]) {
            *lines = lines.iter().take(ABRIDGED_LINES).map(|line| excerpted(line)).collect();
        }
    }
}

/// Who made a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Maker {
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
    Superseded(Loss),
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
pub enum Loss {
    /// Its file is no longer part of the change.
    File,
    /// Its lines were taken back, with nothing in their place.
    Lines,
    /// It was posted unverified, and the verifier has since refuted it.
    Refuted,
}

impl Status {
    /// Whether somebody decided it. Such a finding stays closed, whatever a model says.
    pub fn is_settled(&self) -> bool {
        !matches!(self, Self::Open | Self::Resolved(Resolution::Fixed) | Self::Superseded(_))
    }

    /// Whether the defect has left the change, as far as anyone has said.
    pub fn is_fixed(&self) -> bool {
        matches!(self, Self::Resolved(_) | Self::Superseded(Loss::File | Loss::Lines))
    }
}
