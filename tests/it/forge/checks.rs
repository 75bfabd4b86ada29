//! Our check run, and the state of everybody else's.

use nitless_forge::CheckStatus::{Completed, InProgress, Queued};
use nitless_forge::{CheckReport, CheckStatus, Ci, Conclusion, ForgeError, NewCheck};
use nitless_tests::github::Pull;

use super::{Setup, assert_fails};

fn report(status: CheckStatus) -> CheckReport {
    CheckReport { status, title: "Title".into(), summary: "Summary".into(), details: None }
}

fn check(pull: &Pull, external_id: &str, status: CheckStatus) -> NewCheck {
    let (name, external_id) = ("Nitless".into(), external_id.into());
    NewCheck { name, commit: pull.head(), external_id, report: report(status) }
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

#[tokio::test]
async fn a_check_is_found_by_its_external_id_despite_a_newer_one() {
    let (setup, pull) = Setup::with_pull(&[]);
    let (forge, head) = (&setup.forge, pull.head());
    assert_eq!(forge.find_check(&head, Some("first")).await, Ok(None));
    let first = forge.create_check(&check(&pull, "first", InProgress)).await.unwrap();
    forge.create_check(&check(&pull, "second", Queued)).await.unwrap();
    assert_eq!(forge.find_check(&head, Some("first")).await, Ok(Some(first)));

    let done = Completed(Conclusion::ActionRequired);
    forge.update_check(first.id, &pull.head(), &report(done)).await.unwrap();
    assert_eq!(forge.find_check(&head, Some("first")).await.unwrap().unwrap().status, done);
    let run = pull.checks().remove(0);
    assert_eq!(
        (run.conclusion.as_deref(), &*run.title, &*run.summary),
        (Some("action_required"), "Title", "Summary")
    );
}

#[tokio::test]
async fn another_apps_check_is_never_ours_whatever_it_is_called() {
    let (setup, pull) = Setup::with_pull(&[("GITHUB_BOT_LOGINS", "github-actions[bot]")]);
    let job = setup.forge_with(&setup.github.job_token(), &[]);
    job.create_check(&check(&pull, "key", InProgress)).await.unwrap();
    assert_eq!(setup.forge.find_check(&pull.head(), Some("key")).await, Ok(None));
    assert_eq!(
        setup.forge.ci(&pull.head(), "main", "Nitless").await,
        Ok(Ci::Pending(names(&["Nitless"])))
    );
}

#[tokio::test]
async fn our_limit_on_a_summary_matches_githubs() {
    let (setup, pull) = Setup::with_pull(&[]);
    let mut new = check(&pull, "key", Queued);
    new.report.summary = "x".repeat(CheckReport::MAX_SUMMARY_BYTES);
    setup.forge.create_check(&new).await.unwrap();
    new.report.summary.replace_range(..1, "é");
    assert_fails!(setup.forge.create_check(&new).await, ForgeError::Refused { .. });
}

#[tokio::test]
async fn ci_covers_every_check_or_status_except_our_own() {
    let (setup, pull) = Setup::with_pull(&[]);
    let head = pull.head();
    let ci = async || setup.forge.ci(&head, "main", "Nitless").await.unwrap();
    setup.forge.create_check(&check(&pull, "key", InProgress)).await.unwrap();
    assert_eq!(ci().await, Ci::None);

    pull.set_check("build", "queued");
    setup.repo.set_status(&head, "deploy", "pending");
    assert_eq!(ci().await, Ci::Pending(names(&["build", "deploy"])));
    setup.repo.set_status(&head, "deploy", "error");
    assert_eq!(ci().await, Ci::Failing(names(&["deploy"])));
    setup.repo.set_status(&head, "deploy", "success");
    for conclusion in ["failure", "timed_out", "cancelled", "action_required"] {
        pull.set_check("build", conclusion);
        assert_eq!(ci().await, Ci::Failing(names(&["build"])), "{conclusion}");
    }
    for conclusion in ["success", "neutral", "skipped"] {
        pull.set_check("build", conclusion);
        assert_eq!(ci().await, Ci::Green, "{conclusion}");
    }
}

#[tokio::test]
async fn a_newer_run_of_the_same_name_hides_only_a_cancelled_run() {
    let (setup, pull) = Setup::with_pull(&[]);
    for (name, first) in [("restarted", "cancelled"), ("test", "failure")] {
        setup.repo.add_check(&pull.head(), name, first);
        setup.repo.add_check(&pull.head(), name, "success");
    }
    assert_eq!(
        setup.forge.ci(&pull.head(), "main", "Nitless").await,
        Ok(Ci::Failing(names(&["test"])))
    );
}

#[tokio::test]
async fn a_failure_on_a_later_page_counts() {
    let (setup, pull) = Setup::with_pull(&[]);
    let head = pull.head();
    setup.repo.set_check(&head, "oldest", "failure");
    for n in 0..100 {
        setup.repo.set_check(&head, &format!("job {n}"), "success");
        setup.repo.set_status(&head, &format!("status {n}"), "success");
    }
    setup.repo.set_status(&head, "newest", "failure");
    assert_eq!(
        setup.forge.ci(&head, "main", "Nitless").await,
        Ok(Ci::Failing(names(&["newest", "oldest"])))
    );
}

#[tokio::test]
async fn ci_that_is_partly_unreadable_is_an_error() {
    let (setup, pull) = Setup::with_pull(&[]);
    pull.set_check("build", "success");
    setup.github.revoke("statuses");
    assert_fails!(setup.forge.ci(&pull.head(), "main", "Nitless").await, ForgeError::Forbidden(_));
}
