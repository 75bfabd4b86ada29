//! Reads and writes pull requests on GitHub, Gitea and Forgejo.
//!
//! Callers work with [`Forge`], which stands for one repository on any kind of forge. [`github`] makes one from
//! an App's installation or from a token, and [`gitea`] from a user's token. This crate decides nothing about a
//! review: it reports what the forge says, and writes what it is given.

pub mod gitea;
pub mod github;

mod account;
mod checks;
mod discussion;
mod error;
mod external_repos;
mod ids;
mod kind;
mod posts;
mod pull_request;
mod rest;
mod workflows;

use std::sync::Arc;

pub use account::{
    Account, Deliveries, DeliveryAttempt, Host, InstalledRepo, Pace, WriteKind, WriteLimits,
};
use async_trait::async_trait;
pub use checks::{Check, CheckReport, CheckStatus, Ci, Conclusion, NewCheck};
pub use discussion::{CommentKind, CommentRef, Discussion, Thread, ThreadPosition, UserComment};
pub use error::{ForgeError, Refusal};
pub use external_repos::ExternalRepos;
pub use ids::{
    ArtifactId, CheckId, CommentId, InstallationId, InvalidName, Login, PullNumber, RepoId,
    RepoName, ReviewId, Sha,
};
pub use kind::{Capabilities, Connection, account, has_account_settings, host};
pub use nitless_core::evidence::FailedCheck;
use nitless_core::{Background, Change, RepoPath, Source};
pub use nitless_events::ForgeKind;
use nitless_settings::Secret;
pub use posts::{
    Comment, InlineComment, MAX_BODY_CHARS, NewInlineComment, NewReview, PostedReview, ReviewEvent,
    ReviewState,
};
pub use pull_request::{PullRequest, PullState, Pushers, Totals};
pub use workflows::{Upload, Uploads, Workflows};

/// The result of a call to a forge.
pub type Result<T, E = ForgeError> = std::result::Result<T, E>;

/// One repository on a forge.
///
/// Reads and edits are retried for a few seconds. A `create_*` call is repeated only when the forge is known to have
/// stored nothing. Otherwise it fails with [`ForgeError::MaybeApplied`], and the caller checks before it tries again.
///
/// The `own_*` lists filter by author, so they never include a person's copy of our text. They are whole, oldest first.
#[async_trait]
pub trait Forge: Discussion + Workflows {
    fn capabilities(&self) -> Capabilities;

    async fn pull_request(&self, number: PullNumber) -> Result<PullRequest>;

    /// Reads all that a pull request changes, from the merge base to `head`. Fails with [`ForgeError::HeadMoved`] if,
    /// during the read, its head is not `head` or its base branch is not `base`.
    async fn change(&self, number: PullNumber, head: &Sha, base: &str) -> Result<Change>;

    /// A pull request's commits (at most 100) and, on GitHub, the issues of this repository that it will close. A
    /// review can go on without them, so a failure is recorded in the result and is not an error.
    async fn background(&self, number: PullNumber) -> Background;

    /// Who has pushed to a pull request's branch, by the forge's own record. It is empty where the
    /// forge keeps none, or hides it from us.
    async fn pushers(&self, number: PullNumber) -> Result<Pushers>;

    /// The commit that a pull request's diff starts at, given its [`PullRequest::base_commit`].
    async fn merge_base(&self, base_commit: &Sha, head: &Sha) -> Result<Sha>;

    /// Git's id for the content of each of these files in a commit. `None` for a file that is not there.
    async fn blob_ids(&self, commit: &Sha, paths: &[&RepoPath]) -> Result<Vec<Option<Sha>>>;

    /// The newest commit of the default branch.
    async fn default_head(&self) -> Result<Sha>;

    /// The path and the text of the first of `paths` that the default branch has. The files must be small.
    async fn first_file(&self, paths: &[&str]) -> Result<Option<(String, String)>>;

    /// Whether anybody may read the repository. On Gitea, it is also true for a repository that is not private and has
    /// the same owner as the one under review, even if not everybody can see that owner.
    async fn is_public(&self) -> Result<bool>;

    /// Opens another repository on the same forge with `token`, or else with this repository's credential.
    fn external_repo(&self, name: RepoName, token: Option<Secret>) -> Arc<dyn Forge>;

    /// The files of one commit. That includes the head of a pull request from a fork.
    fn source(&self, commit: &Sha) -> Arc<dyn Source>;

    /// Whether a user may push to the repository.
    async fn can_push(&self, user: &Login) -> Result<bool>;

    /// The combined CI result of a commit that would be merged into `base`. It counts the checks and statuses
    /// that the branch requires, or all if it requires none. Ours, which has the name `own`, is left out.
    async fn ci(&self, commit: &Sha, base: &str, own: &str) -> Result<Ci>;

    /// Our reviews of a pull request, pending and dismissed ones included.
    async fn own_reviews(&self, number: PullNumber) -> Result<Vec<PostedReview>>;

    /// Our comments on a pull request's lines.
    async fn own_inline_comments(&self, number: PullNumber) -> Result<Vec<InlineComment>>;

    /// Our comments in a pull request's conversation.
    async fn own_comments(&self, number: PullNumber) -> Result<Vec<Comment>>;

    /// Shows on Gitea whether a review is running. If `_is_at_work`, it adds the bot to the pull request's reviewers,
    /// unless the bot has already reviewed. Otherwise it removes the bot. On GitHub it does nothing, because the check
    /// run shows this.
    async fn show_reviewing(&self, _: PullNumber, _is_at_work: bool) -> Result<()> {
        Ok(())
    }

    /// Submits a review together with its inline comments: all of it, or none.
    async fn create_review(&self, number: PullNumber, review: &NewReview) -> Result<PostedReview>;

    /// The texts of the comments in a pending (unsubmitted) review on Gitea, where an interrupted `create_review`
    /// leaves one behind. `None` on GitHub, where only a person starts a pending review.
    async fn pending_comments(&self, _: PullNumber, _: ReviewId) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// Deletes a review that was never submitted. Succeeds if it is already gone.
    async fn delete_pending_review(&self, number: PullNumber, review: ReviewId) -> Result<()>;

    /// Withdraws an approval or a request for changes. Succeeds if it is already withdrawn.
    async fn dismiss_review(&self, number: PullNumber, review: ReviewId, why: &str) -> Result<()>;

    /// Replaces the text of a submitted review.
    async fn edit_review(&self, number: PullNumber, review: ReviewId, body: &str) -> Result<()>;

    /// Adds a comment to a pull request's conversation.
    async fn create_comment(&self, number: PullNumber, body: &str) -> Result<Comment>;

    /// Replaces the text of a comment in a conversation.
    async fn edit_comment(&self, comment: CommentId, body: &str) -> Result<Comment>;

    /// Our newest check on a commit. If `external_id` is given, only checks with that id count. Only a GitHub App finds
    /// its checks: with a fixed token, or on Gitea, it is always `None`.
    async fn find_check(&self, commit: &Sha, external_id: Option<&str>) -> Result<Option<Check>>;

    /// Puts a check on a commit. Of our checks with one name, the newest is the one that counts.
    async fn create_check(&self, check: &NewCheck) -> Result<Check>;

    /// Changes what a check shows. A completed check can get another conclusion. To run again, it needs a new check.
    async fn update_check(&self, check: CheckId, commit: &Sha, report: &CheckReport) -> Result<()>;
}
