//! The cached fields of a `PodDisruptionBudget`.

use crate::model::{Name, Pod, Selector};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DisruptionBudget {
    pub namespace: Name,
    pub name: Name,
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    /// This is zero while the status is stale.
    pub disruptions_allowed: usize,
}

impl DisruptionBudget {
    pub fn selects_pod(&self, pod: &Pod) -> bool {
        self.namespace == pod.namespace
            && (self.selector.as_ref()).is_some_and(|it| it.matches(&pod.labels))
    }
}
