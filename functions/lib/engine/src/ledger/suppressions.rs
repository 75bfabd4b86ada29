//! Applies the suppressions that are in force to findings.

use jiff::civil::Date;

use crate::config::suppressions::{Suppression, SuppressionScope};
use crate::config::{ReviewSettings, Rules};
use crate::ledger::{Entry, Origin, Status};
use crate::report::{Finding, is_same_title};

/// The suppressions that are in force for one review.
pub(crate) struct ActiveSuppressions {
    rules: Vec<(Suppression, SuppressionScope)>,
    /// False if the repository's file of suppressions could not be read.
    is_complete: bool,
}

impl ActiveSuppressions {
    /// Collects the unexpired suppressions in the repository's file, and those added through comments (`lessons`).
    /// There are none if suppressions are switched off, or if that file cannot be read.
    pub(crate) fn of(
        settings: &ReviewSettings,
        rules: &Rules,
        lessons: &[Suppression],
        today: Date,
    ) -> Self {
        let (file, redactor) = (rules.suppressions(), rules.redactor());
        // A file that cannot be read may be one that switches suppressions off.
        let is_on = settings.memory_enabled && file.is_some_and(|file| file.enabled);
        let all = file.iter().flat_map(|file| &file.suppressions).chain(lessons);
        let compile = |rule: &Suppression| {
            let title = rule.title.as_deref().map(|title| redactor.text(title).into_owned());
            let rationale = redactor.text(&rule.rationale).into_owned();
            (Suppression { rationale, title, ..rule.clone() }, SuppressionScope::of(rule))
        };
        let rules = all.filter(|it| is_on && !it.has_expired(today)).map(compile).collect();
        Self { rules, is_complete: file.is_some() }
    }

    /// Whether the suppression with this `id` is no longer in force. False if that is unknown, because the repository's
    /// file of suppressions could not be read.
    pub(crate) fn has_dropped(&self, id: &str) -> bool {
        self.is_complete && self.rules.iter().all(|(rule, _)| rule.id != id)
    }

    /// The suppressions that may hide `finding`: those whose path and line match it. Only a suppression for an accepted
    /// risk may hide a high-risk or critical finding.
    pub(crate) fn over<'a>(&'a self, finding: &Finding) -> impl Iterator<Item = &'a Suppression> {
        let applies = move |(rule, scope): &&(Suppression, SuppressionScope)| {
            scope.has_finding(finding) && rule.feedback.may_hide(finding.risk)
        };
        self.rules.iter().filter(applies).map(|(rule, _)| rule)
    }

    /// The id of a suppression that clearly hides this finding: it covers the finding's place and risk, and names its
    /// id, or else its title, or else its line. For others, the model decides during verification whether they apply.
    pub(crate) fn hiding(&self, finding: &Finding) -> Option<&str> {
        let means = |rule: &&Suppression| {
            rule.risk.is_none_or(|risk| finding.risk <= risk)
                && match (&rule.finding, &rule.title) {
                    (Some(id), _) => *id == finding.id,
                    (None, Some(title)) => is_same_title(title, &finding.title),
                    (None, None) => rule.place().1.is_some(),
                }
        };
        self.over(finding).find(means).map(|rule| rule.id.as_str())
    }

    /// Whether a suppression has this open finding's id, but may have been written for a different defect. Any defect
    /// on the same code gets the same id, so the title must match too, unless a built-in check made the finding.
    pub(crate) fn names_another(&self, Entry { finding, origin, status, .. }: &Entry) -> bool {
        let means_it = |rule: &Suppression| match &rule.title {
            Some(title) => is_same_title(title, &finding.title),
            None => *origin == Origin::Code,
        };
        let mut naming =
            self.over(finding).filter(|rule| rule.finding.as_ref() == Some(&finding.id)).peekable();
        *status == Status::Open && naming.peek().is_some() && !naming.any(means_it)
    }
}
