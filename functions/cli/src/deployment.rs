//! Where a service keeps its settings: in SSM for a stack, and in a file for `nitless serve`.

pub(crate) mod branch_rules;
mod changes;
mod keys;
mod local;
mod stack;
pub(crate) mod webhook;

use std::fmt;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use nitless_aws::Stack;
use nitless_forge::ForgeKind;
use nitless_service::{ByRepository, WorkerSettings};
use nitless_settings::{Origin, Problems, Sources};

pub(crate) use self::changes::Changes;
use self::keys::KeyRoutes;
use self::local::LocalSettings;
use self::stack::StackSettings;
use crate::output::terminal;
use crate::settings::check::{Purpose, SettingsCheck};

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct DeploymentArgs {
    /// Use this AWS stack's settings, and not this machine's
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) stack: Option<String>,
}

/// A problem with a deployment, and how to fix it.
pub(crate) struct Advice {
    pub(crate) cause: String,
    pub(crate) fix: String,
}

/// The settings of an AWS stack or of this machine, as they were when they were last read or written.
pub(crate) enum Deployment {
    Stack(Box<StackSettings>),
    Local(LocalSettings),
}

impl Deployment {
    /// Reads a deployment's settings. Fails if the env file does not exist.
    pub(crate) async fn open(
        args: &DeploymentArgs,
        env_file: Option<&Path>,
    ) -> anyhow::Result<Self> {
        if let Some(path) = env_file {
            path.metadata()
                .with_context(|| format!("cannot read settings from {}", path.display()))?;
        }
        Self::open_or_new(args, env_file).await
    }

    /// Reads a deployment's settings. An env file that does not exist yet counts as empty.
    pub(crate) async fn open_or_new(
        args: &DeploymentArgs,
        env_file: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let Some(name) = &args.stack else { return LocalSettings::read(env_file).map(Self::Local) };
        ensure!(
            env_file.is_none(),
            "--env-file cannot be used with --stack; to copy a file's settings to the stack, run `nitless config set --stack {name} --from FILE`"
        );
        Ok(Self::Stack(Box::new(StackSettings::read(Stack::find(name).await?).await?)))
    }

    pub(crate) fn stack(&self) -> Option<&Stack> {
        match self {
            Self::Stack(settings) => Some(&settings.stack),
            Self::Local(_) => None,
        }
    }

    pub(crate) fn sources(&self) -> Sources {
        self.sources_after(&Changes::default())
    }

    /// The settings as they would be after `changes`.
    pub(crate) fn sources_after(&self, changes: &Changes) -> Sources {
        match self {
            Self::Stack(settings) => settings.sources_after(changes),
            Self::Local(local) => local.sources_after(changes),
        }
    }

    /// Whether a setting is stored in the env file or the AWS stack that `nitless config set` edits.
    pub(crate) fn is_stored(&self, name: &str) -> bool {
        match self {
            Self::Stack(settings) => settings.is_stored(name),
            Self::Local(local) => local.is_stored(name),
        }
    }

    /// The source of a setting's value, if that is not where `nitless config set` writes. `None` if it is, or if the
    /// setting is unset.
    pub(crate) fn other_origin(&self, name: &str) -> Option<Origin> {
        let Self::Local(local) = self else { return None };
        Some(self.sources().get(name)?.1.clone()).filter(|origin| *origin != local.origin())
    }

    /// Fails unless the forge is GitHub, for a command that needs a GitHub App.
    pub(crate) fn require_github(&self, command: &str) -> anyhow::Result<()> {
        match ForgeKind::from_settings(&self.sources()) {
            ForgeKind::GitHub => Ok(()),
            ForgeKind::Gitea => bail!(
                "`nitless {command}` is only for GitHub, but GITEA_URL is set; for Gitea, see docs/gitea.md"
            ),
        }
    }

    /// Which settings this deployment must have: an AWS stack needs all that the service requires, while local settings
    /// may be only for terminal commands.
    pub(crate) fn purpose(&self) -> Purpose {
        if self.stack().is_some() { Purpose::Service } else { Purpose::Any }
    }

    /// The problems with how the settings are stored, such as a secret that every user can read.
    pub(crate) fn storage_problems(&self) -> Vec<Advice> {
        match self {
            Self::Stack(settings) => settings.storage_problems(),
            Self::Local(local) => local.storage_problems(),
        }
    }

    /// A problem if a model is on Bedrock and the stack was deployed without permission to call it.
    pub(crate) fn missing_bedrock_permission(
        &self,
        settings: Option<&ByRepository<WorkerSettings>>,
    ) -> Option<Advice> {
        let is_needed = settings?.iter().any(|(_, own)| own.model().needs_aws());
        (is_needed && !self.stack()?.parts.bedrock).then(|| Advice {
            cause: "the review function has no permission to call Bedrock".into(),
            fix: "deploy again with Bedrock=true, in make's PARAMETERS or SAM's --parameter-overrides".into(),
        })
    }

    /// Formats `nitless ARGUMENTS` in backticks for a message, with the flag that selects this deployment.
    pub(crate) fn command(&self, arguments: &str) -> String {
        let flag = match self {
            Self::Stack(settings) => settings.flag(),
            Self::Local(local) => local.flag(),
        };
        format!("`nitless {arguments}{flag}`")
    }

    /// Fails if the changes of settings cause a new problem, or set a wrong value. An existing problem of another
    /// setting may stay, so that settings can be fixed one at a time.
    pub(crate) fn check(&self, changes: &Changes) -> anyhow::Result<()> {
        let mut problems = Problems::default();
        if let Self::Stack(_) = self {
            stack::check(changes, &mut problems);
        }
        let (before, after) = (self.sources(), self.sources_after(changes));
        KeyRoutes::of(&after).check(&KeyRoutes::of(&before), &after, changes, &mut problems);
        let [before, after] = [before, after].map(|it| SettingsCheck::of(&it, self.purpose()));
        for (name, why) in after.problems.iter() {
            if changes.value(name).is_some() || !before.problems.iter().any(|it| it == (name, why))
            {
                problems.add(name, why);
            }
        }
        problems.check().context("nothing was changed")?;
        let new = after.warnings.iter().filter(|warning| !before.warnings.contains(warning));
        new.for_each(|warning| terminal::warn(warning));
        Ok(())
    }

    /// Writes changes of settings without checking them.
    pub(crate) async fn store(&mut self, changes: &Changes) -> anyhow::Result<()> {
        let has_new_server = KeyRoutes::of(&self.sources_after(changes))
            .have_new_address(&KeyRoutes::of(&self.sources()));
        match self {
            Self::Stack(settings) => (settings.store(changes, has_new_server).await).context(
                "only some of the changes may have been stored; run the same command again",
            ),
            Self::Local(local) => local.store(changes),
        }
    }
}

impl fmt::Display for Deployment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stack(it) => write!(f, "the stack {} in {}", it.stack.name, it.stack.region),
            Self::Local(local) => local.fmt(f),
        }
    }
}
