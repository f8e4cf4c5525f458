//! Exact multipliers for amounts.

use std::str::FromStr;

use super::Amount;
use crate::model::Quantity;

const BILLION: u128 = 1_000_000_000;

/// A factor above 0 and up to 1,000, in billionths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ratio(u128);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a number above 0 and up to 1000, such as 0.33")]
pub struct RatioError;

impl Ratio {
    pub const ONE: Self = Self(BILLION);

    /// Rounds to the nearest millicore or byte.
    pub fn multiply(self, amount: Amount) -> Amount {
        Amount(amount.0.saturating_mul(self.0).saturating_add(BILLION / 2) / BILLION)
    }

    #[expect(clippy::cast_precision_loss, reason = "at most 1e12")]
    pub fn as_float(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl FromStr for Ratio {
    type Err = RatioError;

    fn from_str(text: &str) -> Result<Self, RatioError> {
        let text = text.trim();
        let has_no_suffix = text.ends_with(|c: char| c.is_ascii_digit() || c == '.');
        let quantity = text.parse::<Quantity>().ok().filter(|_| has_no_suffix);
        let billionths = quantity.and_then(|it| u128::try_from(it.nanos()).ok());
        (billionths.filter(|it| (1..=1000 * BILLION).contains(it)))
            .map(Self)
            .ok_or(RatioError)
    }
}
