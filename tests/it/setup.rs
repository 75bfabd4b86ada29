//! `nitless setup` for `nitless serve`, against the fake GitHub.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nitless_tests::cli::Nitless;
use nitless_tests::github::{CLIENT_SECRET, Level, keys};
use nitless_tests::model::{KEY, MODEL};
use nitless_tests::operator::{ON_TERMINAL, Process, create_and_install, submit};
use nitless_tests::serve::Server;
use nitless_tests::shop::{REVIEWED, Shop};
use nitless_tests::workspace;
use reqwest::redirect::Policy;

const FILE: &str = ".config/nitless/settings.env";
const ADDRESS: &str = "http://127.0.0.1:1/nitless";

/// A GitHub with no App yet, and someone with a model's key in a file.
struct Newcomer {
    shop: Shop,
    user: Nitless,
}

impl Newcomer {
    fn new() -> Self {
        let (shop, user) = (Shop::open(), Nitless::default());
        shop.github.change_app(|app| app.exists = false);
        fs::write(user.home().join("key"), format!("\u{feff}{KEY}\r\n")).expect("a new file");
        Self { shop, user }
    }

    fn start(&self, more: &[&str]) -> Process {
        let (model, github) = (self.shop.model.url(), self.shop.github.api_url());
        let flags = ["setup", "--base-url", model, "--model", MODEL, "--key-file", "key"];
        let place = ["--github-api-url", &github, "--url", ADDRESS];
        let patience = ["--set=GITHUB_WRITE_MIN_INTERVAL=0", "--set=HTTP_REQUEST_TIMEOUT=2m"];
        Process::start(self.user.command(&[&flags[..], &place, &patience, more].concat()))
    }

    /// Runs `nitless setup` to its end, and returns what it printed.
    async fn set_up(&self, more: &[&str]) -> String {
        let mut process = self.start(more);
        create_and_install(&process.page().await).await;
        let (status, output) = process.end().await;
        assert_eq!(status, 0, "{output}");
        output
    }

    fn stored(&self) -> String {
        fs::read_to_string(self.user.home().join(FILE)).unwrap_or_default()
    }
}

fn browser_that_stops() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().redirect(Policy::none()).build().expect("an HTTP client")
}

/// Also checks that the App is private, that no secret is printed, and that a second run only moves the webhook.
#[tokio::test]
async fn flags_alone_set_up_a_server_that_reviews() {
    let newcomer = Newcomer::new();
    let Newcomer { shop, user } = &newcomer;
    assert!(user.run(&["serve"]).await.refusal().contains("`nitless setup`"));
    let output = newcomer.set_up(&["--org", "acme", "--approve", "writers"]).await;

    let app = shop.github.app();
    assert_eq!((app.is_public, app.organisation.as_deref()), (false, Some("acme")));
    assert_eq!(app.webhook_url, Some(format!("{ADDRESS}/webhook")));
    assert_eq!(app.permissions["contents"], Level::Read);
    assert!(output.contains("/apps/nitless/installations/new"), "{output}");
    for secret in [KEY, &app.webhook_secret.unwrap(), "PRIVATE KEY"] {
        assert!(!output.contains(secret) && newcomer.stored().contains(secret), "{output}");
    }
    assert!(newcomer.stored().contains("REVIEW_APPROVE=writers\n"));
    assert_eq!(fs::metadata(user.home().join(FILE)).unwrap().permissions().mode() & 0o777, 0o600);

    let server = Server::start(user).await;
    let before = newcomer.stored();
    let again = user.run(&["setup", "--url", &server.url("/webhook/")]).await;
    assert!(again.status == 0 && again.stderr.contains("no longer go to"), "{again:#?}");
    assert_eq!((shop.github.app().made, newcomer.stored()), (1, before));
    assert_eq!(shop.github.deliver(shop.pull.webhook("opened"), &browser_that_stops()).await, 202);
    assert_eq!(shop.concluded().await, REVIEWED);
}

#[tokio::test]
async fn at_a_terminal_setup_asks_for_all_that_it_needs() {
    let Newcomer { shop, user } = Newcomer::new();
    let [python, script @ ..] = ON_TERMINAL;
    let (user, nitless) =
        (user.program(python).env("BROWSER", "true"), workspace::binary("nitless"));
    let mut process = Process::start(
        user.command(&[&script[..], &[nitless.to_str().unwrap(), "setup"]].concat()),
    );
    for (question, keys) in [
        ("What do you want to set up", "j\n"),
        ("The model's provider", "k\n"),
        ("The base URL of its API", &format!("{}\n", shop.model.url())),
        ("The model's name", &format!("{MODEL}\n")),
        ("Its API key", &format!("{KEY}\n")),
        ("may it approve", "j\n"),
        ("May it resolve", "y"),
        ("Switch on the dashboard", "n"),
        ("GitHub's API", &format!("{}\n", shop.github.api_url())),
        ("The organisation", "\n"),
        ("The public address", &format!("{ADDRESS}\n")),
    ] {
        process.answer(question, keys).await;
    }
    create_and_install(&process.page().await).await;
    let (status, output) = process.end().await;

    assert!(status == 0 && !output.contains(KEY), "{output}");
    let app = shop.github.app();
    assert_eq!((app.organisation, app.permissions["contents"]), (None, Level::Write));
    let stored = fs::read_to_string(user.home().join(FILE)).unwrap();
    assert!(stored.contains("REVIEW_APPROVE=writers") && stored.contains(KEY));
}

/// Also checks that it names what only a person can change, and that `--new-app` replaces a deleted App.
#[tokio::test]
async fn a_second_run_repairs_the_webhook() {
    let newcomer = Newcomer::new();
    let Newcomer { shop, user } = &newcomer;
    shop.github.change_app(|app| app.is_given_secret = false);
    newcomer.set_up(&["--org=acme"]).await;
    let secret = shop.github.app().webhook_secret.expect("a secret of our own making");
    assert!(secret.len() >= 32 && newcomer.stored().contains(&secret));

    shop.github.change_app(|app| app.webhook_secret = Some("another".into()));
    let run = user.run(&["setup", "--resolve-threads"]).await;
    assert_eq!((run.status, shop.github.app().webhook_secret), (0, Some(secret)), "{run:#?}");
    let step = "Grant it contents: write at http://127.0.0.1:";
    let page = "/organizations/acme/settings/apps/nitless/permissions";
    assert!(run.stdout.contains(step) && run.stdout.contains(page), "{run:#?}");

    shop.github.change_app(|app| app.exists = false);
    let run = user.run(&["setup"]).await;
    assert!(run.status == 3 && run.stderr.contains("--new-app"), "{run:#?}");
    newcomer.set_up(&["--new-app"]).await;
    assert_eq!(shop.github.app().made, 2);
}

#[tokio::test]
async fn another_server_never_gets_the_former_ones_key() {
    let newcomer = Newcomer::new();
    newcomer.set_up(&[]).await;

    let run = newcomer.user.run(&["setup", "--provider=anthropic", "--model=claude-opus-5"]).await;
    assert!(run.refusal().contains("AI_API_KEY: is required for anthropic"), "{run:#?}");
    assert!(newcomer.stored().contains(KEY));
    let run = newcomer.user.run(&["setup", "--provider=ollama", "--model=small"]).await;
    assert_eq!(run.status, 0, "{run:#?}");
    assert!(!newcomer.stored().contains(KEY) && !newcomer.stored().contains("AI_BASE_URL"));
}

#[tokio::test]
async fn invalid_options_are_refused_before_anything_is_made_or_written() {
    let newcomer = Newcomer::new();
    let ollama = ["--provider=ollama", "--model=small"];
    for (flags, why) in [
        (&["--url=https://nitless.example"][..], "AI_BASE_URL: is required"),
        (&ollama, "give --stack NAME"),
        (
            &[ollama[0], "--url=http://localhost:8080"],
            "GitHub cannot reach http://localhost:8080/webhook",
        ),
        (&[ollama[0], "--set=AI_TIMEOUT=soon"], "`soon` is not a duration"),
        (&["--set=AI_MODLE=m"], "did you mean AI_MODEL?"),
        (&["--key-file=hunter2"], "cannot read the file that --key-file names"),
    ] {
        let run = newcomer.user.run(&[&["setup"], flags].concat()).await;
        assert!(run.refusal().contains(why) && !run.stderr.contains("hunter2"), "{run:#?}");
    }
    assert_eq!(newcomer.stored(), "");
}

/// Also checks that `--code` takes the code by hand.
#[tokio::test]
async fn a_code_from_the_browser_counts_only_with_our_state() {
    let newcomer = Newcomer::new();
    let (mut process, browser) = (newcomer.start(&[]), browser_that_stops());
    let answer = submit(&browser, &process.page().await).await;
    let back = answer.headers()["location"].to_str().unwrap().replace("state=", "state=0");
    assert_eq!(browser.get(back).send().await.unwrap().status(), 403);
    drop(process);
    assert!(!newcomer.stored().contains("GITHUB_APP_ID"));

    let (status, output) = newcomer.start(&["--code=0000"]).end().await;
    assert!(status == 3 && output.contains("does not accept this code"), "{output}");
    let code = newcomer.shop.github.app().code.unwrap();
    let (status, output) = newcomer.start(&["--code", &code]).end().await;
    assert!(status == 0 && newcomer.stored().contains("GITHUB_APP_ID"), "{output}");
}

#[tokio::test]
async fn a_key_that_cannot_be_stored_is_not_lost() {
    let Newcomer { shop, user } = Newcomer::new();
    let home = user.home().to_owned();
    let newcomer = Newcomer { shop, user: user.env("TMPDIR", &home) };
    let mut process = newcomer.start(&[]);
    let (page, settings) = (process.page().await, newcomer.stored());
    fs::write(home.join(FILE), "an editor has spoilt this").unwrap();
    let browser = reqwest::Client::builder().no_proxy().build().unwrap();
    assert_eq!(submit(&browser, &page).await.status(), 502);
    let (status, output) = process.end().await;
    assert_eq!(status, 3, "{output}");

    fs::write(home.join(FILE), settings).unwrap();
    let advice: Vec<_> =
        output.split_once("run `nitless ").unwrap().1.split([' ', '`']).take(4).collect();
    assert_eq!(newcomer.user.run(&advice).await.status, 0, "{output}");
    assert!(newcomer.stored().contains(keys::app().pkcs1.trim()));
    assert_eq!(newcomer.user.run(&["setup"]).await.status, 0);
}

#[tokio::test]
async fn an_app_that_other_settings_own_is_left_alone() {
    let newcomer = Newcomer::new();
    newcomer.set_up(&[]).await;
    let (app, stored) = (newcomer.shop.github.app(), newcomer.stored());

    let run =
        newcomer.user.run(&["setup", "--env-file=staging.env", "--url=http://127.0.0.1:2"]).await;
    assert!(run.refusal().contains("a separate App for staging.env, add --new-app"), "{run:#?}");
    let same_server = format!("--base-url={}/", newcomer.shop.model.url());
    assert_eq!(newcomer.user.run(&["setup", &same_server]).await.status, 0);
    assert_eq!(newcomer.stored().replace("/v1/\n", "/v1\n"), stored);

    let run = newcomer.user.env("GITHUB_APP_ID", "7").run(&["setup", "--new-app"]).await;
    assert!(run.refusal().contains("GITHUB_APP_ID is set in the environment"), "{run:#?}");
    assert_eq!(newcomer.shop.github.app(), app);
}

/// Also checks that it needs a host of its own.
#[tokio::test]
async fn the_dashboard_is_off_unless_it_is_asked_for() {
    let newcomer = Newcomer::new();
    let (status, output) = newcomer.start(&["--dashboard"]).end().await;
    assert!(status == 2 && output.contains("needs a host of its own"), "{output}");
    newcomer.set_up(&[]).await;
    assert!(!newcomer.stored().contains("CLIENT"));

    let run = newcomer.user.run(&["setup", "--dashboard", "--url=http://127.0.0.1:1"]).await;
    assert!(run.stdout.contains("generate a client secret"), "{run:#?}");
    let output = newcomer.set_up(&["--dashboard", "--new-app"]).await;
    assert!(output.contains("Open the dashboard: http://127.0.0.1:1\n"), "{output}");
    assert!(newcomer.stored().contains(CLIENT_SECRET) && !output.contains(CLIENT_SECRET));
    assert_eq!(newcomer.user.run(&["setup", "--dashboard=false"]).await.status, 0);
    assert!(!newcomer.stored().contains("CLIENT") && !newcomer.stored().contains("DASHBOARD"));
}

#[tokio::test]
async fn setup_says_who_can_sign_in_through_the_private_app() {
    for (flag, who) in [("--org=acme", "only members of acme"), ("--no-input", "only its owner")] {
        let newcomer = Newcomer::new();
        assert!(!newcomer.set_up(&[flag]).await.contains(who));
        let run = newcomer.user.run(&["setup", "--dashboard", "--url=http://127.0.0.1:1"]).await;
        assert!(run.stdout.contains(who), "{run:#?}");
    }
}

#[tokio::test]
async fn setup_says_whether_the_apps_reviews_count_toward_branch_rules() {
    for (flags, expected) in [
        (&["--approve=writers"][..], "approvals and requests for changes do not count"),
        (&["--approve=writers", "--resolve-threads"], "approvals and requests for changes count"),
        (&["--resolve-threads"], "App's requests for changes count"),
    ] {
        let output = Newcomer::new().set_up(flags).await;
        assert!(output.contains(expected), "{output}");
    }
}
