//! Recognises a misspelt or unknown command, so that its author gets a hint.

use super::{Command, DISMISS, compile};

/// Commands of widely used bots: Prow, Azure Pipelines, deployment and backport bots, and other reviewers.
const OTHER_BOTS: &str = "approve area assign azp backport benchmark build cc cherry-pick cherrypick claude close codex \
    copilot deploy gemini hold kind label lgtm lifecycle lock merge milestone ok-to-test priority q rebase release \
    remove-label reopen retest retitle sig skip take test triage unassign uncc unhold";

/// The name of the unknown command that a comment starts with, in lower case. `plain` is the comment without its quotes
/// and code, and `mention` is the pattern that matches a mention of the bot.
///
/// `None` if the comment is plainly for another bot: it has a command of one, or mentions one. After a mention of our
/// bot, only a lone word that resembles a command counts, because anything else is a question.
pub(super) fn command(plain: &str, mention: &str) -> Option<String> {
    const NAME: &str = "(?<name>[a-z][a-z0-9_-]{0,39})";
    let name_in = |pattern: &str| Some(compile(pattern).captures(plain)?["name"].to_lowercase());
    let resembles_ours = |name: &String| closest_command(name).is_some_and(|ours| ours != name);
    if let Some(name) = name_in(&format!(r"\A\s*{mention}[:,]?[ \t]+{NAME}[.!]?\s*\z")) {
        return Some(name).filter(resembles_ours);
    }
    let name = name_in(&format!(r"\A\s*/{NAME}[.!?:,]?(?:\s|\z)"))?;
    let mentions_a_bot = compile(r"@[\w-]*(?:bot|\[bot\]|coderabbitai)(?:[^\w-]|$)")
        .is_match(plain)
        && !compile(mention).is_match(plain);
    let is_for_another = mentions_a_bot || OTHER_BOTS.split(' ').any(|it| it == name);
    (!is_for_another).then_some(name)
}

/// The name of our command that `written` is probably a misspelling of, if there is one.
pub(crate) fn closest_command(written: &str) -> Option<&'static str> {
    let names = Command::all().map(|command| command.spec().name).chain([DISMISS]);
    let (edits, name) = names.map(|name| (strsim::osa_distance(name, written), name)).min()?;
    (edits <= if name.len() > 6 { 2 } else { 1 }).then_some(name)
}
