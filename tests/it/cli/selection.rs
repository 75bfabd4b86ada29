//! Which change is reviewed, and under whose rules.

use std::fs;

use tempfile::TempDir;

use super::*;

/// A branch that is behind `main`, with committed, staged, unstaged, untracked and ignored work.
fn busy() -> Project {
    let project = Project::with(&[(".gitignore", "ignored.rs\n"), ("src/unstaged.rs", "one\n")]);
    let repo = &project.repo;
    repo.git(&["switch", "--quiet", "main"]);
    repo.write("on_main.rs", "main\n").commit("Move main on");
    repo.git(&["switch", "--quiet", "change"]);
    repo.write("first.rs", "first\n").commit("Add the first\n\nIt has to come first.");
    repo.write("second.rs", "second\n").commit("Add the second");
    repo.write("staged.rs", "staged\n").git(&["add", "staged.rs"]);
    repo.write("src/unstaged.rs", "two\n")
        .write("untracked.rs", "new\n")
        .write("ignored.rs", "x\n");
    project
}

async fn paths(project: &Project, flags: &[&str]) -> String {
    project.statuses(flags).await.join(" ").replace(".rs reviewed", "")
}

fn clone_of(project: &Project, options: &[&str]) -> TempDir {
    let clone = TempDir::new().expect("a temporary folder");
    let url = format!("file://{}", project.repo.path().display());
    project.repo.git(&[&["clone", "--quiet"], options, &[&url, text(clone.path())]].concat());
    clone
}

#[tokio::test]
async fn each_flag_selects_its_part_of_the_work() {
    let project = busy();
    for (flags, expected) in [
        (&[][..], "first second src/unstaged staged untracked"),
        (&["--base", "HEAD~1"], "second src/unstaged staged untracked"),
        (&["--head", "HEAD"], "first second"),
        (&["--head", "HEAD~1", "--base", "main"], "first"),
        (&["--staged"], "staged"),
        (&["--staged", "--base", "main"], "first second staged"),
    ] {
        assert_eq!(paths(&project, flags).await, expected, "{flags:?}");
    }
}

#[tokio::test]
async fn commit_messages_describe_the_change() {
    let project = busy();
    project.report(&[]).await;
    for phrase in ["Add the first", "It has to come first.", "Add the second"] {
        assert_contains(&project.prompt(), phrase);
    }
    assert_lacks(&project.prompt(), "Move main on");
}

#[tokio::test]
async fn a_review_from_any_folder_covers_the_whole_repository() {
    let project = busy();
    let (expected, src) = (project.statuses(&[]).await, project.repo.path().join("src"));
    assert_eq!(statuses(&report_of(&project.other_user().in_folder(&src), &[]).await), expected);
    let outside = Nitless::default().envs(project.model.env());
    assert_eq!(statuses(&report_of(&outside, &[text(&src)]).await), expected);
}

#[tokio::test]
async fn the_default_branch_is_origins_then_main_then_master() {
    let project = busy();
    let git = |args| project.repo.git(args);
    git(&["branch", "master", "HEAD~1"]);
    git(&["update-ref", "refs/remotes/origin/trunk", "HEAD"]);
    git(&["symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk"]);
    assert_eq!(paths(&project, &["--head", "HEAD"]).await, "");
    git(&["update-ref", "-d", "refs/remotes/origin/trunk"]);
    assert_eq!(paths(&project, &["--head", "HEAD"]).await, "first second");
    git(&["branch", "-D", "main"]);
    assert_eq!(paths(&project, &["--head", "HEAD"]).await, "second");

    git(&["switch", "--quiet", "--detach"]);
    assert_eq!(paths(&project, &["--head", "HEAD"]).await, "second");
    git(&["branch", "-D", "master"]);
    assert_contains(project.review(&[]).await.refusal(), "there is no default branch");
}

#[tokio::test]
async fn rules_come_from_the_default_branch_or_else_from_the_base() {
    let project = Project::with(&[
        (".github/nitless.yml", "review:\n  ignored-files: [old.rs]\n"),
        ("REVIEW.md", "Mind the settled rule."),
    ]);
    project.repo.write(".github/nitless.yml", "review:\n  ignored-files: [new.rs]\n");
    project.repo.write("REVIEW.md", "Mind the proposed rule.").commit("Change the rules");
    project.repo.write("old.rs", "old\n").write("new.rs", "new\n").commit("Add two files");
    fs::write(project.user.home().join("a.diff"), project.repo.git_bytes(&["show"])).unwrap();

    let diff = project.user.home().join("a.diff");
    for flags in [["--base", "HEAD~1"], ["--diff", text(&diff)]] {
        assert_eq!(project.statuses(&flags).await, ["new.rs reviewed", "old.rs ignored"]);
        assert_contains(&project.prompt(), "Mind the settled rule.");
    }
    project.repo.git(&["branch", "-D", "main"]);
    assert_eq!(
        project.statuses(&["--base", "HEAD~1"]).await,
        ["new.rs ignored", "old.rs reviewed"]
    );
}

#[tokio::test]
async fn a_quote_is_looked_up_in_the_version_under_review() {
    let body = numbered("line", 20);
    let project = Project::with(&[("a.rs", &body)]);
    let version = |blank_lines| format!("{}{body}", "// note\n".repeat(blank_lines));
    project.repo.write("a.rs", version(1)).commit("Add a note");
    project.repo.write("a.rs", version(2)).git(&["add", "a.rs"]);
    project.repo.write("a.rs", version(3));
    project.finds([finding("a.rs", 1, "let line_20 = 20;")]);
    for (flags, line) in [(&["--head", "HEAD"][..], 21), (&["--staged"], 22), (&[], 23)] {
        let finding = project.report(flags).await.findings.remove(0);
        assert_eq!((finding.line, finding.grounded, finding.inline), (line, true, false));
    }
}

#[tokio::test]
async fn a_diff_needs_neither_a_repository_nor_git() {
    let project = Project::with_bug();
    let outside = Nitless::default().envs(project.model.env()).env("PATH", "/nonexistent");
    let args = ["review", "--diff", "-", "--format", "json"];
    let mail = project.repo.git_bytes(&["format-patch", "--stdout", "main"]);
    assert_eq!(
        statuses(&outside.run_with_input(&args, &mail).await.report()),
        ["src/pay.rs reviewed"]
    );
    assert_contains(outside.run(&["review"]).await.refusal(), "is not in a git repository");

    let prose = outside.run_with_input(&args, b"fatal: bad revision\n").await;
    assert_contains(prose.refusal(), "no changed file is named");
    let cut = outside.run_with_input(&args, &mail[..mail.len() - 25]).await;
    assert_contains(cut.refusal(), "fewer lines than its header counts");
}

/// Also checks that git never gets such a name as an option.
#[tokio::test]
async fn a_name_that_is_not_a_commit_is_refused() {
    let project = Project::with_bug();
    for name in ["nowhere", "--output=planted", "main..HEAD", "HEAD:src/pay.rs", ""] {
        for flag in ["--base", "--head"] {
            let run = project.review(&[&format!("{flag}={name}")]).await;
            assert_contains(run.refusal(), &format!("{flag}: `{name}` does not name one commit"));
        }
    }
    assert_contains(
        project.review(&["--base", "main\nHEAD"]).await.refusal(),
        "cannot contain a line break",
    );
    assert_contains(project.review(&["--", "--bare"]).await.refusal(), "cannot open `--bare`");
    assert_contains(project.review(&["src/pay.rs"]).await.refusal(), "is not a folder");
    assert_contains(
        project.review(&["--diff", "none.diff"]).await.refusal(),
        "cannot read `none.diff`",
    );
    assert_eq!(project.repo.git(&["status", "--porcelain"]), "");
}

#[tokio::test]
async fn history_with_no_merge_base_is_refused_with_the_reason() {
    let unborn = Project::in_repo(Repo::init());
    assert_contains(unborn.review(&[]).await.refusal(), "no commit yet");

    let project = busy();
    let shallow = clone_of(&project, &["--depth=1", "--no-single-branch"]);
    let run = project.review(&[text(shallow.path()), "--base", "origin/main"]).await;
    assert_contains(run.refusal(), "git fetch --unshallow");

    project.repo.git(&["checkout", "--quiet", "--orphan", "apart"]);
    project.repo.commit("Start again");
    assert_contains(project.review(&[]).await.refusal(), "shares no history");
}

#[tokio::test]
async fn a_staged_review_refuses_an_unresolved_conflict() {
    let project = Project::with_bug();
    project.repo.git(&["switch", "--quiet", "main"]);
    project.repo.write("src/pay.rs", PAY.replace('+', "*")).commit("Multiply");
    let merge = nitless_tests::git::command(project.repo.path()).args(["merge", "change"]).output();
    assert!(!merge.unwrap().status.success());
    assert_contains(
        project.review(&["--staged"]).await.refusal(),
        "`src/pay.rs` has an unresolved",
    );
    assert_eq!(project.statuses(&[]).await, ["src/pay.rs reviewed"]);
}

#[tokio::test]
async fn other_layouts_of_a_repository_give_the_same_change() {
    let project = busy();
    let expected = project.statuses(&[]).await;
    project.repo.git(&["update-index", "--split-index"]);
    assert_eq!(project.statuses(&[]).await, expected);

    let linked = project.user.home().join("linked");
    project.repo.git(&["worktree", "add", "--quiet", "--detach", text(&linked)]);
    fs::write(linked.join("third.rs"), "third\n").unwrap();
    project.repo.git(&["-C", text(&linked), "sparse-checkout", "set", "--sparse-index", "none"]);
    assert_eq!(paths(&project, &[text(&linked)]).await, "first second third");

    let bare = clone_of(&project, &["--bare"]);
    assert_eq!(paths(&project, &[text(bare.path()), "--head", "change"]).await, "first second");
    assert_contains(
        project.review(&[text(bare.path())]).await.refusal(),
        "name a commit with --head",
    );

    let sha256 = project.user.home().join("sha256");
    project.repo.git(&["init", "--quiet", "-b", "main", "--object-format=sha256", text(&sha256)]);
    project.repo.git(&["-C", text(&sha256), "commit", "--quiet", "--allow-empty", "-m", "Start"]);
    fs::write(sha256.join("new.rs"), "new\n").unwrap();
    assert_eq!(paths(&project, &[text(&sha256)]).await, "new");
}

#[tokio::test]
async fn a_partial_clone_is_not_made_to_fetch() {
    let project = Project::with_bug();
    project.repo.git(&["config", "uploadpack.allowFilter", "true"]);
    let partial = clone_of(&project, &["--filter=blob:none"]);
    let run = project.review(&[text(partial.path()), "--base", "origin/main"]).await;
    assert_contains(run.refusal(), "This is a partial clone");
}

#[tokio::test]
async fn a_padded_or_coloured_diff_names_the_right_paths() {
    let body = numbered("line", 20);
    let project =
        Project::with(&[("old.rs", &body), ("a b.rs", "a\n"), ("é.rs", "e\n"), ("c.rs", "c\n")]);
    project.repo.remove("old.rs").write("new.rs", body + "more\n").write("logo.png", "\0");
    project
        .repo
        .write("a b.rs", "b\n")
        .write("é.rs", "f\n")
        .write("c.rs", "d\n")
        .write(".env", "A=1\n");
    project.repo.commit("Change");
    let expected = project.report(&[]).await.files;
    let plain = project.repo.git(&["show"]) + "\n";
    let file = project.user.home().join("a.diff");
    for diff in [
        plain.replace('\n', " \n"),
        plain.replace('\n', "   \r\n"),
        project.repo.git(&["show", "--color"]),
    ] {
        fs::write(&file, &diff).unwrap();
        assert_eq!(project.report(&["--diff", text(&file)]).await.files, expected, "{diff}");
    }
}
