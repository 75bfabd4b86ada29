//! A report as SARIF 2.1.0, for code scanning and editors.

use std::collections::{BTreeMap, BTreeSet};

use nitless_core::{Edit, RepoPath, Side};
use nitless_engine::{Finding, Prominence, Report, Risk};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// The SARIF rule id. Findings come from no fixed list of rules, so they all share one.
const RULE: &str = "defect";

const ESCAPED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(super) fn log(report: &Report) -> Value {
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "Nitless",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": [{
                    "id": RULE,
                    "shortDescription": {"text": "A defect that the change introduces"},
                }],
            }},
            // When there are no results, only this shows the difference between a clean review and a failed one.
            "invocations": [{
                "executionSuccessful": !super::is_incomplete(report.outcome, &report.files),
                "toolExecutionNotifications": notifications(report),
            }],
            "results": report.findings.iter().map(result).collect::<Value>(),
            "properties": {"outcome": report.outcome, "verdict": report.verdict},
        }],
    })
}

fn notifications(report: &Report) -> Value {
    let level = if super::is_incomplete(report.outcome, &report.files) { "error" } else { "note" };
    let cause = report.cause.iter().map(|cause| json!({"level": level, "message": message(cause)}));
    let unread = report.files.iter().filter(|file| file.status.is_unread()).map(|file| {
        json!({
            "level": "error",
            "message": message(&super::file_status(file)),
            "locations": [{"physicalLocation": {"artifactLocation": artifact(&file.path)}}],
        })
    });
    let notes = report.notes.iter().map(|note| json!({"level": "note", "message": message(note)}));
    cause.chain(unread).chain(notes).collect()
}

fn result(finding: &Finding) -> Value {
    let Finding { start_line, line, .. } = *finding;
    let mut text = format!("{}\n\n{}", finding.title, finding.body);
    let mut location = json!({"artifactLocation": artifact(&finding.path)});
    // A region refers to the new version of the file, so a deleted line cannot have one.
    match (finding.grounded, finding.side) {
        (true, Side::New) => location["region"] = json!({"startLine": start_line, "endLine": line}),
        (true, Side::Old) => text = format!("{text}\n\nAt line {start_line} before the change."),
        (false, _) => text = format!("{text}\n\nThe quoted code was not found in the file."),
    }
    let mut result = json!({
        "ruleId": RULE,
        "level": match finding.risk {
            _ if finding.prominence() != Prominence::Main => "note",
            Risk::Critical | Risk::High => "error",
            Risk::Medium => "warning",
            Risk::Low => "note",
        },
        "message": message(&text),
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"nitless/v1": finding.id},
        "properties": {
            "risk": finding.risk,
            "confidence": finding.confidence,
            "verified": finding.verified,
            "blocking": finding.blocking,
            "minor": finding.minor,
            "reviewer": finding.reviewer,
            "rule": finding.rule,
        },
    });
    let others = finding.other_places.iter().filter(|place| place.side == Side::New);
    let others = others.map(|it| (&it.path, it.start_line, it.line));
    let cited = finding.evidence.iter().map(|it| (&it.path, it.start_line, it.line));
    // SARIF allows no location twice.
    let related: BTreeSet<_> = others.chain(cited).collect();
    if !related.is_empty() {
        let related = related.into_iter().map(|(path, first, last)| {
            let region = json!({"startLine": first, "endLine": last});
            json!({"physicalLocation": {"artifactLocation": artifact(path), "region": region}})
        });
        result["relatedLocations"] = related.collect();
    }
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for (path, edit) in finding.edits() {
        files.entry(path).or_default().push(replacement(edit));
    }
    if !files.is_empty() {
        let change =
            |(path, edits)| json!({"artifactLocation": artifact(path), "replacements": edits});
        let changes: Value = files.into_iter().map(change).collect();
        result["fixes"] = json!([{"artifactChanges": changes}]);
    }
    result
}

fn replacement(Edit { lines, text }: Edit<'_>) -> Value {
    let (first, last) = lines.into_inner();
    // A region of whole lines leaves out the last line ending, but a deletion must remove it too.
    let deleted = if text.is_empty() {
        json!({"startLine": first, "endLine": u64::from(last) + 1, "endColumn": 1})
    } else {
        json!({"startLine": first, "endLine": last})
    };
    json!({"deletedRegion": deleted, "insertedContent": {"text": text}})
}

/// The SARIF `artifactLocation` of a file. An ungrounded finding's path comes from the model, so `..` is removed.
fn artifact(path: &RepoPath) -> Value {
    let parts: Vec<_> =
        path.as_str().split('/').filter(|part| !matches!(*part, "" | "..")).collect();
    let uri = utf8_percent_encode(&parts.join("/"), ESCAPED_IN_PATH).to_string();
    json!({"uri": uri, "uriBaseId": "%SRCROOT%"})
}

/// A SARIF message with `text` escaped, since SARIF reads `{0}` as a placeholder and `[text](target)` as a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}
