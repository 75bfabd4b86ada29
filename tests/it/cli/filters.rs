//! Files under git's filters, with the real git-crypt and Git LFS.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};
use std::{env, iter};

use nitless_engine::report::FileStatus;
use nitless_tests::{git, workspace};
use serde_json::json;

use super::*;

const CRYPT: &str = "filter=git-crypt diff=git-crypt";
const SECRET: &str = "def margin():\n    return 'plain_text_one'\n";
const CALLER: &str = "from vault.terms import margin\ntotal = margin()\n";

/// Runs git with git-crypt and git-lfs on its `PATH`.
fn git(desk: &Desk, args: &[&str]) -> Vec<u8> {
    let tools = ["bin/git-crypt", "bin/git-lfs"].map(workspace::tool);
    let folder = tools[0].parent().expect("a folder").to_owned();
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(iter::once(folder).chain(env::split_paths(&path))).expect("a PATH");
    let output = git::command(desk.repo.path()).env("PATH", path).args(args).output();
    let output = output.expect("git starts");
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn commit(desk: &Desk) {
    git(desk, &["add", "--all"]);
    git(desk, &["commit", "--quiet", "--allow-empty", "-m", "Change"]);
}

/// A project on a branch that starts from these files, which were committed after git ran `set_up`.
fn desk(set_up: &[&str], files: &[(&str, &str)]) -> Desk {
    let desk = Desk::in_repo(Repo::init());
    git(&desk, set_up);
    for (path, text) in files {
        desk.repo.write(path, text);
    }
    commit(&desk);
    git(&desk, &["switch", "--quiet", "--create", "change"]);
    desk
}

/// An unlocked repository whose folder `vault` is encrypted.
fn encrypted(more: &[(&str, &str)]) -> Desk {
    let attributes = format!("*.py {CRYPT}\n");
    let files = [("vault/.gitattributes", &*attributes), ("vault/terms.py", SECRET)];
    let desk = desk(&["crypt", "init"], &[&files, more].concat());
    assert!(git(&desk, &["cat-file", "blob", "HEAD:vault/terms.py"]).starts_with(b"\0GITCRYPT"));
    desk
}

async fn fates_of_diff(desk: &Desk, args: &[&str]) -> Vec<String> {
    let diff = git(desk, args);
    assert_says(&String::from_utf8_lossy(&diff), "plain_text");
    fates(&desk.user.run_with_input(&["review", "--format=json", "--diff=-"], &diff).await.report())
}

#[track_caller]
fn assert_no_plain_text_was_sent(desk: &Desk) {
    assert_says(&desk.all_sent(), "total = ");
    assert_lacks(&desk.all_sent(), "plain_text");
}

#[tokio::test]
async fn an_edit_to_an_encrypted_file_is_never_sent() {
    let desk = encrypted(&[("pay.py", "total = 0\n")]);
    desk.repo.write("vault/terms.py", SECRET.replace("one", "two")).write("pay.py", CALLER);
    let expected = ["pay.py reviewed", "vault/terms.py ignored"];
    assert_eq!(desk.fates(&[]).await, expected);
    assert_eq!(fates_of_diff(&desk, &["diff"]).await, expected);
    git(&desk, &["add", "--all"]);
    assert_eq!(desk.fates(&["--staged"]).await, expected);
    commit(&desk);
    assert_eq!(desk.fates(&[]).await, expected);
    assert_eq!(desk.fates(&["--head", "HEAD"]).await, expected);
    assert_no_plain_text_was_sent(&desk);
}

#[tokio::test]
async fn a_new_encrypted_file_is_never_sent_wherever_its_attribute_is_set() {
    for place in [".gitattributes", ".git/info/attributes", ".git/mine"] {
        let desk = desk(&["crypt", "init"], &[]);
        git(&desk, &["config", "core.attributesFile", ".git/mine"]);
        desk.repo.write(place, format!("terms.py {CRYPT} -text"));
        desk.repo.write("vault/terms.py", SECRET).write("pay.py", CALLER);
        let mut results = vec![desk.fates(&[]).await];
        git(&desk, &["add", "--all"]);
        results.extend([desk.fates(&[]).await, desk.fates(&["--staged"]).await]);
        results.push(fates_of_diff(&desk, &["diff", "--staged"]).await);
        // An attribute that is part of the change is not yet the repository's choice.
        let status = if place == ".gitattributes" { "omitted" } else { "ignored" };
        for fates in results {
            assert_eq!(fates.last().unwrap(), &format!("vault/terms.py {status}"), "{place}");
        }
        assert_no_plain_text_was_sent(&desk);
    }
}

#[tokio::test]
async fn a_file_that_was_staged_before_its_attribute_was_written_is_never_sent() {
    for set_up in [&["crypt", "init"][..], &["status"]] {
        let desk = desk(set_up, &[]);
        desk.repo.write("vault/terms.py", SECRET).write("pay.py", CALLER).git(&["add", "--all"]);
        let home = desk.user.home().join(".config/git");
        fs::create_dir_all(&home).unwrap();
        fs::write(home.join("attributes"), format!("terms.py {CRYPT}\n")).unwrap();
        assert_eq!(desk.fates(&["--staged"]).await, ["pay.py reviewed", "vault/terms.py ignored"]);
        assert_no_plain_text_was_sent(&desk);
    }
}

#[tokio::test]
async fn an_unchanged_encrypted_file_is_never_sent() {
    let desk = encrypted(&[]);
    desk.repo.write("pay.py", CALLER);
    // With this old date on the index, git cannot tell from the files' dates that they are unchanged.
    let index = File::open(desk.repo.path().join(".git/index")).unwrap();
    index.set_modified(SystemTime::UNIX_EPOCH + Duration::from_hours(1)).unwrap();
    let calls =
        [("search", json!({"text": "return"})), ("read_file", json!({"path": "vault/terms.py"}))];
    desk.model.once(Stage::Review, Reply::calls(calls));
    assert_eq!(desk.fates(&[]).await, ["pay.py reviewed"]);
    assert_eq!(desk.model.calls()[1].results.len(), 2);
    assert_no_plain_text_was_sent(&desk);
}

#[tokio::test]
async fn a_deleted_or_moved_encrypted_file_is_never_sent() {
    let desk = encrypted(&[("vault/old.py", "old = 'plain_text of an older margin'\n")]);
    desk.repo.remove("vault/old.py").write("pay.py", CALLER);
    git(&desk, &["mv", "vault/terms.py", "vault/moved.py"]);
    git(&desk, &["add", "--all"]);
    let expected = ["pay.py reviewed", "vault/moved.py ignored", "vault/old.py ignored"];
    assert_eq!(desk.fates(&[]).await, expected);
    assert_eq!(fates_of_diff(&desk, &["diff", "--staged"]).await, expected);
    assert_no_plain_text_was_sent(&desk);
}

#[tokio::test]
async fn a_rule_file_cannot_import_an_encrypted_file() {
    let desk = encrypted(&[("CLAUDE.md", "@vault/terms.py\n")]);
    desk.repo.write("pay.py", CALLER);
    let words = "`vault/terms.py` is not followed, since it is encrypted by a git filter";
    assert_says(&desk.report(&[]).await.notes.concat(), words);
    assert_says(&desk.user.run(&["validate"]).await.stdout, words);
    assert_no_plain_text_was_sent(&desk);
}

#[tokio::test]
async fn a_file_under_an_unknown_filter_is_never_sent() {
    let files = [(".gitattributes", "terms.py filter=mine\n"), ("vault/terms.py", SECRET)];
    let desk = desk(&["config", "filter.mine.clean", "tr a-z n-za-m"], &files);
    desk.repo.write("pay.py", CALLER);
    assert_eq!(desk.fates(&[]).await, ["pay.py reviewed"]);
    desk.repo.write("vault/terms.py", SECRET.replace("one", "three"));
    assert_eq!(desk.fates(&[]).await, ["pay.py reviewed", "vault/terms.py omitted"]);
    assert_no_plain_text_was_sent(&desk);
}

#[tokio::test]
async fn a_file_under_an_unknown_filter_fails_the_review_only_if_it_is_code() {
    for (path, status) in [("pay.c", 3), ("prod.yml", 0)] {
        let files = [(".gitattributes", "*.c filter=mine\n*.yml filter=mine\n"), (path, "a\n")];
        let desk = desk(&["config", "filter.mine.clean", "cat"], &files);
        desk.repo.write(path, "plain_text\n");
        assert_eq!(desk.user.run(&["review"]).await.status, status, "{path}");
        assert_lacks(&desk.all_sent(), "plain_text");
    }
}

#[tokio::test]
async fn code_that_a_branch_marks_as_encrypted_does_not_pass() {
    let desk = desk(&["crypt", "init"], &[]);
    desk.repo.write("terms.py", SECRET).write("pay.py", CALLER).commit("Add");
    desk.repo.write(".gitattributes", "terms.py filter=git-crypt\n");
    git(&desk, &["add", ".gitattributes"]);
    git(&desk, &["commit", "--quiet", "-m", "Hide"]);
    let expected = [".gitattributes reviewed", "pay.py reviewed", "terms.py omitted"];
    assert_eq!(desk.fates(&["--head", "HEAD"]).await, expected);
    assert_eq!(fates_of_diff(&desk, &["diff", "main", "HEAD"]).await, expected);
    assert_no_plain_text_was_sent(&desk);
}

#[tokio::test]
async fn a_diff_that_a_driver_has_decrypted_is_never_sent() {
    let files = [(".gitattributes", "*.yml diff=sopsdiffer\n"), ("prod.yml", "a: cipher 1\n")];
    let desk = desk(&["config", "diff.sopsdiffer.textconv", "sed s/cipher/plain_text/"], &files);
    desk.repo.write("prod.yml", "a: cipher 2\n").write("pay.py", "total = 1\n");
    git(&desk, &["add", "--all"]);
    assert_eq!(
        fates_of_diff(&desk, &["diff", "HEAD"]).await,
        ["pay.py reviewed", "prod.yml ignored"]
    );
    assert_no_plain_text_was_sent(&desk);
}

#[tokio::test]
async fn a_branch_cannot_hide_committed_source_behind_a_filter() {
    let desk = Desk::with(&[]);
    desk.repo.write(".gitattributes", "a.rs filter=git-crypt\nb.rs filter=lfs\nc.rs filter=mine\n");
    desk.repo.write("a.rs", "a\n").write("b.rs", "b\n").write("c.rs", "c\n").commit("Hide");
    let expected = [".gitattributes", "a.rs", "b.rs", "c.rs"].map(|it| format!("{it} reviewed"));
    assert_eq!(desk.fates(&[]).await, expected);
    assert_eq!(desk.fates(&["--head", "HEAD"]).await, expected);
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
    let desk = desk(&["config", "filter.nbstripout.clean", "sed s/7,/null,/"], &files);
    desk.repo.write("a.ipynb", notebook("total = 1 + 2"));
    assert_eq!(desk.fates(&[]).await, ["a.ipynb reviewed"]);
    assert_says(&desk.prompt(), "total = 1 + 2");
    git(&desk, &["add", "--all"]);
    assert_eq!(desk.fates(&["--staged"]).await, ["a.ipynb reviewed"]);
}

fn with_lfs() -> Desk {
    let attributes = (".gitattributes", "*.csv filter=lfs diff=lfs merge=lfs -text\n");
    let files = [attributes, ("a.csv", "plain_text,1\n"), ("b.csv", "plain_text,2\n")];
    let desk = desk(&["lfs", "install", "--local", "--skip-repo"], &files);
    assert_says(&desk.repo.git(&["cat-file", "blob", "HEAD:a.csv"]), "oid sha256:");
    desk
}

#[tokio::test]
async fn an_lfs_file_in_the_work_tree_is_a_binary() {
    let desk = with_lfs();
    desk.repo.write("a.csv", "plain_text,3\n").write("new.csv", "plain_text,4\n");
    desk.repo.write("pay.py", "total = 1\n");
    let calls = [("search", json!({"text": "text,"})), ("read_file", json!({"path": "b.csv"}))];
    desk.model.once(Stage::Review, Reply::calls(calls));
    assert_eq!(desk.fates(&[]).await, ["a.csv skipped", "new.csv skipped", "pay.py reviewed"]);
    git(&desk, &["add", "--all"]);
    desk.report(&["--staged"]).await;
    desk.report(&[]).await;
    assert_no_plain_text_was_sent(&desk);
}

#[tokio::test]
async fn an_lfs_file_that_was_only_touched_is_unchanged() {
    let desk = with_lfs();
    let file = File::open(desk.repo.path().join("a.csv")).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_hours(1)).unwrap();
    desk.repo.write("b.csv", git(&desk, &["cat-file", "blob", "HEAD:b.csv"]));
    assert_eq!(desk.fates(&[]).await, [""; 0]);
}

#[tokio::test]
async fn a_commit_that_changes_only_the_oid_of_an_lfs_pointer_is_skipped() {
    let desk = with_lfs();
    desk.repo.write("a.csv", "plain_text,3\n");
    commit(&desk);
    assert_eq!(desk.repo.git(&["diff", "--numstat", "main", "HEAD"]), "1\t1\ta.csv");
    for flags in [&["--head", "HEAD"][..], &[]] {
        let [file] = desk.report(flags).await.files.try_into().unwrap();
        assert_eq!((file.status, file.unseen), (FileStatus::Skipped, true), "{flags:?}");
    }
}
