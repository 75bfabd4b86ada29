//! The dashboard's pages show what is true now, and recover from what a person types.

use super::*;

const PULL: &str = "/pulls/acme/shop/1";

#[tokio::test]
async fn a_repository_that_is_added_after_signing_in_is_counted_at_once() {
    let (bot, _pull) = reviewed(&[], &[FINE]).await;
    let visitor = visitor(&bot, MAINTAINER).await;
    assert_eq!(usage(&visitor, "").await["reviews"]["reviewed"], 1);
    let site = bot.github.repo("acme/site", pay(&[]));
    site.grant(MAINTAINER, "read");
    let signed_in_at = bot.now();
    bot.notify(&site.open(pay(&[FINE])), "opened").await;
    bot.wait(MINUTE).await;

    assert!(bot.now() < signed_in_at + 5 * MINUTE);
    assert_eq!(usage(&visitor, "").await["reviews"]["reviewed"], 2);
    for path in ["/", "/reviews", "/api/usage.csv"] {
        assert_contains(&visitor.get(path).await.body, "acme/site");
    }
}

#[tokio::test]
async fn a_post_that_github_refused_is_shown_with_its_error() {
    for (method, path, part) in [
        ("POST", "/reviews", "the review"),
        ("POST", "/issues/*/comments", "the summary comment"),
        ("POST", "/check-runs", "the check"),
        ("PATCH", "/check-runs/*", "the check"),
    ] {
        let (bot, pull) = unreviewed(&[], &[BUG]).await;
        bot.github.on(method, path).always().refuse(403, &format!("Locked {}", fake_token()));
        bot.notify_and_settle(&pull, "opened").await;
        let visitor = visitor(&bot, MAINTAINER).await;
        assert_contains(&visitor.get("/reviews").await.text(), "Posting failed");
        for page in [PULL, &newest(&visitor).await] {
            let page = visitor.get(page).await;
            assert_contains(&page.text(), &format!("GitHub did not accept {part}"));
            // The error of a check that was never created is not recorded.
            assert_eq!(page.body.contains("Locked"), path != "/check-runs", "{path}");
            assert!(!page.body.contains(&fake_token()) && !page.body.contains("data-live"));
        }
    }
}

#[tokio::test]
async fn a_post_that_is_being_retried_is_shown_until_it_works() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.github.on("POST", "/reviews").times(3).fail(503);
    bot.notify_and_wait(&pull, "opened").await;
    let visitor = visitor(&bot, MAINTAINER).await;
    let review = newest(&visitor).await;
    assert_contains(&visitor.get(&review).await.text(), "has not accepted the review yet");
    bot.settle().await;
    let page = visitor.get(&review).await.text();
    assert!(page.contains("Reviewed") && !page.contains("accept"), "{page}");
}

#[tokio::test]
async fn the_page_of_a_verdict_that_waits_for_ci_is_live() {
    let (bot, pull) = unreviewed(&[ALWAYS], &[FINE]).await;
    pull.set_check("test", "in_progress");
    bot.notify_and_wait(&pull, "opened").await;
    let visitor = visitor(&bot, MAINTAINER).await;
    let review = newest(&visitor).await;
    let page = visitor.get(&review).await;
    assert!(page.body.contains("data-live") && page.text().contains("waits for CI to pass"));
    bot.deliver_and_wait(&pull.set_check("test", "success")).await;
    assert!(!visitor.get(&review).await.body.contains("data-live"));
}

/// The story has a review from before the period, drafts in each state, and a draft that is published days later.
#[tokio::test]
async fn each_count_on_the_overview_links_to_a_list_of_that_length() {
    let (bot, old) = reviewed(&[], &[FINE]).await;
    bot.advance_clock(10 * DAY);
    let bot = bot.restart(&[("REVIEW_HOLD", "true")]).await;
    let repo = old.repo();
    bot.notify_and_settle(&repo.pull().author("renovate[bot]").open(pay(&[FINE])), "opened").await;
    let [pushed, closed] = [(); 2].map(|()| repo.open(pay(&[BUG])));
    let mut drafts = Vec::new();
    for pull in [&repo.open(pay(&[FLAW])), &repo.open(pay(&[BUG, FLAW])), &pushed, &closed] {
        bot.advance_clock(SECOND);
        bot.notify_and_settle(pull, "opened").await;
        drafts.push(newest(&visitor(&bot, MAINTAINER).await).await);
    }
    bot.advance_clock(2 * DAY);
    let writer = visitor(&bot, MAINTAINER).await;
    for (draft, decision) in drafts.iter().zip(["publish", "discard"]) {
        writer.post(&format!("{draft}/preview"), &[("decision", decision)]).await;
    }
    push(&bot, &pushed, &[BUG, FLAW]).await;
    closed.close();
    bot.notify_and_settle(&closed, "closed").await;

    for (days, expected) in [
        (30, "1 skipped, 2 reviewed, 1 draft, 1 discarded, 1 replaced, 1 closed"),
        (7, "1 skipped, 1 reviewed, 1 draft, 1 discarded, 1 replaced, 1 closed"),
        (2, "0 skipped, 1 draft"),
    ] {
        let overview = writer.get(&format!("/?days={days}")).await;
        let counts = overview.find(r#"href="/reviews\?[^"]+">([^<]+)"#);
        assert_eq!(counts.join(", "), expected);
        for (link, count) in overview.find(r#"href="(/reviews\?[^"]+)""#).iter().zip(counts) {
            let listed = writer.get(link).await.reviews().len();
            assert!(count.starts_with(&format!("{listed} ")), "{link}: {count}, not {listed}");
        }
    }
}

#[tokio::test]
async fn a_suppression_is_removed_only_after_a_confirmation() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    bot.comment(&pull, MAINTAINER, "/remember Logging may round.").await;
    let visitor = visitor(&bot, MAINTAINER).await;
    let [remove] =
        visitor.get("/findings").await.find(r#"href="(/findings/[^"]+)""#).try_into().unwrap();
    let question = visitor.get(&remove).await;
    assert_contains(&question.text(), "Remove this suppression from acme/shop? Logging may round.");
    assert_contains(&visitor.get("/findings").await.text(), "Logging may round.");

    assert_eq!(visitor.submit(&question, &remove, &[]).await.status, 303);
    assert_contains(&visitor.get("/findings").await.text(), "There are no suppressions.");
    assert!(!bot.comment(&pull, MAINTAINER, "/learnings").await.contains("Logging may round."));
}

#[tokio::test]
async fn an_address_without_a_scheme_finds_its_pull_request() {
    let (bot, pull) = unreviewed(&[], &[FINE]).await;
    let url = pull.url();
    let (_, address) = url.split_once("://").unwrap();
    let found = visitor(&bot, MAINTAINER).await.get(&format!("/pulls?url={address}")).await;
    assert_eq!(found.location(), PULL);
}

#[tokio::test]
async fn a_refused_address_stays_in_its_field() {
    let (bot, _) = shop(&[]).await;
    let visitor = visitor(&bot, MAINTAINER).await;
    for (typed, why) in [
        ("https://git.example/a/b/pull/1", "not the address of a pull request"),
        ("acme/shpo#1", "acme/shpo was not found"),
    ] {
        let page = visitor.get(&format!("/pulls?url={}", typed.replace('#', "%23"))).await;
        assert_eq!(page.find(r#"name="url" value="([^"]*)""#), [typed]);
        assert_contains(&page.text(), why);
    }
}

#[tokio::test]
async fn a_malformed_address_gets_a_page_with_navigation() {
    let (bot, _) = shop(&[]).await;
    let visitor = visitor(&bot, MAINTAINER).await;
    for (path, status, why) in [
        ("/pulls/a/b/abc", 400, "This address is not valid"),
        ("/?days=1&days=2", 400, "This address is not valid"),
        ("/signout", 400, "This address is not valid"),
        ("/?days=x", 400, "must be from 1 to 366"),
        ("/nowhere", 404, "This page does not exist"),
    ] {
        let page = visitor.get(path).await;
        assert_eq!(page.status, status, "{path}");
        assert_contains(&page.text(), why);
        assert_contains(&page.body, r#"<nav aria-label="Sections">"#);
    }
}

#[tokio::test]
async fn the_page_of_a_merged_pull_request_says_what_happened_to_its_last_commit() {
    let (bot, repo) = shop(&[]).await;
    let skipped = repo.pull().author("renovate[bot]").open([("a", "1\n")]);
    let [passed, hurried, unseen] = ["b", "c", "d"].map(|path| repo.open([(path, "1\n")]));
    for pull in [&skipped, &passed] {
        bot.notify_and_settle(pull, "opened").await;
    }
    bot.notify(&hurried, "opened").await;
    for (pull, phrase) in [
        (hurried, "The pull request ended before its review finished."),
        (skipped, "renovate[bot]"),
        (passed, "This commit was reviewed."),
        (unseen, "Nitless has no record of the last commit."),
    ] {
        pull.merge();
        bot.notify_and_settle(&pull, "closed").await;
        let visitor = visitor(&bot, MAINTAINER).await;
        let page = visitor.get(&format!("/pulls/acme/shop/{}", pull.number())).await.text();
        assert_contains(&page, "This pull request is merged");
        assert_contains(&page, phrase);
    }
}

#[tokio::test]
async fn a_period_of_one_day_is_named_in_the_singular() {
    let (bot, _) = shop(&[]).await;
    let visitor = visitor(&bot, MAINTAINER).await;
    for path in ["/?days=1", "/reviews?days=1", "/findings?days=1"] {
        assert_eq!(visitor.get(path).await.find(" selected>([^<]+)"), ["Last day"], "{path}");
    }
}
