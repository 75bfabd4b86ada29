//! What the later rounds of a 25-file pull request send to the model.

use anyhow::{Result, ensure};
use nitless_core::model::Request;
use nitless_tests::github::Files;
use nitless_tests::model::{Reply, Stage};
use nitless_tests::scenario::{Scenario, posts};

use crate::change::{FILES, path, source};
use crate::scores::{Scores, figure};

pub(crate) async fn after_a_push_a_rebase_and_ci(scores: &mut Scores) -> Result<()> {
    let bot = Scenario::start(&[("REVIEW_APPROVE", "always")]).await;
    bot.model
        .always(Stage::Review, Reply::clean())
        .always(Stage::Summary, Reply::summary("Adds checks."));
    let files =
        |changed| (0..FILES).map(|file| (path(file), source(file, changed))).collect::<Files>();
    let edited =
        || files(true).write(&path(12), source(12, true).replacen("Cents::ZERO", "Cents::ONE", 1));
    let pull = bot.github.repo("acme/shop", files(false)).open(files(true));

    // The system prompt is the fixed prefix. All else is counted, the list of files included.
    let sent = || {
        let tokens = bot.model.calls().into_iter().map(|call| {
            Request::new(Stage::Review, String::new(), call.user.into(), "")
                .estimate("")
                .input_tokens
        });
        figure(tokens.sum())
    };
    bot.notify_and_settle(&pull, "opened").await;
    let first = sent();
    scores.note("25 files, 1,000 lines: the first round sends", first, "tokens");

    pull.push(edited());
    bot.notify_and_settle(&pull, "synchronize").await;
    let second = sent();
    ensure!(second > first, "the push was not read");
    scores.note("  a one-line push", second - first, "tokens");
    scores.check("  as a share of the first round", (second - first) / first * 100.0, 15.0, "%");

    pull.repo().commit([("README.md", "A shop.\n")]);
    pull.force_push(edited());
    pull.set_check("test", "queued");
    bot.notify_and_wait(&pull, "synchronize").await;
    ensure!(posts(&pull).ends_with("check neutral"), "the verdict is not held");
    let third = sent();
    scores.check("  a rebase, in tokens", third - second, 1.0, "");

    bot.deliver_and_wait(&pull.set_check("test", "success")).await;
    ensure!(
        posts(&pull).ends_with("APPROVED, summary, check success"),
        "the verdict is still held"
    );
    scores.check("  CI releasing the verdict, in tokens", sent() - third, 1.0, "");
    Ok(())
}
