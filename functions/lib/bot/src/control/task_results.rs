//! Posts what the model has proposed on request: the result of a task, or the fix in a reply. It also hides a task's
//! earlier results.

use nitless_core::Side;
use nitless_engine::report::proposal::Suggestion;
use nitless_engine::{Outcome, Proposal};
use nitless_forge::{
    CommentId, ForgeError, NewInlineComment, NewReview, PostedReview, PullState, Refusal,
    ReviewEvent, ReviewState, Sha,
};

use super::act::{ActionError, Executor};
use super::threads::unless_forbidden;
use crate::error::{Error, redacted_message};
use crate::publish::{AccountKind, OwnPosts, is_permanent};
use crate::records::{keys, pages};
use crate::render::{self, Answer, Application, Marker};
use crate::state::{CommentJob, ReplyFix, TaskResult};

impl Executor<'_> {
    /// Posts the result of a task such as `/improve`: as one review if it has inline suggestions and the pull request
    /// is still open at the same head. Otherwise, or if the forge refuses that review, all of it goes into one post.
    pub(super) async fn post_task_result(
        &self,
        comment: CommentId,
        attempt: u32,
    ) -> Result<(), ActionError> {
        let key = keys::task_result(&self.state.pull, comment, attempt);
        let TaskResult { mut proposal, head, elapsed } =
            pages::get(self.store(), &key).await?.ok_or(Error::BadRecord(key))?;
        let (posts, to) = (self.posts, comment.0);
        let marker = Marker::Answer { task: proposal.task, to };
        if posts.has_answer(marker).await? {
            return Ok(());
        }
        // A review may have ended while the task ran. Its findings' lines can be compared only if the head is the same.
        let is_stale = self.pull.head != head;
        let is_reviewed = !is_stale && self.state.publication().is_some();
        let records = if is_reviewed { self.ledger().await?.records } else { Vec::new() };
        let is_raised = |it: &mut Suggestion| {
            records.iter().any(|record| record.is_open() && it.meets(record.finding()))
        };
        let raised = proposal.suggestions.extract_if(.., is_raised).count();

        let mut application = None;
        if self.comment_job().applies {
            application = Some(self.apply_description(&proposal, &head).await?);
        }
        let mut answer = Answer {
            proposal: &proposal,
            application: application.as_ref(),
            has_commands: true,
            commit: Some(head.as_str()),
            elapsed,
            is_stale,
            raised,
            has_comments: posts.forge.capabilities().commits_suggestions,
        };
        let comments = answer.comments(to).map(|(suggestion, body)| on_lines(suggestion, body));
        let comments: Vec<_> = comments.collect();
        let mut kept = None;
        if !comments.is_empty() && !is_stale && self.pull.state == PullState::Open {
            match self.post_suggestions(head.clone(), answer.post(marker), comments).await {
                // GitHub has been seen to keep the body of a review that it refused.
                Err(ForgeError::Refused { .. }) => kept = posts.answer_in_review(marker).await?,
                other => return Ok(other?),
            }
        }
        answer.has_comments = false;
        let body = answer.post(marker);
        match kept {
            Some(review) => posts.forge.edit_review(posts.number, review.id, &body).await?,
            None => drop(posts.forge.create_comment(posts.number, &body).await?),
        }
        Ok(())
    }

    /// Posts the fix that the reply to the comment `to` offered, as a suggestion on its lines. The reply has the same
    /// code to copy, so nothing is lost if the head has moved or the forge refuses.
    pub(super) async fn post_reply_fix(
        &self,
        to: CommentId,
        ReplyFix { suggestion, head }: &ReplyFix,
    ) -> Result<(), ForgeError> {
        let marker = Marker::reply_fix(to.0);
        let Some((body, comment)) = render::reply_fix(suggestion, marker) else { return Ok(()) };
        if self.pull.head != *head || self.posts.has_inline_comment(marker).await? {
            return Ok(());
        }
        self.post_suggestions(head.clone(), body, vec![on_lines(suggestion, comment)]).await
    }

    /// Posts inline `comments` on a commit, in one review that neither approves nor blocks.
    async fn post_suggestions(
        &self,
        commit: Sha,
        body: String,
        comments: Vec<NewInlineComment>,
    ) -> Result<(), ForgeError> {
        let OwnPosts { forge, number, .. } = self.posts;
        let review = NewReview { commit, event: ReviewEvent::Comment, body, comments };
        match forge.create_review(number, &review).await {
            Err(ForgeError::Refused { why: Refusal::PendingReview, .. }) => {
                self.posts.delete_pending_reviews(AccountKind::App).await?;
                forge.create_review(number, &review).await.map(drop)
            }
            other => other.map(drop),
        }
    }

    /// Writes the text that `/describe apply` has proposed for the commit `head` into our section of the pull request's
    /// description, and says whether that worked.
    async fn apply_description(
        &self,
        proposal: &Proposal,
        head: &Sha,
    ) -> Result<Application, ForgeError> {
        let OwnPosts { forge, number, .. } = self.posts;
        let Some(text) = proposal.text.as_ref().filter(|_| proposal.outcome == Outcome::Reviewed)
        else {
            return Ok(Application::Incomplete);
        };
        // Neither forge has a conditional edit, so the description is read at the last moment.
        let old = forge.pull_request(number).await?.body;
        let new = match render::with_description(&old, text, head.short()) {
            Ok(new) => new,
            Err(application) => return Ok(application),
        };
        match forge.edit_description(number, &new).await {
            Err(error) if is_permanent(&error) => {
                Ok(Application::Refused(redacted_message(&error)))
            }
            other => other.map(|()| Application::Written),
        }
    }

    /// Blanks the bot's earlier answers to the same task, such as `/improve`, so that their suggestions cannot be
    /// committed. A forge review's body is edited after its comments, so a retry skips the reviews that are done.
    pub(super) async fn hide_old_results(&self) -> Result<(), ForgeError> {
        let CommentJob { comment, task, .. } = self.comment_job();
        let OwnPosts { forge, number, .. } = self.posts;
        let emptied = |body: &str| Some(render::replaced(body)).filter(|new| new != body);
        let outdated = |body: &str| match Marker::read(body)? {
            Marker::Answer { task: own, to } if Some(own) == *task && to != comment.id.0 => {
                emptied(body)
            }
            _ => None,
        };
        for earlier in forge.own_comments(number).await? {
            if let Some(body) = outdated(&earlier.body) {
                forge.edit_comment(earlier.id, &body).await?;
            }
        }
        let reviews = forge.own_reviews(number).await?.into_iter();
        let reviews: Vec<_> = reviews.filter_map(|it| Some((outdated(&it.body)?, it))).collect();
        if reviews.is_empty() {
            return Ok(());
        }
        let inline = forge.own_inline_comments(number).await?;
        for (body, review) in reviews {
            for own in &inline {
                let is_suggestion = own.review == Some(review.id)
                    && matches!(Marker::read(&own.body), Some(Marker::Suggestion { .. }));
                if is_suggestion && let Some(body) = emptied(&own.body) {
                    forge.edit_line_comment(own.id, &body).await?;
                }
            }
            unless_forbidden(forge.hide_review(&review).await)?;
            forge.edit_review(number, review.id, &body).await?;
        }
        Ok(())
    }
}

fn on_lines(suggestion: &Suggestion, body: String) -> NewInlineComment {
    let Suggestion { path, start_line, line, .. } = suggestion.clone();
    NewInlineComment { path, side: Side::New, start_line, line, body }
}

impl OwnPosts<'_> {
    /// Whether we have posted a task's result with this marker, as a review or as a comment.
    pub(super) async fn has_answer(self, marker: Marker<'_>) -> Result<bool, ForgeError> {
        Ok(self.has_comment(marker, None).await? || self.answer_in_review(marker).await?.is_some())
    }

    async fn answer_in_review(
        self,
        marker: Marker<'_>,
    ) -> Result<Option<PostedReview>, ForgeError> {
        let mut reviews = self.forge.own_reviews(self.number).await?.into_iter();
        Ok(reviews.find(|it| it.state != ReviewState::Pending && marker.is_on(&it.body)))
    }
}
