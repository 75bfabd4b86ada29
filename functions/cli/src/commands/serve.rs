//! `nitless serve`: the stack's handlers in one process, over one SQLite file.

pub(crate) mod data;
mod http;
mod loops;
mod service;
mod signals;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use nitless_bot::Platform;
use nitless_telemetry::logs;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use self::data::DataFolder;
use self::service::{CheckedSettings, RawSettings};
use self::signals::Signals;
use crate::output::Exit;

/// How long the queue messages in progress may take after a request to stop. Kubernetes waits 30 seconds.
const GRACE: Duration = Duration::from_secs(25);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The address for webhooks and the dashboard; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: String,

    /// The folder for the database [default: nitless in the user's data folder]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    logs::start(io::stderr);
    let raw = RawSettings::read(env_file)?;
    let settings = CheckedSettings::check(&raw)
        .context("cannot start; run `nitless setup` to store the settings that the server needs")?;
    let folder = Arc::new(DataFolder::open(args.data).await?);
    let database = Arc::new(folder.database.clone());
    let platform = Platform {
        alone_since: Some(Timestamp::now()),
        ..Platform::new(database.clone(), database)
    };
    let listener = TcpListener::bind(&args.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", args.listen))?;
    let address = listener.local_addr()?;
    let (latest, service) = watch::channel(Arc::new(settings.build(&platform, address).await?));

    let mut signals = Signals::listen().context("cannot listen for signals")?;
    info!("listening on http://{address}");

    let shutdown = CancellationToken::new();
    let mut tasks = loops::spawn(&folder.database, &service, &shutdown);
    tasks.spawn(http::serve(listener, service.clone(), Arc::clone(&folder), shutdown.clone()));

    tokio::select! {
        () = signals.next() => {}
        () = service::reload_on_change(raw, &platform, address, &latest) => {}
    }
    shutdown.cancel();
    info!("stopping after the current work is done; a second signal stops at once");
    let finished = tokio::select! {
        () = async { while tasks.join_next().await.is_some() {} } => true,
        () = tokio::time::sleep(GRACE) => false,
        () = signals.next() => false,
    };
    if !finished {
        tasks.shutdown().await;
        warn!("stopped with unfinished work, which continues at the next start");
    }
    let last = Arc::clone(&service.borrow());
    last.control.general().platform.metrics.flush().await;
    Ok(Exit::Passed)
}
