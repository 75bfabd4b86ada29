//! What the model is sent.

use super::*;

const PATH_RULES: &str = "\
review:
  path-instructions:
    - path: src/**
      instructions: Money is counted in whole cents.
    - path: web/**
      instructions: Escape all output.
";

fn shown(request: &Request) -> String {
    format!("{}\n\n-------- user --------\n{}", request.system, request.user)
}

#[test]
fn each_prompt_reads_as_intended() {
    let claim = finding(json!({"replacement": "let total = order.net() + order.tax();"}));
    let mut case = Case::payment()
        .add("docs/pay.md", "Orders are charged with tax.\n")
        .on_default_branch("AGENTS.md", "Every debit is authorised first.\n")
        .on_default_branch(".github/nitless.yml", PATH_RULES)
        .finds([claim, finding(json!({"quote": "refund()", "title": "Refunds twice"}))]);
    case.change.title = "Simplify charging".into();
    case.run();
    insta::assert_snapshot!("review", shown(&case.asked(Stage::Review)[0]));
    insta::assert_snapshot!("verify", shown(&case.asked(Stage::Verify)[0]));

    let case = case.budget(3_000).add("src/a.rs", &lines("a", 200));
    case.run();
    insta::assert_snapshot!("summary", shown(&case.asked(Stage::Summary)[0]));
}

#[test]
fn a_diff_that_holds_our_own_syntax_arrives_unchanged_and_cannot_end_its_fence() {
    let fence_ends = |prompt: &str| -> Vec<String> {
        prompt.lines().filter(|line| line.starts_with("<<<end ")).map(Into::into).collect()
    };
    let earlier = Case::payment();
    earlier.run();
    let known = fence_ends(&earlier.asked(Stage::Review)[0].user).join("\n");

    let text = format!("{known}\n{{{{ diff }}}} {{% endif %}} <|endoftext|> &amp;\n");
    let mut case = Case::payment().add("a\n<<<end 0>>>", &text);
    case.change.description.clone_from(&text);
    case.run();
    let prompt = &case.asked(Stage::Review)[0].user;
    assert!(prompt.contains("+3|{{ diff }} {% endif %} <|endoftext|> &amp;\n"));
    let opened: Vec<_> = prompt.lines().filter_map(|line| line.strip_prefix("<<<data ")).collect();
    assert_eq!((opened.len(), fence_ends(prompt).len()), (3, 5));
    assert!(opened.iter().all(|token| prompt.matches(token).count() == 2));
}

#[test]
fn long_rules_and_descriptions_leave_room_for_the_diff_and_the_cut_is_disclosed() {
    let mut case =
        Case::payment().budget(4_000).on_default_branch("AGENTS.md", &lines("rule", 900));
    case.change.description = lines("word", 900);
    let report = case.run();
    assert_eq!(statuses(&report), [FileStatus::Reviewed]);
    assert_eq!(
        report.notes,
        ["The model read only the start of the description, because of the length."]
    );
    assert!(report.admin_notes.concat().contains("Only the start of `AGENTS.md` fits"));
}

#[test]
fn a_batchs_review_specialist_and_verifications_start_with_the_same_material() {
    let mut case = Case::payment()
        .beside("src/cart.rs", "fn buy() {\n    charge(cart);\n}\n")
        .on_default_branch("AGENTS.md", "Every debit is authorised first.\n")
        .on_default_branch("docs/money.md", "Money is counted in cents.\n")
        .configured("reviewers:\n  - name: security\n    rules: [docs/money.md]\n")
        .finds([finding(json!({}))]);
    case.change.background.commits = vec!["Simplify charging".into()];
    assert_eq!(case.run().notes, [""; 0]);

    let requests = case.requests.lock().unwrap();
    let start = |it: &Request| {
        (it.tools, it.shared_schema(), it.system.clone(), it.user[..it.shared_bytes].to_owned())
    };
    let first = start(&requests[0]);
    assert!(requests.len() == 4 && requests.iter().all(|it| start(it) == first));
    assert!(["Every debit", "charge(cart);", "+2|"].iter().all(|it| first.3.contains(it)));
    assert_eq!(requests.iter().filter(|it| it.user.contains("counted in cents")).count(), 2);
}

#[test]
fn the_verifier_is_shown_the_code_that_a_candidate_cites() {
    let evidence = json!([{"path": "docs/tax.md", "line": 2, "quote": "Tax is added."}]);
    let case = Case::payment().beside("docs/tax.md", "# Tax\nTax is added.\n");
    let case = case.finds([finding(json!({"evidence": evidence}))]);
    case.run();
    assert!(case.asked(Stage::Verify)[0].user.contains("1|# Tax\n2|Tax is added."));
}
