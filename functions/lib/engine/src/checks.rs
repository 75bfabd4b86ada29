//! Findings that plain code makes: an added secret, which the model never sees, and a repository
//! file that the change breaks.

use std::collections::BTreeMap;

use crate::change::{ChangeKind, FileChange, Side};
use crate::ground::Location;
use crate::report::{Confidence, Finding, Risk};
use crate::rules::{self, Validation};
use crate::scope::Scope;
use crate::{RepoPath, ReviewSettings, Source};

/// How many further lines a finding about secrets names.
const MAX_LINES_NAMED: usize = 10;

#[derive(Default)]
pub(crate) struct Checks {
    pub(crate) findings: Vec<Finding>,
    pub(crate) notes: Vec<String>,
    /// How many of the changed files are repository files that the change leaves in order.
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
            let mut kinds = BTreeMap::<_, Vec<u32>>::new();
            for (line, hit) in &file.secrets {
                kinds.entry((hit.label.as_str(), hit.certain)).or_default().push(*line);
            }
            for ((label, certain), lines) in kinds {
                checks.findings.push(secret(&file.change, label, certain, lines));
            }
            if settings.repo_config_enabled && rules::is_repository_file(&file.change.path) {
                checks.validate(&file.change, head).await;
            }
        }
        checks
    }

    /// Whether they would have found what they once found in a file, if it were still there.
    pub(crate) fn have_covered(&self, path: &RepoPath, scope: &Scope) -> bool {
        scope.find(path.as_str()).is_some() && !self.unvalidated.contains(path)
    }

    async fn validate(&mut self, file: &FileChange, head: Option<&dyn Source>) {
        let path = &file.path;
        let text = match head {
            _ if file.kind == ChangeKind::Deleted => Ok(Some(String::new())),
            Some(head) => head.read(path).await.map_err(|error| error.to_string()),
            None => Ok(None),
        };
        let text = text.and_then(|text| text.ok_or_else(|| "its whole text is not at hand".into()));
        match text.map(|text| rules::validate(&text)) {
            Ok(Validation::Usable(notes)) => {
                self.sound_repository_files += 1;
                self.notes.extend(notes.iter().map(|note| format!("After this change: {note}")));
            }
            Ok(Validation::Invalid { line, why }) => {
                let body = format!(
                    "Once this is merged, the file cannot be read: {why}. Reviews will then use \
                     its last valid copy, or fail where there is none."
                );
                let title = "This change leaves the review configuration invalid".into();
                let line = line.unwrap_or(1);
                let location = Location::of_lines(file, Side::New, line..=line);
                self.findings.push(established(location, title, body, true));
            }
            Err(why) => {
                self.notes.push(format!("The edit to {path} was not validated: {why}."));
                self.unvalidated.push(path.clone());
            }
        }
    }
}

/// One finding for all the secrets of one kind in a file, on the first of their `lines`.
fn secret(file: &FileChange, label: &str, certain: bool, mut lines: Vec<u32>) -> Finding {
    lines.dedup();
    let (title, body) = if certain {
        (
            format!("Secret committed: {label}"),
            "Anyone who can read this repository or its history can use this credential. Revoke \
             it, since a later commit does not take it out of the history, and load its \
             replacement from the environment or a secret store.",
        )
    } else {
        (
            format!("Possible secret: {label}"),
            "This value looks like a credential, so it was hidden from the model. If it is one, \
             revoke it and load its replacement from the environment or a secret store.",
        )
    };
    let others: Vec<_> = lines[1..].iter().take(MAX_LINES_NAMED).map(u32::to_string).collect();
    let body = match lines.len() - 1 {
        0 => body.to_owned(),
        1 => format!("{body} There is another on line {}.", others[0]),
        2..=MAX_LINES_NAMED => format!("{body} There are more on lines {}.", others.join(", ")),
        more => format!("{body} There are {more} more, starting on lines {}.", others.join(", ")),
    };
    established(Location::of_lines(file, Side::New, lines[0]..=lines[0]), title, body, certain)
}

/// A finding that needs no verifier. One that is only a guess stays out of the inline comments.
fn established(location: Location, title: String, body: String, certain: bool) -> Finding {
    let (risk, confidence) =
        if certain { (Risk::High, Confidence::High) } else { (Risk::Medium, Confidence::Low) };
    Finding { verified: certain, ..location.into_finding(title, body, risk, confidence) }
}
