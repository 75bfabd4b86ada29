//! Packs the readable files into batches that each fit one call.

mod groups;
mod long_line;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use nitless_core::content::{MAX_LINE_BYTES, Role};
use nitless_core::{ChangeKind, FileChange, Hunk, tokens};
use nitless_settings::Cap;

use crate::config::RuleSource;
use crate::llm::Prompts;
use crate::scope::listing::{self, Numbered, Piece};
use crate::scope::{Gap, PromptRules, Scope, UnreadReason};

/// The tokens kept free in a batch for the markers around untrusted text. The markers contain a hash, so their token
/// count varies by up to this much.
const FENCE_SLACK: usize = 32;
/// The most tokens that a diff line takes besides its text: the `+` or `-`, the line number and any ellipses.
const GUTTER_TOKENS: usize = 16;
/// If a prompt has room for at most this many tokens of diff, one whole file may fill that room. Of any room above
/// this, a third is kept for related code and tool results.
const WHOLE_FILE_TOKENS: usize = 10_000;
/// A batch that is a single range of fewer lines than this is not split in two.
const MIN_LINES_TO_SPLIT: usize = 20;

/// The batches of a change. Every changed line that should be read is in exactly one batch, or is listed as unread.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) batches: Vec<Vec<Piece>>,
    pub(crate) gaps: Vec<Gap>,
}

impl Plan {
    /// A plan with no batches, which leaves every line of the diff unread for the given reason.
    pub(crate) fn all_unread(scope: &Scope, why: &UnreadReason) -> Self {
        let gaps = scope.readable().flat_map(|(file, change)| {
            change.hunks().iter().enumerate().map(move |(hunk, Hunk { lines, .. })| Gap {
                piece: Piece::new(file, hunk, 0..lines.len()),
                why: why.clone(),
            })
        });
        Self { batches: Vec::new(), gaps: gaps.collect() }
    }

    /// Tries each batch size, in tokens and from small to large, and takes the first plan that reads the most lines.
    /// Smaller batches are preferred because they leave room for related code, but never at the cost of an unread line.
    pub(crate) fn new(scope: &Scope, rules: &PromptRules, sizes: &[usize], max_calls: Cap) -> Self {
        let mut rule_tokens = HashMap::new();
        let mut files: Vec<_> = scope
            .readable()
            .filter(|(_, file)| !file.hunks().is_empty())
            .map(|(index, file)| MeasuredFile::new(index, file, rules, &mut rule_tokens))
            .collect();
        let unread = |plan: &Self| plan.gaps.iter().map(|gap| gap.piece.lines.len()).sum::<usize>();
        let mut best = None::<Self>;
        let largest = sizes.last().copied().unwrap_or_default();
        let whole_file = largest - largest.saturating_sub(WHOLE_FILE_TOKENS) / 3;
        for size in sizes {
            let plan = Self::pack(scope, &mut files, [*size, whole_file.max(*size)], max_calls);
            if plan.gaps.is_empty() {
                return plan;
            }
            best = best.into_iter().chain([plan]).min_by_key(unread);
        }
        best.unwrap_or_default()
    }

    /// Packs the files into batches. `sizes` has two limits in tokens: that of a normal batch, and a larger one for a
    /// batch that holds one whole file.
    fn pack(
        scope: &Scope,
        files: &mut [MeasuredFile<'_>],
        sizes: [usize; 2],
        max_calls: Cap,
    ) -> Self {
        let [room, most] = sizes.map(|size| size.saturating_sub(FENCE_SLACK));
        // If a limit ends the review, the last files go unread. A deleted file has no code left that can be wrong, and
        // a file that needs several batches must not take them all from the others of its role.
        files.sort_by_key(|file| {
            let FileChange { path, kind, .. } = file.change;
            let is_large = file.opening_tokens(&[]) + file.body > most;
            (*kind == ChangeKind::Deleted, Role::of(path), is_large, path.folder(), path)
        });
        // Several batches need a summary, which takes one of the calls.
        let max_batches = (max_calls.or_max() - 1).max(1);
        let mut packer = Packer { room, most, max_batches, batches: Vec::new(), gaps: Vec::new() };
        for group in Self::group(files, room, max_calls) {
            packer.start_group(&group);
            for file in group {
                packer.pack(file);
            }
        }
        let mut batches: Vec<_> = packer.batches.into_iter().map(|batch| batch.pieces).collect();
        for batch in &mut batches {
            batch.retain(|piece| piece.lines(scope).iter().any(|line| line.place.is_changed()));
        }
        batches.retain(|batch| !batch.is_empty());
        Self { batches, gaps: packer.gaps }
    }

    /// Groups files that use each other's identifiers, to put them in one batch of `room` tokens. Each file stays alone
    /// if all fit one batch, or if `max_calls` is set: groups leave batches less full and move tests ahead of source.
    fn group<'f, 'a>(
        files: &'f [MeasuredFile<'a>],
        room: usize,
        max_calls: Cap,
    ) -> Vec<Vec<&'f MeasuredFile<'a>>> {
        let sized: Vec<_> = files.iter().map(|it| (it.change, it.header + it.body)).collect();
        let fits_one_batch = sized.iter().map(|(_, size)| size).sum::<usize>() <= room;
        if fits_one_batch || max_calls != Cap::NONE {
            return files.iter().map(|file| vec![file]).collect();
        }
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (file, leader) in files.iter().zip(groups::leaders(&sized, room / 3 * 2)) {
            groups.entry(leader).or_default().push(file);
        }
        groups.into_values().collect()
    }
}

/// Splits a batch in two, with as equal line counts as its pieces allow. `None` if it is too small to split.
pub(crate) fn halve(batch: &[Piece]) -> Option<[Vec<Piece>; 2]> {
    let half = batch.iter().map(|piece| piece.lines.len()).sum::<usize>() / 2;
    match batch {
        [] => None,
        [only] => (only.lines.len() >= MIN_LINES_TO_SPLIT).then(|| {
            let middle = only.lines.start + half;
            [only.lines.start..middle, middle..only.lines.end]
                .map(|lines| vec![Piece::new(only.file, only.hunk, lines)])
        }),
        _ => {
            let mut lines = 0;
            let within_half = batch.iter().take_while(|piece| {
                lines += piece.lines.len();
                lines <= half
            });
            let (first, second) = batch.split_at(within_half.count().max(1));
            Some([first.to_vec(), second.to_vec()])
        }
    }
}

/// A changed file, with the token counts of its header, its review rules and its diff lines in a prompt.
struct MeasuredFile<'a> {
    index: usize,
    change: &'a FileChange,
    header: usize,
    rules: Vec<(&'a RuleSource, usize)>,
    /// For each hunk, the tokens of its header and of each line.
    hunks: Vec<(usize, Vec<usize>)>,
    /// For each hunk, the byte ranges to show the model of each edited long line, by the line's index in the hunk.
    differences: Vec<HashMap<usize, Vec<Range<usize>>>>,
    body: usize,
}

impl<'a> MeasuredFile<'a> {
    fn new(
        index: usize,
        change: &'a FileChange,
        rules: &'a PromptRules,
        rule_tokens: &mut HashMap<(&'a str, &'a str), usize>,
    ) -> Self {
        let hunks = change.hunks().iter().map(|hunk| {
            let lines =
                hunk.lines.iter().map(|line| tokens::count(&Numbered(line, None).to_string()));
            (tokens::count(&listing::hunk_header(hunk)), lines.collect::<Vec<_>>())
        });
        let hunks: Vec<_> = hunks.collect();
        let path_rules = rules.specific_to(&[&change.path]).into_iter().map(|(_, rule)| {
            let known = rule_tokens.entry((&rule.name, &rule.text));
            (rule, *known.or_insert_with(|| Prompts::rule_tokens(rule)))
        });
        Self {
            index,
            change,
            header: tokens::count(&listing::file_header(change, rules)),
            rules: path_rules.collect(),
            body: hunks.iter().map(|(header, lines)| header + lines.iter().sum::<usize>()).sum(),
            differences: change.hunks().iter().map(long_line::differences).collect(),
            hunks,
        }
    }

    /// Cuts the long line with index `at` in a hunk into pieces of at most `room` tokens, each with its token count. Of
    /// an edited line, only the differences are included. The list is empty if `room` is too small for any piece.
    fn parts(&self, hunk: usize, at: usize, room: usize) -> Vec<(Piece, usize)> {
        let (line, header) = (&self.change.hunks()[hunk].lines[at], self.hunks[hunk].0);
        // No token is shorter than a byte.
        let size = room.saturating_sub(header + GUTTER_TOKENS).min(MAX_LINE_BYTES);
        if size < 2 * long_line::MARGIN {
            return Vec::new();
        }
        let whole = || std::iter::once(0..line.text.len()).collect();
        let ranges: Vec<_> = self.differences[hunk].get(&at).cloned().unwrap_or_else(whole);
        let parts = ranges.into_iter().flat_map(|range| long_line::parts(&line.text, range, size));
        let measure = |part: Range<usize>| {
            let tokens = header + tokens::count(&Numbered(line, Some(part.clone())).to_string());
            (Piece { part: Some(part), ..Piece::new(self.index, hunk, at..at + 1) }, tokens)
        };
        parts.map(measure).collect()
    }

    /// The tokens that this file's header and review rules add to a batch. Rules in `stated` are already in the batch,
    /// and are not counted.
    fn opening_tokens(&self, stated: &[&RuleSource]) -> usize {
        let new_rules = self.rules.iter().filter(|(rule, _)| !stated.contains(rule));
        self.header + new_rules.map(|(_, tokens)| tokens).sum::<usize>()
    }
}

#[derive(Default)]
struct OpenBatch<'a> {
    pieces: Vec<Piece>,
    rules: Vec<&'a RuleSource>,
    tokens: usize,
}

impl<'a> OpenBatch<'a> {
    /// The batch's size in tokens if `tokens` more of a file were added, with its header and rules if they are new.
    fn size_with(&self, file: &MeasuredFile<'_>, tokens: usize) -> usize {
        let is_open = self.pieces.last().is_some_and(|piece| piece.file == file.index);
        self.tokens + tokens + if is_open { 0 } else { file.opening_tokens(&self.rules) }
    }

    fn add(&mut self, file: &MeasuredFile<'a>, piece: Piece, tokens: usize) {
        self.tokens = self.size_with(file, tokens);
        self.pieces.push(piece);
        for (rule, _) in &file.rules {
            if !self.rules.contains(rule) {
                self.rules.push(rule);
            }
        }
    }
}

struct Packer<'a> {
    room: usize,
    /// The larger token limit for a batch that holds one whole file. Such a batch has less room for related code.
    most: usize,
    max_batches: usize,
    batches: Vec<OpenBatch<'a>>,
    gaps: Vec<Gap>,
}

impl<'a> Packer<'a> {
    /// Opens a new batch for a group of several files, unless the last batch has room for all of them.
    fn start_group(&mut self, group: &[&MeasuredFile<'a>]) {
        let size: usize = group.iter().map(|file| file.header + file.body).sum();
        if group.len() > 1 && self.batches.last().is_some_and(|it| it.tokens + size > self.room) {
            self.batches.push(OpenBatch::default());
        }
    }

    /// Adds a file's diff to the batches: all in one batch if it fits, and otherwise each piece where there is room. A
    /// piece that finds no room is recorded as unread.
    fn pack(&mut self, file: &MeasuredFile<'a>) {
        // The rest of a file is its best context, so a file is never split to make room for other code.
        let size = file.opening_tokens(&[]) + file.body;
        let room = if size <= self.most { self.room.max(size) } else { self.room };
        let pieces = self.cut(file, room);
        let whole = self.find_room(file, pieces.iter().map(|(_, tokens)| tokens).sum(), room);
        for (piece, tokens) in pieces {
            match whole.or_else(|| self.find_room(file, tokens, room)) {
                Some(at) => self.batches[at].add(file, piece, tokens),
                None => self.gaps.push(Gap { piece, why: UnreadReason::CallCap }),
            }
        }
    }

    /// Cuts a file's diff into pieces for batches of `room` tokens, and returns each with its token count. It cuts at
    /// hunks, between the lines of a hunk that fits no batch, and inside a long line.
    fn cut(&mut self, file: &MeasuredFile<'_>, room: usize) -> Vec<(Piece, usize)> {
        let room = room.saturating_sub(file.opening_tokens(&[]));
        let mut pieces = Vec::new();
        for (hunk, (header, sizes)) in file.hunks.iter().enumerate() {
            let piece = |lines| Piece::new(file.index, hunk, lines);
            let (mut start, mut tokens) = (0, *header);
            for (at, line) in file.change.hunks()[hunk].lines.iter().enumerate() {
                let is_long = line.text.len() > MAX_LINE_BYTES && line.place.is_changed();
                let is_too_long = is_long || header + sizes[at] > room;
                if is_too_long || tokens + sizes[at] > room {
                    pieces.push((piece(start..at), tokens));
                    (start, tokens) = (at, *header);
                }
                if !is_too_long {
                    tokens += sizes[at];
                    continue;
                }
                start = at + 1;
                if line.place.is_changed() {
                    let parts = file.parts(hunk, at, room);
                    if parts.is_empty() {
                        self.gaps.push(Gap { piece: piece(at..at + 1), why: UnreadReason::NoRoom });
                    }
                    pieces.extend(parts);
                }
            }
            pieces.push((piece(start..sizes.len()), tokens));
        }
        pieces.retain(|(piece, _)| !piece.lines.is_empty());
        pieces
    }

    /// The index of the batch that gets `tokens` more of a file. It tries the last batch, to keep neighbouring files
    /// together, then a new one, or any batch if no more are allowed. `None` if none stays within `room` tokens.
    fn find_room(&mut self, file: &MeasuredFile<'_>, tokens: usize, room: usize) -> Option<usize> {
        let fits = |batch: &OpenBatch<'_>| batch.size_with(file, tokens) <= room;
        if self.batches.last().is_some_and(fits) {
            Some(self.batches.len() - 1)
        } else if self.batches.len() == self.max_batches {
            self.batches.iter().position(fits)
        } else if fits(&OpenBatch::default()) {
            self.batches.push(OpenBatch::default());
            Some(self.batches.len() - 1)
        } else {
            None
        }
    }
}
