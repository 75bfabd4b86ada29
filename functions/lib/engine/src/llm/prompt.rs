//! Builds the prompts from their templates, within the token budget.
//!
//! A prompt runs from what changes least to what changes most, so that providers' prefix caches
//! hit: the instructions, the repository's rules, the description of the change, then the batch. The
//! job comes last, so that a batch's review, specialists and verification all start with the same bytes.

mod summaries;
mod tasks;
mod templates;

use std::sync::{Arc, OnceLock};

use askama::Template;
use nitless_core::model::{CallOptions, Stage, UntrustedText, render};
use nitless_core::{RepoPath, content, tokens};

pub(crate) use self::tasks::{Draft, ExampleFiles, TaskInstructions};
use self::templates::{
    BatchSystem, Brief, Candidate, Commits, Diff, EarlierRounds, LostFindings, Misquoted,
    OutputStyle, OverviewSystem, OverviewUser, Preamble, Purpose, ReplySystem, ReplyUser, Reported,
    ReviewUser, Specialist, VerifyUser,
};
use crate::answer::Claim;
use crate::config::{Reviewer, RuleSource, Rules};
use crate::context::Selection;
use crate::ledger::Ledger;
use crate::llm::history::{self, History, Precedents};
use crate::llm::{Engine, Message, Search};
use crate::report::{Finding, GENERAL_REVIEWER};
use crate::scope::{Delta, Intent, Piece, PromptRules, Scope, ScopedFile, listing, prompt_rules};

/// A prompt's token budget is divided by each `_SHARE` constant to get the limit of one section of the prompt. These
/// two are for the change's description and the list of changed files.
const INTENT_SHARE: usize = 12;
const FILE_LIST_SHARE: usize = 24;
/// A prompt's token budget is divided by these to get the limits for the linked issues and the commit subjects.
const ISSUES_SHARE: usize = 16;
const COMMITS_SHARE: usize = 64;
/// A prompt's token budget is divided by this to get the limit for each kind of CI output: failures, documents, and
/// messages about files.
const EVIDENCE_SHARE: usize = 16;
/// The tokens of the heading and the markers around CI's messages about a batch's files.
const EVIDENCE_FRAME: usize = 140;
/// A prompt's token budget is divided by this to get the limit for the earlier findings, and the limit for a person's
/// comment or its thread.
const HISTORY_SHARE: usize = 6;
/// If a prompt's token budget is below this, the step-by-step instructions are left out: they would crowd out the diff.
const MIN_ROOM_FOR_STEPS: usize = 5_000;
/// The tokens reserved for text added to a prompt later: the date, and the reminder after an unreadable reply.
const LATE_ADDITIONS: usize = 64;

/// A prompt for the model. Today's date is added only when it is sent, so the same inputs always give the same prompt.
pub(crate) struct Prompt {
    pub(crate) stage: Stage,
    pub(crate) system: String,
    pub(crate) user: Arc<str>,
    /// How many bytes at the start of `user` are the same in all prompts about the same batch.
    pub(crate) shared_bytes: usize,
    /// The code from outside the diff that the prompt contains.
    pub(crate) context: Arc<Selection>,
    /// This prompt without the code from outside the diff. `None` if it has no such code.
    pub(crate) bare: Option<Box<Self>>,
    pub(crate) call_options: CallOptions,
    tokens: OnceLock<usize>,
}

/// What the prompt that verifies a batch's findings reuses from the prompt that reviewed the batch, so that the related
/// code is not chosen or counted twice.
#[derive(Default)]
pub(crate) struct Material {
    /// The related code, from outside the diff, that the batch's review prompt showed.
    pub(crate) context: Arc<Selection>,
    context_tokens: usize,
    /// The tokens of the batch's review prompt, without the related code (`context`) and the final instructions.
    bare_tokens: usize,
    /// The searches that the reviewer made in the repository.
    pub(crate) searches: Vec<Search>,
}

/// Extra evidence for the prompt that verifies findings: the code that they cite, and the reviewer's search results.
#[derive(Default)]
pub(crate) struct Proof<'a> {
    /// The code that the findings cite.
    pub(crate) cited: String,
    /// The reviewing model's repository searches for terms that the findings mention, each with its result.
    pub(crate) searches: Vec<&'a str>,
}

impl Prompt {
    pub(crate) fn new(stage: Stage, system: &impl Template, user: &impl Template) -> Self {
        Self {
            stage,
            system: render(system),
            user: render(user).into(),
            shared_bytes: 0,
            context: Arc::default(),
            bare: None,
            call_options: CallOptions::default(),
            tokens: OnceLock::new(),
        }
    }

    /// Records that this prompt is the `bare` prompt plus `tokens` of related code. That saves counting it again, and
    /// gives a shorter prompt to fall back on if the model refuses this one as too long.
    pub(crate) fn adding_to(self, bare: Self, tokens: usize) -> Self {
        Self { tokens: (bare.tokens() + tokens).into(), bare: Some(Box::new(bare)), ..self }
    }

    /// Takes from this review prompt what the verification prompt reuses: its related code, its token counts and the
    /// model's `searches`. Empty if this prompt does not begin with the text that a batch's prompts share.
    pub(crate) fn into_material(self, searches: Vec<Search>) -> Material {
        if self.shared_bytes == 0 {
            return Material::default();
        }
        let bare = self.bare.as_deref().unwrap_or(&self).tokens();
        Material {
            context_tokens: self.tokens() - bare,
            bare_tokens: bare.saturating_sub(self.job_tokens()),
            context: self.context,
            searches,
        }
    }

    /// Counts the tokens of this prompt's own instructions, which follow the text that all prompts about the batch share.
    fn job_tokens(&self) -> usize {
        tokens::count(&self.user[self.shared_bytes..])
    }

    /// Fills in the related code and token count of a verification prompt from `material`, the review prompt's data, to
    /// avoid counting again. `bare`, the same prompt without related code, becomes its fallback.
    pub(crate) fn starting_with(self, material: &Material, bare: Self) -> Self {
        let bare = Self { tokens: (material.bare_tokens + bare.job_tokens()).into(), ..bare };
        if self.user.len() == bare.user.len() {
            return bare;
        }
        let tokens = material.bare_tokens + material.context_tokens + self.job_tokens();
        let context = Arc::clone(&material.context);
        Self { tokens: tokens.into(), bare: Some(Box::new(bare)), context, ..self }
    }

    /// The tokens of `part`, a section of this prompt. For speed, it counts the rest and subtracts that from the total.
    pub(crate) fn tokens_of(&self, part: &str) -> usize {
        let (above, below) = self.user.split_once(part.trim()).unwrap_or((&self.user, ""));
        let rest: usize = [&self.system, above, below].map(tokens::count).iter().sum();
        self.tokens().saturating_sub(rest + LATE_ADDITIONS)
    }

    /// A follow-up prompt that asks only for the findings which were malformed in the first answer. `kept_titles` names
    /// the findings that were readable, so that the model does not repeat them.
    pub(crate) fn for_lost_findings(&self, kept_titles: &[&str]) -> Self {
        self.followed_by(&render(&LostFindings { kept: UntrustedText(kept_titles.join("\n")) }))
    }

    /// A follow-up prompt that asks the model only to quote the code again, for claims whose quotes were not found.
    pub(crate) fn for_true_quotes(&self, claims: &[&Claim]) -> Self {
        let list = |Claim { title, path, body, .. }: &&Claim| {
            format!("{title}\n{path}: {}", history::one_line(body))
        };
        let findings = UntrustedText(claims.iter().map(list).collect::<Vec<_>>().join("\n\n"));
        self.followed_by(&render(&Misquoted { findings }))
    }

    fn followed_by(&self, text: &str) -> Self {
        Self {
            system: self.system.clone(),
            user: format!("{}\n\n{text}", self.user).into(),
            context: Arc::clone(&self.context),
            bare: self.bare.as_ref().map(|bare| Box::new(bare.followed_by(text))),
            call_options: self.call_options.clone(),
            tokens: OnceLock::new(),
            ..*self
        }
    }

    /// The text that is added to a prompt whose first reply could not be read.
    pub(crate) const RETRY_REMINDER: &str = include_str!("../../templates/again.md");

    /// The size of the prompt in tokens, as it is sent.
    pub(crate) fn tokens(&self) -> usize {
        *self.tokens.get_or_init(|| {
            tokens::count(&self.system) + tokens::count(&self.user) + LATE_ADDITIONS
        })
    }
}

/// Makes the prompts of one reviewer in one review.
pub(crate) struct Prompts<'a> {
    pub(crate) scope: &'a Scope,
    rules: &'a Rules,
    specialist: Option<&'a Reviewer>,
    /// The task, such as writing tests, that each batch's prompt asks for. `None` for a review.
    task: Option<TaskInstructions>,
    pub(crate) prompt_rules: PromptRules,
    /// The model and the time limit of this reviewer's calls.
    pub(crate) call_options: CallOptions,
    style: String,
    intent: String,
    commits: String,
    /// Whether the batches' prompts leave out the list of commits. Every push adds a commit, so the stored answer to a
    /// prompt that lists them cannot be reused after a push. With several batches, only the summary prompt lists them.
    pub(crate) omits_commits: bool,
    /// The list of all changed files, cut to fit.
    files: String,
    preamble: String,
    history: String,
    /// Extra prompt text: a specialist reviewer's instructions, or a task's example files and findings not to repeat.
    brief: String,
    room: usize,
    /// Notes for the report about texts, such as the description, that were shortened or left out of the prompts.
    pub(crate) notes: Vec<String>,
    /// Notes for the repository's admin about rules and personas that were shortened or left out of the prompts.
    pub(super) admin_notes: Vec<String>,
}

impl<'a> Prompts<'a> {
    pub(crate) fn new(
        engine: &Engine<'a>,
        scope: &'a Scope,
        specialist: Option<&'a Reviewer>,
    ) -> Self {
        let (rules, profile) = (engine.rules, engine.model.profile());
        let room = prompt_rules::smallest_prompt(profile);
        let own = specialist.map(|it| it.sources.as_slice()).unwrap_or_default();
        let own = own.iter().filter(|source| !rules.sources().contains(source));
        let mut prompt_rules = PromptRules::fit(own.clone().chain(rules.sources()), scope, room);
        prompt_rules.move_to_brief(own.clone(), scope);
        let (mut notes, mut admin_notes) = (Vec::new(), prompt_rules.admin_notes());
        let mut fit = |text: &str, share: usize, name: Option<&str>| {
            let kept = tokens::clip(text, room / share);
            if kept.len() == text.len() {
                return text.to_owned();
            }
            notes.extend(name.map(|name| {
                format!("The model read only the start of {name}, because of the length.")
            }));
            format!("{kept}\n(cut short)")
        };
        let Intent { description, issues, commits, .. } = &scope.intent;
        let intent = render(&Purpose {
            description: UntrustedText(fit(description, INTENT_SHARE, Some("the description"))),
            issues: UntrustedText(fit(issues, ISSUES_SHARE, Some("the linked issues"))),
        });
        let commits =
            render(&Commits { commits: UntrustedText(fit(commits, COMMITS_SHARE, None)) });
        let documents = &scope.evidence.documents;
        let document = |(kind, text): &(_, String)| {
            let name = format!("the `{kind}` document");
            fit(&format!("=== {kind}\n{text}"), EVIDENCE_SHARE * documents.len(), Some(&name))
        };
        let documents =
            UntrustedText(documents.iter().map(document).collect::<Vec<_>>().join("\n\n"));
        let failures = scope.evidence.failures.join("\n");
        let failures = UntrustedText(fit(&failures, EVIDENCE_SHARE, Some("the failures from CI")));
        let reported = render(&Reported { failures, documents });
        let brief = specialist.map(|Reviewer { persona, .. }| {
            let own_rules =
                own.map(|source| format!("`{}`", source.name)).collect::<Vec<_>>().join(", ");
            let name = &persona.name;
            let whole = render(&Specialist { persona });
            let whole = rules.redactor().text(&whole);
            let persona = fit(whole.trim(), INTENT_SHARE, None);
            if persona != whole.trim() {
                admin_notes.push(format!(
                    "Only the start of the persona `{name}` fits in the prompt. Shorten it."
                ));
            }
            render(&Brief { persona, rules: prompt_rules.in_brief(), own_rules })
        });
        // Source that is renamed to a denied name has left the program, so the model must be told of it.
        let files = scope.files.iter().map(|file| &file.change).filter(|file| {
            file.old_path.iter().chain([&file.path]).any(|path| !rules.is_denied(path))
        });
        let files: Vec<_> = files.map(listing::describe).collect();
        let files = fit(&files.join("\n"), FILE_LIST_SHARE, None);
        let style = render(&OutputStyle {
            language: rules.style().language.as_deref(),
            tone: rules.style().tone,
        });
        let preamble = render(&Preamble {
            rules: prompt_rules.general(),
            style: &style,
            intent: &intent,
            reported,
            files: UntrustedText(files.clone()),
            has_altered_lines: scope.files.iter().any(ScopedFile::has_altered_lines),
        });

        Self {
            scope,
            rules,
            specialist,
            task: None,
            prompt_rules,
            call_options: CallOptions::default(),
            style,
            intent,
            commits,
            omits_commits: false,
            files,
            preamble,
            history: String::new(),
            brief: brief.unwrap_or_default(),
            room,
            notes,
            admin_notes,
        }
    }

    /// The reviewer's name, as it is shown with its findings.
    pub(crate) fn display_name(&self) -> String {
        self.specialist.map_or(GENERAL_REVIEWER.into(), |it| {
            self.rules.redactor().text(&it.persona.display_name()).into_owned()
        })
    }

    /// The most tokens that a batch's prompt takes besides its diff, its related code and the rules for specific files.
    pub(crate) fn frame_tokens(&self) -> usize {
        let observed = self.observed(self.scope.readable().map(|(_, file)| &file.path));
        self.review(&[], "").tokens()
            + if observed.is_empty() { 0 } else { tokens::count(&observed) + EVIDENCE_FRAME }
    }

    /// CI's messages about some files, cut to the tokens that the prompt allows for them.
    fn observed<'p>(&self, paths: impl Iterator<Item = &'p RepoPath>) -> String {
        let said = paths.filter_map(|path| {
            Some(format!("=== {path}\n{}\n", self.scope.evidence.by_file.get(path)?.join("\n")))
        });
        let said: String = said.collect();
        let kept = tokens::clip(&said, self.room / EVIDENCE_SHARE);
        if kept.len() == said.len() { said } else { format!("{kept}\n(cut short)") }
    }

    /// Adds to the prompts the findings of earlier rounds, and any focus that somebody asked for.
    pub(crate) fn add_history(&mut self, ledger: &Ledger<'_>, delta: &Delta<'_>) {
        let History { findings, left_out } =
            History::new(ledger, self.scope, self.room / HISTORY_SHARE);
        let focus = content::visible_prose(delta.focus.unwrap_or_default());
        let focus = self.rules.redactor().text(&focus);
        let focus = UntrustedText(tokens::clip(&focus, self.room / FILE_LIST_SHARE).to_owned());
        let mismatch = UntrustedText(delta.kept_mismatch().unwrap_or_default().to_owned());
        self.history = render(&EarlierRounds {
            findings: UntrustedText(findings),
            focus,
            mismatch,
            is_partial: delta.is_partial(),
            summary: UntrustedText(self.texts_to_update(delta)),
        });
        if left_out > 0 {
            self.notes.push(format!("There are too many open findings to show the model, so it did not check whether {left_out} of them are fixed. If you have fixed one, resolve its thread."));
        }
    }

    pub(crate) fn reply(&self, pieces: &[Piece], context: &str, message: &Message) -> Prompt {
        let share = self.room / HISTORY_SHARE;
        let finding = message.finding.as_ref();
        let finding = finding.map(|finding| Candidate {
            id: None,
            finding,
            is_in_diff: false,
            precedents: Vec::new(),
        });
        let each = share / message.thread.len().max(1);
        let visible =
            |text: &str, room| tokens::clip(&content::visible_prose(text), room).to_owned();
        let said = |(author, text): &(String, String)| format!("{author}: {}", visible(text, each));
        let list = |Finding { id, path, line, risk, title, body, .. }: &Finding| {
            format!("{id}, {risk} risk, {path}:{line}: {title}\n{}", history::one_line(body))
        };
        let candidates = message.candidates.iter().map(list).collect::<Vec<_>>().join("\n\n");
        let user = ReplyUser {
            candidates: UntrustedText(tokens::clip(&candidates, share).to_owned()),
            preamble: &self.preamble,
            diff: self.diff(pieces, context),
            finding: UntrustedText(finding.as_ref().map(render).unwrap_or_default()),
            thread: UntrustedText(message.thread.iter().map(said).collect::<Vec<_>>().join("\n\n")),
            message: UntrustedText(visible(&message.text, share)),
            is_addressed: !message.is_unaddressed,
        };
        Prompt::new(Stage::Reply, &ReplySystem, &user)
    }

    pub(crate) fn review(&self, pieces: &[Piece], context: &str) -> Prompt {
        let commits = if self.omits_commits { "" } else { &self.commits };
        if let Some(task) = &self.task {
            return self.for_task(
                task,
                commits,
                self.diff(pieces, context),
                UntrustedText::default(),
            );
        }
        let job = ReviewUser { commits, history: &self.history, brief: &self.brief };
        let prompt = self.about_batch(Stage::Review, &self.material(pieces, context), &job);
        Prompt { call_options: self.call_options.clone(), ..prompt }
    }

    /// Builds a prompt about one batch: first `material`, the text that all its prompts start with, and then the
    /// instructions in `job`.
    fn about_batch(&self, stage: Stage, material: &str, job: &impl Template) -> Prompt {
        let system = BatchSystem { has_steps: self.room >= MIN_ROOM_FOR_STEPS };
        let prompt = Prompt::new(stage, &system, job);
        let user = format!("{material}{}", prompt.user).into();
        Prompt { user, shared_bytes: material.len(), ..prompt }
    }

    /// The text that all prompts about one batch start with: the introduction to the change, the diff of `pieces`, and
    /// the related code `context`.
    pub(crate) fn material(&self, pieces: &[Piece], context: &str) -> String {
        format!("{}\n\n{}\n\n", self.preamble, self.diff(pieces, context))
    }

    /// The prompt that asks the model to verify `findings`, given the diff of `pieces` and related code `context`.
    pub(crate) fn verify<'f>(
        &self,
        pieces: &[Piece],
        context: &str,
        Proof { cited, searches }: &Proof<'_>,
        findings: &'f [Finding],
        precedents: &'f Precedents<'_>,
    ) -> Prompt {
        let shows = |finding: &Finding, number| {
            let own =
                pieces.iter().filter(|it| self.scope.files[it.file].change.path == finding.path);
            let mut lines = own.flat_map(|piece| piece.lines(self.scope));
            lines.any(|line| line.place.on(finding.side) == Some(number))
        };
        let candidate = |(id, finding): (usize, &'f Finding)| Candidate {
            id: Some(id),
            finding,
            is_in_diff: shows(finding, finding.start_line) && shows(finding, finding.line),
            precedents: precedents.of(finding),
        };
        let candidates: Vec<_> = (1..).zip(findings).map(candidate).collect();
        let job = VerifyUser {
            cited: UntrustedText(cited.clone()),
            searches,
            has_steps: self.room >= MIN_ROOM_FOR_STEPS,
            has_precedents: candidates.iter().any(|it| !it.precedents.is_empty()),
            candidates: UntrustedText(candidates.iter().map(|it| render(it) + "\n").collect()),
            brief: &self.brief,
            count: findings.len(),
        };
        self.about_batch(Stage::Verify, &self.material(pieces, context), &job)
    }

    /// The prompt that asks for the `wanted` parts of a change's overview: labels, reading order or diagram. The model
    /// picks from `labels`, and with `may_invent` it may also make up a label.
    pub(crate) fn overview(
        &self,
        pieces: &[Piece],
        wanted: &[&str],
        labels: &[String],
        may_invent: bool,
    ) -> Prompt {
        let labels =
            UntrustedText(tokens::clip(&labels.join("\n"), self.room / INTENT_SHARE).to_owned());
        let lines = UntrustedText(listing::list(pieces, self.scope, &PromptRules::default()));
        let diff = render(&Diff { lines, ..Diff::default() });
        let wanted = wanted.join(", ");
        let user = OverviewUser { preamble: &self.preamble, diff, labels, wanted, may_invent };
        Prompt::new(Stage::Overview, &OverviewSystem, &user)
    }

    /// The tokens that a set of review rules adds to a prompt, if the rules apply only to specific files.
    pub(crate) fn rule_tokens(rule: &RuleSource) -> usize {
        let with = |rules| tokens::count(&render(&Diff { rules, ..Diff::default() }));
        with(vec![(1, rule)]) - with(Vec::new())
    }

    fn diff(&self, pieces: &[Piece], context: &str) -> String {
        let files = || {
            pieces
                .chunk_by(|a, b| a.file == b.file)
                .map(|of_file| &self.scope.files[of_file[0].file].change.path)
        };
        let rules = self.prompt_rules.specific_to(&files().collect::<Vec<_>>());
        let lines = UntrustedText(listing::list(pieces, self.scope, &self.prompt_rules));
        render(&Diff {
            rules,
            context: UntrustedText(context.to_owned()),
            observed: UntrustedText(self.observed(files())),
            lines,
        })
    }
}
