//! Makes up changes to a Rust service, of any size, with bugs planted for the model to find.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use nitless_tests::git::Repo;
use nitless_tests::model::{Finding, finding};

/// The size of the smallest change.
pub(crate) const FILES: usize = 25;
const CHANGED_LINES: usize = 1000;

const FUNCTIONS_PER_FILE: usize = 10;
const FILES_PER_BUG: usize = 5;
/// The text that occurs only on a line with a bug, followed by the number of its file.
const BUG: &str = "unchecked_";

const NOUNS: [&str; 11] = [
    "invoice", "shipment", "account", "voucher", "refund", "parcel", "booking", "payout", "ledger",
    "contract", "supplier",
];
const VERBS: [&str; FUNCTIONS_PER_FILE] = [
    "settle", "approve", "archive", "renew", "audit", "cancel", "merge", "export", "reopen",
    "split",
];

/// A repository whose branch holds the change.
pub(crate) struct Change {
    pub(crate) repo: Repo,
    pub(crate) files: usize,
}

impl Change {
    /// A change of `scale` times 25 files and 1,000 added or deleted lines.
    pub(crate) fn of_scale(scale: usize) -> Result<Self> {
        let (repo, files) = (Repo::branched_from(&[]), FILES * scale);
        for (branch, changed) in [("main", false), ("change", true)] {
            repo.git(&["switch", "--quiet", "--force-create", branch]);
            for file in 0..files {
                repo.write(&path(file), source(file, changed));
            }
            repo.commit("Work on the service");
        }
        let counts = repo.git(&["diff", "--numstat", "main"]);
        let lines: usize = counts.split_whitespace().flat_map(str::parse::<usize>).sum();
        ensure!(lines == CHANGED_LINES * scale, "the change has {lines} lines");
        Ok(Self { repo, files })
    }

    pub(crate) fn bugs(&self) -> usize {
        self.files / FILES_PER_BUG
    }
}

/// The numbers of the files whose bugs a prompt shows.
pub(crate) fn buggy_files(prompt: &str) -> BTreeSet<usize> {
    prompt.split(BUG).skip(1).filter_map(|rest| rest.split_once(')')?.0.parse().ok()).collect()
}

/// The model's finding for a file's bug.
pub(crate) fn bug_in(file: usize) -> Finding {
    finding(&path(file), 9, &format!("        .filter({BUG}{file})"))
        .replacement("        .filter(is_open)")
}

pub(crate) fn path(file: usize) -> String {
    format!("src/area_{}/{}_{file}.rs", file / 10, NOUNS[file % NOUNS.len()])
}

/// The text of a file. With `changed`, every other function has two deleted and six added lines.
pub(crate) fn source(file: usize, changed: bool) -> String {
    (0..FUNCTIONS_PER_FILE).map(|index| function(file, index, changed && index % 2 == 0)).collect()
}

fn function(file: usize, index: usize, changed: bool) -> String {
    let (noun, verb) = (NOUNS[(file + index) % NOUNS.len()], VERBS[index]);
    let number = file * FUNCTIONS_PER_FILE + index;
    let has_bug = index == 0 && file.is_multiple_of(FILES_PER_BUG);
    let filter = if has_bug { format!("{BUG}{file}") } else { format!("may_{verb}_{noun}") };
    let steps = if changed {
        format!(
            "        .filter({filter})
        .map(|{noun}| {noun}.amount.checked_mul(rates.lookup({number})?))
        .try_fold(Cents::ZERO, |total, amount| total.checked_add(amount?))
        .ok_or_else(|| Error::Overflow {{ {noun}: id, step: \"{verb}\" }})?;
    tracing::debug!(%id, %total, \"about to {verb} the {noun}s of region {file}\");
    metrics::counter!(\"{noun}s_to_{verb}_total\").increment({noun}s.len() as u64);"
        )
    } else {
        format!(
            "        .map(|{noun}| {noun}.amount * rates.lookup({number}).unwrap_or_default())
        .sum::<Cents>();"
        )
    };
    format!(
        "/// Works out what it costs to {verb} each open {noun}, and records the total.
pub async fn {verb}_{noun}s(db: &Pool, rates: &Rates, id: Id) -> Result<Cents, Error> {{
    let {noun}s = db.query(\"SELECT * FROM {noun}s_{file} WHERE owner = $1\", &[&id]).await?;
    if {noun}s.is_empty() {{
        return Err(Error::NothingTo(\"{verb}\", id));
    }}
    let total = {noun}s
        .iter()
{steps}
    db.record(id, Step::new({number}, \"{verb}\"), total).await?;
    Ok(total)
}}

"
    )
}
