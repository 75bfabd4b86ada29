//! What is kept between runs.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

#[tokio::test]
async fn a_repeated_run_makes_no_call_unless_the_cache_is_off() {
    let desk = Desk::with_bug();
    desk.finds([bug()]);
    let first = desk.report(&[]).await;
    let again = desk.report(&[]).await;
    assert_eq!((first.usage.calls, again.usage.calls), (2, 0));
    assert_eq!(again.findings, first.findings);
    assert_eq!(desk.model.calls().len(), 2);

    for expected in [4, 6] {
        desk.report(&["--no-cache"]).await;
        assert_eq!(desk.model.calls().len(), expected);
    }
}

#[tokio::test]
async fn the_cache_follows_a_repository_to_another_folder() {
    let desk = Desk::with_bug();
    desk.report(&[]).await;
    let moved = desk.user.home().join("moved");
    fs::rename(desk.repo.path(), &moved).unwrap();
    fs::create_dir(desk.repo.path()).unwrap();
    assert_eq!(desk.report(&[text(&moved)]).await.usage.calls, 0);
}

#[tokio::test]
async fn a_repository_is_identified_by_its_origin_without_credentials() {
    let desk = Desk::with_bug();
    for (origin, calls) in
        [("ci:one@host.test/a", 1), ("ci:two@host.test/a", 0), ("host.test/b", 1)]
    {
        desk.repo.git(&["config", "remote.origin.url", &format!("https://{origin}")]);
        assert_eq!(desk.report(&[]).await.usage.calls, calls, "{origin}");
    }
}

#[tokio::test]
async fn the_default_cache_is_a_private_folder_in_the_users_cache_folder() {
    let desk = Desk::with_bug().env("NITLESS_CACHE_DIR", "");
    desk.report(&[]).await;
    let folder = desk.user.home().join(".cache/nitless/journal");
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert!(!desk.user.cache().exists());
}

#[tokio::test]
async fn a_cache_inside_the_work_tree_is_no_part_of_the_change() {
    let desk = Desk::with_bug().env("NITLESS_CACHE_DIR", "cache");
    desk.report(&[]).await;
    assert!(desk.repo.path().join("cache/journal").exists());
    assert_eq!(desk.fates(&[]).await, ["src/pay.rs reviewed"]);
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_does_not_stop_the_review() {
    let desk = Desk::with_bug();
    fs::write(desk.user.cache(), "a file").unwrap();
    let run = desk.review(&[]).await;
    assert_eq!(run.status, 0);
    assert_says(&run.stderr, "cannot use the cache");
}

#[tokio::test]
async fn the_last_valid_repository_file_replaces_a_broken_one() {
    let desk = Desk::with(&[(".github/nitless.yml", "review:\n  ignored-files: [private.rs]\n")]);
    desk.repo.write("private.rs", "private\n").write("public.rs", "public\n").commit("Add files");
    desk.review(&["--estimate"]).await;

    desk.repo.git(&["switch", "--quiet", "main"]);
    desk.repo.write(".github/nitless.yml", "review: [\n").commit("Break the file");
    desk.repo.git(&["switch", "--quiet", "change"]);
    assert_eq!(desk.colleague().run(&["review"]).await.status, 3);
    assert!(desk.model.calls().is_empty());
    assert_eq!(desk.fates(&[]).await, ["private.rs ignored", "public.rs reviewed"]);
}
