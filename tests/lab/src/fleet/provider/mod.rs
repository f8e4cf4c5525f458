//! A stand-in for Cluster API and a cloud: it turns `MachineDeployment`s into `Machine`s, and
//! those into nodes of the fleet.

mod api;
mod group;
mod spec;

use std::{pin::pin, sync::Arc, time::Duration};

use anyhow::Result;
use futures::StreamExt;
use kube::{
    ResourceExt,
    runtime::{
        WatchStreamExt,
        watcher::{Config, watcher},
    },
};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use self::api::{ClusterApi, Kind};
pub use self::{
    api::ClusterApiVersion,
    group::{Boot, Group},
    spec::GroupSpec,
};
use super::{Fleet, FleetShared};
use crate::Lab;

const RETRY: Duration = Duration::from_millis(250);

/// Dropping it leaves the groups as they are.
pub struct Provider {
    cloud: Arc<Cloud>,
    groups: Arc<Mutex<Vec<Group>>>,
    _task: AbortOnDropHandle<()>,
}

/// What the groups have in common.
struct Cloud {
    api: ClusterApi,
    commons: Arc<FleetShared>,
    has_work: Notify,
}

impl Fleet {
    /// Installs Cluster API's kinds in `management`, which may be the fleet's own lab.
    pub async fn provider(&self, management: &Lab, version: ClusterApiVersion) -> Result<Provider> {
        let cloud = Arc::new(Cloud {
            api: ClusterApi::install(management, version).await?,
            commons: self.commons.clone(),
            has_work: Notify::new(),
        });
        let groups = Arc::<Mutex<Vec<Group>>>::default();
        let task = tokio::spawn(run(cloud.clone(), groups.clone()));
        Ok(Provider {
            cloud,
            groups,
            _task: AbortOnDropHandle::new(task),
        })
    }
}

impl Provider {
    pub async fn add(&self, spec: GroupSpec, boot: Boot) -> Result<Group> {
        let group = Group::new(self.cloud.clone(), spec, boot);
        self.groups.lock().push(group.clone());
        group.create().await?;
        Ok(group)
    }
}

async fn run(cloud: Arc<Cloud>, groups: Arc<Mutex<Vec<Group>>>) {
    let deployments = watcher(cloud.api.all(Kind::MachineDeployment), Config::default());
    let mut deployments = pin!(deployments.default_backoff().applied_objects());
    loop {
        tokio::select! {
            Some(event) = deployments.next() => {
                let Ok(deployment) = event else { continue };
                let replicas = deployment.data["spec"]["replicas"].as_u64().unwrap_or(0);
                for group in groups.lock().iter().filter(|it| it.name() == deployment.name_any()) {
                    group.note_size(replicas.try_into().unwrap_or(usize::MAX));
                }
            }
            () = cloud.has_work.notified() => {}
        }
        let groups = groups.lock().clone();
        for group in groups {
            if let Err(error) = group.reconcile().await {
                eprintln!("lab: cannot provide for {}: {error:#}", group.name());
                sleep(RETRY).await;
                cloud.has_work.notify_one();
            }
        }
    }
}
