//! Makes a finding for each secret that a change adds. The model never sees a secret, so it cannot report one.

use std::collections::HashMap;

use nitless_core::journal::Key;
use nitless_core::redact::{Category, FINGERPRINT_DIGITS, Hit};
use nitless_core::{ChangeKind, Content, FileChange, Role, Side};

use crate::ground::Location;
use crate::ledger::Entry;
use crate::report::{Confidence, Finding, Risk};
use crate::scope::{Kind, Scope, ScopedFile};

/// The most secrets of one kind in one file that each get their own finding: `MAX_CERTAIN` for certain secrets, and
/// `MAX_POSSIBLE` for suspected ones. Any further secrets share one finding.
const MAX_CERTAIN: usize = 50;
const MAX_POSSIBLE: usize = 5;
/// How many further line numbers the text of a finding about a secret lists.
const MAX_LINES_NAMED: usize = 10;

/// The file extensions of binary formats that hold private keys.
const KEY_STORES: [&str; 7] = ["p12", "pfx", "jks", "jceks", "keystore", "keytab", "kdbx"];

const REVOKE: &str = "Anyone who can read this repository or its history can use this credential. \
    Revoke it, because a later commit does not take it out of the history, and load its replacement \
    from the environment or a secret store.";
const CHECK: &str = "This value looks like a credential, so it was hidden from the model. If it is \
    one, revoke it and load its replacement from the environment or a secret store.";
const ALLOW: &str = "If it is safe to publish, decline this finding, or add the value to \
    `security.redact.allowlist` in `.github/nitless.yml`.";

/// A secret that the scan found in a file, with its line numbers. If a file has more secrets of one kind than the
/// limit, one `Secret` represents all the extra ones.
struct Secret<'a> {
    label: &'a str,
    is_certain: bool,
    fingerprint: Option<String>,
    lines: Vec<u32>,
}

pub(crate) fn findings(file: &ScopedFile, scope: &Scope) -> Vec<Entry> {
    let mut secrets = distinct(file);
    if file.kind == Kind::Denied && is_key_store(&file.change) {
        let label = "key store";
        secrets.push(Secret { label, is_certain: false, fingerprint: None, lines: vec![1] });
    }
    let entry = |secret: Secret<'_>| Entry {
        fingerprint: secret.fingerprint.clone(),
        ..Entry::by_code(secret.into_finding(file), scope)
    };
    secrets.into_iter().map(entry).collect()
}

/// The distinct secrets that a file adds, in order. A secret in a known format has a hash, and is listed once however
/// many lines have it. A suspected secret is identified by its line, or by its order if the file's text must never be
/// shown.
fn distinct(file: &ScopedFile) -> Vec<Secret<'_>> {
    let mut secrets: Vec<Secret<'_>> = Vec::new();
    let mut by_kind = HashMap::<_, Vec<usize>>::new();
    let has_firebase = mentions_firebase(&file.change);
    for (line, hit) in &file.secrets {
        let is_certain = hit.certain && !is_usually_public(hit, &file.change, has_firebase);
        let known = by_kind.entry((&hit.label, is_certain)).or_default();
        let is_same = |at: &&usize| match &hit.fingerprint {
            Some(_) => secrets[**at].fingerprint == hit.fingerprint,
            None => secrets[**at].fingerprint.is_none() && secrets[**at].lines.last() == Some(line),
        };
        let limit = if is_certain { MAX_CERTAIN } else { MAX_POSSIBLE };
        if let Some(at) = known.iter().find(is_same) {
            secrets[*at].lines.push(*line);
        } else if let Some(rest) = known.get(limit).map(|at| &mut secrets[*at]) {
            // The shared finding is a new one whenever it gains a secret.
            let parts = rest.fingerprint.iter().chain(&hit.fingerprint).map(String::as_str);
            rest.fingerprint = Some(Key::of(parts).short(FINGERPRINT_DIGITS));
            rest.lines.push(*line);
        } else {
            known.push(secrets.len());
            let fingerprint = hit.fingerprint.clone();
            secrets.push(Secret { label: &hit.label, is_certain, fingerprint, lines: vec![*line] });
        }
    }
    secrets
}

/// Whether a detected secret is of a kind that teams commit on purpose: a Google API key in a file that mentions
/// Firebase (`has_firebase`), or a private key in a test file or folder.
fn is_usually_public(hit: &Hit, file: &FileChange, has_firebase: bool) -> bool {
    (hit.label == Category::GoogleApiKey.label() && has_firebase)
        || (hit.label == Category::PrivateKey.label() && is_in_test_folder(file))
}

/// Whether a file is a test, or a folder above it has a word for tests in its name, as `androidTest` and `test-keys` do.
fn is_in_test_folder(file: &FileChange) -> bool {
    const OTHER_WORDS: [&str; 3] = ["testament", "testimon", "testnet"];
    let is_for_tests = |word: &str| {
        let lower = word.to_ascii_lowercase();
        (word.starts_with("test") || word.contains("Test"))
            && !OTHER_WORDS.iter().any(|other| lower.contains(other))
    };
    Role::of(&file.path) == Role::Test
        || file.path.folder().split(|c: char| !c.is_ascii_alphabetic()).any(is_for_tests)
}

fn mentions_firebase(file: &FileChange) -> bool {
    let name = file.path.file_name().to_ascii_lowercase();
    ["google-services", "googleservice-info", "firebase"].iter().any(|word| name.contains(word))
        || file.lines().any(|line| line.text.contains(".firebaseapp.com"))
}

fn is_key_store(file: &FileChange) -> bool {
    let extension = file.path.file_name().rsplit('.').next().unwrap_or_default();
    file.content == Content::Binary
        && file.kind != ChangeKind::Deleted
        && KEY_STORES.contains(&&*extension.to_ascii_lowercase())
}

impl Secret<'_> {
    /// The finding for this secret. One that is only suspected gets no inline comment, and does not block the merge.
    fn into_finding(mut self, file: &ScopedFile) -> Finding {
        self.lines.dedup();
        let (label, first) = (self.label, self.lines[0]);
        let others = self.lines[1..].iter().take(MAX_LINES_NAMED).map(u32::to_string);
        let others = others.collect::<Vec<_>>().join(", ");
        let more = match self.lines.len() - 1 {
            0 => String::new(),
            1 => format!(" There is another on line {others}."),
            2..=MAX_LINES_NAMED => format!(" There are more on lines {others}."),
            count => format!(" There are {count} more, starting on lines {others}."),
        };
        let location = if file.kind.is_private() {
            Location::in_denied_file(&file.change, first)
        } else {
            Location::of_lines(&file.change, Side::New, first..=first)
        };
        let (title, advice, risk, confidence) = if self.is_certain {
            (format!("Secret committed: {label}"), REVOKE, Risk::High, Confidence::High)
        } else {
            (format!("Possible secret: {label}"), CHECK, Risk::Medium, Confidence::Low)
        };
        let finding =
            location.into_finding(title, format!("{advice} {ALLOW}{more}"), risk, confidence);
        Finding { verified: self.is_certain, ..finding }
    }
}
