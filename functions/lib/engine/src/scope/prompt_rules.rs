//! The rule sources that fit one reviewer's prompts, and the check of a finding's citation against them.

use std::collections::HashMap;

use nitless_core::text::shorten;
use nitless_core::{Change, Profile, RepoPath, tokens};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::config::rules::{Audit, FileSet, RuleSource, list_names};
use crate::report::RuleCitation;
use crate::scope::Scope;

/// The rules for one file get at most the tokens of a prompt divided by this.
const RULES_SHARE: usize = 3;
/// The tokens reserved for each rule text's heading in the prompt, and for its name in a changed file's header.
const FRAME_TOKENS: usize = 48;
/// If fewer tokens than this are left in the prompt, a rule text that does not fit is dropped instead of cut.
const LEAST_TOKENS: usize = 100;
/// The fewest characters that a finding must quote to cite a rule. A shorter quote would be found in any text.
const LEAST_QUOTED_CHARS: usize = 8;
const MAX_QUOTED_CHARS: usize = 300;
const MAX_SECTION_CHARS: usize = 100;

/// The review rules for a prompt: the texts that apply to at least one reviewed file, the most important first.
#[derive(Default)]
pub(crate) struct PromptRules {
    sources: Vec<RuleSource>,
    /// For each of the `sources`, a number for the set of files that it applies to, or 0 for all files. File headers in
    /// the prompt refer to rules by it. Sources for the same files share a number, to keep headers short.
    sets: Vec<usize>,
    /// The names of the rule texts that were cut short, and of those that did not fit at all.
    cut: Vec<String>,
    dropped: Vec<String>,
    /// The names of the rule texts that are shown in the part of the prompt that only one specialist reviewer gets.
    in_brief: Vec<String>,
}

impl PromptRules {
    /// Fits the review rules for the files that are read in `scope` into a prompt of `prompt_tokens` tokens.
    pub(crate) fn fit<'s>(
        all: impl IntoIterator<Item = &'s RuleSource>,
        scope: &Scope,
        prompt_tokens: usize,
    ) -> Self {
        let read = scope.readable().filter(|(_, file)| !file.hunks().is_empty());
        Self::fit_for_paths(all, read.map(|(_, file)| &file.path), prompt_tokens)
    }

    /// Shortens or drops rule texts, lowest priority first, so that those which apply to any one of `paths` take no
    /// more than their share of `prompt_tokens` together.
    fn fit_for_paths<'s, 'p>(
        all: impl IntoIterator<Item = &'s RuleSource>,
        paths: impl Iterator<Item = &'p RepoPath>,
        prompt_tokens: usize,
    ) -> Self {
        let mut all: Vec<_> = all.into_iter().collect();
        all.sort_by_key(|source| std::cmp::Reverse(source.priority));
        let mut rooms: Vec<_> = paths.map(|path| (path, prompt_tokens / RULES_SHARE)).collect();
        let (mut fitted, mut sets) = (Self::default(), HashMap::new());
        for source in all {
            let own = rooms.iter_mut().filter(|(path, _)| source.applies_to.has(path));
            let (paths, own): (Vec<_>, Vec<_>) = own.map(|(path, room)| (*path, room)).unzip();
            let Some(room) = own.iter().map(|room| room.saturating_sub(FRAME_TOKENS)).min() else {
                continue;
            };
            let mut text = tokens::clip(&source.text, room).to_owned();
            if text.len() < source.text.len() {
                if room < LEAST_TOKENS {
                    fitted.dropped.push(source.name.clone());
                    continue;
                }
                fitted.cut.push(source.name.clone());
                text.push_str("\n(cut short)");
            }
            let taken = tokens::count(&text) + FRAME_TOKENS;
            for room in own {
                *room = room.saturating_sub(taken);
            }
            let next = sets.len() + 1;
            let is_general = source.applies_to == FileSet::All;
            fitted.sets.push(if is_general { 0 } else { *sets.entry(paths).or_insert(next) });
            let name = source.name.replace(|c: char| c == '`' || c.is_control(), " ");
            let applies_to = source.applies_to.clone();
            fitted.sources.push(RuleSource { name, text, applies_to, priority: source.priority });
        }
        fitted
    }

    /// Moves a specialist reviewer's `own` rules to the part of the prompt that only it gets, if they apply to all of
    /// its files. The prompt before that part is then the same as the general reviewer's.
    pub(crate) fn move_to_brief<'s>(
        &mut self,
        own: impl Iterator<Item = &'s RuleSource>,
        scope: &Scope,
    ) {
        let read = || scope.readable().filter(|(_, file)| !file.hunks().is_empty());
        let own = own.filter(|source| read().all(|(_, file)| source.applies_to.has(&file.path)));
        self.in_brief = own.map(|source| source.name.clone()).collect();
    }

    /// The rule texts that are shown in the part of the prompt that only one specialist reviewer gets.
    pub(crate) fn in_brief(&self) -> Vec<&RuleSource> {
        self.sources.iter().filter(|source| self.in_brief.contains(&source.name)).collect()
    }

    /// The rule texts that all reviewers of a batch get, each with the number by which file headers refer to it.
    fn shared(&self) -> impl Iterator<Item = (usize, &RuleSource)> {
        let all = self.sets.iter().copied().zip(&self.sources);
        all.filter(|(_, source)| !self.in_brief.contains(&source.name))
    }

    /// Sentences for the repository's admin about the rule texts that do not fit in the prompt.
    pub(crate) fn admin_notes(&self) -> Vec<String> {
        let advice = "Shorten the rules, or limit each to the paths that need it.";
        let cut = (!self.cut.is_empty()).then(|| {
            format!("Only the start of {} fits in the prompt. {advice}", list_names(&self.cut))
        });
        let dropped = (!self.dropped.is_empty()).then(|| {
            format!(
                "The prompt has no room for the rules in {}. {advice}",
                list_names(&self.dropped)
            )
        });
        cut.into_iter().chain(dropped).collect()
    }

    pub(crate) fn all(&self) -> &[RuleSource] {
        &self.sources
    }

    /// The rule texts that apply to every file.
    pub(crate) fn general(&self) -> Vec<&RuleSource> {
        self.shared().map(|(_, it)| it).filter(|it| it.applies_to == FileSet::All).collect()
    }

    /// The rule texts that apply to some of the `paths` but not to every file, each with the number by which file
    /// headers in the prompt refer to it.
    pub(crate) fn specific_to(&self, paths: &[&RepoPath]) -> Vec<(usize, &RuleSource)> {
        let specific = self.shared().filter(|(_, it)| it.applies_to != FileSet::All);
        specific.filter(|(_, it)| paths.iter().any(|path| it.applies_to.has(path))).collect()
    }

    /// Finds a model's quote in the rule texts that apply to a file. `None` if it is not there or is too short. The
    /// `name` that the model gave only chooses between texts that contain the quote.
    pub(crate) fn cite(&self, path: &RepoPath, name: &str, quote: &str) -> Option<RuleCitation> {
        let wanted: String = significant_chars(quote).map(|(_, c)| c).collect();
        if wanted.chars().count() < LEAST_QUOTED_CHARS {
            return None;
        }
        let mut sources: Vec<_> =
            self.sources.iter().filter(|source| source.applies_to.has(path)).collect();
        sources.sort_by_key(|source| source.name != name);
        let quote = quote.split_whitespace().collect::<Vec<_>>().join(" ");
        sources.into_iter().find_map(|source| {
            let (places, text): (Vec<_>, String) = significant_chars(&source.text).unzip();
            let start = places[text[..text.find(&wanted)?].chars().count()];
            Some(RuleCitation {
                source: source.name.clone(),
                section: section(&source.text, start),
                quote: shorten(&quote, MAX_QUOTED_CHARS),
            })
        })
    }
}

impl Audit {
    /// Adds a note if the rules for all files, or for a file of `change`, do not fit in the prompts of this model.
    pub fn check_prompt_room(&mut self, change: &Change, model: &Profile) {
        // This path stands for a file that has only the rules for all files, since the change may be empty.
        let any_file = RepoPath::from("");
        let paths = change.files.iter().map(|file| &file.path).chain([&any_file]);
        let fitted = PromptRules::fit_for_paths(&self.sources, paths, smallest_prompt(model));
        self.notes.extend(fitted.admin_notes());
    }
}

/// The most tokens that fit in every kind of prompt of a model.
pub(crate) fn smallest_prompt(model: &Profile) -> usize {
    model.main.prompt_tokens.min(model.concise.prompt_tokens).or_max()
}

/// The characters of a text with their byte offsets, leaving out white space, `*`, `_` and backticks. It is used to
/// find a model's quote in the review rules.
fn significant_chars(text: &str) -> impl Iterator<Item = (usize, char)> {
    text.char_indices().filter(|(_, c)| !c.is_whitespace() && !matches!(c, '*' | '_' | '`'))
}

/// The text of the last Markdown heading in a rule text that starts at or before the byte offset `place`.
fn section(text: &str, place: usize) -> Option<String> {
    let (mut heading, mut is_inside) = (None::<String>, false);
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { .. }) if range.start > place => break,
            Event::Start(Tag::Heading { .. }) => (heading, is_inside) = (Some(String::new()), true),
            Event::End(TagEnd::Heading(_)) => is_inside = false,
            Event::Text(words) | Event::Code(words) if is_inside => {
                heading.get_or_insert_default().push_str(&words);
            }
            _ => {}
        }
    }
    heading.filter(|words| !words.is_empty()).map(|words| shorten(&words, MAX_SECTION_CHARS))
}
