//! The `triggers` section of the repository file.

use nitless_settings::Value as Setting;

use super::Reader;
use crate::config::rules::yaml::{Node, Value};

/// The most items in a list of labels, authors, branches or titles in `nitless.yml`. These lists are stored with each
/// pull request's state, which has to stay small.
const MAX_ITEMS: usize = 50;
const MAX_ITEM_BYTES: usize = 200;

impl Reader {
    pub(super) fn triggers(&mut self, section: &Node) {
        let keys = [
            "when",
            "min-interval",
            "skip-drafts",
            "skip-forks",
            "ignored-authors",
            "required-labels",
            "excluded-labels",
            "base-branches",
            "ignored-base-branches",
            "ignored-titles",
        ];
        let mut own = std::mem::take(&mut self.file.policy.triggers);
        for (key, value) in self.entries(section, "`triggers`", &keys) {
            match key {
                "when" => own.when = self.scalar(value, key).or(own.when),
                "min-interval" => own.min_interval = self.scalar(value, key).or(own.min_interval),
                "skip-drafts" => own.skip_drafts = self.scalar(value, key).or(own.skip_drafts),
                "skip-forks" => own.skip_forks = self.scalar(value, key).or(own.skip_forks),
                "ignored-authors" => own.ignored_authors = Some(self.short_list(value, key)),
                "required-labels" => own.required_labels = Some(self.short_list(value, key)),
                "excluded-labels" => own.excluded_labels = Some(self.short_list(value, key)),
                "base-branches" => own.base_branches = Some(self.short_list(value, key)),
                "ignored-titles" => own.ignored_titles = self.short_list(value, key),
                _ => own.ignored_base_branches = Some(self.short_list(value, key)),
            }
        }
        self.file.policy.triggers = own;
    }

    /// Parses a list of labels, authors, branches or titles: a YAML list, or a text with commas. Items that are
    /// invalid, too long or beyond [`MAX_ITEMS`] are dropped with a warning. The result replaces any earlier list.
    pub(super) fn short_list<T: Setting>(&mut self, list: &Node, key: &str) -> Vec<T> {
        let written: Vec<_> = match list.text() {
            Some(text) => nitless_core::globs::split_list(text).map(|item| (list, item)).collect(),
            None => {
                list.items().into_iter().map(|it| (it, it.text().unwrap_or("").trim())).collect()
            }
        };
        if let Some((surplus, _)) = written.get(MAX_ITEMS) {
            self.note(surplus, format!("the entries after the first {MAX_ITEMS} were dropped"));
        }
        let item = |(node, text): (&Node, &str)| {
            let item =
                if (1..=MAX_ITEM_BYTES).contains(&text.len()) { T::parse(text).ok() } else { None };
            if item.is_none() {
                let kind = T::kind();
                let why = format!("each of `{key}` must be {kind} of up to {MAX_ITEM_BYTES} bytes");
                let needs_quotes = matches!(node.value, Value::Map(_));
                let why =
                    if needs_quotes { format!("{why}; a text with `:` needs quotes") } else { why };
                self.note(node, why);
            }
            item
        };
        written.into_iter().take(MAX_ITEMS).filter_map(item).collect()
    }
}
