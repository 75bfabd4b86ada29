//! Checks the file statuses of a report against the files that really changed.

use std::collections::HashMap;

use crate::report::{FileReport, FileStatus, Outcome, Report};
use crate::review::conclude;
use crate::scope::{Scope, ScopedFile};

const NOT_STATED: &str = "the report does not say that it was read";

/// Gives every changed file a status in an untrusted report. The report is trusted only on whether it read a file that
/// can be read. If it claims to be complete while a file is unread, its outcome becomes partial.
pub(super) fn confirm(report: &mut Report, scope: &Scope) {
    let mut stated: HashMap<_, _> = std::mem::take(&mut report.files)
        .into_iter()
        .map(|file| (file.path.clone(), file))
        .collect();
    let file_report = |file: &ScopedFile| match stated.remove(&file.change.path) {
        Some(FileReport { status: FileStatus::Reviewed, summary, .. }) => {
            FileReport { summary, ..file.report(None) }
        }
        Some(FileReport { status, reason, summary, .. }) if status.is_unread() => {
            FileReport { summary, ..file.report(Some((status, reason.unwrap_or_default()))) }
        }
        _ => file.report(Some((FileStatus::Omitted, NOT_STATED.into()))),
    };
    report.files = scope.files.iter().map(file_report).collect();
    let unread = report.files.iter().filter(|file| file.status.is_unread()).count();
    let claims_all_is_read = match report.outcome {
        Outcome::Reviewed => true,
        Outcome::Declined => report.files.iter().any(|it| it.reason.as_deref() == Some(NOT_STATED)),
        Outcome::Partial | Outcome::Failed => false,
    };
    if claims_all_is_read && unread + scope.unlisted_files > 0 {
        let files = conclude::count(unread + scope.unlisted_files, "changed file");
        (report.outcome, report.cause) = (
            Outcome::Partial,
            Some(format!("The report does not cover {files}. Run the review job again.")),
        );
    }
}
