use std::io::{Cursor, Write};

use futures::FutureExt;
use nitless_core::source::InMemory;
use nitless_core::{ChangeKind, FileChange, diff};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::*;

macro_rules! fixture {
    ($name:literal) => {
        ($name, include_str!(concat!("../../fixtures/evidence/", $name)))
    };
}

const PAY: &str = "shop/pay.py";
const JAVA: &str = "api/src/main/java/com/acme/Pay.java";

/// The evidence from some report files, for a change that adds the two sources to a repository that also has `others`.
fn collect(others: &[&str], files: &[(&str, &[u8])]) -> Evidence {
    let added = |(path, (_, text)): (&str, (&str, &str))| FileChange {
        path: path.into(),
        old_path: None,
        kind: ChangeKind::Added,
        content: diff::between(b"", text.as_bytes()),
        commentable: true,
    };
    let change = Change {
        files: [(PAY, fixture!("pay.py.txt")), (JAVA, fixture!("Pay.java.txt"))].map(added).into(),
        ..Change::default()
    };
    let head = InMemory(others.iter().map(|path| ((*path).into(), String::new())).collect());
    let rules = Rules::default();
    let mut collector = Collector::new(&change, &rules, Some(&head), true).now_or_never().unwrap();
    for (name, bytes) in files {
        if let Err(why) = collector.add(name, None, bytes) {
            collector.miss(name, &why);
        }
    }
    collector.finish()
}

fn evidence_text(others: &[&str], (name, text): (&str, &str)) -> String {
    let Evidence { by_file, failures, notes, .. } = collect(others, &[(name, text.as_bytes())]);
    let said =
        by_file.iter().flat_map(|(path, said)| said.iter().map(move |it| format!("{path}: {it}")));
    said.chain(failures).chain(notes).collect::<Vec<_>>().join("\n")
}

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive
            .start_file(
                name,
                SimpleFileOptions::default()
                    .compression_method(CompressionMethod::Deflated)
                    .compression_level(Some(1)),
            )
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn what_real_tools_write_is_read_however_it_was_saved() {
    let python = "shop/pay.py: No test ran these added lines: 6-7\nPatch coverage: the tests ran 4 of the 6 added lines that the report measures.";
    let java = format!(
        "{JAVA}: No test ran these added lines: 3, 6\nPatch coverage: the tests ran 2 of the 4 added lines that the report measures."
    );
    for ((name, text), expected) in [
        (fixture!("cobertura.xml"), python),
        (fixture!("lcov.info"), python),
        (fixture!("jacoco.xml"), &java),
        (
            fixture!("junit.xml"),
            "The test `tests.test_pay test_adds_the_fee` failed: assert 8 == 12 + where 8 = total(10, 2)",
        ),
        (fixture!("ruff.sarif"), "shop/pay.py: Line 1: F401 `os` imported but unused"),
        (fixture!("lint.txt"), "shop/pay.py: Line 1: F401 [*] `os` imported but unused"),
        (
            fixture!("typecheck.txt"),
            r#"shop/pay.py: Line 7: error: Incompatible return value type (got "str", expected "int") [return-value]"#,
        ),
    ] {
        assert_eq!(evidence_text(&[], (name, text)), expected, "{name}");
        assert_eq!(
            evidence_text(&[], (name, &format!("\u{feff}{}", text.replace('\n', "\r\n")))),
            expected,
            "{name}"
        );
    }
}

#[test]
fn other_forms_of_lint_are_read() {
    for (name, text) in [
        ("lint.log", "\n/build/shop/pay.py\n  5:3  \x1b[31mno good\x1b[0m\n  90:1  elsewhere\n"),
        ("typecheck.out", "shop\\pay.py(5,3): no good"),
        (
            "a.xml",
            r#"<checkstyle><file name="C:\b\shop\pay.py"><error line="5" source="no" message="good"/></file></checkstyle>"#,
        ),
    ] {
        assert_eq!(evidence_text(&[], (name, text)), "shop/pay.py: Line 5: no good", "{name}");
    }
}

#[test]
fn a_type_error_counts_on_any_line_of_a_file_that_may_be_shown() {
    let log = "shop/bill.py:3: broken\nconfig/secrets.yml:1: hidden\n/opt/site-packages/shop/bill.py:1: foreign\n/usr/lib/other.py:1: foreign";
    let others = ["shop/bill.py", "config/secrets.yml"];
    assert_eq!(
        evidence_text(&others, ("typecheck.txt", log)),
        "The type check at `shop/bill.py:3` failed: broken"
    );
    assert_eq!(evidence_text(&others, ("lint.txt", log)), "");
}

#[test]
fn coverage_of_another_file_with_the_same_name_is_not_used() {
    let nothing = "The coverage report measures none of the added lines.";
    assert_eq!(
        evidence_text(&["web/src/main/java/com/acme/Pay.java"], fixture!("jacoco.xml")),
        nothing
    );
    assert_eq!(
        evidence_text(&["old/shop/pay.py"], ("a.info", "SF:/build/old/shop/pay.py\nDA:6,0")),
        nothing
    );
    assert_eq!(evidence_text(&["old/pay.py"], ("a.info", "SF:pay.py\nDA:6,0")), nothing);
    assert!(
        evidence_text(&["old/shop/pay.py"], ("a.info", "SF:shop/pay.py\nDA:6,0"))
            .contains("lines: 6")
    );
}

#[test]
fn the_reports_of_an_archive_are_merged_without_the_damaged_ones() {
    let (_, lcov) = fixture!("lcov.info");
    let cut = &fixture!("jacoco.xml").1.as_bytes()[..1400];
    let archive = zipped(&[
        ("unit/lcov.info", lcov.as_bytes()),
        ("e2e/lcov.info", b"SF:shop/pay.py\nDA:6,2"),
        ("cut.xml", cut),
        ("index.html", b"<"),
        ("../plan.md", b"The plan."),
    ]);
    let evidence = collect(&[], &[("reports", &archive)]);
    assert_eq!(
        Vec::from_iter(evidence.by_file),
        [(PAY.into(), vec!["No test ran these added lines: 7".to_owned()])]
    );
    assert_eq!(evidence.documents, [(Kind::Plan, "The plan.".to_owned())]);
    assert!(
        evidence.notes[1].starts_with("The evidence in `reports/cut.xml` was not read: it"),
        "{:?}",
        evidence.notes
    );
}

#[test]
fn hostile_input_is_refused_or_stays_small() {
    let laughs = (1..40)
        .map(|n| format!("<!ENTITY a{n} '&a{0};&a{0};'>", n - 1))
        .collect::<Vec<_>>()
        .concat();
    let entities = format!(
        "<!DOCTYPE testsuite [<!ENTITY a0 SYSTEM 'a.txt'>{laughs}]><testsuite><testcase name='t'><failure message='&a39;'/></testcase></testsuite>"
    );
    assert_eq!(evidence_text(&[], ("a.xml", &entities)), "The test `t` failed: &a39;");

    let (deep, bomb) = (
        format!("<testsuite>{}", "<a>".repeat(100_000)),
        zipped(&[("a.info", &vec![0; MAX_REPORT_BYTES + 1])]),
    );
    let flood = format!(
        "<testsuite>{}</testsuite>",
        (0..1000)
            .map(|n| format!("<testcase name='{n}'><error/></testcase>"))
            .collect::<Vec<_>>()
            .concat()
    );
    let files = [
        ("deep", deep.as_bytes()),
        ("bomb", &bomb),
        ("torn", &bomb[..100]),
        ("flood", flood.as_bytes()),
        ("other", b"<html/>"),
    ];
    let evidence = collect(&[], &files);
    assert_eq!(evidence.failures.len(), 30);
    let causes = [
        "970 more problems",
        "nested more than 64 deep",
        "larger than 64 MiB",
        "a damaged archive",
        "in a format that Nitless can read",
    ];
    assert!(
        evidence.notes.len() == 5
            && evidence.notes.iter().zip(causes).all(|(note, cause)| note.contains(cause)),
        "{:?}",
        evidence.notes
    );
}

#[test]
fn a_runners_checkout_is_no_part_of_a_path() {
    let report = |path: &str| {
        evidence_text(
            &["pay.py"],
            ("a.info", &format!("SF:/home/runner/work/shop/shop/{path}\nDA:6,0")),
        )
    };
    assert!(
        report("shop/pay.py").contains("lines: 6") && report("pay.py").contains("measures none")
    );
}

#[test]
fn a_failed_test_in_a_denied_file_is_left_out() {
    let report = "<testsuite><testcase name='t' file='config/secrets.yml'><failure message='hidden'/></testcase></testsuite>";
    assert_eq!(evidence_text(&["config/secrets.yml"], ("a.xml", report)), "");
}

#[test]
fn a_report_that_would_take_too_much_work_is_cut_off() {
    let repeated = format!(
        "<testsuite><testcase name='{}'>{}</testcase></testsuite>",
        "a ".repeat(50_000),
        "<error/>".repeat(5000)
    );
    assert!(
        evidence_text(&[], ("a.xml", &repeated))
            .ends_with("CI reported 4750 more problems than the model was shown.")
    );
    let hollow = format!(r#"{{"runs": [{{"results": [{}{{}}]}}]}}"#, "{},".repeat(500_000));
    assert!(evidence_text(&[], ("a.sarif", &hollow)).contains("more than 500000 objects"));
    assert!(
        evidence_text(&[], ("a.info", &"SF:\n".repeat(500_001))).contains("500000 paths at most")
    );
}
