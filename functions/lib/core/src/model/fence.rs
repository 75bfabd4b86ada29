//! Puts untrusted text into a prompt so that it cannot look like an instruction.

use askama::Template;

use crate::content;
use crate::journal::Key;

/// Text that an author or a model wrote. It has no `Display`, so a prompt template has to use [`Self::fenced`].
#[derive(Default)]
pub struct UntrustedText(pub String);

impl UntrustedText {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The untrusted text for a prompt, between an opening and a closing delimiter line. The delimiters include a hash
    /// of the text, so the text cannot contain its own closing line.
    pub fn fenced(&self) -> String {
        let text = content::escape_invisible(&self.0);
        let token = Key::of([&*text]).short(16);
        format!("<<<data {token}>>>\n{}\n<<<end {token}>>>", text.trim_matches('\n'))
    }
}

/// Renders the template of a prompt.
pub fn render(template: &impl Template) -> String {
    template.render().expect("a prompt is made of plain text")
}
