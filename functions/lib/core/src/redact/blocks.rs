//! Finds the values under a heading which says that all of them are secret, however many there are.
//!
//! The heading may be a key in YAML or JSON, a section in INI or TOML, or the name of a list in code.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::candidate::is_secret_value;
use super::entries::{self, Entry};
use super::names::{Name, is_name_byte};
use super::roles::{ATTRIBUTES, Role};
use super::syntax::Syntax;
use super::words::{self, WordList};
use super::{ascii_regex, kubernetes, looks, window_before};

/// How many nested headings such as `passwords:` are searched for secrets. The limit keeps the time linear.
const MAX_DEPTH: usize = 4;
/// How many bytes before a heading such as `passwords:` are searched for the start of its line, to find its
/// indentation.
const MAX_LEAD_BYTES: usize = 200;

/// Matches the code between a name such as `passwords` and the first item of its list or mapping, such as ` = [`.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(concat!(
        // The end of the name, its type and the operator.
        r#"^["']?\[?\]?[ \t]{0,40}(?:: ?[\w&\[][^=\n"{]{0,40})?(?:=>|:=|=|:)[ \t]{0,40}"#,
        // The start of a list in some language.
        r"(?:[&@]|&?vec!|(?:map)?\[\w{0,9}\]\w{1,9}|new ?\w{0,9}(?:\[\]|<[\w, ]{1,20}>)? ?",
        r"|\w{3,4}\.of|Arrays\.asList|[a-zA-Z]{3,12}Of|array|dict|set)?[\[({]",
    ))
});

/// Words that follow a name to say that it has several values, as in `PASSWORD_LIST`.
const CONTAINERS: WordList = WordList::new("list array map dict");
/// The keys under which a declared secret, such as a Terraform variable, has its default value.
const DEFAULTS: WordList = WordList::new("default defaultvalue default_value");
/// Keys whose values are text for people, and so are not redacted even under a heading such as `passwords:`.
const CAPTIONS: WordList = WordList::new("description title label comment");
/// Words in a mapping's key, such as `user`, which show that its value is no secret, but says who owns a secret or
/// where it is kept.
const REFERENCES: WordList = WordList::new(
    "source target environment namespace driver backend store engine table connection existing \
     user username email host region role class",
);

/// Which of the values under a heading in a configuration file are secret. The heading, such as the key `passwords:` or
/// the section `[secrets]`, decides that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contents {
    /// The values under the heading are secret even if they look like plain words, as in a Kubernetes Secret.
    Data,
    /// Only the values in base64 are secret. This is for a `data:` key that may belong to a Kubernetes Secret.
    PossibleData,
    Passwords,
    /// The heading is like `secrets:` in a Compose file or a GitHub workflow: each value is a secret or a secret's
    /// name.
    Secrets,
    /// The values are credentials that a service issued, such as API keys. A value of plain words is then no secret.
    Credentials,
    /// The block declares one secret with this role, as a Terraform `variable` does. Only its default value is
    /// redacted.
    Declaration(Role),
}

impl Contents {
    fn of(name: &Name<'_>) -> Option<Self> {
        let mut parts: Vec<_> = words::parts(name.text).collect();
        let is_container = parts.pop_if(|last| CONTAINERS.has(last)).is_some();
        let last = parts.last()?.to_ascii_lowercase();
        let Some(singular) = last.strip_suffix('s').or(is_container.then_some(&last)) else {
            return (name.role >= Role::Credential).then_some(Self::Declaration(name.role));
        };
        match singular {
            _ if name.role < Role::Credential && !is_container => None,
            "password" | "passphrase" | "passwd" | "pwd" => Some(Self::Passwords),
            "secret" => Some(Self::Secrets),
            "credential" | "key" | "apikey" | "token" => Some(Self::Credentials),
            _ if is_container => None,
            _ => Some(Self::Declaration(name.role)),
        }
    }
}

/// The byte ranges of the secrets under headings such as `passwords:`. `names` are the names in the text that suggest a
/// secret.
pub(super) fn find(text: &str, names: &[Name<'_>], syntax: Syntax) -> Vec<Range<usize>> {
    let by_name = names.iter().filter_map(|name| Some((name.range.clone(), Contents::of(name)?)));
    let mut headings: Vec<_> = by_name.chain(kubernetes::data_keys(text)).collect();
    headings.sort_by_key(|(range, _)| range.start);

    let (mut secrets, mut open_ends) = (Vec::new(), Vec::new());
    for (heading, contents) in headings {
        open_ends.retain(|end| *end > heading.start);
        if open_ends.len() < MAX_DEPTH
            && let Some((entries, end)) = entries_under(text, &heading, syntax)
        {
            open_ends.push(end);
            let block = Block { text, heading: &text[heading], contents, syntax };
            secrets.extend(entries.into_iter().filter(|it| block.hides(it)).map(|it| it.value));
        }
    }
    secrets
}

/// Reads the list, mapping or section under a heading such as `passwords:`, whose range is `name`. Returns its entries
/// and the offset of its end, or `None` if there is no such block.
fn entries_under<'t>(
    text: &'t str,
    name: &Range<usize>,
    syntax: Syntax,
) -> Option<(Vec<Entry<'t>>, usize)> {
    let lead = window_before(text, name.start, MAX_LEAD_BYTES).rsplit('\n').next()?;
    let indent = lead.len() - lead.trim_start_matches([' ', '\t', '-']).len();
    let has_bare_values = syntax == Syntax::Configuration;
    if let Some(opening) = OPENING.find(&text.as_bytes()[name.end..]) {
        let at = name.end + opening.end();
        let is_template = text[at - 1..].starts_with("{{");
        return (!is_template).then(|| entries::bracketed(text, at, indent, has_bare_values));
    }

    if lead.ends_with("variable \"") && text[name.end..].starts_with("\" {") {
        return Some(entries::bracketed(text, name.end + "\" {".len(), indent, false));
    }

    // Any other heading starts its line, though it may be the last part of a key such as `db.passwords`.
    let outer = lead[indent..].strip_prefix("export ").unwrap_or(&lead[indent..]);
    let is_key = outer.bytes().all(|it| is_name_byte(it) || b".\"'[".contains(&it));
    if !is_key || lead.len() + 4 > MAX_LEAD_BYTES {
        return None;
    }
    let rest = entries::lines(text, name.end).next()?;
    let rest = rest.after("\"").or_else(|| rest.after("'")).unwrap_or(rest);
    if outer.starts_with('[') {
        return matches!(rest.text, "]" | "]]").then(|| entries::section(text, rest.end()));
    }
    let value = rest.after(":").or_else(|| rest.after("="))?;
    let is_anchor = value.text.starts_with('&') && !value.text.contains(' ');
    if rest.text.starts_with(':') && (value.text.is_empty() || value.is_comment() || is_anchor) {
        return Some(entries::indented(text, rest.end(), indent));
    }
    let is_variable = text[name.end..].starts_with('=') && !text[name.clone()].contains('s');
    (has_bare_values || is_variable)
        .then(|| (items(text, entries::scalar(text, &value)), rest.end()))
}

/// Splits the comma-separated value at `list`, such as `one,two,three`, into entries to check for secrets.
fn items(text: &str, list: Range<usize>) -> Vec<Entry<'_>> {
    let mut at = list.start;
    let items = text[list].split(',').map(|item| {
        let start = at + item.len() - item.trim_start().len();
        at += item.len() + 1;
        Entry { key: None, value: start..start + item.trim().len(), is_nested: false }
    });
    items.collect()
}

struct Block<'b> {
    text: &'b str,
    heading: &'b str,
    contents: Contents,
    syntax: Syntax,
}

impl Block<'_> {
    fn hides(&self, entry: &Entry<'_>) -> bool {
        let value = &self.text[entry.value.clone()];
        // A call must stay visible, whatever heading it is under.
        let is_call =
            self.syntax == Syntax::Unknown && value.contains('(') && looks::is_readable(value);
        if is_call || looks::like_no_value(value) {
            return false;
        }
        let key = entry.key.and_then(|key| words::parts(key).last());
        let key_is_in = |list: WordList| key.is_some_and(|it| list.has(it));
        let describes =
            key_is_in(ATTRIBUTES) || entry.key.is_some_and(|it| REFERENCES.has_part_of(it));
        let is_own = key.is_some() && !entry.is_nested || key == Some("value");
        let role = match self.contents {
            Contents::Data => return !value.starts_with("-----"),
            Contents::PossibleData => return is_base64(value),
            Contents::Declaration(role) => {
                if entry.is_nested || !entry.key.is_some_and(|it| DEFAULTS.has(it)) {
                    return false;
                }
                role
            }
            _ if key_is_in(CAPTIONS) => return false,
            Contents::Passwords if is_own || !describes => Role::Password,
            _ if describes => return false,
            Contents::Secrets if is_own => Role::Password,
            _ if is_name(value) => return false,
            _ => Role::Credential,
        };
        is_secret_value(self.text, entry.value.clone(), self.heading, role, self.syntax)
    }
}

/// Whether a value is words joined by `-`, `_` or `.`, such as `tls-cert-2024`, and so probably a secret's name.
fn is_name(value: &str) -> bool {
    value.contains(['-', '_', '.'])
        && value.bytes().all(|it| is_name_byte(it) || it == b'.')
        && looks::like_words(value)
}

fn is_base64(value: &str) -> bool {
    let digits = value.trim_end_matches('=');
    value.len() >= 8
        && value.len().is_multiple_of(4)
        && digits.bytes().all(|it| it.is_ascii_alphanumeric() || b"+/".contains(&it))
        && (digits.len() < value.len() || !looks::like_hex(value) && !looks::like_words(value))
}
