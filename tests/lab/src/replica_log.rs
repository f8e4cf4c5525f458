//! Records every change to the replicas of one namespace's Deployments.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Instant};

use anyhow::{Context, Result};
use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use kube::{
    Api, ResourceExt,
    runtime::{WatchStreamExt, watcher},
};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::{Lab, PATIENCE, eventually};

/// Each Deployment's counts, starting with the first that was seen.
type CountsByName = HashMap<String, Vec<(Instant, i32)>>;

pub struct ReplicaLog {
    counts: Arc<Mutex<CountsByName>>,
    _watch: AbortOnDropHandle<()>,
}

#[derive(Clone, Copy, Debug)]
pub struct ReplicaChange {
    /// When the watch showed it.
    pub at: Instant,
    pub from: i32,
    pub to: i32,
}

impl ReplicaLog {
    /// Start it before the Deployments can change.
    pub fn start(lab: &Lab, namespace: &str) -> Self {
        let api = Api::<Deployment>::namespaced(lab.client(), namespace);
        let counts = Arc::<Mutex<CountsByName>>::default();
        let shared = counts.clone();
        let watch = tokio::spawn(async move {
            let mut changes = pin!(
                watcher(api, watcher::Config::default())
                    .default_backoff()
                    .applied_objects()
            );
            while let Some(change) = changes.next().await {
                let Ok(deployment) = change else { continue };
                let mut counts = shared.lock();
                let counts = counts.entry(deployment.name_any()).or_default();
                let replicas = deployment.spec.and_then(|it| it.replicas).unwrap_or(1);
                if counts.last().is_none_or(|(_, last)| *last != replicas) {
                    counts.push((Instant::now(), replicas));
                }
            }
        });
        Self {
            counts,
            _watch: AbortOnDropHandle::new(watch),
        }
    }

    pub fn changes(&self, deployment: &str) -> Vec<ReplicaChange> {
        let counts = self.counts.lock();
        let pairs = counts
            .get(deployment)
            .into_iter()
            .flat_map(|it| it.windows(2));
        pairs
            .map(|it| ReplicaChange {
                at: it[1].0,
                from: it[0].1,
                to: it[1].1,
            })
            .collect()
    }

    /// Returns the first change for which `is_wanted` holds.
    pub async fn await_change(
        &self,
        deployment: &str,
        is_wanted: impl Fn(&ReplicaChange) -> bool,
    ) -> Result<ReplicaChange> {
        eventually(&format!("{deployment} is scaled"), PATIENCE, async || {
            let changes = self.changes(deployment);
            (changes.iter().copied().find(&is_wanted))
                .with_context(|| format!("its changes are {changes:?}"))
        })
        .await
    }
}
