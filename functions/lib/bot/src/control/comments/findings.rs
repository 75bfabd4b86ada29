//! Closes the findings that a person resolves or dismisses.

use nitless_engine::tasks::reply::Response;
use nitless_engine::{Resolution, Status};

use super::CommentHandler;
use super::parser::{Directive, Named};
use crate::control::act::ActionError;
use crate::error::Error;
use crate::records::Record;
use crate::render::{DirectiveResult, Reply};
use crate::state::CommentOutcome;

/// The most findings declined in one comment whose reasons the model checks against the code. The rest are declined
/// with no such check.
const MAX_RECHECKS: usize = 20;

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
                Named::Unknown(id) => {
                    results.push(DirectiveResult::Unknown(id));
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
        self.ask(&messages).await
    }

    /// The ID of the finding whose thread the comment is in.
    pub(super) async fn finding_of_thread(&self) -> Result<Option<String>, ActionError> {
        let Some(thread) = self.thread() else { return Ok(None) };
        let root_comments = self.executor.posts.root_comments().await?;
        Ok(root_comments.into_iter().find(|(_, root)| root.id == thread).map(|(id, _)| id))
    }

    /// Whether a finding is open, or was closed by the comment that is being handled.
    pub(super) fn is_undecided(&self, record: &Record) -> bool {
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
    pub(super) async fn decline(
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
        let rationale = reason.as_deref().unwrap_or("A person with write access dismissed it.");
        self.executor.learn(&finding, rationale, self.author).await?;
        self.decide(record, Status::Declined(self.author.to_string()));
        Ok(DirectiveResult::Declined(finding))
    }
}
