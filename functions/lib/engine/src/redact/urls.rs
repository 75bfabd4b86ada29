//! Finds the password in `scheme://user:password@host`.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Category, Mark, ascii_regex, looks};

static USERINFO: LazyLock<Regex> =
    LazyLock::new(|| ascii_regex(r#"://([^\s:/?#"'`<>]*):([^\s/"'`<>]+)@([\w.-]*)"#));

/// The words of which documentation builds a password, such as `my_db_password`.
const STAND_INS: &str = "pass passwd password pwd pw secret token key access api auth oauth basic x my db user app test some";

pub(super) fn find(text: &str) -> impl Iterator<Item = Mark> {
    USERINFO.captures_iter(text.as_bytes()).filter_map(|groups| {
        let range = groups.get(2)?.range();
        let (user, host) = (&text[groups.get(1)?.range()], &text[groups.get(3)?.range()]);
        let password = &text[range.clone()];
        let certain = is_generated(password) && is_remote(host);
        (is_password(password) && password != user)
            .then(|| Mark::new(range, Category::DatabaseUrl, certain))
    })
}

fn is_password(value: &str) -> bool {
    // In `http://host:8080?to=a@b`, what follows the colon is a port.
    let after_digits = value.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = after_digits.len() < value.len() && after_digits.starts_with(['?', '#', ',']);
    let is_stand_in = looks::parts(value)
        .all(|part| STAND_INS.split(' ').any(|it| it.eq_ignore_ascii_case(part)));
    value.len() > 3
        && !is_port
        && !is_stand_in
        && !looks::like_an_example(value)
        && !looks::like_a_template(value)
}

fn is_generated(password: &str) -> bool {
    password.len() >= 16
        && looks::entropy(password) >= 3.5
        && !looks::like_words(password)
        && !looks::like_a_sequence(password)
}

/// Whether a host is neither this machine, nor a container's name, nor reserved for examples.
fn is_remote(host: &str) -> bool {
    let reserved = ["example", "localhost", "local", "test", "invalid"];
    host.contains('.')
        && !host.starts_with("127.")
        && !host.split('.').any(|label| reserved.contains(&label))
}
