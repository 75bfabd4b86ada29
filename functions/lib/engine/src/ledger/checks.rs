//! The checks that need no model: for an added secret, which the model never sees, and for a repository file that the
//! change breaks.

use nitless_core::{ChangeKind, FileChange, RepoPath, Side, Source};

use crate::config::ReviewSettings;
use crate::config::rules::{self, RawMistake};
use crate::ground::Location;
use crate::ledger::{Entry, secrets};
use crate::report::{Confidence, Finding, Risk};
use crate::scope::Scope;

#[derive(Default)]
pub(crate) struct Checks {
    pub(crate) findings: Vec<Entry>,
    pub(crate) notes: Vec<String>,
    /// How many of the changed files are Nitless configuration files that are valid after the change, or deleted.
    pub(crate) sound_repository_files: usize,
    unvalidated: Vec<RepoPath>,
}

impl Checks {
    pub(crate) async fn run(
        settings: &ReviewSettings,
        head: Option<&dyn Source>,
        scope: &Scope,
    ) -> Self {
        let mut checks = Self::default();
        for file in &scope.files {
            checks.findings.extend(secrets::findings(file, scope));
            if settings.repo_config_enabled && rules::is_repository_file(&file.change.path) {
                checks.validate(&file.change, head, scope).await;
            }
        }
        checks
    }

    /// Whether the built-in checks, such as the secret scan, ran on this file in this round. If so, they would have
    /// found an earlier problem again if it were still there.
    pub(crate) fn have_covered(&self, path: &RepoPath, scope: &Scope) -> bool {
        scope.file(path).is_some_and(|file| file.kind.is_scanned())
            && !self.unvalidated.contains(path)
    }

    async fn validate(&mut self, file: &FileChange, head: Option<&dyn Source>, scope: &Scope) {
        let path = &file.path;
        let text = match head {
            _ if file.kind == ChangeKind::Deleted => Ok(Some(String::new())),
            Some(head) => head.read(path).await.map_err(|error| error.to_string()),
            None => Ok(None),
        };
        let text =
            text.and_then(|text| text.ok_or_else(|| "only a part of the file is available".into()));
        match text.map(|text| rules::validate(&text)) {
            Ok(Ok(notes)) => {
                self.sound_repository_files += 1;
                self.notes.extend(notes.iter().map(|note| format!("After this change: {note}")));
            }
            Ok(Err(RawMistake { line, why })) => {
                let body = format!(
                    "This file is invalid: {why}. If it is merged, reviews will use its last valid \
                     copy, or fail if there is none. Fix it, and check it with `nitless validate`."
                );
                let title = "This change leaves the review configuration invalid".into();
                let line = line.unwrap_or(1);
                let location = Location::of_lines(file, Side::New, line..=line);
                let finding = location.into_finding(title, body, Risk::High, Confidence::High);
                self.findings.push(Entry::by_code(Finding { verified: true, ..finding }, scope));
            }
            Err(why) => {
                self.notes.push(format!("The edit to `{path}` was not checked: {why}. To check it, run `nitless validate`."));
                self.unvalidated.push(path.clone());
            }
        }
    }
}
