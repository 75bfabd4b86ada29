//! What CI's reports say about a change, in one form for all formats.

use std::collections::{BTreeMap, BTreeSet};

use nitless_core::RepoPath;
use nitless_core::text::shorten;

use super::Evidence;
use super::paths::Paths;
use crate::config::Rules;

const MAX_ANNOTATIONS: usize = 200;
const MAX_FAILURES: usize = 30;
/// The most messages and failures that are read from one CI report.
const MAX_ENTRIES: usize = 250;
/// The most bytes that are read of one message or failure in a CI report.
const MAX_READ_BYTES: usize = 8 << 10;
const MAX_RANGES: usize = 40;
const MAX_ANNOTATION_CHARS: usize = 300;
const MAX_FAILURE_CHARS: usize = 1000;

#[derive(Default)]
pub(super) struct CiReport {
    /// For each added line that can be run, whether a test ran it. `None` without a coverage report.
    pub(super) coverage: Option<BTreeMap<RepoPath, BTreeMap<u32, bool>>>,
    annotations: BTreeSet<(RepoPath, u32, String)>,
    failures: Vec<String>,
    /// How many messages on lines, and failures of tests or checks, were dropped because there were too many.
    omitted: usize,
}

pub(super) struct CiReportBuilder<'a> {
    pub(super) paths: &'a Paths,
    rules: &'a Rules,
    /// Whether the report is from a type checker, whose messages on unchanged lines count too. A change can cause type
    /// errors on such lines, but no lint warnings.
    is_type_check: bool,
    entries: usize,
    pub(super) report: CiReport,
}

impl<'a> CiReportBuilder<'a> {
    pub(super) fn new(paths: &'a Paths, rules: &'a Rules, is_type_check: bool) -> Self {
        Self { paths, rules, is_type_check, entries: 0, report: CiReport::default() }
    }

    /// Records that this is a coverage report, even if it names no changed file.
    pub(super) fn begin_coverage(&mut self) {
        self.report.coverage.get_or_insert_default();
    }

    pub(super) fn line(&mut self, path: &RepoPath, line: u32, has_run: bool) {
        if self.paths.is_added(path, line) {
            self.report.cover(path.clone(), line, has_run);
        }
    }

    /// Whether a CI report's messages about the file at `path` may be shown to the model.
    pub(super) fn may_mention(&self, path: &RepoPath) -> bool {
        self.rules.exclusion(path).is_none()
    }

    pub(super) fn annotate(&mut self, path: &RepoPath, line: u32, text: &str) {
        if self.paths.is_added(path, line) {
            if self.count_entry() {
                let text = self.one_line(text, MAX_ANNOTATION_CHARS);
                self.report.annotate((path.clone(), line, text));
            }
        } else if self.is_type_check && self.may_mention(path) {
            self.failure("The type check at", &format!("{path}:{line}"), text);
        }
    }

    pub(super) fn failure(&mut self, what: &str, name: &str, output: &str) {
        if self.count_entry() {
            let name = self.one_line(name, MAX_ANNOTATION_CHARS);
            let output = self.one_line(output, MAX_FAILURE_CHARS);
            let separator = if output.is_empty() { "." } else { ": " };
            self.report.fail(format!("{what} `{name}` failed{separator}{output}"));
        }
    }

    /// Counts one message or failure, and returns whether it is within the limit. Redacting takes time, and a report
    /// can repeat one message many times.
    fn count_entry(&mut self) -> bool {
        self.entries += 1;
        self.report.omitted += usize::from(self.entries > MAX_ENTRIES);
        self.entries <= MAX_ENTRIES
    }

    /// Turns a CI message into one redacted line, shortened to `most` characters and an ellipsis. Half of a secret
    /// cannot be recognised, so a long text is cut at a space before redaction, and to its final length only after it.
    fn one_line(&self, text: &str, most: usize) -> String {
        let start = &text[..text.floor_char_boundary(MAX_READ_BYTES)];
        let start = if start.len() < text.len() {
            start.trim_end_matches(|c: char| !c.is_whitespace())
        } else {
            start
        };
        let redacted = self.rules.redactor().text(start);
        shorten(&redacted.split_whitespace().collect::<Vec<_>>().join(" "), most)
    }
}

impl CiReport {
    /// Records whether a test ran a line. The line counts as run if any coverage report says so.
    fn cover(&mut self, path: RepoPath, line: u32, has_run: bool) {
        *self.coverage.get_or_insert_default().entry(path).or_default().entry(line).or_default() |=
            has_run;
    }

    fn annotate(&mut self, annotation: (RepoPath, u32, String)) {
        if self.annotations.len() < MAX_ANNOTATIONS {
            self.annotations.insert(annotation);
        } else {
            self.omitted += 1;
        }
    }

    fn fail(&mut self, failure: String) {
        if self.failures.len() == MAX_FAILURES {
            self.omitted += 1;
        } else if !self.failures.contains(&failure) {
            self.failures.push(failure);
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        if let Some(files) = other.coverage {
            self.coverage.get_or_insert_default();
            for (path, lines) in files {
                for (line, has_run) in lines {
                    self.cover(path.clone(), line, has_run);
                }
            }
        }
        other.annotations.into_iter().for_each(|annotation| self.annotate(annotation));
        other.failures.into_iter().for_each(|failure| self.fail(failure));
        self.omitted += other.omitted;
    }

    pub(super) fn into_evidence(self) -> Evidence {
        let mut evidence = Evidence { failures: self.failures, ..Evidence::default() };
        if let Some(files) = self.coverage {
            let lines = || files.values().flat_map(BTreeMap::values);
            evidence.notes.push(match (lines().filter(|has_run| **has_run).count(), lines().count()) {
                (_, 0) => "The coverage report measures none of the added lines.".into(),
                (run, all) => format!("Patch coverage: the tests ran {run} of the {all} added lines that the report measures."),
            });
            for (path, lines) in
                files.iter().filter(|(_, lines)| lines.values().any(|has_run| !has_run))
            {
                let text = format!("No test ran these added lines: {}", uncovered_ranges(lines));
                evidence.by_file.insert(path.clone(), vec![text]);
            }
        }
        for (path, line, text) in self.annotations {
            evidence.by_file.entry(path).or_default().push(format!("Line {line}: {text}"));
        }
        if self.omitted > 0 {
            let note =
                format!("CI reported {} more problems than the model was shown.", self.omitted);
            evidence.notes.push(note);
        }
        evidence
    }
}

/// The numbers of the lines that no test ran, as a text such as `3-5, 9`.
fn uncovered_ranges(lines: &BTreeMap<u32, bool>) -> String {
    let lines: Vec<_> =
        lines.iter().filter(|(_, has_run)| !**has_run).map(|(line, _)| *line).collect();
    let mut ranges = lines.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let named = ranges.by_ref().take(MAX_RANGES).collect::<Vec<_>>().join(", ");
    if ranges.next().is_some() { format!("{named} and more") } else { named }
}
