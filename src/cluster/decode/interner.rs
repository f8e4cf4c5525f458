//! Shares equal values between records, and lets go of those that no record holds.

use std::{
    collections::{BTreeMap, HashSet},
    hash::Hash,
    sync::Arc,
};

use crate::model::{
    Labels, Name, Needs, Owner, Requests, Toleration,
    custom::{Port, ScrapeHint},
};

#[derive(Default)]
pub struct Pools {
    names: Pool<str>,
    labels: Pool<[(Name, Name)]>,
    ports: Pool<[Port]>,
    requests: Pool<Requests>,
    needs: Pool<Needs>,
    tolerations: Pool<[Toleration]>,
    owners: Pool<Owner>,
    hints: Pool<ScrapeHint>,
}

impl Pools {
    pub fn name(&mut self, text: &str) -> Name {
        self.names.share(text).into()
    }

    pub fn ports(&mut self, ports: &[Port]) -> Arc<[Port]> {
        self.ports.share(ports)
    }

    pub fn requests(&mut self, requests: &Requests) -> Arc<Requests> {
        self.requests.share(requests)
    }

    pub fn needs(&mut self, needs: &Needs) -> Arc<Needs> {
        self.needs.share(needs)
    }

    pub fn tolerations(&mut self, tolerations: &[Toleration]) -> Arc<[Toleration]> {
        self.tolerations.share(tolerations)
    }

    pub fn owner(&mut self, kind: &str, name: &str) -> Arc<Owner> {
        let (kind, name) = (self.name(kind), self.name(name));
        self.owners.share(&Owner { kind, name })
    }

    pub fn hint(&mut self, hint: &ScrapeHint) -> Arc<ScrapeHint> {
        self.hints.share(hint)
    }

    pub fn labels(&mut self, labels: Option<&BTreeMap<String, String>>) -> Labels {
        let pairs = labels.into_iter().flatten();
        let pairs: Vec<_> = pairs
            .map(|(key, value)| (self.name(key), self.name(value)))
            .collect();
        Labels::from_sorted(self.labels.share(&pairs))
    }
}

struct Pool<T: ?Sized> {
    values: HashSet<Arc<T>>,
    /// Sweeping only when the pool has doubled keeps the cost per value constant.
    sweep_at: usize,
}

impl<T: ?Sized> Default for Pool<T> {
    fn default() -> Self {
        Self {
            values: HashSet::new(),
            sweep_at: 0,
        }
    }
}

impl<T: ?Sized + Eq + Hash + ToOwned> Pool<T>
where
    Arc<T>: From<T::Owned>,
{
    fn share(&mut self, value: &T) -> Arc<T> {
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
        let mut pool = Pool::<str>::default();
        let held = pool.share("held");
        for n in 0..10_000 {
            pool.share(&n.to_string());
        }
        assert!(pool.values.len() <= 64);
        assert!(Arc::ptr_eq(&held, &pool.share("held")));
    }
}
