//! The endpoints for single comments, replies, reactions, labels and branch rules.

use std::collections::HashMap;
use std::convert::identity;

use jiff::Timestamp;
use nitless_forge::Login;
use serde_json::{Value, json};

use super::http::{Answer, Reply};
use super::posts::{comment_body, line_comments};
use super::server::RepoRequest;
use super::shapes::{TIME, merge};
use super::world::{PullState, RepoView};

/// A pull request's labels, replies, reactions and other state, besides its reviews and its conversation.
#[derive(Default)]
pub(super) struct PullDetails {
    pub(super) labels: Vec<String>,
    pub(super) replies: Vec<ThreadReply>,
    /// A comment's id, who reacted, and how.
    pub(super) reactions: Vec<(u64, Login, String)>,
    /// Who resolved the thread that each of these comments began.
    pub(super) resolved: HashMap<u64, Login>,
    /// The ids of the hidden reviews.
    pub(super) minimized: Vec<u64>,
    /// When people's comments were written.
    pub(super) times: HashMap<u64, Timestamp>,
    /// The repository, title and text of each issue that the pull request closes.
    pub(super) issues: Vec<(String, String, String)>,
}

pub(super) struct ThreadReply {
    pub(super) id: u64,
    pub(super) root: u64,
    pub(super) author: Login,
    pub(super) body: String,
}

impl PullState {
    pub(super) fn has_thread(&self, root: u64) -> bool {
        self.reviews.iter().flat_map(|review| &review.comments).any(|it| it.id == root)
    }
}

impl RepoView<'_> {
    /// Finds an inline comment in any pull request, with the index of that pull request.
    pub(super) fn line_comment(&mut self, id: u64) -> Result<(usize, Value), Reply> {
        let mut all = (0..self.repo.pulls.len())
            .flat_map(|pull| line_comments(self, pull).into_iter().map(move |it| (pull, it)));
        all.find(|(_, comment)| comment["id"] == id).ok_or_else(Reply::not_found)
    }

    fn conversation_comment(&self, id: u64) -> Result<(usize, Value), Reply> {
        let found = self.repo.pulls.iter().enumerate().find_map(|(at, pull)| {
            Some((at, self.comment(at, pull.comments.iter().find(|it| it.id == id)?)))
        });
        found.ok_or_else(Reply::not_found)
    }

    fn reaction(&self, login: &Login, content: &str) -> Value {
        let user = self.site.user(login.as_str());
        json!({"id": 1, "node_id": "", "user": user, "content": content, "created_at": TIME})
    }

    /// Adds a reaction. Reacting again changes nothing, and answers 200.
    fn react(&mut self, pull: usize, request: &RepoRequest) -> Reply {
        let reaction = (
            request.number("comment_id"),
            request.actor.login(),
            request.call.text("content").to_owned(),
        );
        let shown = self.reaction(&reaction.1, &reaction.2);
        let reactions = &mut self.repo.pulls[pull].details.reactions;
        if reactions.contains(&reaction) {
            return Reply::json(200, shown);
        }
        reactions.push(reaction);
        Reply::json(201, shown)
    }

    fn label(&self, name: &str) -> Value {
        json!({
            "id": 1, "node_id": "", "url": self.api("labels"), "name": name,
            "description": null, "color": "ffffff", "default": false, "archived_at": null, "archived_by": null,
        })
    }

    pub(super) fn labels(&self, pull: usize) -> Value {
        self.repo.pulls[pull].details.labels.iter().map(|name| self.label(name)).collect()
    }
}

pub(super) fn comment(view: &mut RepoView, request: &RepoRequest) -> Answer {
    Ok(Reply::json(200, view.conversation_comment(request.number("comment_id"))?.1))
}

pub(super) fn line_comment(view: &mut RepoView, request: &RepoRequest) -> Answer {
    Ok(Reply::json(200, view.line_comment(request.number("comment_id"))?.1))
}

pub(super) fn edit_line_comment(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let reviews = view.repo.pulls.iter_mut().flat_map(|pull| &mut pull.reviews);
    let mut comments = reviews.flat_map(|review| &mut review.comments);
    comments.find(|it| it.id == request.number("comment_id")).ok_or_else(Reply::not_found)?.body =
        comment_body(request)?;
    line_comment(view, request)
}

/// Adds a reply to a thread. Only the first comment of a thread can be replied to.
pub(super) fn reply(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let (pull, root, id) = (request.pull(view)?, request.number("comment_id"), view.ids.next());
    let pull = Some(&mut view.repo.pulls[pull]).filter(|it| it.has_thread(root));
    let reply =
        ThreadReply { id, root, author: request.actor.login(), body: comment_body(request)? };
    pull.ok_or_else(Reply::not_found)?.details.replies.push(reply);
    Ok(Reply::json(201, view.line_comment(id)?.1))
}

pub(super) fn react_to_comment(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let (pull, _) = view.conversation_comment(request.number("comment_id"))?;
    Ok(view.react(pull, request))
}

pub(super) fn react_to_line_comment(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let (pull, _) = view.line_comment(request.number("comment_id"))?;
    Ok(view.react(pull, request))
}

pub(super) fn reactions(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let (id, wanted) = (request.number("comment_id"), request.call.query().remove("content"));
    let (pull, _) = view.line_comment(id)?;
    let all = view.repo.pulls[pull].details.reactions.iter();
    let own: Vec<_> =
        all.filter(|it| it.0 == id && wanted.as_ref().is_none_or(|kind| *kind == it.2)).collect();
    Ok(request.call.page(&own, |(_, login, content)| view.reaction(login, content), identity))
}

#[expect(clippy::unnecessary_wraps, reason = "every endpoint has this signature")]
pub(super) fn known_labels(view: &mut RepoView, request: &RepoRequest) -> Answer {
    Ok(request.call.page(&view.repo.labels, |name| view.label(name), identity))
}

/// Adds labels to a pull request, and creates any that the repository lacks.
pub(super) fn add_labels(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let pull = request.pull(view)?;
    for name in
        request.call.body["labels"].as_array().into_iter().flatten().filter_map(Value::as_str)
    {
        for list in [&mut view.repo.labels, &mut view.repo.pulls[pull].details.labels] {
            if !list.iter().any(|it| it.eq_ignore_ascii_case(name)) {
                list.push(name.into());
            }
        }
    }
    Ok(Reply::json(200, view.labels(pull)))
}

pub(super) fn remove_label(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let pull = request.pull(view)?;
    let labels = &mut view.repo.pulls[pull].details.labels;
    let at = labels.iter().position(|label| label == request.text("name"));
    labels.remove(at.ok_or_else(|| Reply::error(404, "Label does not exist"))?);
    Ok(Reply::json(200, view.labels(pull)))
}

#[expect(clippy::unnecessary_wraps, reason = "every endpoint has this signature")]
pub(super) fn branch_rules(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let rule = |(context, app): &(String, Option<u64>)| {
        let app = app.map_or(json!({}), |app| json!({"integration_id": app}));
        let checks = [merge(json!({"context": context}), app)];
        let parameters = json!({"required_status_checks": checks, "strict_required_status_checks_policy": false});
        json!({"type": "required_status_checks", "parameters": parameters})
    };
    Ok(request.call.page(&view.repo.required_by_rules, rule, identity))
}

pub(super) fn branch(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let (name, names) = (request.text("branch"), &view.repo.required_by_protection);
    let tip = view.repo.branches.get(name).ok_or_else(|| Reply::error(404, "Branch not found"))?;
    let checks: Vec<_> =
        names.iter().map(|name| json!({"context": name, "app_id": null})).collect();
    let level = if names.is_empty() { "off" } else { "everyone" };
    let required = json!({"enforcement_level": level, "contexts": names, "checks": checks});
    let url = view.api("branches");
    let branch = json!({
        "name": name, "commit": view.commit(tip.as_str()), "_links": {"html": url, "self": url},
        "protected": !names.is_empty(), "protection_url": url,
        "protection": {"enabled": !names.is_empty(), "required_status_checks": required},
    });
    Ok(Reply::json(200, branch))
}
