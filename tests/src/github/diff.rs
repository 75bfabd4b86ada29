//! Diffs as GitHub shows them. They are read from git without Nitless's own parser, so that the fake cannot share a
//! mistake with that parser.

use nitless_forge::Sha;

use crate::git;

/// GitHub's limits on one file's diff.
const MAX_PATCH_BYTES: usize = 500_000;
const MAX_PATCH_LINES: usize = 20_000;

pub(super) struct FileDiff {
    pub(super) path: String,
    pub(super) previous_path: Option<String>,
    pub(super) status: &'static str,
    pub(super) blob: String,
    /// The patch, or `None` where GitHub shows no lines. The file's counts are then 0, whatever the reason.
    pub(super) patch: Option<String>,
}

/// A line of a patch that can take a comment.
pub(super) struct Anchor<'a> {
    pub(super) hunk: &'a str,
    pub(super) number: u64,
    pub(super) text: &'a str,
}

impl FileDiff {
    fn lines(&self) -> impl Iterator<Item = &str> {
        self.patch.iter().flat_map(|patch| patch.split('\n'))
    }

    /// How many lines are marked `+`, or `-`.
    pub(super) fn count(&self, marker: char) -> usize {
        self.lines().filter(|line| line.starts_with(marker)).count()
    }

    /// The lines shown on the `LEFT` or the `RIGHT`.
    pub(super) fn anchors(&self, side: &str) -> Vec<Anchor<'_>> {
        let marker = match side {
            "LEFT" => '-',
            "RIGHT" => '+',
            _ => return Vec::new(),
        };
        let (mut anchors, mut hunk, mut number) = (Vec::new(), "", 0);
        for line in self.lines() {
            if line.starts_with("@@") {
                let range = line.split(' ').find_map(|word| word.strip_prefix(marker));
                let start = range.and_then(|range| range.split(',').next()?.parse().ok());
                (hunk, number) = (line, start.expect("a hunk header has two ranges"));
            } else if let Some(text) = line.strip_prefix([marker, ' ']) {
                anchors.push(Anchor { hunk, number, text });
                number += 1;
            }
        }
        anchors
    }
}

pub(super) fn between(repo: &git::Repo, old: &Sha, new: &Sha) -> Vec<FileDiff> {
    let run = |format| {
        let output = repo.git_bytes(&["diff-tree", "-r", "-M", format, old.as_str(), new.as_str()]);
        String::from_utf8_lossy(&output).into_owned()
    };
    let (listing, patches) = (run("-z"), run("--patch"));
    let mut fields = listing.split_terminator('\0');
    let mut sections = patches.trim_end_matches('\n').split("\ndiff --git ");
    let mut files = Vec::new();
    while let Some(record) = fields.next() {
        let [_, _, old_blob, new_blob, letter] = record.split(' ').collect::<Vec<_>>()[..] else {
            panic!("`{record}` is no line of git's raw diff format")
        };
        let mut section = sections.next();
        let status = match &letter[..1] {
            "A" => "added",
            "D" => "removed",
            "R" => "renamed",
            "T" => {
                // Git prints a change of type as a deletion and an addition.
                section = sections.next().and(None);
                "changed"
            }
            _ => "modified",
        };
        let mut next_name = || fields.next().expect("a record has its paths").to_owned();
        let patch = section
            .and_then(|section| Some(&section[section.find("\n@@ ")? + 1..]))
            .filter(|patch| patch.len() <= MAX_PATCH_BYTES)
            .filter(|patch| patch.lines().count() <= MAX_PATCH_LINES);
        files.push(FileDiff {
            previous_path: (status == "renamed").then(&mut next_name),
            path: next_name(),
            status,
            blob: if status == "removed" { old_blob } else { new_blob }.to_owned(),
            patch: patch.map(String::from),
        });
    }
    files
}
