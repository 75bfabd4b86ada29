//! One job reviews with the model's key, and another publishes its report.

use nitless_tests::github::Files;

use super::*;

/// Runs the job that has the model's key, and returns its report.
pub(super) fn review(shop: &Shop) -> Value {
    let runner = Runner::of(shop);
    let job = runner.run(&[("dry-run", "true")]);
    serde_json::from_str(&fs::read_to_string(&job.outputs["report"]).expect("a report"))
        .expect("JSON")
}

/// Runs the job that has no model key, which publishes a report.
pub(super) fn publish(shop: &Shop, report: &Value) -> JobResult {
    let mut runner = Runner::of(shop);
    runner.env.retain(|(name, _)| !name.starts_with("AI_"));
    runner.inputs.insert("token".into(), workflows::token(shop, "forks", "publish"));
    let file = runner.home.path().join("report.json");
    fs::write(&file, format!("\u{feff}{report}\r\n")).expect("a file");
    runner.run(&[("publish", file.to_str().expect("a path"))])
}

/// Also checks that a later, clean report dismisses the block but does not approve.
#[test]
fn a_valid_report_is_posted_once() {
    let shop = Shop::open();
    for _ in 0..2 {
        assert_job(&publish(&shop, &review(&shop)), "red reviewed 1");
    }
    let [comment] = shop.pull.inline_comments().try_into().unwrap();
    assert!(
        comment.body.contains(&format!("```suggestion\n{FIX}\n```"))
            && shop.call_counts() == [1, 1]
    );

    fix(&shop);
    assert_job(&publish(&shop, &review(&shop)), "green reviewed 0");
    assert_eq!(states(&shop), ["DISMISSED"]);
    assert!(shop.pull.comments()[0].body.contains("a CI job that it cannot trust"));
}

#[test]
fn a_report_that_is_not_of_this_head_is_not_posted() {
    let shop = Shop::open();
    let report = review(&shop);
    let mut elsewhere = report.clone();
    elsewhere["pull_request"]["url"] = json!(shop.pull.url().replace("shop", "bank"));
    for (unfit, why) in [
        (elsewhere, "the report is for another pull request"),
        (json!({"version": 1}), "missing field `pull_request`"),
    ] {
        let job = publish(&shop, &unfit);
        assert!(job.outline() == "red setup" && job.log.contains(why), "{job:#?}");
    }
    shop.pull.push([("more.py", "a()\n")]);
    assert_job(&publish(&shop, &report), "red cancelled 1");
    assert_eq!((states(&shop).len(), shop.pull.comments().len()), (0, 0));
}

#[test]
fn a_reports_findings_are_checked_again_before_they_are_posted() {
    let shop = Shop::open();
    let mut report = review(&shop);
    let forged = |id: &str, changes: Value| {
        let mut finding = report["findings"][0].clone();
        finding["id"] = json!(id);
        finding.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        finding
    };
    let token = ["ghp", "q7Rw2LxV9kTz4NbY6cHs1JmD8fGa3PeU5oKi"].join("_");
    report["findings"] = json!([
        forged("1", json!({"excerpt": {"first_line": 1, "lines": ["steal()"]}})),
        forged("2", json!({"start_line": 0, "line": u32::MAX})),
        forged("5", json!({"grounded": false})),
        forged("3", json!({"path": "../nowhere.py"})),
        forged(
            "4",
            json!({"suggestion": "total = (", "body": format!("Use {token}, @everybody.")})
        ),
    ]);
    let job = publish(&shop, &report);
    assert_eq!(
        (&*job.outline(), &*job.outputs["blocking"]),
        ("red reviewed 5", "1"),
        "{}",
        job.log
    );
    let [comment] = shop.pull.inline_comments().try_into().unwrap();
    assert!(!comment.body.contains("```suggestion") && comment.body.contains("`@everybody`"));
    let summary = shop.pull.comments().remove(0).body;
    assert!(summary.contains("3 findings whose quoted code is not at"), "{summary}");
    assert!(!format!("{summary}{}", comment.body).contains(&token));
}

#[test]
fn a_report_cannot_drop_or_settle_an_earlier_finding() {
    let shop = Shop::open();
    let other = json!({"id": "1", "feedback": "accepted_risk", "rationale": "Logs may truncate."});
    let file = json!({"suppressions": [other]}).to_string();
    shop.pull.repo().commit([(".github/nitless-suppressions.json", &*file)]);
    let first = review(&shop);
    assert_eq!(first["notes"], json!([]));
    publish(&shop, &first);
    let claim = |mut report: Value, status: Value| {
        (report["findings"], report["ledger"][0]["status"]) = (json!([]), status);
        report["ledger"][0]["cure"] = json!("+total=price-fee");
        assert_job(&publish(&shop, &report), "red reviewed 1");
    };
    claim(first.clone(), json!("open"));
    claim(first, json!({"resolved": "fixed"}));
    shop.pull.push([("more.py", "a()\n")]);
    for status in [
        json!({"justified": "maintainer"}),
        json!({"resolved": "fixed"}),
        json!({"superseded": "file"}),
        json!({"suppressed": "1"}),
    ] {
        claim(review(&shop), status);
    }
    assert_eq!(states(&shop), ["CHANGES_REQUESTED"]);
}

#[test]
fn a_trusted_run_reads_again_what_a_report_claims_to_have_read() {
    let shop = Shop::open();
    let mut report = review(&shop);
    (report["findings"], report["ledger"]) = (json!([]), json!([]));
    assert_job(&publish(&shop, &report), "green reviewed 0");
    assert_job(&Runner::of(&shop).run(&[]), "red reviewed 1");
}

#[test]
fn a_secret_that_looks_like_a_hash_is_redacted() {
    const SECRET: &str = "5ec0ffee5ec0ffee";
    let shop = Shop::open();
    let rules = "security: {redact: {extra-patterns: [{id: till, pattern: '[0-9a-f]{8,}'}]}}\n";
    shop.pull.repo().commit([(".github/nitless.yml", rules)]);
    let mut report = review(&shop);
    report["findings"][0]["body"] = json!(SECRET);
    for _ in 0..2 {
        assert_job(&publish(&shop, &report), "red reviewed 1");
    }
    let [comment] = shop.pull.inline_comments().try_into().unwrap();
    assert!(
        comment.body.contains("REDACTED") && !comment.body.contains(SECRET),
        "{}",
        comment.body
    );
}

#[test]
fn a_report_cannot_close_a_finding_in_an_unreadable_file() {
    let shop = Shop::open();
    let mut report = review(&shop);
    publish(&shop, &report);
    let head = shop.pull.push([("pay.py", "total = price - fee\n\0")]);
    (report["findings"], report["pull_request"]["head"]) = (json!([]), json!(head));
    report["ledger"][0]["status"] = json!({"resolved": "fixed"});
    assert_job(&publish(&shop, &report), "red reviewed 1");
}

#[test]
fn a_trusted_run_does_not_accept_a_fix_that_only_a_report_claims() {
    let shop = Shop::open();
    Runner::of(&shop).run(&[]);
    shop.pull.push([("pay.py", "total = price - fee - 0\n")]);
    shop.model.script(Stage::Review, |call| Reply::fixing(call, ("pay.py", "fee - 0"), []));
    assert_job(&publish(&shop, &review(&shop)), "green reviewed 0");
    shop.model.always(Stage::Review, Reply::clean());
    assert_job(&Runner::of(&shop).run(&[]), "red reviewed 1");
}

#[test]
fn a_rerun_finishes_what_a_broken_run_left_undone() {
    let shop = Shop::open();
    shop.model.always(Stage::Verify, Reply::text("Hm."));
    assert_eq!(publish(&shop, &review(&shop)).outputs["blocking"], "0");
    shop.model.always(Stage::Verify, Reply::confirm(1));
    assert_job(&publish(&shop, &review(&shop)), "red reviewed 1");

    fix(&shop);
    shop.model.always(Stage::Review, Reply::text("Hm."));
    assert_job(&publish(&shop, &review(&shop)), "red failed 1 review");
    shop.model.script(Stage::Review, |call| Reply::fixing(call, ("pay.py", FIX), []));
    assert_job(&publish(&shop, &review(&shop)), "green reviewed 0");
}

/// One finding is on a reverted line that has a copy elsewhere. The other is fixed by an edit to another line.
#[test]
fn a_report_can_close_a_finding_whose_line_still_appears_in_its_file() {
    const SETTINGS: &str = ".github/nitless.yml";
    let shop = Shop::open();
    let text = |top: &str, end: &str| format!("a = 1\n{top}b = 2\n\n\n\n\ndrop()\n{end}");
    shop.pull.repo().commit([("till.py", &*text("", ""))]);
    let broken = "ignored-files: [a,\n  b\nreview: {}\n";
    shop.pull.force_push([("till.py", &*text("drop()\n", "c = 3\n")), (SETTINGS, broken)]);
    shop.model.always(Stage::Review, Reply::review([finding("till.py", 2, "drop()")]));
    assert_job(&publish(&shop, &review(&shop)), "red reviewed 2");

    shop.pull
        .push([("till.py", &*text("", "c = 3\n")), (SETTINGS, &*broken.replace("b\n", "b]\n"))]);
    shop.model.always(Stage::Review, Reply::clean());
    assert_job(&publish(&shop, &review(&shop)), "green reviewed 0");
}

#[test]
fn a_fix_that_only_indents_counts() {
    let shop = Shop::open();
    let text = |indent| format!("for item in cart:\n    add(item)\n{indent}return total\n");
    shop.pull.push([("cart.py", &*text("    "))]);
    let early = finding("cart.py", 3, "    return total").title("It returns after one item");
    shop.model.always(Stage::Review, Reply::review([early]));
    assert_job(&publish(&shop, &review(&shop)), "red reviewed 1");

    shop.pull.push([("cart.py", &*text(""))]);
    shop.model.script(Stage::Review, |call| Reply::fixing(call, ("cart.py", "return total"), []));
    assert_job(&publish(&shop, &review(&shop)), "green reviewed 0");
}

#[test]
fn a_fix_that_a_trusted_run_has_seen_is_not_judged_again() {
    let shop = Shop::open();
    Runner::of(&shop).run(&[]);
    fix(&shop);
    Runner::of(&shop).run(&[]);
    publish(&shop, &review(&shop));
    shop.model.always(Stage::Review, Reply::clean());
    assert_job(&Runner::of(&shop).run(&[]), "green reviewed 0");
}

#[test]
fn a_reports_blocking_flag_is_ignored() {
    for (risk, flag, expected) in
        [("critical", false, "red reviewed 1"), ("low", true, "green reviewed 1")]
    {
        let shop = Shop::open();
        let mut report = review(&shop);
        (report["findings"][0]["risk"], report["findings"][0]["blocking"]) =
            (json!(risk), json!(flag));
        assert_job(&publish(&shop, &report), expected);
    }
}

#[test]
fn a_secret_is_reported_once_whether_or_not_the_report_has_it() {
    let token = ["ghp", "q7Rw2LxV9kTz4NbY6cHs1JmD8fGa3PeU5oKi"].join("_");
    for (path, is_left_out) in
        [("login.py", true), (".env", true), ("login.py", false), (".env", false)]
    {
        let shop = Shop::open();
        shop.model.always(Stage::Review, Reply::clean());
        shop.pull.push([(path, &*format!("TOKEN=\"{token}\"\n"))]);
        let mut report = review(&shop);
        if is_left_out {
            (report["findings"], report["ledger"]) = (json!([]), json!([]));
        }
        assert_job(&publish(&shop, &report), "red reviewed 1");
        assert_eq!(shop.pull.inline_comments().len(), 1);
    }
}

#[test]
fn a_report_cannot_close_a_finding_whose_code_is_still_there() {
    let renamed = Files::new().rename("pay.py", "till.py");
    let beside = Files::new().write("pay.py", "total = price - fee\nlog(total)\n");
    let elsewhere = Files::new().write("more.py", "log(total)\n");
    for push in [renamed, beside, elsewhere] {
        let shop = Shop::open();
        shop.pull.force_push(Files::new().write("pay.py", "total = price - fee\n"));
        let mut report = review(&shop);
        publish(&shop, &report);
        (report["findings"], report["pull_request"]["head"]) =
            (json!([]), json!(shop.pull.push(push)));
        let entry = &mut report["ledger"][0];
        (entry["status"], entry["cure"]) = (json!({"resolved": "fixed"}), json!("+log(total)"));
        assert_eq!(publish(&shop, &report).outputs["blocking"], "1");
    }
}

#[test]
fn a_report_cannot_close_a_finding_by_moving_it_to_a_file_that_is_then_deleted() {
    let shop = Shop::open();
    shop.pull.push([("more.py", "a()\n")]);
    let mut report = review(&shop);
    publish(&shop, &report);
    let moved = &mut report["findings"][0];
    (moved["path"], moved["excerpt"]) =
        (json!("more.py"), json!({"first_line": 1, "lines": ["a()"]}));
    publish(&shop, &report);

    let head = shop.pull.push(Files::new().delete("more.py"));
    (report["findings"], report["pull_request"]["head"]) = (json!([]), json!(head));
    report["ledger"][0]["status"] = json!({"superseded": "file"});
    assert_job(&publish(&shop, &report), "red reviewed 1");
}

#[test]
fn a_report_that_leaves_out_a_changed_file_is_partial() {
    let shop = Shop::open();
    let mut report = review(&shop);
    (report["findings"], report["ledger"], report["files"]) = (json!([]), json!([]), json!([]));
    report["outcome"] = json!("declined");
    assert_job(&publish(&shop, &report), "red partial 0 review");
}

#[test]
fn a_reports_finding_of_higher_risk_replaces_the_old_one() {
    let shop = Shop::open();
    let found = |quote| finding("pay.py", 1, quote).title("The fee is subtracted");
    shop.model
        .always(Stage::Review, Reply::review([found("total = price - fee").confidence("medium")]));
    assert_job(&publish(&shop, &review(&shop)), "green reviewed 1");
    shop.pull.push([("pay.py", "total = price - fee * 2\n")]);
    shop.model
        .always(Stage::Review, Reply::review([found("total = price - fee * 2").risk("critical")]));
    assert_job(&publish(&shop, &review(&shop)), "red reviewed 1");
    assert_eq!(shop.pull.inline_comments().len(), 2);
}

#[test]
fn a_report_cannot_replace_a_blocker_by_a_finding_that_is_settled() {
    let shop = Shop::open();
    let found = |title| finding("pay.py", 1, "total = price - fee").title(title);
    shop.model.always(Stage::Review, Reply::review([found("One"), found("Two")]));
    shop.model.always(Stage::Verify, Reply::confirm(2));
    let mut report = review(&shop);
    publish(&shop, &report);
    let rule = json!({"feedback": "accepted_risk", "rationale": "Fine.", "finding": report["findings"][1]["id"]});
    let file = json!({"suppressions": [rule]}).to_string();
    shop.pull.repo().commit([(".github/nitless-suppressions.json", &*file)]);

    report["findings"].as_array_mut().unwrap().remove(0);
    report["ledger"][0]["status"] = json!({"superseded": "replaced"});
    assert_job(&publish(&shop, &report), "red reviewed 1");
}
