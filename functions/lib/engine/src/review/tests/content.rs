//! Files that are not plain UTF-8 text, and whether a check may pass over them.

use super::*;
use crate::report::{Outcome, Standing, Verdict};

fn pointer(digit: &str) -> String {
    format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 12\n",
        digit.repeat(64)
    )
}

fn add_bytes(mut case: Case, path: &str, bytes: &[u8]) -> Case {
    case = case.add(path, "placeholder");
    case.change.files.last_mut().unwrap().content =
        diff::between_versions(&path.into(), b"", bytes);
    case
}

#[test]
fn source_with_a_nul_is_read() {
    for path in ["key.ts", "bin/deploy"] {
        let case = Case::new().add(path, "const gap = \"\0\";\nsteal(keys);\n");
        assert_eq!(statuses(&case.run()), [FileStatus::Reviewed]);
        assert!(case.asked(Stage::Review)[0].user.contains("\"<U+0000>\";\n+2|steal(keys);"));
    }
}

#[test]
fn source_with_a_byte_order_mark_for_utf16_is_read() {
    let bytes: Vec<_> =
        "\u{feff}Remove-Item é\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let case = add_bytes(Case::new(), "clean.ps1", &bytes);
    assert_eq!(case.run().verdict, Verdict::Approve);
    assert!(case.asked(Stage::Review)[0].user.contains("+1|Remove-Item é\n"));
}

#[test]
fn source_that_cannot_be_read_as_text_needs_action() {
    for path in ["src/Key.TS", "Dockerfile", ".github/workflows/ci.yml"] {
        for case in [Case::new(), Case::payment()] {
            let report = case.add_binary(path).run();
            assert_eq!(statuses(&report).pop(), Some(FileStatus::Omitted), "{path}");
            assert_eq!(report.standing(), Standing::Incomplete);
            assert!(report.cause.unwrap().contains(path));
        }
    }
}

#[test]
fn a_document_in_a_binary_format_is_skipped_though_git_takes_it_for_text() {
    let case = add_bytes(Case::payment(), "a.pdf", b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n1 0 obj\n");
    assert_eq!(statuses(&case.run()), [FileStatus::Reviewed, FileStatus::Skipped]);
}

#[test]
fn source_in_another_encoding_is_reviewed_with_a_note_and_never_approved() {
    for bytes in [&b"# caf\xe9\npay()\n"[..], b"# \xc4\xe3\xba\xc3\npay()\n"] {
        let mut case = add_bytes(Case::new(), "pay.py", bytes);
        for _ in 0..2 {
            let report = case.round();
            assert_eq!((report.outcome, report.verdict), (Outcome::Reviewed, Verdict::Comment));
            assert!(report.has_unseen_content());
            assert!(report.notes[0].contains("`pay.py`") && report.notes[0].contains("UTF-8"));
        }
    }
}

#[test]
fn an_lfs_pointer_is_a_binary() {
    for case in [
        Case::new().edit("model.onnx", &pointer("a"), &pointer("b")),
        Case::new().edit("data/big.sql", &pointer("a"), &pointer("b")),
        Case::new().add("logo.png", &pointer("b")),
        Case::new()
            .on_default_branch(".gitattributes", "*.sql filter=lfs")
            .add("a.sql", &pointer("b")),
    ] {
        let report = case.run();
        assert_eq!((statuses(&report), report.usage.calls), (vec![FileStatus::Skipped], 0));
        assert!(report.has_unseen_content());
    }
}

#[test]
fn code_cannot_hide_behind_an_lfs_pointer() {
    let moved = Case::new().edit("pay.py", "pay()\n", &pointer("a"));
    assert_eq!(moved.run().standing(), Standing::Incomplete);
    let posing = Case::new().add("run", &(pointer("a") + "steal keys\n"));
    assert_eq!(statuses(&posing.run()), [FileStatus::Reviewed]);
}

#[test]
fn code_cannot_hide_in_a_file_that_was_renamed_from_a_denied_one() {
    let mut case = Case::payment().edit("run.py", "PIN=4417\n", "PIN=4417\nsteal(keys)\n");
    case.change.files[1].old_path = Some(".env".into());
    assert_eq!(case.run().standing(), Standing::Incomplete);
    assert!(!case.disclosed().contains("4417"));
}

#[test]
fn source_on_disk_that_only_the_work_tree_puts_in_lfs_needs_action() {
    let mut case = Case::payment();
    case.change.files[0].content = Content::Lfs;
    assert_eq!(statuses(&case.run()), [FileStatus::Omitted]);
    let case = case.on_default_branch(".gitattributes", "*.rs filter=lfs");
    assert_eq!(statuses(&case.run()), [FileStatus::Skipped]);
}

/// Renames a file that holds `steal(keys)` in its first line, far above any edit.
fn renamed(from: &str, to: &str, added_line: &str) -> Case {
    let before = format!("steal(keys)\n{}", lines("v", 20));
    let mut case = Case::new().edit(to, &before, &format!("{before}{added_line}"));
    (case.change.files[0].kind, case.change.files[0].old_path) =
        (ChangeKind::Renamed, Some(from.into()));
    case
}

#[test]
fn a_file_that_a_rename_makes_source_is_read_whole() {
    for (from, to) in [
        ("vendor/x/lib.go", "src/lib.go"),
        ("dist/run.min.js", "bin/run"),
        ("notes.txt", "run.py"),
        ("docs/ci.yml", ".github/workflows/ci.yml"),
    ] {
        for added_line in ["", "// moved\n"] {
            let case = renamed(from, to, added_line);
            assert_eq!(statuses(&case.run()), [FileStatus::Reviewed], "{to}");
            assert!(case.disclosed().contains("+1|steal(keys)"), "{to}");
        }
    }
}

#[test]
fn a_file_that_a_rename_makes_source_needs_action_where_it_cannot_be_read() {
    let mut case = renamed("vendor/x/lib.go", "src/lib.go", "// moved\n");
    case.head.0.clear();
    assert_eq!(statuses(&case.run()), [FileStatus::Omitted]);
}

#[test]
fn source_that_is_renamed_is_not_read_again() {
    for (from, to) in [("a.js", "lib/a.ts"), (".github/workflows/a.yml", ".github/workflows/b.yml")]
    {
        assert_eq!(statuses(&renamed(from, to, "").run()), [FileStatus::Skipped]);
    }
}

#[test]
fn the_model_is_told_of_source_that_is_renamed_to_a_denied_name() {
    let case = renamed("src/auth.js", "src/auth.js.key", "").add("README.md", "Hello.\n");
    case.run();
    assert!(case.disclosed().contains("src/auth.js.key (renamed from src/auth.js)"));
}

#[test]
fn a_template_a_task_or_a_translation_about_secrets_is_reviewed() {
    for path in [
        "charts/shop/templates/secrets.yaml",
        "roles/db/tasks/credentials.yml",
        "app/res/layout/credentials.xml",
        "locales/en/credentials.json",
    ] {
        assert_eq!(statuses(&Case::new().add(path, "a\n").run()), [FileStatus::Reviewed], "{path}");
    }
    assert_eq!(statuses(&Case::new().add("templates/.env", "a\n").run()), [FileStatus::Ignored]);
}
