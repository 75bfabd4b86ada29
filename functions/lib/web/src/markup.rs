//! Shows Markdown as GitHub would.

use std::sync::LazyLock;

use ammonia::{Builder, UrlRelative};
use askama::filters::Safe;
use nitless_bot::render;
use pulldown_cmark::{Options, Parser, html};

/// HTML that can do nothing but be read.
pub(crate) type Markup = Safe<String>;

/// Something that the bot posts. It has made all of it inert, and this does not rely on that.
pub(crate) fn post(markdown: &str) -> Markup {
    static CLEANER: LazyLock<Builder> = LazyLock::new(|| {
        let mut cleaner = Builder::default();
        cleaner.rm_tags(["img", "area", "map"]).url_relative(UrlRelative::Deny);
        cleaner
    });
    let mut text = String::new();
    html::push_html(&mut text, Parser::new_ext(markdown, Options::ENABLE_TABLES));
    Safe(CLEANER.clean(&text).to_string())
}

/// A passage that a model or a person wrote. Its links and its HTML show as the text that they are.
pub(crate) fn prose(text: &str) -> Markup {
    post(&render::prose(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_a_post_runs_or_loads() {
        let html = post(
            "<script>a()</script>\n\n<b onclick=a()>b</b> ![c](https://host/c) [d](javascript:a())",
        )
        .0;
        assert!(
            html.contains("<b>b</b>") && !html.contains("a()") && !html.contains("<img"),
            "{html}"
        );
    }

    #[test]
    fn a_passage_keeps_its_code_and_shows_the_rest_as_typed() {
        assert_eq!(
            prose("`a < b` is a Vec<T> and [x](y)").0.trim(),
            "<p><code>a &lt; b</code> is a Vec&lt;T&gt; and [x](y)</p>"
        );
    }
}
