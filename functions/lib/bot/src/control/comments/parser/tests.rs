//! Comments, and what each asks for.

use nitless_engine::{Feedback, Finding};
use serde_json::json;

use super::*;

fn finding(id: &str, path: &str, line: u32, title: &str) -> Finding {
    let finding = json!({
        "id": id, "path": path, "start_line": line, "line": line, "side": "new", "inline": false,
        "grounded": true, "title": title, "body": "", "risk": "low", "confidence": "low",
        "verified": true, "blocking": false,
    });
    serde_json::from_value(finding).unwrap()
}

/// What a comment's directives name, as one word for each name.
fn named(comment: &str) -> String {
    let findings = [
        finding("aaaa0001", "src/Widget.java", 42, "Missing null check"),
        finding("aaaa0002", "src/Widget.java", 4, "Missing null check"),
        finding("aaaa0003", "my pic.py", 7, "`size` wraps"),
        finding("aaaa0004", "twin.rs", 1, "Leaks"),
        finding("aaaa0005", "twin.rs", 1, "Leaks"),
    ];
    let Some(Intent::Directives(directives)) = parse(comment, "nitless") else { return "-".into() };
    let all: Vec<_> = findings.iter().collect();
    let words = directives.iter().flat_map(|it| it.names(&all, None)).map(|named| match named {
        Named::One(id, None) => id[7..].to_owned(),
        Named::One(id, Some(reason)) => format!("{}({reason})", &id[7..]),
        Named::Unknown => "unknown".into(),
        Named::Ambiguous(_) => "ambiguous".into(),
    });
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_directive_names_a_finding_by_its_id_or_by_both_place_and_title() {
    for (comment, expected) in [
        ("@nitless resolved src/Widget.java:42 — Missing null check", "1"),
        ("@Nitless RESOLVED missing null check · `src/Widget.java:4`", "2"),
        ("@nitless resolved size wraps `my pic.py:7`", "3"),
        ("@nitless resolved `aaaa0004` and aaaa0001. Fine?", "1 4"),
        ("@nitless resolved\n- src/Widget.java:42 Missing null check\n- b.rs:1 Other", "1 unknown"),
        ("@nitless resolved aaaa0001\n\nStill working on aaaa0002.", "1"),
        ("@nitless resolved\n\n- aaaa0001\n\n- aaaa0002", "1 2"),
        ("@nitless resolved aaaa0001 bbbb0002", "1 unknown"),
        ("@nitless resolved aaaa0001 in 86acbf6", "1"),
        ("@nitless resolved src/Widget.java:42", "unknown"),
        ("@nitless resolved Missing null check", "unknown"),
        ("@nitless resolved Widget.java:42 Missing null check", "unknown"),
        ("@nitless resolved old/src/Widget.java:42 Missing null check", "unknown"),
        ("@nitless resolved src/Widget.java:420 Missing null check", "unknown"),
        ("@nitless resolved twin.rs:1 Leaks", "ambiguous"),
        ("@nitless resolved twin.rs:1 Leaks · aaaa0005", "5"),
        ("@nitless resolved\n\n> src/Widget.java:42 Missing null check", "unknown"),
        ("@nitless resolved\n```\naaaa0001\n```", "unknown"),
        ("@nitless resolved? aaaa0001", "-"),
        ("`@nitless resolved` aaaa0001", "-"),
        ("> @nitless resolved aaaa0001", "-"),
        ("```\n@nitless resolved aaaa0001\n```", "-"),
        ("<!-- @nitless resolved aaaa0001 -->", "-"),
        ("me@nitless resolved aaaa0001", "-"),
    ] {
        assert_eq!(named(comment), expected, "{comment}");
    }
}

#[test]
fn the_lines_below_a_decline_are_its_reason() {
    for (comment, expected) in [
        ("@nitless declined src/Widget.java:42 Missing null check", "1"),
        ("@nitless declined\r\nsrc/Widget.java:42 Missing null check\r\n\r\nÉ `x`", "1(É `x`)"),
        ("@nitless\ndeclined aaaa0001\nNever null.", "1(Never null.)"),
        ("@nitless declined aaaa0001: never null", "1(never null)"),
        (
            "@nitless declined aaaa0001\nOne.\n@nitless declined aaaa0002\nAs aaaa0003.",
            "1(One.) 2(As aaaa0003.)",
        ),
        ("@nitless declined aaaa0001\n\n> It is null.\n\n`x == null`", "1"),
    ] {
        assert_eq!(named(comment), expected, "{comment}");
    }
}

#[test]
fn a_command_is_a_word_after_a_slash_or_a_mention() {
    let command = |command, words: &str| Some(Intent::Command(command, words.into()));
    for (comment, expected) in [
        ("/review", command(Command::Review, "")),
        (
            "Done.\r\n/Review src/** the locking\r\nThanks",
            command(Command::Review, "src/** the locking"),
        ),
        ("Could you /review this again?", command(Command::Review, "")),
        ("@nitless review `a.rs`", command(Command::Review, "`a.rs`")),
        ("@nitless[bot], pause!", command(Command::Pause, "")),
        (
            "/remember Skip\nthe /review route",
            command(Command::Remember, "Skip\nthe /review route"),
        ),
        ("@nitless help me see why", Some(Intent::Mention)),
        ("Why, @nitless?", Some(Intent::Mention)),
        ("the /resolve route is broken", None),
        ("see docs/review and /reviews", None),
        ("`/review`\n\n> /review\n\n```\n/review\n```\n\n    /review", None),
        ("@nitless-staging review, @nitless/team", None),
    ] {
        assert_eq!(parse(comment, "nitless"), expected, "{comment}");
    }
}

#[test]
fn a_suppression_takes_its_options_before_its_text() {
    let suppression =
        parse_suppression("type:accepted_risk scope:`a/**` until:2030-01-31 Note: fine").unwrap();
    assert_eq!((suppression.feedback, &*suppression.scope), (Feedback::AcceptedRisk, "a/**"));
    assert_eq!(
        (&*suppression.rationale, suppression.expires.unwrap().year()),
        ("Note: fine", 2030)
    );
    assert!(parse_suppression("type:maybe x").unwrap_err().contains("accepted_risk"));
    assert!(parse_suppression("until:soon x").unwrap_err().contains("date"));
}
