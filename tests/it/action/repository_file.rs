//! The keys of the repository file that decide what a job posts.

use super::publishing::{publish, review};
use super::*;

/// Each `review` section, with the reviews and the number of inline comments that one blocking finding then gets.
const CASES: [(&str, &[&str], usize); 4] = [
    ("event: comment", &["COMMENTED"], 1),
    ("event: shadow", &[], 0),
    ("min-risk: critical", &[], 0),
    ("inline-min-risk: critical", &[], 0),
];

fn configure(shop: &Shop, review: &str) {
    shop.pull.repo().commit([(".github/nitless.yml", &*format!("review: {{{review}}}\n"))]);
}

#[test]
fn one_job_follows_the_repositorys_event_and_thresholds() {
    for (section, reviews, comments) in CASES {
        let shop = Shop::open();
        configure(&shop, section);
        let mut runner = Runner::of(&shop);
        runner.env.push(("REVIEW_APPROVE", "never".into()));
        assert_eq!(runner.run(&[]).outputs["outcome"], "reviewed");
        assert_eq!(
            (&states(&shop)[..], shop.pull.inline_comments().len()),
            (reviews, comments),
            "{section}"
        );
    }
}

#[test]
fn publish_applies_the_repositorys_event_and_thresholds_to_a_report_that_ignored_them() {
    for (section, reviews, comments) in CASES {
        let shop = Shop::open();
        let report = review(&shop);
        configure(&shop, section);
        assert_eq!(publish(&shop, &report).outputs["outcome"], "reviewed");
        assert_eq!(
            (&states(&shop)[..], shop.pull.inline_comments().len()),
            (reviews, comments),
            "{section}"
        );
    }
}

#[test]
fn publish_applies_the_repositorys_cap_on_comments() {
    let shop = Shop::open();
    let mut report = review(&shop);
    let mut second = report["findings"][0].clone();
    second["id"] = json!("12345678");
    report["findings"].as_array_mut().unwrap().push(second);
    configure(&shop, "max-comments: 1");
    assert_job(&publish(&shop, &report), "red reviewed 2");
    assert_eq!(shop.pull.inline_comments().len(), 1);
}

#[test]
fn a_note_for_the_admin_is_in_the_jobs_log_and_in_no_summary() {
    let shop = Shop::open();
    configure(&shop, "ignored-files: [typo/]");
    let job = Runner::of(&shop).run(&[]);
    let texts = [&job.log, &job.summary, &shop.pull.comments()[0].body];
    assert_eq!(texts.map(|text| text.contains("typo/")), [true, false, false]);
}
