//! The verdict table: from the facts of a finished review to its review event and its check.

use nitless_engine::{CiGating, Outcome, Report, Standing};
use nitless_forge::{Ci, Conclusion, ReviewEvent};
use serde::{Deserialize, Serialize};

use crate::settings::{Approve, Mode, VerdictSettings};

/// Everything that a verdict depends on, besides the settings. An unknown fact counts against approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(crate) struct Facts {
    pub outcome: Outcome,
    pub standing: Standing,
    /// Whether the change has content that was not read, such as a binary or ignored file.
    pub unseen_content: bool,
    pub author_can_push: Option<bool>,
    pub ci: Option<CiState>,
    /// Whether the pull request's author has resolved, declined or suppressed a blocking finding themselves.
    pub is_self_cleared: bool,
    /// Whether someone has used the `/override` command, so that a failed or incomplete review does not block the
    /// merge.
    pub is_overridden: bool,
    /// A hash of the findings' statuses. It changes when a finding closes, so the check run is written again.
    pub digest: Option<u64>,
    /// Whether the review has something new to post: a finding, or a note that the change differs from its description.
    #[serde(default)]
    pub has_news: bool,
    /// Whether the review says that the change differs from its description.
    #[serde(default)]
    pub has_mismatch: bool,
    /// Whether a CI job that is not trusted to approve made the report. A CI job has no store, so this is never stored.
    #[serde(skip)]
    pub is_untrusted: bool,
    /// Whether another Nitless reviewer, with another name but the same forge account, requests changes. This happens
    /// only in a CI job, so it is never stored.
    #[serde(skip)]
    pub has_blocking_sibling: bool,
}

/// What CI said when it was last read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CiState {
    /// No CI check has reported a status: there is no CI, or it has not started yet.
    Silent,
    Green,
    Pending,
    Failing,
    Unreadable,
}

/// What a review means for the merge: the review event, and the conclusion of the check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Verdict {
    pub event: ReviewEvent,
    pub conclusion: Conclusion,
    /// Whether the bot only advises, and so neither blocks nor approves.
    pub advisory: bool,
    /// Why the verdict waits for CI to pass, if it does.
    pub hold: Option<Hold>,
    /// The problem with CI that a clean review warns of, instead of waiting, when `REVIEW_CI_GATING` is `warn`.
    pub ci_warning: Option<Hold>,
    /// Whether the bot approves, or why not. `None` if the review is not clean, if the verdict waits for CI, or if the
    /// bot only advises.
    pub approval: Option<Approval>,
}

/// Why a clean review's verdict has to wait for CI to pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// CI is still running.
    Pending,
    /// CI has failed.
    Failing,
    /// The state of CI could not be read.
    Unreadable,
}

/// Whether the bot approved a clean review, or why not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Approval {
    /// The bot approved.
    Given,
    /// Not approved, because `REVIEW_APPROVE` is `never`.
    SwitchedOff,
    /// Not approved, because `REVIEW_APPROVE` is `writers` and the author cannot push.
    AuthorCannotPush,
    /// Not approved, because the review could not see part of the change, such as an ignored or binary file, a symbolic
    /// link or a submodule.
    UnseenContent,
    /// Not approved, because the pull request's author has resolved, declined or suppressed a blocking finding
    /// themselves.
    SelfCleared,
    /// Not approved, because a reviewer with another name on the same account requests changes.
    SiblingBlocks,
    /// Not approved, because a CI job that is not trusted to approve made the report.
    Untrusted,
}

impl From<Ci> for CiState {
    fn from(ci: Ci) -> Self {
        match ci {
            Ci::None => Self::Silent,
            Ci::Green => Self::Green,
            Ci::Pending(_) => Self::Pending,
            Ci::Failing(_) => Self::Failing,
        }
    }
}

impl Facts {
    /// The facts of a review that produced no report.
    pub(crate) const FAILED: Self = Self {
        outcome: Outcome::Failed,
        standing: Standing::Failed,
        unseen_content: true,
        author_can_push: None,
        ci: None,
        is_self_cleared: false,
        is_overridden: false,
        digest: None,
        has_news: false,
        has_mismatch: false,
        is_untrusted: false,
        has_blocking_sibling: false,
    };

    /// The facts for a verdict that come from the review's report alone. The others are left unknown or false.
    pub(crate) fn of(report: &Report) -> Self {
        let (standing, unseen_content) = (report.standing(), report.has_unseen_content());
        let has_mismatch = report.mismatch.is_some();
        Self { outcome: report.outcome, standing, unseen_content, has_mismatch, ..Self::FAILED }
    }

    /// Whether the review failed or left something unread, so that another review could read more.
    pub(crate) fn is_incomplete(self) -> bool {
        self.outcome != Outcome::Reviewed && self.standing != Standing::NothingToReview
    }

    /// Whether the verdict depends on CI, which has not been read.
    pub(crate) fn lacks_ci(self, settings: &VerdictSettings) -> bool {
        self.ci.is_none() && self.standing == Standing::Clean && settings.ci_gating != CiGating::Off
    }

    /// Whether the verdict depends on the author's permission, which has not been read.
    pub(crate) fn lacks_permission(self, settings: &VerdictSettings) -> bool {
        self.author_can_push.is_none()
            && self.verdict(settings).approval == Some(Approval::AuthorCannotPush)
    }

    /// Works out the verdict from the facts and the settings.
    pub(crate) fn verdict(self, settings: &VerdictSettings) -> Verdict {
        let advisory = settings.mode != Mode::Verdict;
        let clean = self.standing == Standing::Clean;
        let ci_problem = match self.ci {
            Some(CiState::Silent | CiState::Green) => None,
            Some(CiState::Pending) => Some(Hold::Pending),
            Some(CiState::Failing) => Some(Hold::Failing),
            Some(CiState::Unreadable) | None => Some(Hold::Unreadable),
        };
        let hold = if clean && settings.ci_gating == CiGating::Strict { ci_problem } else { None };
        let ci_warning =
            if clean && settings.ci_gating == CiGating::Warn { ci_problem } else { None };
        let approval = (clean && hold.is_none() && !advisory).then(|| self.approval(settings));

        let event = match self.standing {
            Standing::Blocked if !advisory => ReviewEvent::RequestChanges,
            _ if approval == Some(Approval::Given) => ReviewEvent::Approve,
            _ => ReviewEvent::Comment,
        };
        let conclusion = match self.standing {
            Standing::NothingToReview => Conclusion::Skipped,
            Standing::Clean if hold.is_none() => Conclusion::Success,
            Standing::Clean | Standing::Findings => Conclusion::Neutral,
            Standing::Failed | Standing::Incomplete if self.is_overridden => Conclusion::Neutral,
            _ if advisory => Conclusion::Neutral,
            Standing::Blocked | Standing::Failed => Conclusion::Failure,
            Standing::Incomplete => Conclusion::ActionRequired,
        };
        Verdict { event, conclusion, advisory, hold, ci_warning, approval }
    }

    fn approval(self, settings: &VerdictSettings) -> Approval {
        match settings.approve {
            Approve::Never => Approval::SwitchedOff,
            _ if self.unseen_content => Approval::UnseenContent,
            _ if self.is_self_cleared => Approval::SelfCleared,
            Approve::Writers if self.author_can_push != Some(true) => Approval::AuthorCannotPush,
            _ if self.is_untrusted => Approval::Untrusted,
            _ if self.has_blocking_sibling => Approval::SiblingBlocks,
            Approve::Writers | Approve::Always => Approval::Given,
        }
    }
}

#[cfg(test)]
mod tests {
    use Conclusion::{ActionRequired, Failure, Neutral, Skipped, Success};
    use ReviewEvent::{Comment, RequestChanges};

    use super::*;

    const CLEAN: Facts = Facts {
        outcome: Outcome::Reviewed,
        standing: Standing::Clean,
        unseen_content: false,
        author_can_push: Some(true),
        ci: Some(CiState::Green),
        ..Facts::FAILED
    };
    const APPROVING: VerdictSettings = VerdictSettings {
        mode: Mode::Verdict,
        approve: Approve::Writers,
        ci_gating: CiGating::Strict,
        hold: false,
    };

    #[track_caller]
    fn check(facts: Facts, settings: &VerdictSettings, expected: (ReviewEvent, Conclusion)) {
        let verdict = facts.verdict(settings);
        assert_eq!((verdict.event, verdict.conclusion), expected, "{facts:?}");
    }

    #[test]
    fn each_standing_has_its_verdict_in_each_mode() {
        let advising = VerdictSettings { mode: Mode::Comment, ..APPROVING };
        for (standing, row, advice) in [
            (Standing::Blocked, (RequestChanges, Failure), Neutral),
            (Standing::NothingToReview, (Comment, Skipped), Skipped),
            (Standing::Failed, (Comment, Failure), Neutral),
            (Standing::Incomplete, (Comment, ActionRequired), Neutral),
            (Standing::Findings, (Comment, Neutral), Neutral),
            (Standing::Clean, (ReviewEvent::Approve, Success), Success),
        ] {
            check(Facts { standing, ..CLEAN }, &APPROVING, row);
            check(Facts { standing, ..CLEAN }, &advising, (Comment, advice));
        }
    }

    #[test]
    fn only_strict_gating_holds_a_verdict_for_ci_that_is_not_green() {
        for ci in [Some(CiState::Pending), Some(CiState::Failing), Some(CiState::Unreadable), None]
        {
            check(Facts { ci, ..CLEAN }, &APPROVING, (Comment, Neutral));
            for ci_gating in [CiGating::Warn, CiGating::Off] {
                let settings = VerdictSettings { ci_gating, ..APPROVING };
                check(Facts { ci, ..CLEAN }, &settings, (ReviewEvent::Approve, Success));
            }
        }
    }

    #[test]
    fn a_withheld_approval_leaves_the_check_green() {
        check(CLEAN, &VerdictSettings::default(), (Comment, Success));
        for author_can_push in [Some(false), None] {
            check(Facts { author_can_push, ..CLEAN }, &APPROVING, (Comment, Success));
        }
        let always = VerdictSettings { approve: Approve::Always, ..APPROVING };
        check(Facts { unseen_content: true, ..CLEAN }, &always, (Comment, Success));
    }
}
