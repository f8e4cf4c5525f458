//! An object's labels.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::model::Name;

/// Pairs sorted by key. Replicas of one workload share one allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Arc<[(Name, Name)]>);

impl Labels {
    pub fn from_sorted(pairs: Arc<[(Name, Name)]>) -> Self {
        debug_assert!(pairs.is_sorted());
        Self(pairs)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(known, _)| **known == *key)?;
        Some(value)
    }

    pub fn pairs(&self) -> &[(Name, Name)] {
        &self.0
    }

    /// True for most replicas of one workload, and quicker than comparing the pairs.
    pub fn is_shared_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Labels {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        let mut pairs: Vec<(Name, Name)> = pairs
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        pairs.sort();
        Self(pairs.into())
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}
