//! `nitless setup`, `config` and `doctor` on a stack.

use aws_sdk_ssm::types::ParameterType;
use nitless_aws::DynamoStore;
use nitless_store::Store;
use nitless_tests::aws::Stack;
use nitless_tests::cli::{Nitless, Run};
use nitless_tests::model::{KEY, MODEL};
use nitless_tests::operator::{Process, create_and_install, pass_probes};
use nitless_tests::shop::{REVIEWED, Shop};
use nitless_tests::wait::eventually;
use serde_json::json;

use crate::doctor::{assert_problem, overdue};

pub(super) struct Operator {
    pub shop: Shop,
    pub stack: Stack,
    pub user: Nitless,
}

impl Operator {
    async fn run(&self, args: &[&str]) -> Run {
        self.user.run(&[args, &["--stack", "nitless"]].concat()).await
    }

    /// Runs `nitless doctor`, and drops the warning that a model on loopback always causes.
    pub(super) async fn doctor(&self) -> Run {
        let mut run = self.run(&["doctor"]).await;
        let lines = run.stdout.split_inclusive('\n');
        run.stdout =
            lines.filter(|it| !it.contains("loopback") && !it.contains("the internet")).collect();
        run
    }
}

/// Plays `setup`, a review and `config` too, in one story, since each deployment is slow.
#[tokio::test]
async fn doctor_reports_each_problem_that_only_a_stack_can_have() {
    let (shop, stack) = (Shop::open(), Stack::deploy().await);
    shop.github.change_app(|app| app.exists = false);
    pass_probes(&shop.model);
    // The command line's own settings must not affect the stack.
    let user = Nitless::default().envs(stack.ministack.operator()).env("AI_TIMEOUT", "soon");
    let operator = Operator { shop, stack, user };

    before_setup(&operator).await;
    set_up(&operator).await;
    change_settings(&operator).await;
    misplace_settings(&operator).await;
    break_resources(&operator).await;
}

async fn before_setup(operator @ Operator { shop, stack, user }: &Operator) {
    let run = user.run(&["doctor", "--stack", "other"]).await;
    assert!(run.refusal().contains("no Nitless stack `other` in us-east-1"), "{run:#?}");
    let setup = "`nitless setup --stack nitless`";
    assert_problem(&operator.doctor().await, ["✗ Settings", "is required", setup]);

    let answer = stack.invoke("Ingress", &shop.pull.webhook("opened").gateway_event()).await;
    assert!(answer["statusCode"] == 503 && answer["body"].to_string().contains(setup), "{answer}");
    let look = json!({"version": 1, "id": "timer", "about": "deliveries"}).to_string();
    let answer =
        stack.invoke("Control", &json!({"Records": [{"messageId": "1", "body": look}]})).await;
    assert_eq!(
        answer["batchItemFailures"],
        json!([]),
        "the sweep's look would become a dead letter"
    );
}

async fn set_up(operator @ Operator { shop, stack, user }: &Operator) {
    std::fs::write(user.home().join("key"), KEY).expect("a new file");
    let model = ["--base-url", shop.model.url(), "--model", MODEL, "--key-file=key"];
    let rest = ["--github-api-url", &shop.github.api_url(), "--set=AI_MODELS={scripted-model: {}}"];
    let mut process =
        Process::start(user.command(&[&["setup", "--stack=nitless"][..], &model, &rest].concat()));
    create_and_install(&process.page().await).await;
    let (status, output) = process.end().await;
    assert_eq!(status, 0, "{output}");
    assert_eq!(
        stack.stored().await.join(" "),
        "control/GITHUB_PRIVATE_KEY* ingress/GITHUB_WEBHOOK_SECRET* review/AI_API_KEY* settings/AI_BASE_URL \
         settings/AI_MODEL settings/AI_MODELS settings/GITHUB_API_URL settings/GITHUB_APP_ID"
    );

    let stranger = shop.pull.webhook("opened").gateway_event();
    let has_secret =
        async || (stack.invoke("Ingress", &stranger).await["statusCode"] == 401).then_some(());
    eventually("ingress has the secret", has_secret).await;
    let run = operator.run(&["doctor"]).await;
    assert_problem(&run, ["! Settings", "a model is on a loopback address", "the internet"]);
    assert_eq!(run.stdout.matches('✓').count(), 17, "{}", run.stdout);
    assert_eq!(
        shop.github.deliver(shop.pull.webhook("opened"), &stack.ministack.client()).await,
        202
    );
    assert_eq!(shop.concluded().await, REVIEWED);
    assert_eq!(
        operator.run(&["rerun", "--dry-run"]).await.stdout,
        "acme/shop#1\tdid not succeed\n"
    );
}

async fn change_settings(operator @ Operator { stack, .. }: &Operator) {
    let before = stack.stored().await;
    for (args, why) in [
        (&["set", "REVIEW_APPROVE=writers", "AI_TIMEOUT=soon"][..], "`soon` is not a duration"),
        (&["set", "AI_BASE_URL=http://127.0.0.1:1"], "AI_API_KEY: is for another server"),
        (&["set", "NITLESS_CACHE_DIR=/tmp"], "is not used by a stack"),
        (&["set", "MENTION_TRIGGER", &"x".repeat(9000)], "over SSM's limit"),
        (&["set", "MENTION_TRIGGER={{name}}"], "SSM does not allow"),
        (&["unset", "GITHUB_WEBHOOK_SECRET"], "GITHUB_WEBHOOK_SECRET: is required"),
        (&["--env-file=/dev/null"], "--from FILE"),
    ] {
        let run = operator.run(&[&["config"], args].concat()).await;
        assert!(run.refusal().contains(why), "{run:#?}");
    }
    assert_eq!(stack.stored().await, before);

    assert_eq!(operator.run(&["config", "set", "LOG_LEVEL", "debug"]).await.status, 0);
    let added = stack.stored().await.into_iter().filter(|path| !before.contains(path));
    assert_eq!(added.collect::<Vec<_>>(), ["ingress/LOG_LEVEL", "settings/LOG_LEVEL"]);
    let listing = operator.run(&["config"]).await;
    assert!(
        listing.status == 0 && listing.stdout.contains("debug  (from SSM /nitless/"),
        "{listing:#?}"
    );
    assert_eq!(operator.run(&["config", "unset", "LOG_LEVEL"]).await.status, 0);
    assert_eq!(stack.stored().await, before);
}

/// Puts settings in wrong places, and checks that the command which doctor gives repairs each.
async fn misplace_settings(operator @ Operator { stack, user, .. }: &Operator) {
    let before = stack.stored().await;
    for (path, kind, cause) in [
        ("settings/AI_API_KEY", ParameterType::SecureString, "belongs in /nitless/review"),
        ("review/AI_API_KEY", ParameterType::String, "is not encrypted"),
        ("settings/AI_MODLE", ParameterType::String, "is not a setting"),
    ] {
        stack.put(path, kind, KEY).await;
        let run = operator.doctor().await;
        assert_problem(&run, ["✗ Settings", cause, "--stack nitless`"]);
        let fix: Vec<_> =
            run.stdout.split('`').nth(1).expect("a command").split(' ').skip(1).collect();
        assert_eq!(user.run_with_input(&fix, KEY.as_bytes()).await.status, 0);
        assert_eq!(stack.stored().await, before);
    }

    assert_eq!(operator.run(&["config", "set", "REVIEW_HOLD=true"]).await.status, 0);
    assert_problem(
        &operator.doctor().await,
        ["✗ Dashboard", "nobody can publish", "setup --dashboard"],
    );
    assert_eq!(operator.run(&["config", "unset", "REVIEW_HOLD"]).await.status, 0);

    let bedrock = [
        "AI_FALLBACK_PROVIDER=bedrock",
        "AI_FALLBACK_BASE_URL=http://127.0.0.1:1",
        "AI_FALLBACK_MODEL=m",
    ];
    assert_eq!(operator.run(&[&["config", "set"][..], &bedrock].concat()).await.status, 0);
    assert_problem(
        &operator.doctor().await,
        ["✗ Settings", "no permission to call Bedrock", "Bedrock=true"],
    );
    let deploy = [
        "deploy",
        "--resolve-s3",
        "--capabilities=CAPABILITY_IAM",
        "--parameter-overrides=Bedrock=true",
    ];
    stack.sam(&deploy).await;
    assert!(operator.doctor().await.stdout.starts_with("✓ Settings"));
    let names = bedrock.map(|it| it.split('=').next().expect("a name"));
    assert_eq!(operator.run(&[&["config", "unset"][..], &names].concat()).await.status, 0);
}

/// Breaks the stack's resources. Each problem comes earlier in doctor's list than the one before it.
async fn break_resources(operator @ Operator { shop, stack, .. }: &Operator) {
    let config = stack.ministack.config().await;
    let sqs = aws_sdk_sqs::Client::new(&config);
    for (queue, cause, fix) in [
        ("WorkDeadLetters", "review function failed on 1 message", "purge"),
        ("EventsDeadLetters", "control function failed on 1 event", "redrive"),
    ] {
        let message = sqs.send_message().queue_url(stack.id(queue)).message_body("poison");
        let id = queue.starts_with("Events").then(|| "poison".to_owned());
        let message = message.message_group_id("group").set_message_deduplication_id(id);
        message.send().await.expect("the message is sent");
        assert_problem(&operator.doctor().await, ["✗ Dead letters", cause, fix]);
    }
    sqs.delete_queue().queue_url(stack.id("WorkDeadLetters")).send().await.expect("it is deleted");
    assert_problem(
        &operator.doctor().await,
        ["✗ Dead letters", "cannot read the queue", "deploy again"],
    );
    // These messages are one group, whose first message keeps failing.
    for id in 0..20 {
        let message = sqs.send_message().queue_url(stack.id("EventsQueue")).message_body("poison");
        let message = message.message_group_id("group").message_deduplication_id(id.to_string());
        message.send().await.expect("the message is sent");
    }
    let run = operator.doctor().await;
    assert!(
        run.stdout.contains("events are waiting") && run.stdout.contains("its trigger"),
        "{run:#?}"
    );
    sqs.delete_queue().queue_url(stack.id("WorkQueue")).send().await.expect("the queue is deleted");
    assert_problem(&operator.doctor().await, ["✗ Queues", "cannot read the queue", "deploy again"]);

    DynamoStore::new(&config, stack.id("Table").into()).write(overdue()).await.expect("a write");
    assert_problem(&operator.doctor().await, ["✗ Table", "has been waiting", "/nitless/control"]);
    stack
        .ministack
        .call("DynamoDB_20120810.DeleteTable", &json!({"TableName": stack.id("Table")}))
        .await;
    assert_problem(&operator.doctor().await, ["✗ Table", "not found", "deploy again"]);

    shop.github.set_webhook_url("http://127.0.0.1:1/webhook");
    assert_problem(
        &operator.doctor().await,
        ["✗ Webhook", "cannot be reached", "not the stack's address"],
    );
    shop.github.set_webhook_url(&stack.webhook_url());
    let run = operator.doctor().await;
    assert!(run.stdout.contains("answers, but is not the stack's own address"), "{}", run.stdout);
    assert_eq!(operator.run(&["setup"]).await.status, 0);
    assert_eq!(
        shop.github.app().webhook_url,
        Some(stack.webhook_url()),
        "a domain of one's own stays"
    );
    shop.github.set_webhook_url("http://former.execute-api.localhost/webhook");
    assert_eq!(operator.run(&["setup"]).await.status, 0);
    assert!(operator.doctor().await.stdout.contains("✓ Webhook"));

    let url = format!("{}/2015-03-31/functions/{}", stack.ministack.url(), stack.id("Ingress"));
    let client = reqwest::Client::builder().no_proxy().build().expect("an HTTP client");
    client.delete(url).send().await.expect("the function is deleted");
    assert_problem(
        &operator.doctor().await,
        ["✗ Webhook", "answers 5", "the log group /nitless/ingress"],
    );
}
