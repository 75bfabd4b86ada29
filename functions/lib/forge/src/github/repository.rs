//! One repository on GitHub, as a [`Forge`].

use std::sync::Arc;

use async_trait::async_trait;
use nitless_core::{Background, Change, RepoPath, Source};
use nitless_settings::Secret;
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::OnceCell;
use url::Url;

use super::api::Api;
use super::files::Files;
use super::trees::Trees;
use super::wire::{self, Authored};
use super::{change, checks, graphql, history};
use crate::error::if_found;
use crate::rest::{Effect, Request, Snapshot, endpoint};
use crate::{
    Capabilities, Check, CheckId, CheckReport, Ci, Comment, CommentId, Forge, ForgeError,
    ForgeKind, InlineComment, Login, NewCheck, NewReview, PostedReview, PullNumber, PullRequest,
    Pushers, RepoName, Result, ReviewId, ReviewState, Sha,
};

pub(super) struct Repository {
    pub(super) api: Arc<Api>,
    /// The login that our credential belongs to, fetched once. `None` if the token may not ask for its own login.
    login: OnceCell<Option<Login>>,
}

impl Repository {
    pub(super) fn open(api: Api) -> Arc<dyn Forge> {
        Arc::new(Self { api: Arc::new(api), login: OnceCell::new() })
    }

    async fn fetch_login(&self) -> Result<Option<Login>> {
        match self.api.login().await {
            Err(ForgeError::Forbidden(_)) if !self.api.github.bot_logins.is_empty() => Ok(None),
            Err(ForgeError::Forbidden(why)) => Err(ForgeError::Forbidden(format!(
                "{why}; set GITHUB_BOT_LOGINS to the login of the token's account"
            ))),
            login => login.map(Some),
        }
    }

    /// Fetches a list of reviews or comments, and keeps those that we wrote.
    async fn list_own<Wire: DeserializeOwned, T: From<Wire>>(&self, list: Url) -> Result<Vec<T>> {
        let login = self.login.get_or_try_init(|| self.fetch_login()).await?.as_ref();
        let bots = &self.api.github.bot_logins;
        let is_ours = |user: &wire::User| login == Some(&user.login) || bots.contains(&user.login);
        let posts = self.api.list::<Authored<Wire>>(list).await?;
        let ours = posts.into_iter().filter(|post| post.user.as_ref().is_some_and(is_ours));
        Ok(ours.map(|authored| authored.post.into()).collect())
    }
}

#[async_trait]
impl Forge for Repository {
    fn capabilities(&self) -> Capabilities {
        Capabilities::of(ForgeKind::GitHub)
    }

    async fn pull_request(&self, number: PullNumber) -> Result<PullRequest> {
        self.api.get::<wire::Pull>(endpoint!(self.api, "pulls", number)).await.map(Into::into)
    }

    async fn change(&self, number: PullNumber, head: &Sha, base: &str) -> Result<Change> {
        change::read(&self.api, number, head, base).await
    }

    async fn background(&self, number: PullNumber) -> Background {
        let failed = |error: ForgeError| Background {
            failure: Some(error.to_string()),
            ..Background::default()
        };
        graphql::background(&self.api, number).await.unwrap_or_else(failed)
    }

    async fn pushers(&self, number: PullNumber) -> Result<Pushers> {
        history::pushers(&self.api, number).await
    }

    async fn merge_base(&self, base_commit: &Sha, head: &Sha) -> Result<Sha> {
        history::merge_base(&self.api, base_commit, head).await
    }

    async fn blob_ids(&self, commit: &Sha, paths: &[&RepoPath]) -> Result<Vec<Option<Sha>>> {
        let trees = Trees::new(self.api.clone(), commit.clone());
        let mut ids = Vec::new();
        for path in paths {
            ids.push(trees.entry(path).await?.map(|entry| entry.sha));
        }
        Ok(ids)
    }

    async fn default_head(&self) -> Result<Sha> {
        #[derive(Deserialize)]
        struct Reference {
            object: wire::Object,
        }
        let repo: wire::Repo = self.api.get(self.api.url([])).await?;
        let path = ["git", "ref", "heads"].into_iter().chain(repo.default_branch.split('/'));
        let url = self.api.url(path);
        Ok(self.api.get::<Reference>(url).await?.object.sha)
    }

    async fn first_file(&self, paths: &[&str]) -> Result<Option<(String, String)>> {
        let texts =
            graphql::texts(&self.api, paths.iter().map(|path| format!("HEAD:{path}"))).await?;
        Ok(paths.iter().zip(texts).find_map(|(path, text)| Some(((*path).to_owned(), text?))))
    }

    async fn is_public(&self) -> Result<bool> {
        Ok(!self.api.get::<wire::Repo>(self.api.url([])).await?.private)
    }

    fn external_repo(&self, name: RepoName, token: Option<Secret>) -> Arc<dyn Forge> {
        Self::open(self.api.external_repo(name, token))
    }

    fn source(&self, commit: &Sha) -> Arc<dyn Source> {
        Arc::new(Snapshot::new(Files::new(self.api.clone(), commit.clone()), commit.clone()))
    }

    async fn can_push(&self, user: &Login) -> Result<bool> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }
        let url = endpoint!(self.api, "collaborators", user, "permission");
        let access = if_found(self.api.get::<Access>(url).await)?;
        Ok(access.is_some_and(|it| matches!(it.permission.as_str(), "admin" | "write")))
    }

    async fn ci(&self, commit: &Sha, base: &str, own: &str) -> Result<Ci> {
        checks::ci(&self.api, commit, base, own).await
    }

    async fn own_reviews(&self, number: PullNumber) -> Result<Vec<PostedReview>> {
        self.list_own::<wire::Review, _>(endpoint!(self.api, "pulls", number, "reviews")).await
    }

    async fn own_inline_comments(&self, number: PullNumber) -> Result<Vec<InlineComment>> {
        self.list_own::<wire::InlineComment, _>(endpoint!(self.api, "pulls", number, "comments"))
            .await
    }

    async fn own_comments(&self, number: PullNumber) -> Result<Vec<Comment>> {
        self.list_own::<wire::Comment, _>(endpoint!(self.api, "issues", number, "comments")).await
    }

    async fn create_review(&self, number: PullNumber, review: &NewReview) -> Result<PostedReview> {
        let url = endpoint!(self.api, "pulls", number, "reviews");
        let request = Request::new(Method::POST, url, Effect::Post).json(&wire::new_review(review));
        self.api.call::<wire::Review>(request).await.map(Into::into)
    }

    async fn delete_pending_review(&self, number: PullNumber, review: ReviewId) -> Result<()> {
        let url = endpoint!(self.api, "pulls", number, "reviews", review);
        if_found(self.api.send(&Request::new(Method::DELETE, url, Effect::Edit)).await).map(drop)
    }

    async fn dismiss_review(&self, number: PullNumber, review: ReviewId, why: &str) -> Result<()> {
        let url = endpoint!(self.api, "pulls", number, "reviews", review, "dismissals");
        match self.api.edit(Method::PUT, url, json!({"message": why})).await {
            // GitHub refuses a second dismissal. The first may be a maintainer's, or ours with a lost answer.
            Err(refusal @ ForgeError::Refused { .. }) => {
                let url = endpoint!(self.api, "pulls", number, "reviews", review);
                let now = PostedReview::from(self.api.get::<wire::Review>(url).await?);
                if now.state == ReviewState::Dismissed { Ok(()) } else { Err(refusal) }
            }
            result => result,
        }
    }

    async fn edit_review(&self, number: PullNumber, review: ReviewId, body: &str) -> Result<()> {
        let url = endpoint!(self.api, "pulls", number, "reviews", review);
        self.api.edit(Method::PUT, url, json!({"body": body})).await
    }

    async fn create_comment(&self, number: PullNumber, body: &str) -> Result<Comment> {
        let url = endpoint!(self.api, "issues", number, "comments");
        let request = Request::new(Method::POST, url, Effect::Post).json(&json!({"body": body}));
        self.api.call::<wire::Comment>(request).await.map(Into::into)
    }

    async fn edit_comment(&self, comment: CommentId, body: &str) -> Result<Comment> {
        let url = endpoint!(self.api, "issues", "comments", comment);
        let request = Request::new(Method::PATCH, url, Effect::Edit).json(&json!({"body": body}));
        self.api.call::<wire::Comment>(request).await.map(Into::into)
    }

    async fn find_check(&self, commit: &Sha, external_id: Option<&str>) -> Result<Option<Check>> {
        checks::find(&self.api, commit, external_id).await
    }

    async fn create_check(&self, check: &NewCheck) -> Result<Check> {
        checks::create(&self.api, check).await
    }

    async fn update_check(&self, check: CheckId, _: &Sha, report: &CheckReport) -> Result<()> {
        let url = endpoint!(self.api, "check-runs", check);
        self.api.edit(Method::PATCH, url, checks::with_report(json!({}), report)).await
    }
}
