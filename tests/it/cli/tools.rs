//! Context and tools over git, through the real client.

use std::os::unix::fs::symlink;

use nitless_tests::cli::Nitless;
use nitless_tests::git::Repo;
use nitless_tests::model::{Call, Quirks, Reply, ScriptedModel, Stage, finding};
use serde_json::json;

fn shop() -> Repo {
    let repo = Repo::branched_from(&[
        ("fees.py", "def fee():\n    return 3\n"),
        (".gitignore", "notes.txt\n"),
    ]);
    repo.write("notes.txt", "fee: kept_out\n").write("pay.py", "total = fee()\n");
    symlink("notes.txt", repo.path().join("link.txt")).expect("a link");
    repo.commit("Take the fee");
    repo
}

/// Also checks that they read no link, no ignored file and nothing in `.git`.
#[tokio::test]
async fn tools_read_the_version_under_review() {
    let repo = shop();
    repo.write("fees.py", "def fee():\n    return 4\n").git(&["add", "fees.py"]);
    repo.write("fees.py", "def fee():\n    return 5\n");
    for (flags, value) in [(&["--head=HEAD"][..], 3), (&["--staged", "--base=main"], 4), (&[], 5)] {
        let model = ScriptedModel::start_with(Quirks { streams: value != 4, ..Quirks::default() });
        let calls = [
            ("search", json!({"text": "return"})),
            ("search", json!({"text": "kept_"})),
            ("read_file", json!({"path": "link.txt"})),
            ("read_file", json!({"path": "notes.txt"})),
            ("read_file", json!({"path": ".git/config"})),
        ];
        model
            .once(Stage::Review, Reply::calls(calls).reasoning("Look first."))
            .always(Stage::Review, Reply::clean());
        let user = Nitless::default().in_folder(repo.path()).envs(model.env());
        let run = user.run(&[&["review", "--format=json"], flags].concat()).await;
        assert_eq!((run.status, run.report().usage.calls), (0, 2));
        let results = model.calls().remove(1).results;
        assert!(results[0].contains(&format!("2|    return {value}")), "{results:?}");
        assert_eq!(results[1], "Nothing was found.");
        assert!(results[2..].iter().all(|result| result.starts_with("Error: no regular file")));
    }
}

/// Also checks that the output says so, and shows the finding's evidence.
#[tokio::test]
async fn a_server_that_refuses_tools_reviews_from_the_context() {
    let (repo, model) =
        (shop(), ScriptedModel::start_with(Quirks { refuses: &["tools"], ..Quirks::default() }));
    let found = finding("pay.py", 1, "total = fee()").citing("fees.py", "return 3");
    model.always(Stage::Review, Reply::review([found])).always(Stage::Verify, Reply::confirm(1));
    let user = Nitless::default().in_folder(repo.path()).envs(model.env());
    let text = user.run(&["review"]).await.stdout;
    assert!(text.contains("evidence: fees.py:2") && text.contains("refused the tools"), "{text}");
    let calls = model.calls();
    assert_eq!(calls.iter().map(Call::offers_tools).collect::<Vec<_>>(), [true, false, false]);
    assert!(calls[1].context().contains("2|    return 3"));

    let sarif = user.run(&["review", "--format=sarif"]).await.stdout;
    assert!(sarif.contains("relatedLocations") && sarif.contains("\"uri\": \"fees.py\""));
}

#[tokio::test]
async fn an_error_that_tools_may_have_caused_drops_them_for_that_request_only() {
    for phrase in ["Invalid request parameters.", "Tool call validation failed: no tool 'x'"] {
        let (repo, model) = (shop(), ScriptedModel::start());
        model
            .once(Stage::Review, Reply::error(400, "invalid_request", phrase))
            .always(Stage::Review, Reply::review([finding("pay.py", 1, "total = fee()")]))
            .always(Stage::Verify, Reply::confirm(1));
        let run =
            Nitless::default().in_folder(repo.path()).envs(model.env()).run(&["review"]).await;
        assert!(run.status == 1 && run.stdout.contains("refused the tools"), "{run:#?}");
        let offers: Vec<_> = model.calls().iter().map(Call::offers_tools).collect();
        assert_eq!(offers, [true, false, true]);
    }
}

#[tokio::test]
async fn an_unknown_server_gets_the_schema_only_after_the_last_round_of_tools() {
    let (repo, model) = (shop(), ScriptedModel::start());
    model
        .once(Stage::Review, Reply::calls([("search", json!({"text": "return"}))]))
        .always(Stage::Review, Reply::clean());
    let user = Nitless::default().in_folder(repo.path()).envs(model.env());
    user.env("REVIEW_TOOL_ROUNDS", "1").run(&["review"]).await;
    let [first, last] = model.calls().try_into().unwrap();
    assert!(first.offers_tools() && first.parameters["response_format"].is_null());
    assert!(!last.offers_tools() && last.parameters["response_format"]["type"] == "json_schema");
    assert!(last.user.contains(r#"search {"text":"return"}"#) && last.user.contains("return 3"));
}
