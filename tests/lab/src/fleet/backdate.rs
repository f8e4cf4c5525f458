//! Makes simulated pods look old, since scalers are wary of new ones.

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use serde_json::json;

use crate::{Lab, PATIENCE, eventually};

impl Lab {
    /// Makes a pod's status say that it has been running and Ready for an hour.
    pub async fn backdate_pod(&self, namespace: &str, pod: &str) -> Result<()> {
        let since = format!("{:.0}", Timestamp::now() - SignedDuration::from_hours(1));
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": since});
        let status =
            json!({"status": {"phase": "Running", "startTime": since, "conditions": [ready]}});
        let pods = Api::<Pod>::namespaced(self.client(), namespace);
        pods.patch_status(pod, &PatchParams::default(), &Patch::Merge(status))
            .await?;
        Ok(())
    }

    /// The same for the one pod with this label `app`, once it runs.
    pub async fn backdate_app(&self, namespace: &str, app: &str) -> Result<()> {
        let pods = Api::<Pod>::namespaced(self.client(), namespace);
        let running = ListParams::default()
            .labels(&format!("app={app}"))
            .fields("status.phase=Running");
        eventually(&format!("{app} runs"), PATIENCE, async || {
            let found = pods.list(&running).await?.items;
            ensure!(found.len() == 1, "it has {} pods", found.len());
            self.backdate_pod(namespace, &found[0].name_any()).await
        })
        .await
    }
}
