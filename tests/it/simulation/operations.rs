//! Supersession, outages, the pause, redelivery, uninstalls and records from the future.

use std::sync::Arc;

use nitless_bot::Clock;
use nitless_core::model::ErrorKind;
use nitless_forge::{Conclusion, ReviewState};
use nitless_store::{Action, Condition, Content, Store};
use nitless_tests::sim::{self, CommentPlace, MemoryStore, START, Setup, Sim};
use tokio::time::sleep;

use super::{ALWAYS, HOUR, MINUTE, SECOND, buggy, clean, story, title};

/// Plays a story that looks into the store, where nothing expires.
fn with_store(play: impl AsyncFnOnce(&Arc<Sim>, &MemoryStore)) {
    let store = Arc::new(MemoryStore::new(Clock::new(|| START)));
    let settings = [ALWAYS, ("AI_MAX_CONCURRENT_CALLS", "2")];
    let setup = Setup { seed: 0, settings: &settings, store: Some(store.clone()) };
    sim::run(setup, async |sim| play(sim, &store).await);
}

/// The older run stops, and its answers that still apply are reused.
#[test]
fn a_burst_of_pushes_costs_one_review() {
    story(&[], async |sim| {
        sim.model().behaviour.delay = Some(MINUTE);
        sim.open(buggy(2));
        sleep(5 * SECOND).await;
        for _ in 0..5 {
            sim.push(1, true);
            sleep(3 * SECOND).await;
        }
        assert_eq!(sim.model().calls, 3, "the older run went on to verify");
        sim.verify().await.unwrap();
        assert_eq!(sim.model().calls, 3 + 3, "one batch, its verification and the summary");
    });
}

#[test]
fn closing_a_pull_request_frees_its_model_slot() {
    story(&[("AI_MAX_CONCURRENT_CALLS", "1")], async |sim| {
        sim.model().behaviour.delay = Some(24 * HOUR);
        let stuck = sim.open(buggy(0));
        sleep(10 * SECOND).await;
        sim.model().behaviour.delay = Some(SECOND);
        sim.set_closed(stuck, true);
        let next = sim.open(clean());
        sleep(MINUTE).await;
        assert_eq!(sim.pull(next).conclusion(), Some(Conclusion::Success));
        sim.verify().await.unwrap();
    });
}

#[test]
fn a_review_that_an_outage_failed_is_made_again_once_it_is_over() {
    story(&[], async |sim| {
        sim.model().behaviour.failure = Some(ErrorKind::Transient);
        sim.open(buggy(0));
        sleep(3 * HOUR).await;
        assert_eq!((title(sim, 1).as_str(), sim.model().calls), ("Review failed", 6));
        assert!(sim.pull(1).own_comments[0].contains("will try again by itself"));

        sim.model().behaviour.failure = None;
        sim.verify().await.unwrap();
        assert_eq!(sim.pull(1).reviews.len(), 1);
    });
}

#[test]
fn a_retry_during_a_pause_waits_for_the_resume() {
    story(&[], async |sim| {
        sim.model().behaviour.failure = Some(ErrorKind::Transient);
        sim.open(clean());
        sleep(MINUTE).await;
        sim.comment(1, CommentPlace::Conversation, "/pause");
        sim.model().behaviour.failure = None;
        sim.settle().await.unwrap();
        assert_eq!(sim.pull(1).conclusion(), Some(Conclusion::Failure));

        sim.comment(1, CommentPlace::Conversation, "/resume");
        sim.settle().await.unwrap();
        assert_eq!(sim.pull(1).conclusion(), Some(Conclusion::Success));
    });
}

/// A rerun does not repeat a complete review.
#[test]
fn a_rerun_restarts_a_review_whose_retries_have_ended() {
    for (failure, calls) in [(ErrorKind::Transient, 8), (ErrorKind::SpendLimit, 1)] {
        story(&[], async |sim| {
            sim.model().behaviour.failure = Some(failure);
            sim.open(buggy(0));
            sim.settle().await.unwrap();
            assert_eq!(sim.model().calls, calls);
            assert!(!sim.pull(1).own_comments[0].contains("try again by itself"));

            sim.model().behaviour.failure = None;
            for _ in 0..2 {
                sim.notify(1, "rerun");
                sim.verify().await.unwrap();
                assert_eq!(sim.pull(1).checks.len(), calls + 1);
            }
        });
    }
}

/// Also checks that an outdated approval is dismissed, and that skipped reviews are made afterwards.
#[test]
fn the_operators_pause_stops_all_spending() {
    story(&[], async |sim| {
        let (approved, running) = (sim.open(clean()), 2);
        sleep(2 * MINUTE).await;
        sim.model().behaviour.delay = Some(3 * MINUTE);
        sim.open(buggy(0));
        sleep(10 * SECOND).await;

        sim.configure(&[ALWAYS, ("REVIEW_PAUSED", "true")]);
        sim.push(approved, true);
        sleep(24 * HOUR).await;
        assert_eq!(sim.model().calls, 2);
        assert_eq!([approved, running].map(|it| title(sim, it)), ["Skipped: Nitless is paused"; 2]);
        assert_eq!(sim.pull(approved).reviews[0].state, ReviewState::Dismissed);
        assert_eq!(sim.measurements(), ["reviewed", "paused", "paused"]);

        sim.configure(&[ALWAYS]);
        sim.verify().await.unwrap();
        assert_eq!(sim.model().calls, 2 + 3);
    });
}

#[test]
fn a_failed_webhook_behind_many_newer_ones_is_redelivered_once() {
    story(&[], async |sim| {
        sleep(MINUTE).await;
        sim.world().drops_webhooks = true;
        sim.open(buggy(0));
        sleep(SECOND).await;
        sim.world().drops_webhooks = false;
        sim.open(clean());
        for _ in 0..1100 {
            sim.notify(2, "synchronize");
        }
        sim.verify().await.unwrap();
        sleep(24 * HOUR).await;
        assert_eq!(sim.world().attempts.iter().filter(|attempt| attempt.redelivery).count(), 1);
    });
}

#[test]
fn redelivery_backs_off_up_to_a_limit() {
    story(&[], async |sim| {
        sim.world().drops_webhooks = true;
        sim.open(buggy(0));
        for (hours, attempts) in [(1, 5), (48, 9)] {
            sleep(hours * HOUR).await;
            assert_eq!(sim.world().attempts.len(), attempts);
        }
    });
}

#[test]
fn an_uninstall_deletes_all_of_its_data_even_if_its_webhook_never_comes() {
    for is_notified in [true, false] {
        with_store(async |sim, store| {
            for _ in 0..110 {
                sim.open(buggy(0));
            }
            sim.verify().await.unwrap();
            sim.model().behaviour.delay = Some(5 * MINUTE);
            sim.push(1, true);
            sleep(MINUTE).await;

            sim.world().is_uninstalled = true;
            if is_notified {
                sim.notify_uninstall();
            }
            sim.settle().await.unwrap();
            let left: Vec<_> = store.items().iter().map(|item| item.key.to_string()).collect();
            assert_eq!(
                left,
                ["model/line", "model/spend#2031-03", "repo#any/added", "webhooks/cursor"]
            );
        });
    }
}

#[test]
fn a_false_uninstall_webhook_deletes_nothing() {
    with_store(async |sim, store| {
        sim.open(buggy(0));
        sim.verify().await.unwrap();
        let before = store.items().len();
        sim.notify_uninstall();
        sim.settle().await.unwrap();
        assert_eq!(store.items().len(), before);
    });
}

#[test]
fn no_record_of_a_newer_release_is_overwritten() {
    let newer = Content::new(r#"{"version":2,"data":"something else"}"#);
    for kind in [
        "cursor", "head#", "journal#", "line", "pull#", "repo#", "rules", "spend#", "state",
        "tokens#", "writes",
    ] {
        with_store(async |sim, store| {
            sim.open(buggy(0));
            sim.verify().await.unwrap();
            let key =
                store.items().into_iter().find(|it| it.key.sort.starts_with(kind)).unwrap().key;
            store
                .write(vec![Action::put(key.clone(), newer.clone(), Condition::Any)])
                .await
                .unwrap();

            for is_closed in [true, false] {
                sim.set_closed(1, is_closed);
                sleep(10 * MINUTE).await;
            }
            sim.push(1, true);
            sim.notify_uninstall();
            sleep(20 * MINUTE).await;
            assert_eq!(store.get(&key).await.unwrap().unwrap().content, newer, "{kind}");
            assert_ne!(sim.pull(1).conclusion(), Some(Conclusion::Success));
        });
    }
}

#[test]
fn timers_that_control_does_not_handle_are_measured_as_overdue() {
    with_store(async |sim, store| {
        sim.open(buggy(0));
        sim.verify().await.unwrap();
        let state = store.items().into_iter().find(|item| item.key.sort == "state").unwrap();
        let content = Content { due_at: Some(sim.now() - HOUR), ..state.content };
        store.write(vec![Action::put(state.key, content, Condition::Any)]).await.unwrap();
        sim.settle().await.unwrap();
        assert_eq!(sim.measurements().last().unwrap(), "1 overdue");
    });
}

#[test]
fn a_pause_stops_work_that_is_already_queued() {
    story(&[], async |sim| {
        sim.model().behaviour.delay = Some(10 * MINUTE);
        for _ in 0..20 {
            sim.open(clean());
        }
        sleep(25 * MINUTE).await;
        let calls = sim.model().calls;
        sim.configure(&[ALWAYS, ("REVIEW_PAUSED", "true")]);
        sleep(2 * HOUR).await;
        assert_eq!(sim.model().calls, calls);
    });
}

#[test]
fn a_failed_review_in_shadow_mode_is_retried() {
    story(&[("REVIEW_EVENT", "shadow")], async |sim| {
        sim.model().behaviour.failure = Some(ErrorKind::Transient);
        sim.open(clean());
        sleep(MINUTE).await;
        sim.model().behaviour.failure = None;
        sim.settle().await.unwrap();
        assert_eq!(sim.measurements(), ["failed", "reviewed"]);
    });
}

#[test]
fn an_approval_from_before_the_state_was_lost_does_not_outlive_a_push() {
    with_store(async |sim, store| {
        sim.open(clean());
        sim.verify().await.unwrap();
        let deletes = store.items().into_iter().map(|it| Action::delete(it.key, Condition::Any));
        store.write(deletes.collect()).await.unwrap();
        sim.model().behaviour.delay = Some(5 * MINUTE);
        sim.push(1, true);
        sleep(10 * SECOND).await;
        assert_eq!(sim.pull(1).reviews[0].state, ReviewState::Dismissed);
    });
}
