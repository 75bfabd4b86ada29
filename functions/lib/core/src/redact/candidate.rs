//! Decides whether a literal near a name is a secret, or is code, a label, a message or a path.

use std::ops::Range;

use super::calls;
use super::literals::{self, Literal};
use super::looks::{self, has_digit};
use super::names::{Name, is_name_byte};
use super::randomness::{self, randomness};
use super::roles::Role;
use super::syntax::Syntax;
use super::words::{self, WordList};

/// The fewest bytes in a value that counts as a secret near a name such as `token`. One that is given directly to a
/// name such as `password` may be shorter.
const MIN_BYTES: usize = 8;
/// The fewest bytes in a value that counts as a secret after a weak name such as `key` ([`Role::Key`]). No word in a
/// file of translations is this long.
const LONG_BYTES: usize = 16;
/// The bits of [`randomness`] below which a value may be an unusual name, such as `X-Api-Key`, and not a secret.
const LABEL_RANDOMNESS: f64 = 15.0;

/// The punctuation that people commonly put in a password. The search for secrets takes it as a sign of one.
const SYMBOLS: [char; 8] = ['!', '@', '#', '$', '%', '^', '&', '*'];
/// Punctuation that suggests that a possible password is really an expression or a variable's name.
const CODE_PUNCTUATION: [char; 11] = ['.', '_', ':', '(', '[', '{', '<', '>', '=', ',', '/'];

/// Words which show that a value is the name of a secret, or a placeholder for one.
const LABELS: WordList = WordList::new(
    "password passwords passwd passphrase pass pwd secret secrets token tokens key keys apikey \
     credential credentials auth bearer test mock fake stub valid invalid expired",
);
/// Words such as `mock` which, inside a possible secret's value, show that it is fake and need not be redacted.
const PLACEHOLDER_WORDS: WordList = WordList::new("test mock fake stub valid invalid expired");
/// Words that are common in user messages and schemas but rare in passwords. A value with one is unlikely to be a
/// password.
const MESSAGES: WordList = WordList::new(
    "required optional nullable undefined string boolean enter must should cannot please your \
     missing invalid incorrect wrong failed error empty unknown disabled enabled default hidden \
     characters match found provided",
);

/// How closely a literal belongs to a name such as `DB_PASSWORD`, from the loosest to the closest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Proximity {
    /// The possible secret belongs to another name, as `x` does in `password = get(), user = x`.
    Other,
    /// The possible secret is on a later line than its name (such as `DB_PASSWORD`), and outside that name's statement.
    Below,
    /// The possible secret is in the same statement as the name, such as `DB_PASSWORD`, with other words or literals
    /// between them.
    Near,
    /// Only a space, a comma or a line break lies between the name and its possible secret: `--password x`.
    Beside,
    /// An operator or a bracket lies between the name and its possible secret: `password = x`.
    Assigned,
}

/// A literal that may be a secret, because it is near a name such as `DB_PASSWORD`.
pub(super) struct Candidate<'c> {
    pub(super) text: &'c str,
    pub(super) name: &'c Name<'c>,
    pub(super) literal: Literal,
    pub(super) proximity: Proximity,
    /// Whether the possible secret follows a colon, as the harmless values in schemas and translation files do.
    pub(super) by_colon: bool,
}

/// Whether `text[value]` is a secret, when it is known to be data (not code) that is assigned to `name`. `role` is how
/// strongly that name suggests a secret.
pub(super) fn is_secret_value(
    text: &str,
    value: Range<usize>,
    name: &str,
    role: Role,
    syntax: Syntax,
) -> bool {
    let written = &text[value.clone()];
    let is_sentence = written.contains(' ') && written.ends_with(['.', '?', ':']);
    if is_sentence && written.starts_with(char::is_uppercase) && !has_digit(written) {
        return false;
    }
    let name = Name { text: name, range: value.start..value.start, role, touches_value: false };
    let literal = Literal { end: value.end, range: value, quoted: true };
    let by_colon = syntax == Syntax::Translation;
    Candidate { text, name: &name, literal, proximity: Proximity::Assigned, by_colon }.is_secret()
}

impl Candidate<'_> {
    /// Returns the literal if it is a secret, or only its password part if it is like `"user:password"`.
    pub(super) fn into_secret(mut self) -> Option<Literal> {
        if self.is_secret() || self.has_secret_beside_call() {
            return Some(self.literal);
        }
        let (_, password) = self.value().split_once(':')?;
        let has_user = self.literal.quoted && literals::starts_with_name(self.value(), &[':']);
        if !has_user || password.starts_with("//") || password.contains(' ') {
            return None;
        }
        self.literal.range.start = self.literal.range.end - password.len();
        self.proximity = self.proximity.min(Proximity::Near);
        self.is_secret().then_some(self.literal)
    }

    /// Whether the string has a random secret next to an embedded command or function call, as in `"…$(hostname -s)"`.
    fn has_secret_beside_call(&self) -> bool {
        let is_secret = |range: Range<usize>| {
            let literal = Literal { end: range.end, range, quoted: true };
            let part = Candidate { literal, ..*self };
            part.is_secret() && part.is_generated()
        };
        self.value().contains('(')
            && calls::around(self.text, self.literal.range.clone())
                .into_iter()
                .any(|range| range != self.literal.range && is_secret(range))
    }

    fn is_secret(&self) -> bool {
        let value = self.value();
        if self.proximity == Proximity::Other || !self.is_long_enough() || is_foreign_text(value) {
            return false;
        }
        let fits = if value.contains(' ') {
            self.is_passphrase()
        } else if words::is_number(value) {
            self.is_secret_number()
        } else {
            self.is_generated() || self.is_chosen_password() || self.is_plain_password()
        };
        fits && !looks::like_an_example(value)
            && !looks::like_a_template(value)
            && !looks::like_other_data(value)
    }

    fn is_long_enough(&self) -> bool {
        let Literal { range, end, quoted } = &self.literal;
        // Punctuation that was cut from the end of a close value may as well be part of it.
        let length = if *quoted || self.proximity < Proximity::Near {
            range.len()
        } else {
            end - range.start
        };
        range.len() >= literals::MIN_BYTES
            && (length >= MIN_BYTES || self.is_password() && (*quoted || has_digit(self.value())))
    }

    /// Whether the possible secret looks random enough to have been generated by a program.
    fn is_generated(&self) -> bool {
        let value = self.value();
        let Some(needed) = self.randomness_needed() else { return false };
        let found = randomness(value);
        // Names such as `X-Api-Key` and `PGPASSWORD` look a little random.
        let is_label = || {
            let lower = value.to_ascii_lowercase();
            let repeats_name = self.name.text.to_ascii_lowercase().contains(&lower);
            !has_digit(value)
                && (repeats_name || lower.contains("password") || LABELS.has_part_of(value))
        };
        found > needed && looks::entropy(value) > 1.0 && !(found < LABEL_RANDOMNESS && is_label())
    }

    /// How many bits of [`randomness`] make this literal a secret, or `None` if no amount does. More are needed for a
    /// name with a lower [`Role`], at a greater distance, and where the literal may be code. `make measure-redaction`
    /// shows what a change to these numbers does to leaks and to false alarms.
    fn randomness_needed(&self) -> Option<f64> {
        let value = self.value();
        let for_name = match self.name.role {
            Role::Password | Role::Credential => 0.0,
            Role::Related => 3.0,
            Role::Key if self.proximity == Proximity::Assigned && value.len() >= LONG_BYTES => 20.0,
            Role::Key => return None,
        };
        // Prose, and code further down, often hold a hash or an ID. A list of secrets has one on each line.
        let is_id = || value.split(['-', ':']).all(looks::like_hex);
        let for_proximity = match self.proximity {
            Proximity::Assigned => -5.0,
            Proximity::Beside => -2.0,
            // A list of environment variables has names in upper case near each other.
            Proximity::Near
                if self.name.is_setting() && value.bytes().all(|it| it.is_ascii_uppercase()) =>
            {
                14.0
            }
            Proximity::Near if self.is_word_in_subscript() => 14.0,
            Proximity::Near => 0.0,
            Proximity::Below if self.starts_line() || self.literal.quoted && !is_id() => 14.0,
            Proximity::Below | Proximity::Other => return None,
        };
        let for_position = match self.proximity {
            _ if self.may_be_translation() => 15.0,
            _ if self.is_data() => 0.0,
            Proximity::Assigned => 8.0,
            _ if self.ends_command() => 6.0,
            Proximity::Near if is_id() => return None,
            _ => 16.0,
        };
        // Generated secrets are mostly letters and digits alone, while names and code have punctuation. People
        // pair the brackets in a string.
        let for_punctuation = if value.bytes().all(|it| it.is_ascii_alphanumeric()) {
            -3.0
        } else if self.literal.quoted && has_unpaired_bracket(value) {
            -8.0
        } else {
            0.0
        };
        // Dense code, such as a regular expression, gains a little with each character.
        let for_each_byte = if value.contains(['(', '[', '{']) { 1.0 } else { 0.5 };
        let for_length = (randomness::length(value) - 8.0).clamp(0.0, 100.0) * for_each_byte;
        Some(for_name + for_proximity + for_position + for_punctuation + for_length)
    }

    /// Whether a value of only digits counts as a secret, which needs a name such as `password` close by. One that
    /// contains `000` never does, as it is probably a limit or a size.
    fn is_secret_number(&self) -> bool {
        let weakest = if self.literal.quoted { Role::Related } else { Role::Credential };
        self.name.role >= weakest
            && self.proximity >= Proximity::Near
            && (self.is_data() || self.ends_command())
            && !self.value().contains("000")
    }

    /// Whether the value looks like a password that a person chose, such as `Summer2024!`, and its name is strong and
    /// close enough for it to count as a secret.
    fn is_chosen_password(&self) -> bool {
        let (value, role) = (self.value(), self.name.role);
        if meets_password_policy(value) {
            return role > Role::Key
                && (self.proximity > Proximity::Below || role == Role::Password);
        }
        let has_punctuation = value.contains(CODE_PUNCTUATION);
        let may_be_code = !self.literal.quoted && !self.is_environment_variable();
        if (role, self.proximity) == (Role::Credential, Proximity::Assigned)
            && !may_be_code
            && has_number(value, 3)
        {
            return !PLACEHOLDER_WORDS.has_part_of(value);
        }
        let fits = if self.is_password() {
            !(may_be_code && (has_punctuation || value.starts_with(SYMBOLS)))
        } else {
            let is_one_word = !has_punctuation && !value.contains(['-', '%', '}']);
            let is_close = role >= Role::Credential && self.proximity >= Proximity::Beside
                || role > Role::Key && self.is_later_argument();
            is_close && is_one_word && !(may_be_code && value.starts_with(SYMBOLS))
        };
        let is_decorated = has_digit(value) || value.contains(SYMBOLS);
        let is_validation_rule = || value.contains('|') && MESSAGES.has_part_of(value);
        fits && is_decorated && self.is_data() && !self.is_label() && !is_validation_rule()
    }

    /// Whether a value that is only words counts as a password, and not as a label, a variable or a translation.
    fn is_plain_password(&self) -> bool {
        let value = self.value();
        let may_be_short = self.proximity == Proximity::Assigned && !LABELS.has_part_of(value);
        if !self.is_password() || value.len() < MIN_BYTES && !may_be_short {
            return false;
        }
        let is_lower_case = value.bytes().all(|it| it.is_ascii_lowercase() || it == b'-');
        let fits = match (self.literal.quoted, self.proximity) {
            (true, Proximity::Assigned) => !self.may_be_translation(),
            (true, _) => is_lower_case && !value.starts_with('-'),
            (false, _) => {
                self.is_environment_variable() || self.by_colon && is_lower_case && self.is_data()
            }
        };
        fits && !self.is_label() && !MESSAGES.has_part_of(value)
    }

    /// Whether a value with spaces counts as a passphrase, and not as a message, going by its words and its name.
    fn is_passphrase(&self) -> bool {
        let value = self.value();
        let (count, has_label) = (value.split(' ').count(), LABELS.has_part_of(value));
        let is_lower_case = value.bytes().all(|it| it.is_ascii_lowercase() || it == b' ');
        let fits = if self.is_password() && self.proximity == Proximity::Assigned {
            // A translation is a sentence or a label after a colon.
            let is_title = value.split(' ').all(|it| it.starts_with(char::is_uppercase));
            let is_set = !self.by_colon || self.name.is_setting();
            is_lower_case && (is_set || count > 2)
                || count > 2 && !has_label && (is_set || is_title || has_digit(value))
        } else if self.is_password() {
            is_lower_case && count > 2 && !has_label
        } else {
            // Messages have short words such as "is" and "to".
            let has_long_words = count > 3 && value.split(' ').all(|it| it.len() > 3);
            self.name.role > Role::Key
                && self.proximity > Proximity::Below
                && is_lower_case
                && has_long_words
                && !has_label
        };
        fits && !MESSAGES.has_part_of(value)
    }

    /// Whether the possible secret is only the name of a secret, as in `TOKEN_KEY = "auth_token"` or
    /// `secret: DB_SECRET_2`.
    fn is_label(&self) -> bool {
        let value = self.value();
        let is_name = value.bytes().all(|it| is_name_byte(it) || matches!(it, b'.' | b':'));
        let is_constant = value.contains('_') && !value.contains(char::is_lowercase);
        // `password123` is a password, while `password2` may be a variable.
        let has_number = has_number(value, if self.literal.quoted { 1 } else { 3 });
        let repeats_name =
            |part: &str| words::parts(self.name.text).any(|it| it.eq_ignore_ascii_case(part));
        // A person may well choose `my-big-secret`, so only a word of its own name makes a password a label.
        let is_data = self.literal.quoted || self.is_environment_variable();
        let has_label = if self.is_password() && self.proximity == Proximity::Assigned && is_data {
            words::parts(value)
                .any(|it| it.len() > 2 && repeats_name(it) || it.eq_ignore_ascii_case("password"))
        } else {
            LABELS.has_part_of(value)
        };
        is_name && (is_constant || has_label && !(self.is_password() && has_number))
    }
}

impl<'c> Candidate<'c> {
    fn value(&self) -> &'c str {
        &self.text[self.literal.range.clone()]
    }

    /// Whether the possible secret is an index in square brackets and has no digits, as `HOME` in `token.env["HOME"]`.
    fn is_word_in_subscript(&self) -> bool {
        let before = self.text[..self.literal.range.start].trim_end_matches(literals::QUOTES);
        let owner = before.strip_suffix('[').and_then(|it| it.bytes().next_back());
        owner.is_some_and(is_name_byte) && !has_digit(self.value())
    }

    /// The text between a name such as `DB_PASSWORD` and its possible secret. `None` if the name comes second.
    fn between(&self) -> Option<&str> {
        self.text.get(self.name.range.end..self.literal.range.start)
    }

    /// Whether the literal is given directly to a name that means a password, as in `password = …`, `WITH PASSWORD '…'`
    /// and `getenv("DB_PASSWORD", "…")`.
    fn is_password(&self) -> bool {
        let is_spaced = |between: &str| {
            let words = between.trim_end_matches(literals::QUOTES);
            words.bytes().all(|it| it.is_ascii_alphabetic() || it == b' ')
        };
        self.name.role == Role::Password
            && match self.proximity {
                Proximity::Assigned => true,
                Proximity::Beside => {
                    self.name.is_setting()
                        || self.literal.quoted && self.between().is_some_and(is_spaced)
                }
                _ => false,
            }
    }

    /// Whether the possible secret is a string argument, after the first, of a function whose name suggests a secret,
    /// as in `login("me", "…")`.
    fn is_later_argument(&self) -> bool {
        self.proximity == Proximity::Near
            && self.literal.quoted
            && self.between().is_some_and(|it| it.starts_with('(') && !it.contains(')'))
    }

    /// Whether the possible secret is plain data, and not code or prose: it is quoted, or it fills a field or a table
    /// cell.
    fn is_data(&self) -> bool {
        if self.literal.quoted {
            return true;
        }
        let before = &self.text[..self.literal.range.start];
        let mut after = &self.text[self.literal.range.end..];
        if self.proximity == Proximity::Beside {
            // After an operator, a comma or a bracket at the end shows code. After a space it does not.
            after = after.trim_start_matches([',', ';', ')', ']']);
        }
        after = after.trim_start_matches([' ', '\t']);
        let ends_field =
            after.is_empty() || after.starts_with(['\r', '\n', '#', '\\', '"', '\'', '|', '}']);
        match self.proximity {
            Proximity::Assigned | Proximity::Beside => {
                ends_field || before.ends_with('=') || self.name.text.starts_with('-')
            }
            Proximity::Near if self.by_colon => ends_field && self.name.covers_entries(self.text),
            Proximity::Near => {
                let starts_cell = before.ends_with([',', ';', '|']) || before.ends_with("| ");
                let ends_cell = ends_field || after.starts_with([',', ';']);
                starts_cell && ends_cell && self.name.heads_column(self.text)
            }
            Proximity::Below | Proximity::Other => false,
        }
    }

    /// Whether the possible secret is written as an environment variable, `NAME=value`, with a value that is not code.
    fn is_environment_variable(&self) -> bool {
        self.name.is_setting()
            && self.between() == Some("=")
            && !self.value().contains(['(', '[', '.'])
    }

    fn starts_line(&self) -> bool {
        let before = &self.text[..self.literal.range.start];
        before.trim_end_matches([' ', '\t', '-', '"', '\'']).ends_with('\n')
    }

    /// Whether the possible secret looks like the last argument of a shell command: it ends its line, and follows a
    /// name such as `--password` on that line, with no `=` or `(` between them.
    fn ends_command(&self) -> bool {
        let after = &self.text[self.literal.end..];
        self.name.role == Role::Password
            && (after.is_empty() || after.starts_with(['\r', '\n']))
            && self.between().is_some_and(|it| !it.contains(['\n', '(', '=']))
    }

    /// Whether the possible secret may be only a translated label, as in `"password": "Wachtwoord"` or
    /// `"title": "Password attuale"`.
    fn may_be_translation(&self) -> bool {
        let value = self.value();
        let is_word = value.len() < LONG_BYTES && value.chars().skip(1).all(char::is_lowercase);
        let is_entry = self.by_colon && value.starts_with(char::is_uppercase);
        let ends_label = self.between() == Some(" ")
            && self.text[self.literal.range.end..].starts_with("\",")
            && !self.text[..self.name.range.start].ends_with(": ");
        is_word && (is_entry || ends_label) && !self.name.is_setting()
    }
}

/// Whether a value seems to be words in another script or language, and not a password with an accent in it: it has
/// over two non-ASCII characters, or has at least one and no digit.
fn is_foreign_text(value: &str) -> bool {
    !value.is_ascii() && (value.chars().filter(|c| !c.is_ascii()).count() > 2 || !has_digit(value))
}

/// Whether a value has at least this many digits in a row.
fn has_number(value: &str, digits: usize) -> bool {
    words::parts(value).any(|it| it.len() >= digits && words::is_number(it))
}

fn has_unpaired_bracket(value: &str) -> bool {
    let count = |bracket| value.matches(bracket).count();
    [('(', ')'), ('[', ']'), ('{', '}')].iter().any(|&(open, close)| count(open) != count(close))
}

/// Whether a value has what a password policy asks for: it starts with a letter, has a digit and one of [`SYMBOLS`],
/// and has no other punctuation, spaces or non-ASCII characters.
fn meets_password_policy(value: &str) -> bool {
    value.starts_with(|c: char| c.is_ascii_alphabetic())
        && has_digit(value)
        && value.contains(SYMBOLS)
        && value.chars().all(|c| c.is_ascii_alphanumeric() || SYMBOLS.contains(&c))
}
