//! Keys, JWTs and tokens.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use nitless_forge::github::{App, GitHub};
use nitless_forge::{Account, Forge, ForgeError, Host, ReviewEvent};
use nitless_settings::{Origin, Problems, Secret, Sources};
use nitless_tests::github::{BOT, FakeGitHub, keys};

use super::{Setup, app, assert_fails, review};

impl Setup {
    /// The repository as the holder of a bare token sees it.
    pub(super) fn forge_with(&self, token: &str, settings: &[(&str, &str)]) -> Arc<dyn Forge> {
        let github =
            GitHub::from_settings(&self.github.sources(settings), &mut Problems::default());
        github.expect("valid settings").user_forge(self.repo.installed().name, Secret::new(token))
    }

    fn tokens_made(&self) -> usize {
        self.github.count("POST", "/access_tokens")
    }
}

/// An App from exactly these settings, or the message that names what is wrong with them.
fn app_from(settings: &[(&str, &str)]) -> Result<App, String> {
    let sources = Sources::default().then(Origin::Environment, settings.iter().copied());
    let mut problems = Problems::default();
    let app = App::from_settings(&sources, &mut problems);
    problems.finish(app).map_err(|problems| problems.to_string())
}

#[tokio::test]
async fn a_key_is_accepted_however_it_was_pasted() {
    let github = FakeGitHub::start();
    for pem in [&keys::app().pkcs1, &keys::app().pkcs8] {
        let escaped = pem.replace('\n', "\\n");
        for key in [
            pem.clone(),
            pem.replace('\n', "\r\n"),
            pem.replace('\n', "\\r\\n"),
            pem.replace('\n', " "),
            format!("'{pem}'"),
            format!("\"{escaped}\""),
            escaped,
        ] {
            let app = app(&github, &[("GITHUB_PRIVATE_KEY", &key)]).unwrap();
            assert_eq!(app.login().await, Ok(BOT.into()));
        }
    }
}

#[tokio::test]
async fn a_key_file_may_be_saved_by_a_windows_editor() {
    let (github, file) = (FakeGitHub::start(), tempfile::NamedTempFile::new().unwrap());
    fs::write(&file, format!("\u{feff}{}", keys::app().pkcs1.replace('\n', "\r\n"))).unwrap();
    let settings = github.settings();
    let app = app_from(&[
        ("GITHUB_API_URL", &settings["GITHUB_API_URL"]),
        ("GITHUB_APP_ID", &settings["GITHUB_APP_ID"]),
        ("GITHUB_PRIVATE_KEY_PATH", file.path().to_str().unwrap()),
    ]);
    assert_eq!(app.unwrap().login().await, Ok(BOT.into()));
}

#[test]
fn a_value_that_is_not_a_key_is_described_without_being_echoed() {
    let key = keys::app();
    for (name, value, expected) in [
        ("GITHUB_PRIVATE_KEY", &*"0a1b".repeat(10), "the App's client secret"),
        ("GITHUB_PRIVATE_KEY", "SHA256:abcd=", "fingerprint"),
        ("GITHUB_PRIVATE_KEY", "keys/app.pem", "belongs in GITHUB_PRIVATE_KEY_PATH"),
        ("GITHUB_PRIVATE_KEY", &key.public, "a public key"),
        ("GITHUB_PRIVATE_KEY", &key.pkcs1[..200], "only the start of a key"),
        ("GITHUB_PRIVATE_KEY", "hunter2", "does not contain an RSA private key"),
        ("GITHUB_PRIVATE_KEY_PATH", &key.pkcs1, "cannot be read"),
    ] {
        let message = app_from(&[("GITHUB_APP_ID", "1"), (name, value)]).unwrap_err();
        assert!(message.contains(&format!("{name}: ")) && message.contains(expected), "{message}");
        assert!(value.lines().all(|line| !message.contains(line)), "{message}");
    }
}

#[test]
fn one_message_names_every_missing_setting_of_an_app() {
    assert_eq!(
        app_from(&[("GITHUB_API_URL", "https://github.com")]).unwrap_err(),
        "these settings need fixing:\n  \
         GITHUB_API_URL: is GitHub's website, not its API; use https://api.github.com\n  \
         GITHUB_APP_ID: is required\n  \
         GITHUB_PRIVATE_KEY: is required, unless GITHUB_PRIVATE_KEY_PATH is set"
    );
    let both = [("GITHUB_PRIVATE_KEY", "a"), ("GITHUB_PRIVATE_KEY_PATH", "b")];
    assert!(app_from(&both).unwrap_err().contains("unset one"));
}

#[tokio::test]
async fn github_refuses_a_wrong_key_or_app_id() {
    let github = FakeGitHub::start();
    let login = async |name, value| app(&github, &[(name, value)]).unwrap().login().await;
    let other = keys::generate();
    assert_fails!(login("GITHUB_PRIVATE_KEY", &other.pkcs1).await, ForgeError::Unauthorized(_));
    assert_fails!(login("GITHUB_APP_ID", "7").await, ForgeError::NotFound(_));
}

#[tokio::test]
async fn the_jwt_allows_for_a_clock_that_is_off_by_half_a_minute() {
    let github = FakeGitHub::start();
    for (skew, accepted) in [(-30, true), (30, true), (-300, false), (600, false)] {
        github.skew_clock(skew);
        let login = app(&github, &[]).unwrap().login().await;
        assert_eq!(login.is_ok(), accepted, "{skew}: {login:?}");
    }
}

#[tokio::test]
async fn a_token_is_reused_until_github_refuses_it() {
    let (setup, pull) = Setup::with_pull(&[]);
    let app = app(&setup.github, &[]).unwrap();
    let write =
        async || app.repository(&setup.repo.installed()).create_comment(pull.number(), "Hi").await;
    tokio::try_join!(write(), write()).unwrap();
    assert_eq!(setup.tokens_made(), 1);

    setup.github.expire_tokens();
    tokio::try_join!(write(), write()).unwrap();
    assert_eq!((setup.tokens_made(), pull.comments().len()), (2, 4));

    setup.github.on("POST", "/comments").always().fail(401);
    assert_fails!(write().await, ForgeError::Unauthorized(_));
    assert_eq!(setup.tokens_made(), 3);

    let last = setup.github.requests().pop().unwrap();
    assert!(!format!("{app:?}").contains(last.bearer().unwrap()));
}

#[tokio::test]
async fn a_token_is_replaced_before_it_expires() {
    let (setup, pull) = Setup::with_pull(&[]);
    setup.github.token_lifetime(Duration::from_mins(4));
    for _ in 0..2 {
        setup.forge.pull_request(pull.number()).await.unwrap();
    }
    assert_eq!((setup.tokens_made(), setup.github.count("GET", "/pulls/1")), (2, 2));
}

#[tokio::test]
async fn every_token_of_the_app_is_limited_to_one_repository() {
    let (setup, _pull) = Setup::with_pull(&[]);
    let app = app(&setup.github, &[]).unwrap();
    let other = setup.github.repo("acme/vault", [("a.rs", "")]).installed();
    setup.forge.default_head().await.unwrap();
    let writing = Secret::new(setup.github.requests().pop().unwrap().bearer().unwrap());
    let reading = app.read_only_token(&setup.repo.installed(), false).await.unwrap();
    for token in [writing, reading] {
        let forge = app.github().forge(other.name.clone(), token);
        assert_fails!(forge.default_head().await, ForgeError::NotFound(_));
    }
    app.repository(&other).default_head().await.unwrap();
}

/// Also checks that it reads all that a review needs, and that it expires.
#[tokio::test]
async fn a_workers_token_only_reads() {
    let (setup, pull) = Setup::with_pull(&[]);
    pull.push([("logo.png", "\0")]);
    let app = app(&setup.github, &[]).unwrap();
    let token = app.read_only_token(&setup.repo.installed(), false).await.unwrap();
    let forge = setup.forge_with(token.expose(), &[]);

    assert_eq!(forge.change(pull.number(), &pull.head(), "main").await.unwrap().files.len(), 2);
    let rules = forge.source(&forge.default_head().await.unwrap());
    assert!(rules.read(&"pay.rs".into()).await.unwrap().is_some());
    let approval = review(&pull, ReviewEvent::Approve, &[]);
    assert_fails!(forge.create_review(pull.number(), &approval).await, ForgeError::Forbidden(_));
    assert_fails!(forge.create_comment(pull.number(), "Hello").await, ForgeError::Forbidden(_));

    setup.github.skew_clock(3601);
    assert_fails!(forge.pull_request(pull.number()).await, ForgeError::Unauthorized(_));
}

#[tokio::test]
async fn with_a_plain_token_only_its_holders_comments_count_as_ours() {
    let (setup, pull) = Setup::with_pull(&[]);
    pull.comment(BOT, "The App's");
    let job = setup.github.job_token();
    for forge in [
        setup.forge_with(&setup.github.user_token("maintainer"), &[]),
        setup.forge_with(&job, &[("GITHUB_BOT_LOGINS", "github-actions[bot]")]),
    ] {
        let comment = forge.create_comment(pull.number(), "Mine").await.unwrap();
        assert_eq!(forge.own_comments(pull.number()).await, Ok(vec![comment]));
    }
    assert_fails!(
        setup.forge_with(&job, &[]).own_comments(pull.number()).await,
        ForgeError::Forbidden(why) if why.contains("set GITHUB_BOT_LOGINS")
    );
    assert_fails!(
        setup.forge_with("two\nlines", &[]).default_head().await,
        ForgeError::Unauthorized(why) if why.contains("line break")
    );
}
