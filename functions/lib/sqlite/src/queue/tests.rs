use nitless_events::{Cause, PullRef};
use nitless_settings::Secret;
use rusqlite::Connection;

use super::*;

const VISIBILITY: Duration = Duration::from_secs(30);
const SECOND: i64 = 1000;

fn pull(number: u64) -> PullRef {
    PullRef { installation_id: 1, repository_id: 2, owner: "o".into(), name: "r".into(), number }
}

fn event(id: &str, number: u64) -> Event {
    Event::pull(id, pull(number), Cause::Timer)
}

fn work() -> Work {
    Work {
        comment: None,
        pull: pull(1),
        generation: 1,
        attempt: 1,
        delivery: String::new(),
        stale_at: 0,
        token: Secret::new("token"),
        passes: Vec::new(),
    }
}

/// Runs a test on an empty database. The test passes the time to each call itself.
fn with_database(test: impl FnOnce(&Transaction) -> rusqlite::Result<()>) {
    let mut connection = Connection::open_in_memory().unwrap();
    connection.execute_batch(include_str!("../schema.sql")).unwrap();
    test(&connection.transaction().unwrap()).unwrap();
}

fn next(db: &Transaction, now: i64, lane: QueueKind) -> Option<Delivery> {
    receive(db, now, lane, VISIBILITY).unwrap()
}

fn id(delivery: &Delivery) -> String {
    Event::decode(&delivery.body).unwrap().id
}

#[test]
fn an_event_in_flight_blocks_only_its_own_pull_request() {
    with_database(|db| {
        for event in [event("a1", 1), event("a2", 1), event("b1", 2)] {
            send_event(db, 0, &event)?;
        }
        let first = next(db, 0, QueueKind::Events).unwrap();
        assert_eq!(id(&first), "a1");
        assert_eq!(id(&next(db, 0, QueueKind::Events).unwrap()), "b1");
        assert!(next(db, 0, QueueKind::Events).is_none());

        acknowledge(db, &first)?;
        assert_eq!(id(&next(db, 0, QueueKind::Events).unwrap()), "a2");
        Ok(())
    });
}

#[test]
fn a_failed_event_comes_back_before_those_behind_it() {
    with_database(|db| {
        send_event(db, 0, &event("first", 1))?;
        send_event(db, 0, &event("second", 1))?;
        retry(db, 0, &next(db, 0, QueueKind::Events).unwrap(), Duration::from_secs(5))?;
        assert!(next(db, 5 * SECOND - 1, QueueKind::Events).is_none());
        assert_eq!(id(&next(db, 5 * SECOND, QueueKind::Events).unwrap()), "first");
        Ok(())
    });
}

#[test]
fn an_unacknowledged_message_passes_to_the_next_receiver() {
    with_database(|db| {
        send_work(db, 0, &work(), Duration::ZERO)?;
        let overdue = next(db, 0, QueueKind::Work).unwrap();
        assert!(next(db, 30 * SECOND - 1, QueueKind::Work).is_none());
        assert_eq!(next(db, 30 * SECOND, QueueKind::Work).unwrap().receives, 2);

        retry(db, 30 * SECOND, &overdue, Duration::ZERO)?;
        assert!(next(db, 30 * SECOND, QueueKind::Work).is_none());
        acknowledge(db, &overdue)?;
        assert_eq!(next(db, 60 * SECOND, QueueKind::Work).unwrap().receives, 3);
        Ok(())
    });
}

#[test]
fn a_repeat_is_dropped_for_five_minutes_even_after_the_first_was_handled() {
    with_database(|db| {
        send_event(db, 0, &event("a", 1))?;
        acknowledge(db, &next(db, 0, QueueKind::Events).unwrap())?;
        send_event(db, 299 * SECOND, &event("a", 1))?;
        assert!(next(db, 299 * SECOND, QueueKind::Events).is_none());
        send_event(db, 300 * SECOND, &event("a", 1))?;
        assert!(next(db, 300 * SECOND, QueueKind::Events).is_some());
        Ok(())
    });
}

#[test]
fn work_waits_only_for_its_own_delay() {
    with_database(|db| {
        send_work(db, 0, &work(), Duration::from_hours(1))?;
        send_work(db, 0, &work(), Duration::from_secs(10))?;
        assert!(next(db, 10 * SECOND - 1, QueueKind::Work).is_none());
        assert!(next(db, 10 * SECOND, QueueKind::Events).is_none());
        acknowledge(db, &next(db, 10 * SECOND, QueueKind::Work).unwrap())?;
        assert!(next(db, 900 * SECOND - 1, QueueKind::Work).is_none());
        assert!(next(db, 900 * SECOND, QueueKind::Work).is_some());
        Ok(())
    });
}

#[test]
fn an_event_that_keeps_failing_becomes_a_dead_letter() {
    with_database(|db| {
        send_event(db, 0, &event("poison", 1))?;
        send_event(db, 0, &event("sound", 1))?;
        for _ in 0..MAX_RECEIVES {
            let delivery = next(db, 0, QueueKind::Events).unwrap();
            assert_eq!(id(&delivery), "poison");
            retry(db, 0, &delivery, Duration::ZERO)?;
        }
        assert_eq!(id(&next(db, 0, QueueKind::Events).unwrap()), "sound");
        let kept: String = db.query_one("SELECT body FROM dead_letters", [], |row| row.get(0))?;
        assert_eq!(kept, event("poison", 1).encode());
        Ok(())
    });
}

#[test]
fn reclaiming_returns_only_the_messages_in_flight() {
    with_database(|db| {
        send_work(db, 0, &work(), Duration::ZERO)?;
        send_work(db, 0, &work(), Duration::from_secs(10))?;
        next(db, 0, QueueKind::Work).unwrap();
        reclaim(db, SECOND)?;
        assert_eq!(next(db, SECOND, QueueKind::Work).unwrap().receives, 2);
        assert!(next(db, SECOND, QueueKind::Work).is_none());
        Ok(())
    });
}

#[tokio::test]
async fn messages_and_their_dedup_ids_are_there_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    Database::open(&path).unwrap().send_event(&event("a", 1)).await.unwrap();

    let database = Database::open(&path).unwrap();
    database.send_event(&event("a", 1)).await.unwrap();
    database.send_event(&event("b", 1)).await.unwrap();
    for expected in ["a", "b"] {
        let delivery = database.receive(QueueKind::Events, VISIBILITY).await.unwrap();
        assert_eq!(id(&delivery), expected);
        database.acknowledge(delivery).await.unwrap();
    }
}
