//! CPU and memory as quotas count them: in whole millicores and bytes.

use std::{
    iter::Sum,
    ops::{Add, Index, IndexMut},
};

use serde::{Deserialize, Serialize};

use crate::model::{Quantity, Resources, scaling::ResourceName};

/// A claim's errors are reported in this order.
pub const RESOURCES: [ResourceName; 2] = [ResourceName::Memory, ResourceName::Cpu];

/// Millicores of CPU, or bytes of memory. Each input is at most [`Amount::MAX`], so no sum or ratio
/// of a cluster's amounts can overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Amount(pub u128);

/// One value for CPU and one for memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PerResource<T> {
    pub cpu: T,
    pub memory: T,
}

pub type Amounts = PerResource<Amount>;
pub type OptionalAmounts = PerResource<Option<Amount>>;

impl Amount {
    /// The largest value that Kubernetes' own arithmetic handles.
    pub const MAX: Self = Self(i64::MAX as u128);

    /// Rounds up, as Kubernetes does. Below zero is zero; beyond [`Self::MAX`] is `None`.
    pub fn try_from_quantity(resource: ResourceName, quantity: Quantity) -> Option<Self> {
        let nanos = quantity.nanos().max(0).unsigned_abs();
        Some(Self(nanos.div_ceil(nanos_per_unit(resource)))).filter(|it| *it <= Self::MAX)
    }

    pub fn from_quantity_clamped(resource: ResourceName, quantity: Quantity) -> Self {
        Self::try_from_quantity(resource, quantity).unwrap_or(Self::MAX)
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// Memory takes the shorter of its binary and decimal forms.
    pub fn format_exact(self, resource: ResourceName) -> String {
        let nanos = self.0.saturating_mul(nanos_per_unit(resource));
        let quantity = Quantity::from_nanos(nanos.try_into().unwrap_or(i128::MAX));
        let (decimal, binary) = (quantity.to_string(), quantity.display_binary().to_string());
        if resource == ResourceName::Memory && binary.len() <= decimal.len() {
            binary
        } else {
            decimal
        }
    }

    /// Parses back to the same amount, but is `2.4Gi` where the exact form is `2576980378`.
    pub fn format_lossless(self, resource: ResourceName) -> String {
        let (exact, readable) = (self.format_exact(resource), self.format_rounded(resource));
        let reads_back =
            (readable.parse()).is_ok_and(|it| Self::from_quantity_clamped(resource, it) == self);
        if reads_back && exact.ends_with(|it: char| it.is_ascii_digit()) {
            readable
        } else {
            exact
        }
    }

    /// CPU is left as it is.
    pub fn round_up_to_mib(self, resource: ResourceName) -> Self {
        match resource {
            ResourceName::Cpu => self,
            ResourceName::Memory => Self(self.0.next_multiple_of(1 << 20)),
        }
    }

    /// Shows memory to four digits, such as `2.64Gi`, and CPU exactly.
    pub fn format_rounded(self, resource: ResourceName) -> String {
        if resource == ResourceName::Cpu {
            return self.format_exact(resource);
        }
        let (mut size, mut unit) = (self.as_cores_or_bytes(resource), "");
        for larger in ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"] {
            if size >= 1024.0 {
                (size, unit) = (size / 1024.0, larger);
            }
        }
        let rounded: f64 = format!("{size:.3e}").parse().unwrap_or(size);
        format!("{rounded}{unit}")
    }

    /// This is for a limit that users may copy into a claim, so it must not be overstated.
    pub fn format_rounded_down(self, resource: ResourceName) -> String {
        let reads_back = |it: &String| {
            it.parse()
                .is_ok_and(|it| Self::from_quantity_clamped(resource, it) <= self)
        };
        // Each step is less than one unit of the fourth digit.
        let mut lower =
            (0..=10).map(|step| Self(self.0 - self.0 / 10_000 * step).format_rounded(resource));
        lower
            .find(reads_back)
            .unwrap_or_else(|| self.format_exact(resource))
    }

    #[expect(clippy::cast_precision_loss, reason = "only shown")]
    pub fn as_cores_or_bytes(self, resource: ResourceName) -> f64 {
        match resource {
            ResourceName::Cpu => self.0 as f64 / 1000.0,
            ResourceName::Memory => self.0 as f64,
        }
    }
}

fn nanos_per_unit(resource: ResourceName) -> u128 {
    match resource {
        ResourceName::Cpu => 1_000_000,
        ResourceName::Memory => 1_000_000_000,
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl<T> PerResource<T> {
    pub fn from_fn(mut value: impl FnMut(ResourceName) -> T) -> Self {
        Self {
            cpu: value(ResourceName::Cpu),
            memory: value(ResourceName::Memory),
        }
    }
}

impl<T> Index<ResourceName> for PerResource<T> {
    type Output = T;

    fn index(&self, resource: ResourceName) -> &T {
        match resource {
            ResourceName::Cpu => &self.cpu,
            ResourceName::Memory => &self.memory,
        }
    }
}

impl<T> IndexMut<ResourceName> for PerResource<T> {
    fn index_mut(&mut self, resource: ResourceName) -> &mut T {
        match resource {
            ResourceName::Cpu => &mut self.cpu,
            ResourceName::Memory => &mut self.memory,
        }
    }
}

impl Amounts {
    pub fn format_exact(self) -> PerResource<String> {
        PerResource::from_fn(|it| self[it].format_exact(it))
    }

    pub fn format_lossless(self) -> PerResource<String> {
        PerResource::from_fn(|it| self[it].format_lossless(it))
    }

    pub fn to_optional(self) -> OptionalAmounts {
        PerResource::from_fn(|it| Some(self[it]))
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self::from_fn(|it| self[it].saturating_sub(other[it]))
    }
}

impl OptionalAmounts {
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// The stricter of two limits, where `None` is no limit.
    pub fn min_limits(self, other: Self) -> Self {
        Self::from_fn(|it| self[it].into_iter().chain(other[it]).min())
    }

    pub fn unwrap_or(self, fallback: Amounts) -> Amounts {
        PerResource::from_fn(|it| self[it].unwrap_or(fallback[it]))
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
        let shown = |bytes| Amount(bytes).format_rounded_down(ResourceName::Memory);
        assert_eq!(
            [shown(16_855_555_072), shown(18 << 30)],
            ["15.69Gi", "18Gi"]
        );
    }

    #[test]
    fn amounts_are_written_as_kotary_writes_them() {
        use ResourceName::{Cpu, Memory};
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
            let amount = Amount::from_quantity_clamped(resource, given.parse().unwrap());
            assert_eq!(amount.format_exact(resource), exact);
            assert_eq!(amount.format_rounded(resource), readable);
        }
    }
}
