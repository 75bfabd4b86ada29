//! What a repository sets for itself, and what its operator locks.

use nitless_tests::github::Files;
use nitless_tests::scenario::{posts, summary};

use super::{
    ALWAYS, BUG, FILE, FINE, FLAW, MAINTAINER, MINUTE, assert_contains, call_counts, conclusion,
    configured, pay, push, shop,
};

const SKIPPED: &str = "check skipped";
const CLEAN: &str = "summary, check success";
const BLOCKED: &str = "CHANGES_REQUESTED+1, summary, check failure";
const ADVISED: &str = "COMMENTED+1, summary, check neutral";
const SKIPS_TITLES: &str = "triggers: {ignored-titles: ['[skip review]', release]}";

#[tokio::test]
async fn a_repositorys_triggers_replace_the_operators_unless_they_are_locked() {
    for (settings, triggers, expected) in [
        (&[][..], "when: request", SKIPPED),
        (&[], "ignored-authors: author", SKIPPED),
        (&[], "required-labels: [ready]", SKIPPED),
        (&[], "excluded-labels: no-review, wip", SKIPPED),
        (&[], "base-branches: ['release/*']", SKIPPED),
        (&[], "ignored-base-branches: ['m*']", SKIPPED),
        (&[("REVIEW_TRIGGER", "request")], "when: push", CLEAN),
        (&[("REVIEW_TRIGGER", "request"), ("REVIEW_LOCKED", "triggers")], "when: push", SKIPPED),
        (&[("REVIEW_REPO_CONFIG_ENABLED", "false")], "when: request", CLEAN),
    ] {
        let (bot, pull) = configured(settings, &format!("triggers:\n  {triggers}"), &[FINE]).await;
        pull.set_labels(&["WIP"]);
        bot.notify_and_settle(&pull, "opened").await;
        assert_eq!(posts(&pull), expected, "{triggers}");
    }
}

#[tokio::test]
async fn a_change_cannot_override_its_owners_default_triggers() {
    let (bot, repo) = shop(&[("WEBHOOK_SKIP_DRAFTS", "false")]).await;
    bot.github.repo("acme/.github", [(FILE, "triggers: {skip-drafts: true}")]);
    let pull = repo.pull().draft().open(pay(&[FINE]).write(FILE, "triggers: {skip-drafts: false}"));
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), SKIPPED);
}

#[tokio::test]
async fn an_edit_to_a_linked_repository_file_applies_at_once() {
    let (bot, repo) = shop(&[]).await;
    repo.commit(Files::default().link(FILE, "../review.yml"));
    for (when, expected) in [("push", CLEAN), ("request", SKIPPED), ("push", CLEAN)] {
        repo.commit([("review.yml", &*format!("triggers: {{when: {when}}}"))]);
        let pull = repo.open(pay(&[FINE]));
        bot.notify_and_settle(&pull, "opened").await;
        assert_eq!(posts(&pull), expected, "{when}");
    }
}

#[tokio::test]
async fn nothing_is_reviewed_until_the_policy_has_been_read() {
    let (bot, pull) = configured(&[], "triggers: {when: request}", &[FINE]).await;
    bot.github.on("POST", "/graphql").always().fail(502);
    bot.notify(&pull, "opened").await;
    bot.wait(MINUTE).await;
    bot.github.clear_faults();
    bot.settle().await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (SKIPPED, (0, 0)));
}

#[tokio::test]
async fn a_repository_sets_its_ci_gating_unless_that_is_locked() {
    for (locked, expected) in
        [("", "APPROVED, summary, check success"), ("ci-gating", "summary, check neutral")]
    {
        let (bot, pull) =
            configured(&[ALWAYS, ("REVIEW_LOCKED", locked)], "review: {ci-gating: off}", &[FINE])
                .await;
        pull.set_check("test", "failure");
        bot.notify_and_wait(&pull, "opened").await;
        assert_eq!(posts(&pull), expected);
    }
}

/// What is posted for a pull request that adds these lines, under these settings and this repository file.
async fn posts_under(settings: &[(&str, &str)], file: &str, lines: &[&str]) -> String {
    let (bot, pull) = configured(settings, file, lines).await;
    bot.notify_and_settle(&pull, "opened").await;
    posts(&pull)
}

#[tokio::test]
async fn a_repositorys_event_replaces_the_operators() {
    for (operators, own, expected) in [
        ("verdict", "comment", ADVISED),
        ("verdict", "shadow", ""),
        ("comment", "verdict", BLOCKED),
    ] {
        let file = format!("review: {{event: {own}}}");
        assert_eq!(posts_under(&[("REVIEW_EVENT", operators)], &file, &[BUG]).await, expected);
    }
}

#[tokio::test]
async fn a_repository_cannot_end_the_operators_shadow_mode() {
    let settings = [("REVIEW_EVENT", "shadow")];
    assert_eq!(posts_under(&settings, "review: {event: verdict}", &[BUG]).await, "");
}

#[tokio::test]
async fn a_repository_in_shadow_mode_gets_no_reply_to_a_command() {
    for is_closed in [false, true] {
        let (bot, pull) = configured(&[], "review: {event: shadow}", &[BUG]).await;
        if is_closed {
            pull.close();
        }
        bot.comment(&pull, MAINTAINER, "/help").await;
        assert_eq!(pull.comments().len(), 1, "{:?}", pull.comments());
    }
}

#[tokio::test]
async fn a_repository_that_changes_to_advice_loses_its_block_at_the_next_push() {
    let (bot, pull) = configured(&[], "", &[BUG]).await;
    bot.notify_and_settle(&pull, "opened").await;
    pull.repo().commit([(FILE, "review: {event: comment}")]);
    push(&bot, &pull, &[BUG, "audit();"]).await;
    assert_eq!((pull.reviews()[0].state, conclusion(&pull).as_str()), ("DISMISSED", "neutral"));
}

#[tokio::test]
async fn a_repositorys_thresholds_replace_the_operators() {
    for (settings, review, expected, is_listed) in [
        (&[][..], "min-risk: high", CLEAN, false),
        (&[], "inline-min-risk: high", CLEAN, true),
        (&[("REVIEW_MIN_RISK", "high")], "min-risk: low", ADVISED, true),
        (&[("REVIEW_INLINE_MIN_RISK", "high")], "inline-min-risk: low", ADVISED, true),
    ] {
        let (bot, pull) = configured(settings, &format!("review: {{{review}}}"), &[FLAW]).await;
        bot.notify_and_settle(&pull, "opened").await;
        let has_title = summary(&pull).contains("The logged total wraps");
        assert_eq!((posts(&pull).as_str(), has_title), (expected, is_listed), "{review}");
    }
}

#[tokio::test]
async fn findings_beyond_a_repositorys_cap_on_comments_go_in_the_summary() {
    let (bot, pull) = configured(&[], "review: {max-comments: 1}", &[BUG, FLAW]).await;
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), BLOCKED);
    assert_contains(&summary(&pull), "Over 255 it wraps.");
}

#[tokio::test]
async fn a_locked_key_of_the_review_section_has_no_effect() {
    for (lock, review) in [
        ("event", "event: shadow"),
        ("min-risk", "min-risk: critical"),
        ("inline-min-risk", "inline-min-risk: critical"),
        ("max-comments", "max-comments: 1"),
        ("strictness", "path-strictness: [{path: src/, strictness: lenient}]"),
    ] {
        let file = format!("review: {{{review}}}");
        let posts = posts_under(&[("REVIEW_LOCKED", lock)], &file, &[BUG, FLAW]).await;
        assert_eq!(posts, "CHANGES_REQUESTED+2, summary, check failure", "{lock}");
    }
}

#[tokio::test]
async fn a_locked_strictness_cannot_be_avoided_with_other_keys() {
    let file = "review: {event: comment, min-risk: critical, inline-min-risk: critical}";
    assert_eq!(posts_under(&[("REVIEW_LOCKED", "strictness")], file, &[BUG]).await, BLOCKED);
}

#[tokio::test]
async fn a_pull_request_with_an_ignored_title_is_reviewed_once_the_title_changes() {
    let (bot, pull) = configured(&[], SKIPS_TITLES, &[BUG]).await;
    pull.set_title("Add the fee [Skip Review]");
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (SKIPPED, (0, 0)));
    assert_contains(&pull.checks()[0].summary, "`[skip review]` in the title");

    pull.set_title("Add the fee to released orders");
    // Any event that makes control read the pull request again will do.
    bot.notify_and_settle(&pull, "edited").await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check skipped, check failure");
}

#[tokio::test]
async fn an_ignored_title_does_not_clear_a_blocker() {
    let (bot, pull) = configured(&[], SKIPS_TITLES, &[BUG]).await;
    bot.notify_and_settle(&pull, "opened").await;
    pull.set_title("Release 2");
    bot.notify_and_settle(&pull, "edited").await;
    assert_eq!(posts(&pull), BLOCKED);

    push(&bot, &pull, &[BUG, "audit();"]).await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (BLOCKED, (1, 1)));
}

#[tokio::test]
async fn a_lock_on_the_triggers_covers_ignored_titles() {
    let (bot, pull) = configured(&[("REVIEW_LOCKED", "triggers")], SKIPS_TITLES, &[BUG]).await;
    pull.set_title("Release 2");
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), BLOCKED);
}
