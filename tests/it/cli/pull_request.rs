//! `--pr` and `--post`, against the fake GitHub.

use nitless_tests::cli::Nitless;
use nitless_tests::github::Call;
use nitless_tests::shop::Shop;

fn ada(shop: &Shop, token: &str) -> Nitless {
    let api = shop.github.api_url();
    let github = [("GITHUB_API_URL", &*api), ("GITHUB_TOKEN", token)];
    Nitless::default().envs(shop.model.env()).envs(github).env("GITHUB_WRITE_MIN_INTERVAL", "0")
}

#[tokio::test]
async fn a_pull_request_is_reviewed_and_is_written_to_only_on_request() {
    let shop = Shop::open();
    let (user, url) = (ada(&shop, &shop.github.user_token("ada")), shop.pull.url());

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
    assert_eq!(shop.bill(), [1, 1]);
}

#[tokio::test]
async fn a_token_that_github_does_not_know_is_named() {
    let shop = Shop::open();
    let run = ada(&shop, "stale").run(&["review", "--pr", &shop.pull.url()]).await;
    assert!(run.refusal().contains("GITHUB_TOKEN"), "{run:#?}");
}
