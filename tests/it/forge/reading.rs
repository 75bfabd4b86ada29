//! Reading pull requests, files and permissions.

use nitless_core::source::{MAX_FILE_BYTES, SourceError};
use nitless_forge::{ForgeError, PullNumber, PullRequest, PullState, Totals};
use nitless_tests::github::{FakeGitHub, Files};

use super::{Setup, assert_fails};

#[tokio::test]
async fn a_pull_request_is_read_in_its_current_state() {
    let setup = Setup::new([("a.rs", "1\n")]);
    let base = setup.repo.commit_to("release/1", Files::new());
    let new = setup.repo.pull().title("Fix").body("Why").draft().base("release/1");
    let pull = new.open([("a.rs", "2\n3\n")]);
    let read = || setup.forge.pull_request(pull.number());
    assert_eq!(
        read().await.unwrap(),
        PullRequest {
            head: pull.head(),
            base_ref: "release/1".into(),
            base_commit: Some(base),
            state: PullState::Open,
            draft: true,
            title: "Fix".into(),
            body: "Why".into(),
            author: Some("author".into()),
            labels: Vec::new(),
            fork: false,
            repo_id: setup.repo.installed().id,
            is_public: false,
            default_branch: "main".into(),
            url: pull.url().parse().unwrap(),
            files_url: pull.url().replace("/pull/1", "/blob").parse().unwrap(),
            totals: Totals { files: 1, additions: 2, deletions: 1 },
        }
    );
    pull.close();
    assert_eq!(read().await.unwrap().state, PullState::Closed);
    pull.merge();
    assert_eq!(read().await.unwrap().state, PullState::Merged);
    assert_fails!(setup.forge.pull_request(PullNumber(2)).await, ForgeError::NotFound(_));
}

#[tokio::test]
async fn a_pull_request_from_a_deleted_fork_is_read() {
    let setup = Setup::new([("a.rs", "1\n")]);
    let pull = setup.repo.pull().fork().author("stranger").open([("a.rs", "2\n")]);
    assert!(setup.forge.pull_request(pull.number()).await.unwrap().fork);

    pull.delete_fork();
    pull.delete_user("stranger");
    let read = setup.forge.pull_request(pull.number()).await.unwrap();
    assert_eq!((read.fork, read.author, read.body.as_str()), (true, None, ""));
    assert!(read.repo_id.0 > u64::from(u32::MAX));
    assert_eq!(
        setup.forge.change(pull.number(), &read.head, &read.base_ref).await.unwrap().files.len(),
        1
    );
    let text = setup.forge.source(&read.head).read(&"a.rs".into()).await.unwrap();
    assert_eq!(text.as_deref(), Some("2\n"));
}

#[tokio::test]
async fn the_default_branch_may_have_any_name() {
    let setup = Setup::new([("a.rs", "")]);
    assert_eq!(setup.forge.default_head().await, Ok(setup.repo.head()));
    let tip = setup.repo.commit_to("rel/é#1+2", [("b.rs", "")]);
    setup.repo.set_default_branch("rel/é#1+2");
    assert_eq!(setup.forge.default_head().await, Ok(tip));
}

#[tokio::test]
async fn a_source_reads_regular_files_only_however_large_the_tree() {
    let files = Files::from([("docs/deep/a b.md", "deep"), ("docs/empty", ""), ("top", "top")])
        .executable("docs/run.sh", b"caf\xff")
        .link("link", "top")
        .link("shortcut", "docs")
        .submodule("sub", &"1".repeat(40));
    let setup = Setup::new(files);
    for tree_limit in [100_000, 5] {
        // A tree that has been listed is remembered, so each limit takes a commit of its own.
        setup.repo.commit([("top", "top")]);
        let commit = setup.repo.head();
        setup.repo.commit([("top", "later")]);
        setup.github.tree_limit(tree_limit);
        let source = setup.forge.source(&commit);
        for (path, expected) in [
            ("top", Some("top")),
            ("docs/deep/a b.md", Some("deep")),
            ("docs/empty", Some("")),
            ("docs/run.sh", Some("caf\u{fffd}")),
            ("docs", None),
            ("link", None),
            ("shortcut/empty", None),
            ("sub", None),
            ("sub/inside", None),
            ("docs/../top", None),
            ("absent/file", None),
        ] {
            assert_eq!(source.read(&path.into()).await.unwrap().as_deref(), expected, "{path}");
        }
    }
    setup.github.tree_limit(2);
    assert_fails!(
        setup.forge.source(&setup.repo.head()).read(&"top".into()).await,
        SourceError::Unavailable(_)
    );
}

#[tokio::test]
async fn looking_for_absent_files_costs_no_extra_request() {
    let setup = Setup::new([(".github/3.md", "found")]);
    let source = setup.forge.source(&setup.repo.head());
    let paths: Vec<_> = (0..12).map(|n| format!(".github/{n}.md").into()).collect();
    let texts = futures::future::try_join_all(paths.iter().map(|path| source.read(path))).await;
    assert_eq!(texts.unwrap().into_iter().flatten().collect::<Vec<_>>(), ["found"]);
    assert_eq!(setup.github.count("GET", "*"), 2);
}

#[tokio::test]
async fn an_unreadable_file_is_never_treated_as_absent() {
    let setup = Setup::new(Files::from([("a", "text")]).write("big", vec![0; MAX_FILE_BYTES + 1]));
    let read = async |path: &str| setup.forge.source(&setup.repo.head()).read(&path.into()).await;
    for endpoint in ["/git/trees/*", "/git/blobs/*"] {
        setup.github.on("GET", endpoint).fail(404);
        assert_fails!(read("a").await, SourceError::Unavailable(_));
    }
    setup.github.on("GET", "/git/blobs/*").store_then_garble("<html>Please sign in</html>");
    assert_fails!(read("a").await, SourceError::Unavailable(_));
    assert_fails!(read("big").await, SourceError::TooLarge);
}

#[tokio::test]
async fn pushing_needs_the_write_role_or_higher() {
    let setup = Setup::new([("a.rs", "")]);
    for (role, expected) in
        [("admin", true), ("maintain", true), ("write", true), ("triage", false), ("read", false)]
    {
        setup.repo.grant("someone", role);
        assert_eq!(setup.forge.can_push(&"someone".into()).await, Ok(expected), "{role}");
    }
    assert_eq!(setup.forge.can_push(&"renovate[bot]".into()).await, Ok(false));
    setup.github.on("GET", "/permission").always().fail(500);
    assert_fails!(setup.forge.can_push(&"author".into()).await, ForgeError::Unavailable(_));
}

#[tokio::test]
async fn enterprise_server_is_called_under_its_prefix() {
    let github = FakeGitHub::enterprise();
    let with_slash = github.api_url() + "/";
    let setup = Setup::on(github, &[("GITHUB_API_URL", &with_slash)], [("a.rs", "")]);
    let pull = setup.repo.open([("a.rs", "1\n")]);
    assert_eq!(
        setup.forge.change(pull.number(), &pull.head(), "main").await.unwrap().files.len(),
        1
    );
    assert_eq!(setup.forge.own_comments(pull.number()).await, Ok(vec![]));
    assert!(setup.github.requests().iter().all(|call| call.url.path().starts_with("/api/v3/")));

    let app = super::app(&setup.github, &[]).unwrap();
    let parsed = app.github().parse_pull_url(&pull.url());
    assert_eq!(parsed, Ok((setup.repo.installed().name, pull.number())));
}

#[tokio::test]
async fn a_renamed_repository_is_reached_under_its_former_name() {
    let (setup, pull) = Setup::with_pull(&[]);
    setup.repo.rename("acme/store");
    let comment = setup.forge.create_comment(pull.number(), "Hello").await.unwrap();
    assert_eq!(setup.forge.own_comments(pull.number()).await, Ok(vec![comment]));
}
