//! Which repositories and days a page is about.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use nitless_bot::history::{Totals, Usage};
use nitless_forge::InstalledRepo;
use serde::Deserialize;

use crate::error::{PageError, Result};
use crate::viewer::Viewer;

const DEFAULT_DAYS: u16 = 30;
const MAX_DAYS: u16 = 366;

/// The URL query that chooses the repository and the number of days that a dashboard page shows.
#[derive(Deserialize)]
pub(crate) struct Filter {
    #[serde(default)]
    repository: String,
    #[serde(default)]
    days: String,
}

impl Filter {
    /// Whether the address chooses a period.
    pub(super) fn has_period(&self) -> bool {
        !self.days.is_empty()
    }
}

/// The repositories and the days whose data a dashboard page shows.
pub(super) struct Scope<'a> {
    viewer: &'a Viewer,
    /// Every repository that the signed-in person can choose in the dashboard page's filter.
    pub(super) choices: Vec<&'a InstalledRepo>,
    /// The repositories whose data the dashboard page shows.
    pub(super) repos: Vec<&'a InstalledRepo>,
    /// The name of the repository that is chosen in the page's filter, or empty for all repositories.
    pub(super) chosen: String,
    /// Each day of the period that the dashboard page shows. The last is today, in UTC.
    pub(super) days: Vec<Date>,
}

/// Each repository's daily totals of reviews and model usage in a period, and the usage of the current month.
pub(super) struct PeriodTotals<'a> {
    pub(super) by_repo: Vec<(&'a InstalledRepo, BTreeMap<Date, Totals>)>,
    pub(super) this_month: Usage,
}

impl<'a> Scope<'a> {
    pub(super) async fn new(viewer: &'a Viewer, filter: Filter) -> Result<Self> {
        let count = if filter.has_period() { filter.days.parse().ok() } else { Some(DEFAULT_DAYS) };
        let count = count.filter(|count| (1..=MAX_DAYS).contains(count));
        let count = count.ok_or_else(|| {
            PageError::Invalid(format!("The number of days must be from 1 to {MAX_DAYS}."))
        })?;
        let today = TimeZone::UTC.to_datetime(viewer.site.platform.clock.now()).date();
        let days = (0..count).rev().map(|back| today - i32::from(back).days()).collect();

        let choices = viewer.repos().await?;
        let chosen = filter.repository;
        let mut repos = choices.clone();
        repos.retain(|repo| chosen.is_empty() || repo.name.as_str().eq_ignore_ascii_case(&chosen));
        if repos.is_empty() && !chosen.is_empty() {
            return Err(PageError::NotFound);
        }
        Ok(Self { viewer, choices, repos, chosen, days })
    }

    pub(super) fn today(&self) -> Date {
        self.days[self.days.len() - 1]
    }

    /// The time at which the period's first day begins.
    pub(super) fn start(&self) -> Option<Timestamp> {
        TimeZone::UTC.to_timestamp(self.days[0].into()).ok()
    }

    /// The URL query that chooses the same repository and period on another page.
    pub(super) fn query(&self) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.append_pair("days", &self.days.len().to_string());
        query.append_pair("repository", &self.chosen).finish()
    }

    /// The lengths of period, in days, that the page's filter offers.
    pub(super) fn periods(&self) -> Vec<usize> {
        let mut periods = vec![7, 30, 90];
        if !periods.contains(&self.days.len()) {
            periods.push(self.days.len());
            periods.sort_unstable();
        }
        periods
    }

    pub(super) async fn period_totals(&self) -> Result<PeriodTotals<'a>> {
        let first = self.days[0];
        let month = self.today().first_of_month();
        let mut by_repo = self.viewer.history().totals(&self.repos, first.min(month)).await?;
        let mut this_month = Usage::default();
        for (_, days) in &mut by_repo {
            days.range(month..).for_each(|(_, totals)| this_month += totals.used(|_| true));
            *days = days.split_off(&first);
        }
        Ok(PeriodTotals { by_repo, this_month })
    }
}

impl PeriodTotals<'_> {
    pub(super) fn all(&self) -> Totals {
        sum(self.by_repo.iter().flat_map(|(_, days)| days.values()))
    }
}

pub(super) fn sum<'t>(parts: impl Iterator<Item = &'t Totals>) -> Totals {
    let mut sum = Totals::default();
    parts.for_each(|part| sum += part);
    sum
}
