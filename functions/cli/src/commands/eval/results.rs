//! Reads an earlier evaluation's JSON, so that its findings can be scored again without paying for the reviews.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::cases;
use super::run::{Configuration, Reviewer, Run};
use super::scores::VERSION;

#[derive(Deserialize)]
struct Output {
    version: u32,
    configurations: Vec<Recorded>,
}

#[derive(Deserialize)]
struct Recorded {
    name: String,
    model: String,
    cases: Vec<Run>,
}

/// Reads the results that an earlier `nitless eval` wrote as JSON. Each configuration in them is named after the file,
/// since most have the same name, `current`.
pub(super) fn read(file: &Path) -> Result<Vec<Configuration>> {
    let parse = || {
        let output: Output = cases::read_json(file)?;
        ensure!(output.version == VERSION, "it has version {}, not {VERSION}", output.version);
        ensure!(!output.configurations.is_empty(), "it has no results");
        Ok(output)
    };
    let output = parse().with_context(|| {
        format!("cannot read the results of `nitless eval` from `{}`", file.display())
    })?;
    let has_several = output.configurations.len() > 1;
    let configuration = |Recorded { name, model, cases }| {
        let name = if has_several {
            format!("{}: {name}", file.display())
        } else {
            file.display().to_string()
        };
        let runs = cases.into_iter().map(|run: Run| (run.id.clone(), run)).collect();
        Configuration { name, model, reviewer: Reviewer::Recorded(runs) }
    };
    Ok(output.configurations.into_iter().map(configuration).collect())
}
