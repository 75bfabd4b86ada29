//! Access to a deployed stack from outside, for the operator's commands.

use std::time::Duration;

use anyhow::{Context, bail};
use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_sqs::types::QueueAttributeName;
use aws_sdk_ssm::operation::get_parameter::GetParameterError;
use aws_sdk_ssm::types::{ParameterTier, ParameterType};
use serde::Deserialize;
use url::Url;

use crate::DynamoStore;
use crate::ssm::{self, Parameter};

/// The longest value that SSM takes.
pub const MAX_PARAMETER_BYTES: usize = 8192;

/// How many times an AWS request is tried. SSM takes only a few writes a second, and a set-up makes several in a row.
const ATTEMPTS: u32 = 6;
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(15);

/// The stack's resources, as `template.yaml` lists them in the SSM parameter `/NAME/stack`.
#[derive(Debug, Clone, Deserialize)]
pub struct StackResources {
    /// The base URL of the stack's HTTP API in API Gateway.
    pub url: Url,
    /// Whether the IAM role of the workers' Lambda function may call Amazon Bedrock.
    pub bedrock: bool,
    /// The URL of the queue that control reads.
    pub events_queue: String,
    /// The URL of the queue for events that keep failing.
    pub events_dead_letters: String,
    /// The URL of the queue that the workers read.
    pub work_queue: String,
    /// The URL of the queue for work that keeps failing.
    pub work_dead_letters: String,
    table: String,
}

/// A deployed Nitless stack, with the AWS clients to reach it.
pub struct Stack {
    /// The stack's name in CloudFormation.
    pub name: String,
    pub region: String,
    pub parts: StackResources,
    config: SdkConfig,
    ssm: aws_sdk_ssm::Client,
}

impl Stack {
    /// Finds a stack with the credentials and the region that AWS's own tools would use.
    pub async fn find(name: &str) -> anyhow::Result<Self> {
        let timeouts = TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_TIMEOUT).build();
        let retries = RetryConfig::standard().with_max_attempts(ATTEMPTS);
        let config =
            aws_config::from_env().timeout_config(timeouts).retry_config(retries).load().await;
        let region = config.region().context("no AWS region is chosen; set AWS_REGION")?;
        let region = region.to_string();
        let ssm = aws_sdk_ssm::Client::new(&config);

        let path = format!("/{name}/stack");
        let found = ssm.get_parameter().name(&path).send().await;
        let error = found.as_ref().err().and_then(|error| error.as_service_error());
        if error.is_some_and(GetParameterError::is_parameter_not_found) {
            bail!(
                "this account has no Nitless stack `{name}` in {region}; `make deploy` makes one"
            );
        }
        let found = found.with_context(|| format!("cannot read {path} from SSM in {region}"))?;
        let text = found.parameter.and_then(|parameter| parameter.value).unwrap_or_default();
        let parts = serde_json::from_str(&text)
            .with_context(|| format!("{path} is not what this release's template writes"))?;
        Ok(Self { name: name.to_owned(), region, parts, config, ssm })
    }

    /// The full path of one of the stack's SSM folders.
    pub fn path(&self, folder: &str) -> String {
        format!("/{}/{folder}", self.name)
    }

    /// Reads the settings in one of the stack's SSM folders.
    pub async fn read(&self, folder: &str) -> anyhow::Result<Vec<Parameter>> {
        ssm::read_folder(&self.ssm, &self.path(folder)).await
    }

    /// Stores a setting. A value of over 4 KB uses SSM's advanced tier, which is not free.
    pub async fn put(&self, folder: &str, parameter: &Parameter) -> anyhow::Result<()> {
        let Parameter { name, value, is_encrypted } = parameter;
        let path = format!("{}/{name}", self.path(folder));
        let kind = if *is_encrypted { ParameterType::SecureString } else { ParameterType::String };
        let request = self.ssm.put_parameter().name(&path).value(value).r#type(kind);
        let sent = request.tier(ParameterTier::IntelligentTiering).overwrite(true).send().await;
        sent.map(drop).with_context(|| format!("cannot write {path} to SSM"))
    }

    /// Removes a setting. It is no error if it is gone already.
    pub async fn delete(&self, folder: &str, name: &str) -> anyhow::Result<()> {
        let path = format!("{}/{name}", self.path(folder));
        let sent = self.ssm.delete_parameters().names(&path).send().await;
        sent.map(drop).with_context(|| format!("cannot remove {path} from SSM"))
    }

    pub fn store(&self) -> DynamoStore {
        DynamoStore::new(&self.config, self.parts.table.clone())
    }

    /// About how many messages are waiting in the queue with this URL.
    pub async fn waiting(&self, queue: &str) -> anyhow::Result<usize> {
        let name = QueueAttributeName::ApproximateNumberOfMessages;
        let request = aws_sdk_sqs::Client::new(&self.config).get_queue_attributes();
        let sent = request.queue_url(queue).attribute_names(name.clone()).send().await;
        let attributes = sent.with_context(|| format!("cannot read the queue {queue}"))?.attributes;
        let count = attributes.and_then(|attributes| attributes.get(&name)?.parse().ok());
        count.with_context(|| format!("SQS gives no count for {queue}"))
    }
}
