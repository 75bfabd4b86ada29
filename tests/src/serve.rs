//! Runs the real `nitless serve`.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::ExitStatus;

use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

use crate::cli::Nitless;
use crate::wait::until;

/// A running server. It is killed when dropped.
pub struct Server {
    process: Child,
    log: NamedTempFile,
    url: String,
}

impl Server {
    /// Starts a server on a free port. All of one user's servers have the same data.
    pub async fn start(user: &Nitless) -> Self {
        Self::start_by(user, &[]).await
    }

    /// Starts a server through the user's [program](Nitless::program), which takes these arguments first.
    pub async fn start_by(user: &Nitless, first: &[&str]) -> Self {
        let log = NamedTempFile::new().expect("a log file");
        let mut command = user.command(&[first, &["serve", "--listen", "127.0.0.1:0"]].concat());
        command.stderr(File::create(&log).expect("a second handle on the log"));
        command.stdout(File::create(user.home().join("printed")).expect("a file for its output"));
        let mut server =
            Self { process: command.spawn().expect("nitless starts"), log, url: String::new() };
        server.url = until("the server listens", || {
            let exit = server.process.try_wait().expect("the server can be waited for");
            assert_eq!(exit, None, "the server has exited");
            let log = server.log();
            Some(log.split_once("listening on ")?.1.split_once('"')?.0.to_owned())
        })
        .await;
        server
    }

    /// The folder that a user's servers keep their data in.
    pub fn data(user: &Nitless) -> PathBuf {
        user.home().join(".local/share/nitless")
    }

    /// The sign-in links that a user's newest server has printed.
    pub fn links(user: &Nitless) -> Vec<String> {
        let printed = fs::read_to_string(user.home().join("printed")).expect("its output is text");
        printed.split_whitespace().filter(|word| word.starts_with("http")).map(Into::into).collect()
    }

    /// The address of a route, such as `/webhook`.
    pub fn url(&self, route: &str) -> String {
        format!("{}{route}", self.url)
    }

    /// The server's log so far.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).expect("the log is text")
    }

    /// Waits until the log contains a phrase.
    pub async fn wait_for_log(&self, phrase: &str) {
        until(&format!("the server logs `{phrase}`"), || self.log().contains(phrase).then_some(()))
            .await;
    }

    /// The server's process id.
    pub fn id(&self) -> u32 {
        self.process.id().expect("the server is running")
    }

    /// Sends the server a signal, such as `TERM` or `KILL`.
    pub async fn signal(&self, name: &str) {
        signal(self.id(), name).await;
    }

    /// Waits for the server to end.
    pub async fn exit(mut self) -> ExitStatus {
        self.process.wait().await.expect("the server can be waited for")
    }
}

/// Sends a signal to a process that a test has started.
pub async fn signal(process: u32, name: &str) {
    let id = process.to_string();
    let sent = Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &id]).status();
    assert!(sent.await.expect("the shell starts").success());
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}
