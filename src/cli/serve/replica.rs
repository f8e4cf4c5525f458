//! This process's place among the replicas.

use std::hash::{BuildHasher, RandomState};

use tokio::task::JoinSet;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    cluster::{Candidate, Leadership, Switches},
    model::Controllers,
};

#[derive(Clone)]
pub struct Replica {
    /// The namespace of the Lease.
    pub home: String,
    pub controllers: Controllers,
    pub leadership: Leadership,
    pub switches: Switches,
}

impl Replica {
    /// With no controllers there is nothing to lead or to switch, and nothing is started.
    pub fn start(
        client: &kube::Client,
        namespace: &str,
        controllers: Controllers,
        leave: CancellationToken,
        loops: &mut JoinSet<()>,
        finishing: &TaskTracker,
    ) -> Self {
        let pod =
            std::env::var("POD_NAME").unwrap_or_else(|_| format!("process-{}", std::process::id()));
        let identity = format!("{pod}_{:016x}", RandomState::new().hash_one(()));
        let (candidate, leadership) = Candidate::new(client.clone(), namespace, identity);
        let (switches, follow_switches) =
            Switches::new(client.clone(), namespace, controllers.clone());
        if !controllers.is_empty() {
            loops.spawn(follow_switches);
            finishing.spawn(candidate.campaign(leave));
        }
        Self {
            home: namespace.to_owned(),
            controllers,
            leadership,
            switches,
        }
    }
}
