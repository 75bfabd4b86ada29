//! Asks the model for a change's labels, its reading order and a diagram of its flow, all in one call.

use nitless_core::{RepoPath, Role};
use nitless_settings::Cap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Pipeline;
use super::passes::Passes;
use crate::answer::{Answer, Fields};
use crate::llm::{Calls, Engine, Plan, Prompts};
use crate::report::presentation::{Arrow, Overview};
use crate::scope::{PromptRules, Scope};

const MAX_ARROWS: usize = 30;
const MAX_STEP_CHARS: usize = 60;
/// The most characters that GitHub accepts in the name of a label.
const MAX_LABEL_CHARS: usize = 50;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct OverviewAnswer {
    labels: Vec<String>,
    order: Vec<String>,
    /// `None` if any arrow could not be read.
    #[schemars(required)]
    flow: Option<Vec<Arrow>>,
}

impl Answer for OverviewAnswer {
    const KEY: &'static str = "labels";

    fn read(fields: &Fields<'_>) -> Option<Self> {
        let arrow = |it: &Fields<'_>| {
            let [from, to, label] = ["from", "to", "label"].map(|key| it.text(key, MAX_STEP_CHARS));
            Some(Arrow { from: from?, to: to?, label })
        };
        let flow = fields.list("flow").unwrap_or_default().iter().map(arrow).collect();
        let has_list = ["labels", "order", "flow"].iter().any(|key| fields.object[key].is_array());
        has_list.then(|| Self {
            labels: fields.texts("labels"),
            order: fields.texts("order"),
            flow,
        })
    }
}

impl Pipeline<'_> {
    /// The labels, reading order and diagram of the change. Those of an earlier round are kept if they still serve, or
    /// if this round has nothing to read. A diagram that may show work which was taken back is dropped.
    pub(super) async fn overview(&self, passes: &Passes<'_>) -> Overview {
        if self.delta.keeps_overview(self.whole, self.scope) || passes.general.batches.is_empty() {
            let mut overview = self.past.baseline.overview.clone();
            if self.delta.has_undone_work(self.whole) {
                overview.diagram.clear();
            }
            return overview;
        }
        self.engine.ask_for_overview(self.whole, &self.session.calls).await
    }
}

impl Engine<'_> {
    /// The answer's fields to ask for in the overview: `labels`, `order` (for reading) and `flow` (the diagram), each
    /// name in backticks. With none, no call is made.
    pub(crate) fn overview_fields(&self, scope: &Scope) -> Vec<&'static str> {
        let style = self.rules.style();
        let has_labels = style.has_labels
            && (self.may_invent_labels() || !self.labels_on_offer(scope).is_empty());
        let has_order = style.has_reading_order && scope.readable().nth(1).is_some();
        [("`labels`", has_labels), ("`order`", has_order), ("`flow`", style.has_diagram)]
            .into_iter()
            .filter_map(|(field, is_wanted)| is_wanted.then_some(field))
            .collect()
    }

    fn may_invent_labels(&self) -> bool {
        self.rules.style().has_labels
            && self.settings.labels_allow_create
            && self.rules.style().labels.is_none()
    }

    /// The labels that the model may pick for the pull request: those in the repository's configuration that exist or
    /// may be created, or without such a list all of the repository's labels. Empty if labelling is off.
    fn labels_on_offer(&self, scope: &Scope) -> Vec<String> {
        let style = self.rules.style();
        let known =
            |name: &String| scope.known_labels.iter().find(|it| is_same_label(it, name)).cloned();
        match &style.labels {
            Some(listed) => listed
                .iter()
                .filter_map(|name| {
                    known(name).or_else(|| self.settings.labels_allow_create.then(|| name.clone()))
                })
                .collect(),
            None if style.has_labels => scope.known_labels.clone(),
            None => Vec::new(),
        }
    }

    /// Asks the model for the change's labels, reading order and diagram, showing as much of the diff as fits one call.
    /// If the call fails, the overview is empty and the review goes on.
    async fn ask_for_overview(&self, scope: &Scope, calls: &Calls<'_>) -> Overview {
        let (wanted, labels) = (self.overview_fields(scope), self.labels_on_offer(scope));
        if wanted.is_empty() {
            return Overview::default();
        }
        let prompts = Prompts::new(self, scope, None);
        let shown: Vec<_> =
            labels.iter().map(|it| self.rules.redactor().text(it).into_owned()).collect();
        let prompt =
            |pieces: &[_]| prompts.overview(pieces, &wanted, &shown, self.may_invent_labels());
        let limit = self.model.profile().concise.prompt_tokens.or_max();
        let room = limit.saturating_sub(prompt(&[]).tokens());
        let pieces =
            Plan::new(scope, &PromptRules::default(), &[room], Cap::at(1)).batches.concat();

        let answer: OverviewAnswer = match calls.ask_whole(&prompt(&pieces), None).await {
            Ok(answer) => answer,
            Err(why) => {
                calls.note(format!(
                    "The labels, the reading order and the diagram could not be had: {why}."
                ));
                return Overview::default();
            }
        };
        let diagram = answer.flow.filter(|arrows| arrows.len() <= MAX_ARROWS);
        let style = self.rules.style();
        if style.has_diagram && diagram.is_none() {
            calls.note(format!(
                "The diagram was dropped, since it had a broken arrow or more than {MAX_ARROWS}."
            ));
        }
        let reading_order = style.has_reading_order.then(|| in_order(&answer.order, scope));
        Overview {
            labels: self.allowed(answer.labels, &labels),
            reading_order: reading_order.unwrap_or_default(),
            diagram: if style.has_diagram { diagram.unwrap_or_default() } else { Vec::new() },
        }
    }

    /// The pull request labels that the model `picked` and that are allowed, each once and spelled as in the
    /// repository, up to the limit on labels.
    fn allowed(&self, picked: Vec<String>, on_offer: &[String]) -> Vec<String> {
        let is_plain = |name: &String| {
            (1..=MAX_LABEL_CHARS).contains(&name.chars().count())
                && !name.contains(|c: char| c == ',' || c.is_control())
        };
        let mut labels = Vec::<String>::new();
        for name in picked {
            let known = on_offer.iter().find(|it| is_same_label(it, &name)).cloned();
            let label = known.or(Some(name).filter(|it| self.may_invent_labels() && is_plain(it)));
            labels.extend(label.filter(|label| !labels.iter().any(|it| is_same_label(it, label))));
        }
        labels.truncate(self.settings.max_labels.or_max());
        labels
    }
}

fn is_same_label(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}

/// The reading order of the reviewed files: first those in the model's list `named`, then code, tests and docs.
fn in_order(named: &[String], scope: &Scope) -> Vec<RepoPath> {
    let mut ranks = vec![usize::MAX; scope.files.len()];
    for (rank, at) in named.iter().filter_map(|path| scope.find(path)).enumerate() {
        ranks[at] = ranks[at].min(rank);
    }
    let mut files: Vec<_> = scope.readable().collect();
    files.sort_by_key(|(at, file)| (ranks[*at], Role::of(&file.path)));
    files.into_iter().map(|(_, file)| file.path.clone()).collect()
}
