//! The real template and Lambda binaries on MiniStack, from a signed webhook to the review on GitHub.

use nitless_tests::aws::{Iam, Stack};
use nitless_tests::model::KEY;
use nitless_tests::shop::{REVIEWED, Shop};
use nitless_tests::webhook::{Delivery, SECRET};

#[tokio::test]
async fn a_signed_webhook_to_the_http_api_brings_a_review() {
    let shop = Shop::open();
    let stack = Stack::deploy(Iam::Ignored).await;
    for (name, value) in shop.settings() {
        stack.set(name, &value).await;
    }
    let url = stack.webhook_url();

    let opened = shop.pull.webhook("opened");
    assert_eq!(Delivery { body: b"{}".into(), ..opened.clone() }.post(&url).await, 401);
    assert_eq!(Delivery::signed("pull_request", "d", "{").post(&url).await, 400);
    assert_eq!(Delivery::signed("ping", "d", "{}").post(&url).await, 200);
    assert_eq!(opened.post(&url).await, 202);
    let form = Delivery::form("pull_request", "d", &serde_json::from_slice(&opened.body).unwrap());
    assert_eq!(stack.invoke("Ingress", &form.gateway_event()).await["statusCode"], 202);

    assert_eq!(shop.concluded().await, REVIEWED);
    assert_eq!(shop.bill(), [1, 1]);
    let [comment] = shop.pull.inline_comments().try_into().unwrap();
    assert!(comment.body.contains("```suggestion\ntotal = price + fee\n```"), "{}", comment.body);
    for function in ["ingress", "control", "review"] {
        let log = stack.log(function).await.join("\n");
        assert!(log.contains("acme/shop#1"), "{function} logged:\n{log}");
        assert!(!log.contains(KEY) && !log.contains(SECRET) && !log.contains("ghs_"));
    }
}
