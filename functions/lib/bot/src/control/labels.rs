//! Adds the labels that a review has picked to its pull request.

use nitless_engine::Report;

use super::act::{ActionError, Executor};
use crate::settings::Mode;

impl Executor<'_> {
    /// The labels that the model picked and the pull request lacks, if the settings let the bot add labels. The model
    /// may never add a label that starts or stops reviews.
    pub(super) fn labels_to_add(&self, report: &Report) -> Vec<String> {
        let (settings, triggers) = (self.settings, &self.settings.triggers);
        if !settings.review.labels_apply || settings.verdicts.mode == Mode::Shadow {
            return Vec::new();
        }
        let lists = [&triggers.required_labels, &triggers.excluded_labels, &self.pull.labels];
        let barred = lists.into_iter().flatten().chain([&triggers.request_label]);
        let barred: Vec<_> = barred.map(|label| label.to_lowercase()).collect();
        let picked = &report.presentation.overview.labels;
        picked.iter().filter(|label| !barred.contains(&label.to_lowercase())).cloned().collect()
    }

    /// Adds the labels that the model picked to the pull request, but only if its author has write access. A label can
    /// start a workflow, and a change can persuade the model to pick one.
    pub(super) async fn add_labels(&self) -> Result<(), ActionError> {
        let (Some(author), Some(_)) = (&self.pull.author, self.state.publication()) else {
            return Ok(());
        };
        let labels = self.labels_to_add(&self.report().await?.0);
        if !labels.is_empty() && self.posts.forge.can_push(author).await? {
            self.posts.forge.add_labels(self.posts.number, &labels).await?;
        }
        Ok(())
    }
}
