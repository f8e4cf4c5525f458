//! Draws the comparisons as an SVG image, with a panel for each.

use std::fmt::{self, Display, Formatter};

use super::{HpaComparison, RunStatistics, mean, scenario::POD_TARGET};

const WIDTH: u32 = 800;
const LEFT: u32 = 50;
const LEGEND_HEIGHT: u32 = 40;
const PANEL_HEIGHT: u32 = 170;
/// Within a panel. A second is one unit wide.
const BASELINE: u32 = 135;
const SECONDS_SHOWN: usize = 720;
const POD_HEIGHT: u32 = 4;

const LOAD: &str = "#b4bac2";
const HPA: &str = "#d55e00";
const AUTOSCALER: &str = "#0072b2";

pub fn render_svg(comparisons: &[HpaComparison]) -> impl Display {
    fmt::from_fn(move |f| {
        let height = comparisons
            .iter()
            .fold(LEGEND_HEIGHT, |sum, _| sum + PANEL_HEIGHT);
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">"#
        )?;
        writeln!(
            f,
            "<title>Replicas of an Autoscaler and of an HPA under five loads</title>"
        )?;
        writeln!(
            f,
            r#"<rect width="{WIDTH}" height="{height}" fill="white"/>"#
        )?;
        for (x, colour, label) in [
            (LEFT, LOAD, "Load, in pods at their target"),
            (300, AUTOSCALER, "Autoscaler's replicas"),
            (500, HPA, "HPA's replicas, mean of 15 phases"),
        ] {
            writeln!(
                f,
                r#"<rect x="{x}" y="18" width="20" height="4" fill="{colour}"/>"#
            )?;
            write_text(f, x + 26, 24, "start", label)?;
        }
        for (place, comparison) in (0..).zip(comparisons) {
            let top = LEGEND_HEIGHT + place * PANEL_HEIGHT;
            writeln!(f, r#"<g transform="translate(0 {top})">"#)?;
            write_panel(f, comparison)?;
            writeln!(f, "</g>")?;
        }
        writeln!(f, "</svg>")
    })
}

fn write_panel(f: &mut Formatter<'_>, comparison: &HpaComparison) -> fmt::Result {
    let HpaComparison {
        scenario,
        autoscaler,
        hpa,
    } = comparison;
    writeln!(
        f,
        r#"<text x="{LEFT}" y="20" font-weight="bold">{}</text>"#,
        scenario.name
    )?;
    for pods in [0, 8, 16, 24] {
        let y = BASELINE - pods * POD_HEIGHT;
        writeln!(
            f,
            r##"<path d="M{LEFT} {y}h{SECONDS_SHOWN}" stroke="#e6e8eb"/>"##
        )?;
        write_text(f, LEFT - 8, y + 4, "end", pods)?;
    }
    for minute in (0..=12).step_by(2) {
        write_text(
            f,
            LEFT + minute * 60,
            BASELINE + 16,
            "middle",
            format_args!("{minute} min"),
        )?;
    }
    let load = scenario
        .load
        .iter()
        .map(|it| f64::from(*it) / f64::from(POD_TARGET));
    write_step_line(f, LOAD, 1, load)?;
    write_step_line(f, HPA, 2, mean_replicas(hpa))?;
    write_step_line(f, AUTOSCALER, 2, mean_replicas(autoscaler))
}

fn mean_replicas(runs: &RunStatistics) -> impl Iterator<Item = f64> {
    (0..runs.states[0].len()).map(|second| mean(runs.states.iter().map(|run| run[second].replicas)))
}

/// The line has a corner only where the value changes.
fn write_step_line(
    f: &mut Formatter<'_>,
    colour: &str,
    width: u32,
    pods: impl Iterator<Item = f64>,
) -> fmt::Result {
    write!(
        f,
        r#"<path fill="none" stroke="{colour}" stroke-width="{width}" d=""#
    )?;
    let (mut last, mut end) = (None, LEFT);
    for (x, pods) in (LEFT..).zip(pods.take(SECONDS_SHOWN)) {
        let y = format!("{:.1}", f64::from(BASELINE) - pods * f64::from(POD_HEIGHT));
        match &last {
            None => write!(f, "M{x} {y}")?,
            Some(last) if *last != y => write!(f, "H{x}V{y}")?,
            Some(_) => {}
        }
        (last, end) = (Some(y), x + 1);
    }
    writeln!(f, r#"H{end}"/>"#)
}

fn write_text(
    f: &mut Formatter<'_>,
    x: u32,
    y: u32,
    anchor: &str,
    text: impl Display,
) -> fmt::Result {
    writeln!(
        f,
        r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>"#
    )
}
