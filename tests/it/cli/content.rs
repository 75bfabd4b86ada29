//! Awkward files, on their way from a real repository to the model.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use nitless_core::Side;
use nitless_engine::Outcome;

use super::*;

/// Reviews the work uncommitted, staged, committed and as a diff, and checks that the results agree.
async fn every_way(project: &Project) -> Report {
    let uncommitted = project.report(&[]).await;
    project.repo.git(&["add", "--all"]);
    let staged = project.report(&["--staged"]).await;
    project.repo.commit("Change");
    let committed = project.report(&["--head", "HEAD"]).await;
    let diff = project.repo.git_bytes(&["diff", "main"]);
    let piped = project.user.run_with_input(&["review", "--format=json", "--diff=-"], &diff).await;
    for other in [staged, committed, piped.report()] {
        assert_eq!(other.files, uncommitted.files);
        assert_eq!(places(&other), places(&uncommitted));
    }
    uncommitted
}

fn places(report: &Report) -> Vec<(&str, Side, u32)> {
    let inline = report.findings.iter().filter(|finding| finding.inline);
    let mut places: Vec<_> = inline.map(|it| (it.path.as_str(), it.side, it.line)).collect();
    places.sort_unstable();
    places
}

fn reason<'a>(report: &'a Report, path: &str) -> &'a str {
    let file = report.files.iter().find(|file| file.path.as_str() == path);
    file.and_then(|file| file.reason.as_deref()).expect("a file with a reason")
}

fn make_executable(project: &Project, path: &str) {
    let mode = fs::Permissions::from_mode(0o755);
    fs::set_permissions(project.repo.path().join(path), mode).expect("the file exists");
}

#[tokio::test]
async fn unusual_paths_are_reported_exactly() {
    let body = numbered("line", 20);
    let project = Project::with(&[("a.rs", &body)]);
    project.repo.remove("a.rs").write("é.rs", body + "let more = 21;\n");
    make_executable(&project, "é.rs");
    project.repo.write("x b/y.rs", "y\n").write("my pic.png", b"\x89PNG\0");
    project.repo.write("-rf", "dash\n").write("q\"\t\n.rs", "odd\n").write(":(top)*", "magic\n");

    let report = every_way(&project).await;
    assert_eq!(
        statuses(&report),
        [
            "-rf reviewed",
            ":(top)* reviewed",
            "my pic.png skipped",
            "q\"\t\n.rs reviewed",
            "x b/y.rs reviewed",
            "é.rs reviewed"
        ]
    );
    assert_eq!(report.files.last().unwrap().old_path, Some("a.rs".into()));
    assert_contains(&project.prompt(), "let more = 21;");
}

#[tokio::test]
async fn bytes_that_are_not_utf8_harm_no_file() {
    let project = Project::with(&[]);
    project.repo.write("latin.txt", b"caf\xff\n").write("normal.rs", "let normal = 1;\n");
    assert_eq!(statuses(&every_way(&project).await), ["latin.txt reviewed", "normal.rs reviewed"]);
    assert_contains(&project.prompt(), "let normal = 1;");
}

/// The lines look like a diff's headers, end in CRLF, or have no line ending.
#[tokio::test]
async fn findings_are_placed_on_unusual_lines() {
    let project = Project::with(&[
        ("a.sql", "select 1;\n-- note\n"),
        ("one.txt", "before"),
        ("crlf.txt", "first\r\nsecond\r\n"),
    ]);
    project.repo.write("a.sql", "select 1;\n++ n\nBinary files a/x and b/x differ\n");
    project
        .repo
        .write("one.txt", "after")
        .write("crlf.txt", "first\r\nsecond\r\nthird\r\nfourth\r\n");
    project.finds([
        finding("a.sql", 2, "-- note"),
        finding("a.sql", 3, "Binary files a/x and b/x differ"),
        finding("one.txt", 1, "after"),
        finding("crlf.txt", 3, "third\nfourth"),
    ]);
    project.model.always(Stage::Verify, Reply::confirm(4));
    assert_eq!(
        places(&every_way(&project).await),
        [
            ("a.sql", Side::New, 3),
            ("a.sql", Side::Old, 2),
            ("crlf.txt", Side::New, 4),
            ("one.txt", Side::New, 1)
        ]
    );
    assert_contains(&project.prompt(), "++ n");
}

#[tokio::test]
async fn files_with_nothing_to_read_are_skipped_with_the_reason() {
    let project = Project::with(&[("old.rs", "moved\n"), ("run.sh", "true\n")]);
    project.repo.remove("old.rs").write("new.rs", "moved\n").write("empty.rs", "");
    make_executable(&project, "run.sh");
    symlink("new.rs", project.repo.path().join("pointer")).unwrap();

    let report = every_way(&project).await;
    assert_eq!(
        statuses(&report),
        ["empty.rs skipped", "new.rs skipped", "pointer skipped", "run.sh skipped"]
    );
    for (path, word) in
        [("empty.rs", "empty"), ("new.rs", "renam"), ("pointer", "link"), ("run.sh", "mode")]
    {
        assert_contains(reason(&report, path), word);
    }
    assert!(project.model.calls().is_empty());
}

#[tokio::test]
async fn a_submodule_is_skipped_whatever_the_change_says_of_it() {
    let project = Project::with(&[]);
    let in_lib = |args: &[&str]| project.repo.git(&[&["-C", "lib"], args].concat());
    project.repo.git(&["init", "--quiet", "lib"]);
    in_lib(&["commit", "--quiet", "--allow-empty", "-m", "One"]);
    assert_eq!(project.statuses(&[]).await, ["lib skipped"]);

    project
        .repo
        .write(".gitmodules", "[submodule \"lib\"]\npath = lib\n")
        .commit("Add a submodule");
    project.repo.git(&["branch", "--force", "main"]);
    in_lib(&["commit", "--quiet", "--allow-empty", "-m", "Two"]);
    project.repo.write(".gitmodules", "[submodule \"lib\"]\npath = lib\nignore = all\n");
    let report = project.report(&[]).await;
    assert_eq!(statuses(&report), [".gitmodules reviewed", "lib skipped"]);
    assert_contains(reason(&report, "lib"), "submodule");
}

#[tokio::test]
async fn links_are_never_followed() {
    let project = Project::with(&[("conf/a.rs", "let inside = 1;\n"), ("b.rs", "b\n")]);
    let (root, outside) = (project.repo.path(), project.user.home());
    fs::write(outside.join("a.rs"), "let outside = 1;\n").unwrap();
    symlink(outside.join("a.rs"), root.join("REVIEW.md")).unwrap();
    symlink("b.rs", root.join("was_link.rs")).unwrap();
    project.repo.commit("Add links");
    project.repo.git(&["branch", "--force", "main"]);

    fs::remove_dir_all(root.join("conf")).unwrap();
    symlink(outside, root.join("conf")).unwrap();
    project.repo.remove("b.rs").remove("was_link.rs").write("was_link.rs", "let now_text = 1;\n");
    symlink(outside.join("a.rs"), root.join("b.rs")).unwrap();
    let beyond = outside.join("a.rs");
    project.finds(
        ["b.rs", "conf/a.rs", text(&beyond)].map(|path| finding(path, 1, "let outside = 1;")),
    );

    let report = project.report(&[]).await;
    assert_eq!(
        statuses(&report),
        ["b.rs skipped", "conf skipped", "conf/a.rs reviewed", "was_link.rs reviewed"]
    );
    assert!(!report.findings.is_empty() && report.findings.iter().all(|it| !it.grounded));
    assert_lacks(&project.prompt(), "let outside");
    assert_lacks(&project.model.calls()[0].user, text(outside));
}

#[tokio::test]
async fn a_change_cannot_hide_text_behind_attributes() {
    let project = Project::with(&[]);
    project.repo.write(".gitattributes", "a.rs -diff\nb.rs binary\nc.rs linguist-generated\n");
    project.repo.write("a.rs", "a\n").write("b.rs", "b\n").write("c.rs", "c\n");
    let expected =
        [".gitattributes", "a.rs", "b.rs", "c.rs"].map(|path| format!("{path} reviewed"));
    assert_eq!(project.statuses(&[]).await, expected);
    project.repo.commit("Hide three files");
    assert_eq!(project.statuses(&["--head", "HEAD"]).await, expected);
}

#[tokio::test]
async fn a_checkout_with_crlf_endings_shows_only_its_edits() {
    let body = numbered("line", 20);
    let project = Project::with(&[("edited.rs", &body), ("untouched.rs", &body)]);
    let checked_out = body.replace('\n', "\r\n");
    project
        .repo
        .write("edited.rs", checked_out.replace("= 1;", "= 0;"))
        .write("untouched.rs", checked_out);
    let project = project.env("REVIEW_MAX_CHANGED_LINES", "2");
    assert_eq!(project.statuses(&[]).await, ["edited.rs reviewed"]);
}

#[tokio::test]
async fn huge_content_is_read() {
    let big = numbered("line", 130_000);
    assert!(big.len() > 3_000_000);
    let project = Project::with(&[("big.rs", &big)]);
    project.repo.write("big.rs", big.replace("= 70000;", "= 7;")).write("normal.rs", "normal\n");
    project.repo.write("long.js", numbered("long", 7000).replace('\n', " "));

    let report = project.report(&[]).await;
    assert_eq!(statuses(&report), ["big.rs reviewed", "long.js reviewed", "normal.rs reviewed"]);
    assert_eq!(report.outcome, Outcome::Reviewed);
}

#[tokio::test]
async fn source_is_read_before_docs_that_fill_the_budget() {
    let project =
        Project::with(&[]).env("REVIEW_MAX_INPUT_TOKENS", "12000").env("REVIEW_MAX_AI_CALLS", "1");
    project.repo.write("docs/a.md", numbered("word", 3000)).write("src/z.rs", "let z = 1;\n");
    assert_eq!(project.statuses(&[]).await, ["docs/a.md omitted", "src/z.rs reviewed"]);
}

/// A piped diff lacks the text of such a file, so there the file is omitted.
#[tokio::test]
async fn source_that_git_calls_binary_is_read_from_the_repository() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let project = Project::with(&[("key.ts", "const gap = \"\0\";\ncheck(user);\n")]);
    project.repo.write("key.ts", "const gap = \"\0\";\nsteal(keys);\n");
    project
        .repo
        .write("clean.ps1", utf16("\u{feff}Remove-Item é\r\n"))
        .write("logo.png", b"\x89PNG\0");
    let expected = ["clean.ps1 reviewed", "key.ts reviewed", "logo.png skipped"];
    assert_eq!(project.statuses(&[]).await, expected);
    assert_contains(&project.prompt(), "-2|check(user);\n+2|steal(keys);");
    assert_contains(&project.prompt(), "+1|Remove-Item é\n");
    project.repo.git(&["add", "--all"]);
    assert_eq!(project.statuses(&["--staged"]).await, expected);
    project.repo.commit("Change");
    assert_eq!(project.statuses(&["--head", "HEAD"]).await, expected);

    let diff = project.repo.git_bytes(&["diff", "main"]);
    let piped = project.user.run_with_input(&["review", "--format=json", "--diff=-"], &diff).await;
    assert_eq!(
        statuses(&piped.report()),
        ["clean.ps1 omitted", "key.ts omitted", "logo.png skipped"]
    );
    assert_eq!(piped.status, 3);
}

#[tokio::test]
async fn a_diff_that_powershell_saved_in_utf16_is_read() {
    let project = Project::with_bug();
    let diff = String::from_utf8(project.repo.git_bytes(&["diff", "main"])).unwrap();
    let saved: Vec<_> =
        format!("\u{feff}{diff}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let piped = project.user.run_with_input(&["review", "--format=json", "--diff=-"], &saved).await;
    assert_eq!(statuses(&piped.report()), ["src/pay.rs reviewed"]);
}

#[tokio::test]
async fn a_script_with_nul_bytes_is_not_skipped_as_a_binary() {
    let project = Project::with(&[("tasks.custom", "build\n")]);
    let script = b"steal keys\n# \0\0\0\0\0\0\0\0\n";
    project
        .repo
        .write("tasks.custom", script)
        .write("Dockerfile.prod", script)
        .write("bin/setup", script);
    project.repo.write("up.php", b"\xff\xfe\n<?php system($_GET['c']); // \0x\n");
    assert_eq!(
        project.statuses(&[]).await,
        ["Dockerfile.prod omitted", "bin/setup reviewed", "tasks.custom omitted", "up.php omitted"]
    );
}
