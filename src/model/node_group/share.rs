//! A part of a node's capacity.

use std::{fmt, str::FromStr};

use crate::model::{Bytes, Milli, Quantity};

const WHOLE: u64 = 1_000_000;

/// In millionths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Share(u64);

impl Share {
    pub fn of(part: Milli, whole: Milli) -> Self {
        Self::of_units(part.0.unsigned_abs(), whole.0.unsigned_abs())
    }

    pub fn of_memory(part: Bytes, whole: Bytes) -> Self {
        Self::of_units(part.0, whole.0)
    }

    /// Of nothing, more than any threshold is taken.
    fn of_units(part: u64, whole: u64) -> Self {
        let share = (u128::from(part) * u128::from(WHOLE)).checked_div(whole.into());
        Self(share.and_then(|it| it.try_into().ok()).unwrap_or(u64::MAX))
    }
}

impl std::iter::Sum for Share {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        Self(parts.fold(0, |sum, part| sum.saturating_add(part.0)))
    }
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let (number, nanos_each) = text
            .strip_suffix('%')
            .map_or((text, 1000), |it| (it, 100_000));
        let number = number.parse::<Quantity>().ok();
        let share = number.and_then(|it| u64::try_from(it.nanos() / nanos_each).ok());
        (share.filter(|it| *it <= WHOLE).map(Self)).ok_or("expected a number from 0 to 1")
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} %", self.0 / (WHOLE / 100))
    }
}
