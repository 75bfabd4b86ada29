//! Parses a passage and writes it again, with nothing but paragraphs, lists, emphasis and code.

use std::mem;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::inline::{Inline, longest_ticks};
use super::unmask;

/// When untrusted Markdown is rewritten, the items of lists nested deeper than this become paragraphs.
const LIST_DEPTH: usize = 3;

/// The languages that a code block in untrusted Markdown may name. Others, such as `suggestion`, `mermaid` and `math`,
/// make GitHub do more than colour the code, and it adds to those from time to time.
const LANGUAGES: &str = "bash c c++ cc clojure console cpp cs csharp css dart diff dockerfile \
    elixir erlang ex go graphql groovy h haskell hcl hpp html ini java javascript js json jsx \
    kotlin kt lua makefile objc perl php powershell proto py python r rb rs ruby rust scala scss \
    sh shell sql swift text tf toml ts tsx typescript vue xml yaml yml zig";

/// Rewrites untrusted Markdown so that it is safe to post. The caller has replaced the characters in `MASKS`.
pub(super) fn rewrite(source: &str) -> String {
    let mut writer = Writer::default();
    for (event, range) in Parser::new(source).into_offset_iter() {
        let (before, from) = source.split_at(range.start);
        match event {
            Event::Start(Tag::Emphasis) => writer.emphasise("*", before, from),
            Event::Start(Tag::Strong) => writer.emphasise("**", before, from),
            event => writer.take(event),
        }
    }
    writer.written
}

#[derive(Default)]
struct Writer<'a> {
    written: String,
    paragraph: Inline,
    /// The language and text of the Markdown code block that the parser is inside, if any.
    code: Option<(&'static str, String)>,
    /// The italic or bold spans that have started and not yet ended, innermost last.
    emphases: Vec<Emphasis<'a>>,
    /// The Markdown lists that have started and not yet ended, innermost last.
    lists: Vec<List>,
}

enum Emphasis<'a> {
    /// Text that is meant to be italic or bold. The value is the `*` or `**` that ends it.
    Real(&'static str),
    /// Code that only looks like italic or bold text, such as `__init__` or `2*n*m`. The value is its delimiter.
    Literal(&'a str),
}

struct List {
    /// The number of the Markdown list's next item. `None` for a bulleted list.
    number: Option<u64>,
    /// The bullet or number of the current list item, kept until the item's first block is written. An empty item gets
    /// none.
    marker: Option<String>,
    /// The width of the Markdown list's last written bullet or number. Zero before the first item.
    indent: usize,
}

impl<'a> Writer<'a> {
    fn take(&mut self, event: Event<'_>) {
        match event {
            Event::Text(text) => match &mut self.code {
                Some((_, code)) => code.push_str(&unmask(&text)),
                None => self.paragraph.text(&unmask(&text)),
            },
            Event::Code(code) => self.paragraph.code(&unmask(&code)),
            Event::SoftBreak | Event::HardBreak => self.paragraph.mark("\n"),
            Event::End(TagEnd::Emphasis | TagEnd::Strong) => match self.emphases.pop() {
                Some(Emphasis::Real(mark)) => self.paragraph.mark(mark),
                Some(Emphasis::Literal(delimiter)) => self.paragraph.text(delimiter),
                None => {}
            },
            boundary => {
                let paragraph = mem::take(&mut self.paragraph).finish();
                if !paragraph.is_empty() {
                    self.write(&paragraph);
                }
                self.block_boundary(boundary);
            }
        }
    }

    /// Starts an italic or bold span with `mark`, or keeps its delimiter as text if it looks like code, as in
    /// `__init__`. `before` is the source before the delimiter, and `rest` starts with it.
    fn emphasise(&mut self, mark: &'static str, before: &str, rest: &'a str) {
        let in_word = before.ends_with(|c: char| c.is_ascii_alphanumeric() || "_/.".contains(c));
        match rest.get(..mark.len()) {
            Some(delimiter) if in_word || rest.starts_with("__") => {
                self.paragraph.text(delimiter);
                self.emphases.push(Emphasis::Literal(delimiter));
            }
            _ => {
                self.paragraph.mark(mark);
                self.emphases.push(Emphasis::Real(mark));
            }
        }
    }

    /// Handles the start or end of a Markdown block, such as a list or a code block. A heading becomes a paragraph, and
    /// a horizontal rule is dropped.
    fn block_boundary(&mut self, boundary: Event<'_>) {
        match boundary {
            Event::Start(Tag::CodeBlock(kind)) => {
                let language = match kind {
                    CodeBlockKind::Fenced(info) => highlighting(&info),
                    CodeBlockKind::Indented => "",
                };
                self.code = Some((language, String::new()));
            }
            Event::End(TagEnd::CodeBlock) => {
                if let Some((language, code)) = self.code.take() {
                    self.write(&fence(language, code.strip_suffix('\n').unwrap_or(&code)));
                }
            }
            Event::Start(Tag::List(number)) => {
                self.lists.push(List { number, marker: None, indent: 0 });
            }
            Event::Start(Tag::Item) => {
                if let Some(list) = self.lists.last_mut() {
                    // A number with ten digits is not a valid list marker.
                    let number = list.number.map(|number| number.min(999_999_999));
                    list.marker = Some(number.map_or("- ".to_owned(), |n| format!("{n}. ")));
                    list.number = number.map(|number| number + 1);
                }
            }
            Event::End(TagEnd::List(_)) => drop(self.lists.pop()),
            _ => {}
        }
    }

    /// Appends a paragraph or code block to the output, indented for the Markdown lists that it is inside.
    fn write(&mut self, block: &str) {
        let (mut first, mut rest) = (String::new(), String::new());
        // Only a list's later items follow without a blank line. A first item could be read as
        // more of the paragraph above it, and its code would then no longer be code.
        let mut tight = false;
        for list in self.lists.iter_mut().take(LIST_DEPTH) {
            if let Some(marker) = list.marker.take() {
                tight |= list.indent > 0;
                list.indent = marker.len();
                first.push_str(&marker);
            } else {
                first.push_str(&" ".repeat(list.indent));
            }
            rest.push_str(&" ".repeat(list.indent));
        }
        if !self.written.is_empty() {
            self.written.push_str(if tight { "\n" } else { "\n\n" });
        }
        self.written.push_str(&indent_lines(&first, &rest, block));
    }
}

/// The language to highlight for a code block's language tag or a file's extension. Empty if it is not in `LANGUAGES`.
pub(super) fn highlighting(name: &str) -> &'static str {
    LANGUAGES.split(' ').find(|known| known.eq_ignore_ascii_case(name)).unwrap_or("")
}

/// Wraps `lines` in a Markdown code block tagged `info`, fenced with more backticks than any run inside it.
pub(super) fn fence(info: &str, lines: &str) -> String {
    let ticks = "`".repeat(longest_ticks(lines).max(2) + 1);
    let end = if lines.is_empty() { "" } else { "\n" };
    format!("{ticks}{info}\n{lines}{end}{ticks}")
}

/// Puts `first` before a text's first line, and `rest` before every other that is not empty.
pub(super) fn indent_lines(first: &str, rest: &str, text: &str) -> String {
    let mut indented = String::from(first);
    for (index, line) in text.split_inclusive('\n').enumerate() {
        if index > 0 && line != "\n" {
            indented.push_str(rest);
        }
        indented.push_str(line);
    }
    indented
}
