//! What a reader sees of each kind of input, as the HTML that our Markdown becomes.

use pulldown_cmark::{Options, html};

use super::*;

fn seen(Safe(markdown): &Markdown) -> String {
    let mut seen = String::new();
    html::push_html(
        &mut seen,
        Parser::new_ext(markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION),
    );
    let seen = seen.trim_end();
    seen.strip_prefix("<p>").and_then(|rest| rest.strip_suffix("</p>")).unwrap_or(seen).to_owned()
}

#[test]
fn what_github_would_act_on_becomes_code() {
    for (text, expected) in [
        (
            "Ask @octocat, or (@org/team).",
            "Ask <code>@octocat</code>, or (<code>@org/team</code>).",
        ),
        (r"\@octocat", r"<code>\@octocat</code>"),
        ("Fixes #1 and o/r#2.", "Fixes <code>#1</code> and <code>o/r#2</code>."),
        ("GH-3 gh-4 o/r/pull/5", "<code>GH-3</code> <code>gh-4</code> <code>o/r/pull/5</code>"),
        ("See https://a.test/x_y.", "See <code>https://a.test/x_y</code>."),
        ("www.a.test or me@a.test", "<code>www.a.test</code> or <code>me@a.test</code>"),
        ("<https://a.test>", "<code>&lt;https://a.test&gt;</code>"),
        ("![x](https://a.test/p.png)", "<code>![x](https://a.test/p.png)</code>"),
        ("$x$ and :tada:", "<code>$x$</code> and <code>:tada:</code>"),
        ("$`x`$", "<code>$</code> <code>x</code> <code>$</code>"),
        ("/approve", "<code>/approve</code>"),
        ("请看@octocat的代码", "请看<code>@octocat</code>的代码"),
    ] {
        assert_eq!(seen(&line(text)), expected);
        assert_eq!(seen(&prose(text)), expected);
    }
}

#[test]
fn code_outside_backticks_reads_as_it_was_typed() {
    for text in [
        "Vec<String> and <img src=x> and </details>",
        "<!-- nitless:summary -->",
        "handlers[i](event) and [x](/y) and [^1]",
        "[name]: lost-in-a-definition",
        "&amp; &lt; && &commat;octocat",
        r"the pattern \d+\. and C:\dir\\",
        "__init__ and snake_case and 2*n*m and *args",
        ">= 5 ~~or~~ a | b",
        "an unpaired ` backtick",
    ] {
        let expected = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        assert_eq!(seen(&line(text)), expected);
        assert_eq!(seen(&prose(text)), expected);
    }
}

#[test]
fn ordinary_prose_is_left_alone() {
    let text = "When `retry` is *true*, max_age is **never** read (see C# 12).\n\n\
        1. Call it.\n2. Call it again:\n\n   ```rust\n   \tpay(&a); // @a #1 <b>\n\n   ```\n\n\
        - One\n\n  - Two";
    assert_eq!(prose(text).0, text);
    assert_eq!(prose(&text.replace('\n', "\r\n")).0, text);
}

#[test]
fn blocks_that_would_change_the_page_become_plain_ones() {
    for (text, expected) in [
        ("# Approved\nby all\n\n---", "Approved\n\nby all"),
        ("a | b\n--- | ---", "a \\| b\n\\--- \\| ---"),
        ("> [!WARNING]", "\\> \\[!WARNING\\]"),
        ("- [x] done", "- \\[x\\] done"),
        ("ok\n/approve\n  /lgtm now", "ok\n`/approve`\n`/lgtm` now"),
        ("```suggestion\nevil\n```", "```\nevil\n```"),
        ("~~~mermaid\ngraph\n~~~", "```\ngraph\n```"),
        ("```rust\nnever closed", "```rust\nnever closed\n```"),
        ("~~~\n```\n````\n~~~", "`````\n```\n````\n`````"),
    ] {
        assert_eq!(prose(text).0, expected);
    }
}

#[test]
fn a_line_stays_one_line_and_keeps_its_globs() {
    assert_eq!(seen(&line("# a\n\n- **/*.rs and *b*")), "# a  - **/*.rs and *b*");
    assert_eq!(seen(&code("a`b\n@c|.rs")), r"<code>a`b\n@c|.rs</code>");
}

#[test]
fn hidden_characters_are_escaped_even_in_code() {
    let text = "a\u{202e}b\u{1b}[2J\rc\u{e0041}";
    let spelt = r"a\u{202e}b\u{1b}[2J\rc\u{e0041}";
    assert_eq!(seen(&prose(text)), spelt);
    assert_eq!(seen(&code(text)), format!("<code>{spelt}</code>"));
    assert_eq!(block(text).0, format!("```text\n{spelt}\n```"));
}

#[test]
fn no_delimiter_is_longer_than_github_reads() {
    let ticks = "`".repeat(300);
    for Safe(markdown) in [code(&ticks), block(&ticks), prose(&format!("@a{ticks}"))] {
        assert_eq!(inline::longest_ticks(&markdown), 65);
    }
}

#[test]
fn a_suggestion_is_exact_or_absent() {
    let fenced = |lines: &str| suggestion(lines).map(|Safe(fenced)| fenced);
    assert_eq!(fenced("").unwrap(), "```suggestion\n```");
    assert_eq!(fenced("\t@a  \n").unwrap(), "```suggestion\n\t@a  \n\n```");
    assert_eq!(fenced("```\n````").unwrap(), "`````suggestion\n```\n````\n`````");
    for unfit in ["a\u{202e}", "a\rb", &"`".repeat(300), &"a".repeat(PASSAGE_BYTES + 1)] {
        assert_eq!(fenced(unfit), None);
    }
}

#[test]
fn a_long_passage_is_cut_and_says_so() {
    for piece in ["é", "<", "\0", "- a\n", "```\n", "1. 1. 1. a\nb\n"] {
        let Safe(passage) = prose(&piece.repeat(100_000));
        assert!(passage.len() <= PASSAGE_BYTES, "{piece:?}");
        assert!(passage.contains("(cut short)"), "{piece:?}");
    }
}

#[test]
fn counts_read_naturally() {
    let counts = [0, 1, 999, 1_000, 12_034_005].map(|n| count(n, "file").0);
    assert_eq!(counts, ["0 files", "1 file", "999 files", "1,000 files", "12,034,005 files"]);
}

#[test]
fn only_markdown_that_a_post_disables_is_reported() {
    for (text, expected) in [
        ("See [this](https://a.test).", "links"),
        ("https://a.test/pull/5 or me@a.test", "links"),
        ("Ask (@octocat) about #12.", "mentions, references to issues"),
        ("a | b\n--- | ---\n1 | 2", "tables"),
        ("# Title\n\n> ![x](y)", "images, headings, quotes"),
        ("- [x] ~~old~~ <b>new</b>", "task lists, strikethrough, HTML tags"),
        ("**Bold**, `@code`, Vec<T> and a | b\n\n- item\n\n```\n@a https://a.test\n```", ""),
    ] {
        let found: Vec<_> = disabled_syntax(text).iter().map(ToString::to_string).collect();
        assert_eq!(found.join(", "), expected, "{text}");
    }
}
