//! One thing that is wrong, and what to do about it.

use std::fmt;

use serde::Serialize;

use super::shell::ShellCommand;
use crate::model::SanitizedText;

/// Limits only the text output. JSON and YAML list every object.
const MAX_NAMES_SHOWN: usize = 5;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// Scripts match on it, so it never changes.
    pub id: &'static str,
    pub severity: Severity,
    pub cause: SanitizedText,
    /// A message quoted from the cluster, such as a condition's or an error's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<SanitizedText>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<SanitizedText>,
    /// Alternatives, the best first.
    pub fixes: Vec<Fix>,
    #[serde(skip)]
    pub caused_by: &'static [&'static str],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// It works, but may not stay that way.
    Warning,
    Fault,
}

#[derive(Clone, Debug, Serialize)]
pub struct Fix {
    pub advice: SanitizedText,
    pub command: SanitizedText,
}

impl Finding {
    pub fn new(severity: Severity, id: &'static str, cause: impl fmt::Display) -> Self {
        Self {
            id,
            severity,
            cause: SanitizedText::new(cause),
            evidence: None,
            objects: Vec::new(),
            fixes: Vec::new(),
            caused_by: &[],
        }
    }

    pub fn fault(id: &'static str, cause: impl fmt::Display) -> Self {
        Self::new(Severity::Fault, id, cause)
    }

    pub fn warning(id: &'static str, cause: impl fmt::Display) -> Self {
        Self::new(Severity::Warning, id, cause)
    }

    pub fn with_evidence(mut self, words: Option<impl fmt::Display>) -> Self {
        self.evidence = words.map(SanitizedText::new);
        self
    }

    pub fn with_objects(mut self, names: impl IntoIterator<Item: fmt::Display>) -> Self {
        self.objects
            .extend(names.into_iter().map(SanitizedText::new));
        self
    }

    pub fn with_fix(mut self, advice: impl fmt::Display, command: ShellCommand) -> Self {
        self.fixes.push(Fix {
            advice: SanitizedText::new(advice),
            command: SanitizedText::new(String::from(command)),
        });
        self
    }

    /// Leaves this finding out when one of these earlier checks has found a fault.
    pub fn inhibited_by(mut self, checks: &'static [&'static str]) -> Self {
        self.caused_by = checks;
        self
    }

    /// Such as `a, b, c, d, e and 995 more`.
    pub fn summarize_objects(&self) -> String {
        let names = self.objects.iter().map(SanitizedText::as_str);
        let shown: Vec<_> = names.take(MAX_NAMES_SHOWN).collect();
        match self.objects.len() - shown.len() {
            0 => shown.join(", "),
            more => format!("{} and {more} more", shown.join(", ")),
        }
    }
}

/// Such as `1 node` or `3 nodes`.
pub fn pluralize(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_of_names_is_cut_short() {
        let finding = Finding::fault("id", "cause").with_objects(1..=7);
        assert_eq!(finding.summarize_objects(), "1, 2, 3, 4, 5 and 2 more");
    }
}
