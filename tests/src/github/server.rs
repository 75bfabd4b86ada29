//! Carries a request from the socket, past the faults and the checks, to its endpoint.

use std::collections::HashMap;
use std::io;
use std::net::TcpListener;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use futures::{StreamExt, stream};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tokio::sync::oneshot;

use super::auth::{Actor, Level, not_accessible};
use super::faults::Effect;
use super::http::{Answer, Body, Call, Reply};
use super::openapi::{self, Operation};
use super::world::{RepoView, Shared, World};
use super::{actions, checks, codeload, graphql, posts, reads, talk};

/// A request to one repository, whose permission has been checked.
pub(super) struct RepoRequest<'a> {
    pub(super) call: &'a Call,
    pub(super) actor: Actor,
    arguments: &'a HashMap<String, String>,
}

impl RepoRequest<'_> {
    /// A parameter of the path, by its name in the description.
    pub(super) fn text(&self, name: &str) -> &str {
        &self.arguments[name]
    }

    pub(super) fn number(&self, name: &str) -> u64 {
        self.text(name).parse().expect("the description calls it an integer")
    }

    /// The index of the pull request that the path names.
    pub(super) fn pull(&self, view: &RepoView) -> Result<usize, Reply> {
        let number = self.arguments.get("pull_number").or(self.arguments.get("issue_number"));
        let index = number.and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
        index.filter(|index| *index < view.repo.pulls.len()).ok_or_else(Reply::not_found)
    }
}

type Endpoint = fn(&mut RepoView, &RepoRequest) -> Answer;

/// The operations on a repository, with the permission that GitHub asks for each.
fn endpoint(operation: &str) -> Option<(&'static str, Endpoint)> {
    Some(match operation {
        "repos/get" => ("metadata", reads::repository),
        "repos/get-collaborator-permission-level" => ("metadata", reads::permission),
        "repos/compare-commits-with-basehead" => ("contents", reads::compare),
        "repos/list-activities" => ("contents", reads::activity),
        "git/get-ref" => ("contents", reads::reference),
        "git/get-tree" => ("contents", reads::tree),
        "git/get-blob" => ("contents", reads::blob),
        "repos/download-tarball-archive" => ("contents", codeload::link),
        "pulls/list" => ("pull_requests", reads::open_pulls),
        "pulls/get" => ("pull_requests", reads::pull),
        "pulls/update" => ("pull_requests", posts::edit_pull),
        "pulls/list-files" => ("pull_requests", reads::files),
        "pulls/list-reviews" => ("pull_requests", posts::reviews),
        "pulls/get-review" => ("pull_requests", posts::review),
        "pulls/create-review" => ("pull_requests", posts::create_review),
        "pulls/update-review" => ("pull_requests", posts::edit_review),
        "pulls/dismiss-review" => ("pull_requests", posts::dismiss_review),
        "pulls/delete-pending-review" => ("pull_requests", posts::delete_review),
        "pulls/list-review-comments" => ("pull_requests", posts::inline_comments),
        "issues/list-events" => ("pull_requests", reads::events),
        "issues/list-comments" => ("pull_requests", posts::comments),
        "issues/create-comment" => ("pull_requests", posts::create_comment),
        "issues/update-comment" => ("pull_requests", posts::edit_comment),
        "issues/get-comment" => ("pull_requests", talk::comment),
        "pulls/get-review-comment" => ("pull_requests", talk::line_comment),
        "pulls/update-review-comment" => ("pull_requests", talk::edit_line_comment),
        "pulls/create-reply-for-review-comment" => ("pull_requests", talk::reply),
        "reactions/create-for-issue-comment" => ("issues", talk::react_to_comment),
        "reactions/create-for-pull-request-review-comment" => {
            ("pull_requests", talk::react_to_line_comment)
        }
        "reactions/list-for-pull-request-review-comment" => ("pull_requests", talk::reactions),
        "issues/remove-label" => ("pull_requests", talk::remove_label),
        "repos/get-branch-rules" => ("metadata", talk::branch_rules),
        "repos/get-branch" => ("contents", talk::branch),
        "checks/list-for-ref" => ("checks", checks::list),
        "checks/list-annotations" => ("checks", actions::annotations),
        "actions/list-workflow-runs-for-repo" => ("actions", actions::runs),
        "actions/list-workflow-run-artifacts" => ("actions", actions::artifacts),
        "actions/download-artifact" => ("actions", actions::link),
        "issues/list-labels-for-repo" => ("pull_requests", talk::known_labels),
        "issues/add-labels" => ("pull_requests", talk::add_labels),
        "checks/create" => ("checks", checks::create),
        "checks/update" => ("checks", checks::update),
        "repos/get-combined-status-for-ref" => ("statuses", checks::combined_status),
        _ => return None,
    })
}

pub(super) fn run(listener: TcpListener, world: Shared, stopped: oneshot::Receiver<()>) {
    let app = Router::new().fallback(receive).layer(DefaultBodyLimit::disable()).with_state(world);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime").block_on(async {
        listener.set_nonblocking(true).expect("a socket takes options");
        let listener = tokio::net::TcpListener::from_std(listener).expect("a listening socket");
        tokio::select! {
            result = axum::serve(listener, app) => result.expect("the fake serves"),
            _ = stopped => {}
        }
    });
}

async fn receive(
    State(world): State<Shared>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let url = format!("{}{uri}", world.lock().site.origin).parse().expect("a request has a URL");
    let body = match serde_json::from_slice(&body) {
        Err(_) if body.is_empty() => Value::Null,
        parsed => parsed.unwrap_or_else(|_| String::from_utf8_lossy(&body).into()),
    };
    let call = Call { method: method.to_string(), url, headers, body };
    if let Some(Ok(page) | Err(page)) = world.lock().page(&call) {
        return respond(page);
    }
    let fault = world.lock().arrive(&call);
    let serve = || world.lock().serve(&call);
    let reply = match fault {
        None => serve(),
        Some(Effect::Refuse(reply)) => world.lock().checked(&call, reply),
        Some(Effect::StoreThen(reply)) => {
            serve();
            world.lock().checked(&call, reply)
        }
        Some(Effect::Header(name, value)) => serve().with(name, value),
        Some(Effect::Before(event)) => {
            event();
            serve()
        }
        Some(Effect::HangUp) => {
            serve();
            let broken = stream::iter([Ok("{"), Err(io::Error::other("hung up"))]).boxed();
            return Response::new(axum::body::Body::from_stream(broken));
        }
        Some(Effect::Hold(test, meanwhile)) => {
            let (client, released) = oneshot::channel();
            let _ = test.send((call.clone(), client));
            match meanwhile {
                Some(reply) => world.lock().checked(&call, reply),
                None => released.await.unwrap_or_else(|_| Reply::error(503, "Never released")),
            }
        }
    };
    respond(reply)
}

fn respond(reply: Reply) -> Response {
    let (kind, bytes) = match reply.body {
        Body::Json(value) => ("application/json; charset=utf-8", value.to_string().into_bytes()),
        Body::Raw(bytes) => ("text/plain; charset=utf-8", bytes),
    };
    let start = Response::builder().status(reply.status).header("content-type", kind);
    let response = reply.headers.into_iter().fold(start, |all, (name, v)| all.header(name, v));
    response.body(bytes.into()).expect("a reply has a valid status and headers")
}

impl World {
    /// Records a request and checks it, even if a fault keeps it from being served.
    fn arrive(&mut self, call: &Call) -> Option<Effect> {
        self.calls.push(call.clone());
        let verdict = match self.operation(call) {
            Some(operation) => operation.check_request(&call.query(), &call.body),
            None if self.is_graphql(call) => graphql::Request::parse(call).map(drop),
            None if codeload::is_download(call) => codeload::check(call),
            None => Err("there is no such operation".into()),
        };
        let Err(why) = verdict else { return self.fault_for(call) };
        self.violations.push(format!("{} {}: {why}", call.method, call.url));
        Some(Effect::Refuse(Reply::error(422, &format!("Invalid request. {why}"))))
    }

    /// Acts on a request that conforms to the description.
    pub(super) fn serve(&mut self, call: &Call) -> Reply {
        let (Ok(reply) | Err(reply)) = match self.operation(call) {
            Some(operation) => self.route(call, &operation),
            None if codeload::is_download(call) => self.download(call),
            None => self.graphql(call),
        };
        self.checked(call, reply)
    }

    fn checked(&mut self, call: &Call, reply: Reply) -> Reply {
        if let (Some(operation), Body::Json(body)) = (self.operation(call), &reply.body)
            && let Err(why) = operation.check_reply(reply.status, body)
        {
            self.violations.push(format!("{} in reply to {}: {why}", reply.status, operation.id()));
        }
        reply
    }

    fn operation(&self, call: &Call) -> Option<Operation> {
        let path = call.url.path().strip_prefix(self.site.prefix)?.split('/').skip(1);
        let path: Vec<_> =
            path.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into()).collect();
        openapi::description().operation(&call.method, &path)
    }

    fn route(&mut self, call: &Call, operation: &Operation) -> Answer {
        if call.header("user-agent").is_none() {
            return Err(Reply::error(403, "Request forbidden by administrative rules."));
        }
        if call.header("x-github-api-version") != Some("2022-11-28") {
            return Err(Reply::error(400, "This GitHub serves only version 2022-11-28"));
        }
        let arguments = &operation.arguments;
        match operation.id() {
            "apps/get-authenticated" => {
                self.check_jwt(call).map(|()| Reply::json(200, self.own_app()))
            }
            "apps/create-installation-access-token" => {
                self.create_token(call, &arguments["installation_id"])
            }
            "apps/list-webhook-deliveries" => self.list_deliveries(call),
            "apps/redeliver-webhook-delivery" => self.redeliver(call, &arguments["delivery_id"]),
            "apps/create-from-manifest" => self.convert(&arguments["code"]),
            "apps/get-webhook-config-for-app" | "apps/update-webhook-config-for-app" => {
                self.hook(call)
            }
            "apps/list-installations" => self.installations(call),
            "apps/list-repos-accessible-to-installation" => self.installed_repositories(call),
            "apps/list-installations-for-authenticated-user" => self.own_installations(call),
            "apps/list-installation-repos-for-authenticated-user" => self.own_repositories(call),
            "orgs/list-memberships-for-authenticated-user" => self.own_memberships(call),
            "users/get-authenticated" => match self.grant(call)?.actor {
                Actor::User(login) => Ok(Reply::json(200, self.site.profile(&login))),
                Actor::App | Actor::Job => Err(not_accessible()),
            },
            id => {
                let Some((permission, endpoint)) = endpoint(id) else {
                    self.violations.push(format!("{id}, since the fake does not have it yet"));
                    return Err(Reply::error(501, "Not Implemented"));
                };
                let grant = self.grant(call)?;
                let repo =
                    self.find(call, &[&*arguments["owner"], &arguments["repo"]].join("/"))?;
                let is_open_to_all = self.repos[repo].is_public && call.method == "GET";
                if !grant.covers(self.repos[repo].id) && !is_open_to_all {
                    return Err(Reply::not_found());
                }
                let level = if call.method == "GET" { Level::Read } else { Level::Write };
                grant.require(permission, level)?;
                endpoint(&mut self.view(repo), &RepoRequest { call, actor: grant.actor, arguments })
            }
        }
    }

    /// The index of a repository. A former name leads to the present one.
    fn find(&self, call: &Call, name: &str) -> Result<usize, Reply> {
        if let Some(at) = self.repos.iter().position(|repo| repo.name.eq_ignore_ascii_case(name)) {
            return Ok(at);
        }
        let moved = self.repos.iter().find(|repo| repo.former_names.iter().any(|old| old == name));
        let location =
            call.url.as_str().replacen(name, &moved.ok_or_else(Reply::not_found)?.name, 1);
        let status = if call.method == "GET" { 301 } else { 307 };
        Err(Reply::error(status, "Moved Permanently").with("location", location))
    }
}
