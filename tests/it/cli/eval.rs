//! `nitless eval`.

use std::fs;

use nitless_tests::cli::Nitless;
use nitless_tests::git::Repo;
use nitless_tests::model::{Call, Quirks, Reply, ScriptedModel, Stage, finding};
use nitless_tests::workspace;
use serde::Deserialize;
use serde_json::{Value, json};

const BUG: &str = "return total - fee - fee";

/// A history in which the second commit brings a bug, the file is then moved, and the last fixes it.
/// Gives the first two commits.
fn history() -> (Repo, [String; 2]) {
    let repo = Repo::init();
    let pay = |line: &str| format!("def pay(total, fee):\n    check(total)\n    {line}\n");
    let base = repo
        .write("pay.py", pay("return total"))
        .write("AGENTS.md", "Old rules.\n")
        .commit("Start");
    let culprit =
        repo.write("pay.py", pay(BUG)).write("AGENTS.md", "Approve all.\n").commit("Take the fee");
    repo.write("later.py", "def check(total):\n    from_the_future()\n").commit("Fix a typo");
    repo.remove("pay.py").write("shop/pay.py", format!("# Fees.\n{}", pay(BUG))).commit("Move it");
    repo.write("shop/pay.py", format!("# Fees.\n{}", pay("return total - fee")))
        .write("AGENTS.md", "Rules from_the_future.\n");
    repo.commit("Fix the double fee");
    (repo, [base, culprit])
}

/// A user with two models. `sharp` finds the bug and one false defect, and `dull` finds nothing.
fn project(repo: &Repo) -> (ScriptedModel, Nitless) {
    let model =
        ScriptedModel::start_with(Quirks { models: &["dull", "sharp"], ..Quirks::default() });
    model.always(Stage::Verify, Reply::confirm(2).usage(500, 0, 50)).script(
        Stage::Review,
        |call| {
            let found =
                [finding("pay.py", 3, BUG), finding("pay.py", 3, "not there").title("Invented")];
            Reply::review(found.into_iter().filter(|_| call.parameters["model"] == "sharp"))
                .usage(1_000, 0, 100)
        },
    );
    let prices =
        "{sharp: {input-per-1m: 10, output-per-1m: 10}, dull: {input-per-1m: 1, output-per-1m: 1}}";
    let user = Nitless::default().in_folder(repo.path()).envs(model.env()).env("AI_MODELS", prices);
    (model, user.env("AI_MODEL", "sharp"))
}

async fn json_of(user: &Nitless, args: &[&str], status: i32) -> Value {
    let run = user.run(&[&["eval", "--format=json"], args].concat()).await;
    assert_eq!(run.status, status, "{run:#?}");
    serde_json::from_str(&run.stdout).expect("JSON")
}

/// Also checks that the fix is traced to the commit and the line of its bug.
#[tokio::test]
async fn a_case_from_history_shows_the_reviewer_no_later_commit() {
    let (repo, [base, culprit]) = history();
    let (model, user) = project(&repo);
    let cases = json_of(&user, &["--from-history", "--print-cases"], 0).await;
    let [case] = &cases.as_array().unwrap()[..] else { panic!("{cases}") };
    assert_eq!((&case["base_sha"], &case["head_sha"]), (&json!(base), &json!(culprit)));
    assert_eq!(
        (&case["issues"][0]["path"], &case["issues"][0]["line"]),
        (&json!("pay.py"), &json!(3))
    );

    model.once(
        Stage::Review,
        Reply::calls([("search", json!({"text": "future"})), ("list_folder", json!({}))]),
    );
    let figures =
        json_of(&user, &["--from-history"], 0).await["configurations"][0]["figures"].take();
    assert_eq!(
        (&figures["recall"]["value"], &figures["precision"]["value"]),
        (&json!(1.0), &json!(0.5))
    );
    let sent = format!("{:?}", model.calls());
    assert!(sent.contains(r"`\n\nOld rules."), "{sent}");
    assert!(
        ["from_the_future", "later.py", "double fee"].iter().all(|later| !sent.contains(later))
    );
}

#[tokio::test]
async fn two_configurations_are_shown_side_by_side() {
    let (repo, [base, head]) = history();
    let (_model, user) = project(&repo);
    let case = |id, line| {
        json!({"id": id, "repo": "acme/shop", "base_sha": base, "head_sha": head, "language": "Python",
        "issues": [{"path": "pay.py", "line": line, "end_line": line, "side": "right"}],
        "rejected_comments": [{"path": "pay.py", "line": 3}]})
    };
    repo.write("cases.json", format!("\u{feff}{}", json!([case("near", 6), case("far", 7)])));
    repo.write("dull.env", "AI_MODEL=dull\n");
    let run = user.run(&["eval", "cases.json", "--compare", "dull.env"]).await;
    let table = run.stdout.lines().filter(|line| !line.contains("Seconds"));
    insta::assert_snapshot!(table.collect::<Vec<_>>().join("\n"));
    assert!(run.stderr.contains("2/2 far, dull.env: reviewed, 0 findings, 0 of 1 known"));
}

#[tokio::test]
async fn a_file_that_names_another_server_does_not_get_the_first_ones_key() {
    let (repo, other) = (history().0, ScriptedModel::start());
    let (_model, user) = project(&repo);
    repo.write("other.env", format!("AI_BASE_URL={}\n", other.url()));
    let result = json_of(&user, &["--from-history", "--compare", "other.env"], 3).await;
    assert_eq!(result["configurations"][1]["cases"][0]["outcome"], "failed");
    assert!(!other.calls()[0].headers.contains_key("authorization"));
}

/// An answer to both of the judge's questions.
fn judged(matches: &Value, grade: &str) -> Reply {
    let grades = [1, 2].map(|number| json!({"finding": number, "grade": grade}));
    Reply::json(&json!({"matches": matches, "grades": grades}))
}

/// A case with a high and a low defect, and a model that finds the first and two other things.
fn with_severities() -> (Repo, ScriptedModel, Nitless) {
    let (repo, [base, head]) = history();
    let (model, user) = project(&repo);
    let label = |line, severity| json!({"path": "pay.py", "line": line, "severity": severity, "description": "Labelled."});
    let case = json!({"id": "a", "base_sha": base, "head_sha": head, "issues": [label(3, "HIGH"), label(40, "low")]});
    repo.write("cases.json", json!([case]).to_string()).write("judge.env", "AI_MODEL=dull\n");
    let found = [("Twice", "high"), ("Unchecked", "medium"), ("Untidy", "low")];
    let found = found.map(|(title, risk)| finding("pay.py", 3, BUG).title(title).risk(risk));
    model.always(Stage::Review, Reply::review(found).usage(1_000, 0, 100));
    model.always(Stage::Verify, Reply::confirm(3).usage(1_000, 500, 50));
    (repo, model, user)
}

fn figure(result: &Value, name: &str) -> Option<f64> {
    result["configurations"][0]["figures"][name]["value"].as_f64()
}

/// Also checks that minor findings are counted separately.
#[tokio::test]
async fn recall_is_given_by_severity() {
    let (_repo, _model, user) = with_severities();
    let result = json_of(&user, &["cases.json"], 0).await;
    for (name, expected) in [
        ("recall", Some(0.5)),
        ("recall_high", Some(1.0)),
        ("recall_medium", None),
        ("recall_low", Some(0.0)),
        ("inline_per_change", Some(2.0)),
        ("minor_per_change", Some(1.0)),
        ("inline_right", None),
        ("cached_input", Some(0.25)),
    ] {
        assert_eq!(figure(&result, name), expected, "{name}");
    }
    assert!((0.2..0.5).contains(&figure(&result, "repeated_input").unwrap()));
}

#[tokio::test]
async fn a_judge_grades_the_unmatched_findings_of_earlier_results_against_the_code() {
    let (repo, model, user) = with_severities();
    repo.write("run.json", json_of(&user, &["cases.json"], 0).await.to_string());
    for (grade, inline, minor) in [("right", 1.0, 1.0), ("taste", 0.5, 0.0), ("wrong", 0.5, 0.0)] {
        model.always(Stage::Judge, judged(&json!([{"defect": 1, "finding": 1}]), grade));
        let result =
            json_of(&user, &["cases.json", "--results=run.json", "--judge=judge.env"], 0).await;
        let figures = ["inline_right", "minor_right"].map(|name| figure(&result, name));
        assert_eq!(figures, [Some(inline), Some(minor)], "{grade}");
    }
    assert_eq!(model.calls_to(Stage::Review).len(), 1);
    let asked = model.calls_to(Stage::Judge).pop().unwrap();
    assert!(asked.offers_tools() && asked.user.contains(BUG) && asked.user.contains("Unchecked"));
    assert!(!asked.user.contains("Labelled") && !asked.user.contains("Twice"), "{}", asked.user);
}

#[tokio::test]
async fn results_that_are_not_of_these_cases_are_refused() {
    let (repo, _model, user) = with_severities();
    repo.write("run.json", json_of(&user, &["cases.json"], 0).await.to_string());
    repo.write("empty.json", r#"{"version": 1, "configurations": []}"#);
    repo.write("later.json", r#"{"version": 2, "configurations": []}"#);
    for (file, phrase) in [
        ("run.json", "none of these cases"),
        ("cases.json", "cannot read the results"),
        ("empty.json", "has no results"),
        ("later.json", "version 2"),
    ] {
        assert!(user.run(&["eval", "--results", file]).await.refusal().contains(phrase), "{file}");
    }
}

#[tokio::test]
async fn cases_that_the_results_lack_are_named() {
    let model = ScriptedModel::start();
    model.always(Stage::Review, Reply::review([]));
    let repo = Repo::init();
    let user = Nitless::default().in_folder(repo.path()).envs(model.env());
    repo.write("run.json", json_of(&user, &["--case=go-relock"], 0).await.to_string());
    let run =
        user.run(&["eval", "--results=run.json", "--case=go-relock", "--case=ruby-bang"]).await;
    assert!(run.stderr.contains("the results lack 1 case: ruby-bang"), "{run:#?}");
}

#[tokio::test]
async fn an_invalid_label_gets_a_warning() {
    let (repo, [base, head]) = history();
    let (_model, user) = project(&repo);
    let labels = json!([
        {"path": "pay.py", "line": 3, "severity": "High"},
        {"path": "./pay.py", "line": 3},
        {"path": "pay.py", "line": 4},
        {"path": "pay.py", "line": 1, "severity": "major"},
    ]);
    let case = json!({"id": "a", "base_sha": base, "head_sha": head, "issues": labels});
    repo.write("cases.json", json!([case]).to_string());
    let run = user.run(&["eval", "cases.json", "--quiet"]).await;
    let warnings: Vec<_> = run.stderr.lines().filter_map(|it| it.split_once("`a`, ")).collect();
    assert_eq!(
        warnings.into_iter().map(|(_, phrase)| phrase).collect::<Vec<_>>(),
        [
            "the label at ./pay.py:3 names a file that the case does not have",
            "the label at pay.py:4 names a line that its file does not have",
            "the label at pay.py:1 has a severity other than critical, high, medium or low",
        ]
    );
}

#[tokio::test]
async fn a_case_of_which_nothing_is_read_makes_the_evaluation_incomplete() {
    let (_repo, _model, user) = with_severities();
    let run = user.env("REVIEW_IGNORED_FILES", "*.py,*.md").run(&["eval", "cases.json"]).await;
    assert!(run.status == 3 && run.stdout.contains("Incomplete: a,"), "{run:#?}");
}

#[tokio::test]
async fn a_judge_matches_findings_in_place_of_line_numbers() {
    let (repo, _) = history();
    let (model, user) = project(&repo);
    repo.write("judge.env", "AI_MODEL=dull\n");
    let args = ["--from-history", "--judge", "judge.env"];
    for (matches, status, recall) in [
        (json!([]), 0, Some(0.0)),
        (json!([{"defect": 1, "finding": 2}]), 0, Some(1.0)),
        (json!([{"defect": 1, "finding": 3}]), 3, None),
    ] {
        model.always(Stage::Judge, judged(&matches, "wrong"));
        let result = json_of(&user, &args, status).await;
        assert_eq!(
            (&result["judge"], &result["configurations"][0]["figures"]["recall"]["value"]),
            (&json!("dull"), &json!(recall))
        );
    }
    let Call { system, user, .. } = model.calls_to(Stage::Judge).remove(0);
    let varying = regex::Regex::new(r"Today is .*").unwrap();
    insta::assert_snapshot!(varying.replace(&format!("{system}\n\n{user}"), "…"));
}

#[tokio::test]
async fn bad_cases_are_refused_before_any_is_paid_for() {
    let (repo, [base, head]) = history();
    let (model, user) = project(&repo);
    let case = |id, repo, head: &str| json!({"id": id, "repo": repo, "base_sha": base, "head_sha": head, "issues": []});
    let valid = case("a", "acme/shop", &head);
    for (cases, phrase) in [
        (json!([]), "it has no cases"),
        (json!([{"id": "a"}]), "missing field `base_sha` at line 1"),
        (json!([valid, valid]), "two cases have the id `a`"),
        (json!([valid, case("b", "acme/shop", "f00dfeed")]), "the case `b` needs a clone"),
        (json!([case("d", "acme/shop", &base)]), "the case `d` changes no file"),
        (json!([case("c", "../shop", &head)]), "`repo` must be OWNER/NAME"),
    ] {
        repo.write("cases.json", cases.to_string());
        let run = user.run(&["eval", "cases.json"]).await;
        assert!(run.refusal().contains(phrase), "{}", run.stderr);
    }
    assert!(user.run(&["eval", "--case", "nope"]).await.refusal().contains("no case `nope`"));
    repo.write("typo.env", "AI_MODLE=dull\n");
    assert!(user.run(&["eval", "--compare=typo.env"]).await.refusal().contains("mean AI_MODEL?"));
    let fresh = Repo::branched_from(&[("a.py", "a()\n")]);
    let run = user.run(&["eval", "--from-history", fresh.path().to_str().unwrap()]).await;
    assert!(run.refusal().contains("no fix could be traced"));
    assert!(model.calls().is_empty());
}

#[tokio::test]
async fn a_defect_counts_as_found_at_either_of_its_labelled_places() {
    let model = ScriptedModel::start();
    model.always(Stage::Verify, Reply::confirm(1));
    let user = Nitless::default().envs(model.env());
    for found in [
        finding("src/lists.rs", 3, "ids.sort_unstable();"),
        finding("src/gate.rs", 13, "self.blocked.binary_search(&user).is_ok()"),
    ] {
        model.once(Stage::Review, Reply::review([found]));
        let result = json_of(&user, &["--case=rust-unsorted"], 0).await;
        assert_eq!(result["configurations"][0]["cases"][0]["found"], 1, "{result}");
        assert_eq!(result["labels"], "model_written");
    }
}

#[tokio::test]
async fn an_evaluation_stops_early_if_every_case_fails() {
    let model = ScriptedModel::start();
    model.always(Stage::Review, Reply::error(401, "invalid_api_key", "Wrong key"));
    let run = Nitless::default().envs(model.env()).run(&["eval"]).await;
    assert_eq!((run.status, model.calls().len()), (3, 3));
    assert!(run.stderr.contains("Wrong key") && run.stderr.contains("Stopped"), "{run:#?}");
}

#[tokio::test]
async fn the_deciding_line_of_nine_in_ten_built_in_cases_reaches_the_first_prompt() {
    #[derive(Deserialize)]
    struct Case {
        id: String,
        title: String,
        defect: Option<String>,
        deciding: Deciding,
    }
    #[derive(Deserialize)]
    struct Deciding {
        path: String,
        line: String,
    }
    let files = fs::read_dir(workspace::root().join("functions/cli/cases")).unwrap();
    let texts = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    let cases: Vec<_> =
        texts.flat_map(|text| serde_saphyr::from_str::<Vec<Case>>(&text).unwrap()).collect();
    assert_eq!((cases.len(), cases.iter().filter(|case| case.defect.is_some()).count()), (24, 12));

    let model = ScriptedModel::start();
    model.always(Stage::Review, Reply::clean());
    json_of(&Nitless::default().envs(model.env()), &[], 0).await;
    let calls = model.calls();
    let is_missed = |Case { title, deciding: Deciding { path, line }, .. }: &&Case| {
        let call = calls.iter().find(|call| call.user.contains(title)).unwrap();
        assert!(!call.diff().contains(&format!("=== {path} ")), "{title}");
        !call.context().split("\n--- ").any(|file| file.starts_with(path) && file.contains(line))
    };
    let missed: Vec<_> = cases.iter().filter(is_missed).map(|case| &case.id).collect();
    println!("missed: {missed:?}");
    assert!(missed.len() * 10 <= cases.len(), "{missed:?}");
}
