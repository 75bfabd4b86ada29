//! Sends a probe through a stack, and names the hop where it fails. Each function tries the forge and the models under
//! its own role and from its own address.
//!
//! The hops: ingress accepts the signature; control reads the App's first repository and makes a read-only token;
//! review reads with that token and calls the models; the result returns to control through the events queue.

use std::time::Duration;

use nitless_aws::Stack;
use nitless_bot::probe::{Hop, Probe};
use nitless_events::{Sender, WebhookSettings};
use nitless_forge::InstalledRepo;
use nitless_settings::Problems;
use reqwest::StatusCode;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::{Diagnosis, DoctorReport, fail, model};
use crate::deployment::Deployment;
use crate::deployment::webhook::Endpoint;

const TOPICS: [&str; 5] = ["Ingress", "Control", "Review", "Model", "Return"];
/// How long to wait for one step of the probe (a test message): enough for a cold start and for the forge's retries.
const HOP_TIMEOUT: Duration = Duration::from_mins(1);
const MODELS_TIMEOUT: Duration = Duration::from_mins(10);
const POLL: Duration = Duration::from_millis(250);
const DEPLOY_AGAIN: &str = "deploy again with this release's template, and check that no permissions \
    boundary or organisation policy denies the call";

/// Prints that the check named `first`, and each one after it in [`TOPICS`], was not run.
pub(super) fn skip(report: &mut DoctorReport, first: &str) -> anyhow::Result<()> {
    let mut rest = TOPICS.into_iter().skip_while(|topic| *topic != first);
    rest.try_for_each(|topic| report.add(topic, Diagnosis::Unchecked))
}

/// Sends a probe (a test message) through the AWS stack, and prints the result of each step on its way. With no `repo`,
/// the steps that call the forge are skipped.
pub(super) async fn check(
    stack: &Stack,
    repo: Option<&InstalledRepo>,
    deployment: &Deployment,
    report: &mut DoctorReport,
) -> anyhow::Result<()> {
    let Some(sender) = WebhookSettings::sender(&deployment.sources(), &mut Problems::default())
    else {
        return skip(report, "Ingress");
    };
    let store = stack.store();
    let probe = Probe { store: &store, id: Uuid::new_v4().as_u64_pair().1 };
    let mut run = ProbeRun { probe, stack, repo };

    if let Err(failure) = run.start(sender).await {
        report.add("Ingress", failure)?;
        return skip(report, "Control");
    }
    report.add("Ingress", Diagnosis::Pass("queued a signed probe".into()))?;

    let control = [Hop::EventsToControl, Hop::ControlToForge, Hop::ControlToWork];
    if !run.follow("Control", &control, report).await? {
        return skip(report, "Review");
    }
    // Review has a token for the forge only if control could make one.
    if run.probe.result(Hop::ControlToForge).await? != Some(Ok(())) {
        run.repo = None;
    }
    if !run.follow("Review", &[Hop::WorkToReview, Hop::ReviewToForge], report).await? {
        return skip(report, "Model");
    }
    let Some(checks) = poll(MODELS_TIMEOUT, async || run.probe.models().await).await? else {
        let cause = format!(
            "the review function got no answer from the model in {} minutes",
            MODELS_TIMEOUT.as_secs() / 60
        );
        report.add("Model", fail(cause, run.read_log("review")))?;
        return skip(report, "Return");
    };
    for check in &checks {
        report.add("Model", model::diagnose(check, deployment))?;
    }
    run.follow("Return", &[Hop::ReviewToEvents, Hop::BackToControl], report).await.map(drop)
}

/// A test message on its way through the queues and Lambda functions of an AWS stack.
struct ProbeRun<'a> {
    probe: Probe<'a>,
    stack: &'a Stack,
    repo: Option<&'a InstalledRepo>,
}

/// The words that `nitless doctor` prints about one step of its test message through an AWS stack.
struct HopText {
    /// The name of the Lambda function that stores the result of this step of `nitless doctor`'s test message.
    function: &'static str,
    done: String,
    to_do: String,
}

impl ProbeRun<'_> {
    async fn start(&self, sender: Sender) -> Result<(), Diagnosis> {
        if let Err(error) = self.probe.create(self.repo).await {
            let cause = anyhow::Error::new(error).root_cause().to_string();
            let fix = "check that your AWS credentials have dynamodb:PutItem on the table";
            return Err(fail(format!("the probe could not be stored: {cause}"), fix));
        }
        let mut url = self.stack.parts.url.clone();
        url.set_path(&format!("{}{}", url.path().trim_end_matches('/'), sender.route()));
        let sent = async { Endpoint::new(url.clone(), sender)?.probe(self.probe.id).await };
        let read_log = self.read_log("ingress");
        Err(match sent.await {
            Ok(StatusCode::ACCEPTED) => return Ok(()),
            Ok(StatusCode::OK) => {
                fail("runs an older release, which does not support probes", "deploy this release")
            }
            Ok(StatusCode::UNAUTHORIZED) => fail(
                "has a different webhook secret",
                format!("if you just changed the secret, wait a minute; otherwise {read_log}"),
            ),
            Ok(status) => fail(format!("did not queue the probe, and answered {status}"), read_log),
            Err(error) => fail(
                format!("{url} cannot be reached: {}", anyhow::Error::new(error).root_cause()),
                "check that this machine can reach the stack's address",
            ),
        })
    }

    /// Waits for the steps (`hops`) of `nitless doctor`'s test message through the AWS stack, and prints the result
    /// under `topic`. Returns false if a step failed. A failed forge request does not count, as the message goes on.
    async fn follow(
        &self,
        topic: &str,
        hops: &[Hop],
        report: &mut DoctorReport,
    ) -> anyhow::Result<bool> {
        let (mut done, mut has_failed) = (Vec::new(), false);
        for &hop in hops {
            let Some(hop_text) = self.hop_text(hop) else { continue };
            let HopText { function, to_do, .. } = &hop_text;
            let result = poll(HOP_TIMEOUT, async || self.probe.result(hop).await).await?;
            let is_forge = matches!(hop, Hop::ControlToForge | Hop::ReviewToForge);
            let (cause, fix) = match result {
                Some(Ok(())) => {
                    done.push(hop_text.done);
                    continue;
                }
                Some(Err(why)) if is_forge => (
                    format!("{function} could not {to_do}: {why}"),
                    "check that GitHub or Gitea accepts requests from AWS, where IP addresses are not fixed".into(),
                ),
                Some(Err(why)) => {
                    (format!("{function} could not {to_do}: {why}"), DEPLOY_AGAIN.into())
                }
                None => (
                    format!("{function} did not {to_do} in {} seconds", HOP_TIMEOUT.as_secs()),
                    format!(
                        "if its queue is long, wait; otherwise check that its SQS trigger is enabled, and {}",
                        self.read_log(function)
                    ),
                ),
            };
            report.add(topic, fail(cause, fix))?;
            if !is_forge {
                return Ok(false);
            }
            has_failed = true;
        }
        if !has_failed {
            report.add(topic, Diagnosis::Pass(done.join(", ")))?;
        }
        Ok(true)
    }

    /// The words to print about one step of the test message. None if the step is skipped.
    fn hop_text(&self, hop: Hop) -> Option<HopText> {
        let read = self.repo.map(|repo| format!("read {}", repo.name));
        let (function, done, to_do) = match hop {
            Hop::ControlToForge => ("control", read.as_deref()?, read.as_deref()?),
            Hop::ReviewToForge => ("review", read.as_deref()?, read.as_deref()?),
            Hop::EventsToControl => {
                ("control", "took it from the events queue", "take the probe from the events queue")
            }
            Hop::ControlToWork => {
                ("control", "sent it to the work queue", "send to the work queue")
            }
            Hop::WorkToReview => {
                ("review", "took it from the work queue", "take the probe from the work queue")
            }
            Hop::ReviewToEvents => ("review", "review sent it back", "send to the events queue"),
            Hop::BackToControl => ("control", "control took it", "take the probe back"),
        };
        Some(HopText { function, done: done.into(), to_do: to_do.into() })
    }

    fn read_log(&self, function: &str) -> String {
        format!("read the log group {}", self.stack.path(function))
    }
}

/// Calls `read` until it returns a value. None if the time runs out first.
async fn poll<T>(
    limit: Duration,
    read: impl AsyncFn() -> Result<Option<T>, nitless_bot::Error>,
) -> anyhow::Result<Option<T>> {
    let reading = async {
        loop {
            if let Some(value) = read().await? {
                return anyhow::Ok(value);
            }
            sleep(POLL).await;
        }
    };
    timeout(limit, reading).await.ok().transpose()
}
