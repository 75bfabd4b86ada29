//! Functions that really die.

use nitless_tests::aws::Stack;
use nitless_tests::model::{Gate, Reply, Stage};
use nitless_tests::scenario::posts;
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

/// This waits for a lease to expire and for the template's own schedule to run. The work queue would give the message
/// back only after the test's timeout. Meanwhile the test checks that a secret can be rotated.
#[tokio::test]
async fn a_killed_review_is_resumed_by_the_sweep() {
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
    assert_eq!(shop.call_counts(), [1, 2]);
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
    assert_eq!(shop.call_counts(), [1, 2]);
    assert!(stack.log("review").await.concat().contains("HandedOff"));
}

#[tokio::test]
async fn a_held_verdict_outlives_every_function() {
    let shop = Shop::open();
    shop.model.always(Stage::Review, Reply::clean());
    let stack = Stack::deploy().await;
    stack.set_all(&[shop.settings(), vec![("REVIEW_APPROVE", "always".into())]].concat()).await;
    shop.pull.set_check("test", "in_progress");
    assert_eq!(shop.pull.webhook("opened").post(&stack.webhook_url()).await, 202);
    assert_eq!(shop.concluded().await, "summary, check neutral");

    stack.invoke("Sweep", &serde_json::json!({})).await;
    for function in ["ingress", "control", "review", "sweep"] {
        // A function that is killed in the middle of a message holds up its queue for minutes.
        let is_idle = async || {
            let log = stack.log(function).await.concat();
            (log.contains("REPORT") && (function != "control" || log.contains("ReviewLatency")))
                .then_some(())
        };
        eventually("the invocation has ended", is_idle).await;
        let processes = stack.ministack.processes(function);
        assert!(!processes.is_empty(), "{function} is not running");
        for process in processes {
            signal(process, "KILL").await;
        }
    }
    let green = shop.pull.set_check("test", "success");
    eventually("ingress is back", async || {
        (green.post(&stack.webhook_url()).await == 202).then_some(())
    })
    .await;
    let is_approved =
        async || (posts(&shop.pull) == "APPROVED, summary, check success").then_some(());
    eventually("the approval appears", is_approved).await;
    assert_eq!(shop.call_counts(), [1, 0]);
}
