//! Finds the Markdown in a person's text that a post shows as plain text, so that they can be told.

use std::collections::BTreeSet;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, TextMergeStream};

use super::inline::ACTIVE;

/// A kind of Markdown that has no effect in a post. It displays as its name in the plural.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum DisabledSyntax {
    Links,
    Mentions,
    #[strum(to_string = "references to issues")]
    References,
    Tables,
    Images,
    Headings,
    Quotes,
    #[strum(to_string = "task lists")]
    TaskLists,
    Strikethrough,
    #[strum(to_string = "HTML tags")]
    Html,
}

/// The kinds of Markdown in `text` that GitHub would act on in a person's comment, and that a post shows as plain text.
pub fn disabled_syntax(text: &str) -> BTreeSet<DisabledSyntax> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let (mut found, mut is_in_code) = (BTreeSet::new(), false);
    for event in TextMergeStream::new(Parser::new_ext(text, options)) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_code = true,
            Event::End(TagEnd::CodeBlock) => is_in_code = false,
            Event::Text(text) if !is_in_code => {
                found.extend(text.split_whitespace().filter_map(of_word));
            }
            other => found.extend(of_event(&other)),
        }
    }
    found
}

fn of_event(event: &Event<'_>) -> Option<DisabledSyntax> {
    Some(match event {
        Event::Start(Tag::Link { .. }) => DisabledSyntax::Links,
        Event::Start(Tag::Table(_)) => DisabledSyntax::Tables,
        Event::Start(Tag::Image { .. }) => DisabledSyntax::Images,
        Event::Start(Tag::Heading { .. }) => DisabledSyntax::Headings,
        Event::Start(Tag::BlockQuote(_)) => DisabledSyntax::Quotes,
        Event::Start(Tag::Strikethrough) => DisabledSyntax::Strikethrough,
        Event::TaskListMarker(_) => DisabledSyntax::TaskLists,
        // A tag with no end tag and no attribute is more likely code, as in `Vec<T>`.
        Event::Html(html) | Event::InlineHtml(html) if html.contains(['/', '=']) => {
            DisabledSyntax::Html
        }
        _ => return None,
    })
}

fn of_word(word: &str) -> Option<DisabledSyntax> {
    let found = ACTIVE.captures(word)?;
    if let Some(sign) = found.name("mention") {
        let is_email = word[..sign.start()].ends_with(|c: char| c.is_ascii_alphanumeric());
        return Some(if is_email { DisabledSyntax::Links } else { DisabledSyntax::Mentions });
    }
    let link = found.name("link").map(|_| DisabledSyntax::Links);
    link.or(found.name("reference").map(|_| DisabledSyntax::References))
}
