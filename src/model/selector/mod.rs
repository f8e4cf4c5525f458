//! Label selectors.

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
}

/// In the grammar that it is parsed from.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |Requirement { key, test }: &Requirement| match test {
            Test::In(values) if values.len() == 1 => format!("{key}={}", values[0]),
            Test::In(values) => format!("{key} in ({})", values.join(",")),
            Test::NotIn(values) => format!("{key} notin ({})", values.join(",")),
            Test::Exists => key.clone(),
            Test::Absent => format!("!{key}"),
            Test::GreaterThan(bound) => format!("{key}>{bound}"),
            Test::LessThan(bound) => format!("{key}<{bound}"),
        };
        f.write_str(&self.0.iter().map(text).collect::<Vec<_>>().join(","))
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
