//! A Markdown file, with the YAML that may stand at its top between two lines of dashes.

use nitless_core::RepoPath;
use nitless_core::globs::{Glob, Globs, split_list};
use regex::regex;

use super::source::priority;
use super::yaml::{self, Node, RawMistake, Value};
use super::{quote, without_bom};

/// The front matter keys under which different tools list the globs of the files that a rule applies to.
const GLOB_KEYS: [&str; 5] = ["paths", "globs", "applyTo", "files", "path_patterns"];

/// A Markdown rule file or document, split into front matter and body. Other tools use the front matter too, so an
/// unknown key is not a mistake.
pub(super) struct Page {
    pub(super) front: Node,
    pub(super) body: String,
}

/// The globs in a Markdown rule file's front matter, which say to which files it applies. Those that start with `!` are
/// exceptions.
#[derive(Debug)]
pub(super) struct PageGlobs {
    named: Globs,
    excepted: Globs,
}

impl PageGlobs {
    pub(super) fn has(&self, path: &RepoPath) -> bool {
        self.named.first_match(path).is_some() && self.excepted.first_match(path).is_none()
    }

    /// Whether a glob matches `one` or `other`, and no `!` exception matches either. They are one file's paths from the
    /// rule's folder and from the root, because a glob may be relative to either.
    pub(super) fn has_either(&self, one: &RepoPath, other: &RepoPath) -> bool {
        let matches = |globs: &Globs| [one, other].iter().any(|it| globs.first_match(it).is_some());
        matches(&self.named) && !matches(&self.excepted)
    }
}

impl Page {
    pub(super) fn parse(text: &str) -> Result<Self, RawMistake> {
        let front_matter = regex!(r"(?s)\A(\s*---[ \t\xA0]*\n(?:.*?\n)??)---[ \t\xA0]*(?:\n|\z)");
        let text = with_line_feeds(text);
        let Some(found) = front_matter.captures(&text) else { return Ok(Self::plain(&text)) };
        let written = yaml::with_plain_spaces(&found[1]);
        // Cursor writes globs and descriptions with no quotes, whatever they hold.
        let unquoted = regex!(
            r#"(?m)^(description:[ \t]+)([^'"|>\s].*)$|^([ \t]*(?:\w+:|-)[ \t]+)([*!].*|\{[^:\n]*)$"#
        );
        let quoted = unquoted.replace_all(&written, |line: &regex::Captures<'_>| {
            let (_, [key, value]) = line.extract();
            format!("{key}'{}'", value.trim_end().replace('\'', "''"))
        });
        let front =
            yaml::parse(&quoted).or_else(|mistake| yaml::parse(&written).map_err(|_| mistake))?;
        // Prose between two horizontal rules is not front matter.
        Ok(match front.value {
            Value::Map(_) | Value::Empty => {
                Self { front, body: text[found[0].len()..].trim().to_owned() }
            }
            Value::Text(_) | Value::List(_) => Self::plain(&text),
        })
    }

    /// Takes a whole Markdown text as the body, without looking for front matter.
    pub(super) fn plain(text: &str) -> Self {
        Self {
            front: Node { line: 1, value: Value::Empty },
            body: with_line_feeds(text).trim().to_owned(),
        }
    }

    /// The value of a key in the front matter, at the top level or under `trigger`.
    pub(super) fn get(&self, key: &str) -> Option<&Node> {
        self.front.get(key).or_else(|| self.front.get("trigger")?.get(key))
    }

    /// The items of a key in the front matter, whose value is a list or a text with commas.
    pub(super) fn words(&self, key: &str) -> Vec<&str> {
        let items = self.get(key).map(Node::items).unwrap_or_default();
        items.into_iter().filter_map(Node::text).flat_map(split_list).collect()
    }

    /// The globs in the front matter, which say to which files this Markdown file's rules apply. `None` if absent.
    pub(super) fn globs(&self) -> Result<Option<PageGlobs>, RawMistake> {
        let mut keys = GLOB_KEYS.into_iter().filter(|key| !self.words(key).is_empty());
        let Some((key, list)) = keys.find_map(|key| Some((key, self.get(key)?))) else {
            return Ok(None);
        };
        let compile = |written: Vec<&str>| {
            let glob = |written: &str| {
                Glob::new(written.trim_start_matches('!'))
                    .map_err(|error| list.mistake(format!("{} {error}", quote(written))))
            };
            Globs::new(&written.into_iter().map(glob).collect::<Result<Vec<_>, _>>()?)
                .map_err(|_| list.mistake("its globs are too complex"))
        };
        let (excepted, mut named): (Vec<_>, Vec<_>) =
            self.words(key).into_iter().partition(|it| it.starts_with('!'));
        named.extend(named.is_empty().then_some("**"));
        Ok(Some(PageGlobs { named: compile(named)?, excepted: compile(excepted)? }))
    }

    /// Whether the front matter has `alwaysApply: true` or `trigger: always_on`, so that its globs do not count.
    pub(super) fn is_always_on(&self) -> bool {
        matches!(self.words("alwaysApply")[..], [word] if word.eq_ignore_ascii_case("true"))
            || self.words("trigger") == ["always_on"]
    }

    /// The `priority` in the front matter, if any. It decides which rules are kept if a prompt cannot hold all.
    pub(super) fn priority(&self) -> Result<Option<usize>, RawMistake> {
        let Some(node) = self.get("priority").filter(|it| !it.items().is_empty()) else {
            return Ok(None);
        };
        let number = node.text().and_then(|text| text.trim().parse().ok());
        number.filter(|it| *it <= priority::HIGHEST).map(Some).ok_or_else(|| {
            let highest = priority::HIGHEST;
            node.mistake(format!("`priority` must be from 0 to {highest}, so the default is used"))
        })
    }
}

/// Removes a text's byte order mark, and turns CRLF and CR line ends into LF.
pub(super) fn with_line_feeds(text: &str) -> String {
    without_bom(text).replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_is_read_as_each_tool_writes_it() {
        for text in [
            "---\npaths:\n  - \"src/**/*.{ts,tsx}\"\n---\nRule.\n",
            "---\npaths:\n  - **/*.tsx\n---\nRule.",
            "---\ndescription: Hooks: when, and why\nglobs: *.ts, *.tsx\nalwaysApply: false\n---\n\nRule.",
            "\u{feff}---\r\napplyTo: 'src/**/*.ts,src/**/*.tsx'\r\n--- \r\nRule.\r\n",
            "---\ndescription: Hooks,\n  and more\npaths: ['*.{tsx,py}', '!*.py']\n---\nRule.",
            "---\ntrigger:\n  files: [src/]\n---\nRule.",
            "---\nglobs: {src,lib}/**\n---\nRule.",
            "---\rglobs: *.tsx\r---\rRule.\r",
            "\n---\u{a0}\nglobs:\u{a0}*.tsx\n---\nRule.",
        ] {
            let page = Page::parse(text).unwrap();
            let globs = page.globs().unwrap().unwrap();
            let matches = ["src/a/b.tsx", "a.py"].map(|path| globs.has(&path.into()));
            assert_eq!((page.body.as_str(), matches), ("Rule.", [true, false]), "{text}");
        }
    }

    #[test]
    fn a_page_without_front_matter_keeps_all_of_its_text() {
        for text in ["Rule.", "---\nA rule.\n---\nAnother.", "---\nRule.", "A.\n---\nb: c\n---"] {
            let page = Page::parse(text).unwrap();
            assert!(page.body == text && page.globs().unwrap().is_none(), "{text}");
        }
        assert_eq!(Page::parse("---\n---\nRule.").unwrap().body, "Rule.");
    }

    #[test]
    fn a_mistake_has_the_line_of_the_file() {
        let mistake = Page::parse("---\nname: a\nglobs: '[a'\n---\n").unwrap().globs().unwrap_err();
        assert_eq!(mistake.line, Some(3));
    }
}
