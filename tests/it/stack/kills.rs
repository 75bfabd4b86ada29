//! Review functions that really die.

use nitless_tests::model::{Gate, Reply, Stage};
use nitless_tests::serve::signal;
use nitless_tests::shop::{REVIEWED, Shop};
use nitless_tests::wait::eventually;
use nitless_tests::webhook::{Delivery, SECRET};

use super::deployed;

/// A shop whose first verification never ends.
fn stalling() -> Shop {
    let shop = Shop::open();
    shop.model.once(Stage::Verify, Reply::confirm(1).behind(&Gate::default()));
    shop
}

/// This takes a lease and a run of the template's own schedule. The work queue would give the
/// message back only after the test had run out of patience.
#[tokio::test]
async fn a_killed_review_is_resumed_by_the_sweep_and_a_secret_rotates_meanwhile() {
    let shop = stalling();
    let stack = deployed(&shop).await;
    let url = stack.webhook_url();
    assert_eq!(shop.pull.webhook("opened").post(&url).await, 202);
    shop.model.wait_for_calls(2).await;
    let [review] = stack.ministack.processes("review").try_into().unwrap();
    signal(review, "KILL").await;
    let ingress = stack.ministack.processes("ingress");
    stack.set("GITHUB_WEBHOOK_SECRET", &format!("{SECRET}, rotated")).await;

    assert_eq!(shop.concluded().await, REVIEWED);
    assert_eq!(shop.bill(), [1, 2]);
    let ping = Delivery::signed("ping", "d", "{}");
    eventually("the old secret is refused", async || (ping.post(&url).await == 401).then_some(()))
        .await;
    assert_eq!(stack.ministack.processes("ingress"), ingress);
}

#[tokio::test]
async fn a_review_that_runs_out_of_time_is_finished_by_the_next_invocation() {
    let shop = stalling();
    let stack = deployed(&shop).await;
    stack.set_timeout("Review", 25).await;
    assert_eq!(shop.pull.webhook("opened").post(&stack.webhook_url()).await, 202);

    assert_eq!(shop.concluded().await, REVIEWED);
    assert_eq!(shop.bill(), [1, 2]);
    assert!(stack.log("review").await.concat().contains("HandedOff"));
}
