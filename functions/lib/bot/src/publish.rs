//! Posts a finished review on its pull request. Every step first reads what is there, so any step can be repeated.

mod embedded_state;
mod own_posts;
mod screening;
mod stateless;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use nitless_core::redact::Redactor;
use nitless_engine::Report;
use nitless_engine::report::{Finding, Standing};
use nitless_forge::{
    CommentId, ForgeError, Login, NewInlineComment, NewReview, PostedReview, PullRequest, Refusal,
    Result, ReviewEvent, ReviewState,
};
use url::Url;

pub use self::embedded_state::EmbeddedState;
pub(crate) use self::own_posts::{Account, OwnPosts, Roots};
pub use self::screening::Screening;
pub use self::stateless::{Posted, StatelessPublisher};
use crate::error::cause;
use crate::records::ledger::{self, Record};
use crate::render::{self, Dismissal, Fix, Links, Marker, Notice, Round};
use crate::state::PublishWarning;
use crate::verdict::{Verdict, clears_blockers};

/// Posts one report on its pull request, as a review and a summary comment.
pub(crate) struct Publisher<'a> {
    pub posts: OwnPosts<'a>,
    pub account: Account,
    pub pull: &'a PullRequest,
    /// With `edition`, distinguishes this review from other reviews of the same head.
    pub generation: u64,
    pub edition: u32,
    pub report: &'a Report,
    /// Every finding that the pull request has had.
    pub records: &'a [Record],
    /// Who has overridden the check, and why.
    pub overridden_by: Option<&'a (Login, String)>,
    /// Who published the review, if it was a draft.
    pub editor: Option<&'a Login>,
    pub elapsed: Duration,
    pub verdict: Verdict,
    /// When the review will be retried, if it will.
    pub retry: Option<Timestamp>,
    pub redactor: &'a Redactor,
    /// The state to embed in the summary, in CI mode.
    pub embedded: Option<&'a EmbeddedState>,
}

/// Whether another try would fail in the same way.
pub(crate) fn is_permanent(error: &ForgeError) -> bool {
    !error.is_transient() && !matches!(error, ForgeError::Unauthorized(_))
}

impl Publisher<'_> {
    /// Dismisses the reviews that this one overturns, then posts it if it has anything new to say.
    /// The create comes last, so an error that is not ambiguous means that it was not stored.
    pub(crate) async fn review(&self) -> Result<Vec<PublishWarning>> {
        let earlier = self.posts.reviews().await?;
        let mut undismissed = self.dismiss_overturned(&earlier).await?;
        // Only a reviewer's newest verdict counts, so a new verdict replaces one that could not be dismissed.
        let mut warnings = Vec::new();
        if self.verdict.event == ReviewEvent::Comment {
            warnings.append(&mut undismissed);
        }
        if let Some(posted) = earlier.iter().find(|review| self.marker().is_on(&review.body)) {
            if posted.state == ReviewState::Commented && self.verdict.event != ReviewEvent::Comment
            {
                warnings.push(PublishWarning::OwnPullRequest);
            }
            return Ok(warnings);
        }
        let posted = self.posted_findings().await?;
        let is_new = |finding: &&Finding| finding.inline && !posted.contains_key(&finding.id);
        let (new, files) = (self.report.findings.iter().filter(is_new), self.pull.head_files());
        let fix = if self.posts.forge.capabilities().commits_suggestions {
            Fix::ToCommit
        } else {
            Fix::ToCopy
        };
        let comments: Vec<_> = new
            .map(|finding| {
                inline(
                    &Finding { id: self.posts.mark_of(&finding.id), ..finding.clone() },
                    &files,
                    fix,
                )
            })
            .collect();
        if !comments.is_empty() || self.changes_stance(&earlier) {
            match self.submit(comments, !earlier.is_empty(), &mut warnings).await {
                Err(error) if is_permanent(&error) => {
                    warnings.push(PublishWarning::ReviewRefused(cause(self.redactor, &error)));
                }
                other => other?,
            }
        }
        if warnings.iter().any(PublishWarning::is_refused_verdict) {
            warnings.append(&mut undismissed);
        }
        Ok(warnings)
    }

    /// Dismisses our earlier reviews that no longer apply. Returns a warning if the forge refuses to dismiss the one
    /// that counts.
    async fn dismiss_overturned(&self, earlier: &[PostedReview]) -> Result<Vec<PublishWarning>> {
        let mut warnings = Vec::new();
        for review in earlier {
            let why = match review.state {
                ReviewState::Approved if !self.is_of_head(review) => Dismissal::Moved,
                ReviewState::Approved if !self.approves() => Dismissal::NotRepeated,
                ReviewState::ChangesRequested if self.is_unblocked() => Dismissal::Unblocked,
                _ => continue,
            };
            match self.posts.dismiss(review, why).await {
                Err(error) if is_permanent(&error) => {
                    let words = cause(self.redactor, &error);
                    let warning = match why {
                        Dismissal::Unblocked => PublishWarning::BlockStands(words),
                        _ => PublishWarning::ApprovalStands(words),
                    };
                    // An older review does not count anyway, since a newer verdict has replaced it.
                    if stance(earlier).is_some_and(|newest| newest.id == review.id) {
                        warnings.push(warning);
                    }
                }
                other => other?,
            }
        }
        Ok(warnings)
    }

    /// Whether no blocker is open: a complete review says so, or the ledger has closed them all.
    fn is_unblocked(&self) -> bool {
        let standing = self.report.standing();
        let had_blockers = self.records.iter().any(|record| record.finding().blocking);
        clears_blockers(standing) || (had_blockers && standing != Standing::Blocked)
    }

    /// Whether this review approves or requests changes, and our earlier reviews do not already.
    fn changes_stance(&self, earlier: &[PostedReview]) -> bool {
        let stands = |state| stance(earlier).filter(|review| review.state == state);
        match self.verdict.event {
            ReviewEvent::Comment => false,
            ReviewEvent::RequestChanges => stands(ReviewState::ChangesRequested).is_none(),
            ReviewEvent::Approve => {
                !stands(ReviewState::Approved).is_some_and(|r| self.is_of_head(r))
            }
        }
    }

    /// Submits the review. If the forge refuses a part of it, this tries again without that part.
    async fn submit(
        &self,
        comments: Vec<NewInlineComment>,
        has_spoken: bool,
        warnings: &mut Vec<PublishWarning>,
    ) -> Result<()> {
        let commit = self.pull.head.clone();
        let event = self.verdict.event;
        let mut review = NewReview { commit, event, body: String::new(), comments };
        let mut may_delete = true;
        loop {
            review.body =
                render::signed(self.round(warnings).review(self.marker()), self.posts.name);
            let (why, error) =
                match self.posts.forge.create_review(self.posts.number, &review).await {
                    Err(error @ ForgeError::Refused { why, .. }) => (why, error),
                    other => return other.map(drop),
                };
            match why {
                Refusal::PendingReview if may_delete => {
                    may_delete = false;
                    self.posts.delete_pending_reviews(self.account).await?;
                }
                Refusal::OwnPullRequest if review.event != ReviewEvent::Comment => {
                    review.event = ReviewEvent::Comment;
                    warnings.push(PublishWarning::OwnPullRequest);
                    if review.comments.is_empty() && has_spoken {
                        return Ok(());
                    }
                }
                // The summary says so. A review that only comments would come again with each push.
                Refusal::JobMayNotApprove if review.event == ReviewEvent::Approve => {
                    review.event = ReviewEvent::Comment;
                    warnings.push(PublishWarning::JobMayNotApprove);
                    if review.comments.is_empty() {
                        return Ok(());
                    }
                }
                // One bad comment fails the whole review, and the forge does not say which.
                Refusal::BadAnchor | Refusal::Other if !review.comments.is_empty() => {
                    review.comments.clear();
                    warnings.push(PublishWarning::CommentsRefused(cause(self.redactor, &error)));
                }
                _ => return Err(error),
            }
            // GitHub has been seen to keep the body of a review that it refused.
            if self.posts.has_review(self.marker()).await? {
                return Ok(());
            }
        }
    }

    /// Edits the summary comment, or creates it unless there was nothing to review.
    pub(crate) async fn summary(&self, warnings: &[PublishWarning]) -> Result<Option<Url>> {
        let mut round = self.round(warnings);
        round.links.comments = self.posted_findings().await?;
        let (ledger, lost) = self.embedded.map(EmbeddedState::write).unwrap_or_default();
        round.notices.extend(self.posts.name.map(|name| Notice::Named(name.to_owned())));
        round.notices.extend((lost > 0).then_some(Notice::Forgetful(lost)));
        round.reserved = ledger.len();
        let gap = if ledger.is_empty() { "" } else { "\n" };
        let body = render::signed(round.summary(), self.posts.name) + gap + &ledger;
        let comment = match self.posts.summary().await? {
            Some(comment) if comment.body == body => comment,
            Some(comment) => self.posts.forge.edit_comment(comment.id, &body).await?,
            None if self.report.standing() == Standing::NothingToReview => return Ok(None),
            None => self.posts.forge.create_comment(self.posts.number, &body).await?,
        };
        Ok(Some(comment.url))
    }

    /// The addresses of our inline comments from this round or an earlier one, by finding ID.
    pub(crate) async fn posted_findings(&self) -> Result<BTreeMap<String, Url>> {
        if self.report.findings.is_empty() {
            return Ok(BTreeMap::new());
        }
        Ok(self.posts.roots().await?.into_iter().map(|(id, root)| (id, root.url)).collect())
    }

    /// The round in the form that posts are rendered from. It has no links to comments yet.
    pub(crate) fn round(&self, warnings: &[PublishWarning]) -> Round<'_> {
        let ci_warning = self.verdict.ci_warning.map(Notice::CiNotGreen);
        Round {
            commit: Some(self.pull.head.as_str()),
            links: Links { files: Some(self.pull.head_files()), ..Links::default() },
            advisory: self.verdict.advisory,
            hold: self.verdict.hold,
            approval: self
                .verdict
                .approval
                .filter(|_| !warnings.iter().any(PublishWarning::is_refused_verdict)),
            notices: (warnings.iter().filter_map(notice).chain(ci_warning))
                .chain(self.retry.map(Notice::Retry))
                .chain(
                    self.overridden_by
                        .map(|(by, why)| Notice::Overridden(by.to_string(), why.clone())),
                )
                .chain(self.editor.map(|by| drafted(by, self.records, self.generation)))
                .collect(),
            closed: ledger::closed(self.records),
            ..Round::new(self.report, self.elapsed)
        }
    }

    pub(crate) fn marker(&self) -> Marker<'_> {
        Marker::Review {
            head: self.pull.head.as_str(),
            generation: self.generation,
            edition: self.edition,
        }
    }

    fn approves(&self) -> bool {
        self.verdict.event == ReviewEvent::Approve
    }

    fn is_of_head(&self, review: &PostedReview) -> bool {
        review.commit.as_ref() == Some(&self.pull.head)
    }
}

/// Our review that counts for the merge: the newest that does more than comment.
fn stance(reviews: &[PostedReview]) -> Option<&PostedReview> {
    reviews.iter().rfind(|review| review.state != ReviewState::Commented)
}

/// The findings whose comment does not show their current status, each with the comment's ID and its new text.
pub(crate) fn stale_comments<'a>(
    records: &'a [Record],
    roots: &Roots,
) -> Vec<(&'a Record, CommentId, String)> {
    let remark = |record: &'a Record| {
        let root = roots.get(&record.finding().id)?;
        let body = render::marked(&root.body, &record.entry, record.since.1.short());
        (body != root.body).then_some((record, root.id, body))
    };
    records.iter().filter_map(remark).collect()
}

fn inline(finding: &Finding, files: &Url, fix: Fix) -> NewInlineComment {
    let Finding { side, start_line, line, .. } = *finding;
    let body = render::inline_comment(finding, Some(files), fix);
    NewInlineComment { path: finding.path.clone(), side, start_line, line, body }
}

/// The notice that says who published a generation's draft, and how many findings they discarded.
pub(crate) fn drafted(by: &Login, records: &[Record], generation: u64) -> Notice {
    let withheld = records.iter().filter(|it| it.is_withheld && it.since.0 == generation);
    Notice::Drafted(by.to_string(), withheld.count())
}

fn notice(warning: &PublishWarning) -> Option<Notice> {
    Some(match warning.clone() {
        PublishWarning::ApprovalStands(words) => Notice::ApprovalStands(words),
        PublishWarning::BlockStands(words) => Notice::BlockStands(words),
        PublishWarning::CommentsRefused(words) => Notice::CommentsRefused(words),
        PublishWarning::ReviewRefused(words) => Notice::ReviewRefused(words),
        PublishWarning::JobMayNotApprove => Notice::JobMayNotApprove,
        PublishWarning::OwnPullRequest => return None,
    })
}
