//! Finds our own posts on a pull request, and takes back those that no longer hold.

use std::collections::BTreeMap;

use nitless_forge::{
    Comment, CommentId, Forge, InlineComment, PostedReview, PullNumber, Result, ReviewState, Sha,
};

use crate::publish::EmbeddedState;
use crate::render::{self, Dismissal, Marker};

/// Comments that began a thread, by the id of their finding.
pub(crate) type Roots = BTreeMap<String, InlineComment>;

/// What we have posted on one pull request. The forge picks our posts by their author, and the
/// markers then tell the bot's from anything else that the same account wrote.
#[derive(Clone, Copy)]
pub(crate) struct OwnPosts<'a> {
    pub forge: &'a dyn Forge,
    pub number: PullNumber,
    /// Tells our reviews and our summary from those of other reviewers on the same account.
    pub name: Option<&'a str>,
}

impl OwnPosts<'_> {
    /// The reviews that our rounds have submitted, oldest first.
    pub(crate) async fn reviews(self) -> Result<Vec<PostedReview>> {
        let mut reviews = self.forge.own_reviews(self.number).await?;
        let is_of_a_round = |body: &str| matches!(Marker::read(body), Some(Marker::Review { .. }));
        reviews.retain(|it| {
            it.state != ReviewState::Pending && is_of_a_round(&it.body) && self.has_signed(&it.body)
        });
        Ok(reviews)
    }

    /// What a finding's comment is marked with. Two reviewers give one id to findings on the same code.
    pub(super) fn mark_of(self, id: &str) -> String {
        self.name.map_or_else(|| id.to_owned(), |name| format!("{name}_{id}"))
    }

    /// The id in such a mark, if it is ours.
    fn id_in(self, mark: &str) -> Option<&str> {
        let (name, id) = mark.rsplit_once('_').map_or((None, mark), |(name, id)| (Some(name), id));
        (name == self.name).then_some(id)
    }

    fn has_signed(self, body: &str) -> bool {
        render::signer(body) == self.name
    }

    /// Whether another reviewer on our account asks for changes. On Gitea one's request dismisses
    /// another's, so their ledgers count too.
    pub(crate) async fn is_blocked_by_a_sibling(self) -> Result<bool> {
        let (reviews, comments) = (
            self.forge.own_reviews(self.number).await?,
            self.forge.own_comments(self.number).await?,
        );
        let is_theirs = |body: &str| Marker::read(body).is_some() && !self.has_signed(body);
        let mut summaries =
            comments.iter().filter(|it| is_theirs(&it.body) && Marker::Summary.is_on(&it.body));
        Ok(reviews
            .iter()
            .any(|it| is_theirs(&it.body) && it.state == ReviewState::ChangesRequested)
            || summaries.any(|it| {
                EmbeddedState::read(&it.body).is_some_and(|embedded| embedded.is_blocked())
            }))
    }

    /// Whether the review with a marker is there.
    pub(crate) async fn has_review(self, marker: Marker<'_>) -> Result<bool> {
        Ok(self.reviews().await?.iter().any(|review| marker.is_on(&review.body)))
    }

    /// Whether the comment with a marker is there, in a thread or else in the conversation.
    pub(crate) async fn has_said(
        self,
        marker: Marker<'_>,
        thread: Option<CommentId>,
    ) -> Result<bool> {
        Ok(match thread {
            Some(_) => self
                .forge
                .own_inline_comments(self.number)
                .await?
                .iter()
                .any(|it| marker.is_on(&it.body)),
            None => {
                self.forge.own_comments(self.number).await?.iter().any(|it| marker.is_on(&it.body))
            }
        })
    }

    /// Posts that comment, unless it is there.
    pub(crate) async fn say(
        self,
        marker: Marker<'_>,
        thread: Option<CommentId>,
        body: &str,
    ) -> Result<()> {
        match thread {
            _ if self.has_said(marker, thread).await? => Ok(()),
            Some(thread) => self.forge.create_reply(self.number, thread, body).await,
            None => self.forge.create_comment(self.number, body).await.map(drop),
        }
    }

    /// The first generation from `from` on whose review has not been dismissed.
    pub(crate) async fn undismissed(self, head: &Sha, from: u64) -> Result<u64> {
        let mut dismissed = self.reviews().await?;
        dismissed.retain(|review| review.state == ReviewState::Dismissed);
        let mut generation = from;
        let marker = |generation| Marker::Review { head: head.as_str(), generation, edition: 0 };
        while dismissed.iter().any(|review| marker(generation).is_on(&review.body)) {
            generation = generation.wrapping_add(1);
        }
        Ok(generation)
    }

    /// Our summary comment.
    pub(crate) async fn summary(self) -> Result<Option<Comment>> {
        let comments = self.forge.own_comments(self.number).await?;
        Ok(comments
            .into_iter()
            .find(|it| Marker::Summary.is_on(&it.body) && self.has_signed(&it.body)))
    }

    /// The first comment of each of our threads.
    pub(crate) async fn roots(self) -> Result<Roots> {
        let comments = self.forge.own_inline_comments(self.number).await?;
        let roots = comments.into_iter().filter_map(|comment| match Marker::read(&comment.body)? {
            Marker::Finding(mark) => Some((self.id_in(mark)?.to_owned(), comment)),
            _ => None,
        });
        Ok(roots.collect())
    }

    /// Withdraws every approval of ours.
    pub(crate) async fn withdraw_approvals(self, why: Dismissal) -> Result<()> {
        self.dismiss_all(ReviewState::Approved, why).await
    }

    /// Lifts every request for changes of ours.
    pub(crate) async fn lift_blocks(self) -> Result<()> {
        self.dismiss_all(ReviewState::ChangesRequested, Dismissal::Unblocked).await
    }

    async fn dismiss_all(self, state: ReviewState, why: Dismissal) -> Result<()> {
        for review in self.reviews().await?.iter().filter(|review| review.state == state) {
            self.dismiss(review, why).await?;
        }
        Ok(())
    }

    pub(super) async fn dismiss(self, review: &PostedReview, why: Dismissal) -> Result<()> {
        self.forge.dismiss_review(self.number, review.id, &why.to_string()).await
    }

    /// Deletes the pending reviews that are leftovers of ours.
    pub(crate) async fn delete_pending_reviews(self, account: Account) -> Result<()> {
        let reviews = self.forge.own_reviews(self.number).await?;
        for review in reviews.iter().filter(|review| review.state == ReviewState::Pending) {
            if account == Account::App || self.is_leftover(review).await? {
                self.forge.delete_pending_review(self.number, review.id).await?;
            }
        }
        Ok(())
    }

    /// Whether a pending review holds no word but ours.
    async fn is_leftover(self, review: &PostedReview) -> Result<bool> {
        let is_ours = |body: &String| matches!(Marker::read(body), Some(Marker::Finding(mark)) if self.id_in(mark).is_some());
        let has_our_body = review.body.is_empty()
            || (Marker::read(&review.body).is_some() && self.has_signed(&review.body));
        let comments = self.forge.pending_comments(self.number, review.id).await?;
        Ok(has_our_body && comments.is_some_and(|all| all.iter().all(is_ours)))
    }
}

/// Whose account the review is posted from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Account {
    /// The App's. A pending review there is a leftover of ours.
    App,
    /// A person's. A pending review there may be their unfinished work.
    User,
}
