//! `make bench`: measures the given binaries, and fails if one misses a target.
//!
//! `docs/dev/measurements.md` explains the method.

mod bill;
mod change;
mod cold_start;
mod commands;
mod context;
mod cost;
mod dashboard;
mod growth;
mod load;
mod past;
mod reach;
mod real;
mod review;
mod rounds;
mod scores;

use std::env;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::scores::Scores;

fn main() -> Result<ExitCode> {
    // Cargo adds `--bench` to the arguments of every benchmark.
    let args: Vec<_> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    match args.as_slice() {
        [flag, program, args @ ..] if flag == cost::LAUNCH => cost::launch(program, args),
        [nitless, lambdas, only @ ..] => measure(Path::new(nitless), Path::new(lambdas), only),
        _ => bail!("expected the paths of nitless and of the functions; `make bench` gives them"),
    }
}

/// Runs the parts that are named, or all of them.
fn measure(nitless: &Path, lambdas: &Path, only: &[String]) -> Result<ExitCode> {
    let wants = |part: &str| only.is_empty() || only.iter().any(|name| name == part);
    let mut scores = Scores::start();
    // This part measures its own process, so it runs before the others have used any memory.
    if wants("load") {
        load::a_thousand_at_once(&mut scores)?;
    }
    tokio::runtime::Runtime::new()?.block_on(async {
        if wants("load") {
            load::three_thousand_files(nitless, &mut scores).await?;
        }
        if wants("review") {
            review::with_an_instant_model(nitless, &mut scores).await?;
            review::with_a_slow_model(nitless, &mut scores).await?;
        }
        if wants("context") {
            context::in_large_repositories(nitless, &mut scores).await?;
        }
        if wants("reads") {
            context::reads_of_a_review(&mut scores).await?;
        }
        if wants("reach") {
            reach::on_public_pull_requests(nitless, &mut scores).await?;
        }
        if wants("rounds") {
            rounds::after_a_push_a_rebase_and_ci(&mut scores).await?;
        }
        if wants("real") {
            real::large_changes(nitless, &mut scores).await?;
        }
        if wants("commands") {
            commands::on_real_changes(nitless, &mut scores).await?;
        }
        if wants("growth") {
            growth::from_one_to_ten_times(nitless, &mut scores).await?;
        }
        if wants("dashboard") {
            dashboard::with_a_long_history(nitless, &mut scores).await?;
        }
        if wants("starts") {
            cold_start::of_each_function(lambdas, &mut scores).await?;
        }
        if wants("cost") {
            bill::of_a_review_and_an_idle_month(lambdas, &mut scores).await?;
        }
        Ok(scores.finish())
    })
}
