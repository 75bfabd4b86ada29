//! `/describe`, `/changelog`, `/improve`, `/add-docs` and `/generate-tests`.

mod applying;
mod committing;

use nitless_core::model::Task::{self, AddDocs, Changelog, Describe, GenerateTests, Improve};
use nitless_tests::github::{AUTHOR, BOT};
use nitless_tests::model::Gate;
use nitless_tests::scenario::posts;
use serde_json::{Value, json};

use super::*;

const TASKS: [Task; 5] = [Describe, Changelog, Improve, AddDocs, GenerateTests];
const SIGNATURE: &str = "fn pay(mut total: u64, fee: u64) -> u64 {";
const SATURATING: &str = "    total = total.saturating_sub(fee);";

fn suggestion(path: &str, line: usize, quote: &str, replacement: &str, title: &str) -> Value {
    json!({"path": path, "line": line, "quote": quote, "replacement": replacement, "title": title, "body": ""})
}

/// A good answer to a task, for the first file that the model is shown, or else for the merge of the drafts.
fn good_answer(task: Task, call: &Call) -> Reply {
    let name = ["pay", "a", "b", "c"]
        .into_iter()
        .find(|it| call.user.contains(&format!("=== src/{it}.rs")));
    let name = name.unwrap_or("whole");
    let (path, signature) = (format!("src/{name}.rs"), SIGNATURE.replace("pay", name));
    let documented = format!("/// Takes the fee off.\n{signature}");
    let test = json!({"name": name, "code": format!("#[test]\nfn {name}_takes_the_fee() {{\n    assert_eq!({name}(5, 2), 3);\n}}")});
    let mut improvement = suggestion(&path, 2, FINE, SATURATING, "Stop at zero");
    improvement["body"] = json!("A fee above the total no longer panics. Ask @octocat.");
    Reply::json(&match task {
        Describe => {
            json!({"title": format!("Take the fee in {name}"), "body": "## Why\n\nFees were lost, @octocat.\n\n```sh\npay\n```"})
        }
        Changelog => json!({"entry": format!("### Fixed\n\n- The fee is taken in {name}.")}),
        Improve => json!({"suggestions": [improvement]}),
        AddDocs => {
            json!({"suggestions": [suggestion(&path, 1, &signature, &documented, &format!("Document `{name}`"))]})
        }
        GenerateTests => json!({"files": [{
            "path": "tests/fees.rs", "covers": format!("The fee in `{name}`."), "imports": [format!("use shop::{name};")],
            "opening": null, "tests": [test], "closing": null,
        }]}),
    })
}

fn script(bot: &Scenario) {
    for task in TASKS {
        bot.model
            .script(Stage::Task(task), move |call| good_answer(task, call).usage(1000, 0, 100));
    }
}

/// All that the bot has posted for tasks, with the ids of comments left out.
fn answers(pull: &Pull) -> String {
    let comments =
        pull.comments().into_iter().filter(|it| it.author == Some(BOT.into())).map(|it| it.body);
    let reviews = pull.reviews().into_iter().map(|review| {
        let inline =
            review.comments.iter().map(|it| format!("--- on {}:{}\n{}", it.path, it.line, it.body));
        format!("{}{}", review.body, inline.collect::<String>())
    });
    let all: Vec<_> =
        comments.chain(reviews).filter(|it| it.starts_with("<!-- nitless:answer")).collect();
    regex::Regex::new(r"(nitless:\D+)\d+")
        .expect("a pattern")
        .replace_all(&all.join("\n"), "${1}ID")
        .into()
}

/// A writer gives a command. Gives all answers so far.
async fn ask(bot: &Scenario, pull: &Pull, task: Task) -> String {
    assert_eq!(bot.comment(pull, MAINTAINER, &format!("/{task}")).await, "");
    answers(pull)
}

/// Also checks that the verdict does not change.
#[tokio::test]
async fn each_task_answers_a_small_change_with_one_call() {
    for task in TASKS {
        let (bot, repo) = shop(&[ALWAYS]).await;
        let pull = repo.open(pay(&[FINE]));
        script(&bot);
        bot.notify_and_settle(&pull, "opened").await;
        let (checks, calls) = (pull.checks(), bot.model.calls().len());
        let answer = ask(&bot, &pull, task).await;
        assert_snapshot(&format!("{task}_of_a_small_change"), &answer);
        assert_contains(&answer, "`scripted-model` · 1,000 tokens in, 100 out");
        assert_eq!((bot.model.calls().len() - calls, pull.checks()), (1, checks));
        assert_eq!(pull.reviews()[0].state, "APPROVED");
        let usage = visitor(&bot, MAINTAINER).await.get("/api/usage.csv").await.body;
        assert_contains(&usage, &format!("scripted-model,{task},1,1000,0,100,"));
    }
}

#[tokio::test]
async fn each_task_names_the_files_past_the_call_cap() {
    let (bot, repo) = shop(&[
        ("REVIEW_MAX_INPUT_TOKENS", "6000"),
        ("REVIEW_MAX_AI_CALLS", "3"),
        ("REVIEW_TRIGGER", "request"),
    ])
    .await;
    script(&bot);
    let steps: Vec<_> = (0..210).map(|at| format!("    let step_{at} = {at};\n")).collect();
    let files = ["a", "b", "c", "d"].into_iter().fold(
        Files::new().write("Cargo.lock", "1\n"),
        |files, name| {
            let signature = SIGNATURE.replace("pay", name);
            files.write(
                &format!("src/{name}.rs"),
                format!("{signature}\n    {FINE}\n{}    total\n}}\n", steps.concat()),
            )
        },
    );
    for task in TASKS {
        let pull = repo.open(files.clone());
        assert_snapshot(&format!("{task}_past_the_cap"), &ask(&bot, &pull, task).await);
        let calls = bot.model.calls_to(Stage::Task(task));
        let merges = calls.iter().filter(|call| call.user.contains("# The drafts")).count();
        assert_eq!((calls.len(), merges), (3, usize::from(matches!(task, Describe | Changelog))));
    }
}

/// Also checks that its earlier answer stays.
#[tokio::test]
async fn each_task_replies_with_the_cause_when_the_model_fails() {
    let (bot, pull) = unreviewed(&[("REVIEW_TRIGGER", "request")], &[FINE]).await;
    script(&bot);
    let mut replies = Vec::new();
    for task in TASKS {
        let earlier = ask(&bot, &pull, task).await;
        bot.model.always(Stage::Task(task), Reply::error(400, "invalid_request", "No such model."));
        replies.push(bot.comment(&pull, MAINTAINER, &format!("/{task}")).await);
        assert_eq!(answers(&pull), earlier);
    }
    assert_snapshot("tasks_with_a_failing_model", &replies.concat());
}

/// A task needs its setting to be on, a writer to ask, and no pause.
#[tokio::test]
async fn a_task_runs_only_where_it_is_allowed() {
    for task in TASKS {
        let switch =
            format!("REVIEW_{}_ENABLED", task.to_string().replace('-', "_").to_uppercase());
        let (bot, pull) =
            unreviewed(&[(&switch, "false"), ("REVIEW_TRIGGER", "request")], &[FINE]).await;
        assert_contains(
            &bot.comment(&pull, MAINTAINER, &format!("@nitless {task}")).await,
            &switch,
        );
        assert_eq!(bot.model.calls().len(), 0);
    }
    let settings =
        [("REVIEW_MANUAL_TRIGGER_ALLOWED_LOGINS", "listed"), ("REVIEW_TRIGGER", "request")];
    let (bot, pull) = unreviewed(&settings, &[FINE]).await;
    assert_eq!(bot.comment(&pull, "stranger", "/improve").await, "");
    assert_contains(&bot.comment(&pull, "listed", "/improve").await, "needs write access");
    assert_eq!(bot.comment(&pull, MAINTAINER, "See the /changelog page.").await, "");
    bot.comment(&pull, AUTHOR, "/pause").await;
    assert_contains(&bot.comment(&pull, MAINTAINER, "/describe").await, "Comment `/resume`");
    assert_eq!(bot.model.calls().len(), 0);
}

#[tokio::test]
async fn asking_again_replaces_only_that_tasks_earlier_answer() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    script(&bot);
    for task in [Describe, Improve, Changelog, Describe, Improve] {
        ask(&bot, &pull, task).await;
    }
    let all = answers(&pull);
    let counts = [
        "Take the fee in pay",
        "The fee is taken in pay",
        "```suggestion",
        "has replaced this one",
    ];
    assert_eq!(counts.map(|phrase| all.matches(phrase).count()), [1, 1, 1, 3], "{all}");
    assert_eq!(bot.model.calls_to(Stage::Task(Improve)).len(), 2);
    assert_eq!(pull.hidden_reviews(), [pull.reviews()[0].id]);
}

/// Also checks that a later round leaves the other suggestions alone.
#[tokio::test]
async fn no_suggestion_repeats_an_open_finding() {
    let (bot, pull) = reviewed(&[], &[BUG, FINE]).await;
    let suggestions = [
        suggestion(PAY, 2, BUG, "    total -= 1;", "Once"),
        suggestion(PAY, 3, FINE, SATURATING, "Stop at zero"),
    ];
    bot.model.always(Stage::Task(Improve), Reply::json(&json!({"suggestions": suggestions})));
    let answer = ask(&bot, &pull, Improve).await;
    assert_contains(&bot.model.calls().remove(2).user, "src/pay.rs:2: The fee is taken twice");
    assert_contains(&answer, "because a finding already covers its lines: Once");
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, COMMENTED+1, summary, check failure");

    push(&bot, &pull, &[FINE]).await;
    assert_eq!(posts(&pull), "DISMISSED+1, COMMENTED+1, summary, check success");
    assert_contains(&answers(&pull), "1 suggestion to commit");
}

#[tokio::test]
async fn no_suggestion_repeats_a_finding_that_was_made_while_the_task_ran() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    let (gate, suggestions) = (Gate::default(), [suggestion(PAY, 2, BUG, SATURATING, "Once")]);
    bot.model.always(
        Stage::Task(Improve),
        Reply::json(&json!({"suggestions": suggestions})).behind(&gate),
    );
    bot.deliver(&pull.comment(MAINTAINER, "/improve")).await;
    bot.run_control().await;
    let work = bot.take_work();
    let review = async {
        bot.model.wait_for_calls(1).await;
        bot.notify(&pull, "opened").await;
        bot.worker.handle(&bot.take_work(), None).await.unwrap();
        bot.run_control().await;
        gate.open();
    };
    tokio::join!(bot.worker.handle(&work, None), review).0.unwrap();
    bot.settle().await;
    assert_contains(
        &answers(&pull),
        "Left out, because a finding is on the same lines: 1 suggestion",
    );
    assert_eq!(pull.inline_comments().len(), 1);
}

#[tokio::test]
async fn suggestions_that_cannot_go_on_their_lines_become_blocks_to_copy() {
    for has_moved in [false, true] {
        let (bot, pull) = unreviewed(&[("REVIEW_TRIGGER", "request")], &[FINE]).await;
        script(&bot);
        bot.deliver(&pull.comment(MAINTAINER, "/improve")).await;
        bot.run_control().await;
        bot.worker.handle(&bot.take_work(), None).await.unwrap();
        if has_moved {
            pull.push(pay(&[FLAW, FINE]));
        } else {
            bot.github.on("POST", "/reviews").refuse(422, "Line could not be resolved");
        }
        bot.settle().await;
        let answer = answers(&pull);
        assert_contains(
            &answer,
            &format!("In place of `src/pay.rs:2`:\n\n  ```rs\n  {SATURATING}\n  ```"),
        );
        assert_eq!((answer.contains("has a newer commit"), pull.reviews().len()), (has_moved, 0));
    }
}

#[tokio::test]
async fn an_answer_that_was_stored_despite_an_error_is_posted_once() {
    for (task, path) in [(Improve, "/reviews"), (Describe, "/issues/*/comments")] {
        let (bot, pull) = unreviewed(&[("REVIEW_TRIGGER", "request")], &[FINE]).await;
        script(&bot);
        bot.github.on("POST", path).store_then_fail(502);
        ask(&bot, &pull, task).await;
        bot.settle().await;
        assert_eq!(answers(&pull).matches("nitless:answer").count(), 1);
    }
}
