//! Finds the `@path` imports in a rule file, as Claude Code, Gemini CLI and Cursor write them.

use std::ops::Range;

use nitless_core::RepoPath;
use pulldown_cmark::{Event, Parser, Tag};
use regex::regex;

use super::RuleSource;
use super::links::join;
use super::page::with_line_feeds;

const PROSE_EXTENSIONS: [&str; 5] = ["md", "mdc", "mdx", "rst", "txt"];

/// A word after an `@` in a rule file. It may name a file to include, a person or a package.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Import {
    pub(super) name: String,
    pub(super) line: u32,
    is_alone_on_line: bool,
}

impl Import {
    /// Whether the word after the `@` is clearly meant as a file, unlike `@alice`, `@types/node` or `@pytest.fixture`.
    pub(super) fn is_plainly_a_path(&self) -> bool {
        let file_name = self.name.rsplit('/').next().unwrap_or_default();
        let has_folder = self.name.contains('/');
        ["./", "../", "~/"].iter().any(|start| self.name.starts_with(start))
            || self.is_alone_on_line && has_folder
            || file_name.rsplit_once('.').is_some_and(|(_, extension)| {
                PROSE_EXTENSIONS.contains(&extension)
                    || has_folder && extension.chars().all(char::is_alphabetic)
            })
    }
}

/// A file of rules whose `@path` imports have not been followed yet.
#[derive(Debug, Clone)]
pub(super) struct RuleFile {
    /// The path at which the rule file was found, which may be a symbolic link.
    pub(super) path: RepoPath,
    /// The rule file's path after all symbolic links are resolved.
    pub(super) real: RepoPath,
    pub(super) imports: Vec<Import>,
    pub(super) source: RuleSource,
}

impl RuleFile {
    /// Creates a rule file, and finds its `@path` imports in `text`, the whole file as it was read. `real` is `path`
    /// with its symbolic links resolved.
    pub(super) fn new(path: RepoPath, real: RepoPath, text: &str, mut source: RuleSource) -> Self {
        let imports = find(&with_line_feeds(text));
        // A file that holds only imports says nothing of its own.
        if source.text.split_whitespace().all(|word| word.starts_with('@')) {
            source.text.clear();
        }
        Self { path, real, imports, source }
    }

    /// The paths at which to look for the file of an `@path` import, in order: beside this rule file, beside the
    /// symbolic link to it, and from the root. Empty for an import from outside the repository.
    pub(super) fn places_of(&self, import: &Import) -> Vec<RepoPath> {
        let folders = [self.real.folder(), self.path.folder(), ""];
        let places = folders.into_iter().filter_map(|folder| join(folder, &import.name));
        if import.name.starts_with('~') { Vec::new() } else { places.collect() }
    }
}

/// Finds the `@path` imports in a Markdown rule file, except in code and HTML comments. The `@` must start a line, or
/// follow a space, a bracket or Markdown's markup.
fn find(text: &str) -> Vec<Import> {
    if !text.contains('@') {
        return Vec::new();
    }
    let import = regex!(r"(?:^|[\s(*\[>])_*(@((?:\\ |[^\s`*()<>\[\]#])+))");
    let literal = Parser::new(text).into_offset_iter().filter(|(event, range)| match event {
        Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => true,
        Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => {
            text[range.clone()].trim_start().starts_with("<!--")
        }
        _ => false,
    });
    let literal: Vec<Range<usize>> = literal.map(|(_, range)| range).collect();
    let is_literal = |at: usize| {
        literal.get(literal.partition_point(|it| it.end <= at)).is_some_and(|it| it.contains(&at))
    };

    let (mut imports, mut start) = (Vec::new(), 0);
    for (line, words) in (1..).zip(text.split_inclusive('\n')) {
        for found in import.captures_iter(words) {
            let name = found[2].trim_end_matches(['.', ',', ';', ':', '!', '?', '_', '"', '\'']);
            if !name.is_empty() && !is_literal(start + found.get_match().end() - 1) {
                let is_alone_on_line = words.trim() == &found[1];
                imports.push(Import { name: name.replace("\\ ", " "), line, is_alone_on_line });
            }
        }
        start += words.len();
    }
    imports
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_is_a_word_after_an_at_sign_outside_code() {
        let text = "@a.md\r\nSee @docs/b_c_.md, and (@../d.md#top).\n- **@my\\ file.md**\n\
            `@code.md` me@mail.md <!-- @comment.md -->\n\n```\n@fenced.md\n```\n@last.md";
        let found: Vec<_> =
            find(text).iter().map(|it| format!("{} {}", it.line, it.name)).collect();
        assert_eq!(found, ["1 a.md", "2 docs/b_c_.md", "2 ../d.md", "3 my file.md", "9 last.md"]);
    }

    #[test]
    fn people_packages_and_decorators_are_not_plainly_paths() {
        let is_path = |word: &str| find(&format!("Use {word} here."))[0].is_plainly_a_path();
        for word in ["@alice", "@types/node", "@pytest.fixture", "@/components", "@a/b@1.2"] {
            assert!(!is_path(word), "{word}");
        }
        for word in ["@style.md", "@./rules", "@~/mine", "@src/template.ts"] {
            assert!(is_path(word), "{word}");
        }
    }
}
