//! Servers whose certificates come from a private authority.

use nitless_engine::Outcome;
use nitless_tests::cli::Nitless;
use nitless_tests::git::Repo;
use nitless_tests::github::FakeGitHub;
use nitless_tests::model::{Reply, ScriptedModel, Stage};
use nitless_tests::tls::TlsProxy;

/// Whether `SSL_CERT_FILE` is read. macOS takes its authorities from the keychain instead.
const READS_THE_VARIABLE: bool = !cfg!(target_os = "macos");
const FIX: &str = if READS_THE_VARIABLE { "SSL_CERT_FILE" } else { "keychain" };

/// A user whose model is behind TLS, with all that has to outlive a run.
async fn user_of_a_model() -> (Nitless, TlsProxy, (Repo, ScriptedModel)) {
    let (repo, model) = (Repo::branched_from(&[]), ScriptedModel::start());
    repo.write("pay.py", "total = price + fee\n");
    let proxy = TlsProxy::start(model.always(Stage::Review, Reply::clean()).url()).await;
    let user = Nitless::default().in_folder(repo.path()).envs(model.env());
    (user.env("AI_BASE_URL", proxy.url()), proxy, (repo, model))
}

#[tokio::test]
async fn an_untrusted_model_server_fails_at_once_with_advice() {
    let (user, proxy, _kept) = user_of_a_model().await;
    let cause = user.run(&["review", "--format=json"]).await.report().cause.unwrap();
    assert!(cause.contains("certificate") && cause.contains(FIX), "{cause}");
    assert_eq!(proxy.connections(), 1);
}

#[tokio::test]
#[cfg_attr(target_os = "macos", ignore = "macOS does not read SSL_CERT_FILE")]
async fn ssl_cert_file_makes_a_model_server_trusted() {
    let (user, proxy, _kept) = user_of_a_model().await;
    let run = user.env("SSL_CERT_FILE", proxy.authority()).run(&["review", "--format=json"]).await;
    assert_eq!(run.report().outcome, Outcome::Reviewed);
}

#[tokio::test]
#[cfg_attr(target_os = "macos", ignore = "macOS does not read SSL_CERT_FILE")]
async fn an_ssl_cert_file_that_is_missing_is_named() {
    let (user, _proxy, _kept) = user_of_a_model().await;
    let missing = user.home().join("missing.pem");
    let run = user.env("SSL_CERT_FILE", missing).run(&["review", "--format=json"]).await;
    assert!(run.report().cause.unwrap().contains(FIX), "{run:?}");
}

#[tokio::test]
async fn an_untrusted_forge_fails_at_once_with_advice_that_works() {
    let (github, model) = (FakeGitHub::start(), ScriptedModel::start());
    github.repo("acme/shop", [("pay.py", "total = price\n")]).open([("pay.py", "total = 0\n")]);
    let proxy = TlsProxy::start(&github.api_url()).await;
    let user = Nitless::default()
        .envs(model.always(Stage::Review, Reply::clean()).env())
        .env("GITHUB_API_URL", proxy.url())
        .env("GITHUB_TOKEN", github.user_token("maintainer"));
    let pull = url::Url::parse(proxy.url()).unwrap().join("/acme/shop/pull/1").unwrap();
    let args = ["review", "--format=json", "--pr", pull.as_str()];

    let cause = user.run(&args).await.report().cause.unwrap();
    assert!(cause.contains("certificate") && cause.contains(FIX), "{cause}");
    assert_eq!(proxy.connections(), 1);
    if READS_THE_VARIABLE {
        let run = user.env("SSL_CERT_FILE", proxy.authority()).run(&args).await;
        assert_eq!(run.report().outcome, Outcome::Reviewed, "{run:?}");
    }
}
