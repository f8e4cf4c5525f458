//! The grammar of `kubectl -l`.

use std::str::FromStr;

use super::{Operator, Requirement, Selector};
use crate::model::value::syntax::{is_label_key, is_label_name};

/// Bounds the work per object. Value lists need no bound: they are searched by bisection.
const MAX_REQUIREMENTS: usize = 128;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectorError {
    #[error("expected {expected}, found {}", found.as_ref().map_or("the end".into(), |text| format!("{text:?}")))]
    Unexpected {
        expected: &'static str,
        found: Option<String>,
    },
    #[error("{0:?} is not a valid label key")]
    Key(String),
    #[error("{0:?} is not a valid label value")]
    Value(String),
    #[error("{0:?} is not an integer, which > and < need")]
    NotAnInteger(String),
    #[error("more than {MAX_REQUIREMENTS} requirements")]
    TooMany,
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let mut parser = Parser { rest: text.trim() };
        let mut requirements = Vec::new();
        while !parser.rest.is_empty() {
            if !requirements.is_empty() {
                parser.expect(",")?;
            }
            if requirements.len() == MAX_REQUIREMENTS {
                return Err(SelectorError::TooMany);
            }
            requirements.push(parser.parse_requirement()?);
        }
        Ok(Self::new(requirements))
    }
}

/// `rest` never starts with white space.
struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn parse_requirement(&mut self) -> Result<Requirement, SelectorError> {
        let negated = self.consume_if("!");
        let key = self.parse_key()?;
        let test = if negated {
            Operator::DoesNotExist
        } else {
            self.parse_operator()?
        };
        Ok(Requirement {
            key,
            operator: test,
        })
    }

    fn parse_operator(&mut self) -> Result<Operator, SelectorError> {
        if self.rest.is_empty() || self.rest.starts_with(',') {
            Ok(Operator::Exists)
        } else if self.consume_if("==") || self.consume_if("=") {
            Ok(Operator::In(vec![self.parse_value()?]))
        } else if self.consume_if("!=") {
            Ok(Operator::NotIn(vec![self.parse_value()?]))
        } else if self.consume_if(">") {
            self.parse_integer().map(Operator::GreaterThan)
        } else if self.consume_if("<") {
            self.parse_integer().map(Operator::LessThan)
        } else {
            let at_operator = Parser { rest: self.rest };
            match self.next_word().to_ascii_lowercase().as_str() {
                "in" => self.parse_value_list().map(Operator::In),
                "notin" => self.parse_value_list().map(Operator::NotIn),
                _ => Err(at_operator.unexpected_token("=, ==, !=, >, <, in or notin")),
            }
        }
    }

    fn parse_key(&mut self) -> Result<String, SelectorError> {
        match self.next_word() {
            "" => Err(self.unexpected_token("a label key")),
            key if is_label_key(key) => Ok(key.to_owned()),
            key => Err(SelectorError::Key(key.to_owned())),
        }
    }

    fn parse_value(&mut self) -> Result<String, SelectorError> {
        match self.next_word() {
            value if value.is_empty() || is_label_name(value) => Ok(value.to_owned()),
            value => Err(SelectorError::Value(value.to_owned())),
        }
    }

    fn parse_integer(&mut self) -> Result<i64, SelectorError> {
        let value = self.parse_value()?;
        value
            .parse()
            .map_err(|_| SelectorError::NotAnInteger(value))
    }

    /// A gap in the list is the empty value, so `()` holds one value.
    fn parse_value_list(&mut self) -> Result<Vec<String>, SelectorError> {
        self.expect("(")?;
        let mut values = vec![self.parse_value()?];
        while self.consume_if(",") {
            values.push(self.parse_value()?);
        }
        self.expect(")")?;
        values.sort();
        Ok(values)
    }

    fn next_word(&mut self) -> &'a str {
        let end = self
            .rest
            .find(|c: char| c.is_whitespace() || "=!(),<>".contains(c));
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest.trim_start();
        word
    }

    fn consume_if(&mut self, symbol: &str) -> bool {
        let rest = self.rest.strip_prefix(symbol);
        self.rest = rest.map_or(self.rest, str::trim_start);
        rest.is_some()
    }

    fn expect(&mut self, symbol: &'static str) -> Result<(), SelectorError> {
        if self.consume_if(symbol) {
            Ok(())
        } else {
            Err(self.unexpected_token(symbol))
        }
    }

    fn unexpected_token(&self, expected: &'static str) -> SelectorError {
        let found = (!self.rest.is_empty()).then(|| self.rest.chars().take(20).collect());
        SelectorError::Unexpected { expected, found }
    }
}
