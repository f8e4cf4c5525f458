//! Cluster API's objects, in this cluster or in a management cluster.

mod kinds;
mod writes;

use std::{sync::Arc, time::Duration};

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client};
use tokio::{sync::watch, time::sleep};
use tracing::{info, warn};

use self::kinds::{GroupKind, MachineKind, SetKind};
use super::{
    CallError, Mirror, Writer, call,
    decode::partial::{Decode, Partial},
    watch::fold,
};
use crate::model::{
    Name,
    node_group::{API_GROUP, API_VERSIONS, Machine, MachineSet, NodeGroup},
};

const ABSENT_RETRY: Duration = Duration::from_secs(5);
/// An upgrade of Cluster API can retire the version in use.
const VERSION_CHECK: Duration = Duration::from_mins(1);

pub struct ClusterApi {
    pub groups: Arc<Mirror<NodeGroup>>,
    pub sets: Arc<Mirror<MachineSet>>,
    pub machines: Arc<Mirror<Machine>>,
    /// Writes to the cluster that holds the objects.
    writer: Writer,
    namespace: Option<Name>,
    version: watch::Sender<&'static str>,
}

impl ClusterApi {
    pub fn new(client: Client, namespace: Option<Name>) -> Self {
        Self {
            groups: Arc::default(),
            sets: Arc::default(),
            machines: Arc::default(),
            writer: Writer::new(client),
            namespace,
            version: watch::Sender::new(API_VERSIONS[0]),
        }
    }

    pub async fn synced(&self) {
        tokio::join!(
            self.groups.synced(),
            self.sets.synced(),
            self.machines.synced()
        );
    }

    pub fn is_fresh(&self) -> bool {
        self.groups.is_fresh() && self.sets.is_fresh() && self.machines.is_fresh()
    }

    /// Keeps the mirrors current, for ever.
    pub async fn follow(self: Arc<Self>) {
        loop {
            let version = self.await_version().await;
            info!("node groups are read from {API_GROUP}/{version}");
            self.version.send_replace(version);
            let watches = async {
                if version == API_VERSIONS[0] {
                    self.watch::<0>().await;
                } else {
                    self.watch::<1>().await;
                }
            };
            let retired = async {
                sleep(VERSION_CHECK).await;
                while !matches!(self.serves(version).await, Ok(false)) {
                    sleep(VERSION_CHECK).await;
                }
            };
            tokio::select! {
                () = watches => {}
                () = retired => {}
            }
        }
    }

    async fn await_version(&self) -> &'static str {
        let mut last_complaint = String::new();
        loop {
            let mut complaint = format!(
                "Cluster API is not installed: {API_GROUP} has no MachineDeployments in v1beta2 or \
                 v1beta1. Install it, or name the management cluster with --cloud-config"
            );
            for version in API_VERSIONS {
                match self.serves(version).await {
                    Ok(true) => return version,
                    Ok(false) => {}
                    // The newer version may be served all the same.
                    Err(error) => {
                        complaint = format!("cannot look for Cluster API: {error}");
                        break;
                    }
                }
            }
            if complaint != last_complaint {
                warn!("the nodes controller is idle. {complaint}");
                last_complaint = complaint;
            }
            sleep(ABSENT_RETRY).await;
        }
    }

    async fn serves(&self, version: &str) -> Result<bool, CallError> {
        let (client, version) = (self.writer.client(), format!("{API_GROUP}/{version}"));
        call(async {
            match client.list_api_group_resources(&version).await {
                Ok(list) => Ok((list.resources.iter()).any(|it| it.name == "machinedeployments")),
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(false),
                Err(error) => Err(error),
            }
        })
        .await
    }

    async fn watch<const V: usize>(&self) {
        tokio::join!(
            fold(self.api::<GroupKind<V>>(), &self.groups),
            fold(self.api::<SetKind<V>>(), &self.sets),
            fold(self.api::<MachineKind<V>>(), &self.machines),
        );
    }

    fn api<T>(&self) -> Api<Partial<T>>
    where
        T: Decode<Kind: k8s_openapi::Resource<Scope = NamespaceResourceScope>>,
    {
        match &self.namespace {
            Some(namespace) => Api::namespaced(self.writer.client(), namespace),
            None => Api::all(self.writer.client()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::mock_client;

    #[tokio::test(start_paused = true)]
    async fn one_failed_discovery_does_not_settle_on_the_older_version() {
        let resource = json!({
            "name": "machinedeployments", "singularName": "", "kind": "", "namespaced": true, "verbs": [],
        });
        let served = (200, json!({"groupVersion": "", "resources": [resource]}));
        let mut failure = Some((500, json!({"code": 500})));
        let client = mock_client(move |_| failure.take().or(Some(served.clone())));
        let version = ClusterApi::new(client, None).await_version().await;
        assert_eq!(version, "v1beta2");
    }
}
