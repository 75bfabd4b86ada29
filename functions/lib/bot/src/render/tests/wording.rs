//! Snapshots of everything that the bot says.

use std::fmt::Write;

use insta::assert_snapshot;
use nitless_engine::report::Rejected;

use super::*;
use crate::render::{Approval, Channel, Check, Hold, Notice, verdict};
use crate::state::{PublishWarning, Skip};

fn minor() -> Finding {
    Finding {
        id: "d4e5f6".to_owned(),
        path: "src/ledger (v2).rs".into(),
        start_line: 88,
        line: 88,
        inline: false,
        title: "`attempts` wraps to 0 after 255 retries".to_owned(),
        body: "The counter is a `u8`, so a refund that keeps failing:\n\n\
            1. reaches 255,\n2. wraps, and looks new to the sweep."
            .to_owned(),
        risk: Risk::Medium,
        confidence: Confidence::Medium,
        blocking: false,
        suggestion: Some("    entry.attempts = entry.attempts.saturating_add(1);".to_owned()),
        ..finding()
    }
}

fn deleted() -> Finding {
    Finding {
        id: "0a0b0c".to_owned(),
        side: Side::Old,
        title: "The check for a negative amount is gone".to_owned(),
        body: "A refund of -5 now charges the customer.".to_owned(),
        confidence: Confidence::Medium,
        verified: false,
        blocking: false,
        suggestion: None,
        ..finding()
    }
}

fn busy() -> Report {
    let guess = Finding {
        id: "778899".to_owned(),
        path: "src/gateway.rs".into(),
        grounded: false,
        title: "The timeout may be in milliseconds".to_owned(),
        body: "If Client::timeout takes milliseconds, every call gives up after 30 ms.".to_owned(),
        risk: Risk::Low,
        confidence: Confidence::Low,
        suggestion: None,
        ..minor()
    };
    let mut report = Report {
        verdict: Verdict::RequestChanges,
        findings: vec![finding(), deleted(), minor(), guess],
        rejected: vec![Rejected {
            path: "src/refund.rs".into(),
            line: 57,
            title: "`order` may be `None`".to_owned(),
            reason: "Line 52 returns early when it is.".to_owned(),
        }],
        below_min_risk: 2,
        notes: vec!["The glob `docs/**/*.pdf` in `ignored-files` matched nothing.".to_owned()],
        ..clean()
    };
    report.files.extend([
        FileReport {
            old_path: Some("src/ledger.rs".into()),
            ..file("src/ledger (v2).rs", FileStatus::Reviewed, "Counts attempts.")
        },
        file("Cargo.lock", FileStatus::Ignored, "matches `*.lock`"),
        file("docs/flow.png", FileStatus::Skipped, "binary"),
    ]);
    report
}

fn short(outcome: Outcome, status: FileStatus, cause: &str) -> Report {
    let mut report = Report { outcome, cause: Some(cause.to_owned()), ..clean() };
    if outcome != Outcome::Partial {
        report = Report { files: Vec::new(), summary: String::new(), ..report };
    }
    report.files.push(file("src/ledger.rs", status, "the reason"));
    report
}

#[test]
fn a_summary_with_every_section() {
    assert_snapshot!(posted(&busy()).summary());
}

#[test]
fn a_summary_of_a_clean_review() {
    assert_snapshot!(posted(&clean()).summary());
}

#[test]
fn a_summary_of_a_failed_review() {
    let cause = "The provider answered 429: Rate limit reached. See https://example.test/limits.";
    let mut report = short(Outcome::Failed, FileStatus::Failed, cause);
    report.usage = Spend { calls: 4, cost_usd: None, ..Spend::default() };
    let answer = || "Must have admin rights to Repository.".to_owned();
    let notices = vec![
        Notice::Warning(PublishWarning::ApprovalStands(answer())),
        Notice::Warning(PublishWarning::BlockStands(answer())),
        Notice::Warning(PublishWarning::CommentsRefused("Line could not be resolved".to_owned())),
        Notice::Warning(PublishWarning::ReviewRefused("Pull request is locked".to_owned())),
        Notice::Retry(jiff::Timestamp::UNIX_EPOCH),
        Notice::CiNotGreen(Hold::Failing),
    ];
    assert_snapshot!(Round { notices, ..posted(&report) }.summary());
}

#[test]
fn a_document_has_every_finding_in_full_and_no_marker() {
    let removal = Finding { suggestion: Some(String::new()), ..minor() };
    let unfit = Finding { suggestion: Some("\u{202e}".to_owned()), ..minor() };
    let report = Report { findings: vec![finding(), removal, unfit], ..clean() };
    assert_snapshot!(Round::new(&report, Duration::from_secs(125)).markdown());
}

#[test]
fn inline_comments() {
    let unfit = Finding { suggestion: Some("\u{202e}".to_owned()), ..minor() };
    assert_snapshot!(
        [finding(), deleted(), unfit].each_ref().map(|it| comment(it, None)).join("\n")
    );
}

#[test]
fn review_bodies() {
    let (busy, clean) = (busy(), clean());
    let approved = Round { approval: Some(Approval::Given), ..posted(&clean) };
    let unlinked = Round { links: Links::default(), ..posted(&busy) };
    assert_snapshot!(
        unlinked.review(Marker::Review { head: HEAD, generation: 3, edition: 0 })
            + &approved.review(Marker::Review { head: HEAD, generation: 4, edition: 0 })
    );
}

#[test]
fn each_row_of_the_verdict_table() {
    let mut table = String::new();
    let mut add = |round: Round<'_>| {
        let check = round.check();
        let reasons = check.summary.lines().nth(2).unwrap();
        writeln!(table, "{}\n    {reasons}", check.title).unwrap();
        for channel in [round.channel, Channel::CiJob] {
            let next_step = verdict::next_step(&Round { channel, ..round.clone() }).0;
            for line in next_step.lines().filter(|line| !line.is_empty()) {
                writeln!(
                    table,
                    "    {}: {line}",
                    if channel == Channel::CiJob { "CI job" } else { "Service" }
                )
                .unwrap();
            }
        }
    };
    let with = |findings: &[Finding], report| Report { findings: findings.to_vec(), ..report };
    let partial = || short(Outcome::Partial, FileStatus::Omitted, "The call cap was reached.");
    let failed = || short(Outcome::Failed, FileStatus::Failed, "The provider is down.");
    for report in [
        with(&[finding()], clean()),
        with(&[finding(), minor()], clean()),
        with(&[finding()], partial()),
        short(Outcome::Declined, FileStatus::Ignored, "Every file is ignored."),
        failed(),
        with(&[minor()], failed()),
        partial(),
        short(Outcome::Declined, FileStatus::Omitted, "The change is too large."),
        with(&[minor()], clean()),
    ] {
        // Whatever the caller passes, only a clean review speaks of an approval.
        add(Round { approval: Some(Approval::Given), ..posted(&report) });
    }
    add(Round { advisory: true, ..posted(&busy()) });
    let report = clean();
    for hold in [Hold::Pending, Hold::Failing, Hold::Unreadable] {
        add(Round { hold: Some(hold), ..posted(&report) });
    }
    for approval in [
        Approval::Given,
        Approval::SwitchedOff,
        Approval::AuthorCannotPush,
        Approval::UnseenContent,
    ] {
        add(Round { approval: Some(approval), ..posted(&report) });
    }
    assert_snapshot!(table);
}

#[test]
fn checks_without_a_report() {
    let checks = [
        Check::Queued,
        Check::InProgress,
        Check::Superseded,
        Check::Closed,
        Check::Skipped(&Skip::Draft),
        Check::Skipped(&Skip::IgnoredAuthor("dependabot[bot]".into())),
        Check::StillBlocked(&Skip::Draft),
        Check::StillBlocked(&Skip::PausedHere),
        Check::Skipped(&Skip::PausedHere),
        Check::StillIncomplete(&Skip::MissingLabel),
        Check::Drafted,
        Check::SharedHead(12),
        Check::Waiting,
        Check::Skipped(&Skip::Paused),
        Check::GaveUp("the store failed", Some(jiff::Timestamp::UNIX_EPOCH)),
        Check::GaveUp("GitHub answered 502 Bad Gateway", None),
    ];
    let texts = checks.map(Check::text).map(|text| format!("{}\n{}\n", text.title, text.summary));
    assert_snapshot!(texts.join("\n"));
}

#[test]
fn an_advisory_summary_calls_nothing_blocking() {
    assert!(!Round { advisory: true, ..posted(&busy()) }.summary().contains("blocking"));
}

#[test]
fn a_blocking_finding_stays_in_view_even_with_low_confidence() {
    let unsure = Finding { confidence: Confidence::Low, inline: false, ..finding() };
    let mut findings = vec![minor(); 12];
    findings.push(unsure.clone());
    let summary = posted(&Report { findings, ..clean() }).summary();
    let (in_view, folded) = summary.split_once("<details>").unwrap();
    assert!(in_view.contains(&unsure.body));
    assert!(folded.starts_with("\n<summary>More findings (3)"));
}

#[test]
fn a_small_cost_is_never_shown_as_zero() {
    for (cost_usd, shown) in [
        (None, "cost unknown"),
        (Some(0.0), "$0.00"),
        (Some(0.000_02), "under $0.0001"),
        (Some(0.004_21), "$0.0042"),
        (Some(2.061), "$2.06"),
    ] {
        let mut report = clean();
        report.usage.cost_usd = cost_usd;
        assert!(posted(&report).summary().contains(&format!(" · {shown} · ")), "{shown}");
    }
    let repeated = Report { usage: Spend::default(), ..clean() };
    assert!(posted(&repeated).summary().contains(" · no model calls · "));
}
