//! Field selectors: `metadata.name=a,spec.nodeName!=b`.

use std::str::FromStr;

const MAX_TERMS: usize = 128;

/// Terms that must all hold. With none, everything matches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldSelector(Vec<FieldRequirement>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct FieldRequirement {
    field: String,
    value: String,
    equal: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FieldSelectorError {
    #[error("expected =, == or != in {0:?}")]
    NoOperator(String),
    #[error("in {0:?}, a backslash must come before each \\, comma and = and nowhere else")]
    Escape(String),
    #[error("more than {MAX_TERMS} terms")]
    TooMany,
}

impl FieldSelector {
    pub fn matches<'a>(&self, value_of: impl Fn(&str) -> &'a str) -> bool {
        self.0
            .iter()
            .all(|term| (value_of(&term.field) == term.value) == term.equal)
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|term| term.field.as_str())
    }

    /// The one value that `field` can have in a matching object, if the selector fixes it.
    pub fn required_value(&self, field: &str) -> Option<&str> {
        let term = self
            .0
            .iter()
            .find(|term| term.equal && term.field == field)?;
        Some(&term.value)
    }
}

impl FromStr for FieldSelector {
    type Err = FieldSelectorError;

    fn from_str(text: &str) -> Result<Self, FieldSelectorError> {
        let mut escaped = false;
        let at_unescaped_comma = |c| {
            let splits = c == ',' && !escaped;
            escaped = c == '\\' && !escaped;
            splits
        };
        let terms = text
            .split(at_unescaped_comma)
            .map(str::trim)
            .filter(|term| !term.is_empty());
        let terms = terms
            .take(MAX_TERMS + 1)
            .map(parse_term)
            .collect::<Result<Vec<_>, _>>()?;
        if terms.len() > MAX_TERMS {
            return Err(FieldSelectorError::TooMany);
        }
        Ok(Self(terms))
    }
}

fn parse_term(term: &str) -> Result<FieldRequirement, FieldSelectorError> {
    let (left, right) = term
        .split_once('=')
        .ok_or_else(|| FieldSelectorError::NoOperator(term.to_owned()))?;
    let (field, value, equal) = match left.strip_suffix('!') {
        Some(field) => (field, right, false),
        None => (left, right.strip_prefix('=').unwrap_or(right), true),
    };
    let value =
        unescape(value.trim()).ok_or_else(|| FieldSelectorError::Escape(term.to_owned()))?;
    Ok(FieldRequirement {
        field: field.trim().to_owned(),
        value,
        equal,
    })
}

fn unescape(text: &str) -> Option<String> {
    let mut value = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        value.push(match c {
            '\\' => chars.next().filter(|c| "\\,=".contains(*c))?,
            '=' => return None,
            c => c,
        });
    }
    Some(value)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn terms_are_combined_with_and() {
        let value_of = |field: &str| if field == "a" { "1" } else { "" };
        for (text, expected) in [
            ("", true),
            ("a=1,", true),
            ("a == 1, b=", true),
            ("a!=1", false),
            ("a=1,b=2", false),
        ] {
            assert_eq!(
                text.parse::<FieldSelector>().unwrap().matches(value_of),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn malformed_terms_are_refused() {
        for text in ["a", "a=b=c", "a=\\x", "a=b\\", &"a=1,".repeat(129)] {
            assert!(text.parse::<FieldSelector>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_text_means_the_same_with_space_around_it(text in crate::testing::noise(r"a=|[a!,= \\]")) {
            prop_assert_eq!(text.parse::<FieldSelector>(), format!(" {text}\r\n").parse());
        }

        #[test]
        fn any_value_survives_escaping(value in r"[aé!,=\\]{0,8}") {
            let escaped = value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
            let selector: FieldSelector = format!("x!=1,f={escaped},y=2").parse().unwrap();
            prop_assert_eq!(selector.required_value("f"), Some(value.as_str()));
            prop_assert_eq!(selector.required_value("x"), None);
        }
    }
}
