//! One repository on Gitea, as a [`Forge`].

use std::sync::Arc;

use async_trait::async_trait;
use nitless_core::content::decode;
use nitless_core::source::MAX_RULE_BYTES;
use nitless_core::{Background, Change, RepoPath, Source};
use nitless_settings::Secret;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;
use url::Url;

use super::api::Api;
use super::files::Files;
use super::statuses;
use super::wire::{self, Branch, is_by};
use crate::error::if_found;
use crate::rest::{RemoteFiles, Request, Snapshot, endpoint};
use crate::{
    Capabilities, Check, CheckId, CheckReport, Ci, Comment, CommentId, Forge, ForgeError,
    ForgeKind, InlineComment, Login, NewCheck, NewReview, PostedReview, PullNumber, PullRequest,
    PullState, Pushers, RepoName, Result, ReviewId, Sha,
};

#[derive(Clone)]
pub(super) struct Repository {
    pub(super) api: Api,
    pub(super) name: RepoName,
    pub(super) login: Arc<OnceCell<Login>>,
    /// The owner of the repository under review, even if `self` is another repository that the review only reads.
    pub(super) home: Login,
}

impl Repository {
    pub(super) fn new(api: Api, name: RepoName) -> Self {
        Self { api, home: name.parts().0.into(), name, login: Arc::default() }
    }

    pub(super) fn url<'a>(&'a self, parts: impl IntoIterator<Item = &'a str>) -> Url {
        self.api.url(["repos"].into_iter().chain(self.name.as_str().split('/')).chain(parts))
    }

    pub(super) async fn login(&self) -> Result<&Login> {
        self.login.get_or_try_init(|| self.api.login()).await
    }

    pub(super) async fn branch(&self, name: &str) -> Result<Branch> {
        self.api.get(self.url(["branches"].into_iter().chain(name.split('/')))).await
    }

    /// The first `limit` bytes of a file.
    pub(super) async fn raw(&self, commit: &Sha, path: &str, limit: usize) -> Result<Vec<u8>> {
        let mut url = self.url(["raw"].into_iter().chain(path.split('/')));
        url.query_pairs_mut().append_pair("ref", commit.as_str());
        Ok(self.api.send(&Request::raw(url, limit)).await?.body)
    }
}

#[async_trait]
impl Forge for Repository {
    fn capabilities(&self) -> Capabilities {
        Capabilities::of(ForgeKind::Gitea)
    }

    async fn pull_request(&self, number: PullNumber) -> Result<PullRequest> {
        self.api.get::<wire::Pull>(endpoint!(self, "pulls", number)).await.map(Into::into)
    }

    async fn change(&self, number: PullNumber, head: &Sha, base: &str) -> Result<Change> {
        let check_unmoved = async || {
            let pull = self.pull_request(number).await?;
            if pull.head == *head && pull.base_ref == base {
                Ok(pull)
            } else {
                Err(ForgeError::HeadMoved { now: pull.head })
            }
        };
        if check_unmoved().await?.state == PullState::Open {
            self.wait_for_merge_base(number, head).await?;
        }
        let files = self.diff(number, head).await?;
        let PullRequest { title, body, .. } = check_unmoved().await?;
        Ok(Change { title, description: body, files, ..Change::default() })
    }

    /// Reads the subject lines of a pull request's commits. It reads no issues, because Gitea does not say which ones a
    /// pull request will close.
    async fn background(&self, number: PullNumber) -> Background {
        #[derive(Deserialize)]
        struct Listed {
            commit: Commit,
        }
        #[derive(Deserialize)]
        struct Commit {
            message: String,
        }
        let mut url = endpoint!(self, "pulls", number, "commits");
        url.set_query(Some("page=1&limit=100&files=false&verification=false"));
        let subject = |it: &Listed| it.commit.message.lines().next().unwrap_or_default().to_owned();
        match self.api.get::<Vec<Listed>>(url).await {
            Ok(newest_first) => Background {
                commits: newest_first.iter().rev().map(subject).collect(),
                ..Background::default()
            },
            Err(error) => Background { failure: Some(error.to_string()), ..Background::default() },
        }
    }

    /// Reads from the pull request's timeline who has pushed to its branch. Gitea records the first push as made by the
    /// person who opened the pull request.
    async fn pushers(&self, number: PullNumber) -> Result<Pushers> {
        #[derive(Deserialize)]
        struct Entry {
            r#type: String,
            user: Option<wire::User>,
            body: String,
        }
        #[derive(Deserialize)]
        struct Push {
            commit_ids: Vec<Sha>,
        }
        let timeline: Vec<Entry> =
            self.api.list(endpoint!(self, "issues", number, "timeline")).await?;
        let was_retargeted = timeline.iter().any(|it| it.r#type == "change_target_branch");
        let mut pushers = Pushers::default();
        for Entry { user, body, .. } in timeline.into_iter().filter(|it| it.r#type == "pull_push") {
            pushers.add(user.map(|user| user.login));
            let push = serde_json::from_str::<Push>(&body).ok();
            pushers.known_up_to = push.and_then(|mut push| push.commit_ids.pop());
        }
        if was_retargeted {
            pushers.known_up_to = None;
        }
        Ok(pushers)
    }

    /// Returns `base_commit`, because on Gitea that is already the merge base.
    async fn merge_base(&self, base_commit: &Sha, _: &Sha) -> Result<Sha> {
        Ok(base_commit.clone())
    }

    async fn blob_ids(&self, commit: &Sha, paths: &[&RepoPath]) -> Result<Vec<Option<Sha>>> {
        let files = Files::new(self.clone(), commit.clone());
        let mut ids = Vec::new();
        for path in paths {
            let file = files.file(path).await;
            let file = file.map_err(|error| ForgeError::Unavailable(error.to_string()))?;
            ids.push(file.map(|file| file.sha));
        }
        Ok(ids)
    }

    async fn default_head(&self) -> Result<Sha> {
        let repo: wire::Repo = self.api.get(self.url([])).await?;
        Ok(self.branch(&repo.default_branch).await?.commit.id)
    }

    async fn first_file(&self, paths: &[&str]) -> Result<Option<(String, String)>> {
        let head = self.default_head().await?;
        for path in paths {
            if let Some(bytes) = if_found(self.raw(&head, path, MAX_RULE_BYTES + 1).await)? {
                return Ok(Some(((*path).to_owned(), decode(&bytes).into_owned())));
            }
        }
        Ok(None)
    }

    /// Whether the Gitea repository counts as public: it is not private, and its owner is either visible to everybody
    /// or also owns the repository under review.
    async fn is_public(&self) -> Result<bool> {
        let wire::Repo { private, owner, .. } = self.api.get(self.url([])).await?;
        Ok(!private && (owner.visibility == "public" || owner.login == self.home))
    }

    fn external_repo(&self, name: RepoName, token: Option<Secret>) -> Arc<dyn Forge> {
        let token = token.unwrap_or_else(|| self.api.token.clone());
        Arc::new(Self {
            home: self.home.clone(),
            ..Self::new(Api { token, ..self.api.clone() }, name)
        })
    }

    fn source(&self, commit: &Sha) -> Arc<dyn Source> {
        Arc::new(Snapshot::new(Files::new(self.clone(), commit.clone()), commit.clone()))
    }

    async fn can_push(&self, user: &Login) -> Result<bool> {
        self.has_writer(user).await
    }

    async fn ci(&self, commit: &Sha, base: &str, own: &str) -> Result<Ci> {
        let branch = if_found(self.branch(base).await)?.filter(|it| it.enable_status_check);
        let required = branch.and_then(|it| it.status_check_contexts).unwrap_or_default();
        Ok(statuses::combine(&self.statuses(commit, own).await?, &required, own))
    }

    async fn own_reviews(&self, number: PullNumber) -> Result<Vec<PostedReview>> {
        Ok(self.reviews_by_us(number).await?.into_iter().filter_map(wire::Review::posted).collect())
    }

    async fn own_inline_comments(&self, number: PullNumber) -> Result<Vec<InlineComment>> {
        let comments = self.comments_of(number, &self.reviews_by_us(number).await?).await?;
        let inline = |it: wire::LineComment| InlineComment {
            id: it.comment.id,
            review: Some(it.pull_request_review_id),
            path: it.path,
            line: Some(it.position.max(it.original_position)),
            body: it.comment.body,
            url: it.comment.html_url,
        };
        Ok(comments.into_iter().map(inline).collect())
    }

    async fn own_comments(&self, number: PullNumber) -> Result<Vec<Comment>> {
        let login = self.login().await?;
        let all: Vec<wire::Comment> =
            self.api.list(endpoint!(self, "issues", number, "comments")).await?;
        Ok(all.into_iter().filter(|it| is_by(it.user.as_ref(), login)).map(Into::into).collect())
    }

    async fn create_review(&self, number: PullNumber, review: &NewReview) -> Result<PostedReview> {
        self.submit(number, review).await
    }

    async fn pending_comments(
        &self,
        number: PullNumber,
        review: ReviewId,
    ) -> Result<Option<Vec<String>>> {
        let comments = self.comments_in(number, review).await?;
        Ok(Some(comments.into_iter().map(|it| it.comment.body).collect()))
    }

    async fn delete_pending_review(&self, number: PullNumber, review: ReviewId) -> Result<()> {
        let url = endpoint!(self, "pulls", number, "reviews", review);
        if_found(self.api.edit(Method::DELETE, url, ()).await).map(drop)
    }

    async fn dismiss_review(&self, number: PullNumber, review: ReviewId, why: &str) -> Result<()> {
        let url = endpoint!(self, "pulls", number, "reviews", review, "dismissals");
        self.api.edit(Method::POST, url, json!({"message": why})).await.map(drop)
    }

    /// Changes the text that Gitea's web page shows for a review, by editing the comment that holds that text. The API
    /// still lists the review's original text.
    async fn edit_review(&self, number: PullNumber, review: ReviewId, body: &str) -> Result<()> {
        let review: wire::Review =
            self.api.get(endpoint!(self, "pulls", number, "reviews", review)).await?;
        let Some(comment) = review.comment() else { return Ok(()) };
        self.edit_comment(comment, body).await.map(drop)
    }

    async fn show_reviewing(&self, number: PullNumber, is_reviewing: bool) -> Result<()> {
        self.request_own_review(number, &self.reviews_by_us(number).await?, is_reviewing).await
    }

    async fn create_comment(&self, number: PullNumber, body: &str) -> Result<Comment> {
        let url = endpoint!(self, "issues", number, "comments");
        self.api.create::<wire::Comment>(url, json!({"body": body})).await.map(Into::into)
    }

    async fn edit_comment(&self, comment: CommentId, body: &str) -> Result<Comment> {
        let url = endpoint!(self, "issues", "comments", comment);
        let reply = self.api.edit(Method::PATCH, url.clone(), json!({"body": body})).await?;
        Request::get(url).parse::<wire::Comment>(&reply).map(Into::into)
    }

    /// Never finds a check on Gitea, because a commit status cannot carry our `external_id`. Gitea shows only the
    /// newest status of each name, so a duplicate does no harm.
    async fn find_check(&self, _: &Sha, _: Option<&str>) -> Result<Option<Check>> {
        Ok(None)
    }

    async fn create_check(
        &self,
        NewCheck { name, commit, report, .. }: &NewCheck,
    ) -> Result<Check> {
        let id = self.post_status(commit, name, report, "").await?;
        Ok(Check { id, status: report.status })
    }

    async fn update_check(&self, check: CheckId, commit: &Sha, report: &CheckReport) -> Result<()> {
        self.replace_status(check, commit, report).await
    }
}
