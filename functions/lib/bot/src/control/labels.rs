//! Adds the labels that a review has picked to its pull request.

use nitless_engine::Report;

use super::act::{ActionError, Actor};
use crate::settings::Mode;

impl Actor<'_> {
    /// The report's labels that may be added. The model may never add a label that starts or stops reviews.
    pub(super) fn labels_to_add(&self, report: &Report) -> Vec<String> {
        let (settings, triggers) = (self.settings, &self.settings.triggers);
        let is_on = settings.review.labels_apply && settings.verdicts.mode != Mode::Shadow;
        let barred = || {
            [&triggers.required_labels, &triggers.excluded_labels, &self.pull.labels]
                .into_iter()
                .flatten()
                .chain([&triggers.request_label])
        };
        let is_free =
            |label: &&String| is_on && barred().all(|it| it.to_lowercase() != label.to_lowercase());
        report.presentation.overview.labels.iter().filter(is_free).cloned().collect()
    }

    /// Adds the labels, but only if the author could have added them too. A label can start a workflow, and a change
    /// can persuade the model to pick one.
    pub(super) async fn add_labels(&self) -> Result<(), ActionError> {
        let Some(author) = self.pull.author.as_ref().filter(|_| self.state.publication().is_some())
        else {
            return Ok(());
        };
        let labels = self.labels_to_add(&self.report().await?.0);
        if !labels.is_empty() && self.posts.forge.can_push(author).await? {
            self.posts.forge.add_labels(self.posts.number, &labels).await?;
        }
        Ok(())
    }
}
