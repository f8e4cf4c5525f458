//! Shares equal values between cached objects, and frees those that no object holds.

use std::{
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
    names: InternPool<str>,
    labels: InternPool<[(Name, Name)]>,
    ports: InternPool<[Port]>,
    requests: InternPool<PodRequests>,
    constraints: InternPool<SchedulingConstraints>,
    tolerations: InternPool<[Toleration]>,
    owners: InternPool<ControllerRef>,
    scrape_configs: InternPool<ScrapeConfig>,
}

impl InternPools {
    pub fn intern(&mut self, text: &str) -> Name {
        self.names.intern(text).into()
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

struct InternPool<T: ?Sized> {
    values: HashSet<Arc<T>>,
    /// Sweeping only when the pool has doubled keeps the cost per value constant.
    sweep_at: usize,
}

impl<T: ?Sized> Default for InternPool<T> {
    fn default() -> Self {
        Self {
            values: HashSet::new(),
            sweep_at: 0,
        }
    }
}

impl<T: ?Sized + Eq + Hash + ToOwned> InternPool<T>
where
    Arc<T>: From<T::Owned>,
{
    fn intern(&mut self, value: &T) -> Arc<T> {
        if let Some(known) = self.values.get(value) {
            return known.clone();
        }
        if self.values.len() >= self.sweep_at {
            self.values.retain(|value| Arc::strong_count(value) > 1);
            self.sweep_at = (self.values.len() * 2).max(64);
        }
        let value = Arc::from(value.to_owned());
        self.values.insert(Arc::clone(&value));
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn churn_leaves_only_what_is_held() {
        let mut pool = InternPool::<str>::default();
        let held = pool.intern("held");
        for n in 0..10_000 {
            pool.intern(&n.to_string());
        }
        assert!(pool.values.len() <= 64);
        assert!(Arc::ptr_eq(&held, &pool.intern("held")));
    }
}
