//! Shares equal values between cached objects, and frees those that no object holds.

use std::{
    borrow::Borrow,
    collections::{BTreeMap, HashSet},
    hash::Hash,
    sync::Arc,
};

use crate::model::{
    ControllerRef, Labels, Name, PodRequests, SchedulingConstraints, Toleration,
    custom::{Port, ScrapeConfig},
};

#[derive(Default)]
pub struct InternPools {
    names: InternPool<Name>,
    labels: InternPool<Arc<[(Name, Name)]>>,
    ports: InternPool<Arc<[Port]>>,
    requests: InternPool<Arc<PodRequests>>,
    constraints: InternPool<Arc<SchedulingConstraints>>,
    tolerations: InternPool<Arc<[Toleration]>>,
    owners: InternPool<Arc<ControllerRef>>,
    scrape_configs: InternPool<Arc<ScrapeConfig>>,
}

impl InternPools {
    pub fn intern(&mut self, text: &str) -> Name {
        self.names.intern(text)
    }

    pub fn intern_ports(&mut self, ports: &[Port]) -> Arc<[Port]> {
        self.ports.intern(ports)
    }

    pub fn intern_requests(&mut self, requests: &PodRequests) -> Arc<PodRequests> {
        self.requests.intern(requests)
    }

    pub fn intern_constraints(
        &mut self,
        constraints: &SchedulingConstraints,
    ) -> Arc<SchedulingConstraints> {
        self.constraints.intern(constraints)
    }

    pub fn intern_tolerations(&mut self, tolerations: &[Toleration]) -> Arc<[Toleration]> {
        self.tolerations.intern(tolerations)
    }

    pub fn intern_owner(&mut self, kind: &str, name: &str) -> Arc<ControllerRef> {
        let (kind, name) = (self.intern(kind), self.intern(name));
        self.owners.intern(&ControllerRef { kind, name })
    }

    pub fn intern_scrape_config(&mut self, config: &ScrapeConfig) -> Arc<ScrapeConfig> {
        self.scrape_configs.intern(config)
    }

    pub fn intern_labels(&mut self, labels: Option<&BTreeMap<String, String>>) -> Labels {
        let pairs = labels.into_iter().flatten();
        let pairs: Vec<_> = pairs
            .map(|(key, value)| (self.intern(key), self.intern(value)))
            .collect();
        Labels::from_sorted(self.labels.intern(&pairs))
    }
}

/// A reference-counted pointer to a value.
trait SharedValue: Clone + Eq + Hash + Borrow<Self::Value> {
    type Value: ?Sized + Eq + Hash;

    fn copy_of(value: &Self::Value) -> Self;

    fn has_other_owner(&self) -> bool;
}

impl<T: ?Sized + Eq + Hash + ToOwned> SharedValue for Arc<T>
where
    Self: From<T::Owned>,
{
    type Value = T;

    fn copy_of(value: &T) -> Self {
        value.to_owned().into()
    }

    fn has_other_owner(&self) -> bool {
        Self::strong_count(self) > 1
    }
}

impl SharedValue for Name {
    type Value = str;

    fn copy_of(text: &str) -> Self {
        text.into()
    }

    fn has_other_owner(&self) -> bool {
        self.is_shared()
    }
}

struct InternPool<S> {
    values: HashSet<S>,
    /// Sweeping only when the pool has doubled keeps the cost per value constant.
    sweep_at: usize,
}

impl<S> Default for InternPool<S> {
    fn default() -> Self {
        Self {
            values: HashSet::new(),
            sweep_at: 0,
        }
    }
}

impl<S: SharedValue> InternPool<S> {
    fn intern(&mut self, value: &S::Value) -> S {
        if let Some(known) = self.values.get(value) {
            return known.clone();
        }
        if self.values.len() >= self.sweep_at {
            self.values.retain(S::has_other_owner);
            self.sweep_at = (self.values.len() * 2).max(64);
        }
        let value = S::copy_of(value);
        self.values.insert(value.clone());
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn churn_leaves_only_what_is_held() {
        let mut pools = InternPools::default();
        let held = pools.intern_owner("Job", "held");
        for n in 0..10_000 {
            pools.intern_owner("Job", &n.to_string());
        }
        assert!(pools.owners.values.len() <= 64 && pools.names.values.len() <= 256);
        assert!(Arc::ptr_eq(&held, &pools.intern_owner("Job", "held")));
        assert_eq!(held.name.as_ptr(), pools.intern("held").as_ptr());
    }
}
