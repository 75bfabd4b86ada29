//! What the user's git ignores is never sent, wherever the excludes are configured.

use std::fs;

use serde_json::json;

use super::*;

const PRIVATE: &str = "def fee():\n    return 'kept_at_home'\n";

/// A change that calls a function of the untracked `scratch.py`, and a model that looks for it.
fn desk() -> Desk {
    let desk = Desk::with(&[]);
    desk.repo.write("pay.py", "from scratch import fee\ntotal = fee()\n");
    desk.repo.write("scratch.py", PRIVATE);
    let calls =
        [("search", json!({"text": "return"})), ("read_file", json!({"path": "scratch.py"}))];
    desk.model.once(Stage::Review, Reply::calls(calls));
    desk
}

fn write_at_home(desk: &Desk, path: &str, content: &str) {
    let path = desk.user.home().join(path);
    fs::create_dir_all(path.parent().expect("a folder")).expect("a writable folder");
    fs::write(path, content).expect("a writable file");
}

async fn assert_stays_home(desk: &Desk) {
    assert_eq!(desk.fates(&[]).await, ["pay.py reviewed"]);
    assert_eq!(desk.model.calls().len(), 2, "the tools were used");
    assert_lacks(&desk.all_sent(), "kept_at_home");
}

#[tokio::test]
async fn the_global_excludes_file_applies() {
    let desk = desk();
    write_at_home(&desk, ".gitconfig", "[core]\nexcludesFile = ~/my ignore\n");
    write_at_home(&desk, "my ignore", "scratch.*\n");
    assert_stays_home(&desk).await;
}

#[tokio::test]
async fn the_default_excludes_file_applies() {
    let at_home = desk();
    write_at_home(&at_home, ".config/git/ignore", "scratch.*\n");
    assert_stays_home(&at_home).await;

    let moved = desk();
    write_at_home(&moved, "xdg/git/ignore", "scratch.*\n");
    let folder = moved.user.home().join("xdg");
    assert_stays_home(&moved.env("XDG_CONFIG_HOME", text(&folder))).await;
}

#[tokio::test]
async fn an_excludes_file_of_the_system_applies() {
    let desk = desk();
    write_at_home(&desk, "system", "[core]\nexcludesFile = ~/ignore\n");
    write_at_home(&desk, "ignore", "scratch.*\n");
    let system = desk.user.home().join("system");
    assert_stays_home(&desk.env("GIT_CONFIG_SYSTEM", text(&system))).await;
}

#[tokio::test]
async fn an_excludes_file_of_an_included_configuration_applies() {
    let desk = desk();
    let root = desk.repo.path().canonicalize().unwrap();
    let include = format!("[includeIf \"gitdir:{}/\"]\npath = work\n", root.display());
    write_at_home(&desk, ".gitconfig", &include);
    write_at_home(&desk, "work", "[core]\nexcludesFile = ~/ignore\n");
    write_at_home(&desk, "ignore", "scratch.*\n");
    assert_stays_home(&desk).await;
}

#[tokio::test]
async fn the_repositorys_excludes_file_replaces_the_users() {
    let desk = desk();
    write_at_home(&desk, ".config/git/ignore", "pay.py\n");
    desk.repo.write(".git/mine", "scratch.*\n").git(&["config", "core.excludesFile", ".git/mine"]);
    assert_stays_home(&desk).await;
}

#[tokio::test]
async fn a_local_edit_that_git_is_told_to_skip_is_never_sent() {
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        let desk = desk();
        desk.repo
            .write("scratch.py", "def fee():\n    return 'shared'\n")
            .git(&["add", "scratch.py"]);
        desk.repo.git(&["commit", "--quiet", "-m", "Share"]);
        desk.repo.git(&["branch", "--force", "main"]);
        desk.repo.write("scratch.py", PRIVATE).git(&["update-index", flag, "scratch.py"]);
        assert_stays_home(&desk).await;
        assert_says(&desk.all_sent(), "'shared'");
    }
}
