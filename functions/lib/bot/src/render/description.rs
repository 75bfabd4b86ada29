//! Writes the bot's section of a pull request's description, and leaves the rest of that text alone.

use std::ops::Range;

use askama::Template;
use nitless_core::journal::Key;
use nitless_core::text::without_whitespace;
use nitless_forge::MAX_BODY_CHARS;
use pulldown_cmark::{Event, Parser, Tag};

use super::markdown;

const START: &str = "<!-- nitless:description -->";
/// The start of the section's last line. The rest is a hash of the section's text, which shows whether a person has
/// edited it.
const END: &str = "<!-- nitless:description-end ";

/// Whether `/describe apply` has written its text into the description, or why not.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Application {
    Written,
    /// The task did not read the whole change.
    Incomplete,
    /// A person has edited the bot's section, so replacing it would lose their words.
    Edited,
    /// The description leaves a block of code or HTML open. Inside it, the model's text would not be safe.
    UnclosedBlock,
    TooLong,
    /// The forge refused the edit, with this message.
    Refused(String),
}

/// The `description` with a section that holds the model's `text` about `commit`. The section replaces the bot's earlier
/// one, or else goes at the end.
pub(crate) fn with_description(
    description: &str,
    text: &str,
    commit: &str,
) -> Result<String, Application> {
    #[derive(Template)]
    #[template(path = "description.md")]
    struct Content<'a> {
        text: &'a str,
        commit: &'a str,
    }
    let content = markdown::fill(&Content { text, commit }).0;
    let section = format!("{START}\n\n{content}\n\n{}", end_line(&content));
    let new = match own_section(description) {
        None if description.trim().is_empty() => section.clone(),
        None => format!("{description}\n\n{section}"),
        Some(Range { start, end }) => {
            let (content, last) =
                description[start + START.len()..end].rsplit_once('\n').unwrap_or_default();
            if last != end_line(content) {
                return Err(Application::Edited);
            }
            [&description[..start], &section, &description[end..]].concat()
        }
    };
    if own_section(&new).is_none_or(|range| new[range] != section) {
        return Err(Application::UnclosedBlock);
    }
    if new.chars().count() > MAX_BODY_CHARS { Err(Application::TooLong) } else { Ok(new) }
}

/// The last line of a section with this `content`. White space does not count, since a browser changes line ends.
fn end_line(content: &str) -> String {
    format!("{END}{} -->", Key::of([without_whitespace(content).as_str()]).short(12))
}

/// The bytes of the bot's last section in a description, from its first marker to the end of its second. A marker
/// inside code or other HTML does not count.
fn own_section(description: &str) -> Option<Range<usize>> {
    let (mut start, mut section) = (None, None);
    for (event, range) in Parser::new(description).into_offset_iter() {
        let line = description[range.clone()].trim_end();
        match event {
            Event::Start(Tag::HtmlBlock) if line == START => start = Some(range.start),
            Event::Start(Tag::HtmlBlock) if line.starts_with(END) => {
                section = start.take().map(|start| start..range.start + line.len()).or(section);
            }
            _ => {}
        }
    }
    section
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(description: &str, text: &str) -> String {
        with_description(description, text, "abc1234").unwrap()
    }

    #[test]
    fn a_new_text_replaces_only_the_bots_section() {
        let first = apply("Before.", "Old text.").replace('\n', "\r\n");
        let second = apply(&format!("{first}\r\n\r\nAfter."), "New text.");
        assert!(second.starts_with("Before.\r\n\r\n") && second.ends_with("-->\r\n\r\nAfter."));
        assert!(second.contains("New text.") && !second.contains("Old text."));
    }

    #[test]
    fn applying_the_same_text_again_changes_nothing() {
        for description in ["", "Mine.", START] {
            let once = apply(description, "Text.");
            assert_eq!(apply(&once, "Text."), once);
        }
    }

    #[test]
    fn a_section_that_a_person_has_edited_is_kept() {
        let edited = apply("", "Old text.").replace("Old text.", "Old text. My note.");
        assert_eq!(with_description(&edited, "New.", "abc1234"), Err(Application::Edited));
    }

    #[test]
    fn markers_that_are_quoted_or_unpaired_enclose_nothing() {
        let quoted = format!("````\n{}\n````", apply("", "Quoted."));
        for description in [quoted, format!("{START}\n\nMine.")] {
            let twice = apply(&apply(&description, "Old text."), "New text.");
            assert!(twice.starts_with(&description) && !twice.contains("Old text."), "{twice}");
        }
    }

    #[test]
    fn the_models_text_cannot_end_the_section() {
        let once = apply("", &format!("A.\n\n{END}0 -->\n\n```\n{START}\n```\n\nOld text."));
        assert_eq!(apply(&once, "New text."), apply("", "New text."));
    }

    #[test]
    fn no_section_is_written_into_an_unclosed_block() {
        for description in ["```\nnever closed", "<pre>", "<!-- a note"] {
            let result = with_description(description, "```\n@team <img src=x>\n```", "abc1234");
            assert_eq!(result, Err(Application::UnclosedBlock), "{description}");
        }
    }

    #[test]
    fn a_description_with_no_room_is_refused() {
        let long = "a".repeat(MAX_BODY_CHARS);
        assert_eq!(with_description(&long, "Text.", "abc1234"), Err(Application::TooLong));
    }
}
