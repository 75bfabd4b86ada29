//! The steps that `nitless review` and the tasks share: check the settings, read the change, and run the engine.

pub(crate) mod apply;
mod args;
mod branch;
pub(crate) mod cache;
pub(crate) mod ci;
mod local;
mod progress;
mod remote;
mod rule_files;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::anyhow;
use nitless_core::journal::Key;
use nitless_core::source::Neighbours;
use nitless_core::{Change, Model, Redactor, RepoPath, Source, tokens};
use nitless_engine::{Engine, LastValid, Origins, ReviewSettings, Rules};
use nitless_forge::{ForgeError, PullRequest};
use nitless_models::{ConnectError, ModelConfig, PreviewModel, Waiting};
use nitless_settings::{Group, Problems, Sources};
use uuid::Uuid;

pub(crate) use self::args::{RESULT, Target, WHAT};
pub(crate) use self::branch::BranchMemory;
use self::cache::{Cache, FileJournal};
use self::ci::{RunStatus, Stage};
use self::progress::ProgressOutput;
pub(crate) use self::remote::{Posting, Remote};
use crate::git::Subject;
use crate::output::{Exit, TRY_DOCTOR, counted};
use crate::settings::hints::settings_error;
use crate::settings::sources;
use crate::system::today;

/// Why a review or another model task did not start.
#[derive(Debug, thiserror::Error)]
pub(crate) enum JobError {
    /// The usage, the settings or the input is wrong.
    #[error(transparent)]
    BadInput(#[from] anyhow::Error),
    /// The forge or the model failed, with this run status and error message. The command still prints a report.
    #[error("{1}")]
    Failed(RunStatus, String),
}

impl From<ConnectError> for JobError {
    fn from(error: ConnectError) -> Self {
        match error {
            ConnectError::Settings(problems) => Self::BadInput(problems.into()),
            ConnectError::Server(error) => {
                let cause = format!("{error}\n{TRY_DOCTOR}");
                Self::Failed(RunStatus::Failed(Stage::Model), cause)
            }
        }
    }
}

impl From<ForgeError> for JobError {
    fn from(error: ForgeError) -> Self {
        let status = match error {
            ForgeError::HeadMoved { .. } => RunStatus::Cancelled(Exit::Incomplete),
            _ => RunStatus::Failed(Stage::Read),
        };
        Self::Failed(status, format!("The pull request could not be read: {error}"))
    }
}

/// One run of a review or of another model task, such as `nitless describe`, with its settings checked.
pub(crate) struct Job<'a> {
    target: &'a Target,
    sources: Sources,
    pub(crate) settings: ReviewSettings,
    /// A hash of the review settings, without the limits on calls and tokens, which only decide how much is read.
    settings_hash: Key,
    /// The model's settings, or what is wrong with them.
    model: Result<ModelConfig, Problems>,
    pub(crate) cache: Cache,
    pub(crate) remote: Option<Remote>,
    pub(crate) progress: ProgressOutput,
    pub(crate) started: Instant,
}

/// A review or another model task whose change and review rules have been read. It needs only a model to run.
pub(crate) struct PreparedJob<'a> {
    job: &'a Job<'a>,
    pub(crate) subject: Subject,
    pub(crate) pull: Option<PullRequest>,
    pub(crate) rules: Rules,
    journal: FileJournal,
    salt: String,
}

impl<'a> Job<'a> {
    /// Reads and checks the settings of a review or task. If the job may end without a model call
    /// (`may_lack_model`), wrong model settings are an error only once the model is needed.
    pub(crate) fn new(
        target: &'a Target,
        env_file: Option<&Path>,
        may_lack_model: bool,
    ) -> anyhow::Result<Self> {
        let started = Instant::now();
        // The tokenizer takes as long to load as git takes to read a change, so both go on at once.
        std::thread::spawn(|| tokens::count(""));
        let mut sources = sources::gather(env_file)?;
        let mut problems = Problems::default();
        let remote = match &target.pr {
            Some(url) => {
                let (address, event) = ci::Event::with_address(url)?;
                Remote::from_settings(&address, event, &mut sources, &mut problems).map(Some)
            }
            None => Some(None),
        };
        let settings = ReviewSettings::read(&sources, &mut problems);
        // A limit only decides how much is read, so raising one goes on with the rest.
        let limits = ["REVIEW_MAX_AI_CALLS", "REVIEW_MAX_TOKENS_PER_REVIEW"];
        let shaping = ReviewSettings::SETTINGS.iter().filter(|it| !limits.contains(&it.name));
        let settings_hash = Key::of(shaping.map(|it| sources.get(it.name).map_or("", |it| it.0)));
        let cache = Cache::from_settings(&sources, &mut problems);
        if may_lack_model {
            std::mem::take(&mut problems).check()?;
        }
        let model = ModelConfig::read(&sources, &mut problems);
        let model = match problems.finish(model) {
            Err(problems) if !may_lack_model => return Err(settings_error(&problems, &sources)),
            model => model,
        };
        let (cache, remote) = cache.zip(remote).expect("a setting that is wrong is a problem");

        let progress = ProgressOutput::start(target.quiet);
        for warning in model.iter().flat_map(ModelConfig::warnings) {
            progress.note(&format!("warning: {warning}"));
        }
        Ok(Self {
            target,
            sources,
            settings,
            settings_hash,
            model,
            cache,
            remote,
            progress,
            started,
        })
    }

    /// Reads the change, and the review rules that apply to it.
    pub(crate) async fn prepare(&self) -> Result<PreparedJob<'_>, JobError> {
        let (subject, pull) = self.subject().await?;
        let journal = self.cache.journal(&subject.repository);
        let rules = self.rules(&subject, &journal).await;
        let salt = if self.target.no_cache { Uuid::new_v4().to_string() } else { String::new() };
        Ok(PreparedJob { job: self, subject, pull, rules, journal, salt })
    }

    pub(crate) async fn connect(&self) -> Result<Arc<dyn Model>, JobError> {
        // See GitHub's docs, "Troubleshooting Dependabot on GitHub Actions".
        let hint = "In CI, a run for a fork has no secrets, and a run that Dependabot starts has only the \
                    Dependabot secrets.";
        let error = |problems| anyhow!("{}\n\n{hint}", settings_error(problems, &self.sources));
        Ok(self.model.as_ref().map_err(error)?.connect(Waiting::InCall).await?)
    }

    /// The model's limits and prices for `--estimate` and `--explain`. They are assumed if no model can be used.
    pub(crate) async fn preview_model(&self) -> anyhow::Result<PreviewModel> {
        Ok(PreviewModel::new(&self.sources).await?)
    }

    /// The model's name (empty if unknown) and the redacted `cause`, for the report of a job that failed.
    pub(crate) fn failure(&self, cause: &str) -> (&str, String) {
        let profile = self.model.as_ref().ok().and_then(ModelConfig::profile);
        let model = profile.map_or("", |profile| &profile.name);
        (model, Redactor::default().text(cause).into_owned())
    }

    async fn subject(&self) -> Result<(Subject, Option<PullRequest>), JobError> {
        let Some(remote) = &self.remote else {
            return Ok((local::subject(self.target).await?, None));
        };
        let pull = remote.pull_request().await.map_err(|error| match error {
            ForgeError::NotFound(_) | ForgeError::Unauthorized(_) | ForgeError::Forbidden(_) => {
                let why = "cannot open the pull request; check its address, and GITHUB_TOKEN or GITEA_TOKEN";
                JobError::BadInput(anyhow::Error::new(error).context(why))
            }
            _ => error.into(),
        })?;
        Ok((remote.subject(&pull).await?, Some(pull)))
    }

    /// Reads the review rules from the default branch, and caches its `nitless.yml` if that is valid.
    async fn rules(&self, subject: &Subject, journal: &FileJournal) -> Rules {
        let kept = journal.last_valid();
        let rules = self.rules_in(subject.default_branch.as_deref(), subject, &kept).await;
        if *rules.last_valid() != kept
            && let Err(error) = journal.keep_last_valid(rules.last_valid())
        {
            self.progress.note(&format!("warning: {error}"));
        }
        rules
    }

    /// Reads from `files` the review rules for the change of `subject`. `last_valid` replaces an invalid `nitless.yml`.
    async fn rules_in(
        &self,
        files: Option<&dyn Source>,
        subject: &Subject,
        last_valid: &LastValid,
    ) -> Rules {
        let external_repos = self.remote.as_ref().map(Remote::external_repos);
        let origins = Origins {
            default_branch: files,
            neighbours: external_repos.as_ref().map(|it| it as &dyn Neighbours),
        };
        let mut rules = Rules::load(&self.settings, origins, &subject.change, last_valid).await;
        if let Some(base) = &subject.base {
            rules.add_note(&format!("The base is {base}, the nearest copy of the default branch."));
        }
        rules
    }
}

impl PreparedJob<'_> {
    /// Replaces the default branch's review rules with those that the change itself has. Only a preview may do this: a
    /// change must not choose how it is reviewed. Nothing of these rules is cached.
    pub(crate) async fn preview_rules(&mut self) {
        let head = self.subject.head.as_deref();
        self.rules = self.job.rules_in(head, &self.subject, &LastValid::default()).await;
    }

    /// The changed files that hold review rules for this change, either before or after it.
    pub(crate) async fn edited_rule_files(&self) -> Vec<&RepoPath> {
        rule_files::edited(&self.job.settings, &self.subject).await
    }

    pub(crate) fn engine<'a>(&'a self, model: &'a dyn Model) -> Engine<'a> {
        Engine {
            settings: &self.job.settings,
            rules: &self.rules,
            head: self.subject.head.as_deref(),
            model,
            journal: &self.journal,
            salt: &self.salt,
            run: None,
            tokens_used: 0,
            today: today(),
            progress: &|_| {},
        }
    }

    /// Returns the cache of the local branch's last review, from which this review continues. `None` if this was called
    /// before, or if there is no branch, as for a diff or a pull request.
    pub(crate) fn branch_memory(&mut self, model: &dyn Model) -> Option<BranchMemory> {
        let (branch, change) = (self.subject.branch.take()?, &self.subject.change);
        let conditions = Key::of([
            env!("CARGO_PKG_VERSION"),
            &model.profile().fingerprint,
            &self.job.settings_hash.to_string(),
            &self.rules.fingerprint().to_string(),
            &format!("{:?}", change.evidence),
        ]);
        let mut memory = BranchMemory::new(self.journal.clone(), branch, change, conditions);
        if !self.job.target.no_cache {
            memory.load(change);
        }
        Some(memory)
    }

    /// Runs `work` on the change with a progress bar. `doing` is the verb to print, such as "Reviewing". `None` if the
    /// user presses Ctrl-C.
    pub(crate) async fn run_with_progress<T>(
        &mut self,
        model: &dyn Model,
        doing: &str,
        work: impl AsyncFnOnce(Engine<'_>, Change) -> T,
    ) -> Option<T> {
        let change = std::mem::take(&mut self.subject.change);
        let progress = self.job.progress;
        let files = counted(change.files.len(), "changed file");
        let base =
            self.subject.base.as_ref().map(|it| format!(", against {it}")).unwrap_or_default();
        progress.note(&format!("{doing} {files} with {}{base}", model.profile().name));
        let bar = progress.progress_bar();
        // Ctrl-C is caught so that the bar is cleared and the temporary git folder is deleted.
        let result = tokio::select! {
            biased;
            Ok(()) = tokio::signal::ctrl_c() => return None,
            result = work(Engine { progress: &bar, ..self.engine(model) }, change) => result,
        };
        self.job.cache.prune();
        Some(result)
    }
}
