//! What a simulated pull request's commits hold, and what is wrong with it.

use fastrand::Rng;

/// The file that holds a defect, or its fix.
pub(super) const PAY: &str = "src/pay.rs";
/// The file that holds tokens, one on each line.
pub(super) const KEYS: &str = "src/keys.rs";
/// A source file with a NUL in a string, which git takes for a binary.
const SEPARATOR: &str = "src/separator.ts";
const PICTURE: &str = "logo.png";

/// The finding that the model reports on the first line of [`PAY`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Claim {
    pub title: &'static str,
    pub risk: &'static str,
    pub confidence: &'static str,
}

/// The possible claims. The second line of [`PAY`] names one by its index. Without that line, the claim is the first.
pub(super) const CLAIMS: [Claim; 5] = [
    Claim { title: "A bug", risk: "high", confidence: "high" },
    Claim { title: "A bug", risk: "high", confidence: "medium" },
    Claim { title: "A bug", risk: "critical", confidence: "high" },
    Claim { title: "The total overflows", risk: "critical", confidence: "high" },
    Claim { title: "The lock is never released", risk: "high", confidence: "high" },
];

/// The state of [`PAY`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum PayFile {
    Removed,
    Fine,
    /// The model reports the claim with this index.
    Buggy(usize),
}

/// One head of a pull request.
#[derive(Debug, Clone)]
pub struct Commit {
    pub(super) pay: PayFile,
    /// How often the first line of [`PAY`] has been written.
    pub(super) edits: usize,
    /// The tokens in [`KEYS`], by number.
    pub(super) tokens: Vec<u64>,
    /// The version of the source file with a NUL, if the commit has that file.
    pub(super) separator: Option<usize>,
    pub(super) has_picture: bool,
    /// Whether this commit was ever the head during the operator's pause, or while the excluded label was on.
    pub(super) was_excluded: bool,
    /// Whether a writer other than the author wrote `/override` while this commit was the head.
    pub(super) was_overridden: bool,
}

/// A file that a commit adds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct File {
    pub path: String,
    pub bytes: Vec<u8>,
    /// For source, the names that a prompt holds if it shows this version of the file.
    pub names: Vec<String>,
}

impl Commit {
    /// A first commit, with a blocking bug or without.
    pub fn new(has_bug: bool) -> Self {
        Self {
            pay: if has_bug { PayFile::Buggy(0) } else { PayFile::Fine },
            edits: 1,
            tokens: Vec::new(),
            separator: None,
            has_picture: false,
            was_excluded: false,
            was_overridden: false,
        }
    }

    /// Writes the first line of [`PAY`] anew.
    pub(super) fn rewrite(&mut self, pay: PayFile) {
        (self.pay, self.edits) = (pay, self.edits + 1);
    }

    pub(super) fn claim(&self) -> Option<Claim> {
        if let PayFile::Buggy(index) = self.pay { Some(CLAIMS[index]) } else { None }
    }

    /// The commit's files, in the pull request with this number and so many further `parts`.
    pub(super) fn files(&self, number: u64, parts: usize) -> Vec<File> {
        let source = |path: &str, text: String, names| File {
            path: path.into(),
            bytes: text.into_bytes(),
            names,
        };
        let mut files = Vec::new();
        for part in 0..parts {
            let text = (0..36).map(|line| format!("let part_{part}_{line} = {line};\n"));
            let (text, names) = (text.collect::<Vec<_>>().concat(), vec![format!("part_{part}_0")]);
            files.push(source(&format!("src/part{part}.rs"), text, names));
        }
        let edits = self.edits;
        let names = match self.pay {
            PayFile::Removed => Vec::new(),
            PayFile::Fine => vec![format!("fine_{number}_{edits}")],
            PayFile::Buggy(0) => vec![format!("bug_{number}_{edits}")],
            PayFile::Buggy(index) => {
                vec![format!("bug_{number}_{edits}"), format!("case_{index}_{number}_{edits}")]
            }
        };
        if !names.is_empty() {
            let text: Vec<_> = names.iter().map(|name| format!("let {name} = 1;\n")).collect();
            files.push(source(PAY, text.concat(), names));
        }
        if !self.tokens.is_empty() {
            let name = |token: &u64| format!("key_{number}_{token}");
            let line = |it: &u64| format!("let {} = \"{}\";\n", name(it), token(number, *it));
            let text: Vec<_> = self.tokens.iter().map(line).collect();
            files.push(source(KEYS, text.concat(), self.tokens.iter().map(name).collect()));
        }
        if let Some(version) = self.separator {
            let name = format!("separator_{number}_{version}");
            files.push(source(SEPARATOR, format!("let {name} = \"\0\";\n"), vec![name]));
        }
        if self.has_picture {
            let bytes = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0".into();
            files.push(File { path: PICTURE.into(), bytes, names: Vec::new() });
        }
        files
    }
}

/// A made-up token in GitHub's format.
fn token(pull: u64, number: u64) -> String {
    let mut rng = Rng::with_seed(pull << 32 | number);
    ["gh", "p_", &(0..36).map(|_| rng.alphanumeric()).collect::<String>()].concat()
}
