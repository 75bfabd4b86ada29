//! Where a service keeps its settings: in SSM for a stack, and in a file for `nitless serve`.

pub(crate) mod branch_rules;
mod changes;
mod keys;
mod local;
mod stack;
pub(crate) mod webhook;

use std::fmt;
use std::path::Path;

use anyhow::{Context, ensure};
use nitless_aws::Stack;
use nitless_forge::gitea::Gitea;
use nitless_service::{ByRepository, Plan};
use nitless_settings::{Origin, Problems, Sources};

pub(crate) use self::changes::Changes;
use self::keys::Routes;
use self::local::Local;
use self::stack::Deployed;
use crate::output::terminal;
use crate::settings::check::{Checked, Purpose};

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct Place {
    /// Work on this AWS stack, and not on this machine's settings
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) stack: Option<String>,
}

/// A problem with a deployment, and how to fix it.
pub(crate) struct Fault {
    pub(crate) cause: String,
    pub(crate) fix: String,
}

/// A service's settings, as they were when they were last read or written.
pub(crate) enum Deployment {
    Stack(Box<Deployed>),
    Local(Local),
}

impl Deployment {
    /// Reads a deployment's settings. Fails if the env file does not exist.
    pub(crate) async fn open(place: &Place, env_file: Option<&Path>) -> anyhow::Result<Self> {
        if let Some(path) = env_file {
            path.metadata()
                .with_context(|| format!("cannot read settings from {}", path.display()))?;
        }
        Self::open_or_begin(place, env_file).await
    }

    /// Reads a deployment's settings. An env file that does not exist yet counts as empty.
    pub(crate) async fn open_or_begin(
        place: &Place,
        env_file: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let Some(name) = &place.stack else { return Local::read(env_file).map(Self::Local) };
        ensure!(
            env_file.is_none(),
            "a stack reads no env file; `nitless config set --stack {name} --from FILE` copies one"
        );
        Ok(Self::Stack(Box::new(Deployed::read(Stack::find(name).await?).await?)))
    }

    pub(crate) fn stack(&self) -> Option<&Stack> {
        match self {
            Self::Stack(deployed) => Some(&deployed.stack),
            Self::Local(_) => None,
        }
    }

    /// The current settings.
    pub(crate) fn sources(&self) -> Sources {
        self.after(&Changes::default())
    }

    /// The settings as they would be after `changes`.
    pub(crate) fn after(&self, changes: &Changes) -> Sources {
        match self {
            Self::Stack(deployed) => deployed.after(changes),
            Self::Local(local) => local.after(changes),
        }
    }

    /// Whether a setting is stored in the file or the stack that changes are written to.
    pub(crate) fn holds(&self, name: &str) -> bool {
        match self {
            Self::Stack(deployed) => deployed.holds(name),
            Self::Local(local) => local.holds(name),
        }
    }

    /// A setting's origin, unless that is the file or the stack that changes are written to.
    pub(crate) fn foreign(&self, name: &str) -> Option<Origin> {
        let Self::Local(local) = self else { return None };
        Some(self.sources().get(name)?.1.clone()).filter(|origin| *origin != local.origin())
    }

    /// Fails unless the forge is GitHub, for a command that needs a GitHub App.
    pub(crate) fn require_github(&self, command: &str) -> anyhow::Result<()> {
        ensure!(
            !Gitea::is_chosen(&self.sources()),
            "`nitless {command}` works with a GitHub App, and GITEA_URL is set; see docs/gitea.md"
        );
        Ok(())
    }

    /// What the settings must be enough for. Local settings may be for the command line alone.
    pub(crate) fn purpose(&self) -> Purpose {
        if self.stack().is_some() { Purpose::Service } else { Purpose::Any }
    }

    /// The problems with how the settings are stored, such as a secret that every user can read.
    pub(crate) fn hazards(&self) -> Vec<Fault> {
        match self {
            Self::Stack(deployed) => deployed.hazards(),
            Self::Local(local) => local.hazards(),
        }
    }

    /// A problem if a model is on Bedrock and the stack was deployed without permission to call it.
    pub(crate) fn bedrock_fault(&self, plans: Option<&ByRepository<Plan>>) -> Option<Fault> {
        let is_needed = plans?.iter().any(|(_, plan)| plan.model().needs_aws());
        (is_needed && !self.stack()?.parts.bedrock).then(|| Fault {
            cause: "the review function may not call Bedrock".into(),
            fix: "deploy again with Bedrock=true, in make's PARAMETERS or SAM's --parameter-overrides".into(),
        })
    }

    /// A command line that works on this deployment, in backticks.
    pub(crate) fn command(&self, arguments: &str) -> String {
        let flag = match self {
            Self::Stack(deployed) => deployed.flag(),
            Self::Local(local) => local.flag(),
        };
        format!("`nitless {arguments}{flag}`")
    }

    /// Fails if the changes cause a new problem. An existing problem may stay, so that settings can be fixed one at a
    /// time.
    pub(crate) fn check(&self, changes: &Changes) -> anyhow::Result<()> {
        let mut problems = Problems::default();
        if let Self::Stack(_) = self {
            stack::check(changes, &mut problems);
        }
        let (before, after) = (self.sources(), self.after(changes));
        Routes::of(&after).check(&Routes::of(&before), &after, changes, &mut problems);
        let [before, after] = [before, after].map(|it| Checked::of(&it, self.purpose()));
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

    /// Writes changes without checking them.
    pub(crate) async fn store(&mut self, changes: &Changes) -> anyhow::Result<()> {
        let moves = Routes::of(&self.after(changes)).have_new_address(&Routes::of(&self.sources()));
        match self {
            Self::Stack(deployed) => (deployed.store(changes, moves).await)
                .context("some of the changes may have been made, so make them all again"),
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
