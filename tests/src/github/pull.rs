//! What people do to a pull request in a test's story, and what they then see on it.

use std::mem;

use nitless_forge::{Login, PullNumber, Sha};
use serde_json::json;

use super::history::History;
use super::talk::PullDetails;
use super::world::{Origin, PullState, Push, Stage};
use super::{AUTHOR, CheckRun, Comment, Files, InlineComment, Repo, Review};
use crate::webhook::Delivery;

/// A pull request that is about to be opened.
#[must_use = "nothing happens until it is opened"]
pub struct NewPull {
    repo: Repo,
    title: String,
    body: Option<String>,
    author: Option<Login>,
    origin: Origin,
    draft: bool,
    base: Option<String>,
}

impl NewPull {
    pub(super) fn new(repo: Repo) -> Self {
        let (title, author) = ("A change".into(), Some(AUTHOR.into()));
        Self { repo, title, body: None, author, origin: Origin::Branch, draft: false, base: None }
    }

    pub fn title(self, title: &str) -> Self {
        Self { title: title.into(), ..self }
    }

    pub fn body(self, body: &str) -> Self {
        Self { body: Some(body.into()), ..self }
    }

    pub fn author(self, login: &str) -> Self {
        Self { author: Some(login.into()), ..self }
    }

    pub fn draft(self) -> Self {
        Self { draft: true, ..self }
    }

    /// Makes the pull request come from a fork.
    pub fn fork(self) -> Self {
        Self { origin: Origin::Fork, ..self }
    }

    /// Sets the base to an existing branch other than the default.
    pub fn base(self, branch: &str) -> Self {
        Self { base: Some(branch.into()), ..self }
    }

    /// Opens the pull request with one commit of these edits on top of its base.
    pub fn open(self, files: impl Into<Files>) -> Pull {
        self.open_at(|history, base| history.commit(Some(base), &files.into()))
    }

    /// Opens the pull request at an existing commit, such as another pull request's head.
    pub fn open_from(self, head: &Sha) -> Pull {
        self.open_at(|_, _| head.clone())
    }

    fn open_at(self, head: impl FnOnce(&mut History, &Sha) -> Sha) -> Pull {
        let Self { repo, title, body, author, origin, draft, base } = self;
        let index = repo.with(|view| {
            let base = base.unwrap_or_else(|| view.repo.default_branch.clone());
            let base_sha = view.repo.branches[&base].clone();
            let head = head(&mut view.repo.history, &base_sha);
            let creation =
                Push { by: author.clone(), before: None, after: head.clone(), is_forced: false };
            view.repo.pulls.push(PullState {
                id: view.ids.next(),
                head,
                title,
                body,
                author,
                origin,
                stage: Stage::Open,
                draft,
                base,
                base_sha,
                shown_base_sha: None,
                pushes: vec![creation],
                previous_base: None,
                reviews: Vec::new(),
                comments: Vec::new(),
                details: PullDetails::default(),
            });
            view.repo.pulls.len() - 1
        });
        Pull { repo, index }
    }
}

/// A pull request on the fake. Changing it sends no webhook: a test asks for those it wants.
#[derive(Clone)]
pub struct Pull {
    repo: Repo,
    pub(super) index: usize,
}

impl Pull {
    pub(super) fn with<T>(&self, act: impl FnOnce(&mut PullState) -> T) -> T {
        self.repo.with(|view| act(&mut view.repo.pulls[self.index]))
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    pub fn number(&self) -> PullNumber {
        PullNumber(self.index as u64 + 1)
    }

    pub fn head(&self) -> Sha {
        self.with(|pull| pull.head.clone())
    }

    /// The pull request's page, as `nitless review --pr` takes it.
    pub fn url(&self) -> String {
        self.repo.with(|view| view.page(self.index))
    }

    /// The author adds a commit.
    pub fn push(&self, files: impl Into<Files>) -> Sha {
        self.move_head(None, false, &files.into())
    }

    /// Somebody other than the author adds a commit.
    pub fn push_as(&self, login: &str, files: impl Into<Files>) -> Sha {
        self.move_head(Some(login), false, &files.into())
    }

    /// The author replaces all commits by one, on top of the base as it is now.
    pub fn force_push(&self, files: impl Into<Files>) -> Sha {
        self.move_head(None, true, &files.into())
    }

    /// Somebody other than the author replaces all commits by one.
    pub fn force_push_as(&self, login: &str, files: impl Into<Files>) -> Sha {
        self.move_head(Some(login), true, &files.into())
    }

    fn move_head(&self, login: Option<&str>, force: bool, files: &Files) -> Sha {
        self.repo.with(|view| {
            let pull = &mut view.repo.pulls[self.index];
            pull.base_sha = view.repo.branches[&pull.base].clone();
            let parent = if force { &pull.base_sha } else { &pull.head };
            let head = view.repo.history.commit(Some(parent), files);
            pull.pushes.push(Push {
                by: login.map(Login::from).or(pull.author.clone()),
                before: Some(mem::replace(&mut pull.head, head.clone())),
                after: head.clone(),
                is_forced: force,
            });
            head
        })
    }

    /// Makes the API give this commit as the head. GitHub can give the former head just after a push.
    pub fn show_head(&self, head: &Sha) {
        self.with(|pull| pull.head = head.clone());
    }

    /// Changes the base to another existing branch.
    pub fn retarget(&self, branch: &str) {
        let tip = self.repo.with(|view| view.repo.branches[branch].clone());
        self.with(|pull| {
            let name = mem::replace(&mut pull.base, branch.into());
            pull.previous_base = Some((name, mem::replace(&mut pull.base_sha, tip)));
        });
    }

    /// Keeps `base.sha` in the API as it is now, even when the diff later starts from another commit.
    pub fn freeze_base_sha(&self) {
        self.with(|pull| pull.shown_base_sha = Some(pull.base_sha.clone()));
    }

    /// Makes the pull request a draft, or ready for review.
    pub fn set_draft(&self, draft: bool) {
        self.with(|pull| pull.draft = draft);
    }

    pub fn set_title(&self, title: &str) {
        self.with(|pull| pull.title = title.into());
    }

    /// Closes the pull request without merging it.
    pub fn close(&self) {
        self.with(|pull| pull.stage = Stage::Closed);
    }

    pub fn reopen(&self) {
        self.with(|pull| pull.stage = Stage::Open);
    }

    /// Merges the pull request, by moving its base branch to its head.
    pub fn merge(&self) {
        let (base, head) = self.with(|pull| {
            pull.stage = Stage::Merged;
            (pull.base.clone(), pull.head.clone())
        });
        self.repo.with(|view| view.repo.branches.insert(base, head));
    }

    /// Deletes the fork that the pull request came from.
    pub fn delete_fork(&self) {
        self.with(|pull| pull.origin = Origin::DeletedFork);
    }

    /// Deletes an account: where it wrote the pull request or a comment, `user` becomes null.
    pub fn delete_user(&self, login: &str) {
        self.with(|pull| {
            let comments = pull.comments.iter_mut().map(|comment| &mut comment.author);
            for author in comments.chain([&mut pull.author]) {
                author.take_if(|author| *author == Login::from(login));
            }
        });
    }

    /// Calls [`Repo::set_check`] for the head.
    pub fn set_check(&self, name: &str, state: &str) -> Delivery {
        self.repo.set_check(&self.head(), name, state)
    }

    /// Someone comments in the conversation.
    pub fn comment(&self, login: &str, body: &str) -> Delivery {
        self.repo.with(|view| {
            let (id, author) = (view.ids.next(), Some(login.into()));
            let comment = Comment { id, author, body: body.into(), edits: 0 };
            let number = self.number();
            let pull_request = json!({"url": view.api(&format!("pulls/{number}"))});
            let payload = json!({
                "action": "created",
                "issue": {"number": number, "pull_request": pull_request},
                "comment": view.comment(self.index, &comment),
            });
            view.repo.pulls[self.index].comments.push(comment);
            view.webhook("issue_comment", login, payload)
        })
    }

    /// Someone deletes a comment from the conversation.
    pub fn delete_comment(&self, id: u64) {
        self.with(|pull| pull.comments.retain(|comment| comment.id != id));
    }

    /// Someone leaves a review of the head, in a [state](Review::state) such as `PENDING`.
    pub fn review(&self, login: &str, state: &'static str, body: &str) -> u64 {
        let id = self.repo.with(|view| view.ids.next());
        let (author, commit, body) = (login.into(), self.head(), body.into());
        let review = Review { id, author, state, commit, body, comments: vec![], dismissal: None };
        self.with(|pull| pull.reviews.push(review));
        id
    }

    /// The `pull_request` event for an action, showing the pull request as it is now. `edited`
    /// tells of the last retarget, if there was one.
    pub fn webhook(&self, action: &str) -> Delivery {
        self.repo.with(|view| {
            let shown = view.pull(self.index);
            let mut payload =
                json!({"action": action, "number": self.number(), "pull_request": shown});
            let pull = &view.repo.pulls[self.index];
            let (push, mut sender) = (pull.pushes.last().expect("a first push"), &pull.author);
            match (action, &pull.previous_base) {
                ("synchronize", _) => {
                    payload["before"] = json!(push.before.as_ref().unwrap_or(&pull.head));
                    sender = &push.by;
                    payload["after"] = json!(pull.head);
                }
                ("edited", Some((name, sha))) => {
                    payload["changes"] =
                        json!({"base": {"ref": {"from": name}, "sha": {"from": sha}}});
                }
                ("edited", None) => payload["changes"] = json!({"title": {"from": "A draft"}}),
                _ => {}
            }
            let sender = sender.as_ref().map_or("ghost".into(), Login::to_string);
            view.webhook("pull_request", &sender, payload)
        })
    }

    /// Everybody's reviews, oldest first.
    pub fn reviews(&self) -> Vec<Review> {
        self.with(|pull| pull.reviews.clone())
    }

    /// The inline comments of all reviews, oldest first.
    pub fn inline_comments(&self) -> Vec<InlineComment> {
        self.reviews().into_iter().flat_map(|review| review.comments).collect()
    }

    /// Everybody's comments in the conversation, oldest first.
    pub fn comments(&self) -> Vec<Comment> {
        self.with(|pull| pull.comments.clone())
    }

    /// The App's own check runs on the head, oldest first.
    pub fn checks(&self) -> Vec<CheckRun> {
        self.repo.checks(&self.head())
    }
}
