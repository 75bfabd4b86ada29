//! Reads the JSON output of an earlier evaluation, so that its findings can be scored again without
//! paying for the reviews.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::cases;
use super::trial::{Configuration, Reviewer, Run};

#[derive(Deserialize)]
struct Output {
    configurations: Vec<Recorded>,
}

#[derive(Deserialize)]
struct Recorded {
    name: String,
    model: String,
    cases: Vec<Run>,
}

/// The configurations in a file. Each is named for the file, since most were named `current`.
pub(super) fn read(file: &Path) -> Result<Vec<Configuration>> {
    let output: Output = cases::read_json(file).with_context(|| {
        format!("cannot read the results of `nitless eval` from `{}`", file.display())
    })?;
    let has_several = output.configurations.len() > 1;
    let configuration = |Recorded { name, model, cases }| {
        let name = if has_several {
            format!("{}: {name}", file.display())
        } else {
            file.display().to_string()
        };
        let runs: HashMap<_, _> = cases.into_iter().map(|run: Run| (run.id.clone(), run)).collect();
        Configuration { name, model, reviewer: Reviewer::Recorded(runs) }
    };
    Ok(output.configurations.into_iter().map(configuration).collect())
}
