//! Usage and cost, for scripts and spreadsheets.

use axum::Json;
use axum::extract::Query;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use jiff::civil::Date;
use nitless_bot::history::Usage;
use serde::Serialize;
use serde_json::json;

use super::scope::{Figures, Filter, Scope};
use crate::problem::{Problem, Result};
use crate::viewer::Viewer;

/// As JSON, this many stay below the 6 MB that Lambda can answer with.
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

fn rows<'a>(figures: &'a Figures<'_>) -> Result<Vec<Row<'a>>> {
    let mut rows = Vec::new();
    for (repo, days) in &figures.by_repo {
        for (&date, totals) in days {
            for (model, stages) in &totals.usage {
                let repository = repo.name.as_str();
                rows.extend(stages.iter().map(|(stage, &usage)| Row {
                    date,
                    repository,
                    model,
                    stage,
                    usage,
                }));
            }
        }
    }
    if rows.len() > MAX_ROWS {
        let why = format!("That is over {MAX_ROWS} rows. Choose fewer days, or one repository.");
        return Err(Problem::Invalid(why));
    }
    rows.sort_by_key(|row| row.date);
    Ok(rows)
}

pub(crate) async fn json(viewer: Viewer, Query(filter): Query<Filter>) -> Result<Response> {
    let scope = Scope::new(&viewer, filter).await?;
    let figures = scope.figures().await?;
    let all = figures.all();
    Ok(Json(json!({
        "version": 1,
        "from": scope.days[0],
        "to": scope.today(),
        "reviews": all.reviews,
        "skips": all.skips,
        "total": all.used(|_| true),
        "month": {
            "spent_usd": figures.this_month.cost_usd,
            "estimated": figures.this_month.estimated,
            "budget_usd": viewer.site.budget,
        },
        "usage": rows(&figures)?,
    }))
    .into_response())
}

pub(crate) async fn csv(viewer: Viewer, Query(filter): Query<Filter>) -> Result<Response> {
    let scope = Scope::new(&viewer, filter).await?;
    let figures = scope.figures().await?;
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(COLUMNS).expect("memory takes any row");
    for Row { date, repository, model, stage, usage } in rows(&figures)? {
        let Usage {
            calls,
            input_tokens,
            cached_input_tokens,
            output_tokens,
            cost_usd,
            unpriced_calls,
            estimated,
        } = usage;
        let counts = (calls, input_tokens, cached_input_tokens, output_tokens);
        let row = (
            date,
            cell(repository),
            cell(model),
            cell(stage),
            counts,
            format!("{cost_usd:.6}"),
            unpriced_calls,
            estimated,
        );
        table.serialize(row).expect("memory takes any row");
    }
    let name = format!("attachment; filename=\"nitless-usage-{}.csv\"", scope.today());
    let headers =
        [(CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()), (CONTENT_DISPOSITION, name)];
    Ok((headers, table.into_inner().expect("memory takes any row")).into_response())
}

/// Text that no spreadsheet takes for a formula. Some split a line at semicolons or tabs, so a cell may
/// begin after any of those as well.
fn cell(text: &str) -> String {
    let guarded = text.split_inclusive([';', '\t', '\r', '\n']).map(|part| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        format!(
            "{}{part}",
            if start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
                "'"
            } else {
                ""
            }
        )
    });
    guarded.collect()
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
            assert_eq!(cell(text), expected);
        }
    }
}
