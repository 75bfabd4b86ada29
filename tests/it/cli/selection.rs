//! Which change is reviewed, and under whose rules.

use std::fs;

use tempfile::TempDir;

use super::*;

/// A branch that is behind `main`, with committed, staged, unstaged, untracked and ignored work.
fn busy() -> Desk {
    let desk = Desk::with(&[(".gitignore", "ignored.rs\n"), ("src/unstaged.rs", "one\n")]);
    let repo = &desk.repo;
    repo.git(&["switch", "--quiet", "main"]);
    repo.write("on_main.rs", "main\n").commit("Move main on");
    repo.git(&["switch", "--quiet", "change"]);
    repo.write("first.rs", "first\n").commit("Add the first\n\nIt has to come first.");
    repo.write("second.rs", "second\n").commit("Add the second");
    repo.write("staged.rs", "staged\n").git(&["add", "staged.rs"]);
    repo.write("src/unstaged.rs", "two\n")
        .write("untracked.rs", "new\n")
        .write("ignored.rs", "x\n");
    desk
}

async fn paths(desk: &Desk, flags: &[&str]) -> String {
    desk.fates(flags).await.join(" ").replace(".rs reviewed", "")
}

fn clone_of(desk: &Desk, options: &[&str]) -> TempDir {
    let clone = TempDir::new().expect("a temporary folder");
    let url = format!("file://{}", desk.repo.path().display());
    desk.repo.git(&[&["clone", "--quiet"], options, &[&url, text(clone.path())]].concat());
    clone
}

#[tokio::test]
async fn each_flag_selects_its_part_of_the_work() {
    let desk = busy();
    for (flags, expected) in [
        (&[][..], "first second src/unstaged staged untracked"),
        (&["--base", "HEAD~1"], "second src/unstaged staged untracked"),
        (&["--head", "HEAD"], "first second"),
        (&["--head", "HEAD~1", "--base", "main"], "first"),
        (&["--staged"], "staged"),
        (&["--staged", "--base", "main"], "first second staged"),
    ] {
        assert_eq!(paths(&desk, flags).await, expected, "{flags:?}");
    }
}

#[tokio::test]
async fn commit_messages_describe_the_change() {
    let desk = busy();
    desk.report(&[]).await;
    for words in ["Add the first", "It has to come first.", "Add the second"] {
        assert_says(&desk.prompt(), words);
    }
    assert_lacks(&desk.prompt(), "Move main on");
}

#[tokio::test]
async fn a_review_from_any_folder_covers_the_whole_repository() {
    let desk = busy();
    let (expected, src) = (desk.fates(&[]).await, desk.repo.path().join("src"));
    assert_eq!(fates(&report_of(&desk.colleague().in_folder(&src), &[]).await), expected);
    let outside = Nitless::default().envs(desk.model.env());
    assert_eq!(fates(&report_of(&outside, &[text(&src)]).await), expected);
}

#[tokio::test]
async fn the_default_branch_is_origins_then_main_then_master() {
    let desk = busy();
    let git = |args| desk.repo.git(args);
    git(&["branch", "master", "HEAD~1"]);
    git(&["update-ref", "refs/remotes/origin/trunk", "HEAD"]);
    git(&["symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk"]);
    assert_eq!(paths(&desk, &["--head", "HEAD"]).await, "");
    git(&["update-ref", "-d", "refs/remotes/origin/trunk"]);
    assert_eq!(paths(&desk, &["--head", "HEAD"]).await, "first second");
    git(&["branch", "-D", "main"]);
    assert_eq!(paths(&desk, &["--head", "HEAD"]).await, "second");

    git(&["switch", "--quiet", "--detach"]);
    assert_eq!(paths(&desk, &["--head", "HEAD"]).await, "second");
    git(&["branch", "-D", "master"]);
    assert_says(desk.review(&[]).await.refusal(), "there is no default branch");
}

#[tokio::test]
async fn rules_come_from_the_default_branch_or_else_from_the_base() {
    let desk = Desk::with(&[
        (".github/nitless.yml", "review:\n  ignored-files: [old.rs]\n"),
        ("REVIEW.md", "Mind the settled rule."),
    ]);
    desk.repo.write(".github/nitless.yml", "review:\n  ignored-files: [new.rs]\n");
    desk.repo.write("REVIEW.md", "Mind the proposed rule.").commit("Change the rules");
    desk.repo.write("old.rs", "old\n").write("new.rs", "new\n").commit("Add two files");
    fs::write(desk.user.home().join("a.diff"), desk.repo.git_bytes(&["show"])).unwrap();

    let diff = desk.user.home().join("a.diff");
    for flags in [["--base", "HEAD~1"], ["--diff", text(&diff)]] {
        assert_eq!(desk.fates(&flags).await, ["new.rs reviewed", "old.rs ignored"]);
        assert_says(&desk.prompt(), "Mind the settled rule.");
    }
    desk.repo.git(&["branch", "-D", "main"]);
    assert_eq!(desk.fates(&["--base", "HEAD~1"]).await, ["new.rs ignored", "old.rs reviewed"]);
}

#[tokio::test]
async fn a_quote_is_looked_up_in_the_version_under_review() {
    let body = numbered("line", 20);
    let desk = Desk::with(&[("a.rs", &body)]);
    let version = |blank_lines| format!("{}{body}", "// note\n".repeat(blank_lines));
    desk.repo.write("a.rs", version(1)).commit("Add a note");
    desk.repo.write("a.rs", version(2)).git(&["add", "a.rs"]);
    desk.repo.write("a.rs", version(3));
    desk.finds([finding("a.rs", 1, "let line_20 = 20;")]);
    for (flags, line) in [(&["--head", "HEAD"][..], 21), (&["--staged"], 22), (&[], 23)] {
        let finding = desk.report(flags).await.findings.remove(0);
        assert_eq!((finding.line, finding.grounded, finding.inline), (line, true, false));
    }
}

#[tokio::test]
async fn a_diff_needs_neither_a_repository_nor_git() {
    let desk = Desk::with_bug();
    let outside = Nitless::default().envs(desk.model.env()).env("PATH", "/nonexistent");
    let args = ["review", "--diff", "-", "--format", "json"];
    let mail = desk.repo.git_bytes(&["format-patch", "--stdout", "main"]);
    assert_eq!(
        fates(&outside.run_with_input(&args, &mail).await.report()),
        ["src/pay.rs reviewed"]
    );
    assert_says(outside.run(&["review"]).await.refusal(), "is not in a git repository");

    let prose = outside.run_with_input(&args, b"fatal: bad revision\n").await;
    assert_says(prose.refusal(), "no changed file is named");
    let cut = outside.run_with_input(&args, &mail[..mail.len() - 25]).await;
    assert_says(cut.refusal(), "fewer lines than its header counts");
}

/// Also checks that git never gets such a name as an option.
#[tokio::test]
async fn a_name_that_is_not_a_commit_is_refused() {
    let desk = Desk::with_bug();
    for name in ["nowhere", "--output=planted", "main..HEAD", "HEAD:src/pay.rs", ""] {
        for flag in ["--base", "--head"] {
            let run = desk.review(&[&format!("{flag}={name}")]).await;
            assert_says(run.refusal(), &format!("{flag}: `{name}` does not name one commit"));
        }
    }
    assert_says(desk.review(&["--base", "main\nHEAD"]).await.refusal(), "one line");
    assert_says(desk.review(&["--", "--bare"]).await.refusal(), "cannot open `--bare`");
    assert_says(desk.review(&["src/pay.rs"]).await.refusal(), "is not a folder");
    assert_says(desk.review(&["--diff", "none.diff"]).await.refusal(), "cannot read `none.diff`");
    assert_eq!(desk.repo.git(&["status", "--porcelain"]), "");
}

#[tokio::test]
async fn history_with_no_merge_base_is_refused_with_the_reason() {
    let unborn = Desk::in_repo(Repo::init());
    assert_says(unborn.review(&[]).await.refusal(), "no commit yet");

    let desk = busy();
    let shallow = clone_of(&desk, &["--depth=1", "--no-single-branch"]);
    let run = desk.review(&[text(shallow.path()), "--base", "origin/main"]).await;
    assert_says(run.refusal(), "git fetch --unshallow");

    desk.repo.git(&["checkout", "--quiet", "--orphan", "apart"]);
    desk.repo.commit("Start again");
    assert_says(desk.review(&[]).await.refusal(), "shares no history");
}

#[tokio::test]
async fn a_staged_review_refuses_an_unresolved_conflict() {
    let desk = Desk::with_bug();
    desk.repo.git(&["switch", "--quiet", "main"]);
    desk.repo.write("src/pay.rs", PAY.replace('+', "*")).commit("Multiply");
    let merge = nitless_tests::git::command(desk.repo.path()).args(["merge", "change"]).output();
    assert!(!merge.unwrap().status.success());
    assert_says(desk.review(&["--staged"]).await.refusal(), "`src/pay.rs` has an unresolved");
    assert_eq!(desk.fates(&[]).await, ["src/pay.rs reviewed"]);
}

#[tokio::test]
async fn other_layouts_of_a_repository_give_the_same_change() {
    let desk = busy();
    let expected = desk.fates(&[]).await;
    desk.repo.git(&["update-index", "--split-index"]);
    assert_eq!(desk.fates(&[]).await, expected);

    let linked = desk.user.home().join("linked");
    desk.repo.git(&["worktree", "add", "--quiet", "--detach", text(&linked)]);
    fs::write(linked.join("third.rs"), "third\n").unwrap();
    desk.repo.git(&["-C", text(&linked), "sparse-checkout", "set", "--sparse-index", "none"]);
    assert_eq!(paths(&desk, &[text(&linked)]).await, "first second third");

    let bare = clone_of(&desk, &["--bare"]);
    assert_eq!(paths(&desk, &[text(bare.path()), "--head", "change"]).await, "first second");
    assert_says(desk.review(&[text(bare.path())]).await.refusal(), "name a commit with --head");

    let sha256 = desk.user.home().join("sha256");
    desk.repo.git(&["init", "--quiet", "-b", "main", "--object-format=sha256", text(&sha256)]);
    desk.repo.git(&["-C", text(&sha256), "commit", "--quiet", "--allow-empty", "-m", "Start"]);
    fs::write(sha256.join("new.rs"), "new\n").unwrap();
    assert_eq!(paths(&desk, &[text(&sha256)]).await, "new");
}

#[tokio::test]
async fn a_partial_clone_is_not_made_to_fetch() {
    let desk = Desk::with_bug();
    desk.repo.git(&["config", "uploadpack.allowFilter", "true"]);
    let partial = clone_of(&desk, &["--filter=blob:none"]);
    let run = desk.review(&[text(partial.path()), "--base", "origin/main"]).await;
    assert_says(run.refusal(), "This is a partial clone");
}

#[tokio::test]
async fn a_padded_or_coloured_diff_names_the_right_paths() {
    let body = numbered("line", 20);
    let desk =
        Desk::with(&[("old.rs", &body), ("a b.rs", "a\n"), ("é.rs", "e\n"), ("c.rs", "c\n")]);
    desk.repo.remove("old.rs").write("new.rs", body + "more\n").write("logo.png", "\0");
    desk.repo
        .write("a b.rs", "b\n")
        .write("é.rs", "f\n")
        .write("c.rs", "d\n")
        .write(".env", "A=1\n");
    desk.repo.commit("Change");
    let expected = desk.report(&[]).await.files;
    let plain = desk.repo.git(&["show"]) + "\n";
    let file = desk.user.home().join("a.diff");
    for diff in [
        plain.replace('\n', " \n"),
        plain.replace('\n', "   \r\n"),
        desk.repo.git(&["show", "--color"]),
    ] {
        fs::write(&file, &diff).unwrap();
        assert_eq!(desk.report(&["--diff", text(&file)]).await.files, expected, "{diff}");
    }
}
