//! What is kept between runs.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

#[tokio::test]
async fn a_repeated_run_makes_no_call_unless_the_cache_is_off() {
    let project = Project::with_bug();
    project.finds([bug()]);
    let first = project.report(&[]).await;
    let again = project.report(&[]).await;
    assert_eq!((first.usage.calls, again.usage.calls), (2, 0));
    assert_eq!(again.findings, first.findings);
    assert_eq!(project.model.calls().len(), 2);

    for expected in [4, 6] {
        project.report(&["--no-cache"]).await;
        assert_eq!(project.model.calls().len(), expected);
    }
}

#[tokio::test]
async fn the_cache_follows_a_repository_to_another_folder() {
    let project = Project::with_bug();
    project.report(&[]).await;
    let moved = project.user.home().join("moved");
    fs::rename(project.repo.path(), &moved).unwrap();
    fs::create_dir(project.repo.path()).unwrap();
    assert_eq!(project.report(&[text(&moved)]).await.usage.calls, 0);
}

#[tokio::test]
async fn a_repository_is_identified_by_its_origin_without_credentials() {
    let project = Project::with_bug();
    for (origin, calls) in
        [("ci:one@host.test/a", 1), ("ci:two@host.test/a", 0), ("host.test/b", 1)]
    {
        project.repo.git(&["config", "remote.origin.url", &format!("https://{origin}")]);
        assert_eq!(project.report(&[]).await.usage.calls, calls, "{origin}");
    }
}

#[tokio::test]
async fn the_default_cache_is_a_private_folder_in_the_users_cache_folder() {
    let project = Project::with_bug().env("NITLESS_CACHE_DIR", "");
    project.report(&[]).await;
    let folder = project.user.home().join(".cache/nitless/journal");
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert!(!project.user.cache().exists());
}

#[tokio::test]
async fn a_cache_inside_the_work_tree_is_no_part_of_the_change() {
    let project = Project::with_bug().env("NITLESS_CACHE_DIR", "cache");
    project.report(&[]).await;
    assert!(project.repo.path().join("cache/journal").exists());
    assert_eq!(project.statuses(&[]).await, ["src/pay.rs reviewed"]);
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_does_not_stop_the_review() {
    let project = Project::with_bug();
    fs::write(project.user.cache(), "a file").unwrap();
    let run = project.review(&[]).await;
    assert_eq!(run.status, 0);
    assert_contains(&run.stderr, "cannot use the cache");
}

#[tokio::test]
async fn the_last_valid_repository_file_replaces_a_broken_one() {
    let project =
        Project::with(&[(".github/nitless.yml", "review:\n  ignored-files: [private.rs]\n")]);
    project
        .repo
        .write("private.rs", "private\n")
        .write("public.rs", "public\n")
        .commit("Add files");
    project.review(&["--estimate"]).await;

    project.repo.git(&["switch", "--quiet", "main"]);
    project.repo.write(".github/nitless.yml", "review: [\n").commit("Break the file");
    project.repo.git(&["switch", "--quiet", "change"]);
    assert_eq!(project.other_user().run(&["review"]).await.status, 3);
    assert!(project.model.calls().is_empty());
    assert_eq!(project.statuses(&[]).await, ["private.rs ignored", "public.rs reviewed"]);
}
