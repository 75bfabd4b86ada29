//! Says which definition a name means, by a few patterns for imports and declarations.
//!
//! Where the patterns do not decide, the answer is [`Meaning::Undecided`] and never a guess.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::tags::{Checkout, Tag, language};

/// For each language, an import: the `names` that it binds and the `module` that they come from.
const IMPORTS: [(&str, &str); 8] = [
    ("js", r#"(?m)^import\s(?<names>[^;'"]*?)from\s*['"](?<module>[^'"]+)"#),
    ("js", r#"(?m)^const\s(?<names>[^;=]*)=\s*require\(['"](?<module>[^'"]+)"#),
    ("py", r"(?m)^\s*from (?<module>\S+) import (?<names>\([^)]*|.*)"),
    ("py", r"(?m)^\s*import (?<names>(?<module>[\w.]+).*)"),
    ("go", r#"(?m)^(?:import |\t)(?<names>(?:\w+ )?"(?<module>[\w./-]+))"$"#),
    ("java", r"(?m)^import (?:static )?(?<module>[\w.]+)\.(?<names>\w+);"),
    ("php", r"(?m)^use (?:function )?(?<module>[\w\\]+\\)?(?<names>[^;]+);"),
    ("rs", r"(?m)^\s*(?:pub\S* )?use (?<module>\w+)(?<names>[^;]*);"),
];
const SELVES: [&str; 7] = ["self", "Self", "this", "static", "cls", "parent", "super"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("each pattern is valid")
}

static PROSE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|//.*|/\*.*|^\s*\*( .*|/)?$|(^|\s)# .*"#)
});
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+)(!?\()?"));
static RECEIVER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w*)(?:\??\.|::|->)$"));

/// What a name on some line means.
pub(super) enum Meaning<'c> {
    /// One of these definitions, which are overloads or variants of each other.
    Defined(Vec<&'c Tag>),
    /// Something that the repository does not define, although it has namesakes.
    Library,
    Undecided,
}

/// A name on a line of the diff that the repository has definitions of.
pub(super) struct Use<'c> {
    pub(super) namesakes: Vec<&'c Tag>,
    pub(super) meaning: Meaning<'c>,
    /// Whether the name is called, or is a capitalised type.
    pub(super) is_call_or_type: bool,
}

/// A changed file, with the module that each of its imported names comes from.
pub(super) struct Resolver<'c> {
    checkout: &'c Checkout,
    path: &'c str,
    text: String,
    imports: HashMap<String, String>,
}

impl<'c> Resolver<'c> {
    pub(super) fn new(checkout: &'c Checkout, path: &'c str) -> Self {
        let (text, mut imports) = (checkout.text(path), HashMap::new());
        for (_, import) in IMPORTS.iter().filter(|(own, _)| Some(*own) == language(path)) {
            for found in pattern(import).captures_iter(&text) {
                let module = found.name("module").map_or("", |it| it.as_str());
                let mut names: Vec<_> = words(&found["names"]).collect();
                if language(path) == Some("go") {
                    let is_renamed = !found["names"].starts_with('"');
                    let name = if is_renamed { names.first() } else { names.last() };
                    names = name.copied().into_iter().collect();
                }
                imports.extend(names.into_iter().map(|name| (name.to_owned(), module.to_owned())));
            }
        }
        Self { checkout, path, text, imports }
    }

    /// The uses on a line, outside strings and comments.
    pub(super) fn uses(&self, line: &str, number: u32) -> Vec<Use<'c>> {
        let (code, mut uses) = (PROSE.replace_all(line, ""), Vec::new());
        for word in WORD.captures_iter(&code) {
            let (name, before) = (&word[1], &code[..word.get(0).map_or(0, |it| it.start())]);
            let namesakes = self.checkout.named(name, self.path);
            let is_here = |tag: &&Tag| tag.path == self.path && tag.line == number;
            if namesakes.is_empty() || namesakes.iter().any(is_here) || before.ends_with('$') {
                continue;
            }
            let is_type =
                name.starts_with(char::is_uppercase) && namesakes.iter().any(|it| it.is_type());
            let meaning = match RECEIVER.captures(before).filter(|_| !before.ends_with("..")) {
                Some(receiver) => self.member(&receiver[1], &namesakes),
                None => self.plain(name, &namesakes),
            };
            uses.push(Use {
                namesakes,
                meaning,
                is_call_or_type: word.get(2).is_some() || is_type,
            });
        }
        uses
    }

    /// The meaning of a name that has no receiver.
    fn plain(&self, name: &str, all: &[&'c Tag]) -> Meaning<'c> {
        let language = language(self.path);
        let is_free = |tag: &Tag| tag.owner().is_none() || language == Some("java");
        let shares_folder = matches!(language, Some("go" | "java" | "php"));
        let free = select(all, is_free);
        let own = select(&free, |tag| tag.path == self.path);
        let near = select(&free, |tag| shares_folder && folder(&tag.path) == folder(self.path));
        match self.imports.get(name) {
            _ if !own.is_empty() => Meaning::Defined(own),
            Some(module) => self.imported(module, name, &free),
            None if !near.is_empty() => one_owner(near),
            None if free.is_empty() || language == Some("go") => Meaning::Library,
            None if language == Some("php") => one_file(free),
            None => one_file(select(&free, |tag| tag.path.ends_with(".d.ts"))),
        }
    }

    /// The meaning of a name that stands after a receiver, a type or a module.
    fn member(&self, receiver: &str, all: &[&'c Tag]) -> Meaning<'c> {
        if SELVES.contains(&receiver) {
            let members = select(all, |tag| tag.owner().is_some());
            let own = select(&members, |tag| tag.path == self.path);
            let inherited = select(&members, |tag| tag.owner().is_some_and(|it| self.names(it)));
            return one_owner(if own.is_empty() { inherited } else { own });
        }
        let types = self.types_of(receiver);
        let members = select(all, |tag| tag.owner().is_some_and(|it| types.contains(it)));
        match self.imports.get(receiver) {
            Some(module) if members.is_empty() => {
                self.imported(module, receiver, &select(all, |tag| tag.owner().is_none()))
            }
            Some(module) => self.imported(module, receiver, &members),
            None if members.is_empty() => {
                // A name of three words or more is too rare for a library to have it too.
                let name = &all[0].name;
                let word_breaks = name.chars().skip(1).filter(|c| *c == '_' || c.is_uppercase());
                if word_breaks.count() > 1 { one_file(all.to_vec()) } else { Meaning::Undecided }
            }
            None => one_file(members),
        }
    }

    /// Every type that the file declares a variable of a receiver's name with, or that has its name.
    fn types_of<'s>(&'s self, receiver: &'s str) -> HashSet<&'s str> {
        if receiver.is_empty() {
            return HashSet::new();
        }
        let declared = pattern(&format!(
            r"(?-u)\b{receiver}\??(?::| :?=)? [&*]?(?:new |mut )?(?:[a-z]+\.)?(?:New)?([A-Z]\w*)|\b([A-Z]\w*) \$?{receiver}\b"
        ));
        let types = declared.captures_iter(&self.text).filter_map(|it| it.get(1).or(it.get(2)));
        let itself = receiver.starts_with(char::is_uppercase).then_some(receiver);
        types.map(|it| it.as_str()).chain(itself).collect()
    }

    /// A relative module of JavaScript as a path from the root.
    fn rooted(&self, module: &str) -> String {
        let mut path: Vec<_> = folder(self.path).split('/').collect();
        for part in module.split('/').filter(|part| *part != ".") {
            if part == ".." {
                path.pop();
            } else {
                path.push(part);
            }
        }
        path.join("/")
    }

    fn names(&self, name: &str) -> bool {
        words(&self.text).any(|word| word == name)
    }

    /// Narrows some definitions to those in the module that `name` is imported from.
    fn imported(&self, module: &str, name: &str, all: &[&'c Tag]) -> Meaning<'c> {
        let own_crate = self.path.split("/src/").next().unwrap_or_default();
        let module = module.trim_end_matches(".js").trim_end_matches(".ts");
        let from_root = self.rooted(module);
        let module = match (language(self.path), module) {
            (Some("rs"), "crate" | "super" | "self") => own_crate,
            (Some("js"), _) if module.starts_with('.') => &from_root,
            _ => module,
        };
        let parts: Vec<_> = parts(module);
        let holds = |path: &str| {
            if language(self.path) == Some("go") {
                return module.contains('.') && module.ends_with(&format!("/{}", folder(path)));
            }
            !parts.is_empty() && self::parts(path).windows(parts.len()).any(|it| it == parts)
        };
        let is_package = language(self.path) == Some("js") && !module.contains('/');
        let inside = select(all, |tag| holds(&tag.path));
        let named = select(&inside, |tag| self::parts(&tag.path).contains(&name.to_lowercase()));
        if module.starts_with(['.', '#']) && inside.is_empty() {
            Meaning::Undecided
        } else if is_package || !self.checkout.paths.iter().any(|path| holds(path)) {
            Meaning::Library
        } else {
            one_file(if named.is_empty() { inside } else { named })
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The folders and names of a path or a module, in one spelling.
fn parts(path: &str) -> Vec<String> {
    words(&path.to_lowercase().replace('-', "_")).map(str::to_owned).collect()
}

fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn select<'c>(tags: &[&'c Tag], is_wanted: impl Fn(&Tag) -> bool) -> Vec<&'c Tag> {
    tags.iter().copied().filter(|tag| is_wanted(tag)).collect()
}

fn one_file(tags: Vec<&Tag>) -> Meaning<'_> {
    let files: HashSet<_> = tags.iter().map(|tag| &tag.path).collect();
    if files.len() == 1 { Meaning::Defined(tags) } else { Meaning::Undecided }
}

fn one_owner(tags: Vec<&Tag>) -> Meaning<'_> {
    let owners: HashSet<_> = tags.iter().map(|tag| tag.owner().unwrap_or(&tag.name)).collect();
    if owners.len() == 1 { Meaning::Defined(tags) } else { Meaning::Undecided }
}
