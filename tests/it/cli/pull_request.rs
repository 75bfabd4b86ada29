//! `--pr` and `--post`, against the fake GitHub and a real Gitea.

use nitless_tests::cli::Nitless;
use nitless_tests::gitea::Gitea;
use nitless_tests::github::{Call, Files};
use nitless_tests::shop::Shop;

fn user_with_token(shop: &Shop, token: &str) -> Nitless {
    let api = shop.github.api_url();
    let github = [("GITHUB_API_URL", &*api), ("GITHUB_TOKEN", token)];
    Nitless::default().envs(shop.model.env()).envs(github).env("GITHUB_WRITE_MIN_INTERVAL", "0")
}

#[tokio::test]
async fn a_review_of_a_pull_request_is_posted_only_with_the_post_flag() {
    let shop = Shop::open();
    let (user, url) = (user_with_token(&shop, &shop.github.user_token("ada")), shop.pull.url());

    let run = user.run(&["review", "--pr", &url, "--format=json"]).await;
    assert_eq!((run.status, run.report().findings.len()), (1, 1), "{run:#?}");
    assert!(shop.github.requests().iter().all(Call::is_read));

    for _ in 0..2 {
        let run = user.run(&["review", "--pr", &url, "--post"]).await;
        assert!(run.status == 1 && run.stderr.contains("Posted: "), "{run:#?}");
    }
    let [review] = shop.pull.reviews().try_into().unwrap();
    assert_eq!((review.author, review.state), ("ada".into(), "CHANGES_REQUESTED"));
    assert_eq!((review.comments.len(), shop.pull.comments().len()), (1, 1));
    assert_eq!(shop.call_counts(), [1, 1]);
}

#[tokio::test]
async fn a_token_that_github_does_not_know_is_named() {
    let shop = Shop::open();
    let run = user_with_token(&shop, "stale").run(&["review", "--pr", &shop.pull.url()]).await;
    assert!(run.refusal().contains("GITHUB_TOKEN"), "{run:#?}");
}

/// Reviews a change to a repository that has these files. Returns each file's status, and the prompt.
async fn review(shop: &Shop, name: &str, files: Files, change: Files) -> (Vec<String>, String) {
    let repo = shop.github.repo(name, [("pay.py", "total = price\n")]);
    repo.commit(files);
    let url = repo.open(change.write("pay.py", "total = price - fee\n")).url();
    let user = user_with_token(shop, &shop.github.user_token("ada"));
    let report = super::report_of(&user, &["--pr", &url]).await;
    (super::statuses(&report), shop.model.calls().into_iter().map(|call| call.user).collect())
}

#[tokio::test]
async fn the_number_of_requests_does_not_grow_with_links_or_imports() {
    let mut requests = Vec::new();
    for count in [3, 30] {
        let files = (0..count).fold(Files::new(), |files, n| {
            (files.link(&format!(".claude/rules/{n}.md"), &format!("../../docs/{n}.md")))
                .write(&format!("docs/{n}.md"), format!("@more/{n}.md"))
                .write(&format!("docs/more/{n}.md"), format!("Rule {n}."))
        });
        let (shop, files) =
            (Shop::open(), files.link("AGENTS.md", ".rules").write(".rules", "Cents."));
        let (_, prompt) = review(&shop, "acme/linked", files, Files::new()).await;
        assert!(prompt.contains("Cents.") && prompt.contains(&format!("Rule {}.", count - 1)));
        requests.push(shop.github.requests().len());
    }
    assert_eq!(requests[0], requests[1]);
}

#[tokio::test]
async fn only_the_default_branch_can_put_a_file_under_an_encrypting_filter() {
    let files = Files::new().write("vault/.gitattributes", "*.py filter=crypt\n");
    let change = Files::new().write(".gitattributes", "mine.py filter=git-crypt\n");
    let change = change.write("mine.py", "mine = 1\n").write("vault/terms.py", "terms = 1\n");
    let (statuses, prompt) = review(&Shop::open(), "acme/vault", files, change).await;
    assert_eq!(
        statuses,
        [
            ".gitattributes reviewed",
            "mine.py reviewed",
            "pay.py reviewed",
            "vault/terms.py ignored"
        ]
    );
    assert!(!prompt.contains("terms = 1"));
}

#[tokio::test]
async fn links_are_followed_in_a_repository_too_large_to_list() {
    let files = (0..8).fold(Files::new(), |files, n| files.write(&format!("{}/{n}", n % 2), "a"));
    let files = files.link(".claude/rules", "../docs").write("docs/a.md", "Cents. @../tax.md");
    let files = files.write("tax.md", "Tax comes last.").link("GEMINI.md", "gone.md");
    let shop = Shop::open();
    shop.github.tree_limit(8);
    let (_, prompt) = review(&shop, "acme/large", files, Files::new()).await;
    assert!(prompt.contains("Cents.") && prompt.contains("Tax comes last."), "{prompt}");
}

#[tokio::test]
async fn a_note_on_artifacts_from_gitea_names_no_permission() {
    let files = [(".github/nitless.yml", "evidence: {artifacts: [tests]}\n")];
    let (gitea, project) = (Gitea::start(&files).await, super::Project::with(&[]));
    gitea.clone.write("pay.py", "total = price - fee\n");
    gitea.commit("Take the fee");
    let url = gitea.open("Fees").await;
    let user = project.user.envs(gitea.settings.clone());
    let notes = super::report_of(&user, &["--pr", &url]).await.notes.concat();
    super::assert_contains(&notes, "cannot read CI artifacts from Gitea");
    super::assert_lacks(&notes, "permission");
}
