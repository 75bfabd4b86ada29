//! Turns lines whose only change is their indentation or their line end into unchanged lines, where that change cannot
//! alter what the file means.

use std::collections::HashSet;

use imara_diff::{Algorithm, Diff, InternedInput};
use nitless_core::language::extension;
use nitless_core::{Content, FileChange, Hunk, Language, Line, Place, RepoPath, Source};
use nitless_syntax::lines_in_strings;

/// If a file also has other changes, its white space changes are hidden only if they cover at least this many lines.
/// Fewer stay in the diff, because a block that was put inside an `if` is easier to judge whole.
const MIN_LINES: usize = 50;
/// How many unchanged lines a diff keeps around each real change, once white space changes are hidden.
const MARGIN: usize = 3;
const HEADING: &str =
    "(a line that changed only in its indentation or its line end counts as unchanged)";

/// The kinds of white space that can change in a file, outside its strings, without changing its meaning.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ignorable {
    LineEnds,
    LineEndsAndIndentation,
}

impl Ignorable {
    /// The white space that has no meaning in the file at `path`. `None` if any byte may matter, as in a shell script,
    /// a test's data or an unknown format.
    fn of(path: &RepoPath) -> Option<Self> {
        if path.folder().split('/').any(|it| matches!(it, "fixtures" | "testdata")) {
            return None;
        }
        match (Language::of(path.as_str()), extension(path.as_str())) {
            (Some(Language::Shell), _) => None,
            (Some(Language::Python | Language::Ruby | Language::Scala | Language::Toml), _)
            | (_, "html" | "md" | "mdx" | "rst" | "svelte" | "vue" | "xml" | "yaml" | "yml") => {
                Some(Self::LineEnds)
            }
            (Some(_), _) | (_, "css" | "json" | "scss") => Some(Self::LineEndsAndIndentation),
            _ => None,
        }
    }

    /// A diff line's text, without its indentation if that is ignorable. Diff lines already have no line ends.
    fn meaning(self, line: &Line) -> &str {
        match self {
            Self::LineEnds => &line.text,
            Self::LineEndsAndIndentation => line.text.trim_start_matches([' ', '\t']),
        }
    }
}

/// Whether a multi-line string literal in `language` keeps the file's CRLF, and does not turn it into LF.
fn keeps_line_ends_in_strings(language: Language) -> bool {
    use Language::{CSharp, Hcl, Php, Scala, Toml};
    matches!(language, CSharp | Hcl | Php | Scala | Toml)
}

/// Hides changes of indentation or line ends in a file's diff, if [`hidden_pairs`] allows it. Returns the new text of
/// the hidden lines. If nothing else changed, the content becomes [`Content::Unchanged`].
pub(super) async fn hide(file: &mut FileChange, head: Option<&dyn Source>) -> Vec<String> {
    let pairs = hidden_pairs(file, head).await.unwrap_or_default();
    if pairs.is_empty() {
        name_line_ends(file, head).await;
        return Vec::new();
    }
    let hidden = pairs.iter().map(|(_, new)| new.text.clone()).collect();
    let unchanged = pairs.iter().flat_map(|(old, new)| [old.place, new.place]).collect();
    let hunks: Vec<_> = file.hunks().iter().flat_map(|hunk| rewrite(hunk, &unchanged)).collect();
    file.content = if hunks.is_empty() { Content::Unchanged } else { Content::Text(hunks) };
    hidden
}

/// Writes the file's new line ending (CRLF or LF) in the heading of each hunk that deletes and adds equal lines. A diff
/// shows no line ends, so the model would otherwise miss new carriage returns in a shell script.
async fn name_line_ends(file: &mut FileChange, head: Option<&dyn Source>) {
    let is_rewritten = |block: &[Line]| {
        let (old, new) = deleted_and_added(block);
        !old.is_empty() && old.iter().map(|it| &it.text).eq(new.iter().map(|it| &it.text))
    };
    let has_rewritten = |hunk: &Hunk| blocks(&hunk.lines).any(is_rewritten);
    let Some(head) = head.filter(|_| file.hunks().iter().any(has_rewritten)) else { return };
    if let (Ok(Some(text)), Content::Text(hunks)) = (head.read(&file.path).await, &mut file.content)
    {
        let ending = if text.contains("\r\n") { "CRLF" } else { "LF" };
        for hunk in hunks.iter_mut().filter(|hunk| has_rewritten(hunk)) {
            hunk.heading = format!(
                "(lines that look the same differ in their ends; the file now has {ending})"
            );
        }
    }
}

/// The (deleted, added) pairs of lines that differ only in ignorable white space, and so count as unchanged. `None` if
/// white space matters in the file, too few lines pair up, or it is unknown which lines are in strings.
async fn hidden_pairs<'f>(
    file: &'f FileChange,
    head: Option<&dyn Source>,
) -> Option<Vec<(&'f Line, &'f Line)>> {
    let ignorable = Ignorable::of(&file.path)?;
    let blocks = file.hunks().iter().flat_map(|hunk| blocks(&hunk.lines));
    let mut pairs: Vec<_> = blocks.flat_map(|block| equal_lines(block, ignorable)).collect();
    let changed = file.lines().filter(|line| line.place.is_changed()).count();
    let is_worth = |pairs: usize| pairs >= MIN_LINES || (pairs > 0 && pairs * 2 == changed);
    if !is_worth(pairs.len()) {
        return None;
    }
    // A carriage return would become part of an interpreter's name, and PHP prints what stands before `<?`. Bytes that
    // are not UTF-8 all look the same.
    pairs.retain(|(old, new)| {
        let opens_php = old.text != new.text && new.text.trim_start().starts_with("<?");
        !(new.text.starts_with("#!") || opens_php || new.text.contains('\u{fffd}'))
    });
    if let Some(language) = Language::of(file.path.as_str()) {
        let matters_in_string =
            |old: &Line, new: &Line| old.text != new.text || keeps_line_ends_in_strings(language);
        if pairs.iter().any(|(old, new)| matters_in_string(old, new)) {
            let text = head?.read(&file.path).await.ok()??;
            let strings = lines_in_strings(language, &text)?;
            let is_in_string = |line: &Line| strings.contains(&line.place.number());
            pairs.retain(|(old, new)| !(is_in_string(new) && matters_in_string(old, new)));
        }
    }
    is_worth(pairs.len()).then_some(pairs)
}

/// Splits a hunk's lines into runs of changed lines and runs of unchanged ones.
fn blocks(lines: &[Line]) -> impl Iterator<Item = &[Line]> {
    lines.chunk_by(|a, b| a.place.is_changed() == b.place.is_changed())
}

fn deleted_and_added(block: &[Line]) -> (Vec<&Line>, Vec<&Line>) {
    let changed = block.iter().filter(|line| line.place.is_changed());
    changed.partition(|line| matches!(line.place, Place::Deleted(_)))
}

/// Pairs each deleted line in `block` with the added line that differs from it only in ignorable white space, if there
/// is one. The pairs keep the order of the lines.
fn equal_lines(block: &[Line], ignorable: Ignorable) -> Vec<(&Line, &Line)> {
    let (old, new) = deleted_and_added(block);
    if old.is_empty() || new.is_empty() {
        return Vec::new();
    }
    let mut input = InternedInput::<&str>::default();
    input.update_before(old.iter().map(|line| ignorable.meaning(line)));
    input.update_after(new.iter().map(|line| ignorable.meaning(line)));
    let diff = Diff::compute(Algorithm::Myers, &input);
    let old = (0..).zip(old).filter(|(at, _)| !diff.is_removed(*at));
    let new = (0..).zip(new).filter(|(at, _)| !diff.is_added(*at));
    old.zip(new).map(|((_, old), (_, new))| (old, new)).collect()
}

/// Hides white space changes in a hunk: each pair of a deleted and an added line in `unchanged` becomes one unchanged
/// line. Returns the parts that still have changes, as new hunks.
fn rewrite(hunk: &Hunk, unchanged: &HashSet<Place>) -> Vec<Hunk> {
    let mut lines = Vec::new();
    for block in blocks(&hunk.lines) {
        lines.extend(block.iter().filter(|line| !line.place.is_changed()).cloned());
        let (old, new) = deleted_and_added(block);
        let (mut old, mut new) = (old.into_iter().peekable(), new.into_iter().peekable());
        let is_changed = |line: &&Line| !unchanged.contains(&line.place);
        loop {
            lines.extend(std::iter::from_fn(|| old.next_if(is_changed)).cloned());
            lines.extend(std::iter::from_fn(|| new.next_if(is_changed)).cloned());
            let Some((old, new)) = old.next().zip(new.next()) else { break };
            let place = Place::Context { old: old.place.number(), new: new.place.number() };
            lines.push(Line { place, text: new.text.clone() });
        }
    }
    let is_near_change = |at: usize| {
        let near = &lines[at.saturating_sub(MARGIN)..lines.len().min(at + MARGIN + 1)];
        near.iter().any(|line| line.place.is_changed())
    };
    let kept: Vec<_> = (0..lines.len()).filter(|at| is_near_change(*at)).collect();
    let part = |run: &[usize]| Hunk {
        heading: HEADING.into(),
        lines: run.iter().map(|at| lines[*at].clone()).collect(),
    };
    kept.chunk_by(|a, b| a + 1 == *b).map(part).collect()
}
