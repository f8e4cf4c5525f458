//! Amounts of CPU and memory. Their parser shares nothing with the product's, which it checks.

use std::{fmt, iter::Sum, ops::Div, str::FromStr};

use anyhow::{Context, Error, Result, bail, ensure};
use serde_json::Value;

/// A rate of CPU use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cpu {
    pub nanocores: u64,
}

/// An amount of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Memory {
    pub bytes: u64,
}

/// What a container, a pod or a node uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub cpu: Cpu,
    pub memory: Memory,
    pub swap: Memory,
}

impl Cpu {
    /// Of a process that used `cpu_time` in `period`.
    pub fn mean(cpu_time: std::time::Duration, period: std::time::Duration) -> Self {
        let nanocores = cpu_time.as_nanos() * 1000 / period.as_millis().max(1);
        Self {
            nanocores: nanocores.try_into().unwrap_or(u64::MAX),
        }
    }

    pub const fn millicores(millicores: u64) -> Self {
        Self {
            nanocores: millicores * 1_000_000,
        }
    }

    /// Whether this is within `percent` of `expected`.
    pub fn is_near(self, expected: Self, percent: u64) -> bool {
        is_near(self.nanocores, expected.nanocores, percent)
    }
}

impl Memory {
    pub const fn mebibytes(mebibytes: u64) -> Self {
        Self {
            bytes: mebibytes << 20,
        }
    }

    /// Whether this is within `percent` of `expected`.
    pub fn is_near(self, expected: Self, percent: u64) -> bool {
        is_near(self.bytes, expected.bytes, percent)
    }
}

impl Usage {
    /// A usage without swap, in the units of `kubectl top`.
    pub const fn new(millicores: u64, mebibytes: u64) -> Self {
        Self {
            cpu: Cpu::millicores(millicores),
            memory: Memory::mebibytes(mebibytes),
            swap: Memory { bytes: 0 },
        }
    }

    #[must_use]
    pub const fn with_swap(self, swap: Memory) -> Self {
        Self { swap, ..self }
    }

    /// Reads the `usage` object of a `NodeMetrics` or of a container in a `PodMetrics`.
    pub fn from_json(usage: &Value) -> Result<Self> {
        let required = |key| {
            usage[key]
                .as_str()
                .with_context(|| format!("no {key} in {usage}"))
        };
        Ok(Self {
            cpu: required("cpu")?.parse()?,
            memory: required("memory")?.parse()?,
            swap: usage["swap"].as_str().unwrap_or("0").parse()?,
        })
    }

    /// Fails unless CPU, memory and swap are each within `percent` of `expected`.
    pub fn ensure_near(self, expected: Self, percent: u64) -> Result<()> {
        ensure!(
            self.cpu.is_near(expected.cpu, percent)
                && self.memory.is_near(expected.memory, percent)
                && self.swap.is_near(expected.swap, percent),
            "{self} is not within {percent} % of {expected}"
        );
        Ok(())
    }
}

fn is_near(actual: u64, expected: u64, percent: u64) -> bool {
    u128::from(actual.abs_diff(expected)) * 100 <= u128::from(expected) * u128::from(percent)
}

/// Parses a quantity in canonical form (a whole number and a suffix) into billionths of its unit.
fn billionths(quantity: &str) -> Result<u128> {
    const UNIT: u128 = 1_000_000_000;
    let digits = quantity.trim_end_matches(char::is_alphabetic);
    let scale = match &quantity[digits.len()..] {
        "n" => 1,
        "u" => 1_000,
        "m" => 1_000_000,
        "" => UNIT,
        "k" => UNIT * 1_000,
        "M" => UNIT * 1_000_000,
        "G" => UNIT * 1_000_000_000,
        "T" => UNIT * 1_000_000_000_000,
        "Ki" => UNIT << 10,
        "Mi" => UNIT << 20,
        "Gi" => UNIT << 30,
        "Ti" => UNIT << 40,
        _ => bail!("unknown suffix in the quantity {quantity:?}"),
    };
    let number = digits
        .parse::<u128>()
        .ok()
        .and_then(|number| number.checked_mul(scale));
    number.with_context(|| format!("{quantity:?} is not a canonical quantity"))
}

impl FromStr for Cpu {
    type Err = Error;

    fn from_str(quantity: &str) -> Result<Self> {
        Ok(Self {
            nanocores: billionths(quantity)?.try_into()?,
        })
    }
}

impl FromStr for Memory {
    type Err = Error;

    fn from_str(quantity: &str) -> Result<Self> {
        Ok(Self {
            bytes: (billionths(quantity)? / 1_000_000_000).try_into()?,
        })
    }
}

impl Div<usize> for Cpu {
    type Output = Self;

    fn div(self, shares: usize) -> Self {
        Self {
            nanocores: self.nanocores / shares as u64,
        }
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |mut total, part| {
            total.cpu.nanocores += part.cpu.nanocores;
            total.memory.bytes += part.memory.bytes;
            total.swap.bytes += part.swap.bytes;
            total
        })
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tenths = self.nanocores / 100_000;
        write!(f, "{}.{}m", tenths / 10, tenths % 10)
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tenths = (u128::from(self.bytes) * 10) >> 20;
        write!(f, "{}.{} MiB", tenths / 10, tenths % 10)
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "(cpu {}, memory {}, swap {})",
            self.cpu, self.memory, self.swap
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_served_usage_is_compared_within_a_tolerance() -> Result<()> {
        let served = Usage::from_json(&json!({"cpu": "198000000n", "memory": "65536Ki"}))?;
        served.ensure_near(Usage::new(200, 64), 1)?;
        assert!(served.ensure_near(Usage::new(201, 64), 1).is_err());
        assert!(served.ensure_near(Usage::new(200, 65), 1).is_err());
        Ok(())
    }

    #[test]
    fn only_canonical_quantities_parse() {
        for quantity in ["", "m", "-1", "1.5", "1Zi", "99999999999T"] {
            assert!(quantity.parse::<Cpu>().is_err(), "{quantity:?}");
        }
    }
}
