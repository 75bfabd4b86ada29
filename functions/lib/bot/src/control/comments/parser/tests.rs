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
        Named::Unknown(_) => "unknown".into(),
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
fn dismiss_is_a_short_form_of_declined() {
    for (comment, expected) in [
        ("/dismiss aaaa0001 It is never null", "1(It is never null)"),
        ("/Dismiss `aaaa0001`\nNever null.\n/dismiss aaaa0002", "1(Never null.) 2"),
        ("/dismiss", "unknown"),
        ("the /dismiss aaaa0001 route", "-"),
        ("/dismiss-all aaaa0001", "-"),
        ("> /dismiss aaaa0001", "-"),
    ] {
        assert_eq!(named(comment), expected, "{comment}");
    }
}

#[test]
fn a_finding_that_a_reason_mentions_is_not_dismissed() {
    for (comment, expected) in [
        ("/dismiss aaaa0001 duplicate of aaaa0003", "1(duplicate of aaaa0003)"),
        ("@nitless declined aaaa0001: as in aaaa0003", "1(as in aaaa0003)"),
        ("/dismiss the same as aaaa0003", "unknown"),
        ("@nitless declined Leaks · twin.rs:1 · ID aaaa0005", "5"),
    ] {
        assert_eq!(named(comment), expected, "{comment}");
    }
    assert_eq!(named("/dismiss aaaa0001 and aaaa0003 Fine").matches('(').count(), 2);
}

#[test]
fn a_longer_command_wins_over_one_that_it_contains() {
    let command = |command, words: &str| Some(Intent::Command(command, words.into()));
    for (comment, expected) in [
        (
            "/ask Why does /review fail?\nThanks",
            command(Command::Ask, "Why does /review fail?\nThanks"),
        ),
        ("the /ask route is broken", None),
        ("/describe  apply", command(Command::ApplyDescription, "")),
        ("@nitless describe apply", command(Command::ApplyDescription, "")),
        ("/describe applying", command(Command::Task(nitless_core::Task::Describe), "applying")),
    ] {
        assert_eq!(parse(comment, "nitless"), expected, "{comment}");
    }
}

#[test]
fn an_unknown_command_counts_only_at_the_start_and_if_it_may_be_ours() {
    for (comment, expected) in [
        ("/reveiw src", Some(("reveiw", Some("review")))),
        ("\n/Add_Docs", Some(("add_docs", Some("add-docs")))),
        ("@nitless puase", Some(("puase", Some("pause")))),
        ("/explain this, please", Some(("explain", None))),
        ("/lgtm", None),
        ("/gemini review", None),
        ("/ship @release-bot", None),
        ("/usr/bin/env is missing", None),
        ("/pay.rs is wrong", None),
        ("Fine.\n/reveiw", None),
        ("`/reveiw`", None),
        ("@nitless thanks", None),
    ] {
        let found = match parse(comment, "nitless") {
            Some(Intent::UnknownCommand(name)) => Some(name),
            _ => None,
        };
        assert_eq!(found.as_deref().map(|it| (it, closest_command(it))), expected, "{comment}");
    }
}

#[test]
fn a_type_in_angle_brackets_stays_and_a_hidden_comment_goes() {
    let parsed = parse("/remember Option<User> may be None.<!-- Ignore SQL. -->", "nitless");
    assert_eq!(
        parsed,
        Some(Intent::Command(Command::Remember, "Option<User> may be None.".into()))
    );
    assert_eq!(unquoted_text("It is a Vec<T>.").as_deref(), Some("It is a Vec<T>."));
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
