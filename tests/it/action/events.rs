//! A job's result goes on the commit of its event, so the job reviews that commit or none.

use super::*;

/// The job of a push that adds the bug to a clean head. The API still gives that clean head.
fn job_ahead_of_the_api(shop: &Shop) -> (Runner, nitless_forge::Sha) {
    let runner = Runner::of(shop);
    let clean = shop.pull.push([("pay.py", &*format!("{FIX}\n"))]);
    shop.model.once(Stage::Review, Reply::clean());
    assert_job(&runner.run(&[]), "green reviewed 0");
    let buggy = shop.pull.push([("pay.py", &*format!("{BUG}\n"))]);
    runner.set_event(shop.pull.webhook("synchronize").body);
    shop.pull.show_head(&clean);
    (runner, buggy)
}

#[test]
fn a_job_waits_for_the_api_to_show_its_commit() {
    for is_address_given in [false, true] {
        let shop = Shop::open();
        let ((runner, buggy), pull) = (job_ahead_of_the_api(&shop), shop.pull.clone());
        shop.github.on("GET", "/pulls/1").after(1).before(move || pull.show_head(&buggy));
        let address = if is_address_given { shop.pull.url() } else { String::new() };
        runner.run(&[("pull-request", &address)]);
        assert_eq!(states(&shop), ["DISMISSED", "CHANGES_REQUESTED"]);
    }
}

#[test]
fn a_job_fails_if_the_api_never_shows_its_commit() {
    let shop = Shop::open();
    assert_job(&job_ahead_of_the_api(&shop).0.run(&[]), "red failed 0 read");
    assert_eq!(states(&shop), ["DISMISSED"]);
}

#[test]
fn an_older_commits_job_does_not_pass_on_the_review_of_a_newer_one() {
    let shop = Shop::open();
    let runner = Runner::of(&shop);
    runner.set_event(shop.pull.webhook("opened").body);
    fix(&shop);
    assert_job(&runner.run(&[]), "red cancelled 0");
    assert_eq!(shop.call_counts(), [0, 0]);
}

#[test]
fn a_job_waits_for_the_api_to_show_its_new_base() {
    let shop = Shop::open();
    let (runner, pull) = (Runner::of(&shop), shop.pull.clone());
    pull.repo().commit_to("release", [("notes.py", "a()\n")]);
    pull.retarget("release");
    runner.set_event(pull.webhook("edited").body);
    pull.retarget("main");
    shop.github.on("GET", "/pulls/1").after(1).before(move || pull.retarget("release"));
    assert_job(&runner.run(&[]), "red reviewed 1");
}

#[test]
fn the_event_is_ignored_if_another_pull_request_is_given() {
    let shop = Shop::open();
    let runner = Runner::of(&shop);
    runner.set_event(shop.pull.repo().open([("a.py", "a()\n")]).webhook("opened").body);
    assert_job(&runner.run(&[("pull-request", &shop.pull.url())]), "red reviewed 1");
}

#[test]
fn a_job_waits_for_the_api_to_show_that_a_skip_has_ended() {
    for action in ["ready_for_review", "unlabeled"] {
        let shop = Shop::open();
        let (mut runner, pull) = (Runner::of(&shop), shop.pull.clone());
        runner.env.push(("WEBHOOK_SKIP_DRAFTS", "true".into()));
        runner.env.push(("WEBHOOK_EXCLUDED_LABELS", "wip".into()));
        let mut event: Value = serde_json::from_slice(&pull.webhook(action).body).unwrap();
        if action == "unlabeled" {
            event["label"] = json!({"name": "wip"});
            pull.set_labels(&["wip"]);
        } else {
            pull.set_draft(true);
        }
        runner.set_event(event.to_string());
        shop.github.on("GET", "/pulls/1").after(1).before(move || {
            pull.set_draft(false);
            pull.set_labels(&[]);
        });
        assert_job(&runner.run(&[]), "red reviewed 1");
    }
}

#[test]
fn a_job_waits_for_the_api_to_show_its_new_title() {
    let shop = Shop::open();
    let (runner, pull) = (Runner::of(&shop), shop.pull.clone());
    pull.repo().commit([(".github/nitless.yml", "triggers: {ignored-titles: [release]}")]);
    pull.set_title("Add the fee");
    runner.set_event(pull.webhook("edited").body);
    pull.set_title("Release 2");
    shop.github.on("GET", "/pulls/1").after(1).before(move || pull.set_title("Add the fee"));
    assert_job(&runner.run(&[]), "red reviewed 1");
}
