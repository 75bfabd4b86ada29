//! Writes to standard output and standard error.

use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use anyhow::Context;
use nitless_core::Redactor;

/// Whether to print colour: normally, if standard output is a terminal and `NO_COLOR` is unset.
pub(crate) fn wants_colour() -> bool {
    AutoStream::choice(&io::stdout()) != ColorChoice::Never
}

/// Prints a command's result. It is not an error if the reader closes the pipe, as `head` does.
pub(crate) fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the result"),
    }
}

/// Prints an error with its causes, redacted: it may quote a key that was pasted into the wrong setting.
pub(crate) fn print_error(error: &anyhow::Error) {
    print_note(&Redactor::default().text(&format!("error: {error:#}")));
}

/// Prints a warning, redacted like an error.
pub(crate) fn warn(warning: &str) {
    print_note(&Redactor::default().text(&format!("warning: {warning}")));
}

/// Whether standard input and standard error are both terminals, so that a person can answer questions.
pub(crate) fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Prints a line to standard error.
pub(crate) fn print_note(message: &str) {
    // There is nowhere left to report a failure of standard error.
    let _ = writeln!(io::stderr(), "{}", sanitize(message));
}

/// Replaces control characters, and the Unicode overrides of text direction, with visible characters, so that text
/// cannot control a terminal or be reordered. Line feeds and tabs stay.
pub(crate) fn sanitize(text: &str) -> String {
    const CONTROL_PICTURES: u32 = 0x2400;
    let visible = |c| match c {
        '\n' | '\t' => c,
        '\0'..='\x1f' => char::from_u32(CONTROL_PICTURES + u32::from(c)).unwrap_or(' '),
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            char::REPLACEMENT_CHARACTER
        }
        _ => c,
    };
    text.chars().map(visible).collect()
}

/// Makes control characters visible as [`sanitize`] does, and line feeds too, for text that must stay on one line of
/// the terminal, such as a path or a title.
pub(crate) fn sanitize_line(text: &str) -> String {
    sanitize(text).replace('\n', "␊")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_visible() {
        assert_eq!(sanitize("a\x1b[2J\r\u{9b}\u{202e}\té\n"), "a␛[2J␍\u{fffd}\u{fffd}\té\n");
        assert_eq!(sanitize_line("a\nb"), "a␊b");
    }
}
