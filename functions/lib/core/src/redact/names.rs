//! Finds the names that say a secret is near, such as `DB_PASSWORD`, `setApiKey` or `--token`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::roles::{self, Role};
use super::words::{self, WordList};
use super::{Category, ascii_regex, looks, window_before};

/// The most bytes of a name that are read on each side of its keyword for secrets, such as `PASS` in `DB_PASSWORD`.
pub(super) const MAX_NAME_BYTES: usize = 60;
/// How many bytes before a password flag such as `-p` are searched for the name of its program, such as `mysql`.
const MAX_COMMAND_BYTES: usize = 200;

/// Matches a keyword that suggests a secret, such as `pass` or `token`, or a flag such as `-p`. It runs on a lower-case
/// copy of the text, which is several times faster than a search that ignores case.
static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(concat!(
        "pass|pw|psk|secret|token|key|cred|auth|bearer|salt|pincode|pin_code",
        "|login|identified|cookie|connect|pdo|jwt|hmac|securestring|wifi|senha",
        "|contraseña|密码|密钥|パスワード|пароль|Пароль",
        r#"|[ "']-(?:[apuw]|-user|-proxy-user)"#,
    ))
});

/// Plural words which, at the end of a name, show that a list or mapping of secrets may follow.
const COLLECTIONS: WordList = WordList::new("passwords secrets tokens keys");

/// Short flags that take a password, each with the programs for which it does.
const SHORT_FLAGS: [(&str, WordList); 4] = [
    (
        "-p",
        WordList::new("mysql mysqldump mysqladmin mariadb mongo mongosh mongodump sshpass login"),
    ),
    ("-P", WordList::new("sqlcmd bcp mosquitto zip unzip ipmitool")),
    ("-a", WordList::new("redis valkey")),
    ("-w", WordList::new("ldapsearch ldapadd ldapmodify")),
];
/// The command-line flags whose argument is `user:password`, as in `curl -u`.
const USER_FLAGS: [&str; 3] = ["-u", "--user", "--proxy-user"];

/// An identifier or a command-line flag which suggests that a secret is near it, such as `DB_PASSWORD` or `--token`.
pub(super) struct Name<'t> {
    pub(super) text: &'t str,
    pub(super) range: Range<usize>,
    pub(super) role: Role,
    /// Whether the secret may follow this name with no separator, as in `mysql -p…` and `curl -u name:…`.
    pub(super) touches_value: bool,
}

impl Name<'_> {
    pub(super) fn category(&self) -> Category {
        let has = |list| WordList::new(list).has_part_of(self.text);
        if has("client consumer oauth") && has("secret") {
            Category::OauthSecret
        } else if has("bearer authorization") {
            Category::BearerToken
        } else {
            Category::EnvAssignment
        }
    }

    /// Whether the values on the lines below this name may be secrets, as below `passwords:` or a comment about a
    /// password.
    pub(super) fn covers_entries(&self, text: &str) -> bool {
        let last = words::parts(self.text).last().unwrap_or_default();
        let before = window_before(text, self.range.start, MAX_NAME_BYTES);
        let line = before.rsplit('\n').next().unwrap_or(before).trim_start();
        let is_comment = line.starts_with("# ") || line.starts_with("// ");
        let after = text[self.range.end..].trim_start_matches(['"', '\'', ' ']);
        COLLECTIONS.has(last) && after.starts_with([':', '='])
            || is_comment && self.role == Role::Password
    }

    /// Whether a name such as `password` may be a column heading in a table: a separator or the end of the line follows
    /// it.
    pub(super) fn heads_column(&self, text: &str) -> bool {
        matches!(
            text.as_bytes()[self.range.end..],
            [b',' | b'\t' | b'|' | b'\r' | b'\n', ..]
                | [b' ', b'|' | b' ', ..]
                | [b';', b'A'..=b'z', ..]
        )
    }

    /// Whether this name means a password when it is a configuration key or a column heading. In those places, a short
    /// word such as `pwd` counts too.
    pub(super) fn means_password_as_key(&self) -> bool {
        let is_short =
            words::parts(self.text).last().is_some_and(|it| roles::SHORT_PASSWORDS.has(it));
        self.role == Role::Password || self.role == Role::Credential && is_short
    }

    /// Whether this name, which suggests a secret, is upper case (`DB_PASSWORD`) or a flag (`--token`).
    pub(super) fn is_setting(&self) -> bool {
        self.text.starts_with('-')
            || self.text.bytes().all(|it| it.is_ascii() && !it.is_ascii_lowercase())
    }
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

/// The names in a text that suggest a secret, in order.
pub(super) fn find(text: &str) -> Vec<Name<'_>> {
    let (mut names, mut at) = (Vec::new(), 0);
    let lower_case = text.as_bytes().to_ascii_lowercase();
    while let Some(keyword) = KEYWORD.find_at(&lower_case, at) {
        let name_after = |end: usize| end + name_length(text[end..].bytes());
        if !keyword.as_bytes().is_ascii() {
            let (name, range) = (&text[keyword.range()], keyword.range());
            names.push(Name { text: name, range, role: Role::Credential, touches_value: false });
            at = keyword.end();
        } else if keyword.as_bytes()[0].is_ascii_alphabetic() {
            let mut start = keyword.start() - name_length(text[..keyword.start()].bytes().rev());
            // The letter of an escape such as `\n` is no part of the name.
            start += usize::from(start < keyword.start() && text[..start].ends_with('\\'));
            at = name_after(keyword.end());
            let (name, range) = (&text[start..at], start..at);
            if let Some(role) = roles::of(name, &text[..start])
                && !is_in_encoded_data(text, start..at)
                && !is_image(text, start..at)
            {
                names.push(Name { text: name, range, role, touches_value: false });
            }
        } else {
            let flag = flag(text, keyword.start() + 1..keyword.end());
            // A value that touches its flag is no name, but `-password` is one.
            at = flag.as_ref().map_or(keyword.start() + 1, |it| name_after(it.range.end));
            names.extend(flag);
        }
    }
    names
}

/// Counts the leading bytes that can be part of an identifier (letters, digits, `_` and `-`), up to `MAX_NAME_BYTES`.
pub(super) fn name_length(bytes: impl Iterator<Item = u8>) -> usize {
    bytes.take(MAX_NAME_BYTES).take_while(|it| is_name_byte(*it)).count()
}

/// Whether a name that suggests a secret, such as `key`, is only a chance match inside a long run of base64.
fn is_in_encoded_data(text: &str, name: Range<usize>) -> bool {
    let is_base64 = |byte: &u8| is_name_byte(*byte) || b"+/".contains(byte);
    let before =
        text[..name.start].bytes().rev().take(MAX_NAME_BYTES).take_while(is_base64).count();
    let after = text[name.end..].bytes().take(MAX_NAME_BYTES).take_while(is_base64).count();
    let run = &text[name.start - before..name.end + after];
    run.len() >= MAX_NAME_BYTES && !looks::like_words(run)
}

/// Whether a name that suggests a secret is really a container image with its tag, as `auth` is in `acme/auth:3fa85f6`.
fn is_image(text: &str, name: Range<usize>) -> bool {
    let follows_owner =
        matches!(text.as_bytes()[..name.start], [.., b'a'..=b'z' | b'0'..=b'9', b'/']);
    follows_owner
        && matches!(text.as_bytes()[name.end..], [b':' | b'@', b'a'..=b'z' | b'0'..=b'9', ..])
}

/// Makes a [`Name`] of a command-line flag such as `-p` or `--user`, if the command's program takes a password with
/// that flag.
fn flag(text: &str, mut range: Range<usize>) -> Option<Name<'_>> {
    let flag = &text[range.clone()];
    if text[range.start..].starts_with("-password ") {
        return None;
    }
    let programs = if USER_FLAGS.contains(&flag) {
        // `--user-agent` is another flag.
        if text[range.end..].starts_with('-') {
            return None;
        }
        let argument = text[range.end..].trim_start_matches([' ', '=', '"', '\'', '\\', ',']);
        let ends_user = |byte: u8| byte == b':' || byte.is_ascii_whitespace();
        let colon = argument.bytes().take(MAX_NAME_BYTES).position(ends_user)?;
        range.end = text.len() - argument[colon..].strip_prefix(':')?.len();
        WordList::new("curl")
    } else {
        SHORT_FLAGS.iter().find(|(it, _)| *it == flag)?.1
    };
    let before = window_before(text, range.start, MAX_COMMAND_BYTES);
    let mut line_breaks = before.rmatch_indices('\n').map(|(at, _)| at);
    let start = line_breaks.find(|at| !before[..*at].trim_end().ends_with(['\\', ',']));
    let name = Name { text: flag, range, role: Role::Password, touches_value: true };
    let command = &before[start.unwrap_or(0)..];
    programs.has_part_of(command.rsplit("&&").next()?).then_some(name)
}
