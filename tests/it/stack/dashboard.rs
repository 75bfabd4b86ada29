//! The dashboard's Lambda, in a browser.

use nitless_tests::aws::Stack;

use super::template::assert_role_fits;
use crate::browser::{hostile_shop, watch_edit_and_publish};

/// Also checks that it is off until it is configured.
#[tokio::test]
async fn the_dashboard_publishes_a_draft_with_just_what_its_role_allows() {
    let (shop, gate) = hostile_shop();
    let stack = Stack::deploy().await;
    stack.set("GITHUB_API_URL", &shop.github.api_url()).await;
    let answer = stack.ministack.client().get(stack.url()).send().await.unwrap();
    assert_eq!(answer.status(), 404);
    assert!(answer.text().await.unwrap().contains("The dashboard is off"));

    stack.set("REVIEW_HOLD", "true").await;
    stack.set_all(&shop.github.allow_sign_in(&stack.url())).await;
    stack.set_all(&shop.settings()).await;
    assert_eq!(shop.pull.webhook("opened").post(&stack.webhook_url()).await, 202);
    watch_edit_and_publish(&shop, &gate).await;
    assert_role_fits("Dashboard", &stack);
}
