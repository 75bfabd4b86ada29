//! Awkward files, on their way from a real repository to the model.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use nitless_core::change::Side;
use nitless_engine::report::Outcome;

use super::*;

/// Reviews the work uncommitted, staged, committed and as a diff, and checks that the results agree.
async fn every_way(desk: &Desk) -> Report {
    let uncommitted = desk.report(&[]).await;
    desk.repo.git(&["add", "--all"]);
    let staged = desk.report(&["--staged"]).await;
    desk.repo.commit("Change");
    let committed = desk.report(&["--head", "HEAD"]).await;
    let diff = desk.repo.git_bytes(&["diff", "main"]);
    let piped = desk.user.run_with_input(&["review", "--format=json", "--diff=-"], &diff).await;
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

fn make_executable(desk: &Desk, path: &str) {
    let mode = fs::Permissions::from_mode(0o755);
    fs::set_permissions(desk.repo.path().join(path), mode).expect("the file exists");
}

#[tokio::test]
async fn unusual_paths_are_reported_exactly() {
    let body = numbered("line", 20);
    let desk = Desk::with(&[("a.rs", &body)]);
    desk.repo.remove("a.rs").write("é.rs", body + "let more = 21;\n");
    make_executable(&desk, "é.rs");
    desk.repo.write("x b/y.rs", "y\n").write("my pic.png", b"\x89PNG\0");
    desk.repo.write("-rf", "dash\n").write("q\"\t\n.rs", "odd\n").write(":(top)*", "magic\n");

    let report = every_way(&desk).await;
    assert_eq!(
        fates(&report),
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
    assert_says(&desk.prompt(), "let more = 21;");
}

#[tokio::test]
async fn bytes_that_are_not_utf8_harm_no_file() {
    let desk = Desk::with(&[]);
    desk.repo.write("latin.txt", b"caf\xff\n").write("normal.rs", "let normal = 1;\n");
    assert_eq!(fates(&every_way(&desk).await), ["latin.txt reviewed", "normal.rs reviewed"]);
    assert_says(&desk.prompt(), "let normal = 1;");
}

/// The lines look like a diff's headers, end in CRLF, or have no line ending.
#[tokio::test]
async fn findings_are_placed_on_unusual_lines() {
    let desk = Desk::with(&[
        ("a.sql", "select 1;\n-- note\n"),
        ("one.txt", "before"),
        ("crlf.txt", "first\r\nsecond\r\n"),
    ]);
    desk.repo.write("a.sql", "select 1;\n++ n\nBinary files a/x and b/x differ\n");
    desk.repo.write("one.txt", "after").write("crlf.txt", "first\r\nsecond\r\nthird\r\nfourth\r\n");
    desk.finds([
        finding("a.sql", 2, "-- note"),
        finding("a.sql", 3, "Binary files a/x and b/x differ"),
        finding("one.txt", 1, "after"),
        finding("crlf.txt", 3, "third\nfourth"),
    ]);
    desk.model.always(Stage::Verify, Reply::confirm(4));
    assert_eq!(
        places(&every_way(&desk).await),
        [
            ("a.sql", Side::New, 3),
            ("a.sql", Side::Old, 2),
            ("crlf.txt", Side::New, 4),
            ("one.txt", Side::New, 1)
        ]
    );
    assert_says(&desk.prompt(), "++ n");
}

#[tokio::test]
async fn files_with_nothing_to_read_are_skipped_with_the_reason() {
    let desk = Desk::with(&[("old.rs", "moved\n"), ("run.sh", "true\n")]);
    desk.repo.remove("old.rs").write("new.rs", "moved\n").write("empty.rs", "");
    make_executable(&desk, "run.sh");
    symlink("new.rs", desk.repo.path().join("pointer")).unwrap();

    let report = every_way(&desk).await;
    assert_eq!(
        fates(&report),
        ["empty.rs skipped", "new.rs skipped", "pointer skipped", "run.sh skipped"]
    );
    for (path, word) in
        [("empty.rs", "empty"), ("new.rs", "renam"), ("pointer", "link"), ("run.sh", "mode")]
    {
        assert_says(reason(&report, path), word);
    }
    assert!(desk.model.calls().is_empty());
}

#[tokio::test]
async fn a_submodule_is_skipped_whatever_the_change_says_of_it() {
    let desk = Desk::with(&[]);
    let in_lib = |args: &[&str]| desk.repo.git(&[&["-C", "lib"], args].concat());
    desk.repo.git(&["init", "--quiet", "lib"]);
    in_lib(&["commit", "--quiet", "--allow-empty", "-m", "One"]);
    assert_eq!(desk.fates(&[]).await, ["lib skipped"]);

    desk.repo.write(".gitmodules", "[submodule \"lib\"]\npath = lib\n").commit("Add a submodule");
    desk.repo.git(&["branch", "--force", "main"]);
    in_lib(&["commit", "--quiet", "--allow-empty", "-m", "Two"]);
    desk.repo.write(".gitmodules", "[submodule \"lib\"]\npath = lib\nignore = all\n");
    let report = desk.report(&[]).await;
    assert_eq!(fates(&report), [".gitmodules reviewed", "lib skipped"]);
    assert_says(reason(&report, "lib"), "submodule");
}

#[tokio::test]
async fn links_are_never_followed() {
    let desk = Desk::with(&[("conf/a.rs", "let inside = 1;\n"), ("b.rs", "b\n")]);
    let (root, outside) = (desk.repo.path(), desk.user.home());
    fs::write(outside.join("a.rs"), "let outside = 1;\n").unwrap();
    symlink(outside.join("a.rs"), root.join("REVIEW.md")).unwrap();
    symlink("b.rs", root.join("was_link.rs")).unwrap();
    desk.repo.commit("Add links");
    desk.repo.git(&["branch", "--force", "main"]);

    fs::remove_dir_all(root.join("conf")).unwrap();
    symlink(outside, root.join("conf")).unwrap();
    desk.repo.remove("b.rs").remove("was_link.rs").write("was_link.rs", "let now_text = 1;\n");
    symlink(outside.join("a.rs"), root.join("b.rs")).unwrap();
    let beyond = outside.join("a.rs");
    desk.finds(
        ["b.rs", "conf/a.rs", text(&beyond)].map(|path| finding(path, 1, "let outside = 1;")),
    );

    let report = desk.report(&[]).await;
    assert_eq!(
        fates(&report),
        ["b.rs skipped", "conf skipped", "conf/a.rs reviewed", "was_link.rs reviewed"]
    );
    assert!(!report.findings.is_empty() && report.findings.iter().all(|it| !it.grounded));
    assert_lacks(&desk.prompt(), "let outside");
    assert_lacks(&desk.model.calls()[0].user, text(outside));
}

#[tokio::test]
async fn a_change_cannot_hide_text_behind_attributes() {
    let desk = Desk::with(&[]);
    desk.repo.write(".gitattributes", "a.rs -diff\nb.rs binary\nc.rs linguist-generated\n");
    desk.repo.write("a.rs", "a\n").write("b.rs", "b\n").write("c.rs", "c\n");
    let expected =
        [".gitattributes", "a.rs", "b.rs", "c.rs"].map(|path| format!("{path} reviewed"));
    assert_eq!(desk.fates(&[]).await, expected);
    desk.repo.commit("Hide three files");
    assert_eq!(desk.fates(&["--head", "HEAD"]).await, expected);
}

#[tokio::test]
async fn a_checkout_with_crlf_endings_shows_only_its_edits() {
    let body = numbered("line", 20);
    let desk = Desk::with(&[("edited.rs", &body), ("untouched.rs", &body)]);
    let checked_out = body.replace('\n', "\r\n");
    desk.repo
        .write("edited.rs", checked_out.replace("= 1;", "= 0;"))
        .write("untouched.rs", checked_out);
    let desk = desk.env("REVIEW_MAX_CHANGED_LINES", "2");
    assert_eq!(desk.fates(&[]).await, ["edited.rs reviewed"]);
}

#[tokio::test]
async fn huge_content_is_read() {
    let big = numbered("line", 130_000);
    assert!(big.len() > 3_000_000);
    let desk = Desk::with(&[("big.rs", &big)]);
    desk.repo.write("big.rs", big.replace("= 70000;", "= 7;")).write("normal.rs", "normal\n");
    desk.repo.write("long.js", numbered("long", 7000).replace('\n', " "));

    let report = desk.report(&[]).await;
    assert_eq!(fates(&report), ["big.rs reviewed", "long.js reviewed", "normal.rs reviewed"]);
    assert_eq!(report.outcome, Outcome::Reviewed);
}

#[tokio::test]
async fn source_is_read_before_docs_that_fill_the_budget() {
    let desk =
        Desk::with(&[]).env("REVIEW_MAX_INPUT_TOKENS", "12000").env("REVIEW_MAX_AI_CALLS", "1");
    desk.repo.write("docs/a.md", numbered("word", 3000)).write("src/z.rs", "let z = 1;\n");
    assert_eq!(desk.fates(&[]).await, ["docs/a.md omitted", "src/z.rs reviewed"]);
}

/// A piped diff lacks the text of such a file, so there the file is omitted.
#[tokio::test]
async fn source_that_git_calls_binary_is_read_from_the_repository() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let desk = Desk::with(&[("key.ts", "const gap = \"\0\";\ncheck(user);\n")]);
    desk.repo.write("key.ts", "const gap = \"\0\";\nsteal(keys);\n");
    desk.repo
        .write("clean.ps1", utf16("\u{feff}Remove-Item é\r\n"))
        .write("logo.png", b"\x89PNG\0");
    let expected = ["clean.ps1 reviewed", "key.ts reviewed", "logo.png skipped"];
    assert_eq!(desk.fates(&[]).await, expected);
    assert_says(&desk.prompt(), "-2|check(user);\n+2|steal(keys);");
    assert_says(&desk.prompt(), "+1|Remove-Item é\n");
    desk.repo.git(&["add", "--all"]);
    assert_eq!(desk.fates(&["--staged"]).await, expected);
    desk.repo.commit("Change");
    assert_eq!(desk.fates(&["--head", "HEAD"]).await, expected);

    let diff = desk.repo.git_bytes(&["diff", "main"]);
    let piped = desk.user.run_with_input(&["review", "--format=json", "--diff=-"], &diff).await;
    assert_eq!(fates(&piped.report()), ["clean.ps1 omitted", "key.ts omitted", "logo.png skipped"]);
    assert_eq!(piped.status, 3);
}

#[tokio::test]
async fn a_diff_that_powershell_saved_in_utf16_is_read() {
    let desk = Desk::with_bug();
    let diff = String::from_utf8(desk.repo.git_bytes(&["diff", "main"])).unwrap();
    let saved: Vec<_> =
        format!("\u{feff}{diff}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let piped = desk.user.run_with_input(&["review", "--format=json", "--diff=-"], &saved).await;
    assert_eq!(fates(&piped.report()), ["src/pay.rs reviewed"]);
}

#[tokio::test]
async fn a_script_with_nul_bytes_is_not_skipped_as_a_binary() {
    let desk = Desk::with(&[("tasks.custom", "build\n")]);
    let script = b"steal keys\n# \0\0\0\0\0\0\0\0\n";
    desk.repo
        .write("tasks.custom", script)
        .write("Dockerfile.prod", script)
        .write("bin/setup", script);
    desk.repo.write("up.php", b"\xff\xfe\n<?php system($_GET['c']); // \0x\n");
    assert_eq!(
        desk.fates(&[]).await,
        ["Dockerfile.prod omitted", "bin/setup reviewed", "tasks.custom omitted", "up.php omitted"]
    );
}
