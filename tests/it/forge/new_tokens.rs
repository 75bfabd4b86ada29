//! Tokens that GitHub refuses for a moment after it has made them.

use nitless_forge::ForgeError;

use super::{Scene, app, assert_fails};

#[tokio::test]
async fn a_write_is_retried_with_the_same_new_token() {
    for status in [401, 403] {
        let (scene, pull) = Scene::with_pull(&[]);
        scene.github.refuse_new_tokens(status, 2);
        scene.forge.create_comment(pull.number(), "Hi").await.unwrap();
        assert_eq!((pull.comments().len(), scene.github.count("POST", "/access_tokens")), (1, 1));
    }
}

#[tokio::test]
async fn a_graphql_query_is_repeated_until_the_token_has_its_permissions() {
    let (scene, pull) = Scene::with_pull(&[]);
    scene.github.refuse_new_tokens(403, 1);
    assert_eq!(scene.forge.threads(pull.number()).await, Ok(vec![]));
}

#[tokio::test]
async fn the_apps_lists_are_read_with_tokens_that_are_refused_at_first() {
    let (scene, _pull) = Scene::with_pull(&[]);
    scene.github.refuse_new_tokens(401, 1);
    let app = app(&scene.github, &[]).unwrap();
    let repos = app.repositories().await.unwrap();
    assert_eq!(app.open_pulls(&repos[0]).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_permission_that_never_arrives_ends_in_an_error() {
    let (scene, pull) = Scene::with_pull(&[]);
    scene.github.revoke("pull_requests");
    assert_fails!(scene.forge.pull_request(pull.number()).await, ForgeError::Forbidden(_));
    let requests = scene.github.count("GET", "/pulls/1");
    assert_fails!(scene.forge.pull_request(pull.number()).await, ForgeError::Forbidden(_));
    assert_eq!(scene.github.count("GET", "/pulls/1"), requests + 1);
}

#[tokio::test]
async fn a_users_token_is_not_tried_again() {
    let (scene, pull) = Scene::with_pull(&[]);
    let forge = scene.forge_with("unknown", &[]);
    assert_fails!(forge.pull_request(pull.number()).await, ForgeError::Unauthorized(_));
    assert_eq!(scene.github.count("GET", "/pulls/1"), 1);
}
