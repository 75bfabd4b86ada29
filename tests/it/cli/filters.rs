//! Files under git's filters, with the real git-crypt and Git LFS.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};
use std::{env, iter};

use nitless_engine::FileStatus;
use nitless_tests::{git, workspace};
use serde_json::json;

use super::*;

const CRYPT: &str = "filter=git-crypt diff=git-crypt";
const SECRET: &str = "def margin():\n    return 'plain_text_one'\n";
const CALLER: &str = "from vault.terms import margin\ntotal = margin()\n";

/// Runs git with git-crypt and git-lfs on its `PATH`.
fn git(project: &Project, args: &[&str]) -> Vec<u8> {
    let tools = ["bin/git-crypt", "bin/git-lfs"].map(workspace::tool);
    let folder = tools[0].parent().expect("a folder").to_owned();
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(iter::once(folder).chain(env::split_paths(&path))).expect("a PATH");
    let output = git::command(project.repo.path()).env("PATH", path).args(args).output();
    let output = output.expect("git starts");
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn commit(project: &Project) {
    git(project, &["add", "--all"]);
    git(project, &["commit", "--quiet", "--allow-empty", "-m", "Change"]);
}

/// A project on a branch that starts from these files, which were committed after git ran `set_up`.
fn project(set_up: &[&str], files: &[(&str, &str)]) -> Project {
    let project = Project::in_repo(Repo::init());
    git(&project, set_up);
    for (path, text) in files {
        project.repo.write(path, text);
    }
    commit(&project);
    git(&project, &["switch", "--quiet", "--create", "change"]);
    project
}

/// An unlocked repository whose folder `vault` is encrypted.
fn encrypted(more: &[(&str, &str)]) -> Project {
    let attributes = format!("*.py {CRYPT}\n");
    let files = [("vault/.gitattributes", &*attributes), ("vault/terms.py", SECRET)];
    let project = project(&["crypt", "init"], &[&files, more].concat());
    assert!(git(&project, &["cat-file", "blob", "HEAD:vault/terms.py"]).starts_with(b"\0GITCRYPT"));
    project
}

async fn statuses_of_diff(project: &Project, args: &[&str]) -> Vec<String> {
    let diff = git(project, args);
    assert_contains(&String::from_utf8_lossy(&diff), "plain_text");
    statuses(
        &project
            .user
            .run_with_input(&["review", "--format=json", "--diff=-"], &diff)
            .await
            .report(),
    )
}

#[track_caller]
fn assert_no_plain_text_was_sent(project: &Project) {
    assert_contains(&project.all_sent(), "total = ");
    assert_lacks(&project.all_sent(), "plain_text");
}

#[tokio::test]
async fn an_edit_to_an_encrypted_file_is_never_sent() {
    let project = encrypted(&[("pay.py", "total = 0\n")]);
    project.repo.write("vault/terms.py", SECRET.replace("one", "two")).write("pay.py", CALLER);
    let expected = ["pay.py reviewed", "vault/terms.py ignored"];
    assert_eq!(project.statuses(&[]).await, expected);
    assert_eq!(statuses_of_diff(&project, &["diff"]).await, expected);
    git(&project, &["add", "--all"]);
    assert_eq!(project.statuses(&["--staged"]).await, expected);
    commit(&project);
    assert_eq!(project.statuses(&[]).await, expected);
    assert_eq!(project.statuses(&["--head", "HEAD"]).await, expected);
    assert_no_plain_text_was_sent(&project);
}

#[tokio::test]
async fn a_new_encrypted_file_is_never_sent_wherever_its_attribute_is_set() {
    for place in [".gitattributes", ".git/info/attributes", ".git/mine"] {
        let project = project(&["crypt", "init"], &[]);
        git(&project, &["config", "core.attributesFile", ".git/mine"]);
        project.repo.write(place, format!("terms.py {CRYPT} -text"));
        project.repo.write("vault/terms.py", SECRET).write("pay.py", CALLER);
        let mut results = vec![project.statuses(&[]).await];
        git(&project, &["add", "--all"]);
        results.extend([project.statuses(&[]).await, project.statuses(&["--staged"]).await]);
        results.push(statuses_of_diff(&project, &["diff", "--staged"]).await);
        // An attribute that is part of the change is not yet the repository's choice.
        let status = if place == ".gitattributes" { "omitted" } else { "ignored" };
        for statuses in results {
            assert_eq!(statuses.last().unwrap(), &format!("vault/terms.py {status}"), "{place}");
        }
        assert_no_plain_text_was_sent(&project);
    }
}

#[tokio::test]
async fn a_file_that_was_staged_before_its_attribute_was_written_is_never_sent() {
    for set_up in [&["crypt", "init"][..], &["status"]] {
        let project = project(set_up, &[]);
        project.repo.write("vault/terms.py", SECRET).write("pay.py", CALLER).git(&["add", "--all"]);
        let home = project.user.home().join(".config/git");
        fs::create_dir_all(&home).unwrap();
        fs::write(home.join("attributes"), format!("terms.py {CRYPT}\n")).unwrap();
        assert_eq!(
            project.statuses(&["--staged"]).await,
            ["pay.py reviewed", "vault/terms.py ignored"]
        );
        assert_no_plain_text_was_sent(&project);
    }
}

#[tokio::test]
async fn an_unchanged_encrypted_file_is_never_sent() {
    let project = encrypted(&[]);
    project.repo.write("pay.py", CALLER);
    // With this old date on the index, git cannot tell from the files' dates that they are unchanged.
    let index = File::open(project.repo.path().join(".git/index")).unwrap();
    index.set_modified(SystemTime::UNIX_EPOCH + Duration::from_hours(1)).unwrap();
    let calls =
        [("search", json!({"text": "return"})), ("read_file", json!({"path": "vault/terms.py"}))];
    project.model.once(Stage::Review, Reply::calls(calls));
    assert_eq!(project.statuses(&[]).await, ["pay.py reviewed"]);
    assert_eq!(project.model.calls()[1].results.len(), 2);
    assert_no_plain_text_was_sent(&project);
}

#[tokio::test]
async fn a_deleted_or_moved_encrypted_file_is_never_sent() {
    let project = encrypted(&[("vault/old.py", "old = 'plain_text of an older margin'\n")]);
    project.repo.remove("vault/old.py").write("pay.py", CALLER);
    git(&project, &["mv", "vault/terms.py", "vault/moved.py"]);
    git(&project, &["add", "--all"]);
    let expected = ["pay.py reviewed", "vault/moved.py ignored", "vault/old.py ignored"];
    assert_eq!(project.statuses(&[]).await, expected);
    assert_eq!(statuses_of_diff(&project, &["diff", "--staged"]).await, expected);
    assert_no_plain_text_was_sent(&project);
}

#[tokio::test]
async fn a_rule_file_cannot_import_an_encrypted_file() {
    let project = encrypted(&[("CLAUDE.md", "@vault/terms.py\n")]);
    project.repo.write("pay.py", CALLER);
    let phrase = "`vault/terms.py` is not followed, because it is encrypted by a git filter";
    assert_contains(&project.report(&[]).await.admin_notes.concat(), phrase);
    assert_contains(&project.user.run(&["validate"]).await.stdout, phrase);
    assert_no_plain_text_was_sent(&project);
}

#[tokio::test]
async fn a_file_under_an_unknown_filter_is_never_sent() {
    let files = [(".gitattributes", "terms.py filter=mine\n"), ("vault/terms.py", SECRET)];
    let project = project(&["config", "filter.mine.clean", "tr a-z n-za-m"], &files);
    project.repo.write("pay.py", CALLER);
    assert_eq!(project.statuses(&[]).await, ["pay.py reviewed"]);
    project.repo.write("vault/terms.py", SECRET.replace("one", "three"));
    assert_eq!(project.statuses(&[]).await, ["pay.py reviewed", "vault/terms.py omitted"]);
    assert_no_plain_text_was_sent(&project);
}

#[tokio::test]
async fn a_file_under_an_unknown_filter_fails_the_review_only_if_it_is_code() {
    for (path, status) in [("pay.c", 3), ("prod.yml", 0)] {
        let files = [(".gitattributes", "*.c filter=mine\n*.yml filter=mine\n"), (path, "a\n")];
        let project = project(&["config", "filter.mine.clean", "cat"], &files);
        project.repo.write(path, "plain_text\n");
        assert_eq!(project.user.run(&["review"]).await.status, status, "{path}");
        assert_lacks(&project.all_sent(), "plain_text");
    }
}

#[tokio::test]
async fn code_that_a_branch_marks_as_encrypted_does_not_pass() {
    let project = project(&["crypt", "init"], &[]);
    project.repo.write("terms.py", SECRET).write("pay.py", CALLER).commit("Add");
    project.repo.write(".gitattributes", "terms.py filter=git-crypt\n");
    git(&project, &["add", ".gitattributes"]);
    git(&project, &["commit", "--quiet", "-m", "Hide"]);
    let expected = [".gitattributes reviewed", "pay.py reviewed", "terms.py omitted"];
    assert_eq!(project.statuses(&["--head", "HEAD"]).await, expected);
    assert_eq!(statuses_of_diff(&project, &["diff", "main", "HEAD"]).await, expected);
    assert_no_plain_text_was_sent(&project);
}

#[tokio::test]
async fn a_diff_that_a_driver_has_decrypted_is_never_sent() {
    let files = [(".gitattributes", "*.yml diff=sopsdiffer\n"), ("prod.yml", "a: cipher 1\n")];
    let project =
        project(&["config", "diff.sopsdiffer.textconv", "sed s/cipher/plain_text/"], &files);
    project.repo.write("prod.yml", "a: cipher 2\n").write("pay.py", "total = 1\n");
    git(&project, &["add", "--all"]);
    assert_eq!(
        statuses_of_diff(&project, &["diff", "HEAD"]).await,
        ["pay.py reviewed", "prod.yml ignored"]
    );
    assert_no_plain_text_was_sent(&project);
}

#[tokio::test]
async fn a_branch_cannot_hide_committed_source_behind_a_filter() {
    let project = Project::with(&[]);
    project
        .repo
        .write(".gitattributes", "a.rs filter=git-crypt\nb.rs filter=lfs\nc.rs filter=mine\n");
    project.repo.write("a.rs", "a\n").write("b.rs", "b\n").write("c.rs", "c\n").commit("Hide");
    let expected = [".gitattributes", "a.rs", "b.rs", "c.rs"].map(|it| format!("{it} reviewed"));
    assert_eq!(project.statuses(&[]).await, expected);
    assert_eq!(project.statuses(&["--head", "HEAD"]).await, expected);
}

#[tokio::test]
async fn a_notebook_under_a_stripping_filter_is_reviewed_when_it_changes() {
    let notebook = |code: &str| {
        format!(
            "{{\n \"cells\": [\n  {{\n   \"cell_type\": \"code\",\n   \"execution_count\": 7,\n   \
             \"metadata\": {{}},\n   \"outputs\": [],\n   \"source\": [\n    \"{code}\"\n   ]\n  }}\n ],\n \
             \"metadata\": {{}},\n \"nbformat\": 4,\n \"nbformat_minor\": 4\n}}\n"
        )
    };
    let (attributes, old) = ("*.ipynb filter=nbstripout\n", notebook("total = 1"));
    let files = [(".gitattributes", attributes), ("a.ipynb", &old), ("b.ipynb", &old)];
    let project = project(&["config", "filter.nbstripout.clean", "sed s/7,/null,/"], &files);
    project.repo.write("a.ipynb", notebook("total = 1 + 2"));
    assert_eq!(project.statuses(&[]).await, ["a.ipynb reviewed"]);
    assert_contains(&project.prompt(), "total = 1 + 2");
    git(&project, &["add", "--all"]);
    assert_eq!(project.statuses(&["--staged"]).await, ["a.ipynb reviewed"]);
}

fn with_lfs() -> Project {
    let attributes = (".gitattributes", "*.csv filter=lfs diff=lfs merge=lfs -text\n");
    let files = [attributes, ("a.csv", "plain_text,1\n"), ("b.csv", "plain_text,2\n")];
    let project = project(&["lfs", "install", "--local", "--skip-repo"], &files);
    assert_contains(&project.repo.git(&["cat-file", "blob", "HEAD:a.csv"]), "oid sha256:");
    project
}

#[tokio::test]
async fn an_lfs_file_in_the_work_tree_is_a_binary() {
    let project = with_lfs();
    project.repo.write("a.csv", "plain_text,3\n").write("new.csv", "plain_text,4\n");
    project.repo.write("pay.py", "total = 1\n");
    let calls = [("search", json!({"text": "text,"})), ("read_file", json!({"path": "b.csv"}))];
    project.model.once(Stage::Review, Reply::calls(calls));
    assert_eq!(
        project.statuses(&[]).await,
        ["a.csv skipped", "new.csv skipped", "pay.py reviewed"]
    );
    git(&project, &["add", "--all"]);
    project.report(&["--staged"]).await;
    project.report(&[]).await;
    assert_no_plain_text_was_sent(&project);
}

#[tokio::test]
async fn an_lfs_file_that_was_only_touched_is_unchanged() {
    let project = with_lfs();
    let file = File::open(project.repo.path().join("a.csv")).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_hours(1)).unwrap();
    project.repo.write("b.csv", git(&project, &["cat-file", "blob", "HEAD:b.csv"]));
    assert_eq!(project.statuses(&[]).await, [""; 0]);
}

#[tokio::test]
async fn a_commit_that_changes_only_the_oid_of_an_lfs_pointer_is_skipped() {
    let project = with_lfs();
    project.repo.write("a.csv", "plain_text,3\n");
    commit(&project);
    assert_eq!(project.repo.git(&["diff", "--numstat", "main", "HEAD"]), "1\t1\ta.csv");
    for flags in [&["--head", "HEAD"][..], &[]] {
        let [file] = project.report(flags).await.files.try_into().unwrap();
        assert_eq!((file.status, file.unseen), (FileStatus::Skipped, true), "{flags:?}");
    }
}
