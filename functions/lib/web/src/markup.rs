//! Renders Markdown as HTML, as GitHub would.

use std::sync::LazyLock;

use ammonia::{Builder, UrlRelative};
use askama::filters::Safe;
use nitless_bot::render;
use pulldown_cmark::{Options, Parser, html};

/// Sanitised HTML, which runs no script and loads nothing.
pub(crate) type Markup = Safe<String>;

/// Renders Markdown that Nitless posts on a pull request as HTML for the dashboard. The text is already safe, but this
/// sanitises it again.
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

/// Renders Markdown that a model or a person wrote as HTML for the dashboard. Links and HTML in it are shown as plain
/// text.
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
    fn prose_shows_links_and_html_as_typed() {
        assert_eq!(
            prose("`a < b` is a Vec<T> and [x](y)").0.trim(),
            "<p><code>a &lt; b</code> is a Vec&lt;T&gt; and [x](y)</p>"
        );
    }
}
