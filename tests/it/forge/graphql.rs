//! The fake's GraphQL follows GitHub's schema.

use serde_json::{Value, json};

use super::Setup;

/// The answer to a selection of pull request 1's fields, and the violations that it caused.
async fn select(fields: &str, number: Value) -> (Value, Vec<String>) {
    let (Setup { github, .. }, _pull) = Setup::with_pull(&[]);
    let query = format!(
        r#"query($n: Int!) {{ repository(owner: "acme", name: "shop") {{
            pullRequest(number: $n) {{ {fields} }}
        }} }}"#
    );
    let request = reqwest::Client::new()
        .post(format!("{}/graphql", github.api_url()))
        .bearer_auth(github.user_token("maintainer"))
        .json(&json!({"query": query, "variables": {"n": number}}));
    let answer = request.send().await.expect("an answer").json().await.expect("JSON");
    (answer, github.take_violations())
}

#[tokio::test]
async fn only_the_selected_fields_are_answered() {
    let (answer, violations) =
        select("threads: reviewThreads(first: 1) { pageInfo { hasNextPage } }", json!(1)).await;
    let pull = json!({"threads": {"pageInfo": {"hasNextPage": false}}});
    assert_eq!(answer, json!({"data": {"repository": {"pullRequest": pull}}}));
    assert!(violations.is_empty(), "{violations:?}");
}

#[tokio::test]
async fn an_operation_that_github_would_refuse_is_a_violation() {
    for (fields, number, expected) in [
        ("reviewThreads(first: 1) { nodes { resolved } }", json!(1), "`resolved`"),
        ("reviewThreads(limit: 1) { totalCount }", json!(1), "`limit`"),
        ("reviewThreads(first: 1) { totalCount }", json!("1"), "could not coerce"),
        ("reviewThreads(first: 101) { totalCount }", json!(1), "limit of 100"),
        ("reviewThreads { nodes { id } }", json!(1), "needs `first` or `last`"),
    ] {
        let (_, violations) = select(fields, number).await;
        assert!(violations.len() == 1 && violations[0].contains(expected), "{violations:?}");
    }
}
