//! Measures `nitless review`, from the start of the process to its end.

use std::env;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nitless_engine::Outcome;
use nitless_tests::cli::Nitless;
use nitless_tests::model::{Call, Reply, ScriptedModel, Stage};

use crate::change::{Change, bug_in, buggy_files};
use crate::cost::{Cost, LAUNCH};
use crate::scores::Scores;

const RUNS: usize = 5;
const QUICK_CALL: Duration = Duration::from_secs(2);
const SLOW_CALL: Duration = Duration::from_secs(6);

/// The limits that the largest generated changes would exceed.
pub(crate) const CAPS: [&str; 3] =
    ["REVIEW_MAX_AI_CALLS", "REVIEW_MAX_TOKENS_PER_REVIEW", "REVIEW_MAX_REVIEW_COMMENTS"];

/// What nitless itself costs, at three sizes of change.
pub(crate) async fn with_an_instant_model(nitless: &Path, scores: &mut Scores) -> Result<()> {
    let mut smaller: Option<Cost> = None;
    for scale in [1, 10, 100] {
        let (change, model) = (Change::of_scale(scale)?, model(|_, _| Duration::ZERO));
        let cost = Cost::typical(RUNS, async || review(nitless, &change, &model).await).await?;

        let size = format!("Review of {} files, {scale},000 lines: ", change.files);
        cost.score(&size, smaller, Cost { millis: 150.0, mebibytes: 60.0 }, scores);
        smaller = Some(cost);
    }
    Ok(())
}

/// How close a review comes to the longest chain of calls that must follow one another.
///
/// One batch is slow to review and quick to verify, and the others are the reverse, so any needless
/// waiting shows. The summary is quick. It comes last, since it compares the verified findings.
pub(crate) async fn with_a_slow_model(nitless: &Path, scores: &mut Scores) -> Result<()> {
    let change = Change::of_scale(10)?;
    let model = model(|stage, call| match (stage, buggy_files(call.diff()).contains(&0)) {
        (Stage::Review, true) | (Stage::Verify, false) => SLOW_CALL,
        _ => QUICK_CALL,
    });
    let cost = review(nitless, &change, &model).await?;
    ensure!(model.calls_to(Stage::Review).len() > 1, "the change fitted in one batch");

    let chain = (SLOW_CALL + QUICK_CALL + QUICK_CALL).as_secs_f64() * 1e3;
    let calls = model.calls().len();
    scores.note(&format!("Review with a slow model, {calls} calls: time"), cost.millis, "ms");
    scores.note("  the longest chain of calls", chain, "ms");
    scores.check("  beyond that chain", (cost.millis / chain - 1.0) * 100.0, 15.0, "%");
    Ok(())
}

/// A model that finds and confirms each planted fault, and takes as long as `delay` says.
fn model(delay: fn(Stage, &Call) -> Duration) -> ScriptedModel {
    let model = ScriptedModel::start();
    let script = |stage, reply: fn(&Call) -> Reply| {
        model.script(stage, move |call| reply(call).after(delay(stage, call)));
    };
    script(Stage::Review, |call| Reply::review(buggy_files(call.diff()).into_iter().map(bug_in)));
    script(Stage::Verify, |call| Reply::confirm(buggy_files(call.diff()).len()));
    script(Stage::Summary, |_| Reply::summary("Guards the totals against overflow."));
    model
}

/// One review by a new user. Its cost counts only if all the work was done.
async fn review(nitless: &Path, change: &Change, model: &ScriptedModel) -> Result<Cost> {
    let nitless = nitless.to_str().context("the path of nitless is not UTF-8")?;
    let run = Nitless::default()
        .program(env::current_exe()?)
        .in_folder(change.repo.path())
        .envs(model.env())
        .envs(CAPS.map(|cap| (cap, "0")))
        .run(&[LAUNCH, nitless, "review", "--no-cache", "--format=json"])
        .await;

    let report = run.report();
    ensure!(report.outcome == Outcome::Reviewed, "{}: {:?}", report.outcome, report.cause);
    ensure!(report.files.len() == change.files, "{} files were reported", report.files.len());
    let found = report.findings.iter().filter(|finding| finding.verified && finding.inline).count();
    ensure!(found == change.bugs(), "{found} of {} faults were reported", change.bugs());
    Cost::from_launcher(&run.stderr)
}
