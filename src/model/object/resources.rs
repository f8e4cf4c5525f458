//! Amounts of everything that a pod can request and a node can offer.

use std::{iter::Sum, ops::AddAssign};

use crate::model::{Bytes, Milli, Name, Quantity, node_group::Share};

const CPU: &str = "cpu";
const MEMORY: &str = "memory";
const PODS: &str = "pods";

/// A resource that is not named has the amount zero. No amount is negative.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    pub cpu: Milli,
    pub memory: Bytes,
    /// Places for pods. Each pod requests one.
    pub pods: u32,
    /// Ephemeral storage, huge pages and extended resources, by name. None is zero.
    others: Vec<(Name, Milli)>,
}

impl Resources {
    /// Reads a `ResourceList`. The API server has validated it, so a value that is no quantity here
    /// is one beyond any machine, and counts as the largest.
    pub fn from_list<'a>(list: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut resources = Self::default();
        for (name, text) in list {
            resources.set(name, text.parse().unwrap_or(Quantity::MAX));
        }
        resources
    }

    /// Rounds up, as Kubernetes does.
    pub fn set(&mut self, name: &str, amount: Quantity) {
        let amount = amount.max(Quantity::default());
        let units = amount.nanos().unsigned_abs().div_ceil(1_000_000_000);
        match name {
            CPU => self.cpu = Milli::from_quantity(amount),
            MEMORY => self.memory = Bytes(units.try_into().unwrap_or(u64::MAX)),
            PODS => self.pods = units.try_into().unwrap_or(u32::MAX),
            _ => self.set_other(name, Milli::from_quantity(amount)),
        }
    }

    /// The amount of a resource other than CPU, memory and pods.
    pub fn other(&self, name: &str) -> Milli {
        let found = self.others.iter().find(|(known, _)| **known == *name);
        found.map_or(Milli(0), |(_, amount)| *amount)
    }

    /// The names of the extended resources, such as GPUs.
    pub fn extended(&self) -> impl Iterator<Item = &str> {
        let names = self.others.iter().map(|(name, _)| &**name);
        names.filter(|name| name.contains('/'))
    }

    /// The larger of the shares that these amounts are of it.
    pub fn share_of(&self, cpu: Milli, memory: Bytes) -> Share {
        Share::of(cpu, self.cpu).max(Share::of_memory(memory, self.memory))
    }

    /// These amounts, except where `other` has one.
    pub fn overridden_by(&self, other: &Self) -> Self {
        fn or<T: Default + PartialEq>(amount: T, fallback: T) -> T {
            if amount == T::default() {
                fallback
            } else {
                amount
            }
        }
        let mut merged = Self {
            cpu: or(other.cpu, self.cpu),
            memory: or(other.memory, self.memory),
            pods: or(other.pods, self.pods),
            others: self.others.clone(),
        };
        merged.combine_others(other, |_, amount| amount);
        merged
    }

    /// Raises each amount to `floor`'s.
    pub fn raise_to(&mut self, floor: &Self) {
        self.cpu = self.cpu.max(floor.cpu);
        self.memory = self.memory.max(floor.memory);
        self.pods = self.pods.max(floor.pods);
        self.combine_others(floor, Ord::max);
    }

    /// Subtracts, down to zero.
    pub fn take(&mut self, taken: &Self) {
        fn less(have: Milli, taken: Milli) -> Milli {
            Milli((have.0 - taken.0).max(0))
        }
        self.cpu = less(self.cpu, taken.cpu);
        self.memory = Bytes(self.memory.0.saturating_sub(taken.memory.0));
        self.pods = self.pods.saturating_sub(taken.pods);
        self.combine_others(taken, less);
    }

    /// The first resource of which `free` has less than this.
    pub fn lacking_in(&self, free: &Self) -> Option<&str> {
        if self.pods > free.pods {
            Some(PODS)
        } else if self.cpu > free.cpu {
            Some(CPU)
        } else if self.memory > free.memory {
            Some(MEMORY)
        } else {
            let lacks = |(name, amount): &&(Name, Milli)| *amount > free.other(name);
            self.others.iter().find(lacks).map(|(name, _)| &**name)
        }
    }

    fn combine_others(&mut self, with: &Self, combine: impl Fn(Milli, Milli) -> Milli) {
        for (name, amount) in &with.others {
            self.set_other(name, combine(self.other(name), *amount));
        }
    }

    fn set_other(&mut self, name: &str, amount: Milli) {
        match (
            self.others.binary_search_by_key(&name, |(it, _)| it),
            amount,
        ) {
            (Ok(at), Milli(0)) => drop(self.others.remove(at)),
            (Ok(at), _) => self.others[at].1 = amount,
            (Err(_), Milli(0)) => {}
            (Err(at), _) => self.others.insert(at, (name.into(), amount)),
        }
    }
}

impl AddAssign<&Self> for Resources {
    fn add_assign(&mut self, more: &Self) {
        self.cpu = self.cpu + more.cpu;
        self.memory = self.memory + more.memory;
        self.pods = self.pods.saturating_add(more.pods);
        self.combine_others(more, |have, more| have + more);
    }
}

impl<'a> Sum<&'a Self> for Resources {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_taken_is_lacking_afterwards() {
        let mut free = Resources::from_list([("cpu", "2"), ("example.com/gpu", "1")]);
        let wanted = Resources::from_list([("cpu", "1"), ("example.com/gpu", "1")]);
        assert_eq!(wanted.lacking_in(&free), None);
        free.take(&wanted);
        assert_eq!(wanted.lacking_in(&free), Some("example.com/gpu"));
        assert_eq!(free, Resources::from_list([("cpu", "1000m")]));
    }

    #[test]
    fn absurd_amounts_saturate() {
        let huge = Resources::from_list([("cpu", "1e99"), ("memory", "1e99"), ("pods", "-1")]);
        let twice: Resources = [&huge, &huge].into_iter().sum();
        assert_eq!(
            (twice.cpu, twice.memory, twice.pods),
            (Milli(i64::MAX), Bytes(u64::MAX), 0)
        );
    }
}
