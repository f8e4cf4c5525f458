//! `docs/reference/cost.svg` shows the table of cost against size in `docs/reference/performance.md`.

use std::{
    env,
    fmt::{self, Formatter},
    fs,
    path::Path,
};

const MANUAL: &str = include_str!("../docs/reference/performance.md");
const SERVERS: [(&str, &str); 2] = [("metrics-server", "#d55e00"), ("Plimsoll", "#0072b2")];
/// Within a panel. Both axes are logarithmic, so that proportional growth is a straight line.
const LEFT: f64 = 50.0;
const BASELINE: f64 = 270.0;
const DECADE_WIDTH: f64 = 150.0;
const DECADE_HEIGHT: f64 = 65.0;

struct Size {
    nodes: f64,
    /// In the order of `SERVERS`. `None` where that server was not run.
    memory: [Option<f64>; 2],
    cpu: [Option<f64>; 2],
}

#[test]
fn the_plot_has_the_current_figures() {
    let sizes = sizes();
    assert!(sizes.len() > 1, "the manual has no table of sizes");
    let plot = fmt::from_fn(|f| svg(f, &sizes)).to_string();
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference/cost.svg");
    if env::var_os("UPDATE_PLOT").is_some() {
        fs::write(&file, &plot).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == plot,
        "docs/reference/cost.svg is out of date: run this test with UPDATE_PLOT=1"
    );
}

fn sizes() -> Vec<Size> {
    let number = |cell: &str| {
        cell.split_whitespace()
            .next()?
            .replace(',', "")
            .parse()
            .ok()
    };
    let table = (MANUAL.lines())
        .skip_while(|line| !line.starts_with("| Nodes | Pods |"))
        .take_while(|line| line.starts_with('|'));
    let size = |row: &str| {
        let cells: Vec<_> = row.split('|').skip(1).map(number).collect();
        Size {
            nodes: cells[0].unwrap(),
            memory: [cells[2], cells[4]],
            cpu: [cells[3], cells[5]],
        }
    };
    table.skip(2).map(size).collect()
}

fn svg(f: &mut Formatter<'_>, sizes: &[Size]) -> fmt::Result {
    writeln!(
        f,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="800" height="310" viewBox="0 0 800 310" font-family="sans-serif" font-size="12">
<title>Memory and CPU against the size of the cluster</title>
<rect width="800" height="310" fill="white"/>"#
    )?;
    for (x, (name, colour)) in [50, 200].into_iter().zip(SERVERS) {
        writeln!(
            f,
            r#"<path d="M{x} 20h20" stroke="{colour}" stroke-width="4"/><text x="{x}" dx="26" y="24">{name}</text>"#
        )?;
    }
    panel(f, "Peak memory, MiB", sizes, |it| it.memory)?;
    writeln!(f, r#"<g transform="translate(400 0)">"#)?;
    panel(f, "CPU at rest, millicores", sizes, |it| it.cpu)?;
    writeln!(f, "</g>\n</svg>")
}

fn panel(
    f: &mut Formatter<'_>,
    title: &str,
    sizes: &[Size],
    figures: fn(&Size) -> [Option<f64>; 2],
) -> fmt::Result {
    let x_of = |size: &Size| LEFT + 30.0 + (size.nodes / sizes[0].nodes).log10() * DECADE_WIDTH;
    let y_of = |value: f64| BASELINE - value.log10() * DECADE_HEIGHT;
    writeln!(
        f,
        r#"<text x="{LEFT}" y="54" font-weight="bold">{title}</text>"#
    )?;
    for value in [1.0, 10.0, 100.0, 1000.0] {
        let y = y_of(value);
        writeln!(
            f,
            r##"<path d="M{LEFT} {y:.0}h320" stroke="#e6e8eb"/><text x="{LEFT}" dx="-8" y="{y:.0}" dy="4" text-anchor="end">{value}</text>"##
        )?;
    }
    for size in sizes {
        let (x, nodes) = (x_of(size), size.nodes);
        writeln!(
            f,
            r#"<text x="{x:.0}" y="{BASELINE}" dy="20" text-anchor="middle">{nodes} nodes</text>"#
        )?;
    }
    for (server, (_, colour)) in SERVERS.into_iter().enumerate() {
        let mut corners = Vec::new();
        for size in sizes {
            let Some(value) = figures(size)[server] else {
                continue;
            };
            let (x, y) = (x_of(size), y_of(value));
            writeln!(
                f,
                r#"<g fill="{colour}"><circle cx="{x:.0}" cy="{y:.0}" r="3"/><text x="{x:.0}" y="{y:.0}" dx="-4" dy="-7" text-anchor="end">{value}</text></g>"#
            )?;
            corners.push(format!("{x:.0},{y:.0}"));
        }
        let points = corners.join(" ");
        writeln!(
            f,
            r#"<polyline fill="none" stroke="{colour}" stroke-width="2" points="{points}"/>"#
        )?;
    }
    Ok(())
}
