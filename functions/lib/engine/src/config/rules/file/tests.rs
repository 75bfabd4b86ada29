use crate::config::rules::tests::rules_of;
use crate::config::rules::{RawMistake, validate};

fn verdict(text: &str) -> String {
    match validate(text) {
        Ok(notes) => notes.join("\n"),
        Err(RawMistake { line, why }) => format!("invalid at {line:?}: {why}"),
    }
}

#[test]
fn a_file_is_read_however_it_was_written() {
    let spellings = [
        "review:\n  ignored-files:\n    - 1.10\n",
        "\u{feff}# é\r\nreview:\r\n  ignored-files:\r\n    - 1.10 # old\r\n",
        "---\nreview:\n  ignored-files: 1.10\n  coverage-artifact: report\n...\n",
        "review:\n  ignored-files: |\n    # old\n    a\n\n    1.10\n",
        "x-old: &old 1.10\nreview:\n  ignored-files: [*old]\n",
        "x-base: &base\n  ignored-files: [1.10]\nreview:\n  <<: *base\n",
        "x-old: &old [1.10]\nreview:\n  ignored-files: [*old, a]\n",
        r#"{"review": {"ignored-files": ["1.10"]}, "security": null}"#,
    ];
    for text in spellings {
        assert_eq!(verdict(text), "", "{text}");
        assert!(rules_of(text).exclusion(&"1.10/a.rs".into()).is_some(), "{text}");
    }
    for empty in
        ["", "\u{feff}", "# nothing yet\n", "---\n", "review:\n", "review:\n  ignored-files:\n"]
    {
        assert_eq!(verdict(empty), "", "{empty:?}");
    }
}

#[test]
fn small_mistakes_are_named_and_the_rest_applies() {
    let text = "\
reveiw: {}
review:
  ignored_files: [src/]
  ignored-files: ['[a', docs/]
  ignored-files:
    - !keep.md
    - tmp/
  path-instructions:
    - path: src/
    - {path: '{a', instructions: Be strict.}
    - Be strict.
security:
  redact: {enabled: false, entropy-threshold: 9, categories: {githubToken: false}}
";
    insta::assert_snapshot!(verdict(text), @"
    On line 1: the unknown key `reveiw` (did you mean `review`?) has no effect.
    On line 3: the unknown key `ignored_files` (did you mean `ignored-files`?) has no effect.
    On line 4: `[a` is not a valid glob (unclosed character class; missing ']'), so it was dropped.
    On line 5: `ignored-files` is repeated; lists are joined, and otherwise the last value is used.
    On line 6: an entry of `ignored-files` is empty, or starts with `!`.
    On line 9: `instructions` is missing, so these path instructions were dropped.
    On line 10: `{a` is not a valid glob (unclosed alternate group; missing '}' (maybe escape '{' with '[{]'?)), so these path instructions were dropped.
    On line 11: the entry must have keys such as `path:`, so these path instructions were dropped.
    On line 13: a repository cannot switch redaction off.
    On line 13: `entropy-threshold` must be from 3 to 6.
    The file has 11 mistakes. To see them all, run `nitless validate`.
    ");
    let rules = rules_of(text);
    let is_excluded = |path: &str| rules.exclusion(&path.into()).is_some();
    assert_eq!(["docs/a", "tmp/a", "src/a"].map(is_excluded), [true, true, false]);
}

#[test]
fn a_bad_event_threshold_cap_or_title_is_named() {
    let text = "\
review:
  event: approve
  min-risk: severe
  inline-min-risk: [high]
  max-comments: -1
triggers:
  ignored-titles:
    - ^WIP
    - release*
    - chore:
";
    insta::assert_snapshot!(verdict(text), @"
    On line 2: `event` must be one of verdict, comment, shadow.
    On line 3: `min-risk` must be one of low, medium, high, critical.
    On line 4: `inline-min-risk` must be one of low, medium, high, critical.
    On line 5: `max-comments` must be a whole number, 0 for no cap.
    On line 8: each of `ignored-titles` must be plain text (without `*` or `^`) of up to 200 bytes.
    On line 9: each of `ignored-titles` must be plain text (without `*` or `^`) of up to 200 bytes.
    On line 10: each of `ignored-titles` must be plain text (without `*` or `^`) of up to 200 bytes; a text with `:` needs quotes.
    ");
}

#[test]
fn a_mistake_that_leaves_exclusions_unknown_makes_the_file_invalid() {
    let texts = [
        "review:\n  ignored-files:\n    - *.snap\n",
        "review:\n  ignored-files: [a\n",
        "review:\n\tignored-files: [a]\n",
        "review: {}\n---\nreview: {}\n",
        "ignore the docs",
        "review:\n  - ignored-files: [a]\n",
        "review:\n  ignored-files:\n    - path: docs/\n",
        "security:\n  redact:\n    deny-files: ['[a']\n",
        "security:\n  redact:\n    extra-patterns:\n      - {id: acme, pattern: '(?=a)b'}\n",
        "security:\n  redact:\n    extra-patterns: ['(\\w{999}){999}']\n",
        "security:\n  redact:\n    extra-patterns: [{id: acme, patern: ACME}]\n",
    ];
    insta::assert_snapshot!(texts.map(verdict).join("\n"), @"
    invalid at Some(3): it is not valid YAML (reference to unknown value); a glob that starts with `*` needs quotes
    invalid at Some(2): it is not valid YAML (unclosed bracket '[')
    invalid at Some(2): it is not valid YAML (tabs disallowed within this context (block indentation))
    invalid at Some(3): it is not valid YAML (only single YAML document expected but multiple found)
    invalid at Some(1): the file must have keys such as `review:`
    invalid at Some(2): `review` must have keys such as `ignored-files:`
    invalid at Some(3): `ignored-files` must be a list of globs in quotes
    invalid at Some(3): `[a` is not a valid glob (unclosed character class; missing ']')
    invalid at Some(4): the pattern `acme` is not a usable regular expression (look-around, including look-ahead and look-behind, is not supported)
    invalid at Some(3): the pattern `custom` is not a usable regular expression (Compiled regex exceeds size limit of 4194304 bytes)
    invalid at Some(3): `pattern` must be text in quotes
    ");
}

#[test]
fn a_file_past_a_limit_is_refused() {
    let doubling = (1..40).map(|n| format!("x-{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let texts = [
        "#".repeat(129 << 10),
        "[".repeat(100_000),
        format!("{}a", "- ".repeat(1000)),
        format!("x-0: &a0 a\n{}", doubling.collect::<String>()),
        format!("x-a: &a {}\nx-b: [{}]", "a".repeat(50_000), "*a,".repeat(10_000)),
        format!("review:\n  ignored-files: [{}]", "a,".repeat(1001)),
        format!("security: {{redact: {{extra-patterns: [{}]}}}}", "ACME,".repeat(51)),
    ];
    insta::assert_snapshot!(texts.map(|text| verdict(&text)).join("\n"), @"
    invalid at None: it is larger than 128 KiB
    invalid at Some(1): it is not valid YAML (recursion limit exceeded)
    invalid at Some(1): it is nested more than 32 deep
    invalid at Some(15): with its aliases expanded it holds more than 50000 values or 1 MiB
    invalid at Some(2): with its aliases expanded it holds more than 50000 values or 1 MiB
    invalid at Some(2): `ignored-files` has more than 1000 globs
    invalid at Some(1): there are more than 50 extra patterns
    ");
}

#[test]
fn each_redaction_setting_has_its_effect_in_either_spelling() {
    let password = "DB_PASSWORD=swordfish";
    let (short, long) = ("q7Zx2Kp9Vw4Lm8Rt", "q7Zx2Kp9Vw4Lm8RtB3nH6jD1fG5sC0");
    let cases = [
        ("categories: {env-assignment: false}", password, password),
        ("categories: {highEntropy: off}", long, long),
        ("categories: {database-url: false}", "a://b:hunter2@c", "a://b:<REDACTED:database-url>@c"),
        ("enabled: false", long, "<REDACTED:high-entropy>"),
        ("allowlist: swordfish", password, password),
        ("allowlist: [sword, '', '.*']", password, "DB_PASSWORD=<REDACTED:env-assignment>"),
        ("entropyThreshold: 6", long, long),
        ("entropy-threshold: 3.5", short, short),
        ("entropy-threshold: 3.5, entropyMinLength: 16", short, "<REDACTED:high-entropy>"),
        (r"extra-patterns: [{id: my key, pattern: 'A_\d+'}]", "A_12", "<REDACTED:my-key>"),
        (r"extraPatterns: [{pattern: 'A_\d+', replacement: '[$0]'}]", "A_12", "[$0]"),
        (
            r#"extraPatterns: [{pattern: 'A_\d+', replacement: "a\nb"}]"#,
            "A_12",
            "<REDACTED:custom>",
        ),
    ];
    for (settings, text, expected) in cases {
        let rules = rules_of(&format!("security: {{redact: {{{settings}}}}}"));
        assert_eq!(rules.redactor().text(text), expected, "{settings}");
        assert_eq!(rules.redactor().has_placeholder(expected), text != expected, "{settings}");
    }
}

#[test]
fn a_pattern_that_would_redact_ordinary_code_is_dropped_with_a_note() {
    for pattern in ["", ".*", ".", r"\w+", r"\S{8,}", "(?s).+"] {
        let rules = rules_of(&format!("security: {{redact: {{extra-patterns: ['{pattern}']}}}}"));
        assert_eq!(rules.redactor().text("let subtotal = 1;"), "let subtotal = 1;");
        assert!(rules.notes()[0].ends_with("so it was dropped."), "{pattern}");
    }
}
