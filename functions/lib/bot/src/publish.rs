//! Posts a finished review on its pull request. Every step first reads what is there, so any step can be repeated.

mod embedded_state;
mod own_posts;
mod skip_check;
mod stateless;

use std::collections::BTreeMap;
use std::time::Duration;

use nitless_core::Redactor;
use nitless_engine::{Finding, Report, Standing};
use nitless_forge::{
    CommentId, ForgeError, Login, NewInlineComment, NewReview, PostedReview, PullRequest, Refusal,
    Result, ReviewEvent, ReviewState,
};
use url::Url;

pub use self::embedded_state::EmbeddedState;
pub(crate) use self::own_posts::{AccountKind, OwnPosts, RootComments};
pub use self::skip_check::SkipCheck;
pub use self::stateless::{Posted, StatelessPublisher};
use crate::error::redacted_with;
use crate::records::{Record, ledger};
use crate::render::{self, Channel, CommentStyle, Dismissal, Fix, Links, Marker, Notice, Round};
use crate::settings::{Mode, VerdictSettings};
use crate::state::PublishWarning;
use crate::verdict::Verdict;

/// The most replies about failed fixes that one round posts.
const MAX_FAILED_FIXES: usize = 10;

/// Posts one report on its pull request, as a review and a summary comment.
pub(crate) struct Publisher<'a> {
    pub posts: OwnPosts<'a>,
    pub account: AccountKind,
    pub channel: Channel,
    pub pull: &'a PullRequest,
    /// The review's generation. It goes into the marker, to tell this review from others of the same commit.
    pub generation: u64,
    pub edition: u32,
    pub report: &'a Report,
    /// Every finding that the pull request has had.
    pub records: &'a [Record],
    pub elapsed: Duration,
    pub verdict: Verdict,
    /// Notes for the summary that only the caller knows of, such as the time of a retry.
    pub notices: Vec<Notice>,
    pub redactor: &'a Redactor,
    /// The ledger and baseline to hide in the summary comment. Only a run in a CI job, which has no store, sets this.
    pub embedded: Option<&'a EmbeddedState>,
}

/// Whether a forge error is permanent: the same request would fail in the same way if it were sent again. A rejected
/// token (`Unauthorized`) does not count as permanent.
pub(crate) fn is_permanent(error: &ForgeError) -> bool {
    !error.is_transient() && !matches!(error, ForgeError::Unauthorized(_))
}

/// Turns a permanent forge error into `Ok`, for an optional request. Other errors are returned, for another try.
pub(crate) fn ignore_refusal(result: Result<()>) -> Result<()> {
    match result {
        Err(error) if is_permanent(&error) => Ok(()),
        other => other,
    }
}

impl Publisher<'_> {
    /// Dismisses our earlier reviews that no longer apply, posts this one if it has new comments or a new verdict, and
    /// returns what the forge refused. Posting comes last, so an error means that it was not posted, unless the request
    /// got no answer.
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
        let comments = self.new_comments().await?;
        if !comments.is_empty() || self.changes_verdict(&earlier) {
            match self.submit(comments, !earlier.is_empty(), &mut warnings).await {
                Err(error) if is_permanent(&error) => {
                    warnings.push(PublishWarning::ReviewRefused(self.redact(&error)));
                }
                other => other?,
            }
        }
        if warnings.iter().any(PublishWarning::is_refused_verdict) {
            warnings.append(&mut undismissed);
        }
        Ok(warnings)
    }

    /// Builds the inline comments for the findings that should have one, and have none yet.
    async fn new_comments(&self) -> Result<Vec<NewInlineComment>> {
        let posted = self.posted_findings().await?;
        let can_commit = self.posts.forge.capabilities().commits_suggestions;
        let fix = if can_commit { Fix::ToCommit } else { Fix::ToCopy };
        let style = CommentStyle { fix, channel: self.channel, advisory: self.verdict.advisory };
        let files = self.pull.head_files();
        let comment = |finding: &Finding| {
            let marker_id = self.posts.marker_id(&finding.id);
            let body = render::inline_comment(finding, &marker_id, Some(&files), style);
            let Finding { path, side, start_line, line, .. } = finding.clone();
            NewInlineComment { path, side, start_line, line, body }
        };
        let is_new = |finding: &&Finding| finding.inline && !posted.contains_key(&finding.id);
        Ok(self.report.findings.iter().filter(is_new).map(comment).collect())
    }

    /// Dismisses our approvals and requests for changes that no longer apply. Returns a warning if the forge refuses
    /// this for our newest verdict, which is the one that counts for the merge.
    async fn dismiss_overturned(&self, earlier: &[PostedReview]) -> Result<Vec<PublishWarning>> {
        let approves = self.verdict.event == ReviewEvent::Approve;
        let mut warnings = Vec::new();
        for review in earlier {
            let why = match review.state {
                ReviewState::Approved if !self.is_of_head(review) => Dismissal::Moved,
                ReviewState::Approved if !approves => Dismissal::NotRepeated,
                ReviewState::ChangesRequested if self.is_unblocked() => Dismissal::Unblocked,
                ReviewState::ChangesRequested if self.verdict.advisory => Dismissal::Advisory,
                _ => continue,
            };
            match self.posts.dismiss(review, why).await {
                Err(error) if is_permanent(&error) => {
                    // An older review does not count anyway, since a newer verdict has replaced it.
                    if effective_review(earlier).is_some_and(|newest| newest.id == review.id) {
                        warnings.push(match why {
                            Dismissal::Unblocked | Dismissal::Advisory => {
                                PublishWarning::BlockStands(self.redact(&error))
                            }
                            _ => PublishWarning::ApprovalStands(self.redact(&error)),
                        });
                    }
                }
                other => other?,
            }
        }
        Ok(warnings)
    }

    /// Whether it is certain that no blocking finding is open. After a failed or incomplete review, this is true only
    /// if the ledger has at least one blocking finding, and all of them are closed.
    fn is_unblocked(&self) -> bool {
        match self.report.standing() {
            Standing::NothingToReview | Standing::Findings | Standing::Clean => true,
            Standing::Blocked => false,
            Standing::Failed | Standing::Incomplete => {
                self.records.iter().any(|record| record.finding().blocking)
            }
        }
    }

    /// Whether this review changes our verdict: it approves this head or requests changes, and the verdict that counts
    /// among our `earlier` reviews does not.
    fn changes_verdict(&self, earlier: &[PostedReview]) -> bool {
        let in_state = |state| effective_review(earlier).filter(|review| review.state == state);
        match self.verdict.event {
            ReviewEvent::Comment => false,
            ReviewEvent::RequestChanges => in_state(ReviewState::ChangesRequested).is_none(),
            ReviewEvent::Approve => {
                !in_state(ReviewState::Approved).is_some_and(|it| self.is_of_head(it))
            }
        }
    }

    /// Submits the review to the forge. If the forge refuses a part, such as the inline comments, adds a warning and
    /// tries again without it. If only the verdict was refused, `has_earlier_review` can make that second try
    /// unnecessary.
    async fn submit(
        &self,
        comments: Vec<NewInlineComment>,
        has_earlier_review: bool,
        warnings: &mut Vec<PublishWarning>,
    ) -> Result<()> {
        let commit = self.pull.head.clone();
        let event = self.verdict.event;
        let mut review = NewReview { commit, event, body: String::new(), comments };
        let mut may_delete = true;
        loop {
            let body = self.round(warnings).review(self.marker());
            review.body = render::with_reviewer_name(body, self.posts.name);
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
                    if review.comments.is_empty() && has_earlier_review {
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
                    warnings.push(PublishWarning::CommentsRefused(self.redact(&error)));
                }
                _ => return Err(error),
            }
            // GitHub has been seen to keep the body of a review that it refused.
            if self.posts.has_review(self.marker()).await? {
                return Ok(());
            }
        }
    }

    /// Replies once that the head has not fixed the finding with this ID: in the finding's thread, or in the
    /// conversation if the forge has no replies. Does nothing if the finding is closed or has no inline comment.
    /// `has_reason` says whether the reply includes the model's words.
    pub(crate) async fn failed_fix(&self, id: &str, has_reason: bool) -> Result<()> {
        let finding = self.report.findings.iter().find(|it| it.id == id);
        let attempt = self.report.failed_fixes.iter().find(|it| it.id == id);
        let root = self.posts.root_comments().await?.remove(id);
        let (Some(finding), Some(attempt), Some(root)) = (finding, attempt, root) else {
            return Ok(());
        };
        let thread = self.posts.forge.capabilities().talks_in_threads.then_some(root.id);
        let reply = render::FailedFix {
            finding,
            commit: self.pull.head.short(),
            reason: attempt.reason.as_deref().filter(|_| has_reason),
            is_in_thread: thread.is_some(),
            channel: self.channel,
        };
        let marker_id = self.posts.marker_id(id);
        let marker = Marker::FailedFix { finding: &marker_id, head: self.pull.head.as_str() };
        self.posts.post_once(marker, thread, &reply.text(marker)).await
    }

    /// Edits or creates the summary comment, and returns its URL. If there is no summary comment yet and there was
    /// nothing to review, posts nothing and returns `None`.
    pub(crate) async fn summary(&self, warnings: &[PublishWarning]) -> Result<Option<Url>> {
        let mut round = self.round(warnings);
        round.links.comments = self.posted_findings().await?;
        let (state_line, lost) = self.embedded.map(EmbeddedState::write).unwrap_or_default();
        round.notices.extend(self.posts.name.map(|name| Notice::Named(name.to_owned())));
        round.notices.extend((lost > 0).then_some(Notice::FindingsDropped(lost)));
        round.reserved = state_line.len();
        let gap = if state_line.is_empty() { "" } else { "\n" };
        let body = render::with_reviewer_name(round.summary(), self.posts.name) + gap + &state_line;
        let comment = match self.posts.summary().await? {
            Some(comment) if comment.body == body => comment,
            Some(comment) => self.posts.forge.edit_comment(comment.id, &body).await?,
            None if self.report.standing() == Standing::NothingToReview => return Ok(None),
            None => self.posts.forge.create_comment(self.posts.number, &body).await?,
        };
        Ok(Some(comment.url))
    }

    /// The addresses of our inline comments from this round or an earlier one, by finding ID. Empty if the report has
    /// no findings.
    pub(crate) async fn posted_findings(&self) -> Result<BTreeMap<String, Url>> {
        if self.report.findings.is_empty() {
            return Ok(BTreeMap::new());
        }
        Ok(self.posts.root_comments().await?.into_iter().map(|(id, root)| (id, root.url)).collect())
    }

    /// Builds the [`Round`] from which the review and the summary are rendered, without links to inline comments.
    pub(crate) fn round(&self, warnings: &[PublishWarning]) -> Round<'_> {
        let shown = warnings.iter().filter(|it| **it != PublishWarning::OwnPullRequest);
        let mut notices: Vec<_> = shown.cloned().map(Notice::Warning).collect();
        notices.extend(self.verdict.ci_warning.map(Notice::CiNotGreen));
        notices.extend_from_slice(&self.notices);
        let is_refused = warnings.iter().any(PublishWarning::is_refused_verdict);
        Round {
            commit: Some(self.pull.head.as_str()),
            links: Links { files: Some(self.pull.head_files()), ..Links::default() },
            channel: self.channel,
            advisory: self.verdict.advisory,
            hold: self.verdict.hold,
            approval: if is_refused { None } else { self.verdict.approval },
            notices,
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

    fn redact(&self, error: &ForgeError) -> String {
        redacted_with(self.redactor, error)
    }

    fn is_of_head(&self, review: &PostedReview) -> bool {
        review.commit.as_ref() == Some(&self.pull.head)
    }
}

/// The newest of our reviews that is more than a comment. Its verdict is the one that counts for the merge, unless it
/// has been dismissed.
fn effective_review(reviews: &[PostedReview]) -> Option<&PostedReview> {
    reviews.iter().rfind(|review| review.state != ReviewState::Commented)
}

/// The IDs of the findings in a report that get a reply about a failed fix.
pub(crate) fn failed_fixes(report: &Report) -> impl Iterator<Item = &str> {
    report.failed_fixes.iter().take(MAX_FAILED_FIXES).map(|it| it.id.as_str())
}

/// The findings whose comment does not show their current status, each with the comment's ID and its new text.
pub(crate) fn stale_comments<'a>(
    records: &'a [Record],
    root_comments: &RootComments,
    channel: Channel,
    settings: &VerdictSettings,
) -> Vec<(&'a Record, CommentId, String)> {
    let advisory = settings.mode != Mode::Verdict;
    let stale = |record: &'a Record| {
        let root = root_comments.get(&record.finding().id)?;
        let body = render::with_status(
            &root.body,
            &record.entry,
            record.since.head.short(),
            channel,
            advisory,
        );
        (body != root.body).then_some((record, root.id, body))
    };
    records.iter().filter_map(stale).collect()
}

/// The note for the summary that says who published a generation's review, and how many findings they discarded.
pub(crate) fn drafted(by: &Login, records: &[Record], generation: u64) -> Notice {
    let withheld = records.iter().filter(|it| it.is_withheld && it.since.generation == generation);
    Notice::Drafted(by.to_string(), withheld.count())
}
