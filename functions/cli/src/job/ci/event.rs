//! The event that started a CI job, and how the forge's API compares with it.
//!
//! A job's result goes on the commit of its event. Just after the event, the API can still show the pull
//! request as it was before, and the job would then pass on an earlier review or an outdated skip.

use std::time::Duration;
use std::{env, fs};

use anyhow::Context;
use nitless_forge::{ForgeError, PullRequest, Sha};
use serde::Deserialize;
use tokio::time::sleep;

/// The seconds to wait before each retry, while the forge still shows the pull request as it was before the CI event.
const RETRY_SECONDS: [u64; 4] = [1, 2, 4, 8];

/// The event that started a CI job on GitHub or Gitea, with only the fields that we use.
#[derive(Default, Deserialize)]
pub(crate) struct Event {
    action: Option<String>,
    /// If a push to the pull request started the CI job, the head commit before that push.
    before: Option<String>,
    /// The label that this CI event added to the pull request or removed from it.
    label: Option<Label>,
    pull_request: Option<Pull>,
    issue: Option<Box<Event>>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

/// The pull request in a CI event's JSON. In an issue event, such as a comment, it has only the URL.
#[derive(Deserialize)]
struct Pull {
    html_url: Option<String>,
    title: Option<String>,
    head: Option<Head>,
    base: Option<Base>,
}

#[derive(Deserialize)]
struct Head {
    sha: Sha,
}

#[derive(Deserialize)]
struct Base {
    r#ref: String,
}

impl Event {
    /// Returns the pull request's URL and the CI job's event. If `given` is empty, the URL is the event's, and it fails
    /// if the event has none. Otherwise the URL is `given`, and the event is empty if none can be read.
    pub(crate) fn with_address(given: &str) -> anyhow::Result<(String, Self)> {
        if !given.is_empty() {
            return Ok((given.to_owned(), Self::read().unwrap_or_default()));
        }
        let event = Self::read()?;
        let pull =
            event.pull_request.as_ref().or_else(|| event.issue.as_ref()?.pull_request.as_ref());
        let address = pull.and_then(|pull| pull.html_url.clone()).context(
            "this CI job was not started by a pull request; give the pull request's URL to --pr",
        )?;
        Ok((address, event))
    }

    fn read() -> anyhow::Result<Self> {
        let path = env::var_os("GITHUB_EVENT_PATH")
            .context("--pr needs a URL, except in a CI job that sets GITHUB_EVENT_PATH")?;
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().context("cannot read the event in GITHUB_EVENT_PATH")
    }

    /// Reads a pull request, and retries a few times while the forge's API does not show what this CI event changed.
    /// Fails unless it then has the event's head and base. If the event is about something else, the first read is
    /// returned.
    pub(crate) async fn read_pull<F>(&self, read: impl Fn() -> F) -> Result<PullRequest, ForgeError>
    where
        F: Future<Output = Result<PullRequest, ForgeError>>,
    {
        let mut pull = read().await?;
        let Some(Pull { html_url: Some(url), head: Some(head), base: Some(base), .. }) =
            &self.pull_request
        else {
            return Ok(pull);
        };
        if pull.url.as_str() != url {
            return Ok(pull);
        }
        for seconds in RETRY_SECONDS {
            if !self.is_missing_from(&pull, &head.sha, &base.r#ref) {
                break;
            }
            sleep(Duration::from_secs(seconds)).await;
            pull = read().await?;
        }
        if pull.head == head.sha && pull.base_ref == base.r#ref {
            Ok(pull)
        } else if self.is_before_push(&pull, &head.sha) {
            Err(ForgeError::Unavailable(format!(
                "the pull request does not have this job's commit {} as its head yet; run the job again",
                head.sha.short()
            )))
        } else {
            Err(ForgeError::HeadMoved { now: pull.head })
        }
    }

    /// Whether `pull`, as read from the forge, does not yet show what this CI event changed. `head` and `base` are the
    /// head commit and the base branch that the event reports.
    fn is_missing_from(&self, pull: &PullRequest, head: &Sha, base: &str) -> bool {
        let has = |label: &Label| pull.labels.contains(&label.name);
        let title = self.pull_request.as_ref().and_then(|it| it.title.as_ref());
        match self.action.as_deref() {
            Some("edited") => pull.base_ref != base || title.is_some_and(|it| *it != pull.title),
            Some("ready_for_review") => pull.draft,
            Some("labeled") => !self.label.iter().all(has),
            Some("unlabeled") => self.label.iter().any(has),
            _ => self.is_before_push(pull, head),
        }
    }

    fn is_before_push(&self, pull: &PullRequest, head: &Sha) -> bool {
        pull.head != *head && self.before.as_deref() == Some(pull.head.as_str())
    }
}
