//! Measures each Lambda function's cold start, under as much of Lambda, SSM and SQS as that takes.

use std::future::pending;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use nitless_tests::shop::Shop;
use nitless_tests::visitor::ADDRESS;
use nitless_tests::webhook::{Delivery, SECRET};
use nitless_tests::workspace;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::process::Command;
use tokio::sync::mpsc;

use crate::cost::{Cost, mebibytes};
use crate::scores::Scores;

const RUNS: usize = 21;
const TIMEOUT: Duration = Duration::from_secs(30);

/// One Lambda function, and what it is started with.
struct Function<'a> {
    /// The function's name, which is also its handler.
    name: &'a str,
    binary: PathBuf,
    settings: &'a [(&'a str, String)],
    /// The event that the function has to answer. With none, it is measured until it asks for its first event.
    invocation: Option<String>,
}

/// The state of the fake AWS services during one start of a function.
struct Services {
    invocation: Option<String>,
    invoked: AtomicBool,
    queued: AtomicBool,
    /// Takes the time at which the function was done, with its answer if it had an invocation.
    answers: mpsc::Sender<(Instant, Option<String>)>,
}

pub(crate) async fn of_each_function(lambdas: &Path, scores: &mut Scores) -> Result<()> {
    let binary = |name: &str| lambdas.join(name).join("bootstrap");
    let webhook = Delivery::signed("pull_request", "first", opened_pull_request()?);
    let invocation = Some(webhook.gateway_event().to_string());
    let ingress =
        Function { name: "ingress", binary: binary("ingress"), settings: &[], invocation };
    let cost = Cost::typical(RUNS, async || start(&ingress).await).await?;
    scores.check("Ingress, from exec to first answer: time", cost.millis, 30.0, "ms");
    scores.check("Ingress, from exec to first answer: peak memory", cost.mebibytes, 20.0, "MiB");

    let shop = Shop::open();
    let app: Vec<_> = shop.github.settings().into_iter().collect();
    let sign_in = [
        ("GITHUB_CLIENT_ID", "id"),
        ("GITHUB_CLIENT_SECRET", "secret"),
        ("DASHBOARD_URL", ADDRESS),
        ("DASHBOARD_ALLOWED_USERS", "author"),
    ];
    for (name, package, settings) in [
        ("control", "worker", &*app),
        ("review", "worker", &shop.model.env()),
        ("sweep", "worker", &[]),
        ("dashboard", "dashboard", &sign_in.map(|(name, value)| (name, value.to_owned()))),
    ] {
        let function = Function { name, binary: binary(package), settings, invocation: None };
        let cost = Cost::typical(RUNS, async || start(&function).await).await?;
        scores.check(
            &format!("The {name} function, from exec until ready"),
            cost.millis,
            100.0,
            "ms",
        );
        scores.note("  its peak memory", cost.mebibytes, "MiB");
    }
    Ok(())
}

async fn start(Function { name, binary, settings, invocation }: &Function<'_>) -> Result<Cost> {
    let (answers, mut answered) = mpsc::channel(1);
    let (invoked, queued) = Default::default();
    let services = Arc::new(Services { invocation: invocation.clone(), invoked, queued, answers });
    let routes = Router::new()
        .route("/2018-06-01/runtime/invocation/next", get(next))
        .route("/2018-06-01/runtime/invocation/first/response", post(respond))
        .route("/", post(aws))
        .with_state(Arc::clone(&services));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));

    let mut command = Command::new(binary);
    command.env_clear().stdout(Stdio::piped()).kill_on_drop(true).envs([
        ("AWS_LAMBDA_RUNTIME_API", &*address.to_string()),
        ("AWS_LAMBDA_FUNCTION_NAME", name),
        ("_HANDLER", name),
        ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"),
        ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "256"),
        ("AWS_ENDPOINT_URL", &format!("http://{address}")),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("SETTINGS_PATH", &format!("/nitless/{name}")),
        ("STACK_NAME", "nitless"),
        ("TABLE_NAME", "nitless"),
        ("WORK_QUEUE_URL", &format!("http://{address}/000000000000/work")),
        ("EVENTS_QUEUE_URL", &format!("http://{address}/000000000000/events.fifo")),
    ]);
    command.envs(settings.iter().cloned());
    let started = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot start {}", binary.display()))?;
    let pid = child.id().context("the function has no process id")?;
    // Dropping either future ends the process, so both must live until its memory has been read.
    let mut ended = pin!(child.wait_with_output());
    let mut served = pin!(axum::serve(listener, routes).into_future());
    tokio::select! {
        Some((at, answer)) = answered.recv() => {
            if let Some(answer) = answer {
                ensure!(services.queued.load(Ordering::SeqCst), "nothing was queued: {answer}");
                ensure!(serde_json::from_str::<Value>(&answer)?["statusCode"] == 202, "{answer}");
            }
            Ok(Cost { millis: (at - started).as_secs_f64() * 1e3, mebibytes: mebibytes(pid, "VmHWM")? })
        }
        output = &mut ended => {
            bail!("{name} ended: {}", String::from_utf8_lossy(&output?.stdout))
        }
        served = &mut served => bail!("the services ended: {served:?}"),
        () = tokio::time::sleep(TIMEOUT) => bail!("{name} did not answer"),
    }
}

/// Hands out the one invocation, if there is one. As on Lambda, a later poll waits.
async fn next(State(services): State<Arc<Services>>) -> impl IntoResponse {
    if services.invocation.is_none() {
        services.answers.send((Instant::now(), None)).await.ok();
    }
    let is_first = !services.invoked.swap(true, Ordering::SeqCst);
    let (Some(invocation), true) = (services.invocation.clone(), is_first) else {
        return pending().await;
    };
    let deadline = (jiff::Timestamp::now() + TIMEOUT).as_millisecond();
    let arn = "arn:aws:lambda:us-east-1:000000000000:function:ingress";
    let headers = [
        ("lambda-runtime-aws-request-id", "first".to_owned()),
        ("lambda-runtime-deadline-ms", deadline.to_string()),
        ("lambda-runtime-invoked-function-arn", arn.to_owned()),
    ];
    (headers, invocation)
}

async fn respond(State(services): State<Arc<Services>>, answer: String) -> StatusCode {
    let sent = services.answers.send((Instant::now(), Some(answer))).await;
    sent.map_or(StatusCode::GONE, |()| StatusCode::ACCEPTED)
}

async fn aws(
    State(services): State<Arc<Services>>,
    headers: HeaderMap,
    body: String,
) -> Result<Json<Value>, StatusCode> {
    match headers.get("x-amz-target").and_then(|target| target.to_str().ok()) {
        Some("AmazonSSM.GetParametersByPath") if !body.contains("/ingress") => {
            Ok(Json(json!({"Parameters": []})))
        }
        Some("AmazonSSM.GetParametersByPath") => {
            let name = "/nitless/ingress/GITHUB_WEBHOOK_SECRET";
            Ok(Json(json!({"Parameters": [{"Name": name, "Value": SECRET}]})))
        }
        Some("AmazonSQS.SendMessage") => {
            services.queued.store(true, Ordering::SeqCst);
            Ok(Json(json!({"MessageId": "first"})))
        }
        _ => Err(StatusCode::BAD_REQUEST),
    }
}

/// One of Octokit's real payloads.
fn opened_pull_request() -> Result<String> {
    let index = workspace::tool("octokit/webhooks-examples/api.github.com/index.json");
    let events: Vec<Value> = serde_json::from_reader(io::BufReader::new(fs::File::open(index)?))?;
    events
        .iter()
        .filter(|event| event["name"] == "pull_request")
        .flat_map(|event| event["examples"].as_array().into_iter().flatten())
        .find(|example| example["action"] == "opened" && example["installation"].is_object())
        .map(Value::to_string)
        .context("Octokit has no example of a pull request being opened")
}
