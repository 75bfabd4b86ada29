//! `nitless review --staged` as a real pre-commit hook.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use nitless_tests::{git, workspace};

use super::*;

/// Runs `git commit` in a folder, and gives the files that the hook reviewed.
fn commit(project: &Project, folder: &Path, before: &[&str], args: &[&str]) -> Vec<String> {
    let (hooks, report) =
        (project.user.home().join("hooks"), project.user.home().join("report.json"));
    let script = format!(
        "#!/bin/sh\nexec '{}' review --staged --format json > '{}'\n",
        workspace::binary("nitless").display(),
        report.display()
    );
    fs::create_dir_all(&hooks).expect("a folder");
    // A child process writes the program. If we wrote it, a process that another test is starting could inherit it and
    // hold it open.
    fs::write(hooks.join("script"), script).expect("a file");
    fs::set_permissions(hooks.join("script"), fs::Permissions::from_mode(0o755)).expect("a mode");
    let copy = std::process::Command::new("cp")
        .current_dir(&hooks)
        .args(["script", "pre-commit"])
        .status();
    assert!(copy.expect("cp starts").success());

    let mut git = git::command(folder);
    git.envs(project.model.env()).env("HOME", project.user.home());
    git.args(["-c", &format!("core.hooksPath={}", hooks.display())]).args(before);
    let output = git.args(["commit", "-m", "Change"]).args(args).output().expect("git starts");
    let report = fs::read_to_string(report).expect("the hook ran");
    let report: Report = serde_json::from_str(&report).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(output.status.success(), report.findings.is_empty(), "{output:?}");
    statuses(&report)
}

fn project() -> Project {
    Project::with(&[("src/pay.rs", PAY), ("a.rs", "a\n"), ("b.rs", "b\n")])
}

#[test]
fn commit_all_is_stopped_by_a_bug_that_was_never_staged() {
    let project = project();
    project.repo.write("src/pay.rs", PAY.replace('+', "-")).write("untracked.rs", "new\n");
    project.finds([bug()]);
    assert_eq!(commit(&project, project.repo.path(), &[], &["-a"]), ["src/pay.rs reviewed"]);
    assert_eq!(project.repo.git(&["log", "--format=%s"]), "Start");
}

#[test]
fn commit_of_one_file_reviews_that_file_alone() {
    let project = project();
    project.repo.write("a.rs", "staged\n").git(&["add", "a.rs"]);
    project.repo.write("b.rs", "named\n");
    let src = project.repo.path().join("src");
    assert_eq!(commit(&project, &src, &[], &["../b.rs"]), ["b.rs reviewed"]);
    assert_eq!(commit(&project, &src, &[], &[]), ["a.rs reviewed"]);
}

#[test]
fn a_linked_work_tree_has_its_own_index() {
    let project = project();
    let linked = project.user.home().join("linked");
    project.repo.git(&["worktree", "add", "--quiet", "-b", "other", text(&linked)]);
    project.repo.write("a.rs", "elsewhere\n").git(&["add", "a.rs"]);
    fs::write(linked.join("b.rs"), "here\n").unwrap();
    assert_eq!(commit(&project, &linked, &[], &["-a"]), ["b.rs reviewed"]);
}

#[test]
fn the_first_commit_is_reviewed() {
    let project = Project::in_repo(Repo::init());
    project.repo.write("a.rs", "first\n").git(&["add", "a.rs"]);
    assert_eq!(commit(&project, project.repo.path(), &[], &[]), ["a.rs reviewed"]);
}

#[test]
fn a_git_folder_apart_from_its_work_tree_is_found() {
    let project = project();
    let apart = project.user.home().join("apart.git");
    fs::rename(project.repo.path().join(".git"), &apart).unwrap();
    project.repo.write("a.rs", "edited\n");
    let options = ["--git-dir", text(&apart), "--work-tree", text(project.repo.path())];
    assert_eq!(commit(&project, project.repo.path(), &options, &["-a"]), ["a.rs reviewed"]);
}

#[tokio::test]
async fn a_relative_index_path_starts_at_the_root() {
    let project = project();
    project.repo.write("a.rs", "edited\n").git(&["add", "a.rs"]);
    fs::copy(project.repo.path().join(".git/index"), project.repo.path().join(".git/other"))
        .unwrap();
    project.repo.git(&["reset", "--quiet"]);
    let user = project.other_user().in_folder(project.repo.path().join("src"));
    let report = report_of(&user.env("GIT_INDEX_FILE", ".git/other"), &["--staged"]).await;
    assert_eq!(statuses(&report), ["a.rs reviewed"]);
}

#[tokio::test]
async fn the_index_of_another_repository_is_not_used() {
    let (project, other) = (project(), Repo::branched_from(&[("other.rs", "other\n")]));
    project.repo.write("a.rs", "edited\n").git(&["add", "a.rs"]);
    let project = project.env("GIT_INDEX_FILE", text(&other.path().join(".git/index")));
    assert_eq!(project.statuses(&["--staged"]).await, ["a.rs reviewed"]);
}
