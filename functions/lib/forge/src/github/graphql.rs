//! The calls that need GitHub's GraphQL API: threads, linked issues, hiding a review, and reading many files at once.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::time::Duration;

use nitless_core::Background;
use reqwest::Method;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::api::{Api, MAX_PAGES};
use super::wire::User;
use crate::rest::{Effect, Reply, Request};
use crate::{CommentId, ForgeError, PullNumber, Refusal, Result, Thread};

const THREADS: &str =
    "query Threads($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id isResolved resolvedBy { login } comments(first: 1) { nodes { fullDatabaseId } } }
    }
  } }
}";
const BACKGROUND: &str = "query Background($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { id pullRequest(number: $number) {
    commits(last: 100) { nodes { commit { message parents { totalCount } } } }
    closingIssuesReferences(first: 5) { nodes { number title body repository { id } } }
  } }
}";
pub(super) const RESOLVE: &str = "mutation Resolve($id: ID!) {
  resolveReviewThread(input: {threadId: $id}) { clientMutationId }
}";
pub(super) const MINIMIZE: &str = "mutation Minimize($id: ID!) {
  minimizeComment(input: {subjectId: $id, classifier: OUTDATED}) { clientMutationId }
}";

/// The `data` field of the reply to a GraphQL query about one repository.
#[derive(Deserialize)]
struct Data<T> {
    repository: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadsPage {
    page_info: PageInfo,
    nodes: Vec<Option<ThreadNode>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadNode {
    id: String,
    is_resolved: bool,
    resolved_by: Option<User>,
    comments: Nodes<CommentNode>,
}

#[derive(Deserialize)]
struct Nodes<T> {
    nodes: Vec<Option<T>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommentNode {
    /// The comment's id in the REST API. GraphQL's `databaseId` is not used, because it has only 32 bits.
    full_database_id: Option<String>,
}

impl ThreadNode {
    fn into_thread(self) -> Option<Thread> {
        let first = self.comments.nodes.into_iter().next()??.full_database_id?.parse().ok()?;
        let resolved_by = self.resolved_by.map(|user| user.login);
        Some(Thread {
            handle: self.id,
            first: CommentId(first),
            is_resolved: self.is_resolved,
            resolved_by,
        })
    }
}

pub(super) async fn threads(api: &Api, number: PullNumber) -> Result<Vec<Thread>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Repository {
        pull_request: Pull,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Pull {
        review_threads: ThreadsPage,
    }
    let (owner, name) = api.repo.parts();
    let mut threads = Vec::new();
    let mut after = None;
    for _ in 0..MAX_PAGES {
        let variables = json!({"owner": owner, "name": name, "number": number, "after": after});
        let repository: Repository = query(api, THREADS, variables).await?;
        let ThreadsPage { page_info, nodes } = repository.pull_request.review_threads;
        threads.extend(nodes.into_iter().filter_map(|node| node?.into_thread()));
        if !page_info.has_next_page {
            return Ok(threads);
        }
        after = page_info.end_cursor;
    }
    Err(ForgeError::Unavailable(format!("GitHub's list of threads is over {MAX_PAGES} pages")))
}

pub(super) async fn background(api: &Api, number: PullNumber) -> Result<Background> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Repository {
        id: String,
        pull_request: Pull,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Pull {
        commits: Nodes<Committed>,
        closing_issues_references: Option<Nodes<Issue>>,
    }
    #[derive(Deserialize)]
    struct Committed {
        commit: Commit,
    }
    #[derive(Deserialize)]
    struct Commit {
        message: String,
        parents: Parents,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Parents {
        total_count: usize,
    }
    #[derive(Deserialize)]
    struct Issue {
        number: u64,
        title: String,
        body: String,
        repository: Identified,
    }
    #[derive(Deserialize)]
    struct Identified {
        id: String,
    }
    let (owner, name) = api.repo.parts();
    let variables = json!({"owner": owner, "name": name, "number": number});
    // An issue that the token may not read is null, with an error beside the rest of the data.
    let request = request(api, Effect::Invisible, BACKGROUND, variables);
    let (data, error): (Data<Repository>, _) =
        api.send_and_read(&request, |reply| partial_data(&request, &reply)).await?;
    let Repository { id, pull_request: Pull { commits, closing_issues_references: issues } } =
        data.repository;
    let commits = commits
        .nodes
        .into_iter()
        .flatten()
        .map(|it| it.commit)
        .filter(|it| it.parents.total_count < 2);
    // An issue of another repository may be private while this review is public.
    let issues = issues.into_iter().flat_map(|it| it.nodes).flatten();
    let issues = issues.filter(|issue| issue.repository.id == id);
    Ok(Background {
        commits: commits.filter_map(|it| Some(it.message.lines().next()?.to_owned())).collect(),
        issues: issues.map(|it| format!("#{}: {}\n\n{}", it.number, it.title, it.body)).collect(),
        failure: error.map(|error| error.to_string()),
    })
}

/// The text of each blob, given as a hash or as `revision:path`. `None` for a blob that is absent, binary or truncated.
pub(super) async fn texts(
    api: &Api,
    names: impl Iterator<Item = String>,
) -> Result<Vec<Option<String>>> {
    /// A file's text, as GitHub's GraphQL API returns it. For a folder, GitHub sends neither field.
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Blob {
        text: Option<String>,
        is_truncated: bool,
    }
    let mut variables: BTreeMap<_, _> =
        names.enumerate().map(|(at, name)| (format!("f{at}"), name)).collect();
    let count = variables.len();
    let mut declared = String::new();
    let mut fields = String::new();
    for key in variables.keys() {
        let _ = write!(declared, ", ${key}: String!");
        let _ = writeln!(
            fields,
            "{key}: object(expression: ${key}) {{ ... on Blob {{ text isTruncated }} }}"
        );
    }
    let text = format!(
        "query Texts($owner: String!, $name: String!{declared}) {{ repository(owner: $owner, name: $name) {{\n{fields}}} }}"
    );
    let (owner, name) = api.repo.parts();
    variables.extend([("owner".into(), owner.into()), ("name".into(), name.into())]);
    let mut blobs: HashMap<String, Option<Blob>> = query(api, &text, variables).await?;
    Ok((0..count)
        .map(|at| blobs.remove(&format!("f{at}"))?.filter(|blob| !blob.is_truncated)?.text)
        .collect())
}

/// Runs a GraphQL query, and returns the `repository` field of its answer.
async fn query<T: DeserializeOwned>(api: &Api, text: &str, variables: impl Serialize) -> Result<T> {
    let request = request(api, Effect::Invisible, text, variables);
    Ok(api.send_and_read(&request, |reply| data::<Data<T>>(&request, &reply)).await?.repository)
}

/// Runs the GraphQL mutation `text` on the node `id`. A refusal in the answer is not retried, even with a new token: an
/// App without `contents: write` can never resolve a thread, and no review depends on a mutation.
pub(super) async fn mutate(api: &Api, text: &str, id: &str) -> Result<()> {
    let request = request(api, Effect::Edit, text, json!({"id": id}));
    data::<IgnoredAny>(&request, &api.send(&request).await?).map(drop)
}

fn request(api: &Api, effect: Effect, query: &str, variables: impl Serialize) -> Request {
    let body = json!({"query": query, "variables": variables});
    Request::new(Method::POST, api.graphql_url(), effect).json(&body)
}

/// The `data` of a GraphQL reply. Fails if the reply has any error.
fn data<T: DeserializeOwned>(request: &Request, reply: &Reply) -> Result<T> {
    let (data, error) = partial_data(request, reply)?;
    error.map_or(Ok(data), Err)
}

/// Whatever `data` a GraphQL reply has, and the first error that came with it.
fn partial_data<T: DeserializeOwned>(
    request: &Request,
    reply: &Reply,
) -> Result<(T, Option<ForgeError>)> {
    #[derive(Deserialize)]
    struct Errors {
        #[serde(default)]
        errors: Vec<Error>,
    }
    #[derive(Deserialize)]
    struct Error {
        #[serde(default, rename = "type")]
        kind: String,
        message: String,
    }
    #[derive(Deserialize)]
    struct Answer<T> {
        data: T,
    }
    // An error comes with status 200.
    let data = request.parse::<Answer<T>>(reply).map(|answer| answer.data);
    let Some(Error { kind, message }) = request.parse::<Errors>(reply)?.errors.into_iter().next()
    else {
        return Ok((data?, None));
    };
    let message = format!("GitHub answered {request} with: {message}");
    let error = match kind.as_str() {
        "FORBIDDEN" => ForgeError::Forbidden(message),
        "NOT_FOUND" => ForgeError::NotFound(message),
        "RATE_LIMITED" | "RATE_LIMIT" => ForgeError::RateLimited { wait: Duration::from_mins(1) },
        "UNPROCESSABLE" => ForgeError::Refused { why: Refusal::Other, message },
        _ => ForgeError::Unavailable(message),
    };
    match data {
        Ok(data) => Ok((data, Some(error))),
        Err(_) => Err(error),
    }
}
