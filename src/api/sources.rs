//! What the API groups answer from.

use std::sync::Arc;

use crate::{cluster::Index, store::Store};

/// What the API groups answer from.
#[derive(Clone)]
pub struct Sources {
    pub index: Arc<Index>,
    pub store: Arc<Store>,
}
