//! `docs/reference/self-metrics.md`, from the declarations of the metrics.

use super::page::{MarkdownPage, code_list};
use crate::model::self_metrics::{MetricDescriptor, SECTIONS};

#[test]
fn the_page_is_current() {
    let mut page = MarkdownPage::new(
        "Plimsoll's own metrics",
        "This page lists the Prometheus metrics that the server and the agent export about themselves.",
        "`src/model/self_metrics.rs`",
    );
    page.text(
        "The server serves `/metrics` on its HTTPS port, in the OpenMetrics format. A client needs \
         the RBAC permission to `get` that path.",
    );
    for section in SECTIONS {
        page.heading(2, section.title);
        page.text(section.note);
        let rows = section.metrics.iter().map(row);
        page.table(["Metric", "Type", "Labels", "Description"], rows);
    }
    page.check_or_update("docs/reference/self-metrics.md");
}

/// The encoder writes a help text without escaping it.
#[test]
fn no_help_needs_escaping() {
    for declaration in SECTIONS.iter().flat_map(|it| it.metrics) {
        let help = declaration.metric.help;
        assert!(!help.contains(['"', '\\', '\n']), "{help}");
    }
}

fn row(declaration: &MetricDescriptor) -> [String; 4] {
    let suffix = if declaration.kind == "counter" {
        "_total"
    } else {
        ""
    };
    [
        format!("`{}{suffix}`", declaration.metric.name),
        declaration.kind.to_owned(),
        code_list(declaration.labels),
        declaration.metric.help_sentence(),
    ]
}
