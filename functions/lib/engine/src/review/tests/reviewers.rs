//! Specialists beside the general reviewer.

use super::*;
use crate::ledger::Past;
use crate::report::{Outcome, Risk, Verdict};

const PERSONA: &str = "
name: ledger
display_name: Ledger expert
identity: |
  You keep a bank's books.
focus:
  - Rounding: always half to even
ignore: [Naming]
severity: {major: A wrong balance, nit: A slow report}
";

/// The reviewer that a request belongs to.
fn reviewer(request: &Request) -> &str {
    request
        .user
        .lines()
        .find_map(|line| line.strip_prefix("# The specialist's brief: "))
        .unwrap_or("general")
}

/// Each review call's reviewer, with the files in its diff.
fn passes(case: &Case) -> Vec<String> {
    let pass = |request: &Request| {
        let files =
            request.user.lines().filter_map(|line| line.strip_prefix("=== ")?.split(' ').next());
        format!("{}: {}", reviewer(request), files.collect::<Vec<_>>().join(" "))
    };
    case.asked(Stage::Review).iter().map(pass).collect()
}

#[test]
fn auto_adds_a_specialist_only_for_the_paths_that_call_for_it() {
    let case = Case::payment().configured("reviewers: auto").add("src/author.rs", "a();\n");
    assert_eq!(case.run().reviewers, ["general"]);

    let case = Case::payment()
        .configured("reviewers: auto")
        .add("src/auth.rs", "a();\n")
        .add("README.md", "A shop.\n");
    assert_eq!(case.run().reviewers, ["general", "security", "docs"]);
    assert_eq!(
        passes(&case),
        ["general: src/auth.rs src/pay.rs README.md", "security: src/auth.rs", "docs: README.md"]
    );
}

#[test]
fn a_custom_persona_reads_the_same_in_yaml_and_json_and_has_rules_of_its_own() {
    let as_json = serde_saphyr::from_str::<Value>(PERSONA).unwrap().to_string();
    for (name, path, text) in [
        ("ledger", ".github/nitless/personas/ledger.yml", PERSONA),
        (".review/ledger.json", ".review/ledger.json", &as_json),
    ] {
        let case = Case::payment()
            .configured(&format!("reviewers: [{{persona: {name}, rules: books.md}}]"));
        let case = case
            .on_default_branch(path, text)
            .on_default_branch("books.md", "Debits equal credits.");
        assert_eq!(case.run().reviewers, ["general", "Ledger expert"]);
        let [general, specialist] = case.asked(Stage::Review).try_into().unwrap();
        assert!(general.system == specialist.system && !general.user.contains("Debits"));
        insta::allow_duplicates! { insta::assert_snapshot!("specialist", specialist.user) }
    }
}

#[test]
fn findings_merge_into_one_review_and_the_worst_verdict_wins() {
    let case = Case::payment().configured("reviewers: [security, architect]").on(Stage::Review, |request| {
        let found = match reviewer(request) {
            "general" => finding(json!({"risk": "low"})),
            "security" => finding(json!({"title": "A buyer can pay less", "body": "Any buyer."})),
            _ => finding(json!({"quote": "authorise(order)?;", "side": "old", "title": "The check is gone", "risk": "medium"})),
        };
        ends(Finish::Complete, &answer([found]))
    });
    let report = case.run();
    let found: Vec<_> = report.findings.iter().map(|it| (it.reviewer.as_str(), it.risk)).collect();
    assert_eq!(
        (report.verdict, found),
        (Verdict::RequestChanges, vec![("security", Risk::High), ("architect", Risk::Medium)])
    );
    assert_eq!(
        report.findings[0].body,
        "Any buyer.\n\n**Tax is subtracted** (`general`): Every taxed order is undercharged."
    );
}

#[test]
fn a_review_with_a_failed_specialist_is_partial_until_the_next_round() {
    let fails_one = |request: &Request| {
        if reviewer(request) == "security" {
            fails(ErrorKind::Transient, "overloaded")
        } else {
            ends(Finish::Complete, &answer([]))
        }
    };
    let case = Case::payment().configured("reviewers: [security]").on(Stage::Review, fails_one);
    let round =
        case.with_engine(|engine, change| engine.round(change, &Past::default()).now_or_never());
    assert_eq!((round.report.outcome, round.report.verdict), (Outcome::Partial, Verdict::Comment));
    assert_eq!(
        round.report.cause.unwrap(),
        "The reviewer `security` did not read all of `src/pay.rs`: overloaded."
    );

    let (case, past) = (case.finds([]), Past { baseline: round.baseline, ..Past::default() });
    let report =
        case.with_engine(|engine, change| engine.round(change, &past).now_or_never()).report;
    assert_eq!((report.outcome, report.reviewers.len()), (Outcome::Reviewed, 2));
}

#[test]
fn only_a_named_specialist_without_a_call_makes_the_review_partial() {
    for (reviewers, outcome) in
        [("[security, docs]", Outcome::Partial), ("[security, auto]", Outcome::Reviewed)]
    {
        let case = Case::payment()
            .add("README.md", "A shop.\n")
            .configured(&format!("reviewers: {reviewers}"))
            .set("REVIEW_MAX_AI_CALLS", "2");
        let estimate = case
            .with_engine(|engine, change| engine.estimate(change, &Past::default()).now_or_never());
        let report = case.run();
        assert_eq!((report.outcome, report.usage.calls, estimate.calls), (outcome, 2, 2));
        assert!(
            format!("{:?}{:?}", report.cause, report.notes)
                .contains("The reviewer `docs` did not read all of")
        );
    }
}

#[test]
fn two_blockers_on_the_same_lines_get_one_comment_and_both_stay_findings() {
    let case = Case::payment().configured("reviewers: [security]");
    let found = |request: &Request| {
        finding(
            json!({"title": if reviewer(request) == "general" { "Tax is subtracted" } else { "A buyer can pay less" }}),
        )
    };
    let report = case
        .on(Stage::Review, move |request| ends(Finish::Complete, &answer([found(request)])))
        .run();
    assert_eq!(
        report.findings.iter().map(|it| (it.blocking, it.inline)).collect::<Vec<_>>(),
        [(true, true), (true, false)]
    );
}
