//! Someone who sets Nitless up: at a terminal, and in a browser.

use std::process::Stdio;

use regex::Regex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use crate::model::{Reply, ScriptedModel, Stage};

/// Runs its arguments on a terminal of their own, joined to its standard streams.
pub const ON_TERMINAL: [&str; 3] = [
    "python3",
    "-c",
    "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))",
];

/// A running command whose output is read as it comes.
pub struct Process {
    child: Child,
    output: Vec<u8>,
    /// How much of the output has been matched already.
    matched_len: usize,
}

impl Process {
    pub fn start(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self {
            child: command.kill_on_drop(true).spawn().expect("it starts"),
            output: Vec::new(),
            matched_len: 0,
        }
    }

    /// Waits until the command prints something that matches a pattern, and returns the match.
    pub async fn wait_for(&mut self, pattern: &str) -> String {
        let pattern = regex::bytes::Regex::new(pattern).expect("a valid pattern");
        loop {
            if let Some(found) = pattern.find_at(&self.output, self.matched_len) {
                self.matched_len = found.end();
                return String::from_utf8_lossy(found.as_bytes()).trim().to_owned();
            }
            let stdout = self.child.stdout.as_mut().expect("standard output is piped");
            let read = stdout.read_buf(&mut self.output).await.expect("the pipe is open");
            assert!(read > 0, "it ended before it said `{pattern}`: {:?}", self.end().await);
        }
    }

    /// Waits for a question, then types these keys.
    pub async fn answer(&mut self, question: &str, keys: &str) {
        self.wait_for(question).await;
        // A prompt for a password discards what is typed before it has turned the echo off.
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        let stdin = self.child.stdin.as_mut().expect("standard input is piped");
        stdin.write_all(keys.as_bytes()).await.expect("it is listening");
    }

    /// Waits for the address of the page that `nitless setup` serves.
    pub async fn page(&mut self) -> String {
        self.wait_for(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}").await
    }

    /// Waits for the command to end, and returns its status with all of its output.
    pub async fn end(&mut self) -> (i32, String) {
        let mut stdout = self.child.stdout.take().expect("standard output is piped");
        let mut stderr = self.child.stderr.take().expect("standard error is piped");
        stdout.read_to_end(&mut self.output).await.expect("the pipe is open");
        stderr.read_to_end(&mut self.output).await.expect("the pipe is open");
        let status = self.child.wait().await.expect("it can be waited for");
        (status.code().expect("no signal"), String::from_utf8_lossy(&self.output).into_owned())
    }
}

/// Opens a page and submits its form. Gives the last answer, after any redirects that `client` follows.
pub async fn submit(client: &reqwest::Client, page: &str) -> reqwest::Response {
    let html =
        client.get(page).send().await.expect("the page is served").text().await.expect("text");
    let attribute = |name: &str| {
        let pattern = Regex::new(&format!(r#" {name}="([^"]*)""#)).expect("a valid pattern");
        pattern.captures(&html).expect("a form")[1].replace("&#34;", "\"").replace("&#38;", "&")
    };
    let form = client.post(attribute("action")).form(&[("manifest", attribute("value"))]);
    form.send().await.expect("GitHub answers")
}

/// Goes from the page of `nitless setup` through GitHub's pages, and installs the App.
pub async fn create_and_install(page: &str) {
    let browser = reqwest::Client::builder().no_proxy().build().expect("an HTTP client");
    assert_eq!(submit(&browser, page).await.text().await.expect("text"), "Installed.");
}

/// Scripts a model to pass the probe of `nitless doctor`.
pub fn pass_probes(model: &ScriptedModel) {
    model.script(Stage::Probe, |call| {
        if call.offers_tools() {
            return Reply::calls([("read_file", r#"{"path": "probe.txt"}"#)]);
        }
        // Where a server takes tools only without a format, the result comes as the prompt's last line.
        let result = call.results.first().map(String::as_str).or(call.user.lines().last());
        Reply::json(&serde_json::json!({"word": result}))
    });
}
