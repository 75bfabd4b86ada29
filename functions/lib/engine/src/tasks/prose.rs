//! The tasks that come to one text: a description, or an entry for the changelog.

use nitless_core::redact::Redactor;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TaskRun;
use crate::answer::{Answer, BatchAnswer, Fields, MAX_TITLE};

/// The longest text, in characters.
const MAX_TEXT: usize = 12_000;

/// A text, which may have a title.
pub(super) trait Prose: BatchAnswer {
    fn into_parts(self) -> (Option<String>, String);
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Description {
    title: String,
    body: String,
}

impl Answer for Description {
    const SCHEMA: &'static str = include_str!("../../schemas/describe.json");
    const KEY: &'static str = "body";

    fn from_json(object: &Value, redactor: &Redactor) -> Option<Self> {
        let fields = Fields { object, redactor };
        Some(Self {
            title: fields.line("title", MAX_TITLE)?,
            body: fields.text(Self::KEY, MAX_TEXT)?,
        })
    }

    fn is_empty(&self) -> bool {
        self.body.is_empty()
    }

    fn absorb(&mut self, later: Self) {
        *self = later;
    }
}

impl BatchAnswer for Description {
    fn divide(&mut self) {
        *self = Self::default();
    }
}

impl Prose for Description {
    fn into_parts(self) -> (Option<String>, String) {
        (Some(self.title), self.body)
    }
}

/// It is empty for a change that no user would notice.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Entry(String);

impl Answer for Entry {
    const SCHEMA: &'static str = include_str!("../../schemas/changelog.json");
    const KEY: &'static str = "entry";

    fn from_json(object: &Value, redactor: &Redactor) -> Option<Self> {
        object.get(Self::KEY).filter(|entry| entry.is_string() || entry.is_null())?;
        Some(Self(Fields { object, redactor }.text(Self::KEY, MAX_TEXT).unwrap_or_default()))
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn absorb(&mut self, later: Self) {
        if !later.is_empty() {
            *self = later;
        }
    }
}

impl BatchAnswer for Entry {
    fn divide(&mut self) {
        self.0.clear();
    }
}

impl Prose for Entry {
    fn into_parts(self) -> (Option<String>, String) {
        (None, self.0)
    }
}

impl<'a> TaskRun<'a> {
    pub(super) async fn write<P: Prose + 'a>(&mut self) {
        let mut drafts: Vec<P> = self.answers().await;
        drafts.retain(|draft| !draft.is_empty());
        let mut drafts: Vec<_> = drafts.into_iter().map(P::into_parts).collect();
        if drafts.len() > 1 {
            let prompt = self.runner.prompts.merging(&drafts);
            match self.runner.session.calls.ask_whole::<P>(&prompt, None).await {
                Ok(merged) => drafts = vec![merged.into_parts()],
                Err(why) => self.warnings.push(format!(
                    "the change was read in parts, whose texts could not be merged and follow one another: {why}"
                )),
            }
        }
        let (titles, texts): (Vec<_>, Vec<_>) = drafts.into_iter().unzip();
        self.proposal.title = titles.into_iter().flatten().next();
        self.proposal.text = Some(texts.join("\n\n")).filter(|text| !text.is_empty());
    }
}
