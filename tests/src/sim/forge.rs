//! The simulated forge, as the bot calls it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use nitless_core::source::{Inventory, SourceError, Visitor};
use nitless_core::{Background, Change, ChangeKind, Content, FileChange, RepoPath, Source, diff};
use nitless_forge::{
    Account, Capabilities, Check, CheckId, CheckReport, CheckStatus, Ci, Comment, CommentId,
    Deliveries, Forge, ForgeError, ForgeKind, Host, InlineComment, InstallationId, InstalledRepo,
    Login, NewCheck, NewReview, Pace, PostedReview, PullNumber, PullRequest, PullState, Pushers,
    RepoId, RepoName, Result, ReviewEvent, ReviewId, ReviewState, Sha, Totals, WriteKind,
    WriteLimits,
};
use nitless_settings::Secret;
use sha2::{Digest, Sha256};
use tokio::time::sleep;
use url::Url;

use super::code::{File, KEYS, PAY};
use super::talk::{AUTHOR, COMMENTS_PER_REVIEW, STRANGER};
use super::{Pull, Review, Sim, World, world};

/// The end of a change's title once somebody has asked for a new review. Repeated model calls are then expected.
pub(super) const ASKED_AGAIN: &str = ", afresh";
const PAGE: usize = 100;
/// The id of a check or a comment is its pull request's number times this, plus its index there.
pub(super) const IDS: u64 = 1000;

/// The forge, for the App or for a worker's token.
#[derive(Clone)]
pub(super) struct SimForge {
    pub sim: Arc<Sim>,
    pub write_interval: Duration,
    /// Paces the writes. `None` for a token that only reads.
    pub pace: Option<Arc<dyn Pace>>,
    pub token_expires_at: Timestamp,
}

pub(super) fn url() -> Url {
    "https://forge.test/acme/shop".parse().expect("a URL")
}

pub(super) fn index(id: u64) -> usize {
    id.try_into().expect("a small number")
}

/// The default branch, which never moves and has no files.
fn default_commit() -> Sha {
    "f".repeat(40).parse().expect("a hash")
}

fn number_of(commit: &Sha) -> PullNumber {
    PullNumber(u64::from_str_radix(&commit.as_str()[3..7], 16).expect("a head of ours"))
}

fn posted(at: usize, review: &Review) -> PostedReview {
    let Review { state, commit, body, .. } = review.clone();
    PostedReview {
        id: ReviewId(at as u64),
        handle: String::new(),
        state,
        commit: Some(commit),
        body,
        url: url(),
    }
}

fn summary(pull: &Pull, at: usize) -> Comment {
    Comment {
        id: CommentId(pull.number * IDS + at as u64),
        body: pull.own_comments[at].clone(),
        url: url(),
    }
}

fn check(pull: &Pull, at: usize) -> Check {
    Check { id: CheckId(pull.number * IDS + at as u64), status: pull.checks[at].status }
}

fn added(File { path, bytes, .. }: File) -> FileChange {
    let content = diff::between(b"", &bytes);
    FileChange {
        path: path.into(),
        old_path: None,
        kind: ChangeKind::Added,
        commentable: matches!(content, Content::Text(_)),
        content,
    }
}

impl SimForge {
    async fn read_world<T>(&self, view: impl FnOnce(&mut World) -> T) -> Result<T> {
        if !self.sim.chaos.read().await {
            return Err(ForgeError::Unavailable("502".into()));
        }
        if self.token_expires_at <= self.sim.now() {
            return Err(ForgeError::Unauthorized("401".into()));
        }
        Ok(view(&mut self.sim.world()))
    }

    pub(super) async fn read<T>(
        &self,
        number: PullNumber,
        view: impl FnOnce(&Pull) -> T,
    ) -> Result<T> {
        let view = |world: &mut World| {
            (!world.is_uninstalled).then(|| view(&world.pulls[index(number.0 - 1)]))
        };
        self.read_world(view).await?.ok_or(ForgeError::NotFound("404".into()))
    }

    async fn own_posts<T>(
        &self,
        number: PullNumber,
        list: impl FnOnce(&Pull) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let posts = self.read(number, list).await?;
        Ok(if self.sim.world().hides_posts { Vec::new() } else { posts })
    }

    /// Makes a write. `unanswered` makes the error for a write whose outcome the caller cannot know.
    pub(super) async fn write<T: 'static>(
        &self,
        number: PullNumber,
        kind: WriteKind,
        unanswered: fn(String) -> ForgeError,
        change: impl FnOnce(&mut Pull) -> T + Send + 'static,
    ) -> Result<T> {
        self.pace.as_ref().ok_or(ForgeError::Forbidden("403".into()))?.turn(kind).await?;
        let (sim, chaos, unanswered) =
            (self.sim.clone(), &self.sim.chaos, unanswered("504".into()));
        let apply = async move {
            let mut world = sim.world();
            world.admit_write(kind, sim.now())?;
            Ok(change(&mut world.pulls[index(number.0 - 1)]))
        };
        if chaos.happens(0.5) {
            return Err(ForgeError::RateLimited { wait: Duration::from_secs(chaos.pick(10..120)) });
        }
        if matches!(unanswered, ForgeError::MaybeApplied(_)) && chaos.happens(2.0) {
            let (sim, delay) = (self.sim.clone(), Duration::from_secs(chaos.pick(1..55)));
            sim.world().late_writes += 1;
            tokio::spawn(async move {
                sleep(delay).await;
                let _: Result<T> = apply.await;
                sim.world().late_writes -= 1;
            });
            return Err(unanswered);
        }
        chaos.effect("GitHub write", apply).await.map_err(|_| unanswered)?
    }
}

impl Host for SimForge {
    fn forge(&self, _: RepoName, token: Secret) -> Arc<dyn Forge> {
        let token_expires_at = token.expose().parse().expect("a token of ours");
        Arc::new(Self { pace: None, token_expires_at, ..self.clone() })
    }
}

#[async_trait]
impl Account for SimForge {
    fn id(&self) -> u64 {
        1
    }

    async fn repository_names(&self) -> Result<Vec<(RepoId, RepoName)>> {
        unreachable!("no story has overrides")
    }

    async fn name(&self) -> Result<String> {
        self.read_world(|_| "nitless".into()).await
    }

    fn forge(&self, _: &InstalledRepo, pace: Arc<dyn Pace>) -> Arc<dyn Forge> {
        Arc::new(Self { pace: Some(pace), ..self.clone() })
    }

    fn write_limits(&self) -> WriteLimits {
        WriteLimits { interval: self.write_interval, per_minute: 80, per_hour: 500 }
    }

    async fn read_only_token(&self, _: &InstalledRepo, _: bool) -> Result<Secret> {
        self.read_world(|_| Secret::new((self.sim.now() + Duration::from_hours(1)).to_string()))
            .await
    }

    async fn external_repo_token(&self, _: &InstalledRepo, _: &RepoName) -> Result<Option<Secret>> {
        Ok(None)
    }

    async fn covers(&self, _: InstallationId, _: RepoId) -> Result<bool> {
        self.read_world(|world| !world.is_uninstalled).await
    }

    async fn deliveries(&self, page: Option<&str>) -> Result<Deliveries> {
        self.read_world(|world| {
            let end = page.map_or(world.attempts.len(), |page| page.parse().expect("our own page"));
            let start = end.saturating_sub(PAGE);
            let attempts = world.attempts[start..end].iter().rev().cloned().collect();
            Deliveries { attempts, next: (start > 0).then(|| start.to_string()) }
        })
        .await
    }

    async fn redeliver(&self, attempt: u64) -> Result<()> {
        let again = async { self.sim.redeliver(index(attempt)) };
        self.sim
            .chaos
            .effect("GitHub write", again)
            .await
            .map_err(|_| ForgeError::Unavailable("504".into()))
    }
}

/// The repository has no rules, and nothing in it is worth reading beyond the change.
#[async_trait]
impl Source for SimForge {
    async fn read(&self, _: &RepoPath) -> Result<Option<String>, SourceError> {
        Ok(None)
    }

    async fn open(&self, _: &[&RepoPath]) -> Result<Inventory, SourceError> {
        Ok(Inventory { paths: vec![PAY.into()], shortfall: None })
    }

    async fn scan(&self, _: &[&RepoPath], _: &mut Visitor<'_>) -> Result<(), SourceError> {
        Ok(())
    }
}

#[async_trait]
impl Forge for SimForge {
    fn capabilities(&self) -> Capabilities {
        Capabilities::of(ForgeKind::GitHub)
    }

    async fn pull_request(&self, number: PullNumber) -> Result<PullRequest> {
        self.read(number, |pull| PullRequest {
            head: pull.shown_head(self.sim.now()),
            base_ref: "main".into(),
            base_commit: Some(default_commit()),
            state: if pull.is_closed { PullState::Closed } else { PullState::Open },
            draft: false,
            title: String::new(),
            body: pull.description.clone(),
            author: Some(if pull.is_from_outsider { STRANGER } else { AUTHOR }.into()),
            labels: pull.labels.clone(),
            fork: pull.is_from_outsider,
            repo_id: RepoId(5_000_000_000),
            is_public: true,
            default_branch: "main".into(),
            url: url(),
            files_url: url(),
            totals: Totals::default(),
        })
        .await
    }

    async fn change(&self, number: PullNumber, head: &Sha, _: &str) -> Result<Change> {
        self.read(number, |pull| {
            let now = pull.shown_head(self.sim.now());
            if now != *head {
                return Err(ForgeError::HeadMoved { now });
            }
            let files = pull.heads[world::version_of(head)].files(pull.number, pull.parts);
            let files = files.into_iter().map(added).collect();
            let again = if pull.was_asked_again { ASKED_AGAIN } else { "" };
            Ok(Change { title: format!("Change {number}{again}"), files, ..Change::default() })
        })
        .await?
    }

    async fn background(&self, number: PullNumber) -> Background {
        let pushes = 0..self.sim.pull(number.0).heads.len();
        let commits = pushes.map(|push| format!("Push {push}")).collect();
        Background { commits, ..Background::default() }
    }

    async fn pushers(&self, number: PullNumber) -> Result<Pushers> {
        let own =
            |pull: &Pull| Pushers { logins: vec![AUTHOR.into()], known_up_to: Some(pull.head()) };
        self.read(number, own).await
    }

    async fn merge_base(&self, base_commit: &Sha, _: &Sha) -> Result<Sha> {
        self.read_world(|_| base_commit.clone()).await
    }

    async fn blob_ids(&self, commit: &Sha, paths: &[&RepoPath]) -> Result<Vec<Option<Sha>>> {
        let files = if *commit == default_commit() {
            self.read_world(|_| Vec::new()).await?
        } else {
            let files =
                |pull: &Pull| pull.heads[world::version_of(commit)].files(pull.number, pull.parts);
            self.read(number_of(commit), files).await?
        };
        let id = |path: &&RepoPath| {
            let file = files.iter().find(|file| file.path == path.as_str())?;
            hex::encode(Sha256::digest(&file.bytes)).parse().ok()
        };
        Ok(paths.iter().map(id).collect())
    }

    async fn default_head(&self) -> Result<Sha> {
        self.read_world(|_| default_commit()).await
    }

    async fn first_file(&self, _: &[&str]) -> Result<Option<(String, String)>> {
        self.read_world(|_| None).await
    }

    async fn is_public(&self) -> Result<bool> {
        Ok(true)
    }

    /// Other repositories have no rules either.
    fn external_repo(&self, _: RepoName, _: Option<Secret>) -> Arc<dyn Forge> {
        Arc::new(self.clone())
    }

    fn source(&self, _: &Sha) -> Arc<dyn Source> {
        Arc::new(self.clone())
    }

    async fn can_push(&self, user: &Login) -> Result<bool> {
        self.read_world(|_| user.as_str() != STRANGER).await
    }

    async fn ci(&self, commit: &Sha, _: &str, _: &str) -> Result<Ci> {
        let ci = |pull: &Pull| if pull.is_ci_running { Ci::Pending(Vec::new()) } else { Ci::Green };
        self.read(number_of(commit), ci).await
    }

    async fn own_reviews(&self, number: PullNumber) -> Result<Vec<PostedReview>> {
        self.own_posts(number, |pull| {
            pull.reviews.iter().enumerate().map(|(at, it)| posted(at, it)).collect()
        })
        .await
    }

    async fn own_inline_comments(&self, number: PullNumber) -> Result<Vec<InlineComment>> {
        self.own_posts(number, super::talk::own_inline_comments).await
    }

    async fn own_comments(&self, number: PullNumber) -> Result<Vec<Comment>> {
        self.own_posts(number, |pull| {
            (0..pull.own_comments.len()).map(|at| summary(pull, at)).collect()
        })
        .await
    }

    async fn create_review(&self, number: PullNumber, review: &NewReview) -> Result<PostedReview> {
        let NewReview { commit, event, body, comments } = review.clone();
        let places: Vec<_> = comments.iter().map(|it| (it.path.to_string(), it.line)).collect();
        let tokens = self.sim.pull(number.0).heads[world::version_of(&commit)].tokens.len();
        let is_in_diff = |(path, line): &(String, u32)| {
            path == PAY && *line == 1 || path == KEYS && *line as usize <= tokens
        };
        assert!(places.iter().all(is_in_diff), "a bad anchor");
        assert!(places.len() as u64 <= COMMENTS_PER_REVIEW, "more comments than there are ids");
        let state = match event {
            ReviewEvent::Approve => ReviewState::Approved,
            ReviewEvent::RequestChanges => ReviewState::ChangesRequested,
            ReviewEvent::Comment => ReviewState::Commented,
        };
        let review = Review {
            state,
            commit,
            body,
            places,
            comments: comments.into_iter().map(|it| it.body).collect(),
        };
        self.write(number, WriteKind::Post, ForgeError::MaybeApplied, move |pull| {
            pull.reviews.push(review.clone());
            posted(pull.reviews.len() - 1, &review)
        })
        .await
    }

    async fn delete_pending_review(&self, _: PullNumber, _: ReviewId) -> Result<()> {
        unreachable!("no review here is pending")
    }

    async fn dismiss_review(&self, number: PullNumber, review: ReviewId, _: &str) -> Result<()> {
        let dismiss =
            move |pull: &mut Pull| pull.reviews[index(review.0)].state = ReviewState::Dismissed;
        self.write(number, WriteKind::Other, ForgeError::Unavailable, dismiss).await
    }

    async fn edit_review(&self, number: PullNumber, review: ReviewId, body: &str) -> Result<()> {
        let body = body.to_owned();
        self.write(number, WriteKind::Other, ForgeError::Unavailable, move |pull| {
            pull.reviews[index(review.0)].body = body;
        })
        .await
    }

    async fn create_comment(&self, number: PullNumber, body: &str) -> Result<Comment> {
        let body = body.to_owned();
        self.write(number, WriteKind::Post, ForgeError::MaybeApplied, |pull| {
            pull.own_comments.push(body);
            summary(pull, pull.own_comments.len() - 1)
        })
        .await
    }

    async fn edit_comment(&self, CommentId(id): CommentId, body: &str) -> Result<Comment> {
        let (at, body) = (index(id % IDS), body.to_owned());
        self.write(PullNumber(id / IDS), WriteKind::Other, ForgeError::Unavailable, move |pull| {
            pull.own_comments[at] = body;
            summary(pull, at)
        })
        .await
    }

    async fn find_check(&self, commit: &Sha, external_id: Option<&str>) -> Result<Option<Check>> {
        let is_it = |it: &world::Check| {
            it.commit == *commit && external_id.is_none_or(|id| it.external_id == id)
        };
        self.read(number_of(commit), |pull| Some(check(pull, pull.checks.iter().rposition(is_it)?)))
            .await
    }

    async fn create_check(&self, new: &NewCheck) -> Result<Check> {
        let NewCheck { commit, external_id, report: CheckReport { status, title, .. }, .. } =
            new.clone();
        self.write(number_of(&commit), WriteKind::Other, ForgeError::MaybeApplied, move |pull| {
            pull.checks.push(world::Check { commit, external_id, status, title });
            check(pull, pull.checks.len() - 1)
        })
        .await
    }

    async fn update_check(
        &self,
        CheckId(id): CheckId,
        _: &Sha,
        report: &CheckReport,
    ) -> Result<()> {
        let CheckReport { status, title, .. } = report.clone();
        self.write(PullNumber(id / IDS), WriteKind::Other, ForgeError::Unavailable, move |pull| {
            let check = &mut pull.checks[index(id % IDS)];
            // Nothing makes a completed check run again.
            if matches!(status, CheckStatus::Completed(_))
                || !matches!(check.status, CheckStatus::Completed(_))
            {
                check.status = status;
            }
            check.title = title;
        })
        .await
    }
}
