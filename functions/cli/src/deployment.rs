//! Where a service keeps its settings: in SSM for a stack, and in a file for `nitless serve`.

mod changes;
mod local;
mod stack;

use std::fmt;
use std::path::Path;

use anyhow::{Context, ensure};
use nitless_aws::Stack;
use nitless_models::destination_of;
use nitless_settings::{Problems, Sources};

pub(crate) use self::changes::Changes;
use self::local::Local;
use self::stack::Deployed;
use crate::config::catalog;
use crate::config::check::{Checked, Purpose};
use crate::{sources, terminal};

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct Place {
    /// Work on this AWS stack, and not on this machine's settings
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) stack: Option<String>,
}

/// Something that is wrong, and what to do about it.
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
    /// Reads settings that exist.
    pub(crate) async fn open(place: &Place, env_file: Option<&Path>) -> anyhow::Result<Self> {
        env_file.map(sources::read).transpose()?;
        Self::open_or_begin(place, env_file).await
    }

    /// The same, where the env file may be still to be written.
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

    /// The settings in force.
    pub(crate) fn sources(&self) -> Sources {
        self.after(&Changes::default())
    }

    /// The settings that some changes would lead to.
    pub(crate) fn after(&self, changes: &Changes) -> Sources {
        match self {
            Self::Stack(deployed) => deployed.after(changes),
            Self::Local(local) => local.after(changes),
        }
    }

    /// Whether a name is stored in the place that changes go to.
    pub(crate) fn holds(&self, name: &str) -> bool {
        match self {
            Self::Stack(deployed) => deployed.holds(name),
            Self::Local(local) => local.holds(name),
        }
    }

    /// What its settings are for. Those on this machine may serve the command line alone.
    pub(crate) fn purpose(&self) -> Purpose {
        if self.stack().is_some() { Purpose::Service } else { Purpose::Any }
    }

    /// What is wrong with the way that its settings are kept, whatever their values.
    pub(crate) fn hazards(&self) -> Vec<Fault> {
        match self {
            Self::Stack(deployed) => deployed.hazards(),
            Self::Local(local) => local.hazards(),
        }
    }

    /// A command line that works on this deployment, in backticks.
    pub(crate) fn command(&self, arguments: &str) -> String {
        let flag = match self {
            Self::Stack(deployed) => deployed.flag(),
            Self::Local(local) => local.flag(),
        };
        format!("`nitless {arguments}{flag}`")
    }

    /// Refuses changes that make anything wrong. What was wrong before may stay so, or it could not be
    /// mended a step at a time.
    pub(crate) fn check(&self, changes: &Changes) -> anyhow::Result<()> {
        let [before, after] =
            [self.sources(), self.after(changes)].map(|it| Checked::of(&it, self.purpose()));
        let mut problems = Problems::default();
        if let Self::Stack(_) = self {
            stack::check(changes, &mut problems);
        }
        for key in self.redirected_keys(changes).into_iter().filter(|key| !changes.names(key)) {
            let why = "was stored for another server; give the new one's too, or an empty value";
            problems.add(key, why);
        }
        for (name, why) in after.problems.iter() {
            if changes.value(name).is_some() || !before.problems.iter().any(|it| it == (name, why)) {
                problems.add(name, why);
            }
        }
        problems.check().context("nothing was changed")?;
        let new = after.warnings.iter().filter(|warning| !before.warnings.contains(warning));
        new.for_each(|warning| terminal::warn(warning));
        Ok(())
    }

    /// The stored keys that would be sent somewhere else after some changes.
    pub(crate) fn redirected_keys(&self, changes: &Changes) -> Vec<&'static str> {
        let (before, after) = (self.sources(), self.after(changes));
        let is_moved = |name: &String| {
            before.get(name).map(|(value, _)| value) != after.get(name).map(|(value, _)| value)
        };
        // A key that was stored before any server was named has been nobody's.
        let is_redirected = |key: &&str| {
            let places = destination_of(key);
            places.iter().any(is_moved) && places.iter().any(|name| before.get(name).is_some())
        };
        let stored = catalog::settings().map(|setting| setting.name).filter(|it| self.holds(it));
        stored.filter(is_redirected).collect()
    }

    /// Writes changes, unchecked.
    pub(crate) async fn store(&mut self, changes: &Changes) -> anyhow::Result<()> {
        let redirected = self.redirected_keys(changes);
        match self {
            Self::Stack(deployed) => deployed.store(changes, &redirected).await,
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
