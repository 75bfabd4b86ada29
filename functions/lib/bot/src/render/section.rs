//! The summary's lists, and how they share the room in one comment.

use askama::Template;

use super::markdown::{self, Markdown};

/// A Markdown list in a post. If the post would be too long, it drops whole rows and says how many.
#[derive(Template)]
#[template(path = "section.md")]
pub(super) struct Section {
    noun: &'static str,
    rows: Vec<Markdown>,
    total: usize,
}

impl Section {
    /// Makes a list from `rows`, given with the most important first. `noun` names one row, such as "file".
    pub(super) fn new(noun: &'static str, rows: impl IntoIterator<Item = Markdown>) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        Self { noun, total: rows.len(), rows }
    }

    /// How many rows the list has, including those that were dropped to make it fit.
    pub(super) fn len(&self) -> usize {
        self.total
    }

    /// Whether the list has no rows, and had none before any were dropped to make it fit.
    pub(super) fn is_empty(&self) -> bool {
        self.total == 0
    }

    /// Renders the Markdown list's remaining rows, and a line that says how many were dropped to make it fit.
    pub(super) fn show(&self) -> Markdown {
        markdown::fill(self)
    }

    /// The size in bytes of the list's remaining rows, with their line breaks.
    pub(super) fn size(&self) -> usize {
        self.rows.iter().map(size).sum()
    }

    fn left_out(&self) -> usize {
        self.total - self.rows.len()
    }

    /// Drops the rows of the list that do not fit in a total of `room` bytes. Rows are tried in order, so a small row
    /// may stay after a larger one is dropped.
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

/// Drops rows from a post's lists until all fit in `room` bytes. `sections` has the most important list first. Each
/// later list keeps some room, so that many findings cannot push out the list of unread files.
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
