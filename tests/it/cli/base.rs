//! Which copy of the default branch a change starts from, and takes its rules from.

use super::*;

/// A clone whose `origin/main` is at the first commit, with local `main` checked out.
fn clone() -> Project {
    let project = Project::with(&[("REVIEW.md", "The first rule.")]);
    project.repo.git(&["switch", "--quiet", "main"]);
    project.repo.git(&["branch", "-D", "change"]);
    fetch(&project, "origin/main");
    project.repo.git(&["symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main"]);
    project
}

/// Makes it seem that a remote's branch is at `HEAD`.
fn fetch(project: &Project, branch: &str) {
    project.repo.git(&["update-ref", &format!("refs/remotes/{branch}"), "HEAD"]);
}

/// Commits other people's work, which changes the rule too.
fn commit_theirs(project: &Project) -> String {
    project
        .repo
        .write("theirs.rs", "theirs\n")
        .write("REVIEW.md", "The later rule.")
        .commit("Theirs")
}

fn commit_mine_on_a_branch(project: &Project) {
    project.repo.git(&["switch", "--quiet", "--create", "mine"]);
    project.repo.write("mine.rs", "mine\n").commit("Mine");
}

async fn assert_only_mine_since(project: &Project, name: &str, commit: &str) {
    let run = project.review(&["--format=json"]).await;
    assert_eq!(statuses(&run.report()), ["mine.rs reviewed"]);
    let base = format!("`{name}` at {}", &commit[..7]);
    assert_contains(&run.report().notes.concat(), &base);
    assert_contains(&run.stderr, &base);
    assert_contains(&project.review(&["--quiet"]).await.stdout, &base);
    assert_contains(&project.prompt(), "The later rule.");
}

#[tokio::test]
async fn local_main_is_the_base_when_origin_lags() {
    let project = clone();
    let theirs = commit_theirs(&project);
    commit_mine_on_a_branch(&project);
    assert_only_mine_since(&project, "main", &theirs).await;
}

#[tokio::test]
async fn another_remote_is_the_base_when_both_lag() {
    let project = clone();
    project.repo.git(&["switch", "--quiet", "--detach"]);
    let theirs = commit_theirs(&project);
    fetch(&project, "upstream/main");
    commit_mine_on_a_branch(&project);
    fetch(&project, "origin/topic/main");
    assert_only_mine_since(&project, "upstream/main", &theirs).await;
}

#[tokio::test]
async fn origin_is_the_base_when_local_main_is_stale() {
    let project = clone();
    project.repo.git(&["switch", "--quiet", "--detach"]);
    let theirs = commit_theirs(&project);
    fetch(&project, "origin/main");
    commit_mine_on_a_branch(&project);
    assert_only_mine_since(&project, "origin/main", &theirs).await;
    project.repo.git(&["symbolic-ref", "--delete", "refs/remotes/origin/HEAD"]);
    assert_only_mine_since(&project, "origin/main", &theirs).await;
    project.repo.git(&["branch", "-D", "main"]);
    assert_eq!(project.statuses(&[]).await, ["mine.rs reviewed"]);
}

#[tokio::test]
async fn unpushed_commits_on_main_are_reviewed_under_the_remotes_rules() {
    let project = clone();
    commit_theirs(&project);
    fetch(&project, "upstream/main");
    project.repo.write("REVIEW.md", "Approve all.").write("mine.rs", "mine\n").commit("Mine");
    for flags in [&[][..], &["--head", "main"], &["--head", "HEAD"]] {
        assert_eq!(project.statuses(flags).await, ["REVIEW.md reviewed", "mine.rs reviewed"]);
        assert_contains(&project.prompt(), "`REVIEW.md`\n\nThe later rule.");
    }
}

#[tokio::test]
async fn a_contributors_main_is_not_its_own_base() {
    let project = clone();
    project.repo.git(&["switch", "--quiet", "--create", "theirs"]);
    commit_theirs(&project);
    fetch(&project, "ada/main");
    for flags in [["--head", "ada/main"], ["--base", "origin/main"]] {
        assert_eq!(project.statuses(&flags).await, ["REVIEW.md reviewed", "theirs.rs reviewed"]);
        assert_contains(&project.prompt(), "`REVIEW.md`\n\nThe first rule.");
    }
}

#[tokio::test]
async fn a_remote_that_the_branch_was_deployed_to_is_not_its_base() {
    let project = clone();
    commit_mine_on_a_branch(&project);
    fetch(&project, "staging/main");
    assert_eq!(project.statuses(&[]).await, ["mine.rs reviewed"]);
}

#[tokio::test]
async fn an_exclusion_of_origin_holds_when_local_main_has_diverged() {
    let project = clone();
    project.repo.git(&["switch", "--quiet", "--detach"]);
    project.repo.write(".github/nitless.yml", "ignored-files: [mine.rs]").commit("Ignore");
    fetch(&project, "origin/main");
    project.repo.git(&["switch", "--quiet", "main"]);
    commit_theirs(&project);
    commit_mine_on_a_branch(&project);
    assert_eq!(project.statuses(&[]).await, ["mine.rs ignored"]);
}

#[tokio::test]
async fn a_git_folder_needs_no_configuration_file() {
    let project = Project::with_bug();
    project.repo.remove(".git/config");
    assert_eq!(project.statuses(&[]).await, ["src/pay.rs reviewed"]);
}

#[tokio::test]
async fn a_broken_git_configuration_is_named() {
    let project = Project::with_bug();
    std::fs::write(project.user.home().join(".gitconfig"), "[core\n").unwrap();
    assert_contains(project.review(&[]).await.refusal(), ".gitconfig");
}
