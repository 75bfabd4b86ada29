//! Puts on a pull request the labels that its review has picked.

use nitless_engine::Report;

use super::act::{ActionError, Actor};
use crate::settings::Mode;

impl Actor<'_> {
    /// A label that starts or stops reviews is never the model's to give.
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

    /// A label can set off a workflow, and a change can talk a model into one. So they go on only for
    /// an author who could have put them on.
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
