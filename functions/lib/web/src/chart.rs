//! Draws charts as SVG, with Plotters.
//!
//! The colours here are placeholders. The style sheet replaces each with a real colour for the light or dark theme.

use std::error::Error;

use askama::filters::Safe;
use jiff::civil::Date;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::display::to_f64;
use crate::markup::Markup;

/// The width of a chart. It is narrow, so that its text can still be read when it is scaled to a phone.
const WIDTH: u32 = 440;
const COLUMNS_HEIGHT: u32 = 190;
const ROW_HEIGHT: u32 = 36;
const MAX_LABEL_CHARS: usize = 44;

const TEXT: RGBColor = RGBColor(0, 0, 1);
const GRID: RGBColor = RGBColor(0, 0, 2);

/// The colour of a series in a dashboard chart, named for its meaning. Each variant's number picks a placeholder
/// colour, which the style sheet replaces.
#[derive(Clone, Copy)]
pub(crate) enum Colour {
    Accent = 3,
    Good,
    Warning,
    Bad,
    Muted,
}

impl Colour {
    fn fill(self) -> ShapeStyle {
        RGBColor(0, 0, self as u8).filled()
    }
}

/// A function that formats an amount with its unit, for the labels of a dashboard chart.
pub(crate) type Unit = fn(f64) -> String;

type DrawResult = Result<(), Box<dyn Error>>;

fn draw(height: u32, paint: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> DrawResult) -> Markup {
    let mut svg = String::new();
    paint(&SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area())
        .expect("nothing fails in drawing to a string");
    Safe(svg)
}

fn font() -> TextStyle<'static> {
    ("sans-serif", 14).into_font().color(&TEXT)
}

/// Draws a chart with a column for each day, in which the `series` (a colour and a value for each day) are stacked. The
/// vertical axis reaches at least `min_top`.
pub(crate) fn columns(
    days: &[Date],
    series: &[(Colour, Vec<f64>)],
    min_top: f64,
    unit: Unit,
) -> Markup {
    let height =
        |day: usize, layers: usize| series[..layers].iter().map(|(_, it)| it[day]).sum::<f64>();
    let top = (0..days.len()).map(|day| height(day, series.len())).fold(min_top, f64::max);
    let date = |x: &f64| {
        let day = days.iter().enumerate().find(|(at, _)| (to_f64(*at) - x).abs() < 0.01);
        day.map(|(_, day)| day.strftime("%-d %b").to_string()).unwrap_or_default()
    };
    draw(COLUMNS_HEIGHT, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin_top(8)
            .margin_right(16)
            .x_label_area_size(22)
            .y_label_area_size(50)
            .build_cartesian_2d(-0.5..to_f64(days.len()) - 0.5, 0.0..top * 1.05)?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(TRANSPARENT)
            .label_style(font())
            .x_labels(6)
            .y_labels(5)
            .x_label_formatter(&date)
            .y_label_formatter(&|amount| unit(*amount))
            .draw()?;
        for (layer, (colour, amounts)) in series.iter().enumerate() {
            let column = |day: usize| {
                let corners = [
                    (to_f64(day) - 0.35, height(day, layer)),
                    (to_f64(day) + 0.35, height(day, layer + 1)),
                ];
                Rectangle::new(corners, colour.fill())
            };
            chart.draw_series((0..days.len()).filter(|day| amounts[*day] > 0.0).map(column))?;
        }
        Ok(())
    })
}

/// Draws a horizontal bar for each row, below the row's name and amount.
pub(crate) fn bars(rows: &[(&str, f64)], unit: Unit) -> Markup {
    let top = rows.iter().map(|(_, amount)| *amount).fold(f64::MIN_POSITIVE, f64::max);
    draw(ROW_HEIGHT * u32::try_from(rows.len().max(1)).unwrap_or(1), |area| {
        let mut chart =
            ChartBuilder::on(area).build_cartesian_2d(0.0..top, to_f64(rows.len())..0.0)?;
        for (at, (name, amount)) in rows.iter().enumerate() {
            let mut label: String = name.chars().take(MAX_LABEL_CHARS).collect();
            label.extend((label.len() < name.len()).then_some('…'));
            let text = |text, x, side| {
                Text::new(text, (x, to_f64(at) + 0.28), font().pos(Pos::new(side, VPos::Center)))
            };
            chart.draw_series([
                text(label, 0.0, HPos::Left),
                text(unit(*amount), top, HPos::Right),
            ])?;
            let bar = |end, style| {
                Rectangle::new([(0.0, to_f64(at) + 0.58), (end, to_f64(at) + 0.78)], style)
            };
            chart.draw_series([bar(top, GRID.filled()), bar(*amount, Colour::Accent.fill())])?;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_escaped() {
        let svg = bars(&[("</text><script>a & b", 0.0)], crate::display::compact).0;
        assert!(
            svg.contains("&lt;/text&gt;&lt;script&gt;a &amp; b") && !svg.contains("<script"),
            "{svg}"
        );
    }
}
