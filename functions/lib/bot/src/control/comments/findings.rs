//! Handles comments about findings: directives, replies in their threads, and questions.

use nitless_core::content::visible_prose;
use nitless_engine::tasks::reply::Response;
use nitless_engine::{Message, Resolution, Status};
use nitless_forge::UserComment;

use super::parser::{self, Directive, Named};
use super::{CommentHandler, IGNORE, Permission};
use crate::control::act::{ActionError, Executor};
use crate::error::Error;
use crate::records::Record;
use crate::render::{DirectiveResult, Marker, Reply};
use crate::state::{CommentEffect, CommentOutcome};

/// The most findings declined in one comment whose reasons the model checks against the code. The rest are declined
/// with no such check.
const MAX_RECHECKS: usize = 20;
/// How many of a review thread's latest comments the model sees when it answers in that thread.
const MAX_THREAD: usize = 10;
const MAX_MESSAGE_CHARS: usize = 8_000;

impl CommentHandler<'_> {
    /// Closes the findings that a comment names after `@bot resolved` or `@bot declined`. If the model has to check a
    /// reason for declining, this asks it, and control calls this again with the model's answer.
    pub(super) async fn directives(
        &self,
        directives: &[Directive],
    ) -> Result<CommentOutcome, ActionError> {
        let thread_finding = self.finding_of_thread().await?;
        let mut ledger = self.executor.ledger().await?;
        let findings: Vec<_> = ledger.records.iter().map(Record::finding).collect();
        let named = directives.iter().flat_map(|directive| {
            let named = directive.names(&findings, thread_finding.as_deref());
            named.into_iter().map(|named| (directive.declines, named))
        });

        let (mut results, mut messages) = (Vec::new(), Vec::new());
        for (declines, named) in named.collect::<Vec<_>>() {
            let (record, reason) = match named {
                Named::One(id, reason) => {
                    (ledger.get(&id).expect("it was named from these"), reason)
                }
                Named::Unknown => {
                    results.push(DirectiveResult::Unknown);
                    continue;
                }
                Named::Ambiguous(ids) => {
                    results.push(DirectiveResult::Ambiguous(ids));
                    continue;
                }
            };
            let finding = record.finding().clone();
            let reason_to_check = if self.may_dispute(record) { reason.as_ref() } else { None };
            results.push(match (reason_to_check, self.analysis) {
                _ if !self.is_undecided(record) => {
                    DirectiveResult::AlreadyClosed(finding, record.entry.status.clone())
                }
                _ if self.predates_raise(record) => DirectiveResult::RiskRaised(finding),
                _ if !declines => {
                    self.mark_resolved(record);
                    DirectiveResult::Resolved(finding)
                }
                (Some(reason), None) if messages.len() < MAX_RECHECKS => {
                    let text = format!("I decline this finding. {reason}");
                    messages.push(self.message(&text, Some(record), &[]));
                    continue;
                }
                (Some(_), Some(analysis)) if record.is_open() => {
                    let response = analysis.on(Some(&finding.id));
                    // A writer's decline is accepted by default, and an outage does not change that.
                    let declined = self.decline(record, reason.as_deref(), response.ok()).await?;
                    match response {
                        Ok(_) => declined,
                        Err(cause) => DirectiveResult::Unchecked(finding, cause.to_owned()),
                    }
                }
                _ => self.decline(record, reason.as_deref(), None).await?,
            });
        }
        ledger.save(None).await?;
        if messages.is_empty() {
            return Ok(self.reply(&Reply::Results(&results), None));
        }
        self.ask(&messages, None).await
    }

    /// Handles a mention of the bot or a reply in a thread. A reply may decline (reject) that thread's finding.
    pub(super) async fn converse(&self, is_mention: bool) -> Result<CommentOutcome, ActionError> {
        let Executor { state, control, posts, .. } = self.executor;
        let settings = &control.settings.commands;
        let thread_finding = self.finding_of_thread().await?;
        let mut ledger = self.executor.ledger().await?;
        let record = thread_finding.as_deref().and_then(|id| ledger.get(id));
        let may_decline = self.permission == Permission::Writer
            && record.as_ref().is_some_and(|it| self.is_undecided(it));
        let reason = if may_decline { parser::unquoted_text(&self.comment.body) } else { None };
        let wants_answer = is_mention && settings.replies_enabled && !state.requests.is_paused();
        // When the analysis arrives, this comment's answer has been counted already.
        let answers = state.requests.answers.saturating_sub(usize::from(self.analysis.is_some()));
        let max_answers = settings.max_replies.or_max();
        let may_answer = wants_answer && answers < max_answers;

        let Some(analysis) = self.analysis else {
            let effect = wants_answer.then_some(CommentEffect::Answer);
            if reason.is_none() && wants_answer && answers == max_answers {
                // Only the first question beyond the limit gets this reply.
                return Ok(self.reply(&Reply::OutOfAnswers, effect));
            } else if reason.is_none() && !may_answer {
                return Ok(IGNORE);
            }
            let mut thread = Vec::new();
            if self.thread().is_some() {
                thread = posts.forge.line_comments(posts.number).await?;
            }
            if may_answer {
                self.acknowledge().await?;
            }
            let message = self.message(&self.comment.body, record.as_deref(), &thread);
            return self.ask(&[message], effect).await;
        };
        let response = match analysis.on(record.as_ref().and(thread_finding.as_deref())) {
            Ok(response) => response,
            Err(cause) => return Ok(self.reply(&Reply::AnalysisFailed(cause), None)),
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
            Some(answer) if may_answer => self.reply(&Reply::Answer(answer), None),
            None if may_answer => {
                self.reply(&Reply::AnalysisFailed("the model gave no answer"), None)
            }
            _ => IGNORE,
        })
    }

    /// The ID of the finding whose thread the comment is in.
    async fn finding_of_thread(&self) -> Result<Option<String>, ActionError> {
        let Some(thread) = self.thread() else { return Ok(None) };
        let root_comments = self.executor.posts.root_comments().await?;
        Ok(root_comments.into_iter().find(|(_, root)| root.id == thread).map(|(id, _)| id))
    }

    /// Whether a finding is open, or was closed by the comment that is being handled.
    fn is_undecided(&self, record: &Record) -> bool {
        record.is_open() || record.decided_in == Some(self.comment.id)
    }

    /// Whether an open finding's severity was raised after the comment being handled was written.
    pub(super) fn predates_raise(&self, record: &Record) -> bool {
        record.is_open()
            && record.raised_at.is_some_and(|at| self.comment.at.as_second() < at.as_second())
    }

    /// Whether the bot may object when a person declines this open finding. If the settings allow objections, it
    /// objects once, and accepts the next time.
    fn may_dispute(&self, record: &Record) -> bool {
        self.executor.settings.commands.recheck_declines
            && record.is_open()
            && record.disputed_in.is_none_or(|comment| comment == self.comment.id)
    }

    /// Sets a finding's status on behalf of the comment's author.
    fn decide(&self, record: &mut Record, status: Status) {
        self.executor.settle(record, status, self.author);
        record.decided_in = Some(self.comment.id);
    }

    /// Closes a finding that the comment's author says is resolved.
    pub(super) fn mark_resolved(&self, record: &mut Record) {
        self.decide(record, Status::Resolved(Resolution::Declared(self.author.to_string())));
    }

    /// Declines a finding and, unless it is high or critical, suppresses it. It stays open if the model's `response`
    /// contradicts the reason and the bot may still object, or if its severity was raised after the comment was
    /// written.
    async fn decline(
        &self,
        record: &mut Record,
        reason: Option<&str>,
        response: Option<&Response>,
    ) -> Result<DirectiveResult, Error> {
        let finding = record.finding().clone();
        let reason = reason.map(|it| self.redactor.text(it));
        if self.predates_raise(record) {
            return Ok(DirectiveResult::RiskRaised(finding));
        }
        let contradiction = response.and_then(|response| response.contradiction.clone());
        if let Some(contradiction) = contradiction
            && self.may_dispute(record)
        {
            record.disputed_in = Some(self.comment.id);
            let reason = reason.unwrap_or_default().into();
            return Ok(DirectiveResult::Disputed(finding, reason, contradiction));
        }
        let rationale = reason.as_deref().unwrap_or("A writer declined it.");
        self.executor.learn(&finding, rationale, self.author).await?;
        self.decide(record, Status::Declined(self.author.to_string()));
        Ok(DirectiveResult::Declined(finding))
    }

    /// Builds the redacted message that asks the model about a comment's `text`. It includes the finding under
    /// discussion (`record`), if any, and the earlier `comments` of the same thread.
    fn message(&self, text: &str, record: Option<&Record>, comments: &[UserComment]) -> Message {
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
        }
    }
}
