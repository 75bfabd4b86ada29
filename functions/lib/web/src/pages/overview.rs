//! The first page: what a period's reviews did and cost.

use askama::Template;
use axum::extract::Query;
use axum::response::Response;
use nitless_bot::history::{FindingCounts, Kind, Totals, Usage};

use super::scope::{Filter, Scope, sum};
use crate::chart::{self, Colour, Unit};
use crate::display::{self, to_f64};
use crate::error::Result;
use crate::layout::{self, Layout};
use crate::markup::Markup;
use crate::viewer::Viewer;

/// The kinds of review that the daily totals count, each with its colour in the chart.
const OUTCOMES: [(Kind, Colour); 8] = [
    (Kind::Reviewed, Colour::Good),
    (Kind::Partial, Colour::Warning),
    (Kind::Failed, Colour::Bad),
    (Kind::Draft, Colour::Accent),
    (Kind::Declined, Colour::Muted),
    (Kind::Discarded, Colour::Muted),
    (Kind::Superseded, Colour::Muted),
    (Kind::Closed, Colour::Muted),
];
/// The most bars in a bar chart of the overview page. The table below the chart has every row.
const MAX_BARS: usize = 6;

#[derive(Template)]
#[template(path = "overview.html")]
struct Page<'a> {
    layout: Layout,
    scope: &'a Scope<'a>,
    all: Totals,
    used: Usage,
    counts: FindingCounts,
    this_month: Usage,
    budget: Option<f64>,
    is_nearly_spent: bool,
    days: Vec<Totals>,
    repositories: Vec<(String, Usage)>,
    models: Vec<(String, Usage)>,
}

pub(crate) async fn show(viewer: Viewer, Query(filter): Query<Filter>) -> Result<Response> {
    let scope = Scope::new(&viewer, filter).await?;
    let period_totals = scope.period_totals().await?;
    let all = period_totals.all();
    let by_repo = &period_totals.by_repo;
    let used = all.used(|_| true);
    let of_day = |day| sum(by_repo.iter().filter_map(|(_, days)| days.get(day)));
    let repositories = by_repo
        .iter()
        .map(|(repo, days)| (repo.name.to_string(), sum(days.values()).used(|_| true)));
    let models = all.usage.keys().map(|model| (model.clone(), all.used(|it| it == model)));
    Ok(layout::render(&Page {
        layout: Layout::new(&viewer, "/", "Overview"),
        scope: &scope,
        used,
        counts: all.count_findings(|_, _| true),
        this_month: period_totals.this_month,
        budget: viewer.site.budget,
        is_nearly_spent: match viewer.site.budget {
            Some(budget) => viewer.history().is_nearly_spent(budget).await?,
            None => false,
        },
        days: scope.days.iter().map(of_day).collect(),
        repositories: ranked(repositories, used),
        models: ranked(models, used),
        all,
    }))
}

/// Whether the total usage `all` cost any money. If so, the overview's charts show money, and otherwise tokens.
fn is_priced(all: Usage) -> bool {
    all.cost_usd > 0.0
}

fn amount(usage: Usage, all: Usage) -> f64 {
    if is_priced(all) { usage.cost_usd } else { to_f64(usage.tokens()) }
}

/// Drops the rows without model calls, and sorts the others by cost, the largest first. If the total usage `all` has no
/// cost, it sorts by tokens.
fn ranked(rows: impl Iterator<Item = (String, Usage)>, all: Usage) -> Vec<(String, Usage)> {
    let mut rows: Vec<_> = rows.filter(|(_, usage)| usage.calls > 0).collect();
    rows.sort_by(|(_, a), (_, b)| amount(*b, all).total_cmp(&amount(*a, all)));
    rows
}

fn count(totals: &Totals, kind: Kind) -> usize {
    totals.reviews.get(&kind).copied().unwrap_or_default()
}

impl Page<'_> {
    fn ended(totals: &Totals) -> usize {
        totals.reviews.values().sum()
    }

    fn usage(totals: &Totals) -> Usage {
        totals.used(|_| true)
    }

    fn skipped(&self) -> usize {
        self.all.skips.values().sum()
    }

    /// Each kind of review that the period has, with its count.
    fn outcomes(totals: &Totals) -> Vec<(Kind, usize)> {
        let counts = OUTCOMES.into_iter().map(|(kind, _)| (kind, count(totals, kind)));
        counts.filter(|(_, count)| *count > 0).collect()
    }

    fn measure(&self) -> &'static str {
        if is_priced(self.used) { "Spend" } else { "Tokens" }
    }

    fn unit(&self) -> Unit {
        if is_priced(self.used) { display::dollars } else { display::compact }
    }

    fn reviews_chart(&self) -> Markup {
        let series = OUTCOMES.map(|(kind, colour)| {
            (colour, self.days.iter().map(|day| to_f64(count(day, kind))).collect())
        });
        chart::columns(&self.scope.days, &series, 4.0, display::compact)
    }

    fn spend_chart(&self) -> Markup {
        let amounts = self.days.iter().map(|day| amount(day.used(|_| true), self.used));
        let min_top = if is_priced(self.used) { 0.004 } else { 4.0 };
        let series = [(Colour::Accent, amounts.collect())];
        chart::columns(&self.scope.days, &series, min_top, self.unit())
    }

    fn bars(&self, rows: &[(String, Usage)]) -> Markup {
        let rows = rows
            .iter()
            .take(MAX_BARS)
            .map(|(name, usage)| (name.as_str(), amount(*usage, self.used)));
        chart::bars(&rows.collect::<Vec<_>>(), self.unit())
    }
}
