//! `nitless doctor` beside a real `nitless serve`. Each test causes problems, one at a time.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use jiff::{SignedDuration, Timestamp};
use nitless_sqlite::Database;
use nitless_store::{Action, Condition, Content, Key, Store};
use nitless_tests::cli::{Nitless, Run};
use nitless_tests::github::{Level, Registration, keys};
use nitless_tests::model::{KEY, MODEL, Quirks, Reply, ScriptedModel, Stage};
use nitless_tests::operator::pass_probes;
use nitless_tests::serve::Server;
use nitless_tests::shop::Shop;
use nitless_tests::webhook::Delivery;
use serde_json::json;

/// A running `nitless serve` with nothing wrong.
struct Service {
    shop: Shop,
    user: Nitless,
    server: Server,
}

impl Service {
    async fn new() -> Self {
        let shop = Shop::open();
        pass_probes(&shop.model);
        let user = Nitless::default().envs(shop.settings());
        let server = Server::start(&user).await;
        shop.github.set_webhook_url(&server.url("/webhook"));
        Self { shop, user, server }
    }

    /// Runs `nitless doctor` with some settings changed.
    async fn doctor(&self, settings: &[(&str, &str)]) -> Run {
        let data = Server::data(&self.user);
        let doctor = Nitless::default().envs(self.shop.settings()).envs(settings.iter().copied());
        doctor.run(&["doctor", "--data", data.to_str().expect("a plain path")]).await
    }
}

/// Asserts that the first line without a tick has this start and this cause, that the next line has this fix, and that
/// the exit status agrees with the line's mark.
#[track_caller]
pub(crate) fn assert_problem(run: &Run, [start, cause, fix]: [&str; 3]) {
    let mut lines = run.stdout.lines().skip_while(|line| line.starts_with('✓'));
    let (line, next) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
    assert!(
        line.starts_with(start) && line.contains(cause) && next.contains(fix),
        "{}",
        run.stdout
    );
    assert_eq!(run.status, if start.starts_with('✗') { 3 } else { 0 }, "{}", run.stdout);
    assert!(!format!("{run:?}").contains(KEY));
}

#[tokio::test]
async fn a_user_of_the_terminal_needs_only_a_model() {
    let model = ScriptedModel::start();
    pass_probes(&model);
    let gitea = [("GITEA_URL", "http://127.0.0.1:1"), ("GITEA_TOKEN", "for --pr")];
    for token in [&[][..], &[("GITHUB_TOKEN", "for --pr")], &gitea] {
        let user = Nitless::default().envs(model.env()).envs(token.iter().copied());
        let run = user.run(&["doctor"]).await;
        let topics: Vec<_> = run.stdout.lines().filter_map(|it| it.split("  ").next()).collect();
        assert_eq!((run.status, topics), (0, vec!["✓ Settings", "✓ Model"]), "{run:#?}");
        assert!(run.stderr.contains("run `nitless review`"), "{run:#?}");
    }
}

#[tokio::test]
async fn a_user_of_the_terminal_is_not_sent_to_setup() {
    let keyless = [("AI_PROVIDER", "openai"), ("AI_MODEL", "gpt-5.5")];
    for (settings, cause, fix) in [
        (&[][..], "no model is chosen", "`nitless config set AI_PROVIDER="),
        (&keyless, "AI_API_KEY is required", "`nitless config set AI_API_KEY`"),
    ] {
        let run = Nitless::default().envs(settings.iter().copied()).run(&["doctor"]).await;
        assert_problem(&run, ["✗ Settings", cause, fix]);
        assert!(!run.stdout.contains("setup") && !run.stdout.contains("App"), "{run:#?}");
    }
}

#[tokio::test]
async fn one_setting_of_the_service_makes_the_others_required() {
    let model = ScriptedModel::start();
    pass_probes(&model);
    let user = Nitless::default().envs(model.env()).env("GITHUB_WEBHOOK_SECRET", "secret");
    let expected = ["✗ Settings", "GITHUB_APP_ID is required", "`nitless setup`"];
    assert_problem(&user.run(&["doctor"]).await, expected);
}

/// The snapshot also shows a deployment that was never set up, and the probe's prompt.
#[tokio::test]
async fn a_correct_deployment_passes_every_check() {
    let service = Service::new().await;
    let runs =
        [service.doctor(&[]).await, Nitless::default().run(&["doctor", "--data=data"]).await];
    assert_eq!(runs.each_ref().map(|run| run.status), [0, 3]);
    let shown = runs.map(|run| run.stdout + &run.stderr).join("\n");
    let [asked, answered] = service.shop.model.calls_to(Stage::Probe).try_into().unwrap();
    assert!(
        asked.offers_tools() && answered.parameters["response_format"]["type"] == "json_schema"
    );
    insta::with_settings!({filters => [(r":\d{4,5}\b", ":PORT"), (r"\S*/\.tmp\w+", "~")]}, {
        insta::assert_snapshot!(format!("{shown}\n{}\n\n{}", asked.system, asked.user));
    });
}

/// Also checks files of secrets that every user can read.
#[tokio::test]
async fn a_wrong_setting_is_reported() {
    let service = Service::new().await;
    for (setting, expected) in [
        (
            ("AI_TIMEOUT", "soon"),
            ["✗ Settings", "`soon` is not a duration", "config set AI_TIMEOUT`"],
        ),
        (("GITHUB_WEBHOOK_SECRET", ""), ["✗ Settings", "SECRET is required", "`nitless setup`"]),
        (("REVIEW_PAUSED", "true"), ["✗ Settings", "are paused", "config unset REVIEW_PAUSED`"]),
        (("GITHUB_CLIENT_ID", "id"), ["✗ Settings", "GITHUB_CLIENT_SECRET is required", "setup"]),
        (("AI_MODELS", ""), ["! Settings", "is not a model that Nitless knows", ""]),
        (
            ("REVIEW_OVERRIDES", "acme/*: {AI_PROVIDER: openai}"),
            ["✗ Settings", "AI_API_KEY for acme/* is required", "config set REVIEW_OVERRIDES`"],
        ),
        (
            (
                "REVIEW_OVERRIDES",
                "{Acme/*: {REVIEW_HOLD: false}, acme/store: {REVIEW_HOLD: false}}",
            ),
            ["! Overrides", "no repository matches acme/store", "config set REVIEW_OVERRIDES`"],
        ),
    ] {
        assert_problem(&service.doctor(&[setting]).await, expected);
    }

    let client = [("GITHUB_CLIENT_ID", "id"), ("GITHUB_CLIENT_SECRET", "secret")];
    let run =
        service.doctor(&[client[0], client[1], ("DASHBOARD_URL", "http://127.0.0.1:1")]).await;
    assert_problem(&run, ["✗ Dashboard", "has no sign-in page", "config set DASHBOARD_URL"]);

    let file = service.user.home().join("my.env");
    fs::write(&file, "GITHUB_TOKEN=hunter2").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    let run = service.user.run(&["doctor", "--env-file", "my.env"]).await;
    assert_problem(&run, ["✗ Settings", "every user can read it", "chmod 600 my.env"]);
    fs::write(&file, &keys::app().pkcs1).unwrap();
    let key = [("GITHUB_PRIVATE_KEY", ""), ("GITHUB_PRIVATE_KEY_PATH", file.to_str().unwrap())];
    assert_problem(
        &service.doctor(&key).await,
        ["✗ Settings", "every user can read it", "chmod 600"],
    );
}

#[tokio::test]
async fn a_request_that_github_refuses_is_reported() {
    let (service, stranger) = (Service::new().await, keys::generate());
    for (setting, cause, fix) in [
        (("GITHUB_PRIVATE_KEY", stranger.pkcs1.as_str()), "answered 401", "not this App's"),
        (("GITHUB_APP_ID", "7"), "answered 404", "correct GITHUB_APP_ID"),
        (("GITHUB_API_URL", "http://127.0.0.1:1"), "cannot connect", "GITHUB_API_URL"),
    ] {
        let run = service.doctor(&[setting]).await;
        assert_problem(&run, ["✗ App", cause, fix]);
        assert!(run.stdout.contains("- Permissions") && run.stdout.contains("✓ Model"), "{run:#?}");
    }
    for (path, line) in [
        ("/app/installations", "✗ Installation"),
        ("/hook/config", "✗ Webhook"),
        ("/hook/deliveries", "✗ Deliveries"),
    ] {
        service.shop.github.on("GET", path).always().fail(503);
        assert_problem(&service.doctor(&[]).await, [line, "answered 503", "GitHub's status"]);
        service.shop.github.clear_faults();
    }
    service.shop.github.skew_clock(-300);
    assert_problem(&service.doctor(&[]).await, ["✗ App", "claim", "clock"]);
}

#[tokio::test]
async fn a_wrong_registration_of_the_app_is_reported() {
    type Break = fn(&mut Registration);
    let service = Service::new().await;
    let (github, correct) = (&service.shop.github, service.shop.github.app());
    let faults: [(Break, _); 8] = [
        (
            |app| app.permissions.extend([("checks".into(), Level::Read)]),
            ["✗ Permissions", "lacks checks: write", "/settings/apps/nitless/permissions"],
        ),
        (
            |app| app.permissions.extend([("secrets".into(), Level::Read)]),
            ["! Permissions", "does not need secrets: read", "remove that"],
        ),
        (
            |app| app.events.retain(|it| it != "status"),
            ["✗ Events", "does not receive status", "subscribe"],
        ),
        (|app| app.webhook_url = None, ["✗ Webhook", "has no webhook", "make it active"]),
        (|app| app.webhook_secret = None, ["✗ Webhook", "does not sign", "`nitless setup`"]),
        (|app| app.verifies_tls = false, ["! Webhook", "certificate", "enable SSL verification"]),
        (
            |app| app.webhook_url = Some("http://127.0.0.1:1/webhook".into()),
            ["✗ Webhook", "cannot be reached", "start `nitless serve`"],
        ),
        (
            |app| app.webhook_url = app.webhook_url.take().map(|url| url + "s"),
            ["✗ Webhook", "answers 404", "`nitless setup --url URL`"],
        ),
    ];
    for (break_app, expected) in faults {
        github.change_app(break_app);
        assert_problem(&service.doctor(&[]).await, expected);
        github.change_app(|app| *app = correct.clone());
    }
    let run = service.doctor(&[("GITHUB_WEBHOOK_SECRET", "another")]).await;
    assert_problem(&run, ["✗ Webhook", "has a different webhook secret", "start `nitless serve`"]);
}

#[tokio::test]
async fn an_unusable_installation_is_reported() {
    let service = Service::new().await;
    let github = &service.shop.github;
    github.revoke("issues");
    assert_problem(
        &service.doctor(&[]).await,
        ["✗ Installation", "not accepted issues: write", "accept"],
    );
    github.suspend();
    assert_problem(&service.doctor(&[]).await, ["✗ Installation", "is suspended", "unsuspend"]);
    github.uninstall();
    assert_problem(
        &service.doctor(&[]).await,
        ["✗ Installation", "not installed", "/installations/new"],
    );
}

#[tokio::test]
async fn a_failed_delivery_is_reported_until_it_arrives() {
    let service = Service::new().await;
    let github = &service.shop.github;
    let record =
        |event, id, status| github.record_delivery(&Delivery::signed(event, id, ""), status);
    github.skew_clock(-2 * 24 * 3600);
    record("status", "old", 500);
    github.skew_clock(0);
    record("ping", "first", 503);
    assert!(service.doctor(&[]).await.stdout.contains("✓ Deliveries"));

    record("status", "a", 401);
    assert_problem(
        &service.doctor(&[]).await,
        ["✗ Deliveries", "1 webhook did not", "different webhook secret"],
    );
    record("status", "b", 0);
    assert_problem(&service.doctor(&[]).await, ["✗ Deliveries", "got no answer", "/advanced"]);
    record("status", "b", 202);
    assert_problem(
        &service.doctor(&[]).await,
        ["! Deliveries", "1 webhook did not", "automatically"],
    );
    record("status", "a", 202);
    assert!(
        service.doctor(&[]).await.stdout.contains("none has failed in the last day, and 2 arrived")
    );
}

/// A record whose timer ran out an hour ago.
pub(crate) fn overdue() -> Vec<Action> {
    let due_at = Some(Timestamp::now() - SignedDuration::from_hours(1));
    vec![Action::put(
        Key::new("planted", "timer"),
        Content { due_at, ..Content::new("") },
        Condition::Any,
    )]
}

#[tokio::test]
async fn a_missing_stuck_or_corrupt_database_is_reported() {
    let service = Service::new().await;
    let (folder, server) = (service.user.home().join("other"), &service.server);
    let doctor = async || service.user.run(&["doctor", "--data", "other"]).await;
    assert_problem(&doctor().await, ["! Database", "there is no other/nitless.db", "--data"]);
    assert!(!folder.exists() && !server.log().contains("ERROR"));

    fs::create_dir(&folder).unwrap();
    let file = folder.join("nitless.db");
    let database = Database::open(&file).unwrap();
    let sql = "INSERT INTO dead_letters VALUES ('events', 'poison', 9e15)";
    rusqlite::Connection::open(&file).unwrap().execute(sql, []).unwrap();
    assert_problem(&doctor().await, ["! Dead letters", "failed on 1 message", "`nitless rerun`"]);
    database.write(overdue()).await.unwrap();
    assert_problem(&doctor().await, ["✗ Database", "has been waiting since", "read its log"]);
    drop(database);
    fs::write(&file, "not a database, however long it goes on").unwrap();
    assert_problem(&doctor().await, ["✗ Database", "not a database", "restore the file"]);
}

#[tokio::test]
async fn a_model_that_fails_the_probe_is_reported() {
    let service = Service::new().await;
    for (reply, expected) in [
        (Reply::spend_limit(), ["✗ Model", "failed", "add credit"]),
        (Reply::rate_limit(), ["✗ Model", "failed", "rate limit"]),
        (Reply::outage(), ["✗ Model", "failed", "provider's status"]),
        (Reply::all_reasoning(), ["✗ Model", "cut at the output limit", "max-output-tokens"]),
        (Reply::text("Hello!"), ["✗ Model", "did not answer in the JSON", "follow a JSON schema"]),
        (
            Reply::json(&json!({"word": "guess"})),
            ["! Model", "did not use the tool", "support tool calls"],
        ),
    ] {
        service.shop.model.always(Stage::Probe, reply);
        assert_problem(&service.doctor(&[]).await, expected);
    }
    let run = service.doctor(&[("AI_API_KEY", "wrong")]).await;
    assert_problem(&run, ["✗ Model", "401", "correct its key"]);
    let run = service.doctor(&[("AI_API_KEY", "wrong"), ("AI_MODEL", "")]).await;
    assert_problem(&run, ["✗ Model", "listing the server's models failed", "correct its key"]);

    let models = &[MODEL, "second"];
    let other =
        ScriptedModel::start_with(Quirks { refuses: &["tools"], models, ..Quirks::default() });
    other.always(Stage::Probe, Reply::json(&json!({"word": ""})));
    let run = service.doctor(&[("AI_BASE_URL", other.url())]).await;
    assert_problem(&run, ["! Model", "refuses tool calls", "support tool calls"]);
    let run = service.doctor(&[("AI_BASE_URL", other.url()), ("AI_MODEL", "")]).await;
    assert_problem(&run, ["✗ Model", "the server lists 2 models", "config set"]);
}

#[tokio::test]
async fn each_model_is_probed_once() {
    let service = Service::new().await;
    let run = service
        .doctor(&[
            ("AI_FALLBACK_BASE_URL", "http://127.0.0.1:1/v1"),
            ("AI_FALLBACK_MODEL", MODEL),
            ("REVIEW_OVERRIDES", "acme/site: {REVIEW_MAX_AI_CALLS: 2}"),
            ("REVIEW_OVERRIDE_KEYS", "acme/bank: {AI_API_KEY: wrong}"),
        ])
        .await;
    let lines = run.stdout.lines().filter(|line| line.contains(" Model "));
    let lines: Vec<_> = lines.filter_map(|line| Some(line.split_once(',')?.0)).collect();
    assert_eq!(
        lines,
        [
            "✓ Model        the reviewer",
            "✗ Model        the fallback",
            "✗ Model        the reviewer for acme/bank"
        ]
    );
}

#[tokio::test]
async fn approvals_without_contents_write_get_a_warning() {
    let service = Service::new().await;
    for setting in
        [("REVIEW_APPROVE", "writers"), ("REVIEW_OVERRIDES", "acme/*: {REVIEW_APPROVE: always}")]
    {
        let run = service.doctor(&[setting]).await;
        assert_problem(&run, ["! Branch rules", "do not count", "grant contents: write"]);
    }
}

#[tokio::test]
async fn reviews_count_once_the_installation_has_accepted_contents_write() {
    let service = Service::new().await;
    let (github, approving) = (&service.shop.github, [("REVIEW_APPROVE", "writers")]);
    github.change_app(|app| app.permissions.extend([("contents".into(), Level::Write)]));
    assert_problem(&service.doctor(&approving).await, ["! Branch rules", "do not count", "accept"]);
    github.grant_contents_write();
    let run = service.doctor(&approving).await;
    let line = "✓ Branch rules the App's approvals and requests for changes count toward them";
    assert!(run.stdout.contains(line), "{run:#?}");
}
