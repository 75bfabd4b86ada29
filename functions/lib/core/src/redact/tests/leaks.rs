//! Puts random secrets into many forms of code, and looks for what is left of them.

use super::{BASE62, PLACEHOLDER, Redactor, random};

/// One form on each line. `§` stands for the secret, and `⏎` for a line break.
const FORMS: &str = include_str!("forms.txt");

/// A secret has leaked if this many of its characters in a row are left.
const LEAK_LENGTH: usize = 5;
const LENGTHS: [usize; 10] = [8, 9, 10, 12, 16, 20, 24, 32, 40, 64];
const HEX: &str = "0123456789abcdef";
const WORDS: [&str; 16] = [
    "summer", "winter", "dragon", "monkey", "welcome", "purple", "falcon", "coffee", "london",
    "battery", "horse", "staple", "tiger", "orange", "admin", "sunshine",
];

/// One secret of each kind that can stand between `before` and `after`.
fn secrets(seed: u32, before: &str, after: &str) -> Vec<String> {
    let length = LENGTHS[seed as usize % LENGTHS.len()];
    let is_quoted = after.trim_start_matches('\\').starts_with(['"', '\'', '`']);
    let may_have_spaces = is_quoted && before.ends_with(['"', '\'', '`']);

    // A value cannot hold the character that ends it. Quotes and backslashes need an escape in most
    // forms, and have a test of their own.
    let fits = |c: &char| !after.starts_with(*c) && !"\"'`\\".contains(*c);
    let punctuation: String = ('!'..='~').filter(fits).collect();
    let alphabets = [
        BASE62,
        &BASE62[..52],
        &BASE62[26..52],
        &BASE62[26..],
        HEX,
        &format!("{BASE62}+/"),
        &format!("{BASE62}!@#$%^&*").chars().filter(fits).collect::<String>(),
        &punctuation,
    ];
    let mut secrets: Vec<_> = alphabets.iter().map(|it| random(seed, length, it)).collect();

    let hex = random(seed, 32, HEX);
    secrets.push([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"));

    let words: Vec<_> = hex.chars().filter_map(|it| Some(WORDS[HEX.find(it)?])).collect();
    let capitalised = words[0][..1].to_uppercase() + &words[0][1..];
    secrets.push(format!("{capitalised}{}{}", 1990 + seed % 40, random(seed, 1, "!#$*")));
    if may_have_spaces {
        secrets.push(words[..4].join(" "));
    }
    secrets
}

/// Whether redacted text shows a piece of the secret more often than its form does.
fn has_leaked(secret: &str, form: &str, redacted: &str) -> bool {
    let left = PLACEHOLDER.replace_all(redacted.as_bytes(), b"\0");
    let left = String::from_utf8_lossy(&left);
    let mut pieces = (LEAK_LENGTH..=secret.len()).map(|end| &secret[end - LEAK_LENGTH..end]);
    pieces.any(|piece| left.matches(piece).count() > form.matches(piece).count())
}

fn json_string(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('\n', r"\n").replace('\t', r"\t"))
}

/// Tries `rounds` secrets of each kind in each form. Gives how many were tried, and the redacted
/// text of each that leaked, by form.
fn leaks(forms: &str, rounds: u32) -> (usize, Vec<Vec<String>>) {
    let redactor = Redactor::default();
    let mut tried = 0;
    let mut leaks = Vec::new();
    for (number, form) in (0..).zip(forms.lines()) {
        let form = form.replace('⏎', "\n");
        let (before, after) = form.split_once('§').expect("a form has a place for the secret");
        let mut leaked = Vec::new();
        for secret in (0..rounds).flat_map(|it| secrets(number * rounds + it, before, after)) {
            let text = format!("{before}{secret}{after}");
            let redacted = redactor.text(&text);
            if has_leaked(&secret, &form, &redacted) {
                leaked.push(redacted.into_owned());
            }
            tried += 1;
        }
        if !leaked.is_empty() {
            leaks.push(leaked);
        }
    }
    (tried, leaks)
}

#[test]
fn no_secret_leaks_from_any_form() {
    let (tried, leaks) = leaks(FORMS, 10);
    assert!(tried > 30_000);
    assert!(leaks.is_empty(), "{} forms leaked: {leaks:#?}", leaks.len());
}

/// Some short random values read as a word or an expression by chance. This counts how many.
#[test]
#[ignore = "`make measure-redaction` runs it"]
fn fewer_than_one_secret_in_5000_leaks() {
    let (tried, leaks) = leaks(FORMS, 200);
    for form in &leaks {
        println!("{} leaked, such as {:?}", form.len(), &form[..form.len().min(3)]);
    }
    let leaked = leaks.concat().len();
    println!(
        "{leaked} of {tried} secrets leaked, in {} of {} forms",
        leaks.len(),
        FORMS.lines().count()
    );
    assert!(leaked * 5000 < tried);
}

#[test]
fn no_secret_leaks_from_a_form_in_a_notebook() {
    let source_line = |line: &str| format!("    {},", json_string(&format!("{line}\n")));
    let in_notebook = |form: &str| form.split('⏎').map(source_line).collect::<Vec<_>>().join("⏎");
    let forms: Vec<_> =
        FORMS.lines().filter(|form| !form.contains('\\')).map(in_notebook).collect();
    let (tried, leaks) = leaks(&forms.join("\n"), 2);
    assert!(tried > 5000);
    assert!(leaks.is_empty(), "{} forms leaked: {leaks:#?}", leaks.len());
}

#[test]
fn a_random_password_in_yaml_is_hidden_with_any_punctuation() {
    let printable: String = ('!'..='~').collect();
    for (seed, alphabet) in (0..2000).zip([BASE62, &printable].into_iter().cycle()) {
        let secret = random(seed, 16, alphabet);
        let text = format!("database:\n  password: {secret}\n  port: 5432");
        // A quote that opens the value makes it a string, which YAML wants closed.
        if !secret.starts_with(['"', '\'', '`']) {
            assert!(!has_leaked(&secret, "", &Redactor::default().text(&text)), "{text}");
        }
    }
}

#[test]
fn an_escaped_quote_does_not_end_a_secret() {
    let alphabet = format!("{BASE62}{}", r#""'\"#.repeat(3));
    for seed in 0..200 {
        let secret = random(seed, 20, &alphabet);

        let code = format!("password = {}", json_string(&secret));
        let sql = format!("PASSWORD 'a{}'", secret.replace('\\', "").replace('\'', "''"));
        for text in [json_string(&code), code, sql] {
            let redacted = Redactor::default().text(&text).replace('\\', "");
            assert!(!has_leaked(&secret.replace('\\', ""), "", &redacted), "{text}: {redacted}");
        }
    }
}
