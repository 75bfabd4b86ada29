//! Which repositories and days a page is about.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use nitless_bot::history::{Totals, Usage};
use nitless_forge::InstalledRepo;
use serde::Deserialize;

use crate::problem::{Problem, Result};
use crate::viewer::Viewer;

const USUAL_DAYS: u16 = 30;
const MAX_DAYS: u16 = 366;

/// What an address asks for.
#[derive(Deserialize)]
pub(crate) struct Filter {
    #[serde(default)]
    repository: String,
    days: Option<String>,
}

pub(super) struct Scope<'a> {
    viewer: &'a Viewer,
    /// All that can be chosen from.
    pub(super) choices: Vec<&'a InstalledRepo>,
    /// Those that are shown.
    pub(super) repos: Vec<&'a InstalledRepo>,
    /// The one that was chosen, or nothing.
    pub(super) chosen: String,
    /// The period, which ends with today in UTC.
    pub(super) days: Vec<Date>,
}

/// A period's totals, and the month's spending.
pub(super) struct Figures<'a> {
    pub(super) by_repo: Vec<(&'a InstalledRepo, BTreeMap<Date, Totals>)>,
    pub(super) this_month: Usage,
}

impl<'a> Scope<'a> {
    pub(super) async fn new(viewer: &'a Viewer, filter: Filter) -> Result<Self> {
        let count = filter.days.map_or(Some(USUAL_DAYS), |days| days.parse().ok());
        let count = count.filter(|count| (1..=MAX_DAYS).contains(count));
        let count = count.ok_or_else(|| {
            Problem::Invalid(format!("The days are a number from 1 to {MAX_DAYS}."))
        })?;
        let today = TimeZone::UTC.to_datetime(viewer.site.platform.clock.now()).date();
        let days = (0..count).rev().map(|back| today - i32::from(back).days()).collect();

        let (choices, chosen) = (viewer.repos().await?, filter.repository);
        let mut repos = choices.clone();
        repos.retain(|repo| chosen.is_empty() || repo.name.as_str().eq_ignore_ascii_case(&chosen));
        if repos.is_empty() && !chosen.is_empty() {
            return Err(Problem::NotFound);
        }
        Ok(Self { viewer, choices, repos, chosen, days })
    }

    pub(super) fn today(&self) -> Date {
        self.days[self.days.len() - 1]
    }

    /// The lengths of period on offer.
    pub(super) fn periods(&self) -> Vec<usize> {
        let mut periods = vec![7, 30, 90];
        periods.extend(Some(self.days.len()).filter(|own| !periods.contains(own)));
        periods
    }

    pub(super) async fn figures(&self) -> Result<Figures<'a>> {
        let (first, month) = (self.days[0], self.today().first_of_month());
        let mut by_repo = self.viewer.history().totals(&self.repos, first.min(month)).await?;
        let mut this_month = Usage::default();
        for (_, days) in &mut by_repo {
            days.range(month..).for_each(|(_, totals)| this_month += totals.used(|_| true));
            *days = days.split_off(&first);
        }
        Ok(Figures { by_repo, this_month })
    }
}

impl Figures<'_> {
    pub(super) fn all(&self) -> Totals {
        sum(self.by_repo.iter().flat_map(|(_, days)| days.values()))
    }
}

pub(super) fn sum<'t>(parts: impl Iterator<Item = &'t Totals>) -> Totals {
    let mut sum = Totals::default();
    parts.for_each(|part| sum += part);
    sum
}
