//! Finds the password in `scheme://user:password@host`.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::words::{self, WordList};
use super::{Category, Mark, ascii_regex, looks, window_before};

/// Captures a URL's user, password and host. The password may contain `/` or `<`, because people paste such passwords
/// into URLs.
static USERINFO: LazyLock<Regex> = LazyLock::new(|| {
    // The second form of a password holds no `://`, so that it cannot swallow the next URL.
    ascii_regex(concat!(
        r#"://([^\s:/?#"'`<>]*):"#,
        r#"([^\s/"'`<>]+|(?:[^\s"'`:]|:+/?[^\s"'`:/])+:*/?)"#,
        r"@([\w.-]*)",
    ))
});

/// Captures the password in `user/password@host`, the login form of Oracle's tools and its JDBC driver.
static ORACLE_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(
        r#"(?:sqlplus|expdp|impdp|sqlldr|jdbc:oracle:\w+:)(?: +-\w+)* *["']?\w+/([^\s"'`]+)@"#,
    )
});

/// The most bytes taken as the login in a URL or database address, if its start or end is unclear.
const MAX_USERINFO_BYTES: usize = 200;

/// A URL's password that has only these words, such as `my_db_password`, is an example and not a secret.
const PLACEHOLDER_WORDS: WordList = WordList::new(
    "pass passwd password pwd pw secret token key access api auth oauth basic x my db user app \
     test some",
);

pub(super) fn find(text: &str) -> impl Iterator<Item = Mark> {
    let urls = USERINFO.captures_iter(text.as_bytes()).filter_map(|groups| {
        let range = groups.get(2)?.range();
        let user = &text[groups.get(1)?.range()];
        let host = &text[groups.get(3)?.range()];
        let password = &text[range.clone()];
        let is_valid = !password.contains(['/', '<', '>']);
        if !is_valid
            && (password.len() > MAX_USERINFO_BYTES
                || password.contains("<REDACTED:")
                || looks::is_readable(password))
        {
            return None;
        }
        let certain = is_valid && is_generated(password) && is_remote(host);
        (is_password(password) && password != user)
            .then(|| Mark::new(range, Category::DatabaseUrl, certain))
    });
    let logins = ORACLE_LOGIN.captures_iter(text.as_bytes()).filter_map(|groups| {
        let range = groups.get(1)?.range();
        is_password(&text[range.clone()]).then(|| Mark::new(range, Category::DatabaseUrl, false))
    });
    urls.chain(logins)
        .chain(text.match_indices("@tcp(").filter_map(|(end, _)| in_mysql_address(text, end)))
}

/// Finds the password that ends at byte `end` in `user:password@tcp(host)`, Go's form of a database address.
fn in_mysql_address(text: &str, end: usize) -> Option<Mark> {
    let before = window_before(text, end, MAX_USERINFO_BYTES);
    let userinfo = before.rsplit(|c: char| c.is_whitespace() || "\"'`".contains(c)).next()?;
    let (user, password) = userinfo.trim_start_matches("mysql://").split_once(':')?;
    let is_hidden = password.contains("<REDACTED:");
    (is_password(password) && !user.ends_with(password) && !is_hidden)
        .then(|| Mark::new(end - password.len()..end, Category::DatabaseUrl, false))
}

fn is_password(value: &str) -> bool {
    // In `http://host:8080?to=a@b`, what follows the colon is a port.
    let after_digits = value.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = (2..=5).contains(&(value.len() - after_digits.len()))
        && after_digits.starts_with(['?', '#', ',', '/'])
        && (after_digits.len() < 6 || looks::like_words(after_digits));
    let is_placeholder = words::parts(value).all(|part| PLACEHOLDER_WORDS.has(part));
    value.len() > 3
        && !is_port
        && !is_placeholder
        && !looks::like_an_example(value)
        && !looks::like_a_template(value)
}

fn is_generated(password: &str) -> bool {
    password.len() >= 16
        && looks::entropy(password) >= 3.5
        && !looks::like_words(password)
        && !looks::like_a_sequence(password)
}

/// Whether a URL's host looks like a real server: it has a dot, unlike a container's name, does not start with `127.`,
/// and has no part such as `example` or `local`.
fn is_remote(host: &str) -> bool {
    let reserved = ["example", "localhost", "local", "test", "invalid"];
    host.contains('.')
        && !host.starts_with("127.")
        && !host.split('.').any(|label| reserved.contains(&label))
}
