//! What every [`Store`] must do. Each case is given an empty one.

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use nitless_store::Condition::{self, Absent, Any};
use nitless_store::{
    Action, Content, Item, Key, MAX_ACTIONS, MAX_BODY_BYTES, Revision, Store, StoreError,
};

pub(super) fn key(sort: &str) -> Key {
    Key::new("p", sort)
}

pub(super) fn put(sort: &str, body: &str, condition: Condition) -> Action {
    Action::put(key(sort), Content::new(body), condition)
}

fn timed(sort: &str, due_at: Option<Timestamp>, expires_at: Option<Timestamp>) -> Action {
    Action::put(key(sort), Content { body: String::new(), due_at, expires_at }, Any)
}

fn at(revision: &Revision) -> Condition {
    Condition::Revision(revision.clone())
}

#[expect(clippy::unnecessary_wraps, reason = "it fills optional fields")]
fn time(text: &str) -> Option<Timestamp> {
    Some(text.parse().expect("a valid time"))
}

async fn write(store: &dyn Store, actions: impl IntoIterator<Item = Action>) -> Revision {
    store.write(actions.into_iter().collect()).await.expect("the write succeeds")
}

async fn get(store: &dyn Store, sort: &str) -> Option<Item> {
    store.get(&key(sort)).await.expect("the read succeeds")
}

async fn body(store: &dyn Store, sort: &str) -> Option<String> {
    get(store, sort).await.map(|item| item.content.body)
}

/// Makes a write, and returns the sort key of the item whose condition failed, if any did.
async fn conflict(store: &dyn Store, actions: impl IntoIterator<Item = Action>) -> Option<String> {
    match store.write(actions.into_iter().collect()).await {
        Ok(_) => None,
        Err(StoreError::Conflict(key)) => Some(key.sort),
        Err(error) => panic!("the write failed: {error:?}"),
    }
}

fn sorts(items: Result<Vec<Item>, StoreError>) -> Vec<String> {
    items.expect("the items are listed").into_iter().map(|item| item.key.sort).collect()
}

pub(super) async fn an_item_reads_back_as_it_was_put(store: &dyn Store) {
    assert_eq!(get(store, "a").await, None);
    let content = Content {
        body: "é \0 '\"; 🦀\r\n".into(),
        due_at: time("2200-01-01T00:00:00.123456Z"),
        expires_at: time("2200-01-02T00:00:00.999Z"),
    };
    let revision = write(store, [Action::put(key("a"), content.clone(), Any)]).await;
    let content = Content {
        due_at: time("2200-01-01T00:00:00.123Z"),
        expires_at: time("2200-01-02T00:00:00Z"),
        ..content
    };
    assert_eq!(get(store, "a").await, Some(Item { key: key("a"), revision, content }));

    let revision = write(store, [put("a", "", Any)]).await;
    let replaced = Item { key: key("a"), revision, content: Content::new("") };
    assert_eq!(get(store, "a").await, Some(replaced));
}

pub(super) async fn a_write_with_a_stale_condition_is_refused(store: &dyn Store) {
    let first = write(store, [put("a", "1", Absent)]).await;
    let second = write(store, [put("a", "2", at(&first))]).await;
    for stale in [Absent, at(&first)] {
        assert!(conflict(store, [put("a", "3", stale.clone())]).await.is_some());
        assert!(conflict(store, [Action::delete(key("a"), stale)]).await.is_some());
    }
    assert_eq!(body(store, "a").await.as_deref(), Some("2"));

    for condition in [at(&second), Absent, Any] {
        write(store, [Action::delete(key("a"), condition)]).await;
        assert_eq!(get(store, "a").await, None);
    }
    assert!(conflict(store, [put("a", "4", at(&second))]).await.is_some());

    // An item that is put again is not the one that was read before it was deleted.
    write(store, [put("a", "1", Absent)]).await;
    assert!(conflict(store, [put("a", "5", at(&first))]).await.is_some());
}

pub(super) async fn a_failed_condition_undoes_the_whole_write(store: &dyn Store) {
    let revision = write(store, [put("old", "", Any), put("taken", "", Any)]).await;
    let actions = |condition| {
        [put("new", "", Absent), Action::delete(key("old"), Any), put("taken", "", condition)]
    };
    assert_eq!(conflict(store, actions(Absent)).await.as_deref(), Some("taken"));
    assert_eq!(sorts(store.query("p", "").await), ["old", "taken"]);
    write(store, actions(at(&revision))).await;
    assert_eq!(sorts(store.query("p", "").await), ["new", "taken"]);
}

pub(super) async fn an_expired_item_is_absent_to_everything(store: &dyn Store) {
    let now = Timestamp::now();
    let [past, future] = [-1, 1].map(|hours| Some(now + SignedDuration::from_hours(hours)));
    let revision =
        write(store, [timed("gone", past, past), timed("live", Some(now), future)]).await;

    assert_eq!(get(store, "gone").await, None);
    assert_eq!(sorts(store.query("p", "").await), ["live"]);
    assert_eq!(sorts(store.due(now, 1).await), ["live"]);
    assert!(conflict(store, [put("gone", "", at(&revision))]).await.is_some());
    assert!(conflict(store, [put("live", "", Absent)]).await.is_some());
    write(store, [put("gone", "back", Absent), put("live", "", at(&revision))]).await;
    assert_eq!(body(store, "gone").await.as_deref(), Some("back"));
}

/// Also checks that items are sorted by the bytes of their keys.
pub(super) async fn a_query_takes_its_prefix_literally(store: &dyn Store) {
    let in_order = ["A1", "a", "a%", "a10", "a2", "a_", "aé", "a\u{ffff}", "a\u{10ffff}z", "b"];
    write(store, in_order.iter().rev().map(|sort| put(sort, "", Any))).await;
    write(store, [Action::put(Key::new("p2", "a"), Content::new(""), Any)]).await;

    assert_eq!(sorts(store.query("p", "").await), in_order);
    assert_eq!(sorts(store.query("p", "a").await), in_order[1..9]);
    assert_eq!(sorts(store.query("p", "a%").await), ["a%"]);
    assert_eq!(sorts(store.query("p", "a_").await), ["a_"]);
    assert!(sorts(store.query("other", "").await).is_empty());
}

pub(super) async fn a_query_reads_every_page(store: &dyn Store) {
    // DynamoDB's pages hold 1 MB.
    let names = ["1", "2", "3", "4", "5", "6", "7"];
    write(store, names.map(|sort| put(sort, &"x".repeat(MAX_BODY_BYTES), Any))).await;
    assert_eq!(sorts(store.query("p", "").await), names);
}

pub(super) async fn a_range_gives_live_items_from_any_start(store: &dyn Store) {
    let live = ["a#9", "b#1", "b#3", "b#4", "b#é", "c#0"].map(|sort| timed(sort, None, None));
    let gone = ["b#2", "b#21", "b#22"].map(|sort| timed(sort, None, Some(Timestamp::UNIX_EPOCH)));
    write(store, live.into_iter().chain(gone)).await;
    let partition = get(store, "b#1").await.expect("it was put").key.partition;
    for (prefix, from, limit, expected) in [
        ("b#", "", 2, &["b#1", "b#3"][..]),
        ("b#", "2", 1, &["b#3"]),
        ("b#", "3", 9, &["b#3", "b#4", "b#é"]),
        ("", "b#é", 9, &["b#é", "c#0"]),
        ("b#", "", 0, &[]),
    ] {
        assert_eq!(sorts(store.range(&partition, prefix, from, limit).await), expected);
    }
}

pub(super) async fn due_items_come_longest_overdue_first(store: &dyn Store) {
    let now = time("2030-01-01T00:00:00Z");
    let items = [
        timed("a: just due", now, None),
        timed("b: overdue", time("2001-01-01T00:00:00Z"), None),
        timed("c: not yet", time("2030-01-01T00:00:00.001Z"), None),
        timed("d: never", None, None),
    ];
    write(store, items).await;
    let now = now.expect("a time");
    assert_eq!(sorts(store.due(now, usize::MAX).await), ["b: overdue", "a: just due"]);
    assert_eq!(sorts(store.due(now, 1).await), ["b: overdue"]);
    assert!(sorts(store.due(now, 0).await).is_empty());

    write(store, [timed("b: overdue", None, None)]).await;
    assert_eq!(store.due(now, 9).await.ok(), get(store, "a: just due").await.map(|it| vec![it]));
}

pub(super) async fn every_store_has_the_same_limits(store: &dyn Store) {
    let many = |count: usize, bytes: usize| -> Vec<_> {
        (0..count).map(|n| put(&n.to_string(), &"x".repeat(bytes), Any)).collect()
    };
    let keyed = |partition: usize, sort: usize, bytes: usize| {
        let key = Key::new("p".repeat(partition), "s".repeat(sort));
        vec![Action::put(key, Content::new("x".repeat(bytes)), Any)]
    };
    let refused = [
        (many(1, MAX_BODY_BYTES + 1), "p/0 has 393217 bytes, and the limit is 393216"),
        (many(MAX_ACTIONS + 1, 0), "a write has 101 actions, and the limit is 100"),
        (many(10, 390_000), "a write has 3900020 bytes, and the limit is 3900000"),
        ([many(1, 0), vec![Action::delete(key("0"), Any)]].concat(), "two actions on p/0"),
        (keyed(0, 1, 0), "a partition key is empty"),
        (keyed(1, 0, 0), "a sort key is empty"),
        (keyed(2049, 1, 0), "a partition key has 2049 bytes, and the limit is 2048"),
        (keyed(1, 1025, 0), "a sort key has 1025 bytes, and the limit is 1024"),
    ];
    for (actions, expected) in refused {
        let result = store.write(actions).await;
        assert!(
            matches!(&result, Err(StoreError::Refused(why)) if why.ends_with(expected)),
            "{result:?}"
        );
    }
    assert!(matches!(store.get(&key("")).await, Err(StoreError::Refused(_))));
    assert!(matches!(store.query("", "").await, Err(StoreError::Refused(_))));
    assert!(sorts(store.query("p", "").await).is_empty());

    for largest in [keyed(2048, 1024, MAX_BODY_BYTES), many(MAX_ACTIONS, 38_997), Vec::new()] {
        write(store, largest).await;
    }
}

pub(super) async fn exactly_one_of_several_racing_writers_wins(store: &dyn Store) {
    for _ in 0..10 {
        let read = Condition::unchanged(get(store, "lease").await.map(|item| item.revision));
        let racers = ["0", "1", "2", "3", "4", "5"];
        let race =
            racers.map(|me| conflict(store, [put("log", me, Any), put("lease", me, read.clone())]));
        let losses = join_all(race).await;
        let winners: Vec<_> =
            racers.iter().zip(losses).filter(|(_, conflict)| conflict.is_none()).collect();
        let [(&winner, _)] = winners[..] else { panic!("the winners are {winners:?}") };
        for sort in ["lease", "log"] {
            assert_eq!(body(store, sort).await.as_deref(), Some(winner));
        }
    }
}

pub(super) async fn racing_increments_are_never_lost(store: &dyn Store) {
    write(store, [put("tally", "", Absent)]).await;
    let increment = || async {
        loop {
            let Item { revision, content, .. } = get(store, "tally").await.expect("the tally");
            if conflict(store, [put("tally", &(content.body + "|"), at(&revision))]).await.is_none()
            {
                break;
            }
        }
    };
    join_all((0..12).map(|_| increment())).await;
    assert_eq!(body(store, "tally").await, Some("|".repeat(12)));
}
