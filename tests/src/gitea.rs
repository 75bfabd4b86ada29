//! A real Gitea on loopback, with one repository, its writer and a bot.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{env, thread};

use reqwest::{Client, Method};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::git::Repo;
use crate::wait::eventually;
use crate::webhook::SECRET;
use crate::workspace;

/// The instance's administrator, who owns the repository's organisation.
pub const OWNER: &str = "owner";
/// A user who can push.
pub const WRITER: &str = "writer";
/// A user who can only read.
pub const READER: &str = "reader";
/// An administrator of the repository.
pub const BOT: &str = "nitless";
pub const PASSWORD: &str = "not-a-secret";
/// The repository's path in the API.
pub const SHOP: &str = "/repos/acme/shop";
/// The user id to run Gitea under, because it refuses to run as root.
const NOBODY: u32 = 65_534;

/// A running Gitea. It stops when dropped.
pub struct Gitea {
    process: Child,
    home: TempDir,
    client: Client,
    pub url: String,
    /// The writer's clone.
    pub clone: Repo,
    /// The settings that connect Nitless to this Gitea.
    pub settings: Vec<(&'static str, String)>,
}

fn command(home: &Path) -> Command {
    let mut command = Command::new(home.join("gitea"));
    command.env_clear().envs([("HOME", home), ("USER", Path::new("gitea"))]).current_dir(home);
    command.env("PATH", env::var_os("PATH").unwrap_or_default()).args(["--config", "app.ini"]);
    if home.metadata().is_ok_and(|it| it.uid() == NOBODY) {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// A folder with the program and its configuration, where a user other than root can reach them.
fn install(port: u16) -> TempDir {
    let home = TempDir::new().expect("a temporary folder");
    let program =
        env::var_os("GITEA_PATH").map_or_else(|| workspace::tool("bin/gitea"), PathBuf::from);
    // A child process makes the copy. If we wrote the file, a process that another test is starting could inherit it
    // and hold it open.
    let copied = Command::new("cp").arg(program).arg(home.path().join("gitea")).status();
    assert!(copied.expect("cp starts").success());
    let configuration = format!(
        "WORK_PATH = {}\n\
         [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\n\
         OFFLINE_MODE = true\nDISABLE_SSH = true\n\
         [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 60000\n\
         [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
         [cron.update_checker]\nENABLED = false\n\
         [webhook]\nALLOWED_HOST_LIST = loopback\nDELIVER_TIMEOUT = 60\n\
         [api]\nMAX_RESPONSE_ITEMS = 3\nDEFAULT_GIT_TREES_PER_PAGE = 3\n\
         [log]\nLEVEL = Warn\n",
        home.path().display()
    );
    fs::write(home.path().join("app.ini"), configuration).expect("a configuration");
    if home.path().metadata().is_ok_and(|it| it.uid() == 0) {
        for path in [home.path(), &home.path().join("app.ini")] {
            chown(path, Some(NOBODY), Some(NOBODY)).expect("root gives files away");
        }
    }
    let owner = format!(
        "admin user create --admin --username {OWNER} --password {PASSWORD} --email owner@example.com \
         --must-change-password=false"
    );
    for args in ["migrate", &owner] {
        let output = command(home.path()).args(args.split(' ')).output().expect("Gitea starts");
        assert!(output.status.success(), "{output:?}");
    }
    home
}

impl Gitea {
    /// Starts a Gitea whose private repository has these files. A page of its API holds three items, so that every list
    /// takes several pages.
    pub async fn start(files: &[(&str, &str)]) -> Self {
        let port =
            TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr()).expect("a port").port();
        let home = install(port);
        let log = File::create(home.path().join("printed")).expect("a log file");
        let process = command(home.path()).arg("web").stdout(log).spawn().expect("Gitea starts");
        let client = Client::builder().no_proxy().build().expect("a client");
        let (url, clone) = (format!("http://127.0.0.1:{port}"), Repo::branched_from(files));
        let mut gitea = Self { process, home, client, url, clone, settings: Vec::new() };
        let health = format!("{}/api/healthz", gitea.url);
        eventually("Gitea listens", async || gitea.client.get(&health).send().await.ok()).await;

        gitea.post(OWNER, "/orgs", json!({"username": "acme"})).await;
        gitea.post(OWNER, "/orgs/acme/repos", json!({"name": "shop", "private": true})).await;
        for (name, permission) in [(WRITER, "write"), (READER, "read"), (BOT, "admin")] {
            let email = format!("{name}@example.com");
            let user = json!({"username": name, "email": email, "password": PASSWORD, "must_change_password": false});
            gitea.post(OWNER, "/admin/users", user).await;
            let path = format!("{SHOP}/collaborators/{name}");
            gitea.call(OWNER, Method::PUT, &path, json!({"permission": permission})).await;
        }
        gitea.push("main");
        gitea.settings =
            vec![("GITEA_URL", gitea.url.clone()), ("GITEA_WEBHOOK_SECRET", SECRET.into())];
        for (name, scopes) in [
            (
                "GITEA_TOKEN",
                &["write:repository", "write:issue", "read:organization", "read:user"][..],
            ),
            ("GITEA_READ_TOKEN", &["read:repository", "read:issue", "read:organization"]),
        ] {
            let made = gitea
                .post(BOT, &format!("/users/{BOT}/tokens"), json!({"name": name, "scopes": scopes}))
                .await;
            gitea.settings.push((name, made["sha1"].as_str().expect("a token").into()));
        }
        gitea
    }

    /// Calls the API as a user. Panics unless the call succeeds.
    pub async fn call(&self, login: &str, method: Method, path: &str, body: Value) -> Value {
        let request = self.client.request(method, format!("{}/api/v1{path}", self.url));
        let request = request.basic_auth(login, Some(PASSWORD));
        let request = if body.is_null() { request } else { request.json(&body) };
        let answer = request.send().await.expect("Gitea answers");
        let (status, text) = (answer.status(), answer.text().await.expect("a body"));
        assert!(status.is_success(), "{path}: {status} {text}");
        serde_json::from_str(&text).unwrap_or_default()
    }

    pub async fn post(&self, login: &str, path: &str, body: Value) -> Value {
        self.call(login, Method::POST, path, body).await
    }

    /// Reads a path below the repository, as its owner.
    pub async fn get(&self, path: &str) -> Value {
        self.call(OWNER, Method::GET, &format!("{SHOP}{path}"), Value::Null).await
    }

    /// Reads a list that has no pages.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        self.get(path).await.as_array().cloned().unwrap_or_default()
    }

    /// The reviews of the first pull request, and the requests for them.
    pub async fn reviews(&self) -> Vec<Value> {
        let mut all = Vec::new();
        for page in 1.. {
            let items = self.list(&format!("/pulls/1/reviews?page={page}")).await;
            if items.is_empty() {
                break;
            }
            all.extend(items);
        }
        all
    }

    /// Has the repository's events sent to an address.
    pub async fn hook(&self, url: &str) {
        let config = json!({"url": url, "content_type": "json", "secret": SECRET});
        let hook = json!({"type": "gitea", "active": true, "events": ["pull_request", "push", "status"], "config": config});
        self.post(OWNER, &format!("{SHOP}/hooks"), hook).await;
    }

    /// The writer pushes, by force if need be.
    pub fn push(&self, refspec: &str) {
        self.push_as(WRITER, refspec);
    }

    /// Somebody pushes from the writer's clone, by force if need be.
    pub fn push_as(&self, login: &str, refspec: &str) {
        let remote = self.url.replace("://", &format!("://{login}:{PASSWORD}@"));
        self.clone.git(&[
            "push",
            "--quiet",
            "--force",
            &format!("{remote}/acme/shop.git"),
            refspec,
        ]);
    }

    /// The writer commits what the clone has, and pushes it to their branch. Gives the commit.
    pub fn commit(&self, message: &str) -> String {
        let commit = self.clone.commit(message);
        self.push("HEAD:refs/heads/topic/fees");
        commit
    }

    /// The writer opens a pull request from that branch, and gives its page.
    pub async fn open(&self, title: &str) -> String {
        // Gitea registers a first push a moment after the push has ended.
        eventually("the push is known", async || {
            (self.get("").await["empty"] == false).then_some(())
        })
        .await;
        let pull = json!({"base": "main", "head": "topic/fees", "title": title});
        let pull = self.post(WRITER, &format!("{SHOP}/pulls"), pull).await;
        pull["html_url"].as_str().expect("an address").into()
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
        if thread::panicking() {
            eprintln!(
                "Gitea's log:\n{}",
                fs::read_to_string(self.home.path().join("printed")).unwrap_or_default()
            );
        }
    }
}
