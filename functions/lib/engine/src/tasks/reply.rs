//! Reads a writer's comment to the reviewer, and decides whether it declines a finding, whether the code contradicts
//! its reason, what to answer, and whether to offer a fix.

use futures::future::join_all;
use nitless_core::text::shorten;
use nitless_core::{Change, RepoPath, Side, Stage, tokens};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::edits::RawSuggestion;
use super::table::Output;
use crate::answer::{Answer, Claim, Fields, MAX_PROSE, MAX_REMARK};
use crate::context::{Codebase, Focus};
use crate::ground;
use crate::llm::{Engine, Message, Prompts, Session};
use crate::report::proposal::Suggestion;
use crate::report::{Confidence, Finding, Risk};
use crate::review::verify;
use crate::scope::{Piece, Scope, listing};

/// The most tokens of the diff that the model is shown when it answers one person's comment.
const MAX_DIFF_TOKENS: usize = 12_000;
const MAX_QUOTED_CHARS: usize = 500;
/// The most bytes in the old and the new lines of a fix in a reply. The pull request's stored state holds them.
const MAX_FIX_BYTES: usize = 16_000;

impl Message {
    /// The lines of code that a person's comment is about: those of the finding that it discusses, or else the line
    /// that its thread is on, or else those of the finding that it most likely means.
    fn ranges(&self) -> Vec<verify::LineRange<'_>> {
        let of_thread = self.place.as_ref().map(|(path, line)| verify::LineRange::at(path, *line));
        let likely = self.candidates.first().map(verify::LineRange::of);
        Vec::from_iter(self.finding.as_ref().map(verify::LineRange::of).or(of_thread).or(likely))
    }
}

/// The model's response to a comment that a person has addressed to Nitless.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Response {
    /// Whether the person's comment says that the finding will not be fixed.
    pub declines: bool,
    /// Code that disproves the reason that the person gave for declining the finding.
    pub contradiction: Option<Contradiction>,
    /// The answer to the person's comment, in Markdown. `None` if the model thinks that the comment needs none.
    pub answer: Option<String>,
    /// The edit that the model offers with its answer, or why that edit failed the checks. `None` if it offers none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Result<Suggestion, String>>,
}

/// Lines of the repository that disprove a person's reason for declining a finding. The engine has checked that they
/// exist.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contradiction {
    pub path: RepoPath,
    /// The number of the first quoted line, in the new version of the file.
    pub line: u32,
    /// The quoted lines of code, as they are in the file. A long quote is shortened.
    pub code: String,
    /// The model's explanation of how the quoted code disproves the person's reason for declining a finding.
    pub why: String,
}

/// The model's answer about a message, before its quote is checked.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ReplyAnswer {
    intent: Intent,
    contradiction: Option<RawContradiction>,
    answer: Option<String>,
    fix: Option<RawSuggestion>,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Intent {
    Decline,
    #[default]
    Other,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct RawContradiction {
    path: String,
    quote: String,
    why: String,
}

impl Answer for ReplyAnswer {
    const KEY: &'static str = "intent";

    fn read(fields: &Fields<'_>) -> Option<Self> {
        let read_contradiction = |it: Fields<'_>| {
            let (path, quote) = (it.text("path", MAX_PROSE)?, it.code("quote")?);
            Some(RawContradiction { path, quote, why: it.text("why", MAX_REMARK)? })
        };
        let declines = fields.word::<String>(Self::KEY)? == "decline";
        Some(Self {
            intent: if declines { Intent::Decline } else { Intent::Other },
            contradiction: read_contradiction(fields.nested("contradiction")),
            answer: fields.text("answer", MAX_PROSE),
            fix: RawSuggestion::read(&fields.nested("fix")),
        })
    }
}

impl Engine<'_> {
    /// Has the model respond to each person's comment in `messages`. Returns, in order, each response or the reason why
    /// there is none.
    pub async fn respond(
        &self,
        change: Change,
        messages: &[Message],
    ) -> Vec<Result<Response, String>> {
        if let Some(why) = self.rules.broken() {
            return vec![Err(why.to_owned()); messages.len()];
        }
        let scope = Scope::new(change, self.rules, self.head).await;
        let prompts = Prompts::new(self, &scope, None);
        let session = Session::new(self, &scope);
        let respond = async |message: &Message| {
            let budget = self.model.profile().concise.prompt_tokens.or_max();
            let room = budget.saturating_sub(prompts.reply(&[], "", message).tokens());
            let room = session.context.room_without_tools(Stage::Reply, room).min(MAX_DIFF_TOKENS);
            let pieces = relevant(message, &prompts, room);
            let meant = verify::around(&message.ranges(), verify::CLAIM_MARGIN, &scope);
            let focus = Focus::Claims(&meant, message.finding.as_slice());
            let build = |context: &str| prompts.reply(&pieces, context, message);
            let prompt =
                session.context.add_context(&prompts, (&pieces, focus), build(""), build).await;
            let tool_loop = session.context.tool_loop(&prompt, messages.len());
            let ReplyAnswer { intent, contradiction, answer, fix } =
                session.calls.ask_whole(&prompt, Some(tool_loop)).await?;
            let contradiction = confirm(contradiction, &scope, session.codebase()).await;
            let fix = match fix {
                Some(fix) => Some(check_fix(&fix, &scope, session.codebase()).await),
                None => None,
            };
            Ok(Response { declines: intent == Intent::Decline, contradiction, answer, fix })
        };
        join_all(messages.iter().map(respond)).await
    }
}

/// The parts of the diff that the model sees when it answers a person's comment, within `room` tokens. First come the
/// lines around the comment, then the hunks of the same file, then other hunks.
fn relevant(
    message: &Message,
    Prompts { scope, prompt_rules, .. }: &Prompts<'_>,
    mut room: usize,
) -> Vec<Piece> {
    let mut fits = |pieces: &[Piece]| {
        let size = tokens::count(&listing::list(pieces, scope, prompt_rules));
        room.checked_sub(size).inspect(|left| room = *left).is_some()
    };
    let ranges = message.ranges();
    let near = verify::MARGINS.map(|margin| verify::around(&ranges, margin, scope));
    let mut pieces = near.into_iter().find(|pieces| fits(pieces)).unwrap_or_default();

    let own_hunk = pieces.first().map(|piece| (piece.file, piece.hunk));
    let mut files: Vec<_> = scope.readable().collect();
    files.sort_by_key(|(file, _)| own_hunk.is_none_or(|(own, _)| own != *file));
    for (file, change) in files {
        for (hunk, whole) in change.hunks().iter().enumerate() {
            let piece = [Piece::new(file, hunk, 0..whole.lines.len())];
            if own_hunk != Some((file, hunk)) && fits(&piece) {
                pieces.extend(piece);
            }
        }
    }
    pieces.sort_by_key(|piece| (piece.file, piece.hunk));
    pieces
}

/// Checks the edit that the model offers in a reply, as an edit of `/improve` is checked. The error says why it failed.
async fn check_fix(
    fix: &RawSuggestion,
    scope: &Scope,
    codebase: &Codebase<'_>,
) -> Result<Suggestion, String> {
    let fix = fix.check(Output::Edits, scope, codebase).await.map_err(|why| why.to_string())?;
    if fix.original.len() + fix.replacement.len() > MAX_FIX_BYTES {
        return Err("it is too long for a reply".into());
    }
    Ok(fix)
}

/// Checks the code that the model quotes to disprove a person's reason for declining a finding. Returns `None` unless
/// the quote is really in the new version of its file.
async fn confirm(
    raw: Option<RawContradiction>,
    scope: &Scope,
    codebase: &Codebase<'_>,
) -> Option<Contradiction> {
    let RawContradiction { path, quote, why } = raw?;
    let claim = Claim {
        path,
        side: Some(Side::New),
        line: None,
        quote,
        title: String::new(),
        body: why,
        risk: Risk::Low,
        confidence: Confidence::High,
        replacement: None,
        other_places: Vec::new(),
        evidence: Vec::new(),
        rule: None,
    };
    let found = ground::ground(codebase, scope, &[claim]).await.pop()?;
    let code = shorten(&found.code().join("\n"), MAX_QUOTED_CHARS);
    let Finding { path, start_line: line, body: why, grounded, side, .. } = found;
    (grounded && side == Side::New).then_some(Contradiction { path, line, code, why })
}
