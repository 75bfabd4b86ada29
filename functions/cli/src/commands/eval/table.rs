//! Formats an evaluation as a table for the terminal.

use comfy_table::Table;
use comfy_table::presets::NOTHING;

use super::interval::Figure;
use super::matching::MARGIN;
use super::scores::{Evaluation, LabelSource, Measure, Scores};
use crate::output::terminal::sanitize_line;
use crate::output::{counted, dollars};

pub(super) fn show(evaluation: &Evaluation) -> String {
    let Evaluation { labels, judge, configurations, difference, .. } = evaluation;
    let across = |first: &str, cell: fn(&Scores) -> String| {
        [first.to_owned()]
            .into_iter()
            .chain(configurations.iter().map(move |it| sanitize_line(&cell(it))))
    };
    let mut table = Table::new();
    table.load_style(NOTHING);
    if difference.is_some() {
        table.add_row(across("", |it| it.name.clone()).chain(["difference".into()]));
    }
    table.add_row(across("Model", |it| it.model.clone()));
    for &measure in configurations[0].figures.keys() {
        let is_unknown = configurations.iter().all(|it| it.figures[&measure].is_none());
        if is_unknown
            && !matches!(measure, Measure::Recall | Measure::Precision | Measure::CostUsdPerChange)
        {
            continue;
        }
        let own = configurations.iter().map(|it| cell(measure, it.figures[&measure], false));
        let difference = difference.iter().map(|it| cell(measure, it[&measure], true));
        table.add_row([name(measure).to_owned()].into_iter().chain(own).chain(difference));
    }

    let cases = &configurations[0].cases;
    let defects = counted(cases.iter().map(|trial| trial.defects).sum(), "known defect");
    let matching = match judge.as_deref().map(sanitize_line) {
        Some(judge) => format!("Findings were matched and graded by a model as judge: {judge}."),
        None => {
            format!(
                "A finding matches a defect within {MARGIN} lines of it. Its text is not compared."
            )
        }
    };
    let mut lines = vec![
        table.trim_fmt(),
        String::new(),
        format!("{} with {defects}. In brackets, 95% intervals.", counted(cases.len(), "change")),
        matching,
        "A real defect that has no label counts against precision.".into(),
    ];
    if configurations.iter().flat_map(|it| &it.cases).any(|trial| trial.usage.estimated) {
        lines.push("Tokens and cost are estimated, since some calls reported no usage.".into());
    }
    lines.extend(match labels {
        LabelSource::ModelWritten => Some("The cases were written and labelled by a model.".into()),
        LabelSource::History => {
            Some("The labels come from git blame, and nobody has checked them.".into())
        }
        LabelSource::File => None,
    });
    for Scores { name, cases, .. } in configurations {
        let troubles = cases.iter().filter_map(|trial| Some((&trial.id, trial.trouble.as_ref()?)));
        lines.extend(
            troubles.map(|(id, why)| sanitize_line(&format!("Incomplete: {id}, {name}: {why}"))),
        );
    }
    lines.join("\n") + "\n"
}

fn name(measure: Measure) -> &'static str {
    match measure {
        Measure::Recall => "Recall",
        Measure::RecallHigh => "  of high severity",
        Measure::RecallMedium => "  of medium severity",
        Measure::RecallLow => "  of low severity",
        Measure::RecallInline => "  by inline findings alone",
        Measure::Precision => "Precision",
        Measure::InlineRight => "Inline findings judged right",
        Measure::MinorRight => "Minor findings judged right",
        Measure::FindingsPerChange => "Findings per change",
        Measure::InlinePerChange => "  inline",
        Measure::MinorPerChange => "  minor",
        Measure::FalseAlarmsPerChange => "Known false alarms per change",
        Measure::CallsPerChange => "Calls per change",
        Measure::TokensPerChange => "Tokens per change",
        Measure::InputTokensPerChange => "  input",
        Measure::RepeatedInput => "Input that a cache could serve",
        Measure::CachedInput => "Input that the provider's cache served",
        Measure::CostUsdPerChange => "Cost per change",
        Measure::SecondsPerChange => "Seconds per change",
    }
}

fn cell(measure: Measure, figure: Option<Figure>, is_signed: bool) -> String {
    let Some(Figure { value, interval }) = figure else { return "unknown".into() };
    let show = |value: f64| {
        let sign = if value < 0.0 {
            "-"
        } else if is_signed {
            "+"
        } else {
            ""
        };
        let size = value.abs();
        match measure {
            _ if measure.is_share() => format!("{sign}{:.0}%", size * 100.0),
            Measure::TokensPerChange | Measure::InputTokensPerChange => format!("{sign}{size:.0}"),
            Measure::CostUsdPerChange => format!("{sign}{}", dollars(size)),
            _ => format!("{sign}{size:.2}"),
        }
    };
    let interval = interval.map(|(low, high)| format!(" ({} to {})", show(low), show(high)));
    show(value) + &interval.unwrap_or_default()
}
