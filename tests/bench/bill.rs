//! What AWS would charge, from the requests that the real functions make on MiniStack.
//!
//! `docs/operations.md` explains the method, and what cannot be measured here. Durations and log sizes come from the
//! emulator's `REPORT` lines. Metrics are not counted: each costs $0.30 a month, prorated by the hours that have data,
//! and a review writes five. One measured review cost $0.000120 for DynamoDB writes, $0.000013 for reads, $0.000015
//! for decryption, $0.000006 for SQS, $0.000003 for logs and $0.000002 for requests.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nitless_tests::aws::{AwsCall, Stack};
use nitless_tests::model::{Reply, Stage};
use nitless_tests::shop::{REVIEWED, Shop};
use nitless_tests::wait::eventually;
use tokio::time::sleep;

use crate::cost::mebibytes;
use crate::scores::{Scores, figure};

/// AWS's list prices: US dollars in us-east-1, for x86-64.
const GB_SECOND: f64 = 0.000_016_666_7;
const INVOCATION: f64 = 0.20e-6;
const WRITE_UNIT: f64 = 0.625e-6;
const READ_UNIT: f64 = 0.125e-6;
const FIFO_REQUEST: f64 = 0.50e-6;
const STANDARD_REQUEST: f64 = 0.40e-6;
const API_REQUEST: f64 = 1e-6;
const DECRYPTION: f64 = 3e-6;
const LOG_BYTE: f64 = 0.50e-9;
const ALARM: f64 = 0.10;

const MINUTES_A_MONTH: f64 = 30.0 * 24.0 * 60.0;
/// Lambda keeps five long polls of 20 seconds open on each queue.
const POLLS_A_MINUTE: f64 = 5.0 * 3.0;
const FUNCTIONS: [&str; 4] = ["ingress", "control", "review", "sweep"];

/// All that the stack has used so far.
#[derive(Default, Clone, Copy)]
struct Usage {
    invocations: f64,
    gb_seconds: f64,
    write_units: f64,
    read_units: f64,
    queue_requests: f64,
    decryptions: f64,
    log_bytes: f64,
}

impl Usage {
    async fn of(stack: &Stack, functions: &[&str]) -> Result<Self> {
        let mut usage = Self::default();
        for function in functions {
            for line in stack.log(function).await {
                usage.add_line(&line)?;
            }
        }
        let calls = stack.ministack.calls();
        calls
            .iter()
            .filter(|call| functions.contains(&&*call.function))
            .for_each(|call| usage.add_call(call));
        Ok(usage)
    }

    fn add_line(&mut self, line: &str) -> Result<()> {
        self.log_bytes += figure(line.len());
        if line.starts_with("REPORT") {
            let field =
                |name| -> Option<f64> { line.split_once(name)?.1.split(' ').next()?.parse().ok() };
            let (millis, megabytes) =
                field("Billed Duration: ").zip(field("Memory Size: ")).context("a report")?;
            self.invocations += 1.0;
            self.gb_seconds += millis / 1000.0 * megabytes / 1024.0;
        }
        Ok(())
    }

    /// Adds one call to AWS. Sizes are those of the JSON, which is larger than what DynamoDB counts.
    fn add_call(&mut self, call: &AwsCall) {
        match call.operation.as_str() {
            "GetItem" | "Query" => {
                self.read_units += figure(call.answer_bytes.div_ceil(4096).max(1));
            }
            "TransactWriteItems" => {
                for step in call.request["TransactItems"].as_array().into_iter().flatten() {
                    let item = &step["Put"]["Item"];
                    // A transaction costs double, and a timer moves within its index.
                    let index = 2 * usize::from(item["sk"]["S"] == "state");
                    self.write_units += figure(2 * item.to_string().len().div_ceil(1024) + index);
                }
            }
            // Each message is also received and deleted.
            "SendMessage" => self.queue_requests += 3.0,
            _ => self.decryptions += 1.0,
        }
    }

    fn lines(self) -> [(&'static str, f64, f64); 7] {
        [
            ("invocations", self.invocations, INVOCATION),
            ("GB-seconds", self.gb_seconds, GB_SECOND),
            ("write units", self.write_units, WRITE_UNIT),
            ("read units", self.read_units, READ_UNIT),
            ("queue requests", self.queue_requests, FIFO_REQUEST),
            ("reads of settings", self.decryptions, DECRYPTION),
            ("bytes of log", self.log_bytes, LOG_BYTE),
        ]
    }

    /// Prints each line of this usage, and returns its price.
    fn itemise(self, scores: &Scores) -> f64 {
        let price = |(what, amount, price): (&str, f64, f64)| {
            scores.note(&format!("  {what}"), amount, "");
            amount * price
        };
        self.lines().map(price).iter().sum()
    }
}

pub(crate) async fn of_a_review_and_an_idle_month(
    lambdas: &Path,
    scores: &mut Scores,
) -> Result<()> {
    let shop = Shop::open();
    let minute = Duration::from_mins(1);
    shop.model.always(Stage::Review, Shop::review().after(minute));
    shop.model.always(Stage::Verify, Reply::confirm(1).after(minute));
    let stack = Stack::deploy_binaries(|name| lambdas.join(name).join("bootstrap")).await;
    let mut settings = shop.settings();
    settings.retain(|(name, _)| *name != "GITHUB_WRITE_MIN_INTERVAL");
    settings.push(("AI_MODELS", "{scripted-model: {input-per-1m: 1, output-per-1m: 2}}".into()));
    stack.set_all(&settings).await;

    // An idle stack sweeps each minute, and has control look for failed webhooks every fifth.
    let has_run =
        async |function| stack.log(function).await.concat().contains("REPORT").then_some(());
    eventually("the sweep runs", async || has_run("sweep").await.and(has_run("control").await))
        .await;
    let (sweep, pass) =
        (Usage::of(&stack, &["sweep"]).await?, Usage::of(&stack, &["control"]).await?);
    ensure!(shop.github.count("GET", "/app/hook/deliveries") == 1, "there was not one pass");
    scores.heading("One sweep, from a cold start");
    let sweep = sweep.itemise(scores);
    scores.heading("One look for failed webhooks, from a cold start");
    let pass = pass.itemise(scores);
    let polls = POLLS_A_MINUTE * (FIFO_REQUEST + STANDARD_REQUEST);
    let alarms =
        figure(include_str!("../../template.yaml").matches("AWS::CloudWatch::Alarm").count());
    let month = MINUTES_A_MONTH * (sweep + pass / 5.0 + polls) + alarms * ALARM;
    scores.check("An idle month", month * 100.0, 200.0, "¢");

    let before = Usage::of(&stack, &FUNCTIONS).await?.lines();
    shop.pull.webhook("opened").post(&stack.webhook_url()).await;
    ensure!(shop.concluded().await == REVIEWED, "the review went wrong");
    sleep(Duration::from_secs(2)).await;
    scores.heading("One review that waits two minutes on the model");
    let mut review = API_REQUEST;
    for ((what, after, price), (_, before, _)) in
        Usage::of(&stack, &FUNCTIONS).await?.lines().into_iter().zip(before)
    {
        scores.note(&format!("  {what}"), after - before, "");
        review += (after - before) * price;
    }
    for function in FUNCTIONS {
        let process = *stack.ministack.processes(function).first().context("a warm function")?;
        scores.note(&format!("  peak memory of {function}"), mebibytes(process, "VmHWM")?, "MiB");
    }
    scores.check("A thousand such reviews", review * 1e5, 200.0, "¢");
    Ok(())
}
