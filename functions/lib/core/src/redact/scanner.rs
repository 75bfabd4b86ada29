//! Reads the text near a name, and tracks the proximity of the next literal to that name.
//!
//! The proximity starts close. An operator makes it closer, an unknown word or the end of the statement makes it more
//! distant, and another name takes the literal for itself. A word such as `value` or `default` makes it close again.

use super::candidate::{Candidate, Proximity};
use super::literals::{self, Literal, QUOTES};
use super::names::{Name, name_length};
use super::words::{self, WordList};

/// How many line breaks may lie between a name such as `DB_PASSWORD` and its secret, or between two of its secrets.
const MAX_LINES: usize = 5;
/// The most words and literals between a name such as `password` and its secret, or two of its secrets.
const MAX_WORDS: usize = 24;
/// Below a heading such as `passwords:`, for how many lines the value of any key may count as a secret.
const MAX_COVERED_LINES: usize = 2;

/// Keys such as `name`, whose value is a secret's name, as in `{name: DB_PASSWORD, value: …}`.
pub(super) const ENTRY_WORDS: WordList = WordList::new("name key");
/// Words that announce the value of a secret whose name came earlier, as `value:` or `default=` do.
const VALUE_WORDS: WordList = WordList::new("value val default fallback or else");
/// Words that may stand between a secret's name and its value: types, conversions and comparisons.
const LINK_WORDS: WordList = WordList::new(
    "string str text char byte bytes static const optional new from of some secure convert to is \
     by as with equals equal eq be basic cdata td",
);
/// The prefixes that a string literal may have before its opening quote, as in `r"…"` or `f"…"`.
const STRING_PREFIXES: WordList = WordList::new("b r u f n l e br rb u8 @ $ r#");

/// Which part of the text the search for a name's secret has reached: the declaration of the name (such as
/// `DB_PASSWORD`), the text after it, or the next item of a list or mapping.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// The scanner is still in the declaration of the secret's name, so a word before `=` is a type: `key: str =`.
    Declaration,
    /// The scanner is past the declaration of the secret's name, so a word before `=` or `:` is another name.
    Entry,
    /// The scanner has left the list or mapping item that has the secret's name, so a later `value:` is not that
    /// secret.
    NextEntry,
}

pub(super) struct Scanner<'w> {
    text: &'w str,
    name: &'w Name<'w>,
    at: usize,
    proximity: Proximity,
    stage: Stage,
    /// The last punctuation mark (not a quote) that the scanner passed. `None` once a word or literal follows.
    sign: Option<char>,
    /// Whether a secret without quotes may start at the scanner's position, `at`.
    may_be_bare: bool,
    lines: usize,
    words: usize,
}

impl<'w> Scanner<'w> {
    /// Starts a scan for the secret that follows `name`.
    pub(super) fn after(text: &'w str, name: &'w Name<'w>) -> Self {
        Self {
            text,
            name,
            at: name.range.end,
            proximity: if name.touches_value { Proximity::Assigned } else { Proximity::Beside },
            stage: Stage::Declaration,
            sign: None,
            may_be_bare: name.touches_value,
            lines: 0,
            words: 0,
        }
    }

    /// Starts a scan at offset `at` for a secret that comes before its `name`, as in `value="…" key="Password"`. A
    /// literal there counts as close to the name only after a word such as `value`.
    pub(super) fn before(text: &'w str, name: &'w Name<'w>, at: usize) -> Self {
        Self { at, proximity: Proximity::Near, stage: Stage::Entry, ..Self::after(text, name) }
    }

    /// Continues the scan at `at`, the end of a secret that was found, and counts lines and words from there.
    pub(super) fn resume(&mut self, at: usize) {
        (self.lines, self.words) = (0, 0);
        self.consume_value(at);
    }

    /// Scans to the next possible secret that starts at or before offset `limit`; `None` if there is none. The scanner
    /// does not move past an unquoted value, so the next scan reads that text again as code.
    pub(super) fn next_candidate(&mut self, limit: usize) -> Option<Candidate<'w>> {
        while self.at <= limit && self.is_in_reach() {
            let Self { text, name, at, proximity, .. } = *self;
            let by_colon = self.sign == Some(':');
            let candidate =
                |literal, proximity| Some(Candidate { text, name, literal, proximity, by_colon });
            let next = text[at..].chars().next()?;
            if let Some(length) = literals::line_break(&text[at..]) {
                self.consume_line_break(length);
            } else if next.is_whitespace() {
                self.at += next.len_utf8();
                self.may_be_bare = true;
            } else if let Some(content) = literals::element(text, at) {
                // The element that has the name may have other attributes before its content.
                let is_own =
                    text.get(name.range.end..at).is_some_and(|it| !it.contains(['<', '\n']));
                self.consume_value(content.end);
                return candidate(content, if is_own { Proximity::Assigned } else { proximity });
            } else if let Some(string) = self.string() {
                self.consume_string(&string);
                let is_key = [":", " =>"].iter().any(|it| text[string.end..].starts_with(it));
                if !is_key || proximity == Proximity::Assigned {
                    return candidate(string, proximity);
                }
            } else if std::mem::take(&mut self.may_be_bare) && !self.is_at_other_name() {
                if let Some(word) = literals::bare(text, at + usize::from(QUOTES.contains(&next))) {
                    return candidate(word, proximity);
                }
            } else if next.is_ascii_alphanumeric() || next == '_' {
                let end = at + name_length(text[at..].bytes());
                self.consume_word(&text[at..end], end);
            } else {
                self.consume_sign(next);
            }
        }
        None
    }

    fn is_before_name(&self) -> bool {
        self.at <= self.name.range.start
    }

    fn is_in_reach(&self) -> bool {
        self.is_before_name() || self.lines <= MAX_LINES && self.words <= MAX_WORDS
    }

    /// The quoted string that starts at the scanner's position.
    fn string(&self) -> Option<Literal> {
        let (before, rest) = self.text.split_at(self.at);
        if rest.starts_with(literals::XML_QUOTE) {
            return literals::quoted(self.text, self.at);
        }
        let prefix =
            rest.bytes().take(4).position(|it| matches!(it, b'"' | b'\'' | b'`' | b'\\'))?;
        // A quote right after a word closes a string, except in `-p'…'`.
        let follows_flag = self.name.touches_value && self.at == self.name.range.end;
        let closes = before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '\\');
        if closes && !follows_flag || prefix > 0 && !STRING_PREFIXES.has(&rest[..prefix]) {
            return None;
        }
        literals::quoted(self.text, self.at + prefix)
    }

    /// Whether the scanner is at a name unrelated to the secret, such as `user=`, or at that name's value.
    fn is_at_other_name(&self) -> bool {
        let rest = self.text[self.at..].trim_start_matches("--");
        self.proximity == Proximity::Other
            || self.proximity < Proximity::Assigned
                && literals::starts_with_name(rest, &['=', ':', ',', ';', '|'])
    }

    fn consume_line_break(&mut self, length: usize) {
        let follows_flag = self.words == 0 && self.name.text.starts_with('-');
        let continues = follows_flag || self.sign.is_some_and(|it| "=:(|>[,+\\".contains(it));
        self.proximity = match (self.proximity, self.sign) {
            _ if self.is_before_name() => Proximity::Near,
            (proximity, _) if !continues => proximity.min(Proximity::Below),
            // The next line is the value of a block or of a bracket.
            (Proximity::Assigned, Some('|' | '(')) => Proximity::Assigned,
            (Proximity::Assigned, _) => Proximity::Beside,
            (Proximity::Other, _) | (Proximity::Near, Some(':')) => Proximity::Below,
            (proximity, _) => proximity,
        };
        self.at += length;
        self.lines += 1;
        self.stage = self.stage.max(Stage::Entry);
        self.may_be_bare = true;
    }

    fn consume_string(&mut self, string: &Literal) {
        let content = &self.text[string.range.clone()];
        if name_length(content.bytes()) == content.len() && self.has_operator_at(string.end) {
            self.consume_word(content, string.end);
        } else {
            self.consume_value(string.end);
        }
    }

    fn consume_value(&mut self, end: usize) {
        self.proximity = if self.proximity == Proximity::Other {
            Proximity::Below
        } else {
            self.proximity.min(Proximity::Near)
        };
        (self.at, self.sign, self.may_be_bare) = (end, None, false);
        self.words += 1;
    }

    /// Moves past `word`, which ends at offset `end`, and updates the [`Proximity`]: how closely the next literal
    /// belongs to the secret's name. A word such as `value` raises it, a type keeps it, and other words or names lower
    /// it.
    fn consume_word(&mut self, word: &str, end: usize) {
        let before = &self.text[..self.at];
        let (is_key, is_tag) = (self.has_operator_at(end), before.ends_with('<'));
        let last = words::parts(word).last().unwrap_or_default();
        let is_link = word.len() == 1 || words::parts(word).all(|it| LINK_WORDS.has(it));
        let in_entry = self.stage < Stage::NextEntry;
        let is_value = in_entry && VALUE_WORDS.has(last);
        let sign = self.sign.take();

        if ["<<", "<<-", "<<~", "<<'"].iter().any(|it| before.ends_with(it)) {
            // A heredoc starts on the next line, as a block does in YAML.
            self.sign = Some('|');
        } else if word.eq_ignore_ascii_case("values") && !is_key && self.lines < 2 {
            // The rows of an `INSERT` follow, on this line or the next.
            (self.proximity, self.sign) = (Proximity::Near, Some(','));
        } else if is_value && (is_key || is_tag || self.lines == 0) || in_entry && is_link && is_tag
        {
            self.proximity = if is_key || is_tag {
                Proximity::Beside
            } else {
                self.proximity.max(Proximity::Beside)
            };
        } else if is_tag || is_key && self.stage > Stage::Declaration {
            self.proximity =
                if is_key && self.is_covered() { Proximity::Near } else { Proximity::Other };
        } else if is_key && !matches!(sign, Some('.' | '@' | '/')) {
            self.proximity = self.proximity.min(Proximity::Beside);
        } else if !is_link {
            self.proximity = self.proximity.min(Proximity::Near);
        }
        if (is_key || is_tag) && ENTRY_WORDS.has(last) {
            self.leave_entry();
        }
        self.at = end;
        self.words += 1;
    }

    /// Whether the key at the scanner's position is just below a name such as `passwords:` or a comment about a
    /// password, so that its value may be a secret.
    fn is_covered(&self) -> bool {
        !self.is_before_name()
            && self.lines <= MAX_COVERED_LINES
            && self.name.covers_entries(self.text)
    }

    fn leave_entry(&mut self) {
        if self.lines > 0 && !self.is_before_name() {
            self.stage = Stage::NextEntry;
        }
    }

    fn consume_sign(&mut self, sign: char) {
        let rest = &self.text[self.at..];
        if rest.strip_prefix("::").is_some_and(|it| it.starts_with(char::is_alphabetic)) {
            // A path such as `String::from` assigns nothing.
            self.at += 2;
            return;
        }
        // A value without quotes may start with punctuation, so a longer operator counts only if a
        // space or a quote follows it.
        let run = rest.bytes().take(4).take_while(|it| b"=:>-|?!".contains(it)).count();
        let is_long = run > 1 && rest[run..].starts_with([' ', '\r', '\n', '"', '\'']);
        let (operator, after) = rest.split_at(if is_long { run } else { sign.len_utf8() });

        let assigns = operator.contains(['=', ':', '：']) || matches!(sign, '(' | '>');
        let starts_cell =
            sign == '|' || matches!(sign, ',' | ';') && !after.starts_with(char::is_whitespace);
        self.proximity = match self.proximity {
            Proximity::Beside if assigns && self.sign != Some(',') => Proximity::Assigned,
            Proximity::Near if matches!(operator, "||" | "??" | "?:") => Proximity::Beside,
            Proximity::Below if starts_cell && self.name.heads_column(self.text) => Proximity::Near,
            Proximity::Assigned if sign == ',' => Proximity::Beside,
            proximity => proximity,
        };

        let is_quote = QUOTES.contains(&sign);
        let closes_name = is_quote && self.words == 0 && matches!(self.sign, None | Some('\\'));
        if closes_name || matches!(sign, ',' | ';' | '(') || operator.contains('=') {
            self.stage = self.stage.max(Stage::Entry);
        } else if sign == '}' {
            self.leave_entry();
        }
        self.sign = match operator {
            _ if is_quote => self.sign,
            "=>" => Some(':'),
            ":=" => Some('='),
            _ => Some(sign),
        };
        self.may_be_bare = operator.contains(['=', ':', '：', ',', ';', '|', '>']);
        self.at += operator.len();
    }

    /// Whether `=` or `:` (but not `::`) comes at offset `at`, perhaps after a closing quote and spaces.
    fn has_operator_at(&self, at: usize) -> bool {
        let rest =
            self.text[at..].trim_start_matches(['\\', '"', '\'']).trim_start_matches([' ', '\t']);
        rest.starts_with(['=', ':']) && !rest.starts_with("::")
    }
}
