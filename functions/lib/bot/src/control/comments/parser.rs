//! Reads what a comment asks of the bot. Quoted text and code ask for nothing.

mod naming;
#[cfg(test)]
mod tests;
mod unknown;

use std::ops::Range;

use nitless_engine::{Feedback, Suppression};
use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;
use strum::VariantNames;

pub(crate) use self::naming::Named;
pub(crate) use self::unknown::closest_command;
use super::commands::{Argument, Command, Spec};

/// The name of the command that declines findings. It takes the same text as `@bot declined`.
const DISMISS: &str = "dismiss";

/// What a comment asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Intent {
    /// A command such as `/review`, with the text of its argument.
    Command(Command, String),
    Directives(Vec<Directive>),
    /// The comment mentions the bot, with no command and no `resolved` or `declined`.
    Mention,
    /// The comment starts with a command that we do not have. Holds its name in lower case.
    UnknownCommand(String),
}

/// `@bot resolved …`, or `@bot declined …` or its short form `/dismiss …`, with the text that follows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Directive {
    /// True if the comment says `@bot declined`, and false if it says `@bot resolved`.
    pub declines: bool,
    /// The text after `@bot resolved` or `@bot declined` that says which findings are meant.
    naming: String,
    /// The lines below `@bot declined …`, which give the reason. `None` for `@bot resolved`, or if those lines have no
    /// words outside block quotes and code.
    reason: Option<String>,
}

/// Two copies of a pull request comment for parsing commands, each with some Markdown, such as code blocks, blanked
/// out. A byte offset means the same position in both.
struct Text {
    /// The comment's text with its block quotes, code blocks, HTML blocks and HTML comments blanked out. Other text
    /// in angle brackets stays, because it is more often a type, as in `Option<User>`, than a tag.
    own: String,
    /// The comment's text with its block quotes, code blocks, HTML and inline code blanked out.
    plain: String,
}

impl Text {
    fn new(comment: &str) -> Self {
        let source = comment.replace("\r\n", "\n");
        let (mut own, mut plain) = (source.clone().into_bytes(), source.clone().into_bytes());
        let blank = |bytes: &mut [u8], with| {
            bytes.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = with);
        };
        let mut quoted_until = 0;
        for (event, range) in Parser::new(&source).into_offset_iter() {
            match event {
                _ if range.start < quoted_until => {}
                Event::InlineHtml(html) if !html.starts_with("<!") => {
                    blank(&mut plain[range], b' ');
                }
                Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_) | Tag::HtmlBlock)
                | Event::InlineHtml(_) => {
                    quoted_until = range.end;
                    blank(&mut own[range.clone()], b' ');
                    blank(&mut plain[range], b' ');
                }
                Event::Code(_) => blank(&mut plain[range], b'`'),
                _ => {}
            }
        }
        let text = |bytes| String::from_utf8(bytes).expect("only whole characters are replaced");
        Self { own: text(own), plain: text(plain) }
    }

    fn line_end(&self, from: usize) -> usize {
        self.plain[from..].find('\n').map_or(self.plain.len(), |at| from + at)
    }

    fn directive(&self, declines: bool, Range { mut start, end }: Range<usize>) -> Directive {
        if !declines {
            return Directive { declines, naming: self.own[start..end].to_owned(), reason: None };
        }
        // The names may start on the next line.
        if self.own[start..self.line_end(start)].trim().is_empty() {
            start = end.min(self.line_end(start) + 1);
        }
        let below = self.line_end(start).min(end);
        let says_something = self.plain[below..end].contains(char::is_alphanumeric);
        let reason = says_something.then(|| self.own[below..end].trim().to_owned());
        Directive { declines, naming: self.own[start..below].to_owned(), reason }
    }

    fn command(&self, command: Command, mention: &str) -> Option<Intent> {
        let Spec { name, argument, needs_writer } = command.spec();
        let name = name.replace(' ', r"[ \t]+");
        let pattern =
            format!(r"(?:(?:^|\s)(?<slash>/)|{mention}[:,]?[ \t]+)(?<word>{name})[.!]?(?:\s|$)");
        compile(&pattern).captures_iter(&self.plain).find_map(|found| {
            let word = found.name("word")?;
            let before = self.plain[..word.start()].rsplit('\n').next()?;
            let end = if argument == Argument::Lines {
                self.own.len()
            } else {
                self.line_end(word.end())
            };
            let rest = &self.own[word.end()..end];
            let rest = rest.strip_prefix(['.', '!']).unwrap_or(rest);
            let text = match found.name("slash") {
                Some(_) if before.trim() == "/" => rest,
                Some(_) if needs_writer || argument == Argument::Lines => return None,
                Some(_) => "",
                // "@nitless help me with this" is a question.
                None if argument == Argument::None && rest.contains(char::is_alphanumeric) => {
                    return None;
                }
                None => rest,
            };
            Some(Intent::Command(command, text.trim().to_owned()))
        })
    }
}

fn compile(pattern: &str) -> Regex {
    Regex::new(&format!("(?im){pattern}")).expect("the name is escaped")
}

/// Parses what a comment asks of the bot that is mentioned as `@name`, if anything.
pub(crate) fn parse(comment: &str, name: &str) -> Option<Intent> {
    let text = Text::new(comment);
    let mention = format!(r"(?:^|[^0-9A-Za-z_/@])@{}(?:\[bot\])?", regex::escape(name));

    let after_mention = r"[:,]?(?:[ \t]+|[ \t]*\n[ \t]*)(?:(?<resolved>resolved)|declined)(?-u:\b)";
    let stated = compile(&format!(r"{mention}{after_mention}|^[ \t]*/{DISMISS}(?:[ \t:]|$)"));
    let found: Vec<_> = stated.captures_iter(&text.plain).collect();
    let ends = found.iter().skip(1).map(|next| next.get_match().start()).chain([text.own.len()]);
    let directives = found.iter().zip(ends).filter_map(|(found, end)| {
        let start = found.get_match().end();
        let declines = found.name("resolved").is_none();
        (!text.plain[start..].trim_start_matches(' ').starts_with('?'))
            .then(|| text.directive(declines, start..end))
    });
    let directives: Vec<_> = directives.collect();
    if !directives.is_empty() {
        return Some(Intent::Directives(directives));
    }
    if let Some(command) = Command::all().find_map(|command| text.command(command, &mention)) {
        return Some(command);
    }
    if let Some(name) = unknown::command(&text.plain, &mention) {
        return Some(Intent::UnknownCommand(name));
    }
    let mentions = compile(&format!("{mention}(?:$|[^0-9A-Za-z_/-])"));
    mentions.is_match(&text.plain).then_some(Intent::Mention)
}

/// A comment's text without its quotes, code blocks and HTML. `None` if no words are left outside code spans.
pub(crate) fn unquoted_text(comment: &str) -> Option<String> {
    let Text { own, plain } = Text::new(comment);
    plain.contains(char::is_alphanumeric).then(|| own.trim().to_owned())
}

/// Parses the argument of `/remember`: any options, each written `name:value`, and then the rationale.
pub(crate) fn parse_suppression(mut argument: &str) -> Result<Suppression, String> {
    let mut suppression = Suppression::new(Feedback::NotRelevant, String::new());
    loop {
        let (word, rest) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
        let Some((name, value)) = word.split_once(':') else { break };
        let value = value.trim_matches('`');
        match name.to_lowercase().as_str() {
            "type" => {
                let types = Feedback::VARIANTS.join(", ");
                suppression.feedback =
                    value.parse().map_err(|_| format!("the type must be one of {types}"))?;
            }
            "scope" => value.clone_into(&mut suppression.scope),
            "finding" => suppression.finding = Some(value.to_lowercase()),
            "until" => {
                let date = value.parse().map_err(|_| "`until` takes a date such as 2030-01-31");
                suppression.expires = Some(date?);
            }
            _ => break,
        }
        argument = rest.trim_start();
    }
    Ok(Suppression { rationale: argument.to_owned(), ..suppression })
}
