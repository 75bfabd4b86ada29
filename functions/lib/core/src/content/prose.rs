//! Removes the parts of Markdown that a forge does not show to readers.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use super::remove_invisible;

/// Matches the HTML that a reader does not see: a comment, a processing instruction, a declaration, or an attribute
/// with a value.
static HIDDEN_HTML: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?s)<!--.*?(?:-->|$)|<\?.*?(?:\?>|$)|<!\[CDATA\[.*?(?:\]\]>|$)|<![^>]*>?|\s+[[:word:]:-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]+)"#;
    Regex::new(pattern).expect("a built-in pattern is valid")
});

/// A description, an issue or a comment without its invisible characters, HTML comments, HTML
/// attributes, link definitions, link titles and images. Everything else stays as it was written.
pub fn visible_prose(markdown: &str) -> String {
    let mut hidden = hidden_ranges(markdown);
    hidden.sort_by_key(|range| range.start);
    let (mut visible, mut copied) = (String::new(), 0);
    for range in hidden {
        visible += &markdown[copied..range.start.max(copied)];
        copied = copied.max(range.end);
    }
    remove_invisible(&(visible + &markdown[copied..])).into_owned()
}

fn hidden_ranges(markdown: &str) -> Vec<Range<usize>> {
    let (mut hidden, mut shown_until) = (Vec::new(), 0);
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        let source = &markdown[range.clone()];
        match &event {
            Event::Start(Tag::BlockQuote(_) | Tag::List(_) | Tag::Item) | Event::End(_) => continue,
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let found = HIDDEN_HTML.find_iter(source);
                hidden.extend(found.map(|it| range.start + it.start()..range.start + it.end()));
            }
            Event::Start(Tag::Image { .. }) => hidden.push(range.clone()),
            Event::Start(Tag::Link { title, dest_url, .. }) if !title.is_empty() => {
                let address = source.rfind("](").map(|at| at + 2 + dest_url.len());
                let title = address.filter(|at| source.is_char_boundary(*at) && *at < source.len());
                hidden.extend(title.map(|at| range.start + at..range.end - 1));
            }
            _ => {}
        }
        hidden.extend(definitions(markdown, shown_until..range.start));
        shown_until = shown_until.max(range.end);
    }
    hidden.extend(definitions(markdown, shown_until..markdown.len()));
    hidden
}

/// The range of the Markdown link definitions (`[name]: url`) in `gap`, a range between visible parts of the text. The
/// Markdown parser does not report such definitions.
fn definitions(markdown: &str, gap: Range<usize>) -> Option<Range<usize>> {
    let text = markdown.get(gap.clone())?;
    Some(gap.start + text.find('[')?..gap.start + text.trim_end().len())
}
