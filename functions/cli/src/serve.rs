//! `nitless serve`: the stack's handlers in one process, over one SQLite file.

mod data;
mod http;
mod loops;
mod shutdown;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use nitless_bot::{Clock, Control, TriggerSettings, VerdictSettings, Worker};
use nitless_engine::ReviewSettings;
use nitless_engine::redact::Redactor;
use nitless_events::{Ingress, WebhookSettings};
use nitless_forge::github::App;
use nitless_models::ModelConfig;
use nitless_settings::{Group, Problems};
use tokio::net::TcpListener;
use tracing::{info, warn};

use self::data::DataFolder;
use self::shutdown::{Signals, Stop};
use crate::exit::Exit;
use crate::{sources, terminal};

/// How long the messages in hand may take once a stop is asked for. Kubernetes waits 30 seconds.
const GRACE: Duration = Duration::from_secs(25);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The address to take webhooks on; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: String,

    /// The folder for the database [default: nitless in the user's data folder]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let log = tracing_subscriber::fmt().with_writer(io::stderr);
    log.with_ansi(io::stderr().is_terminal()).log_internal_errors(false).init();

    let sources = &sources::gather(env_file)?;
    let mut problems = Problems::default();
    let secret = WebhookSettings::required_secret(sources, &mut problems);
    let app = App::from_settings(sources, &mut problems);
    let model = ModelConfig::read(sources, &mut problems);
    let triggers = TriggerSettings::read(sources, &mut problems);
    let verdicts = VerdictSettings::read(sources, &mut problems);
    let settings = ReviewSettings::read(sources, &mut problems);
    let ((secret, app), model) = problems.finish(secret.zip(app).zip(model))?;
    for warning in model.warnings() {
        warn!("{warning}");
    }

    let folder = DataFolder::open(args.data).await?;
    let database = Arc::new(folder.database.clone());
    let worker = Worker {
        settings,
        github: app.github().clone(),
        model: model.connect().await?,
        store: database.clone(),
        queue: database.clone(),
        redactor: Redactor::default(),
        clock: Clock::default(),
    };
    let control = Control {
        triggers,
        verdicts,
        app,
        store: database.clone(),
        queue: database.clone(),
        redactor: Redactor::default(),
        clock: Clock::default(),
    };
    let routes = http::routes(Ingress::new(secret, database.clone()), database);

    let mut signals = Signals::listen().context("cannot listen for signals")?;
    let listener = TcpListener::bind(&args.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", args.listen))?;
    terminal::tell(&format!("listening on http://{}", listener.local_addr()?));

    let stop = Stop::default();
    let mut tasks = loops::spawn(&folder.database, control, worker, &stop);
    tasks.spawn(http::serve(listener, routes, stop.clone()));

    signals.next().await;
    stop.request();
    info!("stopping once the messages in hand are done; a second signal stops at once");
    let finished = tokio::select! {
        () = async { while tasks.join_next().await.is_some() {} } => true,
        () = tokio::time::sleep(GRACE) => false,
        () = signals.next() => false,
    };
    if !finished {
        tasks.shutdown().await;
        warn!("stopped in the middle of a message, which the next start takes up again");
    }
    Ok(Exit::Passed)
}
