//! The time and memory that a process takes.

use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use wait4::Wait4;

use crate::scores::Scores;

/// Ten times the work may cost ten times as much, and a fifth more for noise.
pub(crate) const LINEAR_GROWTH: f64 = 12.0;
/// The first argument that turns this binary into the launcher.
pub(crate) const LAUNCH: &str = "--launch";

/// The time and peak memory of one run, or the typical values of several.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub(crate) millis: f64,
    pub(crate) mebibytes: f64,
}

impl Cost {
    pub(crate) fn new(time: Duration, peak_kibibytes: u32) -> Self {
        Self { millis: time.as_secs_f64() * 1e3, mebibytes: f64::from(peak_kibibytes) / 1024.0 }
    }

    /// Scores this cost. That of the smallest job must stay under `target`. That of a larger job must grow linearly
    /// from `tenth`, the cost of a job a tenth of its size.
    pub(crate) fn score(self, label: &str, tenth: Option<Self>, target: Self, scores: &mut Scores) {
        let figures = [
            ("time", "ms", (|it| it.millis) as fn(Self) -> f64),
            ("peak memory", "MiB", |it| it.mebibytes),
        ];
        for (name, unit, of) in figures {
            let name = format!("{label}{name}");
            if let Some(tenth) = tenth {
                scores.note(&name, of(self), unit);
                scores.check("  against a tenth", of(self) / of(tenth), LINEAR_GROWTH, "x");
            } else {
                scores.check(&name, of(self), of(target), unit);
            }
        }
    }

    /// The median time and the highest peak of so many runs, after one that warms the page cache.
    pub(crate) async fn typical(runs: usize, run: impl AsyncFn() -> Result<Self>) -> Result<Self> {
        run().await?;
        let mut costs = Vec::new();
        for _ in 0..runs {
            costs.push(run().await?);
        }
        costs.sort_by(|a, b| a.millis.total_cmp(&b.millis));
        let mebibytes = costs.iter().map(|cost| cost.mebibytes).fold(0.0, f64::max);
        Ok(Self { millis: costs[runs / 2].millis, mebibytes })
    }

    /// Reads what [`launch`] wrote.
    pub(crate) fn from_launcher(stderr: &str) -> Result<Self> {
        let last = stderr.lines().next_back().unwrap_or_default();
        serde_json::from_str(last).with_context(|| format!("the launcher failed: {stderr}"))
    }
}

/// Runs a program to its end, and writes its cost as the last line of standard error. It fails if the
/// program does.
///
/// Linux starts a child's peak memory at that of its parent. The benchmark holds every prompt that
/// it was sent, so it starts its subjects through a fresh copy of itself.
pub(crate) fn launch(program: &str, args: &[String]) -> Result<ExitCode> {
    let start = Instant::now();
    let child = Command::new(program).args(args).spawn();
    let ended = child.with_context(|| format!("cannot start {program}"))?.wait4()?;
    let cost = Cost::new(start.elapsed(), (ended.rusage.maxrss / 1024).try_into()?);
    eprintln!("\n{}", serde_json::to_string(&cost)?);
    Ok(if ended.status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The resident memory of a running process: `RssAnon` for its heap now, or `VmHWM` at its peak.
pub(crate) fn mebibytes(process: u32, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    let kibibytes: f64 = line.context("the process has ended")?[1..].trim().parse()?;
    Ok(kibibytes / 1024.0)
}
