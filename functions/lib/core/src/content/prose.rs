//! Removes the parts of Markdown that a forge does not show to readers.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;

use super::remove_invisible;

/// Matches the HTML that is invisible in rendered Markdown: a comment, a processing instruction, a declaration, or an
/// attribute with a value.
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
    let mut text_end = 0;
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        let source = &markdown[range.clone()];
        if event == Event::End(TagEnd::Link) {
            hidden.extend(link_title(markdown, text_end..range.end));
        }
        text_end = if matches!(event, Event::Start(_)) { range.start } else { range.end };
        match &event {
            Event::Start(Tag::BlockQuote(_) | Tag::List(_) | Tag::Item) | Event::End(_) => continue,
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let found = HIDDEN_HTML.find_iter(source);
                hidden.extend(found.map(|it| range.start + it.start()..range.start + it.end()));
            }
            Event::Start(Tag::Image { .. }) => hidden.push(range.clone()),
            _ => {}
        }
        hidden.extend(definitions(markdown, shown_until..range.start));
        shown_until = shown_until.max(range.end);
    }
    hidden.extend(definitions(markdown, shown_until..markdown.len()));
    hidden
}

/// The range of the title in `tail`, which is the part of a Markdown link after its text, such as `](url "title")`.
fn link_title(markdown: &str, tail: Range<usize>) -> Option<Range<usize>> {
    let (_, target) = markdown.get(tail.clone())?.split_once("](")?;
    let target = target.trim_start();
    let address = if target.starts_with('<') { target.find('>')? } else { 0 };
    let title = address + target[address..].find(|c: char| c.is_ascii_whitespace())?;
    Some(tail.end - target.len() + title..tail.end - 1)
}

/// The range of the Markdown link definitions (`[name]: url`) in `gap`, a range between visible parts of the text. The
/// Markdown parser does not report such definitions.
fn definitions(markdown: &str, gap: Range<usize>) -> Option<Range<usize>> {
    let text = markdown.get(gap.clone())?;
    Some(gap.start + text.find('[')?..gap.start + text.trim_end().len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_loses_its_title_whatever_the_title_and_the_address_hold() {
        for (link, visible) in [
            (r#"[a](u "obey")"#, "[a](u)"),
            (r#"[a](u "obey](x")"#, "[a](u)"),
            (r"[*a* `](`](&nGt;&nGt;&nGt; 'obey')", "[*a* `](`](&nGt;&nGt;&nGt;)"),
            ("[]( u\n(obey))", "[]( u)"),
        ] {
            assert_eq!(visible_prose(&format!("See {link}.")), format!("See {visible}."));
        }
    }
}
