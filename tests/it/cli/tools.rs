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

#[tokio::test]
async fn each_version_is_read_as_it_is_and_no_link_or_ignored_file_at_all() {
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

#[tokio::test]
async fn a_server_that_takes_no_tools_reviews_from_the_context_and_that_is_said() {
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
async fn a_refusal_that_tools_may_have_caused_costs_only_that_request_its_tools() {
    for words in ["Invalid request parameters.", "Tool call validation failed: no tool 'x'"] {
        let (repo, model) = (shop(), ScriptedModel::start());
        model
            .once(Stage::Review, Reply::error(400, "invalid_request", words))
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
async fn an_unknown_server_is_held_to_the_schema_only_once_no_call_is_wanted() {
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
