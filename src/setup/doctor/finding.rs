//! One thing that is wrong, and what to do about it.

use std::fmt;

use serde::Serialize;

use super::shell::Command;
use crate::model::Text;

/// How many names a sentence spells out. The finding's `objects` has them all.
const NAMES_SHOWN: usize = 5;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// Scripts match on it, so it never changes.
    pub id: &'static str,
    pub severity: Severity,
    pub cause: Text,
    /// The cluster's own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Text>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<Text>,
    /// Alternatives, the best first.
    pub fixes: Vec<Fix>,
    #[serde(skip)]
    pub echo_of: &'static [&'static str],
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
    pub advice: Text,
    pub command: Text,
}

impl Finding {
    pub fn new(severity: Severity, id: &'static str, cause: impl fmt::Display) -> Self {
        Self {
            id,
            severity,
            cause: Text::new(cause),
            evidence: None,
            objects: Vec::new(),
            fixes: Vec::new(),
            echo_of: &[],
        }
    }

    pub fn fault(id: &'static str, cause: impl fmt::Display) -> Self {
        Self::new(Severity::Fault, id, cause)
    }

    pub fn warning(id: &'static str, cause: impl fmt::Display) -> Self {
        Self::new(Severity::Warning, id, cause)
    }

    pub fn evidence(mut self, words: Option<impl fmt::Display>) -> Self {
        self.evidence = words.map(Text::new);
        self
    }

    pub fn objects(mut self, names: impl IntoIterator<Item: fmt::Display>) -> Self {
        self.objects.extend(names.into_iter().map(Text::new));
        self
    }

    pub fn fix(mut self, advice: impl fmt::Display, command: Command) -> Self {
        self.fixes.push(Fix {
            advice: Text::new(advice),
            command: Text::new(String::from(command)),
        });
        self
    }

    /// Leaves this finding out when one of these earlier checks has found a fault.
    pub fn echo_of(mut self, checks: &'static [&'static str]) -> Self {
        self.echo_of = checks;
        self
    }

    /// Such as `a, b, c, d, e and 995 more`.
    pub fn some_objects(&self) -> String {
        let names = self.objects.iter().map(Text::as_str);
        let shown: Vec<_> = names.take(NAMES_SHOWN).collect();
        match self.objects.len() - shown.len() {
            0 => shown.join(", "),
            more => format!("{} and {more} more", shown.join(", ")),
        }
    }
}

/// Such as `1 node` or `3 nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_of_names_is_cut_short() {
        let finding = Finding::fault("id", "cause").objects(1..=7);
        assert_eq!(finding.some_objects(), "1, 2, 3, 4, 5 and 2 more");
    }
}
