//! The webhook handler that the Lambda and `nitless serve` share.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use nitless_events::{
    About, Action, Cause, Event, Ingress, MAX_WEBHOOK_BYTES, ProbeWork, PullRef, Queue, QueueError,
    Work,
};
use nitless_settings::Secret;
use nitless_tests::webhook::{Delivery, SECRET, bare_payload};
use nitless_tests::workspace;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Default)]
struct Recorder {
    events: Mutex<Vec<Event>>,
    is_down: bool,
}

#[async_trait]
impl Queue for Recorder {
    async fn send_event(&self, event: &Event) -> Result<(), QueueError> {
        if self.is_down {
            return Err(QueueError::new("no route to the queue"));
        }
        self.events.lock().expect("no other user has panicked").push(event.clone());
        Ok(())
    }

    async fn send_work(&self, _: &Work, _: Duration) -> Result<(), QueueError> {
        unreachable!("ingress sends no work")
    }

    async fn send_probe(&self, _: &ProbeWork) -> Result<(), QueueError> {
        unreachable!("ingress sends no work")
    }
}

async fn answer(queue: Arc<Recorder>, delivery: &Delivery) -> (u16, String) {
    let ingress = Ingress::new(nitless_events::Sender::github(Secret::new(SECRET)), queue);
    let response = ingress.receive(&delivery.headers, &delivery.body).await;
    (response.status().as_u16(), response.into_body())
}

/// The status of the answer, and the events that were queued.
async fn deliver(delivery: &Delivery) -> (u16, Vec<Event>) {
    let queue = Arc::<Recorder>::default();
    let (status, _) = answer(Arc::clone(&queue), delivery).await;
    (status, queue.events.lock().expect("no other user has panicked").clone())
}

fn pull_request(payload: &Value) -> Delivery {
    Delivery::signed("pull_request", "d1", payload.to_string())
}

fn queued(action: Action) -> (u16, Vec<Event>) {
    let pull = PullRef {
        installation_id: 6_000_000_000,
        repository_id: 5_000_000_000,
        owner: "acme".into(),
        name: "shop".into(),
        number: 7,
    };
    (202, vec![Event::pull("d1", pull, Cause::Webhook(action))])
}

#[tokio::test]
async fn each_action_that_matters_becomes_an_event() {
    for (name, action) in [
        ("opened", Action::Opened),
        ("reopened", Action::Reopened),
        ("synchronize", Action::Synchronize),
        ("ready_for_review", Action::ReadyForReview),
        ("converted_to_draft", Action::ConvertedToDraft),
        ("closed", Action::Closed),
    ] {
        assert_eq!(deliver(&pull_request(&bare_payload(name))).await, queued(action));
    }
}

#[tokio::test]
async fn an_edit_is_a_retarget_only_if_it_moves_the_base() {
    let mut payload = bare_payload("edited");
    payload["changes"] = json!({"title": {"from": "base"}});
    let (_, events) = deliver(&pull_request(&payload)).await;
    assert!(matches!(events[..], [Event { about: About::Pull { cause: Cause::Edited, .. }, .. }]));
    payload["changes"] = json!({"base": {"ref": {"from": "main"}, "sha": {"from": "0a"}}});
    assert_eq!(deliver(&pull_request(&payload)).await, queued(Action::Retargeted));
}

#[tokio::test]
async fn a_push_matters_only_if_it_rewrites_a_branch() {
    let (installation_id, repository_id) = (6_000_000_000, 5_000_000_000);
    let rewritten = About::Branch {
        installation_id,
        repository_id,
        branch: "release/1".into(),
        is_forced: true,
    };
    for (reference, is_forced, expected) in [
        ("refs/heads/release/1", true, (202, vec![Event::new("d1", rewritten)])),
        ("refs/heads/release/1", false, (200, vec![])),
        ("refs/tags/v1", true, (200, vec![])),
    ] {
        let mut payload = bare_payload("");
        (payload["ref"], payload["forced"]) = (json!(reference), json!(is_forced));
        assert_eq!(deliver(&Delivery::signed("push", "d1", payload.to_string())).await, expected);
    }
}

#[tokio::test]
async fn the_signature_covers_the_bytes_as_sent() {
    let payload = bare_payload("opened");
    let spaced = format!("\t {payload:#} \r\n").replace('\n', "\r\n");
    let spaced = Delivery::signed("pull_request", "d1", spaced);
    assert_eq!(deliver(&spaced).await, queued(Action::Opened));
    let form = Delivery::form("pull_request", "d1", &payload);
    assert_eq!(deliver(&form).await, queued(Action::Opened));

    let respaced = Delivery { body: payload.to_string().into(), ..spaced };
    assert_eq!(deliver(&respaced).await, (401, vec![]));
}

#[tokio::test]
async fn an_unsigned_delivery_is_refused_before_it_is_parsed() {
    for mut delivery in [pull_request(&bare_payload("opened")), Delivery::signed("ping", "d", "{")]
    {
        delivery.headers.remove("x-hub-signature-256");
        assert_eq!(deliver(&delivery).await, (401, vec![]));
    }
}

#[tokio::test]
async fn a_signed_body_that_is_not_a_payload_is_a_bad_request() {
    let deep = "[".repeat(100_000);
    let bodies: [&[u8]; 6] = [b"", b"{", b"\xff\xfe", b"payload=%7B", b"a=b", deep.as_bytes()];
    for event in ["pull_request", "ping"] {
        for body in bodies {
            assert_eq!(deliver(&Delivery::signed(event, "d1", body)).await, (400, vec![]));
        }
    }
    for payload in [json!(null), json!({}), json!({"action": "opened"})] {
        assert_eq!(deliver(&pull_request(&payload)).await, (400, vec![]), "{payload}");
    }
}

#[tokio::test]
async fn a_missing_or_oversized_header_is_a_bad_request() {
    let valid = pull_request(&bare_payload("opened"));
    for name in ["X-GitHub-Event", "X-GitHub-Delivery"] {
        let mut delivery = valid.clone();
        delivery.headers.remove(name);
        let reply = format!("{name} is missing or malformed\n");
        assert_eq!(answer(Arc::default(), &delivery).await, (400, reply));
    }
    let oversized = Delivery::signed("pull_request", &"d".repeat(129), valid.body);
    assert_eq!(deliver(&oversized).await, (400, vec![]));
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused() {
    let delivery = Delivery { body: vec![b' '; MAX_WEBHOOK_BYTES + 1], ..pull_request(&json!({})) };
    assert_eq!(deliver(&delivery).await, (413, vec![]));
}

#[tokio::test]
async fn an_event_that_cannot_be_queued_is_not_acknowledged() {
    let queue = Arc::new(Recorder { is_down: true, ..Recorder::default() });
    assert_eq!(
        answer(queue, &pull_request(&bare_payload("opened"))).await,
        (503, "the event could not be queued: deliver it again\n".into())
    );
}

/// Whether ingress should queue an event for one of the example payloads.
fn matters(event: &str, payload: &Value) -> bool {
    let is = |actions: &str| actions.split(' ').any(|action| payload["action"] == action);
    let comment = &payload["comment"];
    let may_be_for_us = is("created")
        && (comment["in_reply_to_id"].is_u64()
            || comment["body"].as_str().is_some_and(|it| it.contains(['/', '@'])));
    match event {
        "pull_request" => is(
            "opened reopened synchronize ready_for_review converted_to_draft closed labeled unlabeled",
        ),
        "pull_request_review_thread" | "merge_group" => true,
        "pull_request_review_comment" => may_be_for_us,
        "issue_comment" => may_be_for_us && payload["issue"]["pull_request"].is_object(),
        "push" => payload["forced"] == true,
        "check_run" => is("completed rerequested"),
        "check_suite" => is("rerequested"),
        "status" => payload["state"] != "pending",
        _ => false,
    }
}

#[tokio::test]
async fn every_example_payload_of_every_event_is_understood() {
    #[derive(Deserialize)]
    struct Examples {
        name: String,
        examples: Vec<Value>,
    }

    let path = workspace::tool("octokit/webhooks-examples/api.github.com/index.json");
    let events: Vec<Examples> = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let mut statuses = Vec::new();
    for Examples { name, examples } in events {
        for payload in examples {
            let (status, queued) =
                deliver(&Delivery::signed(&name, "d", payload.to_string())).await;
            statuses.push(status);
            if name.starts_with("installation")
                && ["deleted", "removed"].iter().any(|it| payload["action"] == *it)
            {
                let About::Removal { installation_id, repository_ids } = &queued[0].about else {
                    panic!()
                };
                assert_eq!(payload["installation"]["id"], *installation_id);
                assert_eq!(payload["repositories_removed"][0]["id"], json!(repository_ids.first()));
            } else if !matters(&name, &payload) {
                assert_eq!((status, queued), (200, vec![]), "{name} {}", payload["action"]);
            } else if payload["installation"].is_null() {
                // Recorded from a repository's own hook, which gives us no way to answer.
                assert_eq!((status, queued), (400, vec![]));
            } else if let About::Commit { repository_id, commit, .. } = &queued[0].about {
                assert_eq!(payload["repository"]["id"], *repository_id);
                assert!([&payload["sha"], &payload[&name]["head_sha"]].contains(&&json!(commit)));
            } else {
                let (About::Pull { pull, .. } | About::MergeGroup { pull, .. }) = &queued[0].about
                else {
                    panic!()
                };
                let PullRef { installation_id, repository_id, owner, name, number } = pull;
                assert_eq!(status, 202);
                assert_eq!(payload["installation"]["id"], *installation_id);
                assert_eq!(payload["repository"]["id"], *repository_id);
                assert_eq!(payload["repository"]["full_name"], format!("{owner}/{name}"));
                let queue = payload["merge_group"]["head_ref"].as_str().unwrap_or_default();
                let numbers = [&payload["pull_request"]["number"], &payload["issue"]["number"]];
                assert!(
                    numbers.contains(&&json!(number)) || queue.contains(&format!("/pr-{number}-"))
                );
            }
        }
    }
    assert!([200, 202, 400].iter().all(|status| statuses.contains(status)));
}
