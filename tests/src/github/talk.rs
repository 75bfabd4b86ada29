//! The endpoints for single comments, replies, reactions, labels and branch rules.

use std::collections::HashMap;
use std::convert::identity;

use jiff::Timestamp;
use nitless_forge::Login;
use serde_json::{Value, json};

use super::http::{Answer, Reply};
use super::posts::{comment_body, line_comments};
use super::server::Ask;
use super::shapes::{TIME, merge};
use super::world::{PullState, Scene};

/// A pull request's labels, replies, reactions and other state, besides its reviews and its conversation.
#[derive(Default)]
pub(super) struct Talk {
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

impl Scene<'_> {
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
    fn react(&mut self, pull: usize, ask: &Ask) -> Reply {
        let reaction =
            (ask.number("comment_id"), ask.actor.login(), ask.call.text("content").to_owned());
        let shown = self.reaction(&reaction.1, &reaction.2);
        let reactions = &mut self.repo.pulls[pull].talk.reactions;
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
        self.repo.pulls[pull].talk.labels.iter().map(|name| self.label(name)).collect()
    }
}

pub(super) fn comment(scene: &mut Scene, ask: &Ask) -> Answer {
    Ok(Reply::json(200, scene.conversation_comment(ask.number("comment_id"))?.1))
}

pub(super) fn line_comment(scene: &mut Scene, ask: &Ask) -> Answer {
    Ok(Reply::json(200, scene.line_comment(ask.number("comment_id"))?.1))
}

pub(super) fn edit_line_comment(scene: &mut Scene, ask: &Ask) -> Answer {
    let reviews = scene.repo.pulls.iter_mut().flat_map(|pull| &mut pull.reviews);
    let mut comments = reviews.flat_map(|review| &mut review.comments);
    comments.find(|it| it.id == ask.number("comment_id")).ok_or_else(Reply::not_found)?.body =
        comment_body(ask)?;
    line_comment(scene, ask)
}

/// Adds a reply to a thread. Only the first comment of a thread can be replied to.
pub(super) fn reply(scene: &mut Scene, ask: &Ask) -> Answer {
    let (pull, root, id) = (ask.pull(scene)?, ask.number("comment_id"), scene.ids.next());
    let pull = Some(&mut scene.repo.pulls[pull]).filter(|it| it.has_thread(root));
    let reply = ThreadReply { id, root, author: ask.actor.login(), body: comment_body(ask)? };
    pull.ok_or_else(Reply::not_found)?.talk.replies.push(reply);
    Ok(Reply::json(201, scene.line_comment(id)?.1))
}

pub(super) fn react_to_comment(scene: &mut Scene, ask: &Ask) -> Answer {
    let (pull, _) = scene.conversation_comment(ask.number("comment_id"))?;
    Ok(scene.react(pull, ask))
}

pub(super) fn react_to_line_comment(scene: &mut Scene, ask: &Ask) -> Answer {
    let (pull, _) = scene.line_comment(ask.number("comment_id"))?;
    Ok(scene.react(pull, ask))
}

pub(super) fn reactions(scene: &mut Scene, ask: &Ask) -> Answer {
    let (id, wanted) = (ask.number("comment_id"), ask.call.query().remove("content"));
    let (pull, _) = scene.line_comment(id)?;
    let all = scene.repo.pulls[pull].talk.reactions.iter();
    let own: Vec<_> =
        all.filter(|it| it.0 == id && wanted.as_ref().is_none_or(|kind| *kind == it.2)).collect();
    Ok(ask.call.page(&own, |(_, login, content)| scene.reaction(login, content), identity))
}

#[expect(clippy::unnecessary_wraps, reason = "every endpoint has this signature")]
pub(super) fn known_labels(scene: &mut Scene, ask: &Ask) -> Answer {
    Ok(ask.call.page(&scene.repo.labels, |name| scene.label(name), identity))
}

/// Adds labels to a pull request, and creates any that the repository lacks.
pub(super) fn add_labels(scene: &mut Scene, ask: &Ask) -> Answer {
    let pull = ask.pull(scene)?;
    for name in ask.call.body["labels"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        for list in [&mut scene.repo.labels, &mut scene.repo.pulls[pull].talk.labels] {
            if !list.iter().any(|it| it.eq_ignore_ascii_case(name)) {
                list.push(name.into());
            }
        }
    }
    Ok(Reply::json(200, scene.labels(pull)))
}

pub(super) fn remove_label(scene: &mut Scene, ask: &Ask) -> Answer {
    let pull = ask.pull(scene)?;
    let labels = &mut scene.repo.pulls[pull].talk.labels;
    let at = labels.iter().position(|label| label == ask.text("name"));
    labels.remove(at.ok_or_else(|| Reply::error(404, "Label does not exist"))?);
    Ok(Reply::json(200, scene.labels(pull)))
}

#[expect(clippy::unnecessary_wraps, reason = "every endpoint has this signature")]
pub(super) fn branch_rules(scene: &mut Scene, ask: &Ask) -> Answer {
    let rule = |(context, app): &(String, Option<u64>)| {
        let app = app.map_or(json!({}), |app| json!({"integration_id": app}));
        let checks = [merge(json!({"context": context}), app)];
        let parameters = json!({"required_status_checks": checks, "strict_required_status_checks_policy": false});
        json!({"type": "required_status_checks", "parameters": parameters})
    };
    Ok(ask.call.page(&scene.repo.required_by_rules, rule, identity))
}

pub(super) fn branch(scene: &mut Scene, ask: &Ask) -> Answer {
    let (name, names) = (ask.text("branch"), &scene.repo.required_by_protection);
    let tip = scene.repo.branches.get(name).ok_or_else(|| Reply::error(404, "Branch not found"))?;
    let checks: Vec<_> =
        names.iter().map(|name| json!({"context": name, "app_id": null})).collect();
    let level = if names.is_empty() { "off" } else { "everyone" };
    let required = json!({"enforcement_level": level, "contexts": names, "checks": checks});
    let url = scene.api("branches");
    let branch = json!({
        "name": name, "commit": scene.commit(tip.as_str()), "_links": {"html": url, "self": url},
        "protected": !names.is_empty(), "protection_url": url,
        "protection": {"enabled": !names.is_empty(), "required_status_checks": required},
    });
    Ok(Reply::json(200, branch))
}
