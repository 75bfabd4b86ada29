//! Headless Chromium, driven through ChromeDriver. It can reach loopback and nothing else.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use fantoccini::actions::{InputSource, KeyAction, KeyActions};
use fantoccini::key::Key;
use fantoccini::{Client, ClientBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::wait::{eventually, until};

/// The most presses of Tab. No page has this many elements to focus.
const MAX_TABS: usize = 200;

/// A window. The browser ends when this is dropped.
pub struct Browser {
    pub client: Client,
    driver: Child,
    url: String,
    _home: TempDir,
}

impl Browser {
    pub async fn start() -> Self {
        let home = TempDir::new().expect("a temporary folder");
        let log = home.path().join("log");
        let driver = Command::new("chromedriver")
            .arg("--port=0")
            .envs([("HOME", home.path()), ("TMPDIR", home.path())])
            .stdout(fs::File::create(&log).expect("a log file"))
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .expect("`make test` installs chromedriver, or says how to");
        let port = until("ChromeDriver listens", || {
            let log = fs::read_to_string(&log).ok()?;
            Some(log.split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        });
        let url = format!("http://127.0.0.1:{}", port.await);

        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--hide-scrollbars",
            "--no-first-run",
            "--no-proxy-server",
            "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // Chromium does not start as root with its sandbox on.
        args.extend(home.path().metadata().is_ok_and(|it| it.uid() == 0).then_some("--no-sandbox"));
        let options = [
            ("goog:chromeOptions".to_owned(), json!({"args": args})),
            ("goog:loggingPrefs".to_owned(), json!({"browser": "WARNING"})),
        ];
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let client = builder.capabilities(options.into_iter().collect()).connect(&url).await;
        Self { client: client.expect("Chromium starts"), driver, url, _home: home }
    }

    pub async fn open(&self, url: &str) {
        self.client.goto(url).await.expect("the page loads");
    }

    /// The value of an expression in the page.
    pub async fn eval(&self, expression: &str) -> Value {
        self.client.execute(&format!("return {expression}"), Vec::new()).await.unwrap_or_default()
    }

    /// Waits until the page shows a phrase, and returns all of the page's text.
    pub async fn wait_for_text(&self, phrase: &str) -> String {
        let page_text =
            async || Some(self.eval("document.body.innerText").await.as_str()?.to_owned());
        eventually(&format!("the page says `{phrase}`"), async || {
            page_text().await.filter(|it| it.contains(phrase))
        })
        .await
    }

    /// Presses each key in turn.
    pub async fn press(&self, keys: impl IntoIterator<Item = char>) {
        let stroke = |all: KeyActions, value| {
            all.then(KeyAction::Down { value }).then(KeyAction::Up { value })
        };
        let strokes = keys.into_iter().fold(KeyActions::new("keyboard".into()), stroke);
        self.client.perform_actions(strokes).await.expect("the keys are pressed");
    }

    /// Presses Tab until the focus is on an element whose text or label starts with a phrase.
    pub async fn tab_to(&self, phrase: &str) {
        let name = "(document.activeElement.labels?.[0] ?? document.activeElement).innerText";
        for _ in 0..MAX_TABS {
            self.press([Key::Tab.into()]).await;
            if self.eval(name).await.as_str().is_some_and(|name| name.starts_with(phrase)) {
                return;
            }
        }
        panic!(
            "the keyboard does not reach `{phrase}` in: {}",
            self.eval("document.body.innerText").await
        );
    }

    /// Follows a link or presses a button, by the keyboard alone.
    pub async fn activate(&self, phrase: &str) {
        self.tab_to(phrase).await;
        self.press([Key::Enter.into()]).await;
    }

    /// The warnings and errors in the console since this was last asked.
    pub async fn console_errors(&self) -> Vec<String> {
        let log = self.call("se/log", json!({"type": "browser"})).await;
        log.as_array().into_iter().flatten().map(|entry| entry["message"].to_string()).collect()
    }

    /// Sends a command of the DevTools protocol.
    pub async fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call("goog/cdp/execute", json!({"cmd": command, "params": parameters})).await
    }

    async fn call(&self, path: &str, body: Value) -> Value {
        let session = self.client.session_id().await.ok().flatten().expect("a session");
        let client = reqwest::Client::builder().no_proxy().build().expect("an HTTP client");
        let answer =
            client.post(format!("{}/session/{session}/{path}", self.url)).json(&body).send().await;
        let answer =
            answer.and_then(reqwest::Response::error_for_status).expect("ChromeDriver obeys");
        answer.json::<Value>().await.expect("JSON")["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // The group is the driver's own, and holds the browser too.
        let group = format!("-{}", self.driver.id());
        let _ = Command::new("sh").args(["-c", r#"kill -s KILL -- "$0""#, &group]).status();
        let _ = self.driver.wait();
    }
}
