//! Starts a Lambda function: its logs, its AWS clients and its settings.

use std::process::ExitCode;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::timeout::TimeoutConfig;
use nitless_settings::{Declaration, Group, Origin, Problems, Sources, declare};
use nitless_telemetry::{CloudWatch, logs};

use crate::{DynamoStore, SqsQueue, SqsReceiver, ssm};

/// The time limit for one attempt at an AWS request. Without it, the SDK waits for ever on a silent connection instead
/// of trying another.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);

declare! {
    /// The names and addresses of the AWS stack's resources. `template.yaml` sets them in each Lambda function's
    /// environment.
    struct StackSettings: "Stack" {
        /// The SSM Parameter Store folders that a Lambda function reads its settings from: its own, then any shared
        /// ones.
        settings_path: Vec<String> = "SETTINGS_PATH";
        /// The URL of the SQS FIFO queue that carries webhook and timer events to the control function.
        events_queue: Option<String> = "EVENTS_QUEUE_URL";
        /// The URL of the standard SQS queue that carries work to the review function.
        work_queue: Option<String> = "WORK_QUEUE_URL";
        /// The name of the AWS stack, under which its CloudWatch metrics are recorded.
        name: Option<String> = "STACK_NAME";
        /// The DynamoDB table.
        table: Option<String> = "TABLE_NAME";
    }
}

/// A running Lambda function's settings and AWS configuration, from which it builds its handler.
#[derive(Clone)]
pub struct Function {
    /// The function's settings: the environment first, then SSM.
    pub sources: Sources,
    pub(crate) config: SdkConfig,
    stack: StackSettings,
}

/// Runs a function's `main`, with logs as lines of JSON. A failure is logged as one message, and
/// ends the process, which Lambda reports as a failed start.
pub async fn start(main: impl AsyncFnOnce(Function) -> anyhow::Result<()>) -> ExitCode {
    logs::start(std::io::stdout);
    let timeouts = TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_TIMEOUT).build();
    let config = aws_config::from_env().timeout_config(timeouts).load().await;
    match async { main(Function::read(config).await?).await }.await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

impl Function {
    pub(crate) async fn read(config: SdkConfig) -> anyhow::Result<Self> {
        let environment = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let mut sources = Sources::default().then(Origin::Environment, environment);
        // These settings accept any text, so reading them finds no problem.
        let stack = StackSettings::read(&sources, &mut Problems::default());
        let client = aws_sdk_ssm::Client::new(&config);
        for path in &stack.settings_path {
            let values =
                ssm::read_folder(&client, path).await?.into_iter().map(|it| (it.name, it.value));
            sources = sources.then(Origin::Ssm(path.clone()), values);
        }
        Ok(Self { sources, config, stack })
    }

    /// The error message that tells the operator to run `nitless setup`, while this Lambda function lacks its settings.
    pub fn not_set_up(&self) -> String {
        let stack = self.stack.name.as_deref().unwrap_or("NAME");
        format!("Nitless is not set up yet: run `nitless setup --stack {stack}`")
    }

    pub fn store(&self, problems: &mut Problems) -> Option<DynamoStore> {
        let table = problems.require("TABLE_NAME", self.stack.table.clone())?;
        Some(DynamoStore::new(&self.config, table))
    }

    /// A client that sends to both SQS queues: events for control, and work for the workers.
    pub fn queues(&self, problems: &mut Problems) -> Option<SqsQueue> {
        let events = problems.require("EVENTS_QUEUE_URL", self.stack.events_queue.clone())?;
        Some(SqsQueue::new(&self.config, events, self.stack.work_queue.clone()))
    }

    /// The receiving side of the events queue, which control reads.
    pub fn events_inbox(&self, problems: &mut Problems) -> Option<SqsReceiver> {
        let url = problems.require("EVENTS_QUEUE_URL", self.stack.events_queue.clone())?;
        Some(SqsReceiver::new(&self.config, url))
    }

    /// The receiving side of the work queue, which the workers read.
    pub fn work_inbox(&self, problems: &mut Problems) -> Option<SqsReceiver> {
        let url = problems.require("WORK_QUEUE_URL", self.stack.work_queue.clone())?;
        Some(SqsReceiver::new(&self.config, url))
    }

    /// Where to write the metrics that the deployment's CloudWatch alarms watch.
    pub fn cloudwatch(&self, problems: &mut Problems) -> Option<CloudWatch> {
        Some(CloudWatch { stack: problems.require("STACK_NAME", self.stack.name.clone())? })
    }

    /// Records a problem for each secret among `settings` that is in an SSM folder which several Lambda functions read.
    /// A function that must not have the secret could read it there, and nothing else would reveal the mistake.
    pub fn refuse_shared_secrets(&self, settings: &[Declaration], problems: &mut Problems) {
        for secret in settings.iter().filter(|setting| setting.secret) {
            if let Some((_, Origin::Ssm(path))) = self.sources.get(secret.name)
                && self.stack.settings_path.first() != Some(path)
            {
                let why = format!(
                    "is a secret, but several functions can read {path}; move it to the folder of \
                     the function that needs it"
                );
                problems.add(secret.name, why);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use nitless_events::WebhookSettings;

    use super::*;

    #[test]
    fn a_secret_is_allowed_only_in_the_functions_own_folder() {
        for (folder, allowed) in [("/app/own", true), ("/app/shared", false)] {
            let sources = Sources::default()
                .then(Origin::Environment, [("SETTINGS_PATH", "/app/own,/app/shared")])
                .then(Origin::Ssm(folder.into()), [("GITHUB_WEBHOOK_SECRET", "value")]);
            let mut problems = Problems::default();
            let stack = StackSettings::read(&sources, &mut problems);
            let function = Function { sources, config: SdkConfig::builder().build(), stack };
            function.refuse_shared_secrets(WebhookSettings::SETTINGS, &mut problems);
            assert_eq!(problems.check().is_ok(), allowed);
        }
    }
}
