//! Formats the report for a terminal.

use std::fmt::{self, Display, Formatter};

use super::{
    finding::{Finding, Severity, pluralize},
    report::{CheckReport, CheckStatus, DoctorReport, OverallHealth},
};

#[derive(Clone, Copy)]
pub enum ColourMode {
    Plain,
    Colour,
}

/// The values are ANSI's codes.
#[derive(Clone, Copy)]
enum AnsiStyle {
    Bold = 1,
    Faint = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl ColourMode {
    fn apply_style(self, style: AnsiStyle, text: impl Display) -> String {
        match self {
            Self::Plain => text.to_string(),
            Self::Colour => format!("\x1b[{}m{text}\x1b[0m", style as u8),
        }
    }
}

impl DoctorReport {
    pub fn display(&self, colours: ColourMode) -> impl Display {
        fmt::from_fn(move |f| {
            writeln!(f, "Plimsoll in namespace {}\n", self.namespace)?;
            for check in &self.checks {
                write_check(f, check, colours)?;
            }
            for finding in self.findings() {
                write_finding(f, finding, colours)?;
            }
            writeln!(
                f,
                "\n{}",
                colours.apply_style(AnsiStyle::Bold, self.summary())
            )
        })
    }

    fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.checks.iter().flat_map(|check| &check.findings)
    }

    fn summary(&self) -> String {
        let number = |severity| self.findings().filter(|it| it.severity == severity).count();
        let faults = match self.verdict {
            OverallHealth::Healthy => "No faults".to_owned(),
            OverallHealth::Incomplete => "No faults in the checks that could run".to_owned(),
            OverallHealth::Faulty => pluralize(number(Severity::Fault), "fault"),
        };
        match number(Severity::Warning) {
            0 => format!("{faults}."),
            warnings => format!("{faults}; {}.", pluralize(warnings, "warning")),
        }
    }
}

fn write_check(f: &mut Formatter<'_>, check: &CheckReport, colours: ColourMode) -> fmt::Result {
    let (style, status) = match &check.status {
        CheckStatus::Ok => (AnsiStyle::Green, "ok".to_owned()),
        CheckStatus::Off { reason } => (AnsiStyle::Faint, format!("off: {reason}")),
        CheckStatus::DryRun => (AnsiStyle::Yellow, "dry-run".to_owned()),
        CheckStatus::Warning => (AnsiStyle::Yellow, "warning".to_owned()),
        CheckStatus::Fault => (AnsiStyle::Red, "FAULT".to_owned()),
        CheckStatus::Blocked { by } => (AnsiStyle::Faint, format!("blocked by {by}")),
        CheckStatus::NotChecked { reason } => (AnsiStyle::Yellow, format!("not checked: {reason}")),
    };
    writeln!(
        f,
        "  {:<14}{}",
        check.name,
        colours.apply_style(style, status)
    )
}

fn write_finding(f: &mut Formatter<'_>, finding: &Finding, colours: ColourMode) -> fmt::Result {
    let (style, severity) = match finding.severity {
        Severity::Warning => (AnsiStyle::Yellow, "warning"),
        Severity::Fault => (AnsiStyle::Red, "fault"),
    };
    let label = colours.apply_style(style, format_args!("{severity}[{}]", finding.id));
    writeln!(
        f,
        "\n{label}: {}",
        colours.apply_style(AnsiStyle::Bold, &finding.cause)
    )?;
    if !finding.objects.is_empty() {
        writeln!(f, "  Affects: {}", finding.summarize_objects())?;
    }
    if let Some(evidence) = &finding.evidence {
        writeln!(f, "  Seen: {evidence}")?;
    }
    for (index, fix) in finding.fixes.iter().enumerate() {
        let lead = if index == 0 { "Fix" } else { "Or" };
        // Alone on its line and never wrapped, so that it can be copied whole.
        writeln!(f, "  {lead}: {}\n    {}", fix.advice, fix.command)?;
    }
    Ok(())
}
