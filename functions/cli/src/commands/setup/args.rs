//! The flags of `nitless setup`, and the settings that they stand for.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::builder::PossibleValuesParser;
use nitless_models::{ModelConfig, PROVIDERS};
use nitless_settings::{BaseUrl, Problems, Sources, Value};

use crate::deployment::{Changes, Deployment, DeploymentArgs};
use crate::settings::sources;

/// GitHub's limit on the name of an App.
const MAX_NAME_CHARS: usize = 34;

/// The values of `REVIEW_APPROVE`, the setting that says whose pull requests the bot may approve.
pub(super) const APPROVALS: [&str; 3] = ["never", "writers", "always"];

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(super) deployment: DeploymentArgs,

    /// The public address of `nitless serve`, or a domain of your own for the stack
    #[arg(long, value_parser = BaseUrl::parse)]
    pub(super) url: Option<BaseUrl>,

    /// Ask nothing and open no browser, as when there is no terminal
    #[arg(long)]
    pub(super) no_input: bool,

    /// Store any other setting
    #[arg(long, value_name = "NAME=value")]
    set: Vec<String>,

    /// The model's provider
    #[arg(long, help_heading = "Model", value_parser = PossibleValuesParser::new(PROVIDERS))]
    provider: Option<String>,

    /// The base URL of the model's API, if that is not the provider's usual one
    #[arg(long, help_heading = "Model", value_name = "URL")]
    base_url: Option<String>,

    /// The model's name
    #[arg(long, help_heading = "Model", value_name = "NAME")]
    model: Option<String>,

    /// A file that holds the provider's key, or - for standard input
    #[arg(long, help_heading = "Model", value_name = "FILE")]
    key_file: Option<PathBuf>,

    /// The organisation that owns the App and its repositories [default: whoever is signed in]
    #[arg(long, help_heading = "App", value_name = "NAME")]
    pub(super) org: Option<String>,

    /// The App's name, which it posts under; GitHub's page lets you change it
    #[arg(long, help_heading = "App")]
    name: Option<String>,

    /// Whose pull requests Nitless approves if it finds no problem [default: never]
    #[arg(long, help_heading = "App", value_name = "WHOSE", value_parser = APPROVALS)]
    approve: Option<String>,

    /// Let the App resolve the threads of fixed findings. This needs the permission Contents write, which also
    /// allows it to push, and makes its reviews count toward branch rules
    #[arg(long, help_heading = "App", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(super) resolve_threads: Option<bool>,

    /// Switch the dashboard on, with sign-in through GitHub, or off
    #[arg(long, help_heading = "App", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(super) dashboard: Option<bool>,

    /// The API of an Enterprise Server, such as `https://HOST/api/v3`
    #[arg(long, help_heading = "App", value_name = "URL")]
    github_api_url: Option<String>,

    /// Create a new App, and replace the stored one
    #[arg(long, help_heading = "App")]
    pub(super) new_app: bool,

    /// The port on 127.0.0.1 that the browser connects to, for `ssh -L` [default: a free one]
    #[arg(long, help_heading = "App", default_value_t = 0, hide_default_value = true)]
    pub(super) port: u16,

    /// Finish an interrupted setup, with the `code` from the URL that GitHub sent the browser to
    #[arg(long, help_heading = "App")]
    pub(super) code: Option<String>,
}

impl Args {
    /// The changes to settings that the flags of `nitless setup` ask for.
    pub(super) fn changes(&self, deployment: &Deployment) -> anyhow::Result<Changes> {
        let mut changes = Changes::default();
        if self.provider.is_some() || self.base_url.is_some() {
            let [provider, url] = [&self.provider, &self.base_url].map(Option::as_deref);
            set_model_server(&mut changes, deployment, provider, url);
        }
        for (name, value) in [
            ("AI_MODEL", &self.model),
            ("AI_API_KEY", &self.key()?),
            ("REVIEW_APPROVE", &self.approve),
            ("GITHUB_API_URL", &self.github_api_url),
        ] {
            if let Some(value) = value {
                changes.set(name, value);
            }
        }
        self.set.iter().try_for_each(|argument| changes.assign(argument))?;
        Ok(changes)
    }

    fn key(&self) -> anyhow::Result<Option<String>> {
        let Some(path) = &self.key_file else { return Ok(None) };
        let read = || match path.to_str() {
            Some("-") => sources::read_text(io::stdin()),
            _ => sources::read_text(File::open(path)?),
        };
        // The path is not repeated, since it may be the key itself.
        let key = read().context("cannot read the file that --key-file names")?;
        ensure!(!key.trim().is_empty(), "the file that --key-file names is empty");
        Ok(Some(key))
    }

    /// The App's name. The default has a suffix, because GitHub refuses a name that another App or an account has.
    pub(super) fn app_name(&self) -> String {
        let own = self.org.clone().unwrap_or_else(|| format!("{:04x}", fastrand::u16(..)));
        let usual = || format!("nitless-{own}").chars().take(MAX_NAME_CHARS).collect();
        self.name.clone().unwrap_or_else(usual)
    }
}

/// Sets `AI_PROVIDER` and `AI_BASE_URL` in `changes`; `None` unsets one. If the model's server changes as a result,
/// this also unsets the former server's stored API key, model name and options.
pub(super) fn set_model_server(
    changes: &mut Changes,
    deployment: &Deployment,
    provider: Option<&str>,
    url: Option<&str>,
) {
    let root = |sources: Sources| {
        ModelConfig::read(&sources, &mut Problems::default()).map(|model| model.root().clone())
    };
    changes.set("AI_PROVIDER", provider.unwrap_or_default());
    changes.set("AI_BASE_URL", url.unwrap_or_default());
    let former = root(deployment.sources());
    if former.is_some() && former != root(deployment.sources_after(changes)) {
        for name in ["AI_API_KEY", "AI_MODEL", "AI_PROTOCOL", "AI_BILL_TO"] {
            if deployment.is_stored(name) && !changes.contains(name) {
                changes.unset(name);
            }
        }
    }
}
