//! Reads which names an import statement brings into its file, and from where.

use std::ops::RangeInclusive;

use crate::mention::is_in_name;

/// The most parts that are read of an imported module's path. This keeps the time for nested `{…}` groups linear.
const MAX_PARTS: usize = 32;
/// The keywords in an import, which are not names.
const KEYWORDS: [&str; 9] =
    ["const", "export", "function", "import", "let", "static", "type", "use", "var"];

/// One name that a file imports, or that it exports from another module.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Import {
    /// The name under which the importing file uses the import. It is empty for [`Imported::Everything`].
    pub name: String,
    /// The parts of the module's path. A relative path starts with `.` or `..`.
    pub module: Vec<String>,
    /// What the imported name stands for in its module.
    pub imported: Imported,
    /// The lines of the whole statement.
    pub lines: RangeInclusive<u32>,
}

/// What an import takes from its module.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Imported {
    /// The import names the whole module, as Python's `import a` does.
    Module,
    /// The import takes one definition or inner module, which has this name in the imported module.
    Item(String),
    /// The module's default export.
    Default,
    /// The import takes all of the module's names, as `use a::*` does.
    Everything,
}

/// How a language writes an import.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// Go's form of import: `alias "a/b"`.
    Go,
    /// An import that is written as a path: `use a::{b, c as d}`, `import a.b.*` or `use A\B`.
    Path,
    /// Python's form of import: `from a.b import c` or `import a.b`.
    Python,
    /// JavaScript's and TypeScript's form of import: `import a, {b as c} from "d"` or `const {a} = require("b")`.
    Script,
}

/// Collects the names that one import statement imports.
struct Reader {
    imports: Vec<Import>,
    lines: RangeInclusive<u32>,
}

/// Parses one import statement, which is on `lines` of its file, into an [`Import`] for each name. `text` must have no
/// comments in it.
pub(crate) fn read(style: Style, text: &str, lines: RangeInclusive<u32>) -> Vec<Import> {
    let mut reader = Reader { imports: Vec::new(), lines };
    let mut quoted = text.split(['"', '\'', '`']);
    let before = quoted.next().unwrap_or_default();
    let module = quoted.next().unwrap_or_default();
    let module: Vec<_> = module.split('/').take(MAX_PARTS).collect();
    match style {
        Style::Go => reader.go(before.trim(), &module),
        Style::Path => {
            let words = tokens(text).skip_while(|it| !matches!(*it, "use" | "import"));
            reader.paths(Vec::new(), words.skip_while(|it| KEYWORDS.contains(it)));
        }
        Style::Python => reader.python(text),
        Style::Script => reader.script(before, &module),
    }
    reader.imports
}

/// Splits an import statement into its names and the punctuation `{`, `}`, `,`, `*` and `>`.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let start = text.bytes().position(|byte| is_in_name(byte) || b"{},*>".contains(&byte))?;
        let length = text[start..].bytes().take_while(|byte| is_in_name(*byte)).count().max(1);
        let token;
        (token, text) = text[start..].split_at(length);
        Some(token)
    })
}

impl Reader {
    fn add(&mut self, name: &str, module: &[&str], imported: Imported) {
        let module = module.iter().map(|part| (*part).to_owned()).collect();
        let lines = self.lines.clone();
        self.imports.push(Import { name: name.to_owned(), module, imported, lines });
    }

    fn go(&mut self, alias: &str, module: &[&str]) {
        let is_version = |it: &str| it.strip_prefix('v').is_some_and(|n| n.parse::<u8>().is_ok());
        let last = module.iter().rfind(|part| !is_version(part)).unwrap_or(&"");
        let package = last.trim_start_matches("go-").split(['.', '-']).next().unwrap_or(last);
        match alias {
            "." => self.add("", module, Imported::Everything),
            "" => self.add(package, module, Imported::Module),
            _ => self.add(alias, module, Imported::Module),
        }
    }

    /// Records an import for each path in a list such as `a::{b, c as d}, e`, with `root` put before each path.
    fn paths<'t>(&mut self, root: Vec<&'t str>, tokens: impl Iterator<Item = &'t str>) {
        let mut groups = vec![root.len()];
        let mut path = root;
        let mut alias = None;
        let mut tokens = tokens.chain([","]);
        while let Some(token) = tokens.next() {
            match token {
                "{" => groups.push(path.len()),
                "as" | ">" => alias = tokens.next(),
                "," | "}" => {
                    let shared = groups.last().copied().unwrap_or_default();
                    if path.len() > shared {
                        self.path(&path, alias.take());
                    }
                    if token == "}" {
                        groups.pop();
                    }
                    path.truncate(groups.last().copied().unwrap_or_default());
                }
                _ if path.len() < MAX_PARTS => path.push(token),
                _ => return,
            }
        }
    }

    fn path(&mut self, path: &[&str], alias: Option<&str>) {
        match path {
            [] => {}
            [module @ .., "*" | "_"] => self.add("", module, Imported::Everything),
            [name] => self.add(alias.unwrap_or(name), path, Imported::Module),
            [module @ .., "self"] => self.path(module, alias),
            [module @ .., name] => {
                self.add(alias.unwrap_or(name), module, Imported::Item((*name).to_owned()));
            }
        }
    }

    fn python(&mut self, text: &str) {
        if let Some(rest) = text.strip_prefix("from") {
            let dots = rest.trim_start().bytes().take_while(|byte| *byte == b'.').take(MAX_PARTS);
            let dots = dots.enumerate().map(|(at, _)| if at == 0 { "." } else { ".." });
            let mut words = tokens(rest);
            let module = dots.chain(words.by_ref().take_while(|it| *it != "import")).collect();
            return self.paths(module, words);
        }
        for clause in text.trim_start_matches("import").split(',') {
            match tokens(clause).collect::<Vec<_>>().as_slice() {
                [module @ .., "as", alias] => self.add(alias, module, Imported::Module),
                [first, ..] => self.add(first, &[first], Imported::Module),
                [] => {}
            }
        }
    }

    fn script(&mut self, clause: &str, module: &[&str]) {
        let words = tokens(clause).take_while(|it| !matches!(*it, "from" | "require"));
        let words: Vec<_> = words.filter(|it| !KEYWORDS.contains(it) && *it != "as").collect();
        let mut is_in_braces = false;
        for part in words.split_inclusive(|it| matches!(*it, "{" | "," | "}")) {
            let names: Vec<_> = part.iter().filter(|it| !"{,}".contains(**it)).copied().collect();
            match names[..] {
                ["*"] => self.add("", module, Imported::Everything),
                ["*", name] => self.add(name, module, Imported::Module),
                ["default", name] => self.add(name, module, Imported::Default),
                [name] if !is_in_braces => self.add(name, module, Imported::Default),
                [item @ name] | [item, name] => {
                    self.add(name, module, Imported::Item(item.to_owned()));
                }
                _ => {}
            }
            is_in_braces |= part.ends_with(&["{"]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Outline;

    #[track_caller]
    fn check(path: &str, text: &str, expected: &str) {
        let row = |Import { name, module, imported, .. }: &Import| match imported {
            Imported::Item(item) => format!("{name}={}#{item}", module.join("/")),
            _ => format!("{name}={} {imported:?}", module.join("/")),
        };
        let rows: Vec<_> = Outline::of(path, text).imports.iter().map(row).collect();
        assert_eq!(rows.join(", "), expected);
    }

    #[test]
    fn paths_may_be_grouped_and_renamed() {
        let text = "pub(crate) use a::{b::{self, C as D}, // Why.\n e::*};";
        check("a.rs", text, "b=a#b, D=a/b#C, =a/e Everything");
        check("A.java", "import static a.B.c;", "c=a/B#c");
        check("a.php", "<?php use A\\B as C;", "C=A#B");
    }

    #[test]
    fn the_dots_of_a_relative_python_import_become_path_parts() {
        let text = "from ..a import (b, c as d)\nimport e.f, g.h as i\n";
        check("a.py", text, "b=./../a#b, d=./../a#c, e=e Module, i=g/h Module");
    }

    #[test]
    fn import_require_and_export_from_are_all_imports() {
        check("a.ts", "import a, {type B as C} from './d'", "a=./d Default, C=./d#B");
        check("a.js", "const {a: b} = require('c'), d = 'e'", "b=c#a");
        check("a.ts", "export * from 'a'\nexport const b = 'c'", "=a Everything");
    }

    #[test]
    fn a_go_package_is_named_without_its_version() {
        let text = "package a\nimport (\n\"b.io/c/v2\"\nd \"e\"\n)\n";
        check("a.go", text, "c=b.io/c/v2 Module, d=e Module");
    }
}
