//! What people do in a pull request's threads and to its labels, and what they then see there.

use jiff::Timestamp;
use serde_json::json;

use super::talk::ThreadReply;
use super::{AUTHOR, InlineComment, Pull};
use crate::webhook::Delivery;

impl Pull {
    /// Someone begins a thread on a line of the new side.
    pub fn start_thread(&self, login: &str, path: &str, line: u64, code: &str, body: &str) {
        let id = self.review(login, "COMMENTED", "") + (1 << 40);
        let (path, side, code, body) = (path.into(), "RIGHT".into(), code.into(), body.into());
        let comment = InlineComment { id, path, side, start_line: None, line, code, body };
        self.with(|pull| pull.reviews.last_mut().expect("that review").comments.push(comment));
    }

    /// Someone replies in the thread that a comment began.
    pub fn reply(&self, login: &str, root: u64, body: &str) -> Delivery {
        self.repo().with(|view| {
            let id = view.ids.next();
            let reply = ThreadReply { id, root, author: login.into(), body: body.into() };
            view.repo.pulls[self.index].details.replies.push(reply);
            let (_, comment) = view.line_comment(id).expect("the thread exists");
            let payload = json!({"action": "created", "comment": comment, "pull_request": {"number": self.number()}});
            view.webhook("pull_request_review_comment", login, payload)
        })
    }

    /// Someone submits a review with this text and no inline comment.
    pub fn submit_review(&self, login: &str, body: &str) -> Delivery {
        self.review(login, "COMMENTED", body);
        self.repo().with(|view| {
            let review = view.repo.pulls[self.index].reviews.last().expect("that review");
            let review = view.review(self.index, review);
            let payload = json!({"action": "submitted", "review": review, "pull_request": {"number": self.number()}});
            view.webhook("pull_request_review", login, payload)
        })
    }

    /// A writer replaces the text of the newest review, whoever wrote it.
    pub fn edit_last_review(&self, body: &str) {
        self.with(|pull| pull.reviews.last_mut().expect("a review").body = body.into());
    }

    pub fn description(&self) -> String {
        self.with(|pull| pull.body.clone().unwrap_or_default())
    }

    /// The author replaces the description.
    pub fn describe(&self, body: &str) -> Delivery {
        let changes = json!({"body": {"from": self.description()}});
        self.with(|pull| pull.body = Some(body.into()));
        let payload = json!({"action": "edited", "changes": changes, "pull_request": {"number": self.number()}});
        self.repo().with(|view| view.webhook("pull_request", AUTHOR, payload))
    }

    /// Someone resolves the thread that a comment began, or opens it again.
    pub fn set_resolved(&self, login: &str, root: u64, is_resolved: bool) -> Delivery {
        self.with(|pull| {
            pull.details.resolved.remove(&root);
            pull.details.resolved.extend(is_resolved.then(|| (root, login.into())));
        });
        let action = if is_resolved { "resolved" } else { "unresolved" };
        let payload = json!({"action": action, "pull_request": {"number": self.number()}});
        self.repo().with(|view| view.webhook("pull_request_review_thread", login, payload))
    }

    /// Someone gives a comment a thumbs-down. GitHub sends no webhook for that.
    pub fn dislike(&self, login: &str, comment: u64) {
        self.with(|pull| pull.details.reactions.push((comment, login.into(), "-1".into())));
    }

    /// Replaces the pull request's labels.
    pub fn set_labels(&self, labels: &[&str]) {
        self.with(|pull| pull.details.labels = labels.iter().map(|&label| label.into()).collect());
    }

    /// Someone links the pull request to an issue of a repository.
    pub fn link_issue(&self, repo: &str, title: &str, body: &str) {
        self.with(|pull| pull.details.issues.push((repo.into(), title.into(), body.into())));
    }

    /// An App gets a check suite on the head, and never adds a run to it.
    pub fn queue_suite(&self, app: u64) -> Delivery {
        let suite = json!({"head_sha": self.head(), "status": "queued", "app": {"id": app}});
        let payload = json!({"action": "requested", "check_suite": suite});
        self.repo().with(|view| view.webhook("check_suite", AUTHOR, payload))
    }

    /// Sets when the newest comment in the conversation was written.
    pub fn set_last_comment_time(&self, at: Timestamp) {
        self.with(|pull| {
            pull.details.times.insert(pull.comments.last().expect("a comment").id, at)
        });
    }

    /// A merge queue makes a commit of the pull request, and asks for checks.
    pub fn enqueue(&self) -> (nitless_forge::Sha, Delivery) {
        let branch = format!("gh-readonly-queue/main/pr-{}-{}", self.number(), self.repo().head());
        let commit = self.repo().commit_to(&branch, [("queued", "")]);
        let group = json!({"head_sha": commit, "head_ref": format!("refs/heads/{branch}")});
        let payload = json!({"action": "checks_requested", "merge_group": group});
        (commit, self.repo().with(|view| view.webhook("merge_group", AUTHOR, payload)))
    }

    pub fn labels(&self) -> Vec<String> {
        self.with(|pull| pull.details.labels.clone())
    }

    /// The texts of everybody's replies in a thread, oldest first.
    pub fn replies(&self, root: u64) -> Vec<String> {
        self.with(|pull| {
            pull.details
                .replies
                .iter()
                .filter(|it| it.root == root)
                .map(|it| it.body.clone())
                .collect()
        })
    }

    /// Whether a thread is resolved.
    pub fn is_resolved(&self, root: u64) -> bool {
        self.with(|pull| pull.details.resolved.contains_key(&root))
    }

    /// How many comments have got the `eyes` reaction.
    pub fn eye_reactions(&self) -> usize {
        self.with(|pull| {
            pull.details.reactions.iter().filter(|(.., content)| content == "eyes").count()
        })
    }

    /// The ids of the reviews that are hidden, which GitHub calls minimized.
    pub fn hidden_reviews(&self) -> Vec<u64> {
        self.with(|pull| pull.details.minimized.clone())
    }
}
