//! Reads the reports of CI, and keeps what is relevant to a change.
//!
//! A fork's workflow can upload anything, so no report is trusted. Each input has a size limit and is never written to
//! disk. What is kept is redacted, and reaches the model as fenced data.

mod archive;
mod ci_report;
mod paths;
mod sarif;
#[cfg(test)]
mod tests;
mod text;
mod xml;

use nitless_core::evidence::{Evidence, FailedCheck, Kind};
use nitless_core::text::shorten;
use nitless_core::{Change, Source};

pub use self::archive::MAX_REPORT_BYTES;
use self::ci_report::{CiReport, CiReportBuilder};
use self::paths::Paths;
use crate::config::rules::{Rules, quote};

const MAX_DOCUMENTS: usize = 10;
const MAX_DOCUMENT_CHARS: usize = 20_000;
const UNKNOWN: &str = "it is not in a format that Nitless can read";
const MAX_NOTES: usize = 10;

/// Reads CI reports (tests, lints, coverage), and keeps what they say about one change.
pub struct Collector<'a> {
    rules: &'a Rules,
    paths: Paths,
    report: CiReport,
    reads_coverage: bool,
    /// How many more bytes may be unpacked from ZIP archives.
    unpack_bytes_left: usize,
    documents: Vec<(Kind, String)>,
    notes: Vec<String>,
}

impl<'a> Collector<'a> {
    /// Creates a collector of CI reports. The file list of `head` decides which file a report means if several have the
    /// same name. Coverage is used only with `reads_coverage`.
    pub async fn new(
        change: &Change,
        rules: &'a Rules,
        head: Option<&dyn Source>,
        reads_coverage: bool,
    ) -> Self {
        let others = match head {
            Some(head) => head.list(&"".into()).await.unwrap_or_default(),
            None => Vec::new(),
        };
        Self {
            rules,
            paths: Paths::new(change, rules, others),
            report: CiReport::default(),
            reads_coverage,
            unpack_bytes_left: archive::MAX_UNPACKED_BYTES,
            documents: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Reads a CI report, a text document or a ZIP of them. Without a `kind`, it is guessed from the name and content.
    /// The error is a phrase to put after a colon in a message.
    pub fn add(&mut self, name: &str, kind: Option<Kind>, bytes: &[u8]) -> Result<(), String> {
        match (self.take(name, kind, bytes)?, kind) {
            (true, _) => Ok(()),
            (false, Some(_)) => Err(UNKNOWN.into()),
            (false, None) => {
                Err(format!("{UNKNOWN}. If it is a log or a document, give its `kind`"))
            }
        }
    }

    /// Reads a file that may not be a CI report (unlike [`Self::add`]), and returns whether it is one. If it is
    /// unreadable but is a ZIP or is named like a report, adds a note for the user and returns `true`.
    pub fn offer(&mut self, name: &str, kind: Option<Kind>, bytes: &[u8]) -> bool {
        self.take(name, kind, bytes).unwrap_or_else(|why| {
            let is_meant = archive::is_zip(bytes) || archive::may_be_a_report(name);
            if is_meant {
                self.miss(name, &why);
            }
            is_meant
        })
    }

    fn take(&mut self, name: &str, kind: Option<Kind>, bytes: &[u8]) -> Result<bool, String> {
        if archive::is_zip(bytes) {
            self.add_archive(name, kind, bytes)
        } else {
            self.add_file(name, kind, bytes)
        }
    }

    /// Reads one CI report or text document, and returns whether its format is known. Nothing is kept of a damaged
    /// file.
    fn add_file(&mut self, name: &str, kind: Option<Kind>, bytes: &[u8]) -> Result<bool, String> {
        if bytes.len() > MAX_REPORT_BYTES {
            return Err(format!("it is larger than {} MiB", MAX_REPORT_BYTES >> 20));
        }
        let stem = name.rsplit(['/', '\\']).next().and_then(|name| name.split('.').next());
        let kind = kind.or_else(|| stem?.to_lowercase().parse().ok());
        let text = nitless_core::content::decode(bytes);
        if nitless_core::content::git_calls_binary(text.as_bytes()) {
            // A report in UTF-16 with no byte order mark would read as one that has nothing to say.
            return if kind.is_some() { Err("it is not UTF-8 text".into()) } else { Ok(false) };
        }
        let text = text.trim();
        if let Some(kind) = kind.filter(|kind| kind.is_document()) {
            if self.documents.len() == MAX_DOCUMENTS {
                return Err(format!("a review reads at most {MAX_DOCUMENTS} documents"));
            }
            let text = self.rules.redactor().text(text).replace("\r\n", "\n");
            self.documents.push((kind, shorten(&text, MAX_DOCUMENT_CHARS)));
            return Ok(true);
        }
        let mut builder =
            CiReportBuilder::new(&self.paths, self.rules, kind == Some(Kind::Typecheck));
        let is_known = match text.bytes().next() {
            // A compiler calls its standard input `<stdin>`.
            Some(b'<') if !text.split_once('>').is_some_and(|(_, rest)| rest.starts_with(':')) => {
                xml::read(text, &mut builder)?
            }
            Some(b'{') => sarif::read(text, &mut builder)?,
            _ if matches!(kind, Some(Kind::Lint | Kind::Typecheck)) => {
                text::read_log(text, &mut builder)
            }
            _ => text::read_lcov(text, &mut builder),
        };
        self.paths.check()?;
        self.report.merge(builder.report);
        Ok(is_known)
    }

    pub fn add_failure(&mut self, FailedCheck { name, output, errors }: &FailedCheck) {
        let mut builder = CiReportBuilder::new(&self.paths, self.rules, false);
        let told = errors
            .iter()
            .filter(|(path, ..)| builder.may_mention(path))
            .map(|(path, line, message)| format!("\n{path}:{line}: {message}"));
        let output = [output.clone()].into_iter().chain(told).collect::<String>();
        builder.failure("The check", name, &output);
        self.report.merge(builder.report);
    }

    /// Adds a note for the user that the CI report `name` was not read, and why, unless there are too many notes.
    pub fn miss(&mut self, name: &str, why: &str) {
        let note =
            format!("The evidence in {} was not read: {}.", quote(name), why.trim_end_matches('.'));
        if self.notes.len() < MAX_NOTES {
            self.notes.push(self.rules.redactor().text(&note).into_owned());
        }
    }

    pub fn finish(mut self) -> Evidence {
        if !self.reads_coverage && self.report.coverage.take().is_some() {
            self.notes
                .push("The coverage report was not used. Ask the person who runs Nitless to set `REVIEW_PATCH_COVERAGE_ENABLED`.".into());
        }
        let mut evidence = self.report.into_evidence();
        evidence.documents = self.documents;
        evidence.notes.extend(self.notes);
        evidence
    }
}
