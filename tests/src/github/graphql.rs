//! The GraphQL operations that Nitless uses. As on GitHub, an error comes with status 200.

use serde_json::{Value, json};

use super::auth::{Grant, Level};
use super::http::{Answer, Call, Reply};
use super::world::{Hosted, PullState, World};

/// Small, so that every story with a few findings reads several pages.
const PAGE: usize = 2;

fn error(kind: &str, message: &str) -> Reply {
    Reply::json(200, json!({"data": null, "errors": [{"type": kind, "message": message}]}))
}

/// An issue that the token may not read is null, and the rest of the data stands.
fn background(repo: &Hosted, pull: &PullState, reads_issues: bool) -> Reply {
    let range = format!("{}..{}", pull.base_sha, pull.head);
    let log = repo.history.ask_text(&["log", "-z", "--reverse", "--format=%P%n%B", &range]);
    let commit = |(parents, message): (&str, &str)| {
        let parents = json!({"totalCount": parents.split(' ').count()});
        json!({"commit": {"message": message.trim_end(), "parents": parents}})
    };
    let log = log.unwrap_or_default();
    let commits: Value = log.split('\0').filter_map(|it| it.split_once('\n')).map(commit).collect();
    let issue = |(number, (owner, title, body)): (u64, &(String, String, String))| {
        let repository = json!({"id": format!("R_{owner}")});
        json!(reads_issues.then(
            || json!({"number": number, "title": title, "body": body, "repository": repository})
        ))
    };
    let issues: Vec<_> = (1..).zip(&pull.talk.issues).map(issue).collect();
    let is_partial = issues.iter().any(Value::is_null);
    let pull = json!({"commits": {"nodes": commits}, "closingIssuesReferences": {"nodes": issues}});
    let mut answer =
        json!({"data": {"repository": {"id": format!("R_{}", repo.name), "pullRequest": pull}}});
    if is_partial {
        answer["errors"] =
            json!([{"type": "FORBIDDEN", "message": "Resource not accessible by integration"}]);
    }
    Reply::json(200, answer)
}

/// Each `KEY: object(expression: $KEY)` of a query. The text of a blob is null if it is binary, and cut
/// if it is long.
fn texts(repo: &Hosted, query: &str, variables: &Value) -> Reply {
    const LONGEST: usize = 512_000;
    let keys = query.lines().filter_map(|line| Some(line.split_once(": object(expression: $")?.0));
    let blob = |key: &str| {
        assert!(query.contains(&format!("${key}: String!")), "`{key}` is not declared");
        let name = variables[key].as_str()?.replacen(
            "HEAD",
            repo.branches[&repo.default_branch].as_str(),
            1,
        );
        let bytes = repo.history.ask(&["cat-file", "blob", "--end-of-options", &name])?;
        let text = (!bytes.contains(&0))
            .then(|| String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST)]));
        Some(json!({"text": text, "isTruncated": bytes.len() > LONGEST}))
    };
    let repository: Value = keys.map(|key| (key, json!(blob(key)))).collect();
    Reply::json(200, json!({"data": {"repository": repository}}))
}

impl World {
    fn pulls_within(&mut self, grant: &Grant) -> impl Iterator<Item = &mut PullState> {
        self.repos.iter_mut().filter(|repo| grant.covers(repo.id)).flat_map(|repo| &mut repo.pulls)
    }

    pub(super) fn is_graphql(&self, call: &Call) -> bool {
        let path = if self.site.prefix.is_empty() { "/graphql" } else { "/api/graphql" };
        call.method == "POST" && call.url.path() == path
    }

    pub(super) fn graphql(&mut self, call: &Call) -> Answer {
        let (grant, variables, query) =
            (self.grant(call)?, &call.body["variables"], call.text("query"));
        let require = |permission, level| {
            grant
                .require(permission, level)
                .map_err(|_| error("FORBIDDEN", "Resource not accessible by integration"))
        };
        let missing = || error("NOT_FOUND", "Could not resolve to a node");
        let id = |prefix| variables["id"].as_str()?.strip_prefix(prefix)?.parse::<u64>().ok();
        let named = || {
            require("pull_requests", Level::Read)?;
            let name =
                [&variables["owner"], &variables["name"]].map(|it| it.as_str().unwrap_or_default());
            let repo =
                self.repos.iter().find(|repo| grant.covers(repo.id) && repo.name == name.join("/"));
            let repo = repo.ok_or_else(missing)?;
            let pull = (1..).zip(&repo.pulls).find(|(at, _)| variables["number"] == *at);
            Ok::<_, Reply>((repo, pull.ok_or_else(missing)?.1))
        };

        if query.starts_with("query Texts") {
            require("contents", Level::Read)?;
            let name = [&variables["owner"], &variables["name"]]
                .map(|it| it.as_str().unwrap_or_default())
                .join("/");
            let repo = self.repos.iter().find(|it| {
                (grant.covers(it.id) || it.is_public)
                    && (it.name == name || it.former_names.contains(&name))
            });
            let errors =
                [json!({"type": "NOT_FOUND", "message": "Could not resolve to a Repository"})];
            return Ok(repo.map_or_else(
                || Reply::json(200, json!({"data": {"repository": null}, "errors": errors})),
                |repo| texts(repo, query, variables),
            ));
        }
        if query.contains("closingIssuesReferences") {
            let (repo, pull) = named()?;
            return Ok(background(repo, pull, require("issues", Level::Read).is_ok()));
        }
        let data = if query.contains("reviewThreads") {
            let (_, pull) = named()?;
            let thread = |root: u64| {
                let by = pull.talk.resolved.get(&root);
                // The field is of the type `User`, which a bot is not.
                let person =
                    by.filter(|it| !it.as_str().ends_with("[bot]")).map(|it| json!({"login": it}));
                json!({
                    "id": format!("PRRT_{root}"), "isResolved": by.is_some(), "resolvedBy": person,
                    "comments": {"nodes": [{"fullDatabaseId": root.to_string()}]},
                })
            };
            let all: Vec<Value> =
                pull.reviews.iter().flat_map(|it| &it.comments).map(|it| thread(it.id)).collect();
            let start =
                variables["after"].as_str().map_or(0, |it| it.parse().expect("our own cursor"));
            let end = all.len().min(start + PAGE);
            let page = json!({"hasNextPage": end < all.len(), "endCursor": end.to_string()});
            json!({"repository": {"pullRequest": {"reviewThreads": {"pageInfo": page, "nodes": all[start..end]}}}})
        } else if query.contains("resolveReviewThread") {
            require("pull_requests", Level::Write).and(require("contents", Level::Write))?;
            let root = id("PRRT_").ok_or_else(missing)?;
            let pull = self.pulls_within(&grant).find(|pull| pull.has_thread(root));
            pull.ok_or_else(missing)?.talk.resolved.insert(root, grant.actor.login());
            json!({"resolveReviewThread": {"clientMutationId": null}})
        } else {
            assert!(query.contains("minimizeComment"), "the fake does not know {query}");
            require("pull_requests", Level::Write)?;
            let review = id("PRR_").ok_or_else(missing)?;
            let pull =
                self.pulls_within(&grant).find(|it| it.reviews.iter().any(|it| it.id == review));
            pull.ok_or_else(missing)?.talk.minimized.push(review);
            json!({"minimizeComment": {"clientMutationId": null}})
        };
        Ok(Reply::json(200, json!({"data": data})))
    }
}
