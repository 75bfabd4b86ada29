//! When a step is green without a review: only where the operator or the repository chose that.

use super::publishing::{publish, review};
use super::*;

const FILE: &str = ".github/nitless.yml";

fn runner_with(shop: &Shop, name: &'static str, value: &str) -> Runner {
    let mut runner = Runner::of(shop);
    runner.env.push((name, value.into()));
    runner
}

#[track_caller]
fn assert_skipped(shop: &Shop, job: &JobResult, why: &str) {
    assert_job(job, "green declined 0");
    assert!(job.summary.contains(why), "{}", job.summary);
    assert_eq!((shop.call_counts(), shop.pull.comments().len()), ([0, 0], 0));
}

#[test]
fn a_run_that_is_declined_for_its_size_is_red() {
    let shop = Shop::open();
    let runner = runner_with(&shop, "REVIEW_MAX_CHANGED_LINES", "1");
    assert_job(&runner.run(&[("fail-on", "never")]), "red declined 0");
}

#[test]
fn a_run_that_is_declined_while_a_blocker_is_open_is_red() {
    let shop = Shop::open();
    Runner::of(&shop).run(&[]);
    shop.pull.push([("more.py", "a()\nb()\nc()\n")]);
    assert_job(&runner_with(&shop, "REVIEW_MAX_CHANGED_LINES", "2").run(&[]), "red declined 1");
}

#[test]
fn a_change_with_nothing_to_read_is_green() {
    let shop = Shop::open();
    shop.pull.force_push([("Cargo.lock", "version = 4\n")]);
    assert_job(&Runner::of(&shop).run(&[]), "green declined 0");
}

#[test]
fn the_operators_pause_stops_the_review_in_a_dry_run_too() {
    let shop = Shop::open();
    let runner = runner_with(&shop, "REVIEW_PAUSED", "true");
    for dry_run in ["false", "true"] {
        assert_skipped(&shop, &runner.run(&[("dry-run", dry_run)]), "REVIEW_PAUSED");
    }
}

#[test]
fn the_operators_pause_stops_a_report_from_being_published() {
    let shop = Shop::open();
    let runner = runner_with(&shop, "REVIEW_PAUSED", "true");
    let file = runner.home.path().join("report.json");
    fs::write(&file, review(&shop).to_string()).unwrap();
    assert_job(&runner.run(&[("publish", file.to_str().unwrap())]), "green declined 0");
    assert_eq!((states(&shop).len(), shop.pull.comments().len()), (0, 0));
}

#[test]
fn the_setting_that_holds_reviews_is_refused() {
    let shop = Shop::open();
    let job = runner_with(&shop, "REVIEW_HOLD", "true").run(&[]);
    assert!(job.outline() == "red setup" && job.log.contains("REVIEW_HOLD"), "{job:#?}");
    assert_eq!((shop.call_counts(), shop.pull.comments().len()), ([0, 0], 0));
}

#[test]
fn each_of_the_repositorys_triggers_is_honoured() {
    for (trigger, why) in [
        ("skip-drafts: true", "draft"),
        ("excluded-labels: [wip]", "excluded label"),
        ("required-labels: [ready]", "a label is required"),
        ("ignored-base-branches: [main]", "base branch"),
        ("ignored-authors: [author]", "author"),
        ("ignored-titles: [release]", "change the title"),
        ("when: request", "ai-review"),
    ] {
        let shop = Shop::open();
        shop.pull.set_title("Release 2");
        shop.pull.repo().commit([(FILE, &*format!("triggers: {{{trigger}}}\n"))]);
        shop.pull.set_draft(true);
        shop.pull.set_labels(&["wip"]);
        assert_skipped(&shop, &runner_with(&shop, "WEBHOOK_SKIP_DRAFTS", "false").run(&[]), why);
    }
}

#[test]
fn a_draft_is_reviewed_once_it_is_marked_ready() {
    let shop = Shop::open();
    let runner = Runner::of(&shop);
    shop.pull.set_draft(true);
    assert_skipped(&shop, &runner.run(&[]), "mark the pull request as ready");
    shop.pull.set_draft(false);
    runner.set_event(shop.pull.webhook("ready_for_review").body);
    assert_job(&runner.run(&[]), "red reviewed 1");
}

/// Gitea marks a draft by its title, so it has no `ready_for_review`.
#[test]
fn each_workflow_runs_when_a_draft_or_a_title_changes() {
    for (name, event, wanted) in [
        ("review", "pull_request", &["edited", "ready_for_review"][..]),
        ("forks", "pull_request_target", &["edited", "ready_for_review"]),
        ("gitea", "pull_request", &["edited"]),
    ] {
        let workflow = workflows::example(name);
        // A reader of YAML 1.1 takes the key `on` for a boolean.
        let on = workflow.get("on").or(workflow.get("true")).unwrap();
        let types = on[event]["types"].as_array().unwrap();
        assert!(wanted.iter().all(|it| types.contains(&json!(it))), "{name}");
    }
}

#[test]
fn an_ignored_title_does_not_pass_an_open_blocker_in_one_job_or_in_two() {
    let shop = Shop::open();
    shop.pull.repo().commit([(FILE, "triggers: {ignored-titles: [release]}\n")]);
    Runner::of(&shop).run(&[]);
    shop.pull.set_title("Release 2");
    shop.pull.push([("more.py", "a()\n")]);
    assert_job(&Runner::of(&shop).run(&[]), "red declined 1");
    assert_job(&publish(&shop, &review(&shop)), "red declined 1");
    assert_eq!((shop.call_counts(), states(&shop)), ([1, 1], vec!["CHANGES_REQUESTED"]));
}

#[test]
fn the_request_label_starts_a_review_whatever_the_triggers_say() {
    let shop = Shop::open();
    shop.pull.set_labels(&["ai-review"]);
    assert_job(&runner_with(&shop, "REVIEW_TRIGGER", "request").run(&[]), "red reviewed 1");
}

#[test]
fn the_trigger_open_skips_pushes_only_after_a_complete_review() {
    let shop = Shop::open();
    let runner = runner_with(&shop, "REVIEW_TRIGGER", "open");
    shop.model.always(Stage::Review, Reply::spend_limit());
    assert_job(&runner.run(&[]), "red failed 0 review");
    shop.model.always(Stage::Review, Reply::clean());
    for (file, outline) in [("a.py", "green reviewed 0"), ("b.py", "green declined 0")] {
        shop.pull.push([(file, "a()\n")]);
        assert_job(&runner.run(&[]), outline);
    }
    assert_eq!(states(&shop), ["DISMISSED"]);
}

#[test]
fn an_interval_between_reviews_is_ignored_with_a_note() {
    let shop = Shop::open();
    shop.pull.repo().commit([(FILE, "triggers: {min-interval: 1h}\n")]);
    let job = Runner::of(&shop).run(&[]);
    assert_job(&job, "red reviewed 1");
    assert!(job.summary.contains("min-interval"), "{}", job.summary);
}

#[test]
fn a_skip_does_not_pass_an_open_blocker_in_one_job_or_in_two() {
    let shop = Shop::open();
    shop.pull.repo().commit([(FILE, "triggers: {skip-drafts: true}\n")]);
    Runner::of(&shop).run(&[]);
    shop.pull.set_draft(true);
    shop.pull.push([("more.py", "a()\n")]);
    assert_job(&Runner::of(&shop).run(&[]), "red declined 1");
    assert_job(&publish(&shop, &review(&shop)), "red declined 1");
    assert_eq!((shop.call_counts(), states(&shop)), ([1, 1], vec!["CHANGES_REQUESTED"]));
}

#[test]
fn a_filter_does_not_pass_a_head_whose_review_was_incomplete() {
    let shop = Shop::open();
    let runner = runner_with(&shop, "WEBHOOK_SKIP_DRAFTS", "true");
    shop.model.always(Stage::Review, Reply::spend_limit());
    runner.run(&[]);
    shop.pull.set_draft(true);
    assert_job(&runner.run(&[]), "red failed 0 review");
}

#[test]
fn a_persons_push_to_an_ignored_authors_pull_request_is_reviewed() {
    let shop = Shop::open();
    shop.pull.push_as("ada", [("more.py", "a()\n")]);
    assert_job(&runner_with(&shop, "WEBHOOK_IGNORED_AUTHORS", AUTHOR).run(&[]), "red reviewed 1");
}

#[test]
fn an_ignored_authors_pull_request_is_reviewed_once_it_has_another_base() {
    let shop = Shop::open();
    shop.pull.repo().commit_to("release", [("notes.py", "a()\n")]);
    shop.pull.retarget("release");
    assert_job(&runner_with(&shop, "WEBHOOK_IGNORED_AUTHORS", AUTHOR).run(&[]), "red reviewed 1");
}

#[test]
fn a_filter_does_not_discard_a_review_that_was_made() {
    let shop = Shop::open();
    shop.pull.repo().commit([(FILE, "triggers: {skip-drafts: true}\n")]);
    let report = review(&shop);
    shop.pull.set_draft(true);
    assert_job(&publish(&shop, &report), "red reviewed 1");
}

/// A job that its `if` skips would pass a required check.
#[test]
fn no_workflow_has_a_condition_on_its_review_job() {
    for name in ["review", "forks", "gitea"] {
        let workflow = workflows::example(name);
        let job = &workflow["jobs"]["review"];
        assert!(job["steps"].is_array() && job["if"].is_null(), "{name}");
    }
}
