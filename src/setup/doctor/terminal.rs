//! The report as a person reads it.

use std::fmt::{self, Display, Formatter};

use super::{
    finding::{Finding, Severity, count},
    report::{CheckReport, Report, Status, Verdict},
};

#[derive(Clone, Copy)]
pub enum Palette {
    Plain,
    Colour,
}

/// The values are ANSI's codes.
#[derive(Clone, Copy)]
enum Ink {
    Bold = 1,
    Faint = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl Palette {
    fn paint(self, ink: Ink, text: impl Display) -> String {
        match self {
            Self::Plain => text.to_string(),
            Self::Colour => format!("\x1b[{}m{text}\x1b[0m", ink as u8),
        }
    }
}

impl Report {
    pub fn display(&self, palette: Palette) -> impl Display {
        fmt::from_fn(move |f| {
            writeln!(f, "Plimsoll in namespace {}\n", self.namespace)?;
            for check in &self.checks {
                write_check(f, check, palette)?;
            }
            for finding in self.findings() {
                write_finding(f, finding, palette)?;
            }
            writeln!(f, "\n{}", palette.paint(Ink::Bold, self.summary()))
        })
    }

    fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.checks.iter().flat_map(|check| &check.findings)
    }

    fn summary(&self) -> String {
        let number = |severity| self.findings().filter(|it| it.severity == severity).count();
        let faults = match self.verdict {
            Verdict::Healthy => "No faults".to_owned(),
            Verdict::Incomplete => "No faults in the checks that could run".to_owned(),
            Verdict::Faulty => count(number(Severity::Fault), "fault"),
        };
        match number(Severity::Warning) {
            0 => format!("{faults}."),
            warnings => format!("{faults}; {}.", count(warnings, "warning")),
        }
    }
}

fn write_check(f: &mut Formatter<'_>, check: &CheckReport, palette: Palette) -> fmt::Result {
    let (ink, status) = match &check.status {
        Status::Ok => (Ink::Green, "ok".to_owned()),
        Status::Off { reason } => (Ink::Faint, format!("off: {reason}")),
        Status::DryRun => (Ink::Yellow, "dry-run".to_owned()),
        Status::Warning => (Ink::Yellow, "warning".to_owned()),
        Status::Fault => (Ink::Red, "FAULT".to_owned()),
        Status::Blocked { by } => (Ink::Faint, format!("blocked by {by}")),
        Status::NotChecked { reason } => (Ink::Yellow, format!("not checked: {reason}")),
    };
    writeln!(f, "  {:<14}{}", check.name, palette.paint(ink, status))
}

fn write_finding(f: &mut Formatter<'_>, finding: &Finding, palette: Palette) -> fmt::Result {
    let (ink, severity) = match finding.severity {
        Severity::Warning => (Ink::Yellow, "warning"),
        Severity::Fault => (Ink::Red, "fault"),
    };
    let label = palette.paint(ink, format_args!("{severity}[{}]", finding.id));
    writeln!(f, "\n{label}: {}", palette.paint(Ink::Bold, &finding.cause))?;
    if !finding.objects.is_empty() {
        writeln!(f, "  Affects: {}", finding.some_objects())?;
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
