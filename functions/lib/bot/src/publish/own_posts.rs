//! Finds our own posts on a pull request, and dismisses our reviews that no longer apply.

use std::collections::BTreeMap;

use nitless_forge::{
    Comment, CommentId, Forge, InlineComment, PostedReview, PullNumber, Result, ReviewState, Sha,
};

use crate::publish::EmbeddedState;
use crate::render::{self, Dismissal, Marker};

/// The first comment of each of our threads, by finding ID.
pub(crate) type RootComments = BTreeMap<String, InlineComment>;

/// Our posts on one pull request. The forge selects them by author. A marker (a hidden first line) then separates the
/// bot's posts from anything else that the same account wrote.
#[derive(Clone, Copy)]
pub(crate) struct OwnPosts<'a> {
    pub forge: &'a dyn Forge,
    pub number: PullNumber,
    /// The reviewer's name, which separates our posts from those of other reviewers on the same account.
    pub name: Option<&'a str>,
}

impl OwnPosts<'_> {
    /// The reviews that our rounds have submitted, oldest first.
    pub(crate) async fn reviews(self) -> Result<Vec<PostedReview>> {
        let mut reviews = self.forge.own_reviews(self.number).await?;
        let is_of_a_round = |body: &str| matches!(Marker::read(body), Some(Marker::Review { .. }));
        reviews.retain(|it| {
            it.state != ReviewState::Pending
                && is_of_a_round(&it.body)
                && self.has_our_name(&it.body)
        });
        Ok(reviews)
    }

    /// The ID to put in the hidden first line of a finding's comment. It includes the reviewer's name, because two
    /// reviewers give the same ID to findings on the same code.
    pub(super) fn marker_id(self, id: &str) -> String {
        self.name.map_or_else(|| id.to_owned(), |name| format!("{name}_{id}"))
    }

    /// The finding's ID within `mark`, an ID made by [`Self::marker_id`]. `None` if `mark` is another reviewer's.
    fn finding_id_in(self, mark: &str) -> Option<&str> {
        let (name, id) = mark.rsplit_once('_').map_or((None, mark), |(name, id)| (Some(name), id));
        (name == self.name).then_some(id)
    }

    fn has_our_name(self, body: &str) -> bool {
        render::reviewer_name(body) == self.name
    }

    /// Whether another Nitless reviewer that posts from our account under another name requests changes. Open blocking
    /// findings in its summary count too, because on Gitea one reviewer's request dismisses another's.
    pub(crate) async fn is_blocked_by_a_sibling(self) -> Result<bool> {
        let reviews = self.forge.own_reviews(self.number).await?;
        let comments = self.forge.own_comments(self.number).await?;
        let is_theirs = |body: &str| Marker::read(body).is_some() && !self.has_our_name(body);
        let requests_changes =
            |it: &PostedReview| is_theirs(&it.body) && it.state == ReviewState::ChangesRequested;
        let is_blocked_summary = |it: &Comment| {
            is_theirs(&it.body)
                && Marker::Summary.is_on(&it.body)
                && EmbeddedState::read(&it.body).is_some_and(|embedded| embedded.is_blocked())
        };
        Ok(reviews.iter().any(requests_changes) || comments.iter().any(is_blocked_summary))
    }

    /// Whether we have posted a review with this marker.
    pub(crate) async fn has_review(self, marker: Marker<'_>) -> Result<bool> {
        Ok(self.reviews().await?.iter().any(|review| marker.is_on(&review.body)))
    }

    /// Whether we have posted a comment with this marker: an inline one if there is a `thread`, and otherwise one in
    /// the conversation.
    pub(crate) async fn has_comment(
        self,
        marker: Marker<'_>,
        thread: Option<CommentId>,
    ) -> Result<bool> {
        if thread.is_some() {
            return self.has_inline_comment(marker).await;
        }
        Ok(self.forge.own_comments(self.number).await?.iter().any(|it| marker.is_on(&it.body)))
    }

    /// Whether we have posted a comment on the lines, or a reply to one, with this marker.
    pub(crate) async fn has_inline_comment(self, marker: Marker<'_>) -> Result<bool> {
        let comments = self.forge.own_inline_comments(self.number).await?;
        Ok(comments.iter().any(|it| marker.is_on(&it.body)))
    }

    /// Posts a comment, unless we have already posted one with this marker. It replies to the inline comment `thread`,
    /// or, for `None`, goes in the pull request's conversation.
    pub(crate) async fn post_once(
        self,
        marker: Marker<'_>,
        thread: Option<CommentId>,
        body: &str,
    ) -> Result<()> {
        match thread {
            _ if self.has_comment(marker, thread).await? => Ok(()),
            Some(thread) => self.forge.create_reply(self.number, thread, body).await,
            None => self.forge.create_comment(self.number, body).await.map(drop),
        }
    }

    /// The lowest generation number, from `from` up, that is not in the marker of any of our dismissed reviews of
    /// `head`. A CI job puts it in a new marker, so that it can post a dismissed review again.
    pub(crate) async fn first_undismissed_generation(self, head: &Sha, from: u64) -> Result<u64> {
        let mut dismissed = self.reviews().await?;
        dismissed.retain(|review| review.state == ReviewState::Dismissed);
        let mut generation = from;
        let marker = |generation| Marker::Review { head: head.as_str(), generation, edition: 0 };
        while dismissed.iter().any(|review| marker(generation).is_on(&review.body)) {
            generation = generation.wrapping_add(1);
        }
        Ok(generation)
    }

    pub(crate) async fn summary(self) -> Result<Option<Comment>> {
        let mut comments = self.forge.own_comments(self.number).await?.into_iter();
        Ok(comments.find(|it| Marker::Summary.is_on(&it.body) && self.has_our_name(&it.body)))
    }

    pub(crate) async fn root_comments(self) -> Result<RootComments> {
        let comments = self.forge.own_inline_comments(self.number).await?;
        let root_comments =
            comments.into_iter().filter_map(|comment| match Marker::read(&comment.body)? {
                Marker::Finding(mark) => Some((self.finding_id_in(mark)?.to_owned(), comment)),
                _ => None,
            });
        Ok(root_comments.collect())
    }

    /// Dismisses each of our reviews on the pull request that has the given `state`, such as approved.
    pub(crate) async fn dismiss_all(self, state: ReviewState, why: Dismissal) -> Result<()> {
        for review in self.reviews().await?.iter().filter(|review| review.state == state) {
            self.dismiss(review, why).await?;
        }
        Ok(())
    }

    pub(super) async fn dismiss(self, review: &PostedReview, why: Dismissal) -> Result<()> {
        self.forge.dismiss_review(self.number, review.id, &why.to_string()).await
    }

    /// Deletes the pending (never submitted) reviews that the bot left on the pull request. On a person's account, it
    /// keeps any that may be that person's own work.
    pub(crate) async fn delete_pending_reviews(self, account: AccountKind) -> Result<()> {
        let reviews = self.forge.own_reviews(self.number).await?;
        for review in reviews.iter().filter(|review| review.state == ReviewState::Pending) {
            if account == AccountKind::App || self.is_leftover(review).await? {
                self.forge.delete_pending_review(self.number, review.id).await?;
            }
        }
        Ok(())
    }

    /// Whether a pending (never submitted) review holds only text that the bot wrote, so that it is safe to delete.
    async fn is_leftover(self, review: &PostedReview) -> Result<bool> {
        let is_ours = |body: &String| match Marker::read(body) {
            Some(Marker::Finding(mark)) => self.finding_id_in(mark).is_some(),
            _ => false,
        };
        let has_our_body = review.body.is_empty()
            || (Marker::read(&review.body).is_some() && self.has_our_name(&review.body));
        let comments = self.forge.pending_comments(self.number, review.id).await?;
        Ok(has_our_body && comments.is_some_and(|all| all.iter().all(is_ours)))
    }
}

/// The kind of account that a review is posted from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AccountKind {
    /// The App's own account. Any pending (never submitted) review by it was left behind by the bot.
    App,
    /// A person's account. A pending (never submitted) review by it may be that person's unfinished work.
    User,
}
