//! The API server's side: one watch per kind, folded into a shared index of slim records.

mod api_service;
mod decode;
mod lease;
mod mirror;
mod node;
mod pod;
mod pool;
mod switches;
mod watch;

use std::sync::Arc;

pub use api_service::Registration;
pub use lease::{Candidate, Leadership};
pub use mirror::{Mirror, Record};
pub use switches::Switches;
pub use watch::{follow_one, mirror};

use crate::model::{Node, Pod};

/// The cluster as last seen.
#[derive(Default)]
pub struct Index {
    pub nodes: Arc<Mirror<Node>>,
    pub pods: Arc<Mirror<Pod>>,
}

impl Index {
    /// Keeps the index current, for ever.
    pub async fn follow(self: Arc<Self>, client: kube::Client) {
        tokio::join!(
            mirror(client.clone(), &self.nodes),
            mirror(client, &self.pods)
        );
    }

    pub fn is_synced(&self) -> bool {
        self.nodes.is_synced() && self.pods.is_synced()
    }

    pub async fn synced(&self) {
        tokio::join!(self.nodes.synced(), self.pods.synced());
    }
}
