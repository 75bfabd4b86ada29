//! The real template and Lambda binaries on MiniStack.

mod dashboard;
mod kills;
mod operator;
mod probe;
mod template;

use std::collections::BTreeSet;

use aws_sdk_sqs::types::QueueAttributeName;
use nitless_forge::github::GitHub;
use nitless_forge::{ForgeError, Host};
use nitless_settings::{Problems, Secret};
use nitless_tests::aws::Stack;
use nitless_tests::model::KEY;
use nitless_tests::shop::{REVIEWED, Shop};
use nitless_tests::wait::eventually;
use nitless_tests::webhook::{Delivery, SECRET};
use serde_json::{Value, json};

use self::template::assert_role_fits;

async fn deployed(shop: &Shop) -> Stack {
    let stack = Stack::deploy().await;
    stack.set_all(&shop.settings()).await;
    stack
}

/// Plays a review, poison messages and an uninstall in one story, since each deployment is slow, and since the roles
/// are compared with all the calls that it makes.
#[tokio::test]
async fn the_functions_use_exactly_what_their_roles_allow() {
    let shop = Shop::open();
    let stack = deployed(&shop).await;
    let url = stack.webhook_url();

    let opened = shop.pull.webhook("opened");
    assert_eq!(Delivery { body: b"{}".into(), ..opened.clone() }.post(&url).await, 401);
    assert_eq!(Delivery::signed("pull_request", "d", "{").post(&url).await, 400);
    assert_eq!(Delivery::signed("ping", "d", "{}").post(&url).await, 200);
    poison(&stack, &format!("{}#1", shop.pull.repo().installed().id)).await;
    assert_eq!(opened.post(&url).await, 202);
    let form = Delivery::form("pull_request", "d", &serde_json::from_slice(&opened.body).unwrap());
    assert_eq!(stack.invoke("Ingress", &form.gateway_event()).await["statusCode"], 202);

    assert_eq!(shop.concluded().await, REVIEWED);
    assert_eq!(shop.call_counts(), [1, 1]);
    let [comment] = shop.pull.inline_comments().try_into().unwrap();
    assert!(comment.body.contains("```suggestion\ntotal = price + fee\n```"), "{}", comment.body);
    assert_poison_is_set_aside(&stack).await;
    assert_the_workers_token_only_reads(&stack, &shop).await;
    assert_logs_and_metrics(&stack).await;

    assert_eq!(shop.github.uninstall().post(&url).await, 202);
    eventually("the repository's data is gone", async || {
        stack.invoke("Sweep", &json!({})).await;
        let scan = json!({"TableName": stack.id("Table")});
        let items = stack.ministack.call("DynamoDB_20120810.Scan", &scan).await.to_string();
        (!items.contains("pull#") && !items.contains("journal#")).then_some(())
    })
    .await;

    for function in ["Ingress", "Control", "Review", "Sweep"] {
        assert_role_fits(function, &stack);
    }
}

/// Puts a message that nothing can read on each queue, ahead of the pull request's own.
async fn poison(stack: &Stack, group: &str) {
    let sqs = aws_sdk_sqs::Client::new(&stack.ministack.config().await);
    for queue in ["EventsQueue", "WorkQueue"] {
        // Ten tries take half an hour, and two show the same.
        let (url, name) = (stack.id(queue), QueueAttributeName::RedrivePolicy);
        let read = sqs.get_queue_attributes().queue_url(url).attribute_names(name.clone()).send();
        let attributes = read.await.expect("a queue").attributes.expect("its attributes");
        let mut policy: Value = serde_json::from_str(&attributes[&name]).expect("a policy");
        policy["maxReceiveCount"] = 2.into();
        let set = sqs.set_queue_attributes().queue_url(url).attributes(name, policy.to_string());
        set.send().await.expect("the policy is set");

        let id = (queue == "EventsQueue").then(|| "poison".to_owned());
        let message =
            sqs.send_message().queue_url(url).message_body("poison").message_group_id(group);
        message.set_message_deduplication_id(id).send().await.expect("the message is sent");
    }
}

async fn assert_poison_is_set_aside(stack: &Stack) {
    let sqs = aws_sdk_sqs::Client::new(&stack.ministack.config().await);
    for queue in ["EventsDeadLetters", "WorkDeadLetters"] {
        let receive = async || {
            let received = sqs.receive_message().queue_url(stack.id(queue)).send().await;
            received.expect("a queue").messages?.pop()?.body
        };
        assert_eq!(eventually("there is a dead letter", receive).await, "poison");
    }
}

async fn assert_the_workers_token_only_reads(stack: &Stack, shop: &Shop) {
    let calls = stack.ministack.calls();
    let sent = calls.iter().find(|call| {
        call.request["QueueUrl"] == stack.id("WorkQueue") && call.function == "control"
    });
    let body = sent.and_then(|call| call.request["MessageBody"].as_str()).expect("work was sent");
    let work: Value = serde_json::from_str(body).expect("JSON");
    let token = Secret::new(work["token"].as_str().expect("a token"));

    let github = GitHub::from_settings(&shop.github.sources(&[]), &mut Problems::default());
    let forge = github.expect("valid settings").forge(shop.pull.repo().installed().name, token);
    assert!(forge.pull_request(shop.pull.number()).await.is_ok());
    let written = forge.create_comment(shop.pull.number(), "Approved.").await;
    assert!(matches!(written, Err(ForgeError::Forbidden(_))), "{written:?}");
}

async fn assert_logs_and_metrics(stack: &Stack) {
    let mut metrics = BTreeSet::new();
    for (function, last) in
        [("ingress", "queued"), ("control", "ReviewLatency"), ("review", "has ended")]
    {
        let logged =
            async || Some(stack.log(function).await).filter(|log| log.concat().contains(last));
        let log = eventually("the invocation has ended", logged).await;
        assert!([KEY, SECRET, "ghs_"].iter().all(|secret| !log.concat().contains(secret)));
        let lines: Vec<Value> = log.iter().filter_map(|it| serde_json::from_str(it).ok()).collect();
        assert!(lines.iter().any(|line| line["span"]["repository"] == "acme/shop"), "{log:#?}");
        let directives =
            lines.iter().filter_map(|line| line["_aws"]["CloudWatchMetrics"].as_array());
        metrics.extend(
            directives
                .flatten()
                .filter_map(|it| Some(it["Metrics"][0]["Name"].as_str()?.to_owned())),
        );
    }
    assert_eq!(
        Vec::from_iter(metrics),
        ["InputTokens", "OutputTokens", "ReviewLatency", "Reviews"]
    );
}
