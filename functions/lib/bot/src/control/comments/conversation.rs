//! Answers questions, and reads replies in the threads of findings.

use std::cmp::Reverse;

use nitless_core::Side;
use nitless_core::content::visible_prose;
use nitless_engine::report::proposal::Suggestion;
use nitless_engine::{Finding, Message};
use nitless_forge::UserComment;

use super::{CommentHandler, IGNORE, Permission, parser};
use crate::control::act::{ActionError, Executor};
use crate::records::Record;
use crate::render::{Marker, OfferedFix, Reply};
use crate::state::{CommentAnalysis, CommentEffect, CommentOutcome, CommentStage, ReplyFix};

/// How many of a review thread's latest comments the model sees when it answers in that thread.
const MAX_THREAD: usize = 10;
const MAX_MESSAGE_CHARS: usize = 8_000;
/// The most findings that the model is shown with a question outside a finding's thread.
const MAX_CANDIDATES: usize = 20;

/// How a comment reaches the bot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Address {
    /// The comment is an `/ask` command. It is a question, so it dismisses nothing.
    Ask,
    Mention,
    /// The comment is a reply in a thread, and does not name the bot. It may be meant for a person.
    Thread,
}

impl CommentHandler<'_> {
    /// Handles a question to the bot or a reply in a thread. A reply may dismiss that thread's finding. The first call
    /// asks the model, and control calls this again with the model's analysis.
    pub(super) async fn converse(&self, address: Address) -> Result<CommentOutcome, ActionError> {
        let Executor { state, control, posts, .. } = self.executor;
        let settings = &control.settings.commands;
        let thread_finding = self.finding_of_thread().await?;
        let mut ledger = self.executor.ledger().await?;
        let record = thread_finding.as_deref().and_then(|id| ledger.get(id));
        let own_words = parser::unquoted_text(&self.comment.body);
        let is_addressed = address != Address::Thread;
        let is_writer = self.permission == Permission::Writer;
        let is_for_us = is_addressed || (is_writer && record.is_some() && own_words.is_some());
        let may_decline = address != Address::Ask
            && is_writer
            && record.as_ref().is_some_and(|it| self.is_undecided(it));
        let reason = own_words.filter(|_| may_decline);
        // A question that the model has read before a pause still gets its answer.
        let is_paused = state.requests.is_paused() && (self.analysis.is_none() || !is_addressed);
        let wants_answer = is_for_us && settings.replies_enabled && !is_paused;
        let (answers, max_answers) = (state.requests.answers, settings.max_replies.or_max());
        let may_answer = wants_answer && answers < max_answers;

        let Some(analysis) = self.analysis else {
            if reason.is_none() && !may_answer {
                // Of the mentions beyond the limit, only the first gets this reply.
                let explains = address == Address::Ask
                    || (is_addressed && wants_answer && answers == max_answers);
                let reply = || self.reply(&Reply::OutOfAnswers, Some(CommentEffect::Answer));
                return Ok(if explains { reply() } else { IGNORE });
            }
            let mut thread = Vec::new();
            if self.thread().is_some() {
                thread = posts.forge.line_comments(posts.number).await?;
            }
            if may_answer && address == Address::Mention {
                self.acknowledge().await?;
            }
            let message = self.message(&self.comment.body, record.as_deref(), &thread);
            let candidates =
                if record.is_some() { Vec::new() } else { self.candidates(&ledger.records) };
            return self
                .ask(&[Message { is_unaddressed: !is_addressed, candidates, ..message }])
                .await;
        };
        // A question counts toward the limit even if it gets no answer, because the call was paid for.
        let failed = |cause| {
            self.reply(&Reply::AnalysisFailed(cause), is_addressed.then_some(CommentEffect::Answer))
        };
        let response = match analysis.on(record.as_ref().and(thread_finding.as_deref())) {
            Ok(response) => response,
            Err(_) if !is_addressed && reason.is_none() => return Ok(IGNORE),
            Err(cause) => return Ok(failed(cause)),
        };
        if let Some(record) = record
            && reason.is_some()
            && response.declines
        {
            let result = self.decline(record, reason.as_deref(), Some(response)).await?;
            ledger.save(None).await?;
            return Ok(self.reply(&Reply::Results(&[result]), None));
        }
        Ok(match response.answer.as_deref() {
            Some(text) if may_answer => self.answer(text, response.fix.as_ref(), analysis),
            None if may_answer && is_addressed => failed("the model gave no answer"),
            _ => IGNORE,
        })
    }

    /// The findings that a question outside a finding's thread may be about: those whose ID it gives, and then the open
    /// ones, the most serious first.
    fn candidates(&self, records: &[Record]) -> Vec<Finding> {
        let is_named = |record: &Record| self.comment.body.contains(&record.finding().id);
        let mut records: Vec<_> =
            records.iter().filter(|it| !it.is_withheld && (it.is_open() || is_named(it))).collect();
        records.sort_by_key(|record| Reverse((is_named(record), record.finding().risk)));
        records.into_iter().take(MAX_CANDIDATES).map(|record| record.finding().clone()).collect()
    }

    /// Replies with the model's answer and the `fix` that it offers. A forge commits a suggestion to the lines of its
    /// thread, so a fix for other lines gets an inline comment of its own after the reply.
    fn answer(
        &self,
        text: &str,
        fix: Option<&Result<Suggestion, String>>,
        analysis: &CommentAnalysis,
    ) -> CommentOutcome {
        let Executor { pull, posts, .. } = self.executor;
        let is_current = analysis.head.as_ref() == Some(&pull.head);
        let can_commit = is_current && posts.forge.capabilities().commits_suggestions;
        let mut separate = None;
        let fix = fix.map(|fix| match fix {
            Ok(fix) if can_commit && self.is_on_lines_of(fix) => OfferedFix::ToCommit(fix),
            Ok(fix) => {
                separate = Some(fix).filter(|fix| can_commit && fix.inline);
                OfferedFix::ToCopy(fix)
            }
            Err(why) => OfferedFix::Rejected(why),
        });
        let mut outcome = self.reply(&Reply::Answer { text, fix }, Some(CommentEffect::Answer));
        if let CommentStage::Reply { fix, .. } = &mut outcome.stage {
            let head = pull.head.clone();
            *fix = separate.map(|it| Box::new(ReplyFix { suggestion: it.clone(), head }));
        }
        outcome
    }

    /// Whether the comment's thread is on exactly the lines that `fix` replaces.
    fn is_on_lines_of(&self, fix: &Suggestion) -> bool {
        self.comment.place.as_ref().is_some_and(|place| {
            (&place.path, place.side) == (&fix.path, Side::New)
                && place.start_line.or(place.line) == Some(fix.start_line)
                && place.line == Some(fix.line)
        })
    }

    /// Builds the redacted message that asks the model about a comment's `text`. It includes the finding under
    /// discussion (`record`), if any, and the earlier `comments` of the same thread.
    pub(super) fn message(
        &self,
        text: &str,
        record: Option<&Record>,
        comments: &[UserComment],
    ) -> Message {
        let clean = |text: &str| -> String {
            self.redactor.text(&visible_prose(text)).chars().take(MAX_MESSAGE_CHARS).collect()
        };
        let is_before = |comment: &&UserComment| {
            comment.id < self.comment.id
                && comment.place.as_ref().map(|place| place.thread) == self.thread()
                && !matches!(Marker::read(&comment.body), Some(Marker::Finding(_)))
        };
        let earlier: Vec<_> = comments.iter().filter(is_before).collect();
        let thread = earlier[earlier.len().saturating_sub(MAX_THREAD)..].iter().map(|comment| {
            let author = comment.author.as_ref().map_or("ghost", |it| it.as_str());
            (author.to_owned(), clean(&comment.body))
        });
        let place = self.comment.place.as_ref();
        Message {
            text: clean(text),
            finding: record.map(|record| record.finding().clone()),
            place: place.and_then(|place| Some((place.path.clone(), place.line?))),
            thread: thread.collect(),
            is_unaddressed: false,
            candidates: Vec::new(),
        }
    }
}
