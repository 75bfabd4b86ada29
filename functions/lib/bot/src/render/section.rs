//! The summary's lists, and how they share the room in one comment.

use askama::Template;

use super::markdown::{self, Markdown};

/// A list in a post. When space is short it drops whole rows, and says how many.
#[derive(Template)]
#[template(path = "section.md")]
pub(super) struct Section {
    noun: &'static str,
    rows: Vec<Markdown>,
    total: usize,
}

impl Section {
    /// A list of `noun`s, the most important first.
    pub(super) fn new(noun: &'static str, rows: impl IntoIterator<Item = Markdown>) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        Self { noun, total: rows.len(), rows }
    }

    /// How many rows there are, shown or not.
    pub(super) fn len(&self) -> usize {
        self.total
    }

    /// Whether there is nothing to show or to count.
    pub(super) fn is_empty(&self) -> bool {
        self.total == 0
    }

    /// Renders the rows, and a line that says how many were left out.
    pub(super) fn show(&self) -> Markdown {
        markdown::fill(self)
    }

    /// The bytes that the rows take.
    pub(super) fn size(&self) -> usize {
        self.rows.iter().map(size).sum()
    }

    fn left_out(&self) -> usize {
        self.total - self.rows.len()
    }

    /// Keeps each row, in order, that still fits. A huge row is dropped, and later rows are still kept.
    fn keep(&mut self, mut room: usize) {
        self.rows.retain(|row| {
            let fits = size(row) <= room;
            if fits {
                room -= size(row);
            }
            fits
        });
    }
}

fn size(row: &Markdown) -> usize {
    row.0.len() + "\n".len()
}

/// Trims sections, given in order of importance, until their rows fit in `room` bytes. A share is
/// held back for each later one, so that a flood of findings cannot hide what was not read.
pub(super) fn fit(sections: &mut [&mut Section], mut room: usize) {
    let most = room / (2 * sections.len());
    let share = |section: &Section| section.size().min(most);
    let mut held: usize = sections.iter().map(|section| share(section)).sum();
    for section in sections {
        held -= share(section);
        section.keep(room - held);
        room -= section.size();
    }
}
