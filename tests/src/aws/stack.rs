//! Deploys `template.yaml` to MiniStack, with SAM and as `make deploy` does.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use aws_sdk_ssm::operation::get_parameters_by_path::GetParametersByPathOutput;
use aws_sdk_ssm::types::ParameterType;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::MiniStack;
use crate::workspace;

const NAME: &str = "nitless";

/// A deployed stack. Its functions start on their first message, so settings can follow.
pub struct Stack {
    /// The account that the stack is in.
    pub ministack: MiniStack,
    project: TempDir,
    physical_ids: HashMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Resource {
    logical_resource_id: String,
    physical_resource_id: String,
}

impl Stack {
    /// Deploys the binaries of the running test's profile.
    pub async fn deploy() -> Self {
        Self::deploy_binaries(workspace::binary).await
    }

    /// Deploys the binary that is named for each package, to a MiniStack of their own.
    pub async fn deploy_binaries(binary: impl Fn(&str) -> PathBuf) -> Self {
        let project = TempDir::new().expect("a temporary folder");
        fs::copy(workspace::root().join("template.yaml"), project.path().join("template.yaml"))
            .expect("the template is copied");
        for name in ["ingress", "worker", "dashboard"] {
            let package = project.path().join("target/lambda").join(name);
            fs::create_dir_all(&package).expect("a folder for the package");
            fs::copy(binary(name), package.join("bootstrap")).expect("the binary is copied");
        }

        let ministack = MiniStack::start().await;
        let mut stack = Self { ministack, project, physical_ids: HashMap::new() };
        stack.sam(&["deploy", "--resolve-s3", "--capabilities", "CAPABILITY_IAM"]).await;
        let listed = stack.sam(&["list", "resources", "--output", "json"]).await;
        let resources: Vec<Resource> = serde_json::from_str(&listed).expect("SAM lists resources");
        stack.physical_ids.extend(
            resources.into_iter().map(|it| (it.logical_resource_id, it.physical_resource_id)),
        );
        stack
    }

    /// Runs a SAM command on this stack, and returns what it printed.
    pub async fn sam(&self, args: &[&str]) -> String {
        let output = tokio::process::Command::from(self.ministack.tool("bin/sam"))
            .current_dir(&self.project)
            .args(args)
            .args(["--stack-name", NAME])
            .kill_on_drop(true)
            .output()
            .await
            .expect("SAM starts");
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
        assert!(output.status.success(), "sam {args:?} failed:\n{stdout}\n{stderr}");
        stdout
    }

    /// The name, id or URL that a resource of the template was given.
    pub fn id(&self, logical_id: &str) -> &str {
        &self.physical_ids[logical_id]
    }

    /// Where the HTTP API takes webhooks.
    pub fn webhook_url(&self) -> String {
        format!("{}/_aws/execute-api/{}/$default/webhook", self.ministack.url(), self.id("Api"))
    }

    /// The HTTP API's own address, whose host a browser takes for loopback.
    pub fn url(&self) -> String {
        self.ministack
            .url()
            .replace("127.0.0.1", &format!("{}.execute-api.localhost", self.id("Api")))
    }

    /// Invokes one of the template's functions, and gives its answer or its error.
    pub async fn invoke(&self, logical_id: &str, event: &Value) -> Value {
        let (root, name) = (self.ministack.url(), self.id(logical_id));
        let client = reqwest::Client::builder().no_proxy().build().expect("an HTTP client");
        let call = client.post(format!("{root}/2015-03-31/functions/{name}/invocations"));
        call.json(event).send().await.expect("MiniStack answers").json().await.expect("JSON")
    }

    /// The lines that a function has logged in the invocations that have ended.
    pub async fn log(&self, function: &str) -> Vec<String> {
        let request = json!({"logGroupName": Self::folder(function)});
        let log = self.ministack.call("Logs_20140328.FilterLogEvents", &request).await;
        let events = log["events"].as_array().expect("a list of events");
        events.iter().map(|event| event["message"].as_str().expect("a line").to_owned()).collect()
    }

    /// The path of one of the stack's SSM folders.
    pub fn folder(name: &str) -> String {
        format!("/{NAME}/{name}")
    }

    /// Puts a setting where it belongs: a secret in its function's folder, encrypted, and anything else
    /// in the shared one.
    pub async fn set(&self, name: &str, value: &str) {
        let (folder, kind) = match name {
            "GITHUB_WEBHOOK_SECRET" => ("ingress", ParameterType::SecureString),
            "GITHUB_PRIVATE_KEY" => ("control", ParameterType::SecureString),
            "GITHUB_CLIENT_SECRET" => ("dashboard", ParameterType::SecureString),
            "AI_API_KEY" => ("review", ParameterType::SecureString),
            _ => ("settings", ParameterType::String),
        };
        self.put(&format!("{folder}/{name}"), kind, value).await;
    }

    /// Puts a parameter anywhere below the stack's own folder.
    pub async fn put(&self, path: &str, kind: ParameterType, value: &str) {
        let ssm = aws_sdk_ssm::Client::new(&self.ministack.config().await);
        let request = ssm.put_parameter().name(Self::folder(path)).r#type(kind).value(value);
        request.overwrite(true).send().await.expect("the parameter is stored");
    }

    /// Each setting in SSM as `folder/NAME`, with a `*` after one that is encrypted.
    pub async fn stored(&self) -> Vec<String> {
        let ssm = aws_sdk_ssm::Client::new(&self.ministack.config().await);
        let request = ssm.get_parameters_by_path().path(format!("/{NAME}")).recursive(true);
        let pages = request.into_paginator().send().try_collect().await.expect("SSM answers");
        let all = pages.iter().flat_map(GetParametersByPathOutput::parameters).filter_map(|it| {
            let mark = if it.r#type() == Some(&ParameterType::SecureString) { "*" } else { "" };
            Some(format!("{}{mark}", it.name()?.strip_prefix(&Self::folder(""))?))
        });
        all.filter(|path| path.contains('/')).collect()
    }

    pub async fn set_all(&self, settings: &[(&str, String)]) {
        for (name, value) in settings {
            self.set(name, value).await;
        }
    }

    /// Changes how long one of the template's functions may run.
    pub async fn set_timeout(&self, logical_id: &str, seconds: u32) {
        self.configure(logical_id, |_| json!({"Timeout": seconds})).await;
    }

    /// Gives one function an environment variable, which wins over SSM. An empty value unsets it.
    pub async fn set_variable(&self, logical_id: &str, name: &str, value: &str) {
        self.configure(logical_id, |mut now| {
            now["Environment"]["Variables"][name] = value.into();
            json!({"Environment": now["Environment"]})
        })
        .await;
    }

    /// Changes a function's configuration. `change` is given the present one.
    async fn configure(&self, logical_id: &str, change: impl FnOnce(Value) -> Value) {
        let (root, name) = (self.ministack.url(), self.id(logical_id));
        let url = format!("{root}/2015-03-31/functions/{name}/configuration");
        let client = reqwest::Client::builder().no_proxy().build().expect("an HTTP client");
        let now = client.get(&url).send().await.expect("MiniStack answers").json().await;
        let answer = client.put(&url).json(&change(now.expect("JSON"))).send().await;
        answer.and_then(reqwest::Response::error_for_status).expect("the change is made");
    }
}
