//! What the user's git ignores is never sent, wherever the excludes are configured.

use std::fs;

use serde_json::json;

use super::*;

const PRIVATE: &str = "def fee():\n    return 'kept_at_home'\n";

/// A change that calls a function of the untracked `scratch.py`, and a model that looks for it.
fn project() -> Project {
    let project = Project::with(&[]);
    project.repo.write("pay.py", "from scratch import fee\ntotal = fee()\n");
    project.repo.write("scratch.py", PRIVATE);
    let calls =
        [("search", json!({"text": "return"})), ("read_file", json!({"path": "scratch.py"}))];
    project.model.once(Stage::Review, Reply::calls(calls));
    project
}

fn write_at_home(project: &Project, path: &str, content: &str) {
    let path = project.user.home().join(path);
    fs::create_dir_all(path.parent().expect("a folder")).expect("a writable folder");
    fs::write(path, content).expect("a writable file");
}

async fn assert_not_sent(project: &Project) {
    assert_eq!(project.statuses(&[]).await, ["pay.py reviewed"]);
    assert_eq!(project.model.calls().len(), 2, "the tools were used");
    assert_lacks(&project.all_sent(), "kept_at_home");
}

#[tokio::test]
async fn the_global_excludes_file_applies() {
    let project = project();
    write_at_home(&project, ".gitconfig", "[core]\nexcludesFile = ~/my ignore\n");
    write_at_home(&project, "my ignore", "scratch.*\n");
    assert_not_sent(&project).await;
}

#[tokio::test]
async fn the_default_excludes_file_applies() {
    let at_home = project();
    write_at_home(&at_home, ".config/git/ignore", "scratch.*\n");
    assert_not_sent(&at_home).await;

    let moved = project();
    write_at_home(&moved, "xdg/git/ignore", "scratch.*\n");
    let folder = moved.user.home().join("xdg");
    assert_not_sent(&moved.env("XDG_CONFIG_HOME", text(&folder))).await;
}

#[tokio::test]
async fn an_excludes_file_of_the_system_applies() {
    let project = project();
    write_at_home(&project, "system", "[core]\nexcludesFile = ~/ignore\n");
    write_at_home(&project, "ignore", "scratch.*\n");
    let system = project.user.home().join("system");
    assert_not_sent(&project.env("GIT_CONFIG_SYSTEM", text(&system))).await;
}

#[tokio::test]
async fn an_excludes_file_of_an_included_configuration_applies() {
    let project = project();
    let root = project.repo.path().canonicalize().unwrap();
    let include = format!("[includeIf \"gitdir:{}/\"]\npath = work\n", root.display());
    write_at_home(&project, ".gitconfig", &include);
    write_at_home(&project, "work", "[core]\nexcludesFile = ~/ignore\n");
    write_at_home(&project, "ignore", "scratch.*\n");
    assert_not_sent(&project).await;
}

#[tokio::test]
async fn the_repositorys_excludes_file_replaces_the_users() {
    let project = project();
    write_at_home(&project, ".config/git/ignore", "pay.py\n");
    project.repo.write(".git/mine", "scratch.*\n").git(&[
        "config",
        "core.excludesFile",
        ".git/mine",
    ]);
    assert_not_sent(&project).await;
}

#[tokio::test]
async fn a_local_edit_that_git_is_told_to_skip_is_never_sent() {
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        let project = project();
        project
            .repo
            .write("scratch.py", "def fee():\n    return 'shared'\n")
            .git(&["add", "scratch.py"]);
        project.repo.git(&["commit", "--quiet", "-m", "Share"]);
        project.repo.git(&["branch", "--force", "main"]);
        project.repo.write("scratch.py", PRIVATE).git(&["update-index", flag, "scratch.py"]);
        assert_not_sent(&project).await;
        assert_contains(&project.all_sent(), "'shared'");
    }
}
