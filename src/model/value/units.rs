//! Amounts of CPU, memory and anything else.

use std::{fmt, ops::Add, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::model::{Quantity, SuffixedNumber};

/// CPU in use, in billionths of a core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Nanocores(pub u64);

/// CPU time consumed so far, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CpuTime(pub u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub u64);

/// Thousandths of any unit, in which the HPA does all its arithmetic.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Milli(pub i64);

impl Milli {
    pub fn saturating_from(thousandths: i128) -> Self {
        Self(
            thousandths
                .try_into()
                .unwrap_or(if thousandths < 0 { i64::MIN } else { i64::MAX }),
        )
    }

    /// Rounds up, as Kubernetes does.
    pub fn from_quantity(quantity: Quantity) -> Self {
        Self::saturating_from(
            quantity
                .nanos()
                .saturating_add(999_999)
                .div_euclid(1_000_000),
        )
    }

    /// The same as an HPA would read from the custom metrics API.
    pub fn from_float(value: f64) -> Self {
        let extreme = Self(if value < 0.0 { i64::MIN } else { i64::MAX });
        Quantity::from_float(value).map_or(extreme, Self::from_quantity)
    }

    #[expect(clippy::cast_precision_loss, reason = "exact below nine trillion")]
    pub fn to_float(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    pub fn to_quantity(self) -> Quantity {
        Quantity::from_nanos(i128::from(self.0) * 1_000_000)
    }

    /// To three significant digits, or to a whole number if that has more.
    pub fn rounded(self) -> Self {
        let step = match self.0.unsigned_abs() {
            0..1000 => 1,
            1000..10_000 => 10,
            10_000..100_000 => 100,
            _ => 1000,
        };
        Self(self.0.saturating_add(self.0.signum() * step / 2) / step * step)
    }

    /// Prints `52.384` where Kubernetes prints `52384m`. Both are valid quantities.
    pub fn format_decimal(self) -> String {
        if self.0 % 1000 == 0 {
            return self.to_quantity().to_string();
        }
        let (sign, size) = (if self.0 < 0 { "-" } else { "" }, self.0.unsigned_abs());
        let text = format!("{sign}{}.{:03}", size / 1000, size % 1000);
        text.trim_end_matches('0').to_owned()
    }

    /// Rounded, in the largest binary unit that it fills: `52.4Mi`.
    pub fn format_bytes(self) -> String {
        let mut shown = (self, "");
        for suffix in ["Ki", "Mi", "Gi", "Ti"] {
            if shown.0.0 >= 1024 * 1000 {
                shown = (Self(shown.0.0 / 1024), suffix);
            }
        }
        match (shown.0.rounded(), shown.1) {
            (Self(whole), suffix) if whole % 1000 == 0 => format!("{}{suffix}", whole / 1000),
            (fraction, suffix) => format!("{}{suffix}", fraction.format_decimal()),
        }
    }
}

impl From<Nanocores> for Milli {
    fn from(cpu: Nanocores) -> Self {
        Self(cpu.0.div_ceil(1_000_000).cast_signed())
    }
}

impl From<Bytes> for Milli {
    fn from(memory: Bytes) -> Self {
        Self::from_quantity(Quantity::from_units(memory.0))
    }
}

impl Add for Milli {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Nanocores {
    pub fn from_quantity(cores: Quantity) -> Option<Self> {
        cores.nanos().try_into().ok().map(Self)
    }

    pub fn with_suffix(self) -> SuffixedNumber {
        SuffixedNumber::from_nanos(self.0)
    }
}

impl CpuTime {
    pub fn from_seconds(seconds: f64) -> Option<Self> {
        round_to_u64(seconds * 1e9).map(Self)
    }

    /// The mean use since `earlier`. `None` when the counter fell or no time passed.
    pub fn rate_since(self, earlier: Self, window: Duration) -> Option<Nanocores> {
        let used = u128::from(self.0.checked_sub(earlier.0)?);
        let rate = (used * 1_000_000_000).checked_div(window.as_nanos())?;
        rate.try_into().ok().map(Nanocores)
    }
}

impl Bytes {
    pub fn from_sample(bytes: f64) -> Option<Self> {
        Self(round_to_u64(bytes)?).if_plausible()
    }

    /// Anything above 4 EiB is an unsigned subtraction that wrapped in the container runtime.
    pub fn if_plausible(self) -> Option<Self> {
        (self.0 < 1 << 62).then_some(self)
    }

    pub fn with_suffix(self) -> SuffixedNumber {
        SuffixedNumber::from_bytes(self.0)
    }
}

/// `None` for NaN, negative values, and those that do not fit.
#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "range checked"
)]
fn round_to_u64(value: f64) -> Option<u64> {
    (0.0..1.8e19).contains(&value).then(|| value.round() as u64)
}

impl Add for Nanocores {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Add for Bytes {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl fmt::Display for Nanocores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_suffix().fmt(f)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_suffix().fmt(f)
    }
}

impl Serialize for Nanocores {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Nanocores {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_quantity(deserializer, 1).map(Self)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_quantity(deserializer, 1_000_000_000).map(Self)
    }
}

fn deserialize_quantity<'de, D: Deserializer<'de>>(
    deserializer: D,
    nanos_per_unit: i128,
) -> Result<u64, D::Error> {
    let quantity: Quantity = String::deserialize(deserializer)?
        .parse()
        .map_err(Error::custom)?;
    (quantity.nanos() / nanos_per_unit)
        .try_into()
        .map_err(Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_that_are_no_amount_are_refused() {
        for value in [-1.0, f64::NAN, f64::INFINITY, 1.844_674_407_370_955e19] {
            assert_eq!(Bytes::from_sample(value), None, "{value}");
            assert_eq!(CpuTime::from_seconds(value), None, "{value}");
        }
    }
}
