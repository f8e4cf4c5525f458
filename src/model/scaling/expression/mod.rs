//! The arithmetic, comparisons and conditionals of expr-lang, the language of KEDA's formulas.
//!
//! Tenants write formulas, so parsing must take time in proportion to their length. The `expr-lang`
//! crate's parser backtracks, and takes hours on some formulas of a hundred bytes.

mod parser;
mod token;
mod tree;

use std::sync::Arc;

use self::tree::{Node, Value};
use crate::model::Name;

const MAX_BYTES: usize = 2048;
/// Bounds the depth to which parsing and evaluation recurse.
const MAX_TOKENS: usize = 256;

#[derive(Clone, Debug)]
pub struct Expression {
    text: String,
    root: Arc<Node>,
    variables: Vec<Name>,
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, String> {
        let too_long = || {
            format!(
                "a formula may have at most {MAX_BYTES} bytes, and {MAX_TOKENS} numbers, names, \
                 operators and parentheses"
            )
        };
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if text.len() > MAX_BYTES {
            return Err(too_long());
        }
        let tokens = token::tokenize(&text)?;
        if tokens.len() > MAX_TOKENS {
            return Err(too_long());
        }
        let (root, variables) = parser::parse(&tokens)?;
        Ok(Self {
            root: Arc::new(root),
            text,
            variables,
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Each once, in the order in which they appear.
    pub fn variables(&self) -> &[Name] {
        &self.variables
    }

    /// `values` has one item for each variable. `None` stands for `nil`, there and in the result.
    pub fn evaluate(&self, values: &[Option<f64>]) -> Result<Option<f64>, &'static str> {
        match self.root.evaluate(values)? {
            Value::Nil => Ok(None),
            Value::Number(number) => Ok(Some(number)),
            Value::Bool(_) => Err("the formula's result is not a number"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::proptest;

    use super::*;
    use crate::testing::{noise, seeded};

    fn evaluate(text: &str) -> Result<Option<f64>, String> {
        let expression = Expression::parse(text)?;
        let value = |name: &Name| match &**name {
            "a" => Some(6.0),
            "b_2" => Some(4.0),
            "count" | "order" => Some(1.0),
            _ => None,
        };
        let values: Vec<_> = expression.variables().iter().map(value).collect();
        Ok(expression.evaluate(&values)?)
    }

    #[test]
    fn formulas_give_what_they_give_in_keda() {
        for (text, expected) in [
            ("(a + b_2)/2", 5.0),
            ("a / b_2 - -1", 2.5),
            ("a > 2 && b_2 != 4 ? 1 : a\r\n * .5", 3.0),
            ("a < 2 ? 1 : a < 4 ? 2 : 3", 3.0),
            ("(failed ?? b_2) + 1e1", 14.0),
            ("max(a, b_2, 7) + min(a, 1) + ceil(0.2) + 2 ** 3", 17.0),
            ("not (a == 6) or count >= 1 ? int(a) % 4 : 0", 2.0),
            ("a % b_2 + 7 / 2 + 5e-1", 6.0),
            ("-2 ** 2 + 2 ^ 3 ^ 2 - a - b_2", 498.0),
            ("order + failed ?? failed ?? a", 7.0),
            ("failed == nil || failed > 1 ? round(2.5) : floor(a)", 3.0),
            ("a > 9 && 1 / 0 > 1 ? 1 / 0 : abs(float(-1))", 1.0),
            ("9223372036854775807 * 2", 2.0_f64.powi(64)),
        ] {
            assert_eq!(evaluate(text), Ok(Some(expected)), "{text}");
        }
        assert_eq!(evaluate("failed ?? failed"), Ok(None));
    }

    #[test]
    fn what_has_no_number_is_an_error_and_never_zero() {
        for text in [
            "a / 0",
            "0 / 0",
            "a % 0",
            "min(1, a / 0)",
            "9 ** 9 ** 9",
            "1e999",
            "a > 1",
            "failed + 1",
            "a ? 1 : 2",
            "a +",
            "a a",
            "(a",
            "abs(a, a)",
            "max()",
            "failed ?? 0 + a",
            "1 < a < 9 ? 1 : 0",
            "",
        ] {
            assert!(evaluate(text).is_err(), "{text}");
        }
    }

    #[test]
    fn what_could_take_unbounded_work_is_refused() {
        for (text, named) in [
            ("1..999999999", "1..9"),
            ("repeat(a, 9)", "the function repeat"),
            ("[a]", "["),
            ("a.b", "a.b"),
            ("1 . . 9", "."),
            ("0or0", "0or0"),
            ("a in a", "in"),
        ] {
            assert!(
                evaluate(text)
                    .unwrap_err()
                    .contains(&format!("support {named}")),
                "{text}"
            );
        }
    }

    #[test]
    fn the_deepest_formulas_fit_the_stack_and_longer_ones_are_refused() {
        for (before, after, tokens) in [
            ("abs(", ")", 3),
            ("(", ")", 2),
            ("1^", "", 2),
            ("- ", "", 1),
            ("false ? 0 : ", "", 4),
        ] {
            let nested = |depth| format!("{}1{}", before.repeat(depth), after.repeat(depth));
            let deepest = (MAX_TOKENS - 1) / tokens;
            let value = evaluate(&nested(deepest)).map(|it| it.map(f64::abs));
            assert_eq!(value, Ok(Some(1.0)), "{before}");
            assert!(evaluate(&nested(deepest + 1)).unwrap_err().contains("256"));
        }
        assert!(evaluate(&"not ".repeat(500)).unwrap_err().contains("256"));
        assert!(evaluate(&format!("{}1", "if-".repeat(40))).is_err());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_formula_panics(text in noise(r"a|failed|0|1\.5|9223372036854775807|max\(|int\(|round\(|abs\(|not|or|if|nil|é|\?\?|[-+*/%^()<=!&|?:,.e ]")) {
            drop(evaluate(&text));
        }
    }
}
