//! Handles comments about findings: directives, replies in their threads, and questions.

use nitless_core::content::visible_prose;
use nitless_engine::Message;
use nitless_engine::ledger::{Resolution, Status};
use nitless_engine::tasks::reply::Response;
use nitless_forge::UserComment;

use super::parser::{self, Directive, Named};
use super::{Authority, CommentHandler, IGNORE};
use crate::control::act::{ActionError, Actor};
use crate::error::Error;
use crate::records::ledger::Record;
use crate::render::{Fate, Marker, Reply};
use crate::state::{CommentEffect, CommentOutcome};

/// The most declines in one comment that the model checks against the code. The rest are accepted unchecked.
const MAX_RECHECKS: usize = 20;
/// How many of a thread's last comments the model sees.
const MAX_THREAD: usize = 10;
const MAX_MESSAGE_CHARS: usize = 8_000;

impl CommentHandler<'_> {
    /// Resolves or declines the findings that the directives name. If a reason has to be checked, this asks the model
    /// and runs again with its analysis.
    pub(super) async fn directives(
        &self,
        directives: &[Directive],
    ) -> Result<CommentOutcome, ActionError> {
        let (actor, of_thread) = (self.actor, self.finding_of_thread().await?);
        let mut ledger = actor.ledger().await?;
        let findings: Vec<_> = ledger.records.iter().map(Record::finding).collect();
        let named = directives.iter().flat_map(|directive| {
            let named = directive.names(&findings, of_thread.as_deref());
            named.into_iter().map(|named| (directive.declines, named))
        });

        let (mut fates, mut messages) = (Vec::new(), Vec::new());
        for (declines, named) in named.collect::<Vec<_>>() {
            let (record, reason) = match named {
                Named::One(id, reason) => {
                    (ledger.get(&id).expect("it was named from these"), reason)
                }
                Named::Unknown => {
                    fates.push(Fate::Unknown);
                    continue;
                }
                Named::Ambiguous(ids) => {
                    fates.push(Fate::Ambiguous(ids));
                    continue;
                }
            };
            let finding = record.finding().clone();
            let checked = reason.as_ref().filter(|_| self.may_dispute(record));
            fates.push(match (checked, self.analysis) {
                _ if !self.is_undecided(record) => {
                    Fate::Already(finding, record.entry.status.clone())
                }
                _ if self.predates_raise(record) => Fate::Graver(finding),
                _ if !declines => {
                    self.decide(
                        record,
                        Status::Resolved(Resolution::Declared(self.author.to_string())),
                    );
                    Fate::Resolved(finding)
                }
                (Some(reason), None) if messages.len() < MAX_RECHECKS => {
                    let text = format!("I decline this finding. {reason}");
                    messages.push(self.message(&text, Some(record), &[]));
                    continue;
                }
                (Some(_), Some(analysis)) if record.is_open() => match analysis
                    .on(Some(&finding.id))
                {
                    Ok(response) => self.decline(record, reason.as_deref(), Some(response)).await?,
                    // A writer's decline is accepted by default, and an outage does not change that.
                    Err(cause) => {
                        self.decline(record, reason.as_deref(), None).await?;
                        Fate::Unchecked(finding, cause.to_owned())
                    }
                },
                _ => self.decline(record, reason.as_deref(), None).await?,
            });
        }
        ledger.save(None).await?;
        if messages.is_empty() {
            return Ok(self.reply(&Reply::Fates(&fates), None));
        }
        self.ask(&messages, None).await
    }

    /// Handles a mention, or a reply in a thread, which may decline that thread's finding.
    pub(super) async fn talk(&self, is_mention: bool) -> Result<CommentOutcome, ActionError> {
        let Actor { state, control, posts, .. } = self.actor;
        let (talk, of_thread) = (&control.settings.talk, self.finding_of_thread().await?);
        let mut ledger = self.actor.ledger().await?;
        let record = of_thread.as_deref().and_then(|id| ledger.get(id));
        let reason = parser::own_words(&self.said.body).filter(|_| {
            self.authority == Authority::Writer
                && record.as_ref().is_some_and(|it| self.is_undecided(it))
        });
        let wants_answer = is_mention && talk.replies_enabled && !state.requests.is_paused();
        // When the analysis arrives, this comment's answer has been counted already.
        let answers = state.requests.answers.saturating_sub(usize::from(self.analysis.is_some()));
        let may_answer = wants_answer && answers < talk.max_replies.or_max();

        let Some(analysis) = self.analysis else {
            let effect = wants_answer.then_some(CommentEffect::Answer);
            if reason.is_none() && !may_answer {
                let is_first_refusal = wants_answer && answers == talk.max_replies.or_max();
                return Ok(if is_first_refusal {
                    self.reply(&Reply::OutOfAnswers, effect)
                } else {
                    IGNORE
                });
            }
            let mut thread = Vec::new();
            if self.thread().is_some() {
                thread = posts.forge.line_comments(posts.number).await?;
            }
            if may_answer {
                self.acknowledge().await?;
            }
            return self
                .ask(&[self.message(&self.said.body, record.as_deref(), &thread)], effect)
                .await;
        };
        let response = match analysis.on(record.as_ref().and(of_thread.as_deref())) {
            Ok(response) => response,
            Err(cause) => return Ok(self.reply(&Reply::Unread(cause), None)),
        };
        if let Some(record) = record.filter(|_| reason.is_some() && response.declines) {
            let fate = self.decline(record, reason.as_deref(), Some(response)).await?;
            ledger.save(None).await?;
            return Ok(self.reply(&Reply::Fates(&[fate]), None));
        }
        Ok(match response.answer.as_deref() {
            Some(answer) if may_answer => self.reply(&Reply::Answer(answer), None),
            None if may_answer => self.reply(&Reply::Unread("the model gave no answer"), None),
            _ => IGNORE,
        })
    }

    /// The ID of the finding whose thread the comment is in.
    async fn finding_of_thread(&self) -> Result<Option<String>, ActionError> {
        let Some(thread) = self.thread() else { return Ok(None) };
        Ok(self
            .actor
            .posts
            .roots()
            .await?
            .into_iter()
            .find(|(_, root)| root.id == thread)
            .map(|(id, _)| id))
    }

    /// Whether a finding was open until this comment.
    fn is_undecided(&self, record: &Record) -> bool {
        record.is_open() || record.decided_in == Some(self.said.id)
    }

    /// Whether an open finding's risk was raised after this comment was written.
    pub(super) fn predates_raise(&self, record: &Record) -> bool {
        record.is_open()
            && record.raised_at.is_some_and(|at| self.said.at.as_second() < at.as_second())
    }

    /// Whether we may dispute a decline of this finding. We dispute once, and accept the next decline.
    fn may_dispute(&self, record: &Record) -> bool {
        self.actor.settings.talk.recheck_declines
            && record.is_open()
            && record.disputed_in.is_none_or(|comment| comment == self.said.id)
    }

    /// Sets a finding's status on behalf of the comment's author.
    fn decide(&self, record: &mut Record, status: Status) {
        self.actor.settle(record, status, self.author);
        record.decided_in = Some(self.said.id);
    }

    /// Declines a finding and adds a suppression for it, unless the model's `response` contradicts the reason.
    async fn decline(
        &self,
        record: &mut Record,
        reason: Option<&str>,
        response: Option<&Response>,
    ) -> Result<Fate, Error> {
        let (finding, reason) = (record.finding().clone(), reason.map(|it| self.redactor.text(it)));
        if self.predates_raise(record) {
            return Ok(Fate::Graver(finding));
        }
        let contradiction = response.and_then(|response| response.contradiction.clone());
        if let Some(contradiction) = contradiction.filter(|_| self.may_dispute(record)) {
            record.disputed_in = Some(self.said.id);
            return Ok(Fate::Disputed(finding, reason.unwrap_or_default().into(), contradiction));
        }
        self.actor
            .learn(&finding, reason.as_deref().unwrap_or("A writer declined it."), self.author)
            .await?;
        self.decide(record, Status::Justified(self.author.to_string()));
        Ok(Fate::Declined(finding))
    }

    /// Builds a redacted message for the model, with the earlier `comments` of the same thread.
    fn message(&self, text: &str, record: Option<&Record>, comments: &[UserComment]) -> Message {
        let clean = |text: &str| {
            self.redactor
                .text(&visible_prose(text))
                .chars()
                .take(MAX_MESSAGE_CHARS)
                .collect::<String>()
        };
        let is_before = |said: &&UserComment| {
            said.id < self.said.id
                && said.place.as_ref().map(|place| place.thread) == self.thread()
                && !matches!(Marker::read(&said.body), Some(Marker::Finding(_)))
        };
        let thread: Vec<_> = comments.iter().filter(is_before).collect();
        let spoken = |said: &&UserComment| {
            (said.author.as_ref().map_or("ghost", |it| it.as_str()).to_owned(), clean(&said.body))
        };
        let place = self.said.place.as_ref();
        Message {
            text: clean(text),
            finding: record.map(|record| record.finding().clone()),
            place: place.and_then(|place| Some((place.path.clone(), place.line?))),
            thread: thread[thread.len().saturating_sub(MAX_THREAD)..].iter().map(spoken).collect(),
        }
    }
}
