//! Finds the findings that a directive names. Closing the wrong one is worse than closing none, so a name is an ID, or
//! else both a location and a title.

use std::sync::LazyLock;

use nitless_engine::Finding;
use regex::Regex;

use super::Directive;

/// What one reference to a finding after `@bot resolved` or `@bot declined` matches: one finding, none or several.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Named {
    /// The comment refers to exactly one finding. Holds its ID, and the reason given for declining it, if any.
    One(String, Option<String>),
    /// The comment refers to a finding, but no finding has that ID, location or title. Holds the ID, if it gave one.
    Unknown(Option<String>),
    /// The comment's reference to a finding matches several, which have these IDs.
    Ambiguous(Vec<String>),
}

impl Directive {
    /// Matches the IDs, locations and titles in the directive with `findings`. A directive that names none means
    /// `thread_finding`, the finding whose thread the comment is in.
    pub(crate) fn names(&self, findings: &[&Finding], thread_finding: Option<&str>) -> Vec<Named> {
        static PLACE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"[^\s`(\[:]+:[0-9]+").expect("the pattern is valid"));
        let text = self.naming.as_str();
        let wording = normalised(text);
        let opening = opening(text);
        let has_title = |finding: &Finding| wording.contains(&normalised(&finding.title));
        // With no title on it, the rest of the directive's own line can only be a reason.
        let with_own_line = |id: &str| {
            let rest = text.replace(id, "");
            let rest = Some(rest.trim_matches([' ', '`', ':', ',', '—', '-']))
                .filter(|it| it.contains(char::is_alphanumeric));
            let parts: Vec<_> = rest.into_iter().chain(self.reason.as_deref()).collect();
            let reason = (self.declines && !parts.is_empty()).then(|| parts.join("\n"));
            Named::One(id.to_owned(), reason)
        };

        // The reason for a decline may mention another finding, as in "a duplicate of ID".
        let ids = if self.declines { leading_ids(&opening) } else { opening.clone() };
        let is_named =
            |it: &&Finding| has_whole(if has_title(it) { &opening } else { &ids }, &it.id);
        let (by_id, others): (Vec<&Finding>, Vec<_>) = findings.iter().copied().partition(is_named);
        let is_placed = |finding: &Finding| places(finding).iter().any(|it| has_whole(text, it));
        let by_place: Vec<_> =
            others.into_iter().filter(|it| is_placed(it) && has_title(it)).collect();
        let mut named = Vec::new();
        for finding in &by_id {
            let one = Named::One(finding.id.clone(), self.reason.clone());
            named.push(if has_title(finding) { one } else { with_own_line(&finding.id) });
        }
        for finding in &by_place {
            let is_alike = |other: &&&Finding| {
                let (ours, theirs) = (normalised(&finding.title), normalised(&other.title));
                places(other).iter().any(|it| places(finding).contains(it) && has_whole(text, it))
                    && (ours.contains(&theirs) || theirs.contains(&ours))
            };
            let alike: Vec<_> = by_place.iter().filter(is_alike).map(|it| it.id.clone()).collect();
            match &alike[..] {
                _ if by_id.iter().any(|it| is_alike(&it)) => {}
                [only] => named.push(Named::One(only.clone(), self.reason.clone())),
                _ => named.push(Named::Ambiguous(alike)),
            }
        }
        named.dedup();

        let known: Vec<_> = by_id.iter().chain(&by_place).flat_map(|it| places(it)).collect();
        let is_stray = |place: &str| !known.iter().any(|it| it.ends_with(place));
        let has_stray = PLACE.find_iter(text).any(|it| is_stray(it.as_str()));
        // A hash further on may be a commit's.
        let is_unknown_id = |&(at, word): &(usize, &str)| {
            let lengths = if at == 0 { 5..=12 } else { 8..=8 };
            lengths.contains(&word.len())
                && word.bytes().all(|byte| byte.is_ascii_hexdigit())
                && word.contains(|c: char| c.is_ascii_digit())
                && by_id.iter().all(|finding| finding.id != word)
        };
        let words = ids.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let unknown_id = words.enumerate().find(is_unknown_id).map(|(_, id)| id.to_owned());
        let has_stray = (has_stray && by_id.is_empty()) || unknown_id.is_some();
        match thread_finding {
            Some(id) if named.is_empty() && !has_stray => vec![with_own_line(id)],
            _ if named.is_empty() || has_stray => {
                [named, vec![Named::Unknown(unknown_id)]].concat()
            }
            _ => named,
        }
    }
}

/// The part of a directive's text in which finding IDs count: the first paragraph, and any list right after it. An ID
/// further down only discusses a finding.
fn opening(text: &str) -> String {
    let mut paragraphs = text.split("\n\n").map(str::trim).filter(|it| !it.is_empty());
    let mut opening = Vec::from_iter(paragraphs.next());
    opening.extend(paragraphs.take_while(|it| it.starts_with(['-', '*'])));
    opening.join("\n")
}

/// The words at the start of `text` that may be finding IDs, with the words that join a list of them.
fn leading_ids(text: &str) -> String {
    let is_in_list = |word: &&str| {
        (word.len() >= 5 && word.bytes().all(|byte| byte.is_ascii_hexdigit()))
            || ["and", "id", "finding", "findings"].contains(&word.to_lowercase().as_str())
    };
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.take_while(is_in_list).collect::<Vec<_>>().join(" ")
}

/// The ways a comment can refer to a finding's location: `path:start`, `path:end` and `path:start-end`.
fn places(Finding { path, start_line, line, .. }: &Finding) -> [String; 3] {
    [
        format!("{path}:{start_line}"),
        format!("{path}:{line}"),
        format!("{path}:{start_line}-{line}"),
    ]
}

/// Whether `text` contains `name`, a finding's ID or location, other than inside a longer path or number.
fn has_whole(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + name.len()..]);
        let after = after.strip_prefix('-').unwrap_or(after);
        !before.ends_with(|c: char| c.is_alphanumeric() || "/._-".contains(c))
            && !after.starts_with(char::is_alphanumeric)
    })
}

/// A text's words in lower case, each with a space on both sides. A comment and a finding's title are compared in this
/// form, because a copied title loses its markup.
fn normalised(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    format!(" {} ", words.collect::<Vec<_>>().join(" ").to_lowercase())
}
