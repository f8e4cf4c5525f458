//! CPU and memory as quotas count them: in whole millicores and bytes.

use std::{
    iter::Sum,
    ops::{Add, Index, IndexMut},
};

use serde::{Deserialize, Serialize};

use crate::model::{Quantity, Resources, scaling::Resource};

/// In the order in which a claim's faults are reported.
pub const RESOURCES: [Resource; 2] = [Resource::Memory, Resource::Cpu];

/// Millicores of CPU, or bytes of memory. Each input is at most [`Amount::MAX`], so no sum or
/// ratio of a cluster's amounts comes near the end of the range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Amount(pub u128);

/// One value for CPU and one for memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Both<T> {
    pub cpu: T,
    pub memory: T,
}

pub type Amounts = Both<Amount>;
pub type SomeAmounts = Both<Option<Amount>>;

impl Amount {
    /// Kubernetes' own arithmetic ends here.
    pub const MAX: Self = Self(i64::MAX as u128);

    /// Rounds up, as Kubernetes does. Below zero is zero; beyond [`Self::MAX`] is `None`.
    pub fn checked(resource: Resource, quantity: Quantity) -> Option<Self> {
        let nanos = quantity.nanos().max(0).unsigned_abs();
        Some(Self(nanos.div_ceil(nanos_per_unit(resource)))).filter(|it| *it <= Self::MAX)
    }

    pub fn saturating(resource: Resource, quantity: Quantity) -> Self {
        Self::checked(resource, quantity).unwrap_or(Self::MAX)
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// The exact quantity. Memory takes the shorter of its binary and decimal forms.
    pub fn exact(self, resource: Resource) -> String {
        let nanos = self.0.saturating_mul(nanos_per_unit(resource));
        let quantity = Quantity::from_nanos(nanos.try_into().unwrap_or(i128::MAX));
        let (decimal, binary) = (quantity.to_string(), quantity.binary().to_string());
        if resource == Resource::Memory && binary.len() <= decimal.len() {
            binary
        } else {
            decimal
        }
    }

    /// Reads back as the same amount, but is `2.4Gi` where the exact form is `2576980378`.
    pub fn as_written(self, resource: Resource) -> String {
        let (exact, readable) = (self.exact(resource), self.readable(resource));
        let reads_back = (readable.parse()).is_ok_and(|it| Self::saturating(resource, it) == self);
        if reads_back && exact.ends_with(|it: char| it.is_ascii_digit()) {
            readable
        } else {
            exact
        }
    }

    /// Up to a whole number of millicores or MiB.
    pub fn rounded_up(self, resource: Resource) -> Self {
        match resource {
            Resource::Cpu => self,
            Resource::Memory => Self(self.0.next_multiple_of(1 << 20)),
        }
    }

    /// For people: memory to four digits, such as `2.64Gi`, and CPU exactly.
    pub fn readable(self, resource: Resource) -> String {
        if resource == Resource::Cpu {
            return self.exact(resource);
        }
        let (mut size, mut unit) = (self.in_base_unit(resource), "");
        for larger in ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"] {
            if size >= 1024.0 {
                (size, unit) = (size / 1024.0, larger);
            }
        }
        let rounded: f64 = format!("{size:.3e}").parse().unwrap_or(size);
        format!("{rounded}{unit}")
    }

    /// The same, but rounded down, for a bound that people copy into a claim.
    pub fn readable_at_most(self, resource: Resource) -> String {
        let reads_back = |it: &String| {
            it.parse()
                .is_ok_and(|it| Self::saturating(resource, it) <= self)
        };
        // Each step is less than one unit of the fourth digit.
        let mut lower =
            (0..=10).map(|step| Self(self.0 - self.0 / 10_000 * step).readable(resource));
        lower
            .find(reads_back)
            .unwrap_or_else(|| self.exact(resource))
    }

    /// In cores or bytes.
    #[expect(clippy::cast_precision_loss, reason = "only shown")]
    pub fn in_base_unit(self, resource: Resource) -> f64 {
        match resource {
            Resource::Cpu => self.0 as f64 / 1000.0,
            Resource::Memory => self.0 as f64,
        }
    }
}

fn nanos_per_unit(resource: Resource) -> u128 {
    match resource {
        Resource::Cpu => 1_000_000,
        Resource::Memory => 1_000_000_000,
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl<T> Both<T> {
    pub fn from_fn(mut value: impl FnMut(Resource) -> T) -> Self {
        Self {
            cpu: value(Resource::Cpu),
            memory: value(Resource::Memory),
        }
    }
}

impl<T> Index<Resource> for Both<T> {
    type Output = T;

    fn index(&self, resource: Resource) -> &T {
        match resource {
            Resource::Cpu => &self.cpu,
            Resource::Memory => &self.memory,
        }
    }
}

impl<T> IndexMut<Resource> for Both<T> {
    fn index_mut(&mut self, resource: Resource) -> &mut T {
        match resource {
            Resource::Cpu => &mut self.cpu,
            Resource::Memory => &mut self.memory,
        }
    }
}

impl Amounts {
    pub fn exact(self) -> Both<String> {
        Both::from_fn(|it| self[it].exact(it))
    }

    pub fn as_written(self) -> Both<String> {
        Both::from_fn(|it| self[it].as_written(it))
    }

    pub fn some(self) -> SomeAmounts {
        Both::from_fn(|it| Some(self[it]))
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self::from_fn(|it| self[it].saturating_sub(other[it]))
    }
}

impl SomeAmounts {
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// The stricter of two limits, where `None` is no limit.
    pub fn tightest(self, other: Self) -> Self {
        Self::from_fn(|it| self[it].into_iter().chain(other[it]).min())
    }

    pub fn or(self, fallback: Amounts) -> Amounts {
        Both::from_fn(|it| self[it].unwrap_or(fallback[it]))
    }
}

impl Add for Amounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_fn(|it| self[it] + other[it])
    }
}

impl Sum for Amounts {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), Add::add)
    }
}

impl From<&Resources> for Amounts {
    fn from(resources: &Resources) -> Self {
        Self {
            cpu: Amount(resources.cpu.0.unsigned_abs().into()),
            memory: Amount(resources.memory.0.into()).min(Amount::MAX),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_is_never_shown_larger_than_it_is() {
        let shown = |bytes| Amount(bytes).readable_at_most(Resource::Memory);
        assert_eq!(
            [shown(16_855_555_072), shown(18 << 30)],
            ["15.69Gi", "18Gi"]
        );
    }

    #[test]
    fn amounts_are_written_as_kotary_writes_them() {
        use Resource::{Cpu, Memory};
        for (resource, given, exact, readable) in [
            (Cpu, "1000m", "1", "1"),
            (Cpu, "5.28", "5280m", "5280m"),
            (Cpu, "1n", "1m", "1m"),
            (Memory, "2.5Gi", "2560Mi", "2.5Gi"),
            (Memory, "20G", "20G", "18.63Gi"),
            (Memory, "2.64Gi", "2834678416", "2.64Gi"),
            (Memory, "495Mi", "495Mi", "495Mi"),
            (Memory, "1023Gi", "1023Gi", "1023Gi"),
            (Memory, "0", "0", "0"),
        ] {
            let amount = Amount::saturating(resource, given.parse().unwrap());
            assert_eq!(amount.exact(resource), exact);
            assert_eq!(amount.readable(resource), readable);
        }
    }
}
