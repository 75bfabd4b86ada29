//! Posting reviews and comments, and finding our own again.

use std::time::{Duration, Instant};

use nitless_core::change::Side::{New, Old};
use nitless_forge::ReviewEvent::{Approve, Comment, RequestChanges};
use nitless_forge::{ForgeError, MAX_BODY_CHARS, NewReview, Refusal, ReviewState};
use nitless_tests::github::BOT;

use super::{Setup, assert_fails, inline, numbered, review};

#[tokio::test]
async fn a_review_can_comment_on_a_line_a_range_or_a_deleted_line() {
    let (setup, pull) = Setup::with_pull(&[]);
    let comments =
        [inline("pay.rs", New, 5, 5), inline("pay.rs", New, 22, 28), inline("pay.rs", Old, 25, 25)];
    let new = review(&pull, RequestChanges, &comments);
    let posted = setup.forge.create_review(pull.number(), &new).await.unwrap();

    assert_eq!((posted.state, &posted.commit), (ReviewState::ChangesRequested, &Some(pull.head())));
    let stored = pull.inline_comments();
    assert_eq!(
        stored.iter().map(|c| (&*c.side, c.start_line, c.line, &*c.code)).collect::<Vec<_>>(),
        [
            ("RIGHT", None, 5, "five"),
            ("RIGHT", Some(22), 28, "line 28"),
            ("LEFT", None, 25, "line 25")
        ]
    );
    let read_back = setup.forge.own_inline_comments(pull.number()).await.unwrap();
    assert_eq!((read_back[0].id.0, read_back[0].review), (stored[0].id, Some(posted.id)));
    assert_eq!(setup.forge.own_reviews(pull.number()).await, Ok(vec![posted]));
}

#[tokio::test]
async fn one_bad_anchor_rejects_the_whole_review() {
    let (setup, pull) = Setup::with_pull(&[]);
    pull.push([("long.rs", numbered(20_001).as_str()), ("new.rs", "1\n")]);
    for bad in [
        inline("pay.rs", New, 9, 9),
        inline("pay.rs", New, 1, 2),
        inline("pay.rs", New, 5, 25),
        inline("new.rs", Old, 1, 1),
        inline("long.rs", New, 1, 1),
        inline("unknown.rs", New, 1, 1),
    ] {
        let new = review(&pull, Comment, &[inline("pay.rs", New, 5, 5), bad]);
        let posted = setup.forge.create_review(pull.number(), &new).await;
        assert_fails!(posted, ForgeError::Refused { why: Refusal::BadAnchor, .. });
    }
    assert_eq!(pull.reviews(), []);
}

#[tokio::test]
async fn a_review_stays_on_its_commit_after_a_push() {
    let (setup, pull) = Setup::with_pull(&[]);
    let new = review(&pull, Comment, &[inline("pay.rs", New, 5, 5)]);
    pull.push([("pay.rs", "rewritten\n")]);
    setup.forge.create_review(pull.number(), &new).await.unwrap();
    assert_eq!(pull.reviews()[0].commit, new.commit);
    assert_eq!(setup.forge.own_inline_comments(pull.number()).await.unwrap()[0].line, None);
}

#[tokio::test]
async fn a_pending_review_blocks_posting_until_it_is_deleted() {
    let (setup, pull) = Setup::with_pull(&[]);
    let (forge, number, new) = (&setup.forge, pull.number(), review(&pull, Comment, &[]));
    pull.review(BOT, "PENDING", "Left over");
    let blocked = forge.create_review(number, &new).await;
    assert_fails!(blocked, ForgeError::Refused { why: Refusal::PendingReview, .. });

    let pending = forge.own_reviews(number).await.unwrap().remove(0);
    assert_eq!(pending.state, ReviewState::Pending);
    setup.github.on("DELETE", "/reviews/*").store_then_fail(502);
    forge.delete_pending_review(number, pending.id).await.unwrap();
    let posted = forge.create_review(number, &new).await.unwrap();
    assert_fails!(forge.delete_pending_review(number, posted.id).await, ForgeError::Refused { .. });
    assert_eq!(pull.reviews().len(), 1);
}

#[tokio::test]
async fn our_own_pull_request_takes_comments_but_no_verdict() {
    let setup = Setup::new([("a.rs", "")]);
    let pull = setup.repo.pull().author(BOT).open([("a.rs", "1\n")]);
    let post =
        async |event| setup.forge.create_review(pull.number(), &review(&pull, event, &[])).await;
    assert_fails!(post(Approve).await, ForgeError::Refused { why: Refusal::OwnPullRequest, .. });
    assert_fails!(
        post(RequestChanges).await,
        ForgeError::Refused { why: Refusal::OwnPullRequest, .. }
    );
    assert_eq!(post(Comment).await.unwrap().state, ReviewState::Commented);
}

/// Also checks that a review can be edited.
#[tokio::test]
async fn only_a_review_with_a_verdict_can_be_dismissed() {
    let (setup, pull) = Setup::with_pull(&[]);
    let (forge, number) = (&setup.forge, pull.number());
    let approval = forge.create_review(number, &review(&pull, Approve, &[])).await.unwrap();
    let comment = forge.create_review(number, &review(&pull, Comment, &[])).await.unwrap();

    forge.edit_review(number, approval.id, "Outdated.").await.unwrap();
    setup.github.on("PUT", "/dismissals").store_then_fail(502);
    forge.dismiss_review(number, approval.id, "New commits").await.unwrap();
    let stored = pull.reviews().remove(0);
    assert_eq!(
        (stored.state, &*stored.body, stored.dismissal.as_deref()),
        ("DISMISSED", "Outdated.", Some("New commits"))
    );
    assert_fails!(
        forge.dismiss_review(number, comment.id, "New commits").await,
        ForgeError::Refused { message, .. } if message.contains("Can not dismiss a commented")
    );
}

#[tokio::test]
async fn our_limit_on_a_body_matches_githubs() {
    let (setup, pull) = Setup::with_pull(&[]);
    let longest = "é".repeat(MAX_BODY_CHARS);
    setup.forge.create_comment(pull.number(), &longest).await.unwrap();
    let too_long = NewReview { body: longest + "!", ..review(&pull, Comment, &[]) };
    for refused in [
        setup.forge.create_comment(pull.number(), &too_long.body).await.map(drop),
        setup.forge.create_review(pull.number(), &too_long).await.map(drop),
    ] {
        assert_fails!(
            refused,
            ForgeError::Refused { why: Refusal::Other, message } if message.contains("too long")
        );
    }
}

#[tokio::test]
async fn our_comment_is_found_by_its_author_on_any_page() {
    let (setup, pull) = Setup::with_pull(&[]);
    let marked = "<!-- nitless --> Summary";
    for login in ["nitless", "other[bot]", "leaver"].repeat(40) {
        pull.comment(login, marked);
        pull.review(login, "APPROVED", marked);
    }
    pull.delete_user("leaver");
    let created = setup.forge.create_comment(pull.number(), marked).await.unwrap();
    let edited = setup.forge.edit_comment(created.id, "Edited").await.unwrap();

    assert_eq!((edited.id, &*edited.body), (created.id, "Edited"));
    assert_eq!(setup.forge.own_comments(pull.number()).await, Ok(vec![edited]));
    assert_eq!(setup.forge.own_reviews(pull.number()).await, Ok(vec![]));
    pull.delete_comment(created.id.0);
    assert_fails!(setup.forge.edit_comment(created.id, "Again").await, ForgeError::NotFound(_));
}

#[tokio::test]
async fn bot_logins_count_as_ours_beside_the_apps_own() {
    let (setup, pull) = Setup::with_pull(&[("GITHUB_BOT_LOGINS", "a[bot], Former[bot]")]);
    for login in ["former[bot]", "author", BOT] {
        pull.comment(login, login);
    }
    let ours = setup.forge.own_comments(pull.number()).await.unwrap();
    assert_eq!(ours.iter().map(|c| &c.body).collect::<Vec<_>>(), ["former[bot]", BOT]);
}

#[tokio::test]
async fn concurrent_writes_keep_the_minimum_interval() {
    let (setup, pull) = Setup::with_pull(&[("GITHUB_WRITE_MIN_INTERVAL", "1200ms")]);
    let start = Instant::now();
    let write = || setup.forge.create_comment(pull.number(), "Hello");
    tokio::try_join!(write(), write(), write()).unwrap();
    // A lower bound, which a busy machine cannot break.
    assert!(start.elapsed() >= Duration::from_millis(2400));
}
