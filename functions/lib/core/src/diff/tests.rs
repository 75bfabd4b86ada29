use std::fmt::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::change::{Place, Side};

const EDIT: &str = "@@ -1 +1 @@\n-old\n+new\n";

fn outline(content: &Content) -> String {
    let Content::Text(hunks) = content else { return format!("{content:?}") };
    let hunks = hunks.iter().map(|hunk| {
        let lines = hunk.lines.iter().map(|line| match line.place {
            Place::Context { old, new } => format!("{old}={new}:{}", line.text),
            Place::Added(new) => format!("+{new}:{}", line.text),
            Place::Deleted(old) => format!("-{old}:{}", line.text),
        });
        format!("[{}]", lines.collect::<Vec<_>>().join("|"))
    });
    hunks.collect()
}

/// Checks a diff as it is, and as an editor on Windows would save it.
#[track_caller]
fn check(diff: &str, expected: &[&str]) {
    let files = parse(diff.as_bytes()).unwrap();
    let describe = |file: &FileChange| {
        let from = file.old_path.as_ref().map(|old| format!("{old} => ")).unwrap_or_default();
        format!("{} {from}{} {}", file.kind, file.path, outline(&file.content))
    };
    assert_eq!(files.iter().map(describe).collect::<Vec<_>>(), expected);
    let saved = format!("\u{feff}{}", diff.replace('\n', "\r\n"));
    assert_eq!(parse(saved.as_bytes()).unwrap(), files);
}

#[track_caller]
fn check_refused(diff: &str, line: usize, expected: &str) {
    let error = parse(diff.as_bytes()).unwrap_err();
    assert!(error.line == line && error.why.contains(expected), "{error}");
}

fn edit(old: &str, new: &str) -> String {
    format!("diff --git {old} {new}\nindex 1..2 100644\n--- {old}\t\n+++ {new}\t\n{EDIT}")
}

#[test]
fn paths_are_exact_under_any_prefix() {
    for (old, new, path) in [
        ("a/x b/y.rs", "b/x b/y.rs", "x b/y.rs"),
        ("i/src/a.rs", "w/src/a.rs", "src/a.rs"),
        ("a/b.rs", "a/b.rs", "a/b.rs"),
        ("my pic.txt", "my pic.txt", "my pic.txt"),
        ("a/old name", "b/new name", "new name"),
        (r#""a/\303\251 \"q\"\t\\""#, r#""b/\303\251 \"q\"\t\\""#, "é \"q\"\t\\"),
    ] {
        check(&edit(old, new), &[&format!("modified {path} [-1:old|+1:new]")]);
    }
}

#[test]
fn a_rename_may_quote_one_side_and_change_mode_and_content() {
    let diff = format!(
        "diff --git a/a.rs \"b/\\303\\251.rs\"\nold mode 100644\nnew mode 100755\n\
         similarity index 60%\nrename from a.rs\nrename to \"\\303\\251.rs\"\nindex 1..2\n\
         --- a/a.rs\n+++ \"b/\\303\\251.rs\"\n{EDIT}"
    );
    check(&diff, &["renamed a.rs => é.rs [-1:old|+1:new]"]);
}

#[test]
fn a_space_at_the_end_of_a_name_is_kept_where_git_marks_it() {
    check(&edit("a/x ", "b/x "), &["modified x  [-1:old|+1:new]"]);
    let renamed = "diff --git a/x b/y \nsimilarity index 100%\nrename from x\nrename to y \n";
    check(renamed, &["renamed x => y  Unchanged"]);
    check("--- a/x \n+++ b/x \n@@ -1 +1 @@ \n-a\n+b\n", &["modified x [-1:a|+1:b]"]);
}

#[test]
fn an_escape_sequence_in_a_file_is_kept() {
    check("--- f\n+++ f\n@@ -0,0 +1 @@\n+\x1b[31m\n", &["modified f [+1:\x1b[31m]"]);
}

#[test]
fn an_error_names_an_invisible_cause() {
    check_refused("diff --git a/f b/g\nrename\u{a0}from f\n", 2, "no-break space");
    check_refused("--- f\n+++ f\n@@ -1 +1 @@\n\x1b[31m-a\n+b\n", 4, "colour code");
    check_refused(&edit("a/f", "b/f").replace('\n', "\r"), 1, "end in CR");
}

#[test]
fn files_without_lines_say_why() {
    check(
        "diff --git a/a b/b c\nsimilarity index 100%\ncopy from a\ncopy to b c\n\
         diff --git a/run b/run\nold mode 100644\nnew mode 100755\n\
         diff --git a/e b/e\nnew file mode 100644\nindex 0000000..e69de29\n\
         diff --git a/my pic.png b/my pic.png\nindex 1..2 100644\n\
         Binary files a/my pic.png and b/my pic.png differ\n\
         diff --git a/l b/l\nindex 1..2 120000\n--- a/l\n+++ b/l\n@@ -1 +1 @@\n-x\n+y\n\
         Submodule my lib 1234567..89abcde (rewind):\n  < A commit\n",
        &[
            "copied a => b c Unchanged",
            "modified run Unchanged",
            "added e Unchanged",
            "modified my pic.png Binary",
            "modified l Symlink",
            "modified my lib Submodule",
        ],
    );
}

#[test]
fn counts_decide_what_is_content() {
    check(
        "--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n--- note\n+++ n\n\n-Binary files a and b differ\n\
         \\ No newline at end of file\n+diff --git a/g b/g\r\n",
        &[
            "modified f [-1:-- note|+1:++ n|2=2:|-3:Binary files a and b differ|+3:diff --git a/g b/g]",
        ],
    );
}

#[test]
fn mail_around_a_patch_is_skipped() {
    let mail = format!(
        "From 1 Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Fix\n\nOnly in tests: a fix\n- item\n\
         ---\n f | 2 +-\n\n{}-- \n2.47.0\n",
        edit("a/f", "b/f")
    );
    check(&mail, &["modified f [-1:old|+1:new]"]);
}

#[test]
fn every_file_in_a_diff_from_another_tool_is_listed() {
    check(
        "--- old/n\t1970-01-01 01:00:00 +0100\n+++ new/n\t2026-01-01\n@@ -0,0 +1 @@\n+n\n\
         --- old/top\t2026-01-01\n+++ new/top\t2026-01-01\n@@ -0,0 +1 @@\n+t\n\
         --- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-g\n\
         Binary files old/a and b.png and new/a and b.png differ\n\
         Binary file hg.png has changed\n\
         Index: svn.png\n=====\nCannot display: file marked as a binary type.\n",
        &[
            "added n [+1:n]",
            "modified top [+1:t]",
            "deleted gone [-1:g]",
            "modified a and b.png Binary",
            "modified hg.png Binary",
            "modified svn.png Binary",
        ],
    );
    let files = parse(b"Only in new: a.rs\n").unwrap();
    assert!(matches!(files[0].content, Content::Unavailable(_)), "{files:?}");
}

#[test]
fn a_change_of_type_is_one_file() {
    let retyped = |old, new| {
        format!(
            "diff --git a/f b/f\ndeleted file mode {old}\n--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n\
             diff --git a/f b/f\nnew file mode {new}\n--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+y\n"
        )
    };
    check(&retyped("120000", "100644"), &["added f [+1:y]"]);
    check(&retyped("100644", "120000"), &["added f Symlink"]);
    check_refused(&retyped("100644", "100644"), 7, "`f` is changed a second time");
}

#[test]
fn a_series_that_changes_a_file_twice_is_refused() {
    let first = edit("a/f", "b/f");
    check_refused(&first.repeat(2), 8, "`f` is changed a second time");
    let renamed = format!("{first}diff --git a/f b/g\nrename from f\nrename to g\n");
    check_refused(&renamed, 8, "`f` is changed a second time");
}

#[test]
fn what_cannot_be_read_is_never_an_empty_change() {
    check(" \n", &[]);
    check_refused("Hello.\n", 1, "no changed file");
    check_refused(EDIT, 1, "follows no file header");
    check_refused("diff --cc f\nindex 1,2..3\n", 1, "combined diff");
    check_refused("* Unmerged path f\n", 1, "`f` has an unresolved merge conflict");
    check_refused("diff --git a/f b/f\nindex 1..2 100644\n", 3, "cut short");
    for (hunks, line, expected) in [
        ("", 3, "expected a hunk header"),
        ("@@ -1,2 +1,2 @@\n-a\n+b\n", 6, "the hunk at line 3 has fewer lines"),
        ("@@ -1 +1 @@\n-a\n+b\n+hidden\n", 6, "more lines"),
        ("@@ -1 +1 @@\n-a\n+b\n\n--- hidden\n", 7, "more lines"),
        ("@@ -1 +1 @@\n-a\n-b\n", 5, "other lines"),
        ("@@ -4294967295,2 +1 @@\n", 3, "expected a hunk header"),
        ("@@ -0,1 +0,1 @@\n-a\n+b\n", 3, "expected a hunk header"),
        (&EDIT.repeat(2), 6, "starts before the last one ends"),
    ] {
        check_refused(&format!("--- f\n+++ f\n{hunks}"), line, expected);
    }
    let error = parse(&vec![0; MAX_DIFF_BYTES + 1]).unwrap_err();
    assert_eq!(error.why, "the diff is larger than 256 MiB");
}

#[test]
fn a_file_cut_at_any_line_is_refused() {
    let whole = edit("a/f", "b/f");
    for (end, _) in whole.trim_end().match_indices('\n') {
        assert!(parse(&whole.as_bytes()[..=end]).is_err(), "{}", &whole[..end]);
    }
}

#[test]
fn a_forge_patch_has_only_hunks() {
    let content = parse_patch("@@ -7,2 +7,2 @@ fn f() {\n a\n-b\n+c").unwrap();
    assert_eq!(outline(&content), "[7=7:a|-8:b|+8:c]");
    assert!(matches!(content, Content::Text(hunks) if hunks[0].heading == "fn f() {"));
    assert_eq!(parse_patch(""), Ok(Content::Unchanged));
    assert_eq!(parse_patch("Not a patch").unwrap_err().line, 1);
}

#[test]
fn compared_files_get_three_lines_of_context() {
    let numbers = |edited: &[u32]| {
        (1..=12).fold(String::new(), |mut text, n| {
            writeln!(text, "{n}{}", if edited.contains(&n) { "!" } else { "" }).unwrap();
            text
        })
    };
    let compare = |edited| outline(&between(numbers(&[]).as_bytes(), numbers(edited).as_bytes()));
    assert_eq!(
        compare(&[1, 11]),
        "[-1:1|+1:1!|2=2:2|3=3:3|4=4:4][8=8:8|9=9:9|10=10:10|-11:11|+11:11!|12=12:12]"
    );
    assert_eq!(compare(&[1, 8]).matches('[').count(), 1);
    assert_eq!(compare(&[]), "Unchanged");
    assert_eq!(between_versions(&"a.bin".into(), b"", b"a\0"), Content::Binary);
    assert_eq!(outline(&between(b"", b"\xff\r\n")), "[+1:\u{fffd}]");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn hunks_describe_exactly_the_difference_between_two_texts(
        old in "([abc]\n){0,30}",
        new in "([abc]\n){0,30}",
    ) {
        let file = file_change("f".into(), ChangeKind::Modified, between(old.as_bytes(), new.as_bytes()));
        let unchanged = |text: &str, side| {
            let mut lines: Vec<_> = text.lines().map(|line| Some(line.to_owned())).collect();
            for line in file.lines() {
                if let Some(number) = line.place.on(side) {
                    assert_eq!(lines[number as usize - 1].take().as_ref(), Some(&line.text));
                }
            }
            lines.into_iter().flatten().collect::<Vec<_>>()
        };
        prop_assert_eq!(unchanged(&old, Side::Old), unchanged(&new, Side::New));
    }
}

#[test]
fn a_diff_that_hides_its_edits_is_not_read_as_empty() {
    let word_diff = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n    x = [-1-]{+2+}\n";
    assert!(parse(word_diff.as_bytes()).unwrap_err().why.contains("word diff"));
    let deleted = "diff --git a/a b/a\ndeleted file mode 100644\nindex 7898192..0000000\n";
    assert!(matches!(parse(deleted.as_bytes()).unwrap()[0].content, Content::Unavailable(_)));
}
