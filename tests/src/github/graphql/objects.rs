//! The fake's state as GraphQL objects. It has only the fields that Nitless selects.

use std::cell::RefCell;

use apollo_compiler::resolvers::{FieldError, ObjectValue, ResolveInfo, ResolvedValue};
use serde_json::{Value, json};

use crate::github::auth::{Grant, Level};
use crate::github::world::{PullState, RepoState, World};

/// A small page size, so that every story with a few findings reads several pages.
const THREADS_PER_PAGE: u64 = 2;
const MAX_PAGE_SIZE: u64 = 100;
const MAX_TEXT_BYTES: usize = 512_000;

const FORBIDDEN: &str = "FORBIDDEN: Resource not accessible by integration";
const NOT_FOUND: &str = "NOT_FOUND: Could not resolve to a node";

/// A field's value, or an error that starts with GitHub's type for it. Any other error is a violation.
type Resolved = Result<Value, String>;

/// The caller's grant, and the fake's state.
pub(super) struct Context<'w> {
    pub(super) grant: Grant,
    pub(super) world: RefCell<&'w mut World>,
}

/// An object of the schema. Its fields that take no arguments and no work are in `fields`.
pub(super) struct Object<'c, 'w> {
    context: &'c Context<'w>,
    type_name: String,
    fields: Value,
}

impl<'c, 'w> Object<'c, 'w> {
    pub(super) fn root(context: &'c Context<'w>, type_name: &str) -> Self {
        Self { context, type_name: type_name.into(), fields: Value::Null }
    }

    fn field(&self, name: &str, arguments: &Value) -> Resolved {
        let Context { grant, world } = self.context;
        let (world, input) = (&mut **world.borrow_mut(), &arguments["input"]);
        let require = |permission, level| grant.require(permission, level).map_err(|_| FORBIDDEN);
        let index = |key: &str| serde_json::from_value::<usize>(self.fields[key].clone());
        let repo = || &world.repos[index("_repo").expect("the object is in a repository")];
        let pull = || &repo().pulls[index("_pull").expect("the object is a pull request")];
        match (self.type_name.as_str(), name) {
            // A refused field that may not be null makes its object null.
            _ if self.fields["_is_forbidden"] == true => Err(FORBIDDEN.into()),
            ("Query", "repository") => repository(world, grant, arguments),
            ("Repository", "object") => {
                require("contents", Level::Read)?;
                Ok(git_object(repo(), arguments["expression"].as_str().unwrap_or_default()))
            }
            ("Repository", "pullRequest") => {
                require("pull_requests", Level::Read)?;
                let at = (0..repo().pulls.len()).find(|at| arguments["number"] == at + 1);
                Ok(json!({"_repo": self.fields["_repo"], "_pull": at.ok_or(NOT_FOUND)?}))
            }
            ("PullRequest", "commits") => Ok(commits(repo(), pull())),
            ("PullRequest", "reviewThreads") => Ok(threads(pull())),
            ("PullRequest", "closingIssuesReferences") => {
                Ok(issues(pull(), require("issues", Level::Read).is_ok()))
            }
            ("Mutation", "resolveReviewThread") => {
                require("pull_requests", Level::Write).and(require("contents", Level::Write))?;
                let root = id_after("PRRT_", &input["threadId"])?;
                let pull = pulls_within(world, grant).find(|pull| pull.has_thread(root));
                pull.ok_or(NOT_FOUND)?.details.resolved.insert(root, grant.actor.login());
                Ok(json!({"clientMutationId": input["clientMutationId"]}))
            }
            ("Mutation", "minimizeComment") => {
                require("pull_requests", Level::Write)?;
                let review = id_after("PRR_", &input["subjectId"])?;
                let pull = pulls_within(world, grant)
                    .find(|pull| pull.reviews.iter().any(|it| it.id == review));
                pull.ok_or(NOT_FOUND)?.details.minimized.push(review);
                Ok(json!({"clientMutationId": input["clientMutationId"]}))
            }
            (kind, _) => (self.fields.get(name).cloned())
                .ok_or_else(|| format!("the fake does not have {kind}.{name} yet")),
        }
    }

    /// Turns JSON into a value of the schema. An object with `_error` is null, with that error.
    fn value(&self, value: Value, type_name: &str) -> Result<ResolvedValue<'_>, FieldError> {
        Ok(match value {
            Value::Array(items) => {
                let items: Vec<_> = items.into_iter().map(|it| self.value(it, type_name)).collect();
                ResolvedValue::List(Box::new(items.into_iter()))
            }
            Value::Object(_) => {
                if let Some(message) = value["_error"].as_str() {
                    return Err(FieldError { message: message.into() });
                }
                let type_name = value["__typename"].as_str().unwrap_or(type_name).into();
                ResolvedValue::object(Self { context: self.context, type_name, fields: value })
            }
            leaf => ResolvedValue::leaf(leaf),
        })
    }
}

impl ObjectValue for Object<'_, '_> {
    fn type_name(&self) -> &str {
        &self.type_name
    }

    fn resolve_field<'a>(
        &'a self,
        info: &'a ResolveInfo<'a>,
    ) -> Result<ResolvedValue<'a>, FieldError> {
        let (name, arguments) = (info.field_name(), json!(info.arguments()));
        let type_name = info.field_definition().ty.inner_named_type();
        let value = self.field(name, &arguments).and_then(|value| match value {
            Value::Array(all) if type_name.ends_with("Connection") => page(name, &all, &arguments),
            value => Ok(value),
        });
        self.value(value.map_err(|message| FieldError { message })?, type_name)
    }
}

/// The page of a list that the arguments ask for. Without a size, GitHub gives only the count.
fn page(name: &str, all: &[Value], arguments: &Value) -> Resolved {
    let Some(size) = arguments["first"].as_u64().or(arguments["last"].as_u64()) else {
        let refusal = json!({"_error": format!("`{name}` needs `first` or `last`")});
        return Ok(json!({"totalCount": all.len(), "nodes": refusal, "pageInfo": refusal}));
    };
    if size > MAX_PAGE_SIZE {
        return Err(format!("{size} records of `{name}` exceed the limit of {MAX_PAGE_SIZE}"));
    }
    let size = if name == "reviewThreads" { size.min(THREADS_PER_PAGE) } else { size };
    let size = usize::try_from(size).expect("a page is small");
    let start = if arguments["first"].is_null() {
        all.len().saturating_sub(size)
    } else {
        arguments["after"].as_str().map_or(0, |it| it.parse().expect("our own cursor"))
    };
    let end = all.len().min(start + size);
    let info = json!({"hasNextPage": end < all.len(), "endCursor": end.to_string()});
    Ok(json!({"totalCount": all.len(), "nodes": all[start..end], "pageInfo": info}))
}

fn repository(world: &World, grant: &Grant, arguments: &Value) -> Resolved {
    let name = ["owner", "name"].map(|key| arguments[key].as_str().unwrap_or_default()).join("/");
    let at = world.repos.iter().position(|it| {
        (grant.covers(it.id) || it.is_public)
            && (it.name == name || it.former_names.contains(&name))
    });
    let at = at.ok_or("NOT_FOUND: Could not resolve to a Repository")?;
    Ok(json!({"_repo": at, "id": format!("R_{}", world.repos[at].name)}))
}

/// The blob that an expression names. Its text is null if it is binary, and cut if it is long.
fn git_object(repo: &RepoState, expression: &str) -> Value {
    let name = expression.replacen("HEAD", repo.branches[&repo.default_branch].as_str(), 1);
    let Some(bytes) = repo.history.run_git(&["cat-file", "blob", "--end-of-options", &name]) else {
        return Value::Null;
    };
    let start = &bytes[..bytes.len().min(MAX_TEXT_BYTES)];
    let text = (!bytes.contains(&0)).then(|| String::from_utf8_lossy(start));
    json!({"__typename": "Blob", "text": text, "isTruncated": bytes.len() > MAX_TEXT_BYTES})
}

fn commits(repo: &RepoState, pull: &PullState) -> Value {
    let range = format!("{}..{}", pull.base_sha, pull.head);
    let log = repo.history.run_git_text(&["log", "-z", "--reverse", "--format=%P%n%B", &range]);
    let commit = |(parents, message): (&str, &str)| {
        let parents: Value = parents.split(' ').map(|oid| json!({"oid": oid})).collect();
        json!({"commit": {"message": message.trim_end(), "parents": parents}})
    };
    log.unwrap_or_default().split('\0').filter_map(|it| it.split_once('\n')).map(commit).collect()
}

/// The issues that a pull request closes. An issue that the token may not read is null, and the rest of the data stays.
fn issues(pull: &PullState, may_read: bool) -> Value {
    let issue = |(number, (owner, title, body)): (u64, &(String, String, String))| {
        if !may_read {
            return json!({"_is_forbidden": true});
        }
        let repository = json!({"id": format!("R_{owner}")});
        json!({"number": number, "title": title, "body": body, "repository": repository})
    };
    (1..).zip(&pull.details.issues).map(issue).collect()
}

fn threads(pull: &PullState) -> Value {
    let thread = |root: u64| {
        let by = pull.details.resolved.get(&root);
        // The field is of the type `User`, which a bot is not.
        let person = by.filter(|it| !it.as_str().ends_with("[bot]")).map(|it| json!({"login": it}));
        json!({
            "id": format!("PRRT_{root}"), "isResolved": by.is_some(), "resolvedBy": person,
            "comments": [{"fullDatabaseId": root.to_string()}],
        })
    };
    pull.reviews.iter().flat_map(|it| &it.comments).map(|it| thread(it.id)).collect()
}

fn pulls_within<'a>(
    world: &'a mut World,
    grant: &Grant,
) -> impl Iterator<Item = &'a mut PullState> {
    world.repos.iter_mut().filter(|repo| grant.covers(repo.id)).flat_map(|repo| &mut repo.pulls)
}

fn id_after(prefix: &str, node: &Value) -> Result<u64, &'static str> {
    node.as_str().and_then(|id| id.strip_prefix(prefix)?.parse().ok()).ok_or(NOT_FOUND)
}
