//! The workflow files, and what GitHub gives their jobs by default.

use std::path::Path;

use nitless_tests::github::openapi;

use super::publishing::publish;
use super::*;

const DEPENDABOT: &str = "dependabot[bot]";

fn read(path: &Path) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(path).expect("a workflow")).expect("YAML")
}

/// One of the workflows that users copy.
pub(super) fn example(name: &str) -> Value {
    read(&workspace::root().join(format!("docs/workflows/{name}.yml")))
}

/// A token with exactly the permissions of a job of an example.
pub(super) fn token(shop: &Shop, workflow: &str, job: &str) -> String {
    let permissions = example(workflow)["jobs"][job]["permissions"].to_string().replace('-', "_");
    shop.github.job_token_with(serde_json::from_str(&permissions).expect("permissions"))
}

#[test]
fn every_action_is_pinned_by_commit() {
    let pinned = regex::Regex::new("@[0-9a-f]{40}$").unwrap();
    let files = [".github/workflows", "docs/workflows"]
        .into_iter()
        .flat_map(|folder| fs::read_dir(workspace::root().join(folder)).unwrap());
    for path in files.map(|entry| entry.unwrap().path()) {
        for job in read(&path)["jobs"].as_object().into_iter().flat_map(|jobs| jobs.values()) {
            for action in
                job["steps"].as_array().unwrap().iter().filter_map(|it| it["uses"].as_str())
            {
                assert!(pinned.is_match(action), "{action} in {}", path.display());
            }
        }
    }
}

#[test]
fn each_review_job_may_read_evidence() {
    for workflow in ["review", "forks"] {
        let shop = Shop::open();
        let wanted = "evidence: {failing-checks: true, artifacts: [{name: lint, kind: lint}]}";
        shop.pull.repo().commit([(".github/nitless.yml", wanted)]);
        shop.pull.start_workflow();
        shop.pull.upload("lint", &[("lint.txt", "pay.py:1:1: fee is undefined")]);
        shop.pull.fail_job("tests", "the total is wrong");
        let token = token(&shop, workflow, "review");
        let job = Runner::of(&shop).run(&[("token", &token), ("dry-run", "true")]);
        let prompt = shop.model.calls_to(Stage::Review).remove(0).user;
        for evidence in ["fee is undefined", "the total is wrong"] {
            assert!(prompt.contains(evidence), "{workflow}: {}", job.summary);
        }
    }
}

#[test]
fn the_example_policy_allows_the_events_of_the_forks_workflow() {
    let policy = read(&workspace::root().join("docs/workflows/forks-policy.json"));
    let path = ["repos", "acme", "shop", "actions", "policies"].map(String::from);
    let operation = openapi::description().operation("POST", &path).unwrap();
    assert_eq!(operation.check_request(&std::collections::HashMap::new(), &policy), Ok(()));
    let events: Value = example("forks")["on"].as_object().unwrap().keys().cloned().collect();
    assert_eq!(policy["rules"][0]["parameters"]["allowed_events"], events);
}

#[test]
fn a_clean_review_passes_where_jobs_may_not_approve() {
    let shop = Shop::open();
    let runner = Runner::of(&shop);
    shop.pull.repo().let_jobs_approve(false);
    shop.model.always(Stage::Review, Reply::clean());
    for _ in 0..2 {
        assert_job(&runner.run(&[]), "green reviewed 0");
    }
    let summary = shop.pull.comments().remove(0).body;
    assert!(summary.contains("Allow GitHub Actions to create and approve"), "{summary}");
    assert!(states(&shop).is_empty() && !summary.contains("approved"), "{summary}");
}

#[test]
fn the_summary_says_when_a_request_for_changes_cannot_be_dismissed() {
    let shop = Shop::open();
    let runner = Runner::of(&shop);
    shop.pull.repo().let_jobs_approve(false);
    runner.run(&[]);
    fix(&shop);
    shop.github.on("PUT", "/dismissals").always().refuse(403, "Dismissals are restricted");
    assert_job(&runner.run(&[]), "green reviewed 0");
    assert!(
        shop.pull.comments()[0].body.contains("request for changes by Nitless no longer applies")
    );
}

/// Dependabot's pull request, and a job whose model settings come from secrets, which GitHub leaves empty.
fn without_secrets() -> (Shop, Runner) {
    let mut shop = Shop::open();
    shop.pull = shop.pull.repo().pull().author(DEPENDABOT).open([("needs.txt", "left==2\n")]);
    let mut runner = Runner::of(&shop);
    for (name, value) in &mut runner.env {
        if name.starts_with("AI_") {
            value.clear();
        }
    }
    (shop, runner)
}

#[test]
fn dependabots_own_change_is_skipped_without_secrets() {
    let (shop, runner) = without_secrets();
    assert_job(&runner.run(&[]), "green declined 0");

    let reviewed = runner.run(&[("dry-run", "true")]);
    assert_job(&reviewed, "green declined 0");
    let report = read(Path::new(&reviewed.outputs["report"]));
    assert_job(&publish(&shop, &report), "green declined 0");
}

#[test]
fn a_run_without_secrets_does_not_pass_a_persons_push() {
    let (shop, runner) = without_secrets();
    shop.pull.push_as(AUTHOR, [("pay.py", "total = 0\n")]);
    shop.pull.push([("needs.txt", "left==3\n")]);
    let job = runner.run(&[]);
    assert_job(&job, "red setup");
    assert!(job.log.contains("AI_PROVIDER") && job.log.contains("Dependabot"), "{}", job.log);
}
