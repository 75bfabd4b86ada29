//! The other places of a finding whose defect is in several places.

use nitless_core::{Edit, RepoPath, Side};
use serde::{Deserialize, Serialize};

use super::{Excerpt, Finding};

/// The most locations that a finding has besides its main one, so that the stored finding stays small.
pub(crate) const MAX_OTHER_PLACES: usize = 8;

/// A further location of a finding: lines that have the same defect, or where its fix needs an edit. The model's quote
/// of them was found in the code.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OtherPlace {
    pub path: RepoPath,
    pub start_line: u32,
    /// The number of the last line of this further location of the finding.
    pub line: u32,
    /// The version of the file that the line numbers refer to.
    pub side: Side,
    /// Whether the change adds or deletes any line of this further location of the finding.
    pub is_changed: bool,
    /// The title of the finding that was merged in as this location, if it differs from the main finding's title.
    pub title: Option<String>,
    /// Whole lines that replace `start_line..=line`, as a part of the finding's fix.
    pub suggestion: Option<String>,
    /// The code at this further location of the finding, with a few lines around it.
    pub excerpt: Option<Excerpt>,
}

impl OtherPlace {
    /// The edit that the finding's fix makes at this further location, if there is one.
    pub fn edit(&self) -> Option<Edit<'_>> {
        let text = self.suggestion.as_deref()?;
        (self.side == Side::New).then_some(Edit { lines: self.start_line..=self.line, text })
    }
}

impl Finding {
    /// A copy of the finding that has `place` as its only location.
    #[must_use]
    pub fn at(&self, place: &OtherPlace) -> Self {
        let OtherPlace { path, start_line, line, side, title, suggestion, excerpt, .. } =
            place.clone();
        let title = title.unwrap_or_else(|| self.title.clone());
        let alone = Self { inline: false, other_places: Vec::new(), ..self.clone() };
        Self { path, start_line, line, side, title, suggestion, excerpt, ..alone }
    }

    /// One copy of the finding for each of its locations, the main one first. Only the first keeps `other_places`.
    pub fn at_each_place(&self) -> impl Iterator<Item = Self> {
        [self.clone()].into_iter().chain(self.other_places.iter().map(|place| self.at(place)))
    }

    /// Every edit of the finding's fix, each with its file.
    pub fn edits(&self) -> impl Iterator<Item = (&RepoPath, Edit<'_>)> {
        let others = self.other_places.iter().filter_map(|it| Some((&it.path, it.edit()?)));
        self.edit().map(|edit| (&self.path, edit)).into_iter().chain(others)
    }

    /// Removes every edit of the finding's fix.
    pub fn withhold_fix(&mut self) {
        self.suggestion = None;
        for place in &mut self.other_places {
            place.suggestion = None;
        }
    }

    /// Whether any location of the finding, main or further, shares a line with `new`.
    pub(crate) fn overlaps(&self, new: &OtherPlace) -> bool {
        let meets = |path: &RepoPath, side: Side, first: u32, last: u32| {
            (path, side) == (&new.path, new.side) && first <= new.line && new.start_line <= last
        };
        meets(&self.path, self.side, self.start_line, self.line)
            || self.other_places.iter().any(|it| meets(&it.path, it.side, it.start_line, it.line))
    }
}
