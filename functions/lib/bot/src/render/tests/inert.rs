//! Whatever text goes in, parsing what comes out finds our own structure and nothing active.

use std::sync::LazyLock;

use nitless_engine::report::Rejected;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeStream};
use regex::Regex;

use super::*;
use crate::render::{Check, Notice, markdown};
use crate::state::{PublishWarning, Skip};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    " ", " ", "\n", "\n", "\n\n", "\r\n", "\r", "\t", "    ", "word", "é", "1", ".", "(", ")", "!",
    "@", "@name", "\\@name", "&#64;name", "#", "#1", "o/r#1", "GH-", "GH-1", "/approve", "me@a.test",
    "https://a.test", "www.", ":", "//", "<https://a.test>", "[", "]", "[a](b)", "![a](b)", "[a]: b",
    "[^1]", "[^1]: a", "<", "<img src=a>", "</details>", "<!--", "<!-- nitless:summary -->", "&amp;",
    "`", "``", "```", "````", "~~~", "```suggestion\n", "```mermaid\n", "```rust\n", "$", "$$", "$a$",
    "*", "**", "_", "__", "~~", "\\", "|", "-|-", "- ", "+ ", "1. ", "7) ", "999999999. ", "> ", "# ",
    "---", "===", "[ ] ", "[!NOTE]", ":tada:", "\u{202e}", "\u{2028}", "\u{a0}", "\0", "\x01",
];

fn hostile() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(PIECES), 0..30).prop_map(|pieces| pieces.concat())
}

/// The structure of a post, after checking that nothing in it is active.
#[derive(Debug, Default)]
pub(super) struct Outline {
    /// The post's HTML, headings and links, in order.
    pub(super) frame: Vec<String>,
    /// The language and text of each block of code.
    code: Vec<(String, String)>,
}

pub(super) fn outline(post: &str) -> Outline {
    static ACTED_ON: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)@\w|#\d|gh-\d|://|www\.\w|\$.*\$|:tada:|^/approve").unwrap()
    });
    assert!(!post.contains(['\u{202e}', '\u{2028}', '\r', '\0', '\x01']), "{post:?}");

    let options = Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_MATH
        | Options::ENABLE_GFM;
    let parser = Parser::new_ext(post, options);
    assert_eq!(parser.reference_definitions().iter().count(), 0, "{post}");
    let mut outline = Outline::default();
    let mut in_code = false;
    for event in TextMergeStream::new(parser) {
        match event {
            Event::Text(text) if in_code => outline.code.last_mut().unwrap().1.push_str(&text),
            Event::Text(text) => assert!(!ACTED_ON.is_match(&text), "{text:?} in\n{post}"),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                outline.code.push((info.to_string(), String::new()));
                in_code = true;
            }
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Html(html) | Event::InlineHtml(html) => outline.frame.push(html.trim().into()),
            Event::Start(Tag::Heading { level, .. }) => outline.frame.push(level.to_string()),
            Event::Start(Tag::Link { dest_url, .. }) if dest_url.starts_with(REPOSITORY) => {
                outline.frame.push("link".into());
            }
            Event::Start(Tag::BlockQuote(None)) => outline.frame.push("quote".into()),
            Event::Start(
                Tag::Paragraph
                | Tag::HtmlBlock
                | Tag::List(_)
                | Tag::Item
                | Tag::Emphasis
                | Tag::Strong,
            )
            | Event::End(_)
            | Event::Code(_)
            | Event::SoftBreak
            | Event::HardBreak => {}
            active => panic!("{active:?} in\n{post}"),
        }
    }
    outline
}

/// Every post about a review in which `text` fills each field that is not ours.
fn posts(text: &str) -> Vec<String> {
    let own = || text.to_owned();
    let evidence =
        vec![Citation { path: text.into(), start_line: 1, line: 2, commit: Some(own()) }];
    let inline = Finding { path: text.into(), title: own(), body: own(), evidence, ..finding() };
    let in_full =
        Finding { id: "b".into(), inline: false, suggestion: Some(own()), ..inline.clone() };
    let unsure = Finding { confidence: Confidence::Low, blocking: false, ..in_full.clone() };
    let renamed =
        FileReport { old_path: Some(text.into()), ..file(text, FileStatus::Reviewed, text) };
    let report = Report {
        outcome: Outcome::Partial,
        cause: Some(own()),
        // A blank summary would lose its heading, rightly.
        summary: own() + "\n.",
        mismatch: Some(own()),
        findings: vec![inline.clone(), in_full, unsure],
        rejected: vec![Rejected { path: text.into(), line: 1, title: own(), reason: own() }],
        files: vec![renamed, file(text, FileStatus::Failed, text)],
        notes: vec![own(), own()],
        model: own(),
        ..clean()
    };
    let round = Round {
        commit: Some(text),
        notices: vec![Notice::Warning(PublishWarning::BlockStands(own()))],
        ..posted(&report)
    };
    vec![
        comment(&inline, round.links.files.as_ref()),
        round.summary(),
        round.review(Marker::Review { head: HEAD, generation: 1, edition: 0 }),
        Check::GaveUp(text, None).text().summary,
        Check::Skipped(&Skip::IgnoredAuthor(text.into())).text().summary,
    ]
}

/// The blocks of code that a post holds in one language.
fn code_in(language: &str, post: &str) -> Vec<String> {
    let code = outline(post).code.into_iter();
    code.filter(|(info, _)| info == language).map(|(_, code)| code).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn text_changes_no_structure_and_activates_nothing(text in hostile()) {
        for (post, plain) in posts(&text).iter().zip(posts("plain")) {
            let (found, expected) = (outline(post), outline(&plain));
            prop_assert_eq!(found.frame, expected.frame, "{}", post);
            prop_assert!(found.code.iter().all(|(info, _)| info != "mermaid"));
            prop_assert_eq!(code_in("suggestion", post), code_in("suggestion", &plain));
        }
    }

    #[test]
    fn no_word_is_lost(text in hostile()) {
        // A fence's info string is the one place where words go.
        prop_assume!(!text.contains("```") && !text.contains("~~~"));
        let words = |text: &str| text.matches("word").count();
        prop_assert_eq!(words(&markdown::prose(&text).0), words(&text));
        prop_assert_eq!(words(&markdown::line(&text).0), words(&text));
    }

    #[test]
    fn code_comes_through_byte_for_byte(text in hostile()) {
        let lines = text.replace(['\r', '\0', '\x01', '\u{202e}', '\u{2028}'], "") + ";";
        let fence = "~".repeat(100);
        let body = format!("{fence}go\n{lines}\n{fence}");
        let found = Finding { body, suggestion: Some(lines.clone()), inline: false, ..finding() };
        let comment = comment(&found, None);
        let summary = posted(&Report { findings: vec![found], ..clean() }).summary();
        for (language, post) in
            [("suggestion", &comment), ("go", &comment), ("rs", &summary), ("go", &summary)]
        {
            prop_assert_eq!(code_in(language, post), [format!("{lines}\n")]);
        }
    }
}
