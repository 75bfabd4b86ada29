//! The tasks whose result is one text, such as a description or a changelog entry.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TaskRun;
use crate::answer::{Answer, BatchAnswer, Fields, MAX_TITLE};
use crate::llm::prompt::Draft;

/// The longest description or changelog entry, in characters.
const MAX_TEXT: usize = 12_000;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Description {
    title: String,
    body: String,
}

impl Answer for Description {
    const KEY: &'static str = "body";

    fn read(fields: &Fields<'_>) -> Option<Self> {
        Some(Self {
            title: fields.line("title", MAX_TITLE)?,
            body: fields.text(Self::KEY, MAX_TEXT)?,
        })
    }

    fn is_empty(&self) -> bool {
        self.body.is_empty()
    }
}

impl BatchAnswer for Description {
    fn clear_summary(&mut self) {
        *self = Self::default();
    }
}

impl From<Description> for Draft {
    fn from(answer: Description) -> Self {
        Self { title: Some(answer.title), text: answer.body }
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct TextEntry {
    /// `None` if the change needs no entry.
    entry: Option<String>,
}

impl Answer for TextEntry {
    const KEY: &'static str = "entry";

    fn read(fields: &Fields<'_>) -> Option<Self> {
        let value = fields.object.get(Self::KEY)?;
        (value.is_string() || value.is_null())
            .then(|| Self { entry: fields.text(Self::KEY, MAX_TEXT) })
    }

    fn is_empty(&self) -> bool {
        self.entry.is_none()
    }

    fn merge(&mut self, later: Self) {
        self.entry = later.entry.or(self.entry.take());
    }
}

impl BatchAnswer for TextEntry {
    fn clear_summary(&mut self) {
        self.entry = None;
    }
}

impl From<TextEntry> for Draft {
    fn from(answer: TextEntry) -> Self {
        Self { title: None, text: answer.entry.unwrap_or_default() }
    }
}

impl TaskRun<'_> {
    /// Runs a task whose result is prose, such as a description. It asks the model for one text for each batch, and has
    /// the model merge the texts if there are several.
    pub(super) async fn propose_text<P: BatchAnswer + Into<Draft>>(&mut self) {
        let mut drafts: Vec<P> = self.answers().await;
        drafts.retain(|draft| !draft.is_empty());
        let mut drafts: Vec<Draft> = drafts.into_iter().map(Into::into).collect();
        if drafts.len() > 1 {
            let prompt = self.runner.prompts.merging(&drafts);
            match self.runner.session.calls.ask_whole::<P>(&prompt, None).await {
                Ok(merged) => drafts = vec![merged.into()],
                Err(why) => self.warnings.push(format!(
                    "the change was read in parts. The texts for the parts are shown one after another, because they could not be merged: {why}"
                )),
            }
        }
        let (titles, texts): (Vec<_>, Vec<_>) =
            drafts.into_iter().map(|it| (it.title, it.text)).unzip();
        self.proposal.title = titles.into_iter().flatten().next();
        self.proposal.text = Some(texts.join("\n\n")).filter(|text| !text.is_empty());
    }
}
