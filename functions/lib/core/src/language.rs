//! Detects a file's language by its name.

/// A programming or configuration language whose syntax Nitless can parse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Language {
    C,
    Cpp,
    CSharp,
    Go,
    Hcl,
    Java,
    JavaScript,
    Kotlin,
    Php,
    Python,
    Ruby,
    Rust,
    Scala,
    Shell,
    Swift,
    Toml,
    Tsx,
    TypeScript,
}

impl Language {
    /// The language of the file at a path, if it is one that can be parsed.
    pub fn of(path: &str) -> Option<Self> {
        Some(match extension(path) {
            "c" => Self::C,
            // A header may be of either language, and this grammar reads both.
            "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => Self::Cpp,
            "cs" => Self::CSharp,
            "go" => Self::Go,
            "hcl" | "tf" | "tfvars" => Self::Hcl,
            "java" => Self::Java,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "kt" | "kts" => Self::Kotlin,
            "php" => Self::Php,
            "py" | "pyi" => Self::Python,
            "rb" | "rake" => Self::Ruby,
            "rs" => Self::Rust,
            "sc" | "scala" => Self::Scala,
            "bash" | "sh" => Self::Shell,
            "swift" => Self::Swift,
            "toml" => Self::Toml,
            "tsx" => Self::Tsx,
            "ts" | "mts" | "cts" => Self::TypeScript,
            _ => return None,
        })
    }
}

/// A group of programming languages whose source files can refer to each other's definitions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Family<'a>(&'a str);

impl<'a> Family<'a> {
    /// The language family of the file at `path`. `None` if it has no extension, or one of prose, data or media, such
    /// as `md`, `json` or `png`. Any unknown extension is a family of its own.
    pub fn of(path: &'a str) -> Option<Self> {
        let extension = extension(path);
        Some(Self(match (Language::of(path), extension) {
            (Some(Language::C | Language::Cpp), _) | (_, "m" | "mm") => "c",
            (Some(Language::Java | Language::Kotlin | Language::Scala), _) | (_, "groovy") => {
                "java"
            }
            (Some(Language::JavaScript | Language::Tsx | Language::TypeScript), _)
            | (_, "vue" | "svelte" | "astro") => "js",
            (Some(Language::Shell), _) => "sh",
            (Some(Language::Python), _) => "py",
            (Some(Language::Ruby), _) | (_, "erb") => "rb",
            (
                _,
                "" | "adoc" | "csv" | "ini" | "json" | "jsonl" | "lock" | "md" | "mdx" | "mod"
                | "po" | "properties" | "rst" | "snap" | "svg" | "toml" | "txt" | "xml" | "yaml"
                | "yml" | "gif" | "ico" | "jpeg" | "jpg" | "mp3" | "mp4" | "otf" | "pdf" | "png"
                | "ttf" | "wav" | "webp" | "woff" | "woff2" | "zip",
            ) => return None,
            _ => extension,
        }))
    }
}

/// The part of a file's name after the last dot. It is empty if there is no dot.
pub fn extension(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.rsplit_once('.').map_or("", |(_, extension)| extension)
}
