//! Records outlive the release that wrote them, so the fixtures are never edited: a new format gets
//! a new file.

use jiff::civil::Date;
use nitless_engine::{Baseline, Finding, Message, Report};
use nitless_events::PullRef;
use nitless_forge::CommentRef;
use nitless_store::Revision;
use serde_json::Value;

use super::*;
use crate::control::{Cursor, FailedWebhook, Writes};
use crate::history::{Call, Review, Totals};
use crate::records::Edits;
use crate::state::run::Run;
use crate::state::{
    DashboardRequest, HeadIndexEntry, Id, PauseCommand, RepoIndexEntry, State, TaskResult,
};
use crate::worker::{DailyTokens, FrozenInputs, ModelSemaphore};

fn item(body: &str) -> Item {
    Item { key: Key::new("p", "s"), revision: Revision::fresh(), content: Content::new(body) }
}

/// The JSON of a record after it is decoded as a `T` and encoded again.
fn reread<T: Serialize + DeserializeOwned>(body: &str) -> Value {
    serde_json::to_value(decode::<T>(&item(body)).unwrap()).unwrap()
}

/// Whether all that `old` holds is in `new`, which may have gained fields.
fn is_within(old: &Value, new: &Value) -> bool {
    match old {
        Value::Object(fields) => fields.iter().all(|(name, old)| is_within(old, &new[name])),
        Value::Array(items) => items.iter().enumerate().all(|(at, old)| is_within(old, &new[at])),
        _ => old == new,
    }
}

#[test]
fn every_record_of_format_1_is_read_without_loss() {
    let kinds = [
        ("baseline", reread::<Baseline> as fn(&str) -> Value),
        ("call", reread::<Call>),
        ("comment", reread::<CommentRef>),
        ("cursor", reread::<Cursor>),
        ("day", reread::<DailyTokens>),
        ("delivery", reread::<()>),
        ("edits", reread::<Edits>),
        ("failed", reread::<FailedWebhook>),
        ("finding", reread::<Finding>),
        ("id", reread::<Id>),
        ("inputs", reread::<FrozenInputs>),
        ("lesson", reread::<suppressions::StoredSuppression>),
        ("line", reread::<ModelSemaphore>),
        ("listing", reread::<RepoIndexEntry>),
        ("messages", reread::<Vec<Message>>),
        ("offer", reread::<TaskResult>),
        ("order", reread::<DashboardRequest>),
        ("pullref", reread::<PullRef>),
        ("record", reread::<Record>),
        ("report", reread::<Report>),
        ("review", reread::<Review>),
        ("rules", reread::<LastValid>),
        ("run", reread::<Run>),
        ("state", reread::<State>),
        ("tab", reread::<SpendCounter>),
        ("tenant", reread::<HeadIndexEntry>),
        ("text", reread::<String>),
        ("totals", reread::<(Date, Totals)>),
        ("updates", reread::<Vec<Update>>),
        ("writes", reread::<Writes>),
    ];
    let mut lines = include_str!("../../fixtures/v1.txt").lines().peekable();
    for (kind, read) in kinds {
        let is_one = |line: &&str| line.starts_with(&format!("{kind} "));
        assert!(lines.peek().is_some_and(is_one), "there is no {kind}");
        while let Some(line) = lines.next_if(is_one) {
            let body = &line[kind.len()..];
            let stored: Value = serde_json::from_str(body).unwrap();
            assert!(is_within(&stored["data"], &read(body)), "{line}");
        }
    }
    assert_eq!(lines.next(), None);
}

#[test]
fn a_pause_command_is_stored_as_an_array() {
    let stored = r#"["2030-01-31T00:00:00Z",7,true]"#;
    let command: PauseCommand = serde_json::from_str(stored).unwrap();
    assert!(command.pauses);
    assert_eq!(serde_json::to_string(&command).unwrap(), stored);
}

#[test]
fn the_digest_spells_each_status_as_in_format_1() {
    for (stored, expected) in [
        (r#""open""#, "Open"),
        (r#"{"resolved":"fixed"}"#, "Resolved(Fixed)"),
        (r#"{"resolved":{"declared":"ada"}}"#, r#"Resolved(Declared("ada"))"#),
        (r#"{"resolved":{"thread":"ada"}}"#, r#"Resolved(Thread("ada"))"#),
        (r#"{"justified":"ada"}"#, r#"Justified("ada")"#),
        (r#"{"superseded":"file"}"#, "Superseded(File)"),
        (r#"{"superseded":"lines"}"#, "Superseded(Lines)"),
        (r#"{"superseded":"refuted"}"#, "Superseded(Refuted)"),
        (r#"{"superseded":"replaced"}"#, "Superseded(Replaced)"),
        (r#"{"suppressed":"1a"}"#, r#"Suppressed("1a")"#),
    ] {
        assert_eq!(ledger::digest_text(&serde_json::from_str(stored).unwrap()), expected);
    }
}

#[test]
fn a_decline_during_a_round_stays_unless_the_round_raises_the_risk() {
    use nitless_engine::{Entry, Status};

    let entry = |risk: &str| -> Entry {
        let finding = serde_json::json!({
            "id": "1", "path": "a.rs", "start_line": 1, "line": 1, "side": "new", "inline": true,
            "grounded": true, "title": "", "body": "", "risk": risk, "confidence": "high",
            "verified": true, "blocking": false,
        });
        serde_json::from_value(serde_json::json!({
            "finding": finding, "status": "open", "is_outside": false, "maker": "model",
            "has_aged": false, "made_on": [],
        }))
        .unwrap()
    };
    let now = Since { generation: 1, head: "a".repeat(40).parse().unwrap() };
    for (risk, is_open) in [("medium", false), ("critical", true)] {
        let mut record = Record::new(entry("low"), now.clone());
        record.set(Status::Declined("maintainer".into()), &now);
        record.update(Some(&Status::Open), entry(risk), &now);
        assert_eq!(record.is_open(), is_open);
    }
}
