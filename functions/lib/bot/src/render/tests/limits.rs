//! Posts stay within GitHub's limits, and count what they leave out.

use regex::Regex;

use super::inert::outline;
use super::*;
use crate::render::{Check, Notice};
use crate::state::PublishWarning;

const LIMIT: usize = 65_535;

fn left_out(noun: &str, post: &str) -> usize {
    let count = Regex::new(&format!(r"too long: ([\d,]+) {noun}")).unwrap();
    count.captures_iter(post).map(|found| found[1].replace(',', "").parse::<usize>().unwrap()).sum()
}

fn assert_whole(post: &str) {
    assert!(post.len() <= LIMIT, "{} bytes", post.len());
    let frame = outline(post).frame;
    let tags = |tag: &str| frame.iter().filter(|part| *part == tag).count();
    assert_eq!(tags("<details>"), tags("</details>"));
    assert!(matches!(frame.last().unwrap().as_str(), "</sub>" | "</details>"));
}

#[test]
fn whole_findings_and_rows_are_trimmed_and_counted() {
    let body = format!("Start.\n\n```\n{}\n```\n\nFinish.", "界".repeat(300));
    let findings = (0..200).map(|n| Finding {
        title: format!("Defect {n}."),
        body: body.clone(),
        inline: false,
        ..finding()
    });
    let files = (0..3_000).map(|n| match n % 3 {
        0 => file(&format!("src/{n}.rs"), FileStatus::Reviewed, "A row."),
        1 => file(&format!("dist/{n}.js"), FileStatus::Ignored, "A row."),
        _ => file(&format!("lib/{n}.rs"), FileStatus::Omitted, "A row."),
    });
    let report = Report { findings: findings.collect(), files: files.collect(), ..clean() };
    let round = posted(&report);

    assert!(Marker::Summary.is_on(&round.summary()));
    for post in [round.summary(), round.check().summary] {
        assert_whole(&post);
        assert!(post.len() > LIMIT - 3_000, "the room is used");
        let shown = post.matches("Defect ").count();
        assert_eq!(shown + left_out("finding", &post), 200);
        assert_eq!(post.matches("Finish.").count(), shown);
        assert!((0..shown).all(|n| post.contains(&format!("Defect {n}."))));
        assert_eq!(post.matches("A row.").count() + left_out("file", &post), 3_000);
        assert!(post.contains("(omitted)") && !post.contains("(ignored)"));
    }
    let document = round.markdown();
    assert_eq!(document.matches("Finish.").count(), 200);
    assert_eq!(document.matches("A row.").count(), 3_000);
}

#[test]
fn huge_text_breaks_no_post_and_hides_no_other_finding() {
    for piece in ["&;", "界", "\n", "`\n", "- a\n", "\u{202e}"] {
        let huge = piece.repeat(100_000 / piece.len());
        let giant = Finding {
            path: huge.as_str().into(),
            title: huge.clone(),
            body: huge.clone(),
            suggestion: Some("a\n".repeat(7_900)),
            inline: false,
            ..finding()
        };
        assert_whole(&comment(&giant, None));
        assert!(Check::GaveUp(&huge, None).text().summary.len() <= LIMIT);

        let report = Report {
            cause: Some(huge.clone()),
            summary: huge.clone(),
            model: huge.clone(),
            notes: vec![huge.clone(); 9],
            findings: vec![giant, Finding { id: "b".into(), ..finding() }],
            ..clean()
        };
        let notices = vec![Notice::Warning(PublishWarning::BlockStands(huge))];
        let summary = Round { notices, ..posted(&report) }.summary();
        assert_whole(&summary);
        assert!(summary.contains(&finding().title));
    }
}
