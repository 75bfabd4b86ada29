//! The fake GitHub notices a request or a reply that breaks GitHub's OpenAPI description.

use std::panic::{AssertUnwindSafe, catch_unwind};

use nitless_tests::github::{FakeGitHub, openapi};
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::{Value, json};

use super::Setup;

fn request(github: &FakeGitHub, method: Method, path: &str) -> RequestBuilder {
    Client::new()
        .request(method, format!("{}/repos/acme/shop{path}", github.api_url()))
        .bearer_auth(github.user_token("maintainer"))
        .header("x-github-api-version", "2022-11-28")
}

async fn send(request: RequestBuilder) -> Response {
    request.header("user-agent", "test").send().await.expect("an answer")
}

#[tokio::test]
async fn a_request_that_the_description_forbids_is_a_violation() {
    let (Setup { github, .. }, pull) = Setup::with_pull(&[]);
    let post = |body| request(&github, Method::POST, "/pulls/1/reviews").json(&body);
    let get = |path| request(&github, Method::GET, path);
    for (request, expected) in [
        (post(json!({"event": "APPROVED"})), "at `/event`"),
        (post(json!({"comments": [{"path": "pay.rs"}]})), "\"body\" is a required property"),
        (post(json!({"commit": "misnamed"})), "'commit' was unexpected"),
        (get("/pulls/1/files?limit=5"), "no query parameter `limit`"),
        (get("/pulls/one"), "parameter `pull_number`"),
        (get("/pulls/1/patches"), "no such operation"),
    ] {
        assert_eq!(send(request).await.status(), 422);
        let violations = github.take_violations();
        assert!(violations.len() == 1 && violations[0].contains(expected), "{violations:?}");
    }
    assert_eq!(pull.reviews(), []);
}

#[tokio::test]
async fn a_reply_that_the_description_forbids_fails_the_test() {
    let (Setup { github, .. }, _pull) = Setup::with_pull(&[]);
    github.on("GET", "/pulls/1").refuse(200, "This is no pull request");
    send(request(&github, Method::GET, "/pulls/1")).await;
    let panic = catch_unwind(AssertUnwindSafe(|| drop(github))).unwrap_err();
    let message = panic.downcast_ref::<String>().unwrap();
    assert!(message.contains("200 in reply to pulls/get"), "{message}");
}

#[tokio::test]
async fn the_nested_fields_of_a_reply_are_checked() {
    let (setup, _pull) = Setup::with_pull(&[]);
    let reply = send(request(&setup.github, Method::GET, "/pulls/1")).await;
    let reply: Value = reply.json().await.unwrap();
    let path = ["repos", "acme", "shop", "pulls", "1"].map(String::from);
    let operation = openapi::description().operation("GET", &path).unwrap();
    assert_eq!(operation.check_reply(200, &reply), Ok(()));
    assert!(operation.check_reply(201, &reply).is_err());
    for (field, wrong) in [
        ("/head/repo/owner/id", json!("7")),
        ("/base/repo", Value::Null),
        ("/body", json!(7)),
        ("/html_url", json!("not a URL")),
        ("/state", json!("merged")),
    ] {
        let mut reply = reply.clone();
        *reply.pointer_mut(field).unwrap() = wrong;
        let why = operation.check_reply(200, &reply).unwrap_err();
        assert!(why.starts_with(&format!("at `{field}`")), "{why}");
    }
}

/// Also checks that it refuses a request without a user agent.
#[tokio::test]
async fn the_fake_lists_thirty_items_on_a_page() {
    let (setup, pull) = Setup::with_pull(&[]);
    for _ in 0..31 {
        pull.comment("author", "Hello");
    }
    let list = || request(&setup.github, Method::GET, "/issues/1/comments");
    assert_eq!(list().send().await.unwrap().status(), 403);
    let page = send(list()).await;
    assert!(page.headers()["link"].to_str().unwrap().contains("?page=2>; rel=\"next\""));
    assert_eq!(page.json::<Vec<Value>>().await.unwrap().len(), 30);
}
