//! Label selectors.

mod node;
mod object;
mod parse;
#[cfg(test)]
mod tests;

use std::fmt;

use super::Labels;

/// Requirements that must all hold. With none, everything matches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Requirement {
    key: String,
    test: Test,
}

/// Value lists are sorted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Test {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    Absent,
    GreaterThan(i64),
    LessThan(i64),
}

impl Selector {
    /// Sorts, so that selectors that differ only in their order are equal.
    fn new(mut requirements: Vec<Requirement>) -> Self {
        requirements.sort();
        Self(requirements)
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.matches_with(|key| labels.get(key))
    }

    pub fn matches_with<'a>(&self, value_of: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0
            .iter()
            .all(|rule| rule.test.passes(value_of(&rule.key)))
    }

    pub fn first_miss<'a>(
        &'a self,
        value_of: impl Fn(&str) -> Option<&'a str>,
    ) -> Option<Miss<'a>> {
        self.0.iter().find_map(|rule| {
            let found = value_of(&rule.key);
            (!rule.test.passes(found)).then_some(Miss { rule, found })
        })
    }
}

/// A requirement that a node fails.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Miss<'a> {
    rule: &'a Requirement,
    found: Option<&'a str>,
}

impl fmt::Display for Miss<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, found } = self;
        match found {
            Some(value) => write!(f, "asks for {rule}, and the node has {}={value}", rule.key),
            None => write!(f, "asks for {rule}, and the node has no {}", rule.key),
        }
    }
}

/// In the grammar that it is parsed from.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rules: Vec<_> = self.0.iter().map(Requirement::to_string).collect();
        f.write_str(&rules.join(","))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, test } = self;
        match test {
            Test::In(values) if values.len() == 1 => write!(f, "{key}={}", values[0]),
            Test::In(values) => write!(f, "{key} in ({})", values.join(",")),
            Test::NotIn(values) => write!(f, "{key} notin ({})", values.join(",")),
            Test::Exists => f.write_str(key),
            Test::Absent => write!(f, "!{key}"),
            Test::GreaterThan(bound) => write!(f, "{key}>{bound}"),
            Test::LessThan(bound) => write!(f, "{key}<{bound}"),
        }
    }
}

impl Test {
    fn passes(&self, value: Option<&str>) -> bool {
        let listed = |values: &[String]| {
            value.is_some_and(|value| values.binary_search_by_key(&value, String::as_str).is_ok())
        };
        let number = || value?.parse::<i64>().ok();
        match self {
            Self::In(values) => listed(values),
            Self::NotIn(values) => !listed(values),
            Self::Exists => value.is_some(),
            Self::Absent => value.is_none(),
            Self::GreaterThan(bound) => number().is_some_and(|number| number > *bound),
            Self::LessThan(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}
