//! Starts and stops MiniStack, an emulator of AWS.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Weak};
use std::{env, thread};

use aws_config::{Region, SdkConfig};
use aws_sdk_dynamodb::config::Credentials;
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::Mutex;

use super::proxy;
use super::tap::{AwsCall, Tap};
use crate::wait::until;
use crate::workspace;

const REGION: &str = "us-east-1";
/// The access key id and the secret key of MiniStack's root user.
const ROOT_KEY: &str = "test";

/// A running MiniStack. It is killed when dropped, and the functions that it has started exit when
/// they lose it.
pub struct MiniStack {
    process: Child,
    url: String,
    folder: TempDir,
    tap: Tap,
    proxy: String,
}

impl MiniStack {
    /// The MiniStack that other tests are using, or a new one. It stops with its last user, so
    /// tests must choose names of their own for what they create.
    pub async fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<MiniStack>> = Mutex::const_new(Weak::new());
        let mut running = RUNNING.lock().await;
        if let Some(ministack) = running.upgrade() {
            return ministack;
        }
        let ministack = Arc::new(Self::start().await);
        *running = Arc::downgrade(&ministack);
        ministack
    }

    /// Starts a MiniStack for one test alone.
    pub async fn start() -> Self {
        // MiniStack cannot be handed a socket, so it gets a port that was free a moment ago.
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .and_then(|listener| listener.local_addr())
            .expect("a free port");
        let url = format!("http://{address}");
        let (tap, tap_url) = Tap::start(&url).await;
        let folder = TempDir::new().expect("a temporary folder");
        let log = File::create(folder.path().join("log")).expect("a log file");
        let process = isolated_command("bin/ministack", &url, folder.path())
            // MiniStack hands this on to the functions that it runs.
            .env("AWS_ENDPOINT_URL", tap_url)
            .env("BIND_HOST", "127.0.0.1")
            // The address of an API is a name below this one.
            .env("MINISTACK_HOST", "localhost")
            .env("GATEWAY_PORT", address.port().to_string())
            .env("IOT_MTLS_ENABLED", "0")
            .env("SFTP_ENABLED", "0")
            .stdout(log.try_clone().expect("a second handle on the log"))
            .stderr(log)
            .spawn()
            .expect("MiniStack starts");
        let proxy = proxy::start(&url).await;
        let mut ministack = Self { process, url, folder, tap, proxy };
        until("MiniStack listens", || {
            let exit = ministack.process.try_wait().expect("MiniStack can be waited for");
            assert_eq!(exit, None, "MiniStack has exited");
            ministack.log().contains(&format!("Running on {}", ministack.url)).then_some(())
        })
        .await;
        ministack
    }

    /// The endpoint of every AWS service.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The environment of an operator of this account. It reaches MiniStack's APIs, and nothing else beyond 127.0.0.1.
    pub fn operator(&self) -> Vec<(&'static str, &str)> {
        let proxy = [("ALL_PROXY", self.proxy.as_str()), ("NO_PROXY", "127.0.0.1")];
        account(&self.url).into_iter().chain(proxy).collect()
    }

    /// An HTTP client that reaches MiniStack's APIs by their host names.
    pub fn client(&self) -> reqwest::Client {
        let proxy = reqwest::Proxy::all(&self.proxy).expect("a URL");
        reqwest::Client::builder().proxy(proxy).build().expect("an HTTP client")
    }

    /// What an SDK client needs to act as the account's root user.
    pub async fn config(&self) -> SdkConfig {
        aws_config::from_env()
            .empty_test_environment()
            .endpoint_url(&self.url)
            .region(Region::new(REGION))
            .credentials_provider(Credentials::new(ROOT_KEY, ROOT_KEY, None, None, "MiniStack"))
            .load()
            .await
    }

    /// Calls an operation of a service that speaks JSON, such as `Logs_20140328.FilterLogEvents`.
    pub async fn call(&self, operation: &str, request: &Value) -> Value {
        let client = reqwest::Client::builder().no_proxy().build().expect("an HTTP client");
        let call = client
            .post(&self.url)
            .header("x-amz-target", operation)
            .header("content-type", "application/x-amz-json-1.1");
        let answer = call.body(request.to_string()).send().await.expect("MiniStack answers");
        answer.error_for_status().expect("the call succeeds").json().await.expect("JSON")
    }

    /// Every call that the Lambda functions have made to AWS.
    pub fn calls(&self) -> Vec<AwsCall> {
        self.tap.calls()
    }

    /// Denies one function one operation, as IAM would. `None` ends the denial.
    pub fn deny(&self, call: Option<(&'static str, &'static str)>) {
        self.tap.deny(call);
    }

    /// The ids of the processes in which MiniStack is running a handler. Needs Linux's `/proc`.
    pub fn processes(&self, handler: &str) -> Vec<u32> {
        let read = |path: String| {
            String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
        };
        let ids = fs::read_dir("/proc").expect("this is Linux").flatten();
        let ids = ids.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
        let (parent, handler) =
            (format!("PPid:\t{}\n", self.process.id()), format!("_HANDLER={handler}\0"));
        let children = ids.filter(|id| read(format!("/proc/{id}/status")).contains(&parent));
        children.filter(|id| read(format!("/proc/{id}/environ")).contains(&handler)).collect()
    }

    /// A program under `.tools` that knows of no AWS but this one.
    pub fn tool(&self, path: &str) -> Command {
        isolated_command(path, &self.url, self.folder.path())
    }

    /// MiniStack's own log.
    pub fn log(&self) -> String {
        let log = fs::read(self.folder.path().join("log")).expect("the log is readable");
        String::from_utf8_lossy(&log).into_owned()
    }
}

impl Drop for MiniStack {
    fn drop(&mut self) {
        // Either fails only if the process has already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
        if thread::panicking() {
            eprintln!("MiniStack's log:\n{}", self.log());
        }
    }
}

fn account(url: &str) -> [(&'static str, &str); 7] {
    [
        ("AWS_ACCESS_KEY_ID", ROOT_KEY),
        ("AWS_SECRET_ACCESS_KEY", ROOT_KEY),
        ("AWS_REGION", REGION),
        ("AWS_DEFAULT_REGION", REGION),
        ("AWS_ENDPOINT_URL", url),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("SAM_CLI_TELEMETRY", "0"),
    ]
}

/// A tool that inherits only `PATH`, keeps its files in `folder`, and finds AWS at `url`.
fn isolated_command(tool: &str, url: &str, folder: &Path) -> Command {
    let mut command = Command::new(workspace::tool(tool));
    command
        .current_dir(folder)
        .env_clear()
        .envs(env::var_os("PATH").map(|path| ("PATH", path)))
        .envs([("HOME", folder), ("TMPDIR", folder)])
        .envs(account(url))
        // Where it finds a Docker daemon, MiniStack removes containers that it takes for its own.
        .env("DOCKER_HOST", format!("unix://{}/no-docker", folder.display()))
        .stdin(Stdio::null());
    command
}
