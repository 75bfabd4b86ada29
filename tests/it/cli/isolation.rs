//! A review ignores how the user's git prints things, runs none of its programs, and leaves no trace in the repository.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::*;

const SELECTIONS: [&[&str]; 3] = [&[], &["--staged"], &["--head", "HEAD"]];

/// A git configuration in which every setting changes what `git diff`, `git log` or `git status` prints or runs.
fn intrusive_config(program: &Path, home: &Path) -> String {
    let (program, home) = (program.display(), home.display());
    format!(
        "[diff]\nnoprefix = true\ncontext = 0\ninterHunkContext = 50\nrenames = false\n\
         relative = true\nalgorithm = patience\nsubmodule = log\nsuppressBlankEmpty = true\n\
         orderFile = {home}/order\nexternal = {program}\n\
         [diff \"meddle\"]\ntextconv = {program}\ncommand = {program}\nbinary = true\n\
         [filter \"meddle\"]\nclean = {program}\nprocess = {program}\nrequired = true\n\
         [color]\nui = always\n\
         [core]\nquotepath = false\nfsmonitor = {program}\npager = {program}\nhooksPath = {home}\n\
         attributesFile = {home}/attributes\nexcludesFile = {home}/ignore\nbigFileThreshold = 1\n\
         [log]\nshowSignature = true\n[gpg]\nprogram = {program}\n\
         [i18n]\nlogOutputEncoding = UTF-16\n[status]\nshowUntrackedFiles = no\n"
    )
}

fn with_changes() -> Project {
    let body = numbered("line", 30);
    let project = Project::with(&[
        (".gitattributes", "*.rs diff=meddle\n*.txt filter=meddle\n"),
        ("filtered.txt", "text\n"),
        ("src/a.rs", &body),
        ("src/old.rs", PAY),
    ]);
    project.repo.remove("src/old.rs").write("é.rs", PAY.replace('+', "-")).commit("Move é");
    project.repo.write("src/a.rs", body.replace("= 5;", "= 0;")).git(&["add", "src/a.rs"]);
    project.repo.write("src/a.rs", body.replace("5;", "0;")).write("untracked.rs", "new\n");
    project
}

/// Each file's date and bytes.
fn state_of(folder: &Path) -> BTreeMap<PathBuf, (SystemTime, Vec<u8>)> {
    let state = |path: PathBuf| {
        let date = path.metadata().and_then(|it| it.modified()).expect("a date");
        let bytes = fs::read(&path).expect("a file");
        (path, (date, bytes))
    };
    nitless_tests::workspace::files_under(folder).into_iter().map(state).collect()
}

/// Also checks that no program which those settings name is run.
#[tokio::test]
async fn the_users_git_settings_have_no_effect() {
    let project = with_changes();
    let mut expected = Vec::new();
    for flags in SELECTIONS {
        expected.push(project.report(flags).await.files);
    }
    let calls = project.model.calls().len();

    let home = project.user.home().to_owned();
    let (program, trace) = (home.join("post-index-change"), home.join("ran"));
    fs::write(&program, format!("#!/bin/sh\ntouch '{}'\n", trace.display())).unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let config = intrusive_config(&program, &home);
    let own_config = fs::read_to_string(project.repo.path().join(".git/config")).unwrap();
    project
        .repo
        .write(".git/config", own_config + &config)
        .write(".git/info/attributes", "* -diff\n");
    for folder in [&home, &home.join(".config/git")] {
        fs::create_dir_all(folder).unwrap();
        for (name, content) in
            [("config", &*config), ("attributes", "* -diff"), ("ignore", "*.log"), ("order", "u*")]
        {
            fs::write(folder.join(name), content).unwrap();
        }
    }
    let user = project.user.in_folder(project.repo.path().join("src")).envs([
        ("GIT_DIFF_OPTS", "--unified=0"),
        ("GIT_EXTERNAL_DIFF", text(&program)),
        ("GIT_DIR", "/nonexistent"),
        ("GIT_INDEX_FILE", "/nonexistent"),
        ("GIT_CONFIG_PARAMETERS", "'core.bigfilethreshold=1'"),
        ("LC_ALL", "de_DE.UTF-8"),
        ("LANGUAGE", "de"),
        ("TMPDIR", text(project.repo.path())),
    ]);

    for (flags, expected) in SELECTIONS.into_iter().zip(expected) {
        assert_eq!(report_of(&user, flags).await.files, expected);
    }
    // Every answer came from the cache, so every prompt was the same to the byte.
    assert_eq!(project.model.calls().len(), calls);
    assert!(!trace.exists());

    nitless_tests::git::command(project.repo.path()).arg("status").output().unwrap();
    assert!(trace.exists(), "plain git does run the program");
}

#[tokio::test]
async fn a_review_leaves_no_trace_on_disk() {
    let project = with_changes();
    let temporary = project.user.home().join("tmp");
    fs::create_dir(&temporary).unwrap();
    let project = project.env("TMPDIR", text(&temporary));
    let before = state_of(project.repo.path());
    for flags in SELECTIONS {
        assert_eq!(project.review(flags).await.status, 0);
    }
    assert!(state_of(project.repo.path()) == before);
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
}

#[tokio::test]
async fn the_repositorys_own_excludes_apply() {
    let project = Project::with_bug();
    project.repo.write(".git/info/exclude", "notes.txt\n").write("notes.txt", "private\n");
    assert_eq!(project.statuses(&[]).await, ["src/pay.rs reviewed"]);
}

#[tokio::test]
async fn an_edit_in_the_same_instant_as_the_index_is_seen() {
    let project = Project::with(&[]);
    let backdate = |path| {
        let instant = SystemTime::UNIX_EPOCH + std::time::Duration::from_hours(1);
        fs::File::open(project.repo.path().join(path)).unwrap().set_modified(instant).unwrap();
    };
    project.repo.write("a.rs", "one\n");
    backdate("a.rs");
    project.repo.commit("Add a file");
    project.repo.write("a.rs", "two\n");
    backdate("a.rs");
    backdate(".git/index");
    assert_eq!(project.statuses(&["--base", "HEAD"]).await, ["a.rs reviewed"]);
}
