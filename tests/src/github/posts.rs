//! The endpoints for reviews and comments, with GitHub's rules on what may be posted.

use std::convert::identity;

use nitless_forge::Sha;
use serde_json::{Value, json};

use super::auth::Actor;
use super::diff::FileDiff;
use super::http::{Answer, Reply};
use super::server::RepoRequest;
use super::shapes::merge;
use super::world::{Comment, InlineComment, RepoView, Review};

const MAX_BODY_CHARS: usize = 65_536;

fn check_body(body: &str, required: bool) -> Result<String, &'static str> {
    if body.chars().count() > MAX_BODY_CHARS {
        Err("Body is too long (maximum is 65536 characters)")
    } else if required && body.trim().is_empty() {
        Err("Body cannot be blank")
    } else {
        Ok(body.into())
    }
}

/// Whether the caller can see a review. Only its author sees a pending one.
fn visible(review: &Review, request: &RepoRequest) -> bool {
    review.state != "PENDING" || review.author == request.actor.login()
}

/// The indexes of the pull request and the review that the path names.
fn locate(view: &RepoView, request: &RepoRequest) -> Result<(usize, usize), Reply> {
    let (pull, id) = (request.pull(view)?, request.number("review_id"));
    let mut reviews = view.repo.pulls[pull].reviews.iter();
    let at = reviews.position(|review| review.id == id && visible(review, request));
    Ok((pull, at.ok_or_else(Reply::not_found)?))
}

pub(super) fn reviews(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let pull = request.pull(view)?;
    let reviews = view.repo.pulls[pull].reviews.iter().filter(|review| visible(review, request));
    Ok(request.call.page(
        &reviews.collect::<Vec<_>>(),
        |review| view.review(pull, review),
        identity,
    ))
}

pub(super) fn review(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let (pull, at) = locate(view, request)?;
    Ok(Reply::json(200, view.review(pull, &view.repo.pulls[pull].reviews[at])))
}

pub(super) fn create_review(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let pull = request.pull(view)?;
    let review = draft_review(view, pull, request).map_err(Reply::invalid)?;
    let reply = Reply::json(200, view.review(pull, &review));
    view.repo.pulls[pull].reviews.push(review);
    Ok(reply)
}

fn draft_review(
    view: &mut RepoView,
    pull: usize,
    request: &RepoRequest,
) -> Result<Review, &'static str> {
    let (author, history) = (request.actor.login(), &mut view.repo.history);
    let pull = &view.repo.pulls[pull];
    if pull.reviews.iter().any(|review| review.state == "PENDING" && review.author == author) {
        return Err("User can only have one pending review per pull request");
    }
    let own = pull.author.as_ref() == Some(&author);
    let state = match request.call.text("event") {
        "APPROVE" if own => return Err("Can not approve your own pull request"),
        "REQUEST_CHANGES" if own => return Err("Can not request changes on your own pull request"),
        "APPROVE" if request.actor == Actor::Job && !view.repo.lets_jobs_approve => {
            return Err("GitHub Actions is not permitted to approve pull requests.");
        }
        "APPROVE" => "APPROVED",
        "REQUEST_CHANGES" => "CHANGES_REQUESTED",
        "COMMENT" => "COMMENTED",
        _ => "PENDING",
    };
    let body = check_body(request.call.text("body"), !matches!(state, "APPROVED" | "PENDING"))?;
    let commit: Sha = match request.call.text("commit_id") {
        "" => pull.head.clone(),
        hash => (history.find(hash))
            .filter(|commit| history.merge_base(commit, &pull.head) == *commit)
            .ok_or("The commitOID is not part of the pull request")?,
    };
    let diff = history.diff(&pull.base_sha, &commit);
    let comments = request.call.body["comments"].as_array().into_iter().flatten();
    let comments = comments.map(|comment| place(&diff, comment, view.ids.next()));
    let comments = comments.collect::<Result<_, _>>()?;
    Ok(Review { id: view.ids.next(), author, state, commit, body, comments, dismissal: None })
}

/// Finds where an inline comment lands. As on GitHub, an error does not say which comment is wrong.
fn place(diff: &[FileDiff], comment: &Value, id: u64) -> Result<InlineComment, &'static str> {
    let file = diff.iter().find(|file| comment["path"] == file.path);
    let file = file.ok_or("Path could not be resolved")?;
    let anchor = |side: &str, line: &Value| {
        let anchor = file.anchors(side).into_iter().find(|anchor| *line == anchor.number);
        anchor.ok_or("Line could not be resolved")
    };
    let side = comment["side"].as_str().unwrap_or("RIGHT");
    let end = anchor(side, &comment["line"])?;
    if let Some(line) = comment.get("start_line") {
        let start_side = comment["start_side"].as_str().unwrap_or_default();
        let start = anchor(start_side, line)?;
        if start.hunk != end.hunk {
            return Err(
                "Pull request review thread start line must be part of the same hunk as the line.",
            );
        }
        if start_side == side && start.number >= end.number {
            return Err("Pull request review thread start line must precede the end line.");
        }
    }
    Ok(InlineComment {
        id,
        path: file.path.clone(),
        side: side.into(),
        start_line: comment["start_line"].as_u64(),
        line: end.number,
        code: end.text.into(),
        body: check_body(comment["body"].as_str().unwrap_or_default(), true)?,
    })
}

pub(super) fn edit_review(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let (pull, at) = locate(view, request)?;
    let edited = &mut view.repo.pulls[pull].reviews[at];
    if edited.body.is_empty() {
        return Err(Reply::invalid("Could not edit a review with a missing body."));
    }
    edited.body = check_body(request.call.text("body"), true).map_err(Reply::invalid)?;
    review(view, request)
}

pub(super) fn dismiss_review(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let (pull, at) = locate(view, request)?;
    let dismissed = &mut view.repo.pulls[pull].reviews[at];
    if !matches!(dismissed.state, "APPROVED" | "CHANGES_REQUESTED") {
        let state = dismissed.state.to_lowercase();
        return Err(Reply::invalid(format!("Can not dismiss a {state} pull request review")));
    }
    dismissed.dismissal =
        Some(check_body(request.call.text("message"), true).map_err(Reply::invalid)?);
    dismissed.state = "DISMISSED";
    review(view, request)
}

pub(super) fn delete_review(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let (pull, at) = locate(view, request)?;
    if view.repo.pulls[pull].reviews[at].state != "PENDING" {
        return Err(Reply::invalid("Can not delete a non-pending pull request review"));
    }
    let deleted = view.repo.pulls[pull].reviews.remove(at);
    Ok(Reply::json(200, view.review(pull, &deleted)))
}

pub(super) fn inline_comments(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let pull = request.pull(view)?;
    Ok(request.call.page(&line_comments(view, pull), Value::clone, identity))
}

/// Every comment on a pull request's lines, replies included, oldest first.
pub(super) fn line_comments(view: &mut RepoView, pull: usize) -> Vec<Value> {
    let (diff, mut shown) = (view.diff(pull), Vec::new());
    let state = &view.repo.pulls[pull];
    for review in state.reviews.iter().filter(|review| review.state != "PENDING") {
        for comment in &review.comments {
            // A comment follows its line through later pushes, and is outdated once that is gone.
            let file = diff.iter().filter(|file| file.path == comment.path);
            let line = (file.flat_map(|file| file.anchors(&comment.side)))
                .filter(|anchor| anchor.text == comment.code)
                .map(|anchor| anchor.number)
                .min_by_key(|number| number.abs_diff(comment.line));
            shown.push(view.inline_comment(pull, review, comment, line));
            for reply in state.details.replies.iter().filter(|reply| reply.root == comment.id) {
                let own =
                    InlineComment { id: reply.id, body: reply.body.clone(), ..comment.clone() };
                let fields = json!({"in_reply_to_id": comment.id, "user": view.site.user(reply.author.as_str())});
                shown.push(merge(view.inline_comment(pull, review, &own, line), fields));
            }
        }
    }
    shown.sort_by_key(|comment| comment["id"].as_u64());
    shown
}

pub(super) fn comment_body(request: &RepoRequest) -> Result<String, Reply> {
    check_body(request.call.text("body"), true).map_err(|message| {
        Reply::invalid(json!({"code": "unprocessable", "field": "data", "message": message}))
    })
}

pub(super) fn comments(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let pull = request.pull(view)?;
    let comments = &view.repo.pulls[pull].comments;
    Ok(request.call.page(comments, |comment| view.comment(pull, comment), identity))
}

pub(super) fn create_comment(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let (pull, body) = (request.pull(view)?, comment_body(request)?);
    let comment =
        Comment { id: view.ids.next(), author: Some(request.actor.login()), body, edits: 0 };
    let reply = Reply::json(201, view.comment(pull, &comment));
    view.repo.pulls[pull].comments.push(comment);
    Ok(reply)
}

pub(super) fn edit_comment(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let id = request.number("comment_id");
    let found = view.repo.pulls.iter_mut().enumerate().find_map(|(at, pull)| {
        Some((at, pull.comments.iter_mut().find(|comment| comment.id == id)?))
    });
    let (pull, comment) = found.ok_or_else(Reply::not_found)?;
    comment.body = comment_body(request)?;
    comment.edits += 1;
    let comment = comment.clone();
    Ok(Reply::json(200, view.comment(pull, &comment)))
}

/// Replaces a pull request's description. No other field may be sent, since the bot must change no other.
pub(super) fn edit_pull(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let pull = request.pull(view)?;
    assert_eq!(request.call.body.as_object().map(serde_json::Map::len), Some(1));
    view.repo.pulls[pull].body = comment_body(request)?.into();
    Ok(Reply::json(200, view.pull(pull)))
}
