//! One file of the revision under review. It is parsed as it is, and shown redacted.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::num::NonZero;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::thread;

use nitless_core::text::shorten;
use nitless_core::{Redactor, RepoPath, content};
use nitless_syntax::{Chain, Mention, Outline, mentions};

/// The most characters that the model is usually shown of one line of code from outside the diff.
pub(crate) const MAX_WIDTH: usize = 300;

/// For each file, the numbers of the lines that a prompt shows, as they are after the change.
pub(crate) type ShownLines = HashMap<RepoPath, BTreeSet<u32>>;

pub(crate) struct Document {
    pub(crate) path: RepoPath,
    raw: Lines,
    redactor: Arc<Redactor>,
    /// The file's redacted text, computed on first use. The inner value is `None` if the model may see the raw text.
    redacted: OnceLock<Option<Lines>>,
    outline: OnceLock<Outline>,
}

struct Lines {
    text: String,
    starts: Vec<usize>,
}

impl Lines {
    fn new(text: String) -> Self {
        let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
        Self { starts: starts.filter(|start| *start < text.len()).collect(), text }
    }

    /// The byte offset and the text of line `number`, counted from 1. A line that does not exist gives `(0, "")`.
    fn get(&self, number: u32) -> (usize, &str) {
        let start = (number as usize).checked_sub(1).and_then(|index| self.starts.get(index));
        start.map_or((0, ""), |&start| (start, self.text[start..].lines().next().unwrap_or("")))
    }
}

impl Document {
    pub(super) fn new(path: RepoPath, mut text: String, redactor: Arc<Redactor>) -> Self {
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        let (redacted, outline) = Default::default();
        Self { path, raw: Lines::new(text), redactor, redacted, outline }
    }

    pub(crate) fn line_count(&self) -> u32 {
        self.raw.starts.len().try_into().unwrap_or(u32::MAX)
    }

    pub(crate) fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::of(self.path.as_str(), &self.raw.text))
    }

    /// Parses the source code of several files on all cores, because parsing is most of the cost of finding related
    /// code.
    pub(crate) fn parse_all<'d>(documents: impl Iterator<Item = &'d Self>) {
        let waiting: Vec<_> = documents.filter(|it| it.outline.get().is_none()).collect();
        if waiting.len() < 2 {
            return;
        }
        let next = AtomicUsize::new(0);
        let work = || {
            while let Some(document) = waiting.get(next.fetch_add(1, Relaxed)) {
                document.outline();
            }
        };
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(waiting.len());
        thread::scope(|scope| {
            for _ in 1..threads {
                scope.spawn(work);
            }
            work();
        });
    }

    /// The text with its secrets still in it, to search and to parse.
    pub(crate) fn unredacted(&self) -> &str {
        &self.raw.text
    }

    /// The identifiers in the code of a line. They are not redacted, so they must not be shown to the model.
    pub(crate) fn mentions(&self, number: u32) -> impl Iterator<Item = Mention<'_>> {
        let ((start, line), outline) = (self.raw.get(number), self.outline());
        mentions(line).filter(move |mention| !outline.is_prose(start + mention.column()))
    }

    /// The identifiers on a line, also in strings and comments. They are not redacted, so they must not be shown.
    pub(crate) fn words(&self, number: u32) -> impl Iterator<Item = &str> {
        mentions(self.raw.get(number).1).map(|mention| mention.name)
    }

    /// The dotted name, such as `a.b.c`, whose last part is the identifier `mention` on line `number`. It may start on
    /// an earlier line.
    pub(crate) fn chain(&self, number: u32, mention: Mention<'_>) -> Chain {
        let end = self.raw.get(number).0 + mention.column() + mention.name.len();
        self.raw.text.get(..end).map_or_else(|| mention.chain(), Chain::ending)
    }

    /// The redacted lines. The whole file is redacted at once, because a line from the middle of a key cannot be
    /// recognised alone.
    fn redacted(&self) -> &Lines {
        let redacted = self.redacted.get_or_init(|| {
            let shown = content::show_file(&self.raw.text, &self.path);
            match (self.redactor.file(&self.path, &shown), &shown) {
                (Cow::Borrowed(_), Cow::Borrowed(_)) => None,
                (text, _) => Some(Lines::new(text.into_owned())),
            }
        });
        redacted.as_ref().unwrap_or(&self.raw)
    }

    /// A line with its secrets still in it, to parse.
    pub(crate) fn unredacted_line(&self, number: u32) -> &str {
        self.raw.get(number).1
    }

    /// The file's text with secrets redacted, as the model sees it.
    pub(crate) fn text(&self) -> &str {
        &self.redacted().text
    }

    /// A redacted line with its number, as the model reads it.
    pub(crate) fn numbered(&self, number: u32) -> String {
        numbered(number, self.redacted().get(number).1)
    }

    /// Formats some lines for a prompt, numbered and under the file's path. The `numbers` must be ascending.
    pub(crate) fn list(&self, numbers: impl IntoIterator<Item = u32>) -> String {
        let (mut text, mut last) = (heading(&self.path), None);
        for number in numbers {
            let gap =
                if last.replace(number).is_some_and(|it| it + 1 < number) { "…\n" } else { "" };
            write!(text, "{gap}{}", self.numbered(number)).expect("a string takes any text");
        }
        text
    }
}

/// The heading, `--- path`, that a prompt shows above the lines of a file outside the diff.
pub(crate) fn heading(path: &RepoPath) -> String {
    format!("\n--- {}\n", path.as_str().replace(char::is_control, "\u{fffd}"))
}

pub(crate) fn numbered(number: u32, line: &str) -> String {
    format!("{number}|{}\n", shorten(line, MAX_WIDTH))
}
