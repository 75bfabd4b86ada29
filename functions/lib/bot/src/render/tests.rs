//! A sample review, and tests of the text that is rendered for it.

mod inert;
mod limits;
mod wording;

use std::time::Duration;

use nitless_core::{Side, Spend};
use nitless_engine::Report;
use nitless_engine::report::{
    Citation, Confidence, FileReport, FileStatus, Finding, Outcome, Risk, VERSION, Verdict,
};

use super::{CommentStyle, Links, Marker, Round, inline_comment};

const STYLE: CommentStyle = CommentStyle::on_github(false);

const HEAD: &str = "9fceb02d0ae598e95dc970b74767f19372d61af8";
const REPOSITORY: &str = "https://github.com/acme/shop";

fn finding() -> Finding {
    Finding {
        id: "a1b2c3".to_owned(),
        path: "src/refund.rs".into(),
        start_line: 41,
        line: 42,
        side: Side::New,
        inline: true,
        grounded: true,
        title: "A retried refund is paid twice".to_owned(),
        body: "When the gateway times out after accepting a refund, the loop calls `send` again \
            with a fresh key, so the customer is refunded once for each attempt."
            .to_owned(),
        risk: Risk::High,
        confidence: Confidence::High,
        verified: true,
        blocking: true,
        minor: false,
        other_places: Vec::new(),
        suggestion: Some("    let key = Key::new();\n    for _ in 0..ATTEMPTS {".to_owned()),
        excerpt: None,
        evidence: Vec::new(),
        reviewer: nitless_engine::report::GENERAL_REVIEWER.into(),
        rule: None,
    }
}

fn file(path: &str, status: FileStatus, text: &str) -> FileReport {
    let read = status == FileStatus::Reviewed;
    FileReport {
        path: path.into(),
        old_path: None,
        status,
        reason: (!read).then(|| text.to_owned()),
        summary: read.then(|| text.to_owned()),
        unseen: !read,
    }
}

/// A review that read one file and found nothing.
fn clean() -> Report {
    let spend = Spend {
        calls: 2,
        input_tokens: 18_204,
        cached_input_tokens: 9_000,
        output_tokens: 912,
        cost_usd: Some(0.0312),
        estimated: false,
    };
    Report {
        mismatch: None,
        version: VERSION,
        outcome: Outcome::Reviewed,
        verdict: Verdict::Approve,
        lacks_only_files: false,
        cause: None,
        summary: "Retries refunds that time out, and records each attempt.".to_owned(),
        findings: Vec::new(),
        rejected: Vec::new(),
        below_min_risk: 0,
        failed_fixes: Vec::new(),
        suppressed: 0,
        files: vec![file("src/refund.rs", FileStatus::Reviewed, "Wraps `send` in a retry loop.")],
        notes: Vec::new(),
        admin_notes: Vec::new(),
        reviewers: Vec::new(),
        rules: Vec::new(),
        presentation: nitless_engine::report::presentation::Presentation::default(),
        model: "example-model".to_owned(),
        usage: spend,
    }
}

/// A round on a pull request, in which every inline finding got its comment.
fn posted(report: &Report) -> Round<'_> {
    let url = |rest: &str| format!("{REPOSITORY}/{rest}").parse().unwrap();
    let comments = report.findings.iter().filter(|finding| finding.inline);
    let links = Links {
        comments: comments.map(|found| (found.id.clone(), url("pull/7#discussion_r11"))).collect(),
        files: Some(url(&format!("blob/{HEAD}"))),
        summary: Some(url("pull/7#issuecomment-12")),
    };
    Round {
        commit: Some(HEAD),
        links,
        channel: STYLE.channel,
        ..Round::new(report, Duration::from_secs(41))
    }
}

#[test]
fn each_marker_matches_only_its_own_posts() {
    let markers = [
        Marker::Summary,
        Marker::Review { head: HEAD, generation: 1, edition: 0 },
        Marker::Review { head: HEAD, generation: 12, edition: 0 },
        Marker::Review { head: HEAD, generation: 1, edition: 2 },
        Marker::Delta(1),
        Marker::Reply(1),
        Marker::Finding("a1b2c3"),
    ];
    for marker in markers {
        // A comment that was edited in a browser comes back with CRLF.
        let body = format!("{marker}\r\nWords.");
        assert_eq!(Marker::read(&body), Some(marker));
        assert_eq!(markers.map(|other| other.is_on(&body)), markers.map(|other| other == marker));
    }
}

#[test]
fn a_marker_in_quoted_code_marks_nothing() {
    let quoted = Marker::Summary.to_string();
    let quoting = Finding { suggestion: Some(quoted.clone()), ..finding() };
    let body = comment(&quoting, None);
    assert!(body.lines().any(|line| line == quoted));
    assert!(!Marker::Summary.is_on(&body));
    assert_eq!(Marker::read(&body), Some(Marker::Finding("a1b2c3")));
    assert_eq!(Marker::read(&format!("> {quoted}")), None);
}

#[test]
fn an_id_cannot_end_its_marker() {
    assert_eq!(Marker::Finding("a -->\n@b").to_string(), "<!-- nitless:finding a--b -->");
}

fn comment(finding: &Finding, files: Option<&url::Url>) -> String {
    inline_comment(finding, &finding.id, files, STYLE)
}
