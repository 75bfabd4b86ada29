//! Builds the prompts from their templates, within the token budget.
//!
//! A prompt runs from what changes least to what changes most, so that providers' prefix caches
//! hit: the instructions, the repository's rules, the description of the change, then the batch.

use std::sync::OnceLock;

use askama::Template;

use crate::baseline::Delta;
use crate::change::Side;
use crate::history::{History, Precedent, Precedents};
use crate::journal::Key;
use crate::ledger::Ledger;
use crate::listing::{self, Piece};
use crate::model::{Profile, Stage};
use crate::reply::Message;
use crate::report::Finding;
use crate::rules::PathInstructions;
use crate::scope::{Intent, Scope};
use crate::{Rules, tokens};

/// The most of a prompt that the repository's instructions, the author's description and the list
/// of files may each take, as divisors of the room.
const INSTRUCTIONS_SHARE: usize = 4;
const INTENT_SHARE: usize = 12;
const FILE_LIST_SHARE: usize = 24;
/// The same for the linked issues, and for the subjects of the commits.
const ISSUES_SHARE: usize = 16;
const COMMITS_SHARE: usize = 64;
/// The same for earlier findings, and for a message together with its thread.
const HISTORY_SHARE: usize = 6;
/// Kept free for what is added when a prompt is sent: the date, and a reminder after a bad reply.
const LATE_ADDITIONS: usize = 64;

/// A question, complete but for the date. The same material always gives the same prompt.
pub(crate) struct Prompt {
    pub(crate) system: String,
    pub(crate) user: String,
    /// The same without the code from beyond the diff, if it holds any.
    pub(crate) bare: Option<Box<Self>>,
    tokens: OnceLock<usize>,
}

impl Prompt {
    pub(crate) fn new(system: &impl Template, user: &impl Template) -> Self {
        Self { system: render(system), user: render(user), bare: None, tokens: OnceLock::new() }
    }

    /// Notes that it is another prompt and so many tokens more. That saves counting them all again,
    /// and gives it a plainer form for a model that finds it too long.
    pub(crate) fn adding_to(self, bare: Self, tokens: usize) -> Self {
        Self { tokens: (bare.tokens() + tokens).into(), bare: Some(Box::new(bare)), ..self }
    }

    /// How many of its tokens a part of the material takes. It is quicker to count the rest.
    pub(crate) fn tokens_of(&self, part: &str) -> usize {
        let (above, below) = self.user.split_once(part.trim()).unwrap_or((&self.user, ""));
        let rest: usize = [&self.system, above, below].map(tokens::count).iter().sum();
        self.tokens().saturating_sub(rest + LATE_ADDITIONS)
    }

    /// Added to a prompt whose first reply could not be read.
    pub(crate) const AGAIN: &str = include_str!("../templates/again.md");

    /// The tokens that it takes when sent.
    pub(crate) fn tokens(&self) -> usize {
        *self.tokens.get_or_init(|| {
            tokens::count(&self.system) + tokens::count(&self.user) + LATE_ADDITIONS
        })
    }
}

/// Makes the prompts of one review.
pub(crate) struct Prompts<'a> {
    scope: &'a Scope,
    rules: &'a Rules,
    intent: String,
    commits: String,
    /// Whether a summary call is planned, which then judges the commits in the batches' place.
    has_summary: bool,
    preamble: String,
    history: String,
    room: usize,
    /// What the budget cut.
    pub(crate) notes: Vec<String>,
}

impl<'a> Prompts<'a> {
    pub(crate) fn new(scope: &'a Scope, rules: &'a Rules, profile: &Profile) -> Self {
        let room = profile.main.prompt_tokens.min(profile.concise.prompt_tokens).or_max();
        let mut notes = Vec::new();
        let mut fit = |text: &str, share: usize, name: Option<&str>| {
            let kept = tokens::clip(text, room / share);
            if kept.len() == text.len() {
                return text.to_owned();
            }
            notes.extend(name.map(|name| format!("Only the start of {name} fitted the prompt.")));
            format!("{kept}\n(cut short)")
        };
        let instructions = rules
            .instructions()
            .map(|file| fit(file.text.trim(), INSTRUCTIONS_SHARE, Some(file.path.as_str())));
        let Intent { description, issues, commits, .. } = &scope.intent;
        let intent = render(&Purpose {
            description: Data(fit(description, INTENT_SHARE, Some("the description"))),
            issues: Data(fit(issues, ISSUES_SHARE, Some("the linked issues"))),
        });
        let commits = render(&Commits { commits: Data(fit(commits, COMMITS_SHARE, None)) });
        let files = scope.files.iter().filter(|file| !rules.is_denied(&file.change.path));
        let files: Vec<_> = files.map(|file| listing::describe(&file.change)).collect();
        let files = Data(fit(&files.join("\n"), FILE_LIST_SHARE, None));
        let preamble = render(&Preamble { instructions, intent: &intent, files });
        let (history, has_summary) = (String::new(), false);
        Self { scope, rules, intent, commits, has_summary, preamble, history, room, notes }
    }

    /// Every push adds a commit. If each prompt named them, no answer would outlast a push, so only
    /// the one prompt that sums up the change does.
    pub(crate) fn plan_for(&mut self, batches: usize) {
        self.has_summary = batches > 1;
    }

    /// Has the reviewer told of earlier rounds, and of a focus.
    pub(crate) fn recall(&mut self, ledger: &Ledger<'_>, delta: &Delta<'_>) {
        let History { is_partial, findings, left_out } =
            History::new(ledger, self.scope, delta.is_partial(), self.room / HISTORY_SHARE);
        let focus = tokens::clip(delta.focus.unwrap_or_default(), self.room / FILE_LIST_SHARE);
        let focus = Data(self.rules.redactor().text(focus).into_owned());
        let mismatch = Data(delta.standing_mismatch().unwrap_or_default().to_owned());
        self.history = render(&Recall { findings: Data(findings), focus, mismatch, is_partial });
        self.notes.extend((left_out > 0).then(|| {
            format!("The prompt had no room for {left_out} of the open findings, so no fix of those was looked for.")
        }));
    }

    pub(crate) fn reply(&self, pieces: &[Piece], context: &str, message: &Message) -> Prompt {
        let share = self.room / HISTORY_SHARE;
        let finding = message.finding.as_ref();
        let finding =
            finding.map(|finding| Candidate { id: None, finding, precedents: Vec::new() });
        let each = share / message.thread.len().max(1);
        let said =
            |(author, text): &(String, String)| format!("{author}: {}", tokens::clip(text, each));
        let user = ReplyUser {
            preamble: &self.preamble,
            diff: self.diff(pieces, context),
            finding: Data(finding.as_ref().map(render).unwrap_or_default()),
            thread: Data(message.thread.iter().map(said).collect::<Vec<_>>().join("\n\n")),
            message: Data(tokens::clip(&message.text, share).to_owned()),
        };
        Prompt::new(&ReplySystem, &user)
    }

    pub(crate) fn review(&self, pieces: &[Piece], context: &str) -> Prompt {
        let user = ReviewUser {
            preamble: &self.preamble,
            commits: if self.has_summary { "" } else { &self.commits },
            history: &self.history,
            diff: self.diff(pieces, context),
        };
        Prompt::new(&ReviewSystem, &user)
    }

    pub(crate) fn verify(
        &self,
        pieces: &[Piece],
        context: &str,
        findings: &[Finding],
        precedents: &Precedents<'_>,
    ) -> Prompt {
        let candidates = (1..).zip(findings).map(|(id, finding)| Candidate {
            id: Some(id),
            finding,
            precedents: precedents.of(finding),
        });
        let user = VerifyUser {
            preamble: &self.preamble,
            diff: self.diff(pieces, context),
            candidates: Data(candidates.map(|candidate| render(&candidate) + "\n").collect()),
            count: findings.len(),
        };
        Prompt::new(&VerifySystem, &user)
    }

    pub(crate) fn summary(&self, summaries: &[String], profile: &Profile) -> Prompt {
        let each = profile.limits(Stage::Summary).prompt_tokens.or_max() / 2 / summaries.len();
        let notes: Vec<_> = summaries.iter().map(|summary| tokens::clip(summary, each)).collect();
        let user = SummaryUser {
            intent: &self.intent,
            commits: &self.commits,
            notes: Data(notes.join("\n\n")),
        };
        Prompt::new(&SummarySystem, &user)
    }

    /// The tokens that one path rule adds to a prompt.
    pub(crate) fn rule_tokens(rule: &PathInstructions) -> usize {
        let empty = || Data(String::new());
        let with =
            |rules| tokens::count(&render(&Diff { rules, context: empty(), lines: empty() }));
        with(vec![rule]) - with(Vec::new())
    }

    fn diff(&self, pieces: &[Piece], context: &str) -> String {
        let mut rules = Vec::new();
        for of_file in pieces.chunk_by(|a, b| a.file == b.file) {
            for rule in self.rules.instructions_for(&self.scope.files[of_file[0].file].change.path)
            {
                if !rules.contains(&rule) {
                    rules.push(rule);
                }
            }
        }
        let lines = Data(listing::list(pieces, self.scope, self.rules));
        render(&Diff { rules, context: Data(context.to_owned()), lines })
    }
}

/// Text that an author or a model wrote. It has no `Display`, so a template can only fence it.
pub(crate) struct Data(pub(crate) String);

impl Data {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The token is a hash of the text, so the text cannot hold the line that ends its own fence.
    pub(crate) fn fenced(&self) -> String {
        let token = Key::of([self.0.as_str()]).short(16);
        format!("<<<data {token}>>>\n{}\n<<<end {token}>>>", self.0.trim_matches('\n'))
    }
}

pub(crate) fn render(template: &impl Template) -> String {
    template.render().expect("a prompt is made of plain text")
}

#[derive(Template)]
#[template(path = "preamble.md")]
struct Preamble<'a> {
    instructions: Option<String>,
    intent: &'a str,
    files: Data,
}

#[derive(Template)]
#[template(path = "purpose.md")]
struct Purpose {
    description: Data,
    issues: Data,
}

#[derive(Template)]
#[template(path = "commits.md")]
struct Commits {
    commits: Data,
}

#[derive(Template)]
#[template(path = "diff.md")]
struct Diff<'a> {
    rules: Vec<&'a PathInstructions>,
    context: Data,
    lines: Data,
}

#[derive(Template)]
#[template(path = "review.system.md")]
struct ReviewSystem;

#[derive(Template)]
#[template(path = "review.user.md")]
struct ReviewUser<'a> {
    preamble: &'a str,
    commits: &'a str,
    history: &'a str,
    diff: String,
}

#[derive(Template)]
#[template(path = "history.md")]
struct Recall {
    findings: Data,
    focus: Data,
    mismatch: Data,
    is_partial: bool,
}

#[derive(Template)]
#[template(path = "reply.system.md")]
struct ReplySystem;

#[derive(Template)]
#[template(path = "reply.user.md")]
struct ReplyUser<'a> {
    preamble: &'a str,
    diff: String,
    finding: Data,
    thread: Data,
    message: Data,
}

#[derive(Template)]
#[template(path = "verify.system.md")]
struct VerifySystem;

#[derive(Template)]
#[template(path = "verify.user.md")]
struct VerifyUser<'a> {
    preamble: &'a str,
    diff: String,
    candidates: Data,
    count: usize,
}

#[derive(Template)]
#[template(path = "candidate.md")]
struct Candidate<'a> {
    id: Option<usize>,
    finding: &'a Finding,
    precedents: Vec<Precedent<'a>>,
}

#[derive(Template)]
#[template(path = "summary.system.md")]
struct SummarySystem;

#[derive(Template)]
#[template(path = "summary.user.md")]
struct SummaryUser<'a> {
    intent: &'a str,
    commits: &'a str,
    notes: Data,
}
