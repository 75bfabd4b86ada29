//! A tool's output, and how it is cut to fit. The model is told what was cut and how to get it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use nitless_core::{RepoPath, tokens};

use crate::context::codebase::{ShownLines, heading};

/// The tokens that are reserved for the list of lines that were cut from a tool's output.
const CUT_LIST_TOKENS: usize = 120;

/// The fewest consecutive lines of a tool's output that are left out because the prompt has them.
const MIN_OMITTED_LINES: usize = 10;

/// The redacted result of one of the model's tool calls, such as a search or a read of a file.
#[derive(Default)]
pub(crate) struct Output {
    rows: Vec<Row>,
    /// The ranges of lines that the tool left out because of its own limits on lines or matches.
    left_out: Vec<(RepoPath, RangeInclusive<u32>)>,
    /// For a tool result that comes in pages: how many rows come before this page, and how many after it.
    page: Option<(usize, usize)>,
    /// Whether a search tool reached its limit before it had seen every match.
    pub(crate) has_stopped: bool,
    /// Whether the tool cut off the end of a line of the file because the line was too long.
    pub(crate) has_short_lines: bool,
    /// The total number of lines in the file, if the tool read a file.
    pub(crate) line_count: Option<u32>,
    /// Whether some files could not be searched.
    pub(crate) is_incomplete: bool,
}

#[derive(Clone)]
struct Row {
    /// The path and line number, if this row of a tool's output shows a line of a file.
    place: Option<(RepoPath, u32)>,
    text: String,
}

/// The part of an [`Output`] that fits in the tokens that it may take.
pub(crate) struct Shown {
    pub(crate) text: String,
    /// The file lines that the tool's output leaves out, as `src/pay.rs: 7, 12-40` for each file. Empty if none.
    pub(crate) cut_lines: String,
    pub(crate) next_page: Option<NextPage>,
}

pub(crate) struct NextPage {
    /// How many rows of a tool's result remain after the page that is shown.
    pub(crate) rows: usize,
    /// The `skip` argument with which the model can call the tool again to get the next page.
    pub(crate) skip: usize,
}

impl Output {
    /// One page of a tool's result: at most `limit` rows, after the first `skip` rows.
    pub(super) fn page(rows: impl IntoIterator<Item = String>, skip: usize, limit: usize) -> Self {
        let mut rest = rows.into_iter().skip(skip);
        let rows = rest.by_ref().take(limit).map(|text| Row { place: None, text }).collect();
        Self { rows, page: Some((skip, rest.count())), ..Self::default() }
    }

    /// Adds a numbered line of a file, under the file's name if it is the first of that file.
    pub(super) fn add_line(&mut self, path: &RepoPath, number: u32, line: &str) {
        let lead = match self.rows.last().and_then(|row| row.place.as_ref()) {
            Some((last, _)) if last == path => String::new(),
            _ => heading(path),
        };
        self.rows.push(Row { place: Some((path.clone(), number)), text: lead + line });
    }

    pub(super) fn leave_out(&mut self, path: &RepoPath, lines: RangeInclusive<u32>) {
        if !lines.is_empty() {
            self.left_out.push((path.clone(), lines));
        }
    }

    /// Replaces the middle of each long run of lines that the prompt already shows with a note that says so.
    pub(crate) fn omit(&mut self, shown: &ShownLines) {
        let is_shown = |Row { place, .. }: &Row| {
            place
                .as_ref()
                .is_some_and(|(path, line)| shown.get(path).is_some_and(|it| it.contains(line)))
        };
        let note = Row { place: None, text: "… (these lines are in the prompt)\n".into() };
        let runs = self.rows.chunk_by(|a, b| is_shown(a) && is_shown(b)).map(|run| match run {
            [first, .., last] if run.len() >= MIN_OMITTED_LINES => {
                vec![first.clone(), note.clone(), last.clone()]
            }
            _ => run.to_vec(),
        });
        self.rows = runs.flatten().collect();
    }

    /// Cuts a tool's output to the whole rows that fit in `room` tokens, together with a list of what was cut.
    pub(crate) fn fit(&self, room: usize) -> Shown {
        let mut text: String = self.rows.iter().map(|row| row.text.as_str()).collect();
        let is_whole = self.left_out.is_empty() && tokens::clip(&text, room).len() == text.len();
        let room = if is_whole { room } else { room.saturating_sub(CUT_LIST_TOKENS) };
        let (bytes, mut length, mut kept) = (tokens::clip(&text, room).len(), 0, 0);
        while self.rows.get(kept).is_some_and(|row| length + row.text.len() <= bytes) {
            length += self.rows[kept].text.len();
            kept += 1;
        }
        text.truncate(length);

        let cut = &self.rows[kept..];
        let places = cut.iter().filter_map(|row| row.place.as_ref());
        let places = places.map(|(path, number)| (path, *number..=*number));
        let left_out = self.left_out.iter().map(|(path, lines)| (path, lines.clone()));
        let next_page = self
            .page
            .map(|(before, after)| NextPage { rows: cut.len() + after, skip: before + kept })
            .filter(|page| page.rows > 0);
        Shown { text, cut_lines: list_lines(places.chain(left_out)), next_page }
    }
}

/// Lists lines as `src/pay.rs: 7, 12-40`, as far as they fit in [`CUT_LIST_TOKENS`].
fn list_lines<'p>(lines: impl Iterator<Item = (&'p RepoPath, RangeInclusive<u32>)>) -> String {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for (path, lines) in lines {
        files.entry(path).or_default().push(lines.into_inner());
    }
    let list_file = |(path, mut ranges): (&RepoPath, Vec<(u32, u32)>)| {
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            kept.1 = if touches { kept.1.max(next.1) } else { kept.1 };
            touches
        });
        let ranges = ranges.into_iter().map(|(first, last)| {
            if first == last { first.to_string() } else { format!("{first}-{last}") }
        });
        let path = path.as_str().replace(char::is_control, "\u{fffd}");
        format!("{path}: {}", ranges.collect::<Vec<_>>().join(", "))
    };
    let list = files.into_iter().map(list_file).collect::<Vec<_>>().join("\n");
    match tokens::clip(&list, CUT_LIST_TOKENS) {
        kept if kept.len() < list.len() => format!("{kept}…"),
        _ => list,
    }
}
