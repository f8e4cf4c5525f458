//! The cached fields of a DaemonSet.

use std::sync::Arc;

use crate::model::{Name, Pod};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DaemonSet {
    pub namespace: Name,
    pub name: Name,
    /// The pod that it would put on a new node.
    pub pod: Arc<Pod>,
}
