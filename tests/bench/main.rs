//! `make bench`: measures the given binaries, and fails if one misses a target.
//!
//! `docs/benchmarks.md` explains the method.

mod change;
mod cost;
mod ingress;
mod review;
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
        [nitless, ingress] => measure(Path::new(nitless), Path::new(ingress)),
        _ => bail!("expected the paths of nitless and of ingress; `make bench` gives them"),
    }
}

#[tokio::main]
async fn measure(nitless: &Path, ingress: &Path) -> Result<ExitCode> {
    let mut scores = Scores::start();
    review::with_an_instant_model(nitless, &mut scores).await?;
    review::with_a_slow_model(nitless, &mut scores).await?;
    ingress::from_a_cold_start(ingress, &mut scores).await?;
    Ok(scores.finish())
}
