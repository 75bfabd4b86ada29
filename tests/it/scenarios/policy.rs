//! What a repository sets for itself, and what its operator locks.

use nitless_tests::github::Files;
use nitless_tests::scenario::{posts, summary};

use super::{ALWAYS, BUG, FILE, FINE, MINUTE, assert_contains, call_counts, configured, pay, shop};

const SKIPPED: &str = "check skipped";
const CLEAN: &str = "summary, check success";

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
    let (bot, repo) = shop(&[]).await;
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

#[tokio::test]
async fn the_summary_names_a_lock_that_overrules_the_repository() {
    let file = "review: {path-strictness: [{path: src/, strictness: lenient}]}";
    let (bot, pull) = configured(&[("REVIEW_LOCKED", "strictness")], file, &[BUG]).await;
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
    assert_contains(&summary(&pull), "The operator has locked `strictness`");
}
