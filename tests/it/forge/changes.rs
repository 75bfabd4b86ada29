//! Reading what a pull request changes.

use nitless_core::source::MAX_FILE_BYTES;
use nitless_core::{Change, Content, FileChange, Place};
use nitless_forge::ForgeError;
use nitless_tests::github::{Files, Pull};

use super::{Setup, assert_fails, numbered};

impl Setup {
    async fn change(&self, pull: &Pull) -> Result<Change, ForgeError> {
        self.forge.change(pull.number(), &pull.head(), "main").await
    }

    /// One line for each file of a pull request that makes these edits.
    async fn file_summaries(&self, edits: impl Into<Files>) -> Vec<String> {
        self.change(&self.repo.open(edits))
            .await
            .expect("a change")
            .files
            .iter()
            .map(file_summary)
            .collect()
    }
}

fn file_summary(file: &FileChange) -> String {
    let lines = file.hunks().iter().flat_map(|hunk| &hunk.lines);
    let changed: Vec<_> = lines
        .filter_map(|line| match line.place {
            Place::Added(number) => Some(format!("+{number} {}", line.text)),
            Place::Deleted(number) => Some(format!("-{number} {}", line.text)),
            Place::Context { .. } => None,
        })
        .collect();
    let content = match &file.content {
        Content::Text(_) if file.commentable => changed.join(", "),
        Content::Text(_) if changed.len() < 5 => format!("rebuilt {}", changed.join(", ")),
        Content::Text(_) => format!("rebuilt {} lines", changed.len()),
        other => {
            assert!(!file.commentable, "{} has no lines to comment on", file.path);
            format!("{other:?}")
        }
    };
    let from = file.old_path.as_ref().map(|old| format!(" from {old}")).unwrap_or_default();
    format!("{} {}{from}: {content}", file.kind, file.path)
}

fn many(count: usize) -> Files {
    (0..count).map(|n| (format!("src/{n:04}.rs"), format!("// {n}\nfn f() {{}}\n"))).collect()
}

#[tokio::test]
async fn an_ordinary_change_costs_three_requests() {
    let (setup, pull) = Setup::with_pull(&[]);
    let change = setup.change(&pull).await.unwrap();
    assert_eq!(
        change.files.iter().map(file_summary).collect::<Vec<_>>(),
        ["modified pay.rs: -5 line 5, +5 five, -25 line 25, +25 twenty-five"]
    );
    assert_eq!((change.title.as_str(), change.unlisted_files), ("A change", 0));
    assert_eq!(setup.github.count("GET", "*"), 3);
}

#[tokio::test]
async fn unusual_files_are_read_exactly() {
    let long = numbered(9);
    let setup = Setup::new([
        ("a.rs", long.as_str()),
        ("crlf.rs", "a\r\nb\r\n"),
        ("gone.rs", "x\n"),
        ("one.rs", "old"),
        ("x b/y.rs", "-- note\nkeep\n"),
    ]);
    let edits = Files::new()
        .delete("a.rs")
        .executable("é.rs", long.replace("line 9", "nine"))
        .write("crlf.rs", "a\r\nc\r\n")
        .delete("gone.rs")
        .write("latin.txt", b"caf\xff\nok\n")
        .write("one.rs", "new")
        .write("x b/y.rs", "keep\n++ n\nBinary files a/x and b/x differ\n");
    assert_eq!(
        setup.file_summaries(edits).await,
        [
            "modified crlf.rs: -2 b, +2 c",
            "deleted gone.rs: -1 x",
            "added latin.txt: +1 caf\u{fffd}, +2 ok",
            "modified one.rs: -1 old, +1 new",
            "modified x b/y.rs: -1 -- note, +2 ++ n, +3 Binary files a/x and b/x differ",
            "renamed é.rs from a.rs: -9 line 9, +9 nine",
        ]
    );
}

#[tokio::test]
async fn each_kind_of_file_without_text_is_recognised() {
    let (old_pin, new_pin) = ("1".repeat(40), "2".repeat(40));
    let setup = Setup::new(
        Files::from([("mode.sh", "true\n"), ("moved.rs", "fn moved() {}\n"), ("was-file", "a\n")])
            .link("old-link", "mode.sh")
            .link("was-link", "nowhere")
            .submodule("sub", &old_pin),
    );
    let edits = Files::new()
        .write("empty", "")
        .link("link", "../../outside")
        .executable("mode.sh", "true\n")
        .write("my pic.png", b"\x89PNG\0\0")
        .delete("old-link")
        .write("posing.sh", format!("Subproject commit {new_pin}\n"))
        .rename("moved.rs", "src/moved.rs")
        .submodule("sub", &new_pin)
        .link("was-file", "empty")
        .write("was-link", "code\n");
    assert_eq!(
        setup.file_summaries(edits).await,
        [
            "added empty: Unchanged",
            "added link: Symlink",
            "modified mode.sh: Unchanged",
            "added my pic.png: Binary",
            "deleted old-link: Symlink",
            &format!("added posing.sh: +1 Subproject commit {new_pin}"),
            "renamed src/moved.rs from moved.rs: Unchanged",
            "modified sub: Submodule",
            "modified was-file: Symlink",
            "modified was-link: rebuilt +1 code",
        ]
    );
    assert_eq!(setup.github.count("GET", "/git/blobs/*"), 2, "only the picture and the ex-link");
}

#[tokio::test]
async fn a_missing_patch_is_rebuilt_against_the_merge_base() {
    let wide = "x".repeat(600_000);
    let text = |second: &str, last: &str| format!("{wide}\n{second}\n{}{last}\n", numbered(9));
    let setup = Setup::new([("wide.js", text("old", "end").as_str())]);
    let pull = setup.repo.open([("wide.js", text("new", "end").as_str())]);
    setup.repo.commit([("wide.js", text("old", "somebody else's").as_str())]);
    pull.push([("long.rs", numbered(20_001).as_str())]);

    let change = setup.change(&pull).await.unwrap();
    assert_eq!(
        change.files.iter().map(file_summary).collect::<Vec<_>>(),
        ["added long.rs: rebuilt 20001 lines", "modified wide.js: rebuilt -2 old, +2 new"]
    );
}

#[tokio::test]
async fn a_patch_with_fewer_lines_than_its_count_is_rebuilt() {
    let setup = Setup::new([("a.rs", "1\n2\n")]);
    let cut = r#"[{"filename": "a.rs", "status": "modified", "changes": 2,
                   "patch": "@@ -1,2 +1,3 @@\n+0\n 1\n 2"}]"#;
    setup.github.on("GET", "/files").store_then_garble(cut);
    assert_eq!(
        setup.file_summaries([("a.rs", "0\n1\n2\n3\n")]).await,
        ["modified a.rs: rebuilt +1 0, +4 3"]
    );
}

#[tokio::test]
async fn a_file_over_the_limit_is_named_unless_it_is_binary() {
    let setup = Setup::new([("a.rs", "")]);
    let edits = Files::new()
        .write("dump.sql", vec![b'x'; MAX_FILE_BYTES + 1])
        .write("film.mp4", vec![0; MAX_FILE_BYTES + 1])
        .write("a.rs", "1\n2\n");
    let file_summaries = setup.file_summaries(edits).await;
    assert_eq!(
        [&file_summaries[0], &file_summaries[2]],
        ["modified a.rs: +1 1, +2 2", "added film.mp4: Binary"]
    );
    assert!(
        file_summaries[1].contains("Unavailable") && file_summaries[1].contains("16 MiB"),
        "{}",
        file_summaries[1]
    );
}

#[tokio::test]
async fn files_past_the_fetch_limit_are_marked_unavailable() {
    let setup = Setup::new([("a.rs", "")]);
    let file_summaries =
        setup.file_summaries((0..502).map(|n| (format!("{n}.png"), [0])).collect::<Files>()).await;
    let count =
        |word| file_summaries.iter().filter(|file_summary| file_summary.contains(word)).count();
    assert_eq!((count("Binary"), count("only 500 such files")), (500, 2));
}

#[tokio::test]
async fn a_blob_that_cannot_be_fetched_affects_only_its_file() {
    let setup = Setup::new([("a.rs", "")]);
    let pull = setup.repo.open([("a.rs", "1\n2\n"), ("logo.png", "\0")]);
    setup.github.on("GET", "/git/blobs/*").times(3).fail(500);
    let files = setup.change(&pull).await.unwrap().files;
    assert!(files[0].commentable);
    assert!(matches!(&files[1].content, Content::Unavailable(why) if why.contains("500")));

    setup.github.on("GET", "/git/blobs/*").rate_limit(600);
    assert_fails!(setup.change(&pull).await, ForgeError::RateLimited { .. });
}

#[tokio::test]
async fn every_file_is_listed_or_counted_as_unlisted() {
    let setup = Setup::new([("a.rs", "")]);
    for (count, listed, unlisted) in [(301, 301, 0), (3005, 3000, 5)] {
        let change = setup.change(&setup.repo.open(many(count))).await.unwrap();
        assert_eq!((change.files.len(), change.unlisted_files), (listed, unlisted));
        assert_eq!(change.files[listed - 1].path.as_str(), format!("src/{:04}.rs", listed - 1));
    }
}

#[tokio::test]
async fn a_failed_page_fails_the_whole_read() {
    let setup = Setup::new([("a.rs", "")]);
    let pull = setup.repo.open(many(101));
    for pages_served in [0, 1] {
        setup.github.on("GET", "/files").after(pages_served).times(3).fail(500);
        assert_fails!(setup.change(&pull).await, ForgeError::Unavailable(_));
    }
}

#[tokio::test]
async fn a_push_before_or_during_the_read_is_noticed() {
    let setup = Setup::new([("a.rs", "")]);
    let pull = setup.repo.open(many(101));
    let (asked, pusher) = (pull.head(), pull.clone());
    setup.github.on("GET", "/files").after(1).before(move || drop(pusher.push([("b.rs", "")])));
    for _ in 0..2 {
        let read = setup.forge.change(pull.number(), &asked, "main").await;
        assert_eq!(read, Err(ForgeError::HeadMoved { now: pull.head() }));
    }
    assert_eq!(setup.github.count("GET", "/files"), 2, "the second read stopped at once");
}

#[tokio::test]
async fn a_retarget_during_the_read_is_noticed() {
    let (setup, pull) = Setup::with_pull(&[]);
    setup.repo.commit_to("release", [("b.rs", "")]);
    let moved = pull.clone();
    setup.github.on("GET", "/files").before(move || moved.retarget("release"));
    assert_fails!(setup.change(&pull).await, ForgeError::HeadMoved { .. });
}
