//! Leaves out the sections of a coding agent's file that only describe other parts of the project.
//!
//! Such a file is often a description of the architecture with a few rules in it, and every request pays for all of it.
//! A lost rule costs more than its tokens, so a section stays if there is any doubt.

use std::cmp::Reverse;
use std::ops::Range;

use nitless_core::RepoPath;
use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};
use regex::regex;

/// A coding agent's rule file of up to this many bytes is sent to the model whole.
const WHOLE_BYTES: usize = 6_000;
/// When a rule file is shortened, a section of up to this many bytes without code or a file path is always kept,
/// because a rule can be a short plain statement.
const SHORT_PROSE_BYTES: usize = 250;
const LEFT_OUT: &str = "…\n\n";
const LEFT_OUT_NOTE: &str =
    "\n\n(`…` under a heading stands for a description that is left out here.)";

/// Whether part of a rule file has a word or sign that marks an instruction, such as `must`, `never` or ❌. These count
/// at any position, even in a comment in code.
fn has_demand(text: &str) -> bool {
    regex!(
        r"(?ix) \b(?: must | should | shall | never | always | avoid | prefer | ensure | required
            | forbidden | deprecated | (?:do|must|should|ca|wo)n['’]t | (?:do|may)[\s*_]+not | cannot
            | instead | make\ sure | remember | important\ (?:to|that) | needs?\ to | ha(?:ve|s)\ to )\b
        | \bimportant \s* [*:!.\r\n] | [❌✅⚠]"
    )
    .is_match(text)
}

/// Whether a line or a sentence of a rule file starts with a word of command, such as `use` or `keep`.
fn has_imperative(prose: &str) -> bool {
    regex!(
        r"(?imx) (?:^|[.:]\ ) [\W\d]* (?: use | keep | add | put | write | follow | no | only
            | run | update | regenerate | edit | wrap | name )\b"
    )
    .is_match(prose)
}

/// Whether a Markdown heading, such as "Conventions", announces rules. Even a plain statement or an example under it
/// then counts as a rule.
fn is_rule_heading(title: &str) -> bool {
    regex!(
        r"(?ix) \b(?: rule | convention | style | guideline | standard | practice | principle | pattern
            | pitfall | gotcha | invariant | securit | review | test )"
    )
    .is_match(title)
}

/// Whether Markdown text has a fenced code block, or a file path with a folder, such as `src/pay.rs`.
fn has_code(text: &str) -> bool {
    regex!(r"(?m)^\s*(?:```|~~~)|\w/[\w-]+\.\w").is_match(text)
}

/// Whether `text` mentions the file at `path`. A rule file may give paths relative to its own folder, so the file's
/// name with its last folder is enough.
fn names_file(text: &str, path: &RepoPath) -> bool {
    let start = path.as_str().rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash + 1);
    text.contains(&path.as_str()[start..])
}

/// A section of a Markdown rule file: the text under one heading, up to the next heading of any level.
struct Section {
    /// The byte offset in the Markdown text at which the section's heading starts.
    start: usize,
    body: Range<usize>,
    /// Whether the section's heading, or a heading above it, announces rules.
    is_under_rule_heading: bool,
}

/// Shortens a long English rule file towards [`WHOLE_BYTES`] by removing sections that seem to give no instruction and
/// name no `changed` file. Those with code or paths go first, and among equals the longest. Headings stay.
pub(super) fn without_descriptions(text: &str, changed: &[&RepoPath]) -> String {
    if text.len() <= WHOLE_BYTES || !is_english(text) {
        return text.to_owned();
    }
    let is_description = |section: &Section| {
        let body = &text[section.body.clone()];
        let prose =
            regex!(r"(?s)```.*?```").replace_all(&text[section.start..section.body.end], "");
        let mut comments = regex!(r"(?m)(?:^|\s)(?://|#|--|/?\*).*").find_iter(body);
        !section.is_under_rule_heading
            && (has_code(body) || body.len() > SHORT_PROSE_BYTES)
            && !has_demand(&prose)
            && !comments.any(|comment| has_demand(comment.as_str()))
            && !has_imperative(&prose)
            && !changed.iter().any(|path| names_file(&prose, path))
    };
    let mut descriptions: Vec<_> =
        sections(text).into_iter().filter(is_description).map(|it| it.body).collect();
    descriptions.sort_by_cached_key(|body| Reverse((has_code(&text[body.clone()]), body.len())));

    let mut length = text.len();
    descriptions.retain(|body| {
        let is_too_long = length > WHOLE_BYTES;
        length -= body.len();
        is_too_long
    });
    if descriptions.is_empty() {
        return text.to_owned();
    }
    descriptions.sort_by_key(|body| Reverse(body.start));
    let mut text = text.to_owned();
    for body in descriptions {
        text.replace_range(body, LEFT_OUT);
    }
    format!("{}{LEFT_OUT_NOTE}", text.trim_end())
}

/// Whether a rule file seems to be English: at least one word in fifty is `the`, and few letters are not ASCII.
/// Instructions are recognised only in English.
fn is_english(text: &str) -> bool {
    let articles = text.split_whitespace().filter(|word| word.eq_ignore_ascii_case("the")).count();
    let foreign_letters = text.chars().filter(|c| c.is_alphabetic() && !c.is_ascii()).count();
    articles * 50 >= text.split_whitespace().count() && foreign_letters * 200 < text.len()
}

fn sections(text: &str) -> Vec<Section> {
    let mut sections = Vec::<Section>::new();
    // The level of the outermost open heading that announces rules.
    let mut rule_level = None::<HeadingLevel>;
    for (event, heading) in Parser::new(text).into_offset_iter() {
        let Event::Start(Tag::Heading { level, .. }) = event else { continue };
        if let Some(last) = sections.last_mut() {
            last.body.end = heading.start;
        }
        rule_level = rule_level.filter(|outer| *outer < level);
        let title = &text[heading.clone()];
        if is_rule_heading(title) || has_demand(title) || has_imperative(title) {
            rule_level = rule_level.or(Some(level));
        }
        let body = heading.end..text.len();
        sections.push(Section {
            start: heading.start,
            body,
            is_under_rule_heading: rule_level.is_some(),
        });
    }
    sections
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tour(lines: usize) -> String {
        "The browser in `src/browser.ts` opens the page for the task.\n".repeat(lines)
    }

    fn is_kept(section: &str) -> bool {
        let text = format!(
            "# Guide\n\n{section}\n\n# Browser\n\n{}\n# Notes\n\n{}",
            tour(9),
            "Use the best. ".repeat(500)
        );
        let short = without_descriptions(&text, &[&"web/src/pay.ts".into()]);
        assert!(short.contains(&format!("# Browser\n{LEFT_OUT}# Notes")), "{short}");
        short.contains(section)
    }

    #[test]
    fn a_description_of_other_code_is_left_out() {
        assert!(!is_kept("## Cart\n\nThe cart in `src/cart.ts` holds the items of one customer."));
        assert!(!is_kept(
            "## Flow\n\n```mermaid\ngraph TD; Cart --> Checkout --> Payment --> Done\n```"
        ));
        assert!(!is_kept("## Flow\n\n```ts\n// 1. Add the fee in src/pay.ts\ncharge(order)\n```"));
        assert!(!is_kept(&format!("## Cart\n\n{}", "The cart holds the items. ".repeat(12))));
        assert!(!is_kept(
            "## Cart\n\nIt keeps important items.\n\n```ts\nsay('It may not be full')\n```"
        ));
    }

    #[test]
    fn a_section_that_may_be_a_rule_stays() {
        for section in [
            "## Cart\n\nThe cart in `src/cart.ts` never holds the items of two customers.",
            "## Logs\n\n- Use the logger in `src/log.ts` for all of the output of a task.",
            "## Logs\n\nThe logger is in `src/log.ts`. Use it for the output of a task.",
            "## API\n\nDo **not** change `src/gen/api.ts` by hand, since a tool writes it.",
            "## API\n\nYou shouldn't change `src/gen/api.ts` by hand, since a tool writes it.",
            "## API\n\nRun `make gen` after every change to the file `api/schema.proto`.",
            "## src/pay.ts\n\nIt takes the fee once for each order, and logs to `src/log.ts`.",
            "## Money\n\nAmounts are whole cents, in the database and in every message.",
            "## Code style\n\n### Errors\n\n```go\nreturn fmt.Errorf(\"load the cart: %w\", err)\n```",
            "## Logs\n\n```ts\n// Never log the whole request.\nlog(request.id)\n```",
            "## Cart\n\n**Important:** the cart in `src/cart.ts` holds one customer's items.",
            "## Payments\n\nThe function in `src/pay.ts` takes the fee once for each order.",
        ] {
            assert!(is_kept(section), "{section}");
        }
    }

    #[test]
    fn no_more_is_left_out_than_the_limit_asks_for() {
        let text = format!("# Small\n\n{}\n# Large\n\n{}", tour(20), tour(90));
        let expected = format!("# Small\n\n{}\n# Large\n…{LEFT_OUT_NOTE}", tour(20));
        assert_eq!(without_descriptions(&text, &[]), expected);
        assert_eq!(without_descriptions(&expected, &[]), expected);
    }

    #[test]
    fn a_file_in_another_language_stays_whole() {
        for rule in ["Benutze immer den Logger aus `src/log.ts`.\n", "必ず `src/log.ts` を使う。\n"]
        {
            let text = format!("# Logs\n\n{}\n# Browser\n\n{}", rule.repeat(300), tour(5));
            assert_eq!(without_descriptions(&text, &[]), text);
        }
    }
}
