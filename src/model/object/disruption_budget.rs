//! What Plimsoll keeps of a `PodDisruptionBudget`.

use crate::model::{Name, Pod, Selector};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DisruptionBudget {
    pub namespace: Name,
    pub name: Name,
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    /// How many evictions it allows now: none, while its status is behind its spec.
    pub allowed: usize,
}

impl DisruptionBudget {
    pub fn covers(&self, pod: &Pod) -> bool {
        self.namespace == pod.namespace
            && (self.selector.as_ref()).is_some_and(|it| it.matches(&pod.labels))
    }
}
