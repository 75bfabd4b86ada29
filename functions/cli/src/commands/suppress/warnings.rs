//! Finds the reasons why a new suppression would hide nothing.

use std::path::Path;

use anyhow::Context;
use nitless_core::{Change, RepoPath, Source};
use nitless_engine::config::suppressions::{
    EVERYWHERE, Feedback, SUPPRESSIONS_FILE, Suppression, SuppressionScope, SuppressionsFile,
};
use nitless_engine::report::{ID_LENGTH, is_same_title};
use nitless_engine::{Finding, LastValid, ReviewSettings, Rules};

use crate::git::Repository;

/// A suppression that `nitless suppress add` has just saved, with what is needed to judge its effect.
pub(super) struct Addition<'a> {
    pub(super) rule: &'a Suppression,
    /// The finding that the suppression names, if a recent review on this machine made it.
    pub(super) finding: Option<&'a Finding>,
    /// The file of suppressions as it was before the addition.
    pub(super) before: &'a SuppressionsFile,
    pub(super) settings: &'a ReviewSettings,
}

impl Addition<'_> {
    /// A warning for each reason why the suppression hides nothing, or may not. Each says what to do.
    pub(super) async fn warnings(&self) -> Vec<String> {
        let mut warnings = self.switched_off();
        warnings.extend(self.duplicate());
        warnings.extend(self.unknown_id());
        warnings.extend(self.mismatches());
        match self.problems_in_work_tree().await {
            Ok(problems) => warnings.extend(problems),
            Err(error) => warnings.push(format!("the scope was not checked: {error:#}")),
        }
        warnings
    }

    /// A warning for each setting that stops the suppression from being used.
    fn switched_off(&self) -> Vec<String> {
        let Suppression { finding, title, .. } = self.rule;
        let needs_verifier =
            finding.is_none() && title.is_none() && SuppressionScope::of(self.rule).line.is_none();
        let in_file = format!("`enabled` in {SUPPRESSIONS_FILE}");
        let switches = [
            ("REVIEW_MEMORY_ENABLED", self.settings.memory_enabled),
            ("REVIEW_REPO_CONFIG_ENABLED", self.settings.repo_config_enabled),
            ("REVIEW_VERIFIER_ENABLED", self.settings.verifier_enabled || !needs_verifier),
            (in_file.as_str(), self.before.enabled),
        ];
        let off = switches.into_iter().filter(|(_, is_on)| !is_on);
        off.map(|(name, _)| hides_nothing(&format!("{name} is false"), "Set it to true")).collect()
    }

    /// A warning if the file already had this suppression, or another that hides all that this one would.
    fn duplicate(&self) -> Option<String> {
        let (rule, earlier) = (self.rule, &self.before.suppressions);
        let id = &rule.id;
        match earlier.iter().find(|old| old.id == *id) {
            Some(old) if old == rule => {
                Some(format!("the suppression {id} exists already, so nothing was changed"))
            }
            Some(_) => Some(format!("the suppression {id} existed already, and was replaced")),
            None => {
                let old = earlier.iter().find(|old| self.is_covered_by(old))?;
                Some(format!(
                    "this suppression hides nothing new, because the suppression {} hides the same. To remove the \
                     new one, run `nitless suppress remove {id}`",
                    old.id
                ))
            }
        }
    }

    /// Whether the suppression `old` hides all that the new suppression would, for at least as long.
    fn is_covered_by(&self, old: &Suppression) -> bool {
        let rule = self.rule;
        let is_same_subject = match (&rule.finding, &rule.title) {
            (Some(_), _) => old.finding == rule.finding && old.risk >= rule.risk,
            (None, Some(_)) => old.finding.is_none() && old.title == rule.title,
            (None, None) => old.finding.is_none() && old.rationale == rule.rationale,
        };
        let reaches_as_far = if let Some(finding) = self.finding {
            SuppressionScope::of(old).has_finding(finding) && old.feedback.may_hide(finding.risk)
        } else {
            (old.scope == rule.scope || old.scope == EVERYWHERE)
                && (old.feedback == Feedback::AcceptedRisk
                    || rule.feedback != Feedback::AcceptedRisk)
        };
        let lasts_as_long =
            old.expires.is_none_or(|last| rule.expires.is_some_and(|own| own <= last));
        is_same_subject && reaches_as_far && lasts_as_long
    }

    /// A warning if `--finding` gives an id that no recent review on this machine has.
    fn unknown_id(&self) -> Option<String> {
        let (Some(id), None) = (&self.rule.finding, self.finding) else { return None };
        if id.len() != ID_LENGTH
            || !id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        {
            let cause = format!(
                "`{id}` is not a finding's id, which is {ID_LENGTH} characters from 0-9 and a-f"
            );
            return Some(self.must_be_redone(&cause, "the id that the review shows"));
        }
        let advice = if self.rule.title.is_some() {
            "Check the id, unless the finding is from a pull request or another machine"
        } else {
            "Check the id. If the finding is from a pull request or another machine, also give its --title"
        };
        Some(format!(
            "this suppression may hide nothing, because no review on this machine in the last week has a finding \
             with the id {id}. {advice}"
        ))
    }

    /// A warning for each way in which the suppression does not fit the finding that it names.
    fn mismatches(&self) -> Vec<String> {
        let Some(finding @ Finding { path, start_line, risk, title, .. }) = self.finding else {
            return Vec::new();
        };
        let Suppression { feedback, scope, .. } = self.rule;
        let mut warnings = Vec::new();
        if !feedback.may_hide(*risk) {
            let cause = format!("the finding's risk is {risk}, which {feedback} cannot hide");
            warnings.push(self.must_be_redone(&cause, "--feedback accepted_risk"));
        }
        if !SuppressionScope::of(self.rule).has_finding(finding) {
            let cause =
                format!("the finding is at {path}:{start_line}, outside the scope `{scope}`");
            warnings.push(self.must_be_redone(&cause, "no --scope"));
        }
        if self.rule.title.as_ref().is_some_and(|given| !is_same_title(given, title)) {
            let cause = format!("the finding's title is \"{title}\"");
            warnings.push(self.must_be_redone(&cause, "no --title"));
        }
        warnings
    }

    /// A warning if git ignores the file of suppressions, and one if the scope has no code that is reviewed.
    async fn problems_in_work_tree(&self) -> anyhow::Result<Vec<String>> {
        let subject = Repository::open(Path::new(".")).await?.select_work_tree(None).await?;
        let files = subject.head.context("there is no work tree here")?;
        let mut paths = files.list(&"".into()).await?;
        let mut warnings = Vec::new();
        if !paths.iter().any(|path| path.as_str() == SUPPRESSIONS_FILE) {
            let fix = format!("Run `git add --force {SUPPRESSIONS_FILE}`");
            warnings.push(hides_nothing("git ignores its file", &fix));
        }
        // A finding can be on a file that the change deletes.
        paths.extend(subject.change.files.into_iter().map(|file| file.path));
        warnings.extend(self.empty_scope(&*files, paths).await);
        Ok(warnings)
    }

    /// A warning if the scope matches none of the repository's `paths`, only ignored ones, or no line of them.
    async fn empty_scope(&self, files: &dyn Source, mut paths: Vec<RepoPath>) -> Option<String> {
        if let Some(Finding { path, grounded: true, .. }) = self.finding
            && !paths.contains(path)
        {
            return Some(format!(
                "this suppression may hide nothing, because the finding's file {path} is not in this work tree. \
                 Check that the finding is from this repository"
            ));
        }
        let (scope, written) = (SuppressionScope::of(self.rule), &self.rule.scope);
        paths.retain(|path| scope.has_file(path));
        if paths.is_empty() {
            let cause = format!("no file matches the scope `{written}`");
            return Some(
                self.must_be_redone(
                    &cause,
                    "a path from the repository's root, PATH:LINE or a glob",
                ),
            );
        }
        let rules = Rules::load(
            self.settings,
            Some(files).into(),
            &Change::default(),
            &LastValid::default(),
        )
        .await;
        // A file that may hold secrets is hidden from the model, but the secret scan reports on it.
        paths.retain(|path| rules.exclusion(path).is_none() || rules.is_denied(path));
        if paths.is_empty() {
            let cause = format!("reviews ignore every file that matches the scope `{written}`");
            return Some(self.must_be_redone(&cause, "another --scope"));
        }
        // A named finding's line may be in the old version of its file.
        let (Some(line), None) = (scope.line, self.finding) else { return None };
        for path in &paths {
            let Ok(Some(text)) = files.read(path).await else { return None };
            if (1..=text.lines().count()).contains(&(line as usize)) {
                return None;
            }
        }
        Some(
            self.must_be_redone(&format!("the line `{written}` does not exist"), "another --scope"),
        )
    }

    /// A warning that the suppression hides nothing for `cause`, and must be added again with the `correction`.
    fn must_be_redone(&self, cause: &str, correction: &str) -> String {
        let id = &self.rule.id;
        hides_nothing(
            cause,
            &format!("Run `nitless suppress remove {id}`, and add it again with {correction}"),
        )
    }
}

fn hides_nothing(cause: &str, fix: &str) -> String {
    format!("this suppression hides nothing, because {cause}. {fix}")
}
