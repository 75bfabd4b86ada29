//! Tokens that GitHub refuses for a moment after it has made them.

use nitless_forge::ForgeError;

use super::{Setup, app, assert_fails};

#[tokio::test]
async fn a_write_is_retried_with_the_same_new_token() {
    for status in [401, 403] {
        let (setup, pull) = Setup::with_pull(&[]);
        setup.github.refuse_new_tokens(status, 2);
        setup.forge.create_comment(pull.number(), "Hi").await.unwrap();
        assert_eq!((pull.comments().len(), setup.github.count("POST", "/access_tokens")), (1, 1));
    }
}

#[tokio::test]
async fn a_graphql_query_is_repeated_until_the_token_has_its_permissions() {
    let (setup, pull) = Setup::with_pull(&[]);
    setup.github.refuse_new_tokens(403, 1);
    assert_eq!(setup.forge.threads(pull.number()).await, Ok(vec![]));
}

#[tokio::test]
async fn the_apps_lists_are_read_with_tokens_that_are_refused_at_first() {
    let (setup, _pull) = Setup::with_pull(&[]);
    setup.github.refuse_new_tokens(401, 1);
    let app = app(&setup.github, &[]).unwrap();
    let repos = app.repositories().await.unwrap();
    assert_eq!(app.open_pulls(&repos[0]).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_permission_that_never_arrives_ends_in_an_error() {
    let (setup, pull) = Setup::with_pull(&[]);
    setup.github.revoke("pull_requests");
    assert_fails!(setup.forge.pull_request(pull.number()).await, ForgeError::Forbidden(_));
    let requests = setup.github.count("GET", "/pulls/1");
    assert_fails!(setup.forge.pull_request(pull.number()).await, ForgeError::Forbidden(_));
    assert_eq!(setup.github.count("GET", "/pulls/1"), requests + 1);
}

#[tokio::test]
async fn a_users_token_is_not_tried_again() {
    let (setup, pull) = Setup::with_pull(&[]);
    let forge = setup.forge_with("unknown", &[]);
    assert_fails!(forge.pull_request(pull.number()).await, ForgeError::Unauthorized(_));
    assert_eq!(setup.github.count("GET", "/pulls/1"), 1);
}
