//! Usage and cost, for scripts and spreadsheets.

use axum::Json;
use axum::extract::Query;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use jiff::civil::Date;
use nitless_bot::history::Usage;
use serde::Serialize;
use serde_json::json;

use super::scope::{Filter, PeriodTotals, Scope};
use crate::error::{PageError, Result};
use crate::viewer::Viewer;

/// The most rows in an export of model usage. As JSON, they stay below the 6 MB that Lambda can answer with.
const MAX_ROWS: usize = 15_000;

const COLUMNS: [&str; 11] = [
    "date",
    "repository",
    "model",
    "stage",
    "calls",
    "input_tokens",
    "cached_input_tokens",
    "output_tokens",
    "cost_usd",
    "unpriced_calls",
    "estimated",
];

#[derive(Serialize)]
struct Row<'a> {
    date: Date,
    repository: &'a str,
    model: &'a str,
    stage: &'a str,
    #[serde(flatten)]
    usage: Usage,
}

fn rows<'a>(period_totals: &'a PeriodTotals<'_>) -> Result<Vec<Row<'a>>> {
    let mut rows = Vec::new();
    for (repo, days) in &period_totals.by_repo {
        for (&date, totals) in days {
            for (model, stages) in &totals.usage {
                for (stage, &usage) in stages {
                    rows.push(Row { date, repository: repo.name.as_str(), model, stage, usage });
                }
            }
        }
    }
    if rows.len() > MAX_ROWS {
        let why = format!(
            "The export would have more than {MAX_ROWS} rows. Choose fewer days, or one repository."
        );
        return Err(PageError::Invalid(why));
    }
    rows.sort_by_key(|row| row.date);
    Ok(rows)
}

pub(crate) async fn json(viewer: Viewer, Query(filter): Query<Filter>) -> Result<Response> {
    let scope = Scope::new(&viewer, filter).await?;
    let period_totals = scope.period_totals().await?;
    let all = period_totals.all();
    Ok(Json(json!({
        "version": 1,
        "from": scope.days[0],
        "to": scope.today(),
        "reviews": all.reviews,
        "skips": all.skips,
        "total": all.used(|_| true),
        "month": {
            "spent_usd": period_totals.this_month.cost_usd,
            "estimated": period_totals.this_month.estimated,
            "budget_usd": viewer.site.budget,
        },
        "usage": rows(&period_totals)?,
    }))
    .into_response())
}

pub(crate) async fn csv(viewer: Viewer, Query(filter): Query<Filter>) -> Result<Response> {
    let scope = Scope::new(&viewer, filter).await?;
    let period_totals = scope.period_totals().await?;
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(COLUMNS).expect("memory takes any row");
    for Row { date, repository, model, stage, usage } in rows(&period_totals)? {
        let row = (
            date,
            escape_cell(repository),
            escape_cell(model),
            escape_cell(stage),
            usage.calls,
            usage.input_tokens,
            usage.cached_input_tokens,
            usage.output_tokens,
            format!("{:.6}", usage.cost_usd),
            usage.unpriced_calls,
            usage.estimated,
        );
        table.serialize(row).expect("memory takes any row");
    }
    let name = format!("attachment; filename=\"nitless-usage-{}.csv\"", scope.today());
    let headers =
        [(CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()), (CONTENT_DISPOSITION, name)];
    Ok((headers, table.into_inner().expect("memory takes any row")).into_response())
}

/// Escapes text so that no spreadsheet reads it as a formula. Some split a line at semicolons or tabs, so a cell may
/// also begin after any of those.
fn escape_cell(text: &str) -> String {
    let escaped = text.split_inclusive([';', '\t', '\r', '\n']).map(|part| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if is_formula { format!("'{part}") } else { part.to_owned() }
    });
    escaped.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_becomes_a_formula() {
        for (text, expected) in [
            ("gpt-5.5", "gpt-5.5"),
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("-a/b", "'-a/b"),
            ("a;\"=1\t+2", "a;'\"=1\t'+2"),
        ] {
            assert_eq!(escape_cell(text), expected);
        }
    }
}
