//! What the pages of a draft review share: loading the draft, and the warning about Markdown that is not rendered.

use std::collections::BTreeSet;

use nitless_bot::dashboard::{Draft, DraftStatus, Edits, Refusal};
use nitless_bot::history::Id;
use nitless_bot::render::disabled_syntax;
use nitless_forge::InstalledRepo;

use super::pull;
use super::review::ReviewPath;
use crate::display;
use crate::error::{PageError, Result};
use crate::viewer::Viewer;

/// A draft review that a person with write access has opened.
pub(super) struct OpenDraft<'a> {
    pub(super) viewer: &'a Viewer,
    pub(super) repo: &'a InstalledRepo,
    pub(super) draft: Draft<'a>,
}

impl<'a> OpenDraft<'a> {
    /// Loads the draft that an address names. Fails unless the viewer can push to `repo`.
    pub(super) async fn at(
        viewer: &'a Viewer,
        repo: &'a InstalledRepo,
        path: &ReviewPath,
    ) -> Result<Self> {
        Self::load(viewer, repo, path.id()?).await
    }

    /// Loads the draft `id`. Fails unless the viewer can push to `repo`.
    pub(super) async fn load(viewer: &'a Viewer, repo: &'a InstalledRepo, id: Id) -> Result<Self> {
        viewer.require_write_access(repo)?;
        let draft = viewer.actions(repo, id.number).draft(id).await;
        let draft = draft.map_err(|it| PageError::refused(it, pull::path(repo, id.number)))?;
        Ok(Self { viewer, repo, draft })
    }

    /// The draft that has replaced this one, if it waits for a decision.
    pub(super) async fn successor(&self) -> Result<Option<Self>> {
        if self.draft.status != DraftStatus::Replaced {
            return Ok(None);
        }
        let status = self.viewer.actions(self.repo, self.number()).pull_status().await?;
        let Some(id) = status.waiting_draft else { return Ok(None) };
        Self::load(self.viewer, self.repo, id).await.map(Some)
    }

    pub(super) fn number(&self) -> u64 {
        self.draft.id().number
    }

    /// Whether somebody has chosen to publish or discard the draft.
    pub(super) fn is_decided(&self) -> bool {
        matches!(self.draft.status, DraftStatus::Published | DraftStatus::Discarded)
    }

    /// The path of the review's page. The draft's other pages are below it.
    pub(super) fn page(&self) -> String {
        self.draft.id().page(&self.repo.name)
    }

    /// The path of the pull request's page.
    pub(super) fn pull_page(&self) -> String {
        pull::path(self.repo, self.number())
    }

    /// The pull request's name, such as `acme/shop#7`.
    pub(super) fn pull_name(&self) -> String {
        format!("{}#{}", self.repo.name, self.number())
    }

    /// Says why the draft cannot be published, and whether its edits are kept. `None` if it can be published.
    pub(super) fn obstacle(&self) -> Option<String> {
        let refusal = self.draft.status.require_waiting().err()?;
        let keeps_edits = self.draft.accepts_edits && self.draft.edits().has_changes();
        let edits = if keeps_edits { " Its saved edits are copied to the next draft." } else { "" };
        Some(format!("{refusal}{edits}"))
    }

    /// The error page for a refused action on this draft.
    pub(super) fn refused(&self, refusal: Refusal) -> PageError {
        match (refusal, self.obstacle()) {
            (Refusal::Replaced | Refusal::Expired, Some(why)) => {
                PageError::Conflict { why, pull_page: self.pull_page() }
            }
            (other, _) => PageError::refused(other, self.pull_page()),
        }
    }
}

/// Names the Markdown in people's edits that will be posted as plain text, such as `links and tables`. Empty if there
/// is none.
pub(super) fn posted_as_plain_text(edits: &Edits) -> String {
    let kinds: BTreeSet<_> = edits.texts().flat_map(disabled_syntax).collect();
    display::listed(&kinds.iter().map(ToString::to_string).collect::<Vec<_>>())
}
