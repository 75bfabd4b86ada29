//! Measures ingress from its exec to its answer to a first webhook, under as much of Lambda, SSM
//! and SQS as that takes.

use std::future::pending;
use std::net::Ipv4Addr;
use std::path::Path;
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

/// The state of the fake AWS services during one start of ingress.
struct Services {
    invocation: String,
    invoked: AtomicBool,
    queued: AtomicBool,
    answers: mpsc::Sender<(Instant, String)>,
}

pub(crate) async fn from_a_cold_start(ingress: &Path, scores: &mut Scores) -> Result<()> {
    let invocation = Delivery::signed("pull_request", "first", opened_pull_request()?)
        .gateway_event()
        .to_string();
    let cost = Cost::typical(RUNS, async || start(ingress, &invocation).await).await?;
    scores.check("Ingress, from exec to first answer: time", cost.millis, 30.0, "ms");
    scores.check("Ingress, from exec to first answer: peak memory", cost.mebibytes, 20.0, "MiB");
    Ok(())
}

async fn start(ingress: &Path, invocation: &str) -> Result<Cost> {
    let (answers, mut answered) = mpsc::channel(1);
    let (invoked, queued) = Default::default();
    let services = Arc::new(Services { invocation: invocation.into(), invoked, queued, answers });
    let routes = Router::new()
        .route("/2018-06-01/runtime/invocation/next", get(next))
        .route("/2018-06-01/runtime/invocation/first/response", post(respond))
        .route("/", post(aws))
        .with_state(Arc::clone(&services));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));

    let mut command = Command::new(ingress);
    command.env_clear().stdout(Stdio::piped()).kill_on_drop(true).envs([
        ("AWS_LAMBDA_RUNTIME_API", &*address.to_string()),
        ("AWS_LAMBDA_FUNCTION_NAME", "ingress"),
        ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"),
        ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "256"),
        ("AWS_ENDPOINT_URL", &format!("http://{address}")),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("SETTINGS_PATH", "/nitless/ingress"),
        ("EVENTS_QUEUE_URL", &format!("http://{address}/000000000000/events.fifo")),
    ]);
    let started = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot start {}", ingress.display()))?;
    let pid = child.id().context("ingress has no process id")?;
    // Dropping either future ends the process, so both must live until its memory has been read.
    let mut ended = pin!(child.wait_with_output());
    let mut served = pin!(axum::serve(listener, routes).into_future());
    tokio::select! {
        Some((at, answer)) = answered.recv() => {
            ensure!(services.queued.load(Ordering::SeqCst), "nothing was queued: {answer}");
            ensure!(serde_json::from_str::<Value>(&answer)?["statusCode"] == 202, "{answer}");
            Ok(Cost { millis: (at - started).as_secs_f64() * 1e3, mebibytes: mebibytes(pid, "VmHWM")? })
        }
        output = &mut ended => {
            bail!("ingress ended: {}", String::from_utf8_lossy(&output?.stdout))
        }
        served = &mut served => bail!("the services ended: {served:?}"),
        () = tokio::time::sleep(TIMEOUT) => bail!("ingress did not answer"),
    }
}

/// Hands out the one invocation. As on Lambda, a later poll waits.
async fn next(State(services): State<Arc<Services>>) -> impl IntoResponse {
    if services.invoked.swap(true, Ordering::SeqCst) {
        pending::<()>().await;
    }
    let deadline = (jiff::Timestamp::now() + TIMEOUT).as_millisecond();
    let arn = "arn:aws:lambda:us-east-1:000000000000:function:ingress";
    let headers = [
        ("lambda-runtime-aws-request-id", "first".to_owned()),
        ("lambda-runtime-deadline-ms", deadline.to_string()),
        ("lambda-runtime-invoked-function-arn", arn.to_owned()),
    ];
    (headers, services.invocation.clone())
}

async fn respond(State(services): State<Arc<Services>>, answer: String) -> StatusCode {
    let sent = services.answers.send((Instant::now(), answer)).await;
    sent.map_or(StatusCode::GONE, |()| StatusCode::ACCEPTED)
}

async fn aws(
    State(services): State<Arc<Services>>,
    headers: HeaderMap,
    _body: String,
) -> Result<Json<Value>, StatusCode> {
    match headers.get("x-amz-target").and_then(|target| target.to_str().ok()) {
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
