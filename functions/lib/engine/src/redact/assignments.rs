//! Finds literals that are given to a name such as `password` or `API_KEY`.
//!
//! The name says that a secret belongs there. What remains is to tell a secret from the code that
//! fetches one, and from the label that it is stored under.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Category, Mark, ascii_regex, looks};

const MIN_VALUE_BYTES: usize = 8;
const MAX_NAME_BYTES: usize = 80;

/// The end of a name, then perhaps a type, then an operator, up to where the value starts.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(concat!(
        r"((?i:pass(?:word|wd|phrase)?|pwd|secret|token|key(?:_base)?|credentials?))",
        r#"(?:\\?["']\]?)?(?:(?:: *&?(?:'static )?| )(?i:str|string) *=|[ \t]*(?::=|=>|[:=>]))"#,
        r"[ \t]*",
    ))
});

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A person may have chosen it, so it may be made of words.
    Password,
    /// A service issued it.
    Credential,
    /// It may as well be the key of a map or a parser's token, so it has to look random.
    Unclear,
}

/// One side of an assignment each.
struct Assignment<'t> {
    name: &'t str,
    /// The parts of the name, in lower case.
    words: Vec<String>,
    operator: &'t str,
    value: &'t str,
    quoted: bool,
    /// The text after the value.
    rest: &'t str,
}

pub(super) fn find(text: &str) -> impl Iterator<Item = Mark> {
    let mut bare_until = 0;
    ASSIGNMENT.captures_iter(text.as_bytes()).filter_map(move |groups| {
        let (name_end, operator_end) = (groups.get(1)?.end(), groups.get(0)?.end());
        // Reading `key=key=key=…` again from each name would take quadratic time.
        if operator_end < bare_until {
            return None;
        }
        let name = name_before(text, name_end);
        let (range, quoted) = match whole_word_at(text, name, name_end) {
            Some(range) => (range, true),
            None => value_at(text, operator_end)?,
        };
        if !quoted {
            bare_until = range.end;
        }
        let assignment = Assignment {
            name,
            words: looks::parts(name).map(str::to_ascii_lowercase).collect(),
            operator: &text[name_end..operator_end],
            value: &text[range.clone()],
            quoted,
            rest: &text[range.end..],
        };
        assignment.holds_a_secret().then(|| Mark::new(range, assignment.category(), false))
    })
}

fn name_before(text: &str, end: usize) -> &str {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    &text[end - text[..end].bytes().rev().take(MAX_NAME_BYTES).take_while(in_name).count()..end]
}

/// The value of a line such as `DB_PASSWORD=k9#Lm2(xQ;7`, where punctuation ends nothing.
fn whole_word_at(text: &str, name: &str, name_end: usize) -> Option<Range<usize>> {
    let before = text[..name_end - name.len()].trim_end_matches("export ");
    let before = before.trim_end_matches([' ', '\t', '-']);
    let starts_line = before.is_empty() || before.ends_with('\n');
    let rest = text[name_end..].strip_prefix('=').filter(|_| starts_line)?;
    let value = rest.split(char::is_whitespace).next()?;
    let is_data = !name.contains(char::is_lowercase)
        && !value.contains(['"', '\'', '`'])
        && value.contains(|c: char| c.is_ascii_digit())
        && !looks::like_words(value);
    is_data.then(|| name_end + 1..name_end + 1 + value.len())
}

/// The value that starts at `start`, and whether it is in quotes. Text with a space in it is
/// taken for prose.
fn value_at(text: &str, start: usize) -> Option<(Range<usize>, bool)> {
    let rest = &text[start..];
    let unprefixed = rest.strip_prefix(['b', 'r', 'u', '@', '\\']).unwrap_or(rest);
    let Some(quote) = unprefixed.chars().next().filter(|c| "\"'`".contains(*c)) else {
        let length = rest.find(|c: char| c.is_whitespace() || "\"'`,;&<\\".contains(c));
        return Some((start..start + length.unwrap_or(rest.len()), false));
    };
    let inside = &unprefixed[1..];
    let length = inside.find(|c: char| c == quote || c.is_whitespace())?;
    let start = text.len() - inside.len();
    let value = inside[..length].trim_end_matches('\\');
    inside[length..].starts_with(quote).then_some((start..start + value.len(), true))
}

impl Assignment<'_> {
    fn holds_a_secret(&self) -> bool {
        let value = self.value;
        let Some(role) = self.role() else { return false };
        if value.len() < MIN_VALUE_BYTES
            || !value.is_ascii() && !self.has_digit()
            || looks::like_an_example(value)
            || looks::like_a_template(value)
            || self.is_location()
            || self.is_label()
            || !self.quoted && !self.is_bare_literal()
        {
            return false;
        }
        let random = !looks::like_words(value) && value.contains(char::is_alphabetic);
        match role {
            Role::Password => self.has_digit() || random || self.is_setting() || value.len() > 14,
            Role::Credential => self.has_digit() || random || self.is_setting() && value.len() > 14,
            Role::Unclear => self.has_digit() && random && value.len() >= 16,
        }
    }

    fn role(&self) -> Option<Role> {
        const ISSUED: [&str; 16] = [
            "api",
            "access",
            "secret",
            "private",
            "auth",
            "refresh",
            "bearer",
            "oauth",
            "signing",
            "encryption",
            "master",
            "account",
            "license",
            "bot",
            "client",
            "app",
        ];
        let mut words = self.words.iter().rev().map(String::as_str).skip_while(|it| *it == "base");
        let (last, before) = (words.next()?, words.next().unwrap_or_default());
        let ends = |endings: &[&str]| endings.iter().any(|ending| last.ends_with(ending));
        let qualifier = last.strip_suffix("key").or(last.strip_suffix("token"));
        match (qualifier.map(|it| if it.is_empty() { before } else { it }), last) {
            (Some("public" | "pub" | "publishable" | "site"), _) => None,
            (Some("secret"), _) => Some(Role::Password),
            (Some(word), _) if ISSUED.contains(&word) => Some(Role::Credential),
            (Some(_), "token") if self.is_upper_case() => Some(Role::Credential),
            (Some(_), "token") => Some(Role::Unclear),
            (Some(_), "key") if self.is_upper_case() && !before.is_empty() => Some(Role::Unclear),
            (_, "pass" | "pwd") if self.is_upper_case() && !before.is_empty() => {
                Some(Role::Password)
            }
            (_, "pass" | "pwd" | "credential" | "credentials") => Some(Role::Credential),
            _ => ends(&["password", "passwd", "passphrase", "secret"]).then_some(Role::Password),
        }
    }

    fn category(&self) -> Category {
        let is_oauth = |word: &String| ["client", "consumer", "oauth"].contains(&word.as_str());
        if self.words.iter().any(is_oauth) && self.words.last().is_some_and(|it| it == "secret") {
            Category::OauthSecret
        } else {
            Category::EnvAssignment
        }
    }

    fn has_digit(&self) -> bool {
        self.value.contains(|c: char| c.is_ascii_digit())
    }

    fn is_upper_case(&self) -> bool {
        !self.name.contains(char::is_lowercase)
    }

    /// Whether this sets something, as opposed to being an entry in a schema or a translation.
    fn is_setting(&self) -> bool {
        self.is_upper_case() || self.operator.trim_end().ends_with('=')
    }

    /// Whether the value says where the secret is kept.
    fn is_location(&self) -> bool {
        let value = self.value;
        value.contains("://")
            || value.starts_with("arn:")
            || value.contains(['/', '\\']) && looks::like_words(value)
    }

    /// Whether the value is a name itself: `TOKEN_KEY = "auth_token"`, `secret: DB_SECRET_2`.
    fn is_label(&self) -> bool {
        let value = self.value;
        let is_name = value.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:".contains(c));
        let echoes = looks::parts(value).any(|part| {
            part.len() > 2 && self.words.iter().any(|word| word.eq_ignore_ascii_case(part))
        });
        let is_constant = value.contains('_') && !value.contains(char::is_lowercase);
        let has_number = looks::parts(value).any(|it| it.len() > 2 && it.parse::<u64>().is_ok());
        is_name
            && (is_constant || echoes && !(self.quoted && has_number))
            && looks::like_words(value)
    }

    /// Whether a value without quotes is data, as in `.env`, YAML or XML, and not an expression.
    fn is_bare_literal(&self) -> bool {
        let value = self.value;
        if self.operator.trim() == ">" {
            return self.rest.starts_with("</");
        }
        let is_expression = value.contains(['(', ')', '[', ']', '{', '}', '>'])
            || value.contains("::")
            || value.starts_with(['=', ':', '*', '!', '-', '+'])
            || value.starts_with("0x")
            || self.rest.starts_with('<');
        let is_path = value.contains(['.', '_']) && looks::like_words(value);
        let rest = self.rest.trim_start_matches([' ', '\t']);
        let ends_line = rest.is_empty() || rest.starts_with(['\r', '\n', '#']);
        let tight = self.operator == "=" && !rest.starts_with(',');
        if is_expression || value.contains('.') && is_path {
            false
        } else if self.is_upper_case() && (tight || ends_line && self.operator.trim() == ":") {
            true
        } else {
            self.has_digit() && !is_path && (tight || ends_line)
        }
    }
}
