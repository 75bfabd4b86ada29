//! Tells the model about earlier rounds, and about what people have said.

use nitless_core::content::visible_prose;
use nitless_core::text::shorten;
use nitless_core::{RepoPath, tokens};
use serde::{Deserialize, Serialize};

use crate::ledger::past::Remark;
use crate::ledger::{ActiveSuppressions, Entry, Ledger, Status, merge};
use crate::report::Finding;
use crate::scope::Scope;

const MAX_QUOTED_CHARS: usize = 400;
/// The most line comments of other people, and the most suppressions, that the model sees when it verifies one finding.
const MAX_REMARKS: usize = 3;
const MAX_SUPPRESSIONS: usize = 12;

/// A comment that a person with write access has addressed to Nitless. All text in it is redacted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub text: String,
    /// The review finding that the person's comment to Nitless is about, if any.
    pub finding: Option<Finding>,
    /// The other findings that the comment may be about, those that it names first. Empty if `finding` is given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Finding>,
    /// The file and the line number that the comment's thread is attached to. `None` if it is not in a thread.
    pub place: Option<(RepoPath, u32)>,
    /// The earlier comments of the thread, oldest first, each as its author's login and its text.
    pub thread: Vec<(String, String)>,
    /// Whether the comment is a reply in a finding's thread that does not name Nitless, so that it may be meant for a
    /// person, or need no answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unaddressed: bool,
}

/// What the reviewing model is told about earlier rounds.
#[derive(Default)]
pub(crate) struct History {
    /// The list of the earlier findings that fit the prompt.
    pub(crate) findings: String,
    /// How many open findings did not fit the prompt, not counting those whose risk is too low for a comment.
    pub(crate) left_out: usize,
}

impl History {
    /// Lists earlier findings for the review prompt, within `room` tokens. Open ones come first, since a fix in any
    /// file may close them. Then come declined or other settled ones in the files of `read`, and last the minor ones.
    pub(crate) fn new(ledger: &Ledger<'_>, read: &Scope, mut room: usize) -> Self {
        let is_read = |entry: &Entry| {
            let file = read.find(entry.finding.path.as_str());
            file.is_some_and(|at| !read.files[at].change.hunks().is_empty())
        };
        let is_open = |entry: &Entry| entry.status == Status::Open;
        let mut entries: Vec<_> = ledger.live().filter(|it| is_open(it) || is_read(it)).collect();
        entries.sort_by_key(|it| {
            (it.finding.minor, !is_open(it), !is_read(it), std::cmp::Reverse(it.finding.risk))
        });
        let mut history = Self::default();
        for entry in entries {
            let Finding { id, path, start_line, title, body, minor, other_places, .. } =
                &entry.finding;
            let others = other_places.iter().map(|it| format!("{}:{}", it.path, it.start_line));
            let places = [format!("{path}:{start_line}")].into_iter().chain(others);
            let places = places.collect::<Vec<_>>().join(" and ");
            let text = match (is_open(entry), minor) {
                (true, true) => format!("{id}, open, {places}: {title}\n\n"),
                (true, false) => format!("{id}, open, {places}: {title}\n{}\n\n", one_line(body)),
                (false, _) => format!("{id}, settled, {places}: {title}\n\n"),
            };
            match room.checked_sub(tokens::count(&text)) {
                Some(left) => {
                    room = left;
                    history.findings += &text;
                }
                None => history.left_out += usize::from(is_open(entry) && !minor),
            }
        }
        history
    }
}

/// The earlier findings, people's comments and suppressions that may be about the same defect as a new finding.
#[derive(Clone, Copy)]
pub(crate) struct Precedents<'a> {
    pub(crate) remarks: &'a [Remark],
    pub(crate) suppressions: &'a ActiveSuppressions,
    pub(crate) ledger: &'a Ledger<'a>,
}

/// An earlier finding, a comment or a suppression, as the model sees it when it verifies a new finding.
pub(crate) struct Precedent<'a> {
    /// The id by which the verifying model says that this finding, comment or suppression covers the new finding.
    pub(crate) id: String,
    pub(crate) text: String,
    pub(crate) kind: PrecedentKind<'a>,
}

pub(crate) enum PrecedentKind<'a> {
    EarlierFinding,
    Remark { author: &'a str },
    Suppression,
}

impl Precedents<'_> {
    pub(crate) fn of(&self, candidate: &Finding) -> Vec<Precedent<'_>> {
        let findings = self.ledger.near(candidate).into_iter().map(|known| {
            let Finding { id, start_line, title, body, .. } = known;
            let text =
                format!("an earlier finding, on line {start_line}: {title}. {}", one_line(body));
            Precedent { id: id.clone(), text, kind: PrecedentKind::EarlierFinding }
        });
        let remarks = self.remarks.iter().filter(|remark| remark.is_beside(candidate));
        let remarks = (1..=MAX_REMARKS).zip(remarks).map(|(number, remark)| Precedent {
            id: format!("remark{number}"),
            text: format!(
                "a comment on these lines says: {}",
                one_line(&visible_prose(&remark.text))
            ),
            kind: PrecedentKind::Remark { author: &remark.author },
        });
        let own_id = Some(merge::first_id(candidate));
        let mut rules: Vec<_> = self.suppressions.over(candidate).collect();
        rules.sort_by_key(|rule| rule.finding != own_id);
        let rules = rules.into_iter().take(MAX_SUPPRESSIONS).map(|rule| {
            let about = rule.title.as_ref().map(|it| format!(" \"{it}\"")).unwrap_or_default();
            let place = if rule.finding == own_id { " a finding on this very code" } else { "" };
            let why = one_line(&visible_prose(&rule.rationale));
            let text = format!("the team has turned down{place}{about}: {why}");
            Precedent { id: rule.id.clone(), text, kind: PrecedentKind::Suppression }
        });
        findings.chain(remarks).chain(rules).collect()
    }
}

/// Puts a text on one line, and shortens it to `MAX_QUOTED_CHARS` characters for quoting in a prompt.
pub(crate) fn one_line(text: &str) -> String {
    shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), MAX_QUOTED_CHARS)
}
