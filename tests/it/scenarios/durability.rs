//! Messages that repeat, cross or vanish, and processes that die.

use nitless_bot::{Error, sweep};
use nitless_events::{Cause, Event};
use nitless_store::{Action, Condition, Content, Key};
use nitless_tests::model::{Gate, Reply, Stage};
use nitless_tests::scenario::{partition, posts, summary};

use super::{
    BUG, CREATES, FINE, MINUTE, SECOND, assert_contains, bug, call_counts, careful_review, pay,
    reviewed, unreviewed,
};

const BLOCKED: &str = "CHANGES_REQUESTED+1, summary, check failure";

#[tokio::test]
async fn messages_that_come_twice_change_nothing() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    let opened = pull.webhook("opened");
    bot.deliver(&opened).await;
    bot.deliver(&opened).await;
    bot.run_control().await;
    let work = bot.take_work();
    let (one, two) = tokio::join!(bot.worker.handle(&work, None), bot.worker.handle(&work, None));
    one.and(two).unwrap();
    bot.settle().await;

    bot.worker.handle(&work, None).await.unwrap();
    bot.deliver(&opened).await;
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (BLOCKED, (1, 1)));
    assert_eq!(pull.comments()[0].edits, 0);
}

#[tokio::test]
async fn events_out_of_order_lead_to_one_review_of_the_real_head() {
    let (bot, pull) = unreviewed(&[], &[FINE]).await;
    let opened = pull.webhook("opened");
    pull.close();
    let closed = pull.webhook("closed");
    pull.reopen();
    pull.push(pay(&[BUG]));
    for webhook in [pull.webhook("synchronize"), closed, opened] {
        bot.deliver(&webhook).await;
    }
    bot.settle().await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (BLOCKED, (1, 1)));
}

#[tokio::test]
async fn a_redelivery_retries_a_failed_head_only_after_the_dedup_time() {
    let (bot, pull) = unreviewed(&[("WEBHOOK_DEDUP_TTL", "1h")], &[FINE]).await;
    bot.model.once(Stage::Review, Reply::spend_limit());
    let opened = pull.webhook("opened");
    for minutes in [59, 1] {
        bot.deliver(&opened).await;
        bot.wait(minutes * MINUTE).await;
        assert_eq!(posts(&pull), "summary, check failure");
    }
    bot.deliver(&opened).await;
    bot.settle().await;
    assert_eq!(posts(&pull), "summary, check failure, check success");
}

#[tokio::test]
async fn the_timer_makes_up_for_lost_messages() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.notify(&pull, "opened").await;
    bot.take_work();
    bot.advance_clock(30 * MINUTE);
    bot.notify(&pull, "synchronize").await;
    bot.worker.handle(&bot.take_work(), None).await.unwrap();
    bot.lose_events();
    bot.settle().await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (BLOCKED, (1, 1)));
}

#[tokio::test]
async fn after_a_worker_dies_only_its_call_in_flight_is_repeated() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.model.once(Stage::Verify, Reply::confirm(1).behind(&Gate::default()));
    bot.notify(&pull, "opened").await;
    let work = bot.take_work();
    tokio::select! {
        _ = bot.worker.handle(&work, None) => panic!("the verifier has not answered"),
        () = bot.model.wait_for_calls(2) => {}
    }
    // New instructions would change every prompt, had the run not frozen its inputs.
    pull.repo().commit([("AGENTS.md", "Mind the fees.\n")]);

    let bot = bot.restart(&[]).await;
    bot.wait(2 * MINUTE).await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (BLOCKED, (1, 2)));
}

#[tokio::test]
async fn control_that_dies_in_a_create_posts_it_once() {
    for path in ["/reviews", "/issues/*/comments"] {
        let (bot, pull) = unreviewed(&[], &[BUG]).await;
        let create = bot.github.on("POST", path).hold();
        tokio::select! {
            () = bot.notify_and_settle(&pull, "opened") => panic!("GitHub has not answered"),
            () = create.arrived() => {}
        }
        let bot = bot.restart(&[]).await;
        bot.wait(MINUTE).await;
        create.release().await;
        bot.settle().await;
        assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (BLOCKED, (1, 1)));
    }
}

/// Also checks that the summary counts the tokens of both workers.
#[tokio::test]
async fn a_worker_hands_off_near_its_deadline() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    let gate = Gate::default();
    bot.model.once(Stage::Review, Reply::review([bug()]).usage(700, 0, 70).behind(&gate));
    bot.model.once(Stage::Verify, Reply::confirm(1).usage(200, 0, 20));
    bot.notify(&pull, "opened").await;
    let (work, deadline) = (bot.take_work(), bot.now() + 15 * MINUTE);
    let (first, ()) = tokio::join!(bot.worker.handle(&work, Some(deadline)), async {
        bot.model.wait_for_calls(1).await;
        bot.advance_clock(10 * MINUTE);
        gate.open();
    });
    first.unwrap();
    assert_eq!(call_counts(&bot), (1, 0));

    bot.settle().await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (BLOCKED, (1, 1)));
    assert_contains(&summary(&pull), "900 tokens in, 90 out");
}

#[tokio::test]
async fn a_call_that_outlasts_the_deadline_is_left_to_the_next_worker() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.model.always(Stage::Review, Reply::clean().behind(&Gate::default()));
    bot.notify(&pull, "opened").await;
    bot.worker.handle(&bot.take_work(), Some(bot.now())).await.unwrap();
    bot.model.script(Stage::Review, careful_review);
    bot.wait(MINUTE / 2).await;
    assert_eq!(posts(&pull), BLOCKED);
}

#[tokio::test]
async fn a_record_from_a_newer_release_is_left_alone() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.notify(&pull, "opened").await;
    let work = bot.take_work();
    let key = Key::new(partition(&pull), "state");
    let newer = Content::new(r#"{"version":2,"data":"something else"}"#);
    bot.store.write(vec![Action::put(key.clone(), newer.clone(), Condition::Any)]).await.unwrap();

    let event = Event::pull("timer", work.pull.clone(), Cause::Timer);
    for result in [bot.control.handle(&event).await, bot.worker.handle(&work, None).await] {
        assert!(matches!(result, Err(Error::NewerRecord { found: 2, .. })), "{result:?}");
    }
    assert_eq!(bot.store.get(&key).await.unwrap().unwrap().content, newer);
}

#[tokio::test]
async fn a_process_that_owns_the_store_does_not_wait_for_a_dead_lease() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.model.once(Stage::Verify, Reply::confirm(1).behind(&Gate::default()));
    bot.notify(&pull, "opened").await;
    let work = bot.take_work();
    tokio::select! {
        _ = bot.worker.handle(&work, None) => panic!("the verifier has not answered"),
        () = bot.model.wait_for_calls(2) => {}
    }
    bot.advance_clock(SECOND);
    let bot = bot.restart_alone().await;
    bot.worker.handle(&work, None).await.unwrap();
    bot.wait(SECOND).await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (BLOCKED, (1, 2)));
}

#[tokio::test]
async fn control_that_dies_around_any_write_to_github_posts_everything_once() {
    let writes = CREATES.map(|path| ("POST", path)).into_iter().chain([("PATCH", "/check-runs/*")]);
    for ((method, path), is_stored) in writes.flat_map(|write| [(write, false), (write, true)]) {
        let (bot, pull) = unreviewed(&[], &[BUG]).await;
        let write = bot.github.on(method, path).hold();
        tokio::select! {
            () = bot.notify_and_settle(&pull, "opened") => panic!("GitHub has not answered"),
            () = write.arrived() => {}
        }
        if is_stored {
            write.release().await;
        }
        let bot = bot.restart(&[]).await;
        bot.settle().await;
        assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (BLOCKED, (1, 1)), "{path}");
    }
}

#[tokio::test]
async fn the_check_fails_if_its_pull_request_cannot_be_read() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.notify(&pull, "opened").await;
    bot.github.on("GET", "/pulls/1").always().fail(404);
    bot.settle().await;
    assert_eq!(posts(&pull), "check failure");
}

#[tokio::test]
async fn a_failed_webhook_is_redelivered_until_it_is_accepted() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    let opened = pull.webhook("opened");
    bot.github.record_delivery(&opened, 0);
    for _ in 0..120 {
        bot.github.record_delivery(&pull.webhook("labeled"), 200);
    }
    for (status, asked) in [(503, 1), (202, 2), (202, 2)] {
        sweep(&bot.platform_of(|roles| &roles.sweep)).await.unwrap();
        bot.run_control().await;
        assert_eq!(bot.github.count("POST", "/app/hook/deliveries/*/attempts"), asked);
        bot.github.record_delivery(&opened, status);
        bot.advance_clock(60 * MINUTE);
    }
}

#[tokio::test]
async fn a_404_from_a_github_that_does_not_know_the_app_is_no_uninstall() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    let is_stored = async || !bot.store.query(&partition(&pull), "").await.unwrap().is_empty();
    bot.github.on("GET", "/app").always().refuse(404, "Integration not found");
    bot.deliver(&bot.github.uninstall()).await;
    bot.wait(5 * MINUTE).await;
    assert!(is_stored().await);

    bot.github.clear_faults();
    bot.settle().await;
    assert!(!is_stored().await);
}

#[tokio::test]
async fn a_new_repository_with_a_former_name_is_not_mistaken_for_the_old_one() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    let opened = pull.webhook("opened");
    pull.repo().rename("acme/store");
    let stranger = bot.github.repo("acme/shop", pay(&[])).open(pay(&[FINE]));
    stranger.repo().make_public();
    bot.deliver(&opened).await;
    bot.settle().await;
    assert_eq!(bot.github.count("POST", "/check-runs"), 0);
    assert_eq!(call_counts(&bot), (0, 0));
}
