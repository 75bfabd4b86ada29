//! `nitless review`: one change in, one report out.

mod args;
mod exhibits;
mod local;
mod progress;
mod remote;

use std::path::Path;
use std::time::Instant;

use anyhow::ensure;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use nitless_engine::evidence::Collector;
use nitless_engine::redact::Redactor;
use nitless_engine::rules::Origins;
use nitless_engine::source::Neighbours;
use nitless_engine::{Report, Review, ReviewSettings, Rules};
use nitless_forge::{ForgeError, PullRequest};
use nitless_models::{ConnectError, ModelConfig, Waiting};
use nitless_settings::{Group, Problems};
use uuid::Uuid;

pub(crate) use self::args::Args;
use self::progress::Commentary;
use self::remote::Remote;
use crate::cache::{Cache, FileJournal};
use crate::exit::Exit;
use crate::format::{Format, Reviewed, counted};
use crate::subject::Subject;
use crate::{sources, terminal};

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let job = Job::new(args, env_file)?;
    match job.carry_out().await {
        Ok(exit) => Ok(exit),
        Err(Stop::BadInput(error)) => Err(error),
        Err(Stop::Failed(cause)) => job.fail(&cause),
    }
}

/// Why a review did not start.
enum Stop {
    /// The user has something to put right.
    BadInput(anyhow::Error),
    /// The forge or the model let us down, which is an outcome and gets a report.
    Failed(String),
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::BadInput(error)
    }
}

impl From<ConnectError> for Stop {
    fn from(error: ConnectError) -> Self {
        match error {
            ConnectError::Settings(problems) => Self::BadInput(problems.into()),
            ConnectError::Server(error) => Self::Failed(error.to_string()),
        }
    }
}

impl From<ForgeError> for Stop {
    fn from(error: ForgeError) -> Self {
        Self::Failed(format!("The pull request could not be read: {error}"))
    }
}

/// One run of the command, with its flags and settings checked.
struct Job {
    args: Args,
    settings: ReviewSettings,
    model: ModelConfig,
    cache: Cache,
    remote: Option<Remote>,
    commentary: Commentary,
    started: Instant,
}

impl Job {
    fn new(args: Args, env_file: Option<&Path>) -> anyhow::Result<Self> {
        let started = Instant::now();
        let is_plain = matches!(args.format, Format::Text | Format::Json);
        ensure!(is_plain || !args.estimate, "--estimate prints text or json");
        ensure!(is_plain || !args.explain, "--explain prints text or json");

        let mut sources = sources::gather(env_file)?;
        let mut problems = Problems::default();
        let remote = match &args.pr {
            Some(url) => Remote::from_settings(url, &mut sources, &mut problems).map(Some),
            None => Some(None),
        };
        let settings = ReviewSettings::read(&sources, &mut problems);
        let model = ModelConfig::read(&sources, &mut problems);
        let cache = Cache::from_settings(&sources, &mut problems);
        let ((model, cache), remote) = problems.finish(model.zip(cache).zip(remote))?;

        let commentary = Commentary::start(args.quiet);
        for warning in model.warnings() {
            commentary.say(&format!("warning: {warning}"));
        }
        Ok(Self { args, settings, model, cache, remote, commentary, started })
    }

    async fn carry_out(&self) -> Result<Exit, Stop> {
        let (mut subject, pull) = self.subject().await?;
        let model = self.model.connect(Waiting::InCall).await?;
        let journal = self.cache.journal(&subject.repository);
        let rules = self.rules(&subject, &journal).await;
        self.add_evidence(&mut subject, &rules, pull.as_ref()).await?;

        let salt = if self.args.no_cache { Uuid::new_v4().to_string() } else { String::new() };
        let review = Review {
            settings: &self.settings,
            rules: &rules,
            head: subject.head.as_deref(),
            model: model.as_ref(),
            journal: &journal,
            salt: &salt,
            run: None,
            tokens_used: 0,
            today: TimeZone::UTC.to_datetime(Timestamp::now()).date(),
            progress: &|_| {},
        };
        if self.args.estimate || self.args.explain {
            let format = self.args.format;
            terminal::print(&if self.args.explain {
                format.explanation(&review.explain(subject.change).await)
            } else {
                format.estimate(&review.estimate(subject.change).await)
            })?;
            return Ok(Exit::Passed);
        }

        let files = counted(subject.change.files.len(), "changed file");
        self.commentary.say(&format!("Reviewing {files} with {}", model.profile().name));
        let report = {
            let progress = self.commentary.progress_bar();
            let review = Review { progress: &progress, ..review };
            // Returning, rather than dying, wipes the bar and deletes the temporary git folder.
            tokio::select! {
                biased;
                Ok(()) = tokio::signal::ctrl_c() => return Ok(Exit::Interrupted),
                report = review.run(subject.change) => report,
            }
        };
        let reviewed = Reviewed { report, commit: subject.commit, elapsed: self.started.elapsed() };
        let exit = self.print(&reviewed)?;
        self.cache.prune();

        Ok(match self.remote.as_ref().zip(pull).filter(|_| self.args.post) {
            Some((remote, pull)) => self.post(remote, &pull, &reviewed, &rules, exit).await,
            None => exit,
        })
    }

    async fn subject(&self) -> Result<(Subject, Option<PullRequest>), Stop> {
        let Some(remote) = &self.remote else {
            return Ok((local::subject(&self.args).await?, None));
        };
        let pull = remote.pull_request().await.map_err(|error| match error {
            ForgeError::NotFound(_) | ForgeError::Unauthorized(_) | ForgeError::Forbidden(_) => {
                let why = "cannot open the pull request; check its address and GITHUB_TOKEN";
                Stop::BadInput(anyhow::Error::new(error).context(why))
            }
            _ => error.into(),
        })?;
        Ok((remote.subject(&pull).await?, Some(pull)))
    }

    async fn rules(&self, subject: &Subject, journal: &FileJournal) -> Rules {
        let (kept, neighbourhood) =
            (journal.last_valid(), self.remote.as_ref().map(Remote::neighbourhood));
        let origins = Origins {
            default_branch: subject.default_branch.as_deref(),
            neighbours: neighbourhood.as_ref().map(|it| it as &dyn Neighbours),
        };
        let rules = Rules::load(&self.settings, origins, &subject.change, &kept).await;
        if *rules.last_valid() != kept
            && let Err(error) = journal.keep_last_valid(rules.last_valid())
        {
            self.commentary.say(&format!("warning: {error}"));
        }
        rules
    }

    /// Gives the change what the user has named, and what a pull request's forge has.
    async fn add_evidence(
        &self,
        subject: &mut Subject,
        rules: &Rules,
        pull: Option<&PullRequest>,
    ) -> anyhow::Result<()> {
        let (remote, exhibits) = (self.remote.as_ref().zip(pull), &self.args.evidence);
        if let Some((remote, _)) = remote.filter(|_| rules.wants_labels()) {
            subject.change.known_labels = remote.labels().await;
        }
        let remote = remote.filter(|_| !rules.policy().evidence.is_empty());
        if exhibits.is_empty() && remote.is_none() {
            return Ok(());
        }
        let reads_coverage = self.settings.patch_coverage_enabled || !exhibits.is_empty();
        let mut collector =
            Collector::new(&subject.change, rules, subject.head.as_deref(), reads_coverage).await;
        exhibits.iter().try_for_each(|exhibit| exhibit.hand_to(&mut collector))?;
        if let Some((remote, pull)) = remote {
            remote.gather(pull, rules, &mut collector).await;
        }
        subject.change.evidence = collector.finish();
        Ok(())
    }

    fn print(&self, reviewed: &Reviewed) -> anyhow::Result<Exit> {
        terminal::print(&self.args.format.report(reviewed))?;
        Ok(self.args.fail_on.judge(&reviewed.report))
    }

    /// A review that was to be posted and was not is incomplete.
    async fn post(
        &self,
        remote: &Remote,
        pull: &PullRequest,
        reviewed: &Reviewed,
        rules: &Rules,
        exit: Exit,
    ) -> Exit {
        let posted = tokio::select! {
            posted = remote.post(pull, reviewed, rules) => posted,
            Ok(()) = tokio::signal::ctrl_c() => return Exit::Interrupted,
        };
        match posted {
            Ok(Some(summary)) => self.commentary.say(&format!("Posted: {summary}")),
            Ok(None) => self.commentary.say("Nothing was posted."),
            Err(error) => {
                let message = format!("error: posting the review failed: {error}");
                terminal::tell(&rules.redactor().text(&message));
                return if exit == Exit::Findings { exit } else { Exit::Incomplete };
            }
        }
        exit
    }

    /// Reports a review that could not start.
    fn fail(&self, cause: &str) -> anyhow::Result<Exit> {
        let cause = Redactor::default().text(cause);
        if self.args.estimate || self.args.explain {
            terminal::tell(&format!("error: {cause}"));
            return Ok(Exit::Incomplete);
        }
        let model = self.model.profile().map_or("", |profile| &profile.name);
        let report = Report::failed(model, &cause);
        self.print(&Reviewed { report, commit: None, elapsed: self.started.elapsed() })
    }
}
