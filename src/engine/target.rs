//! A worker's view of its target: from the cache for a built-in kind, else by polling `/scale`.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{context::ScalingEngine, evaluation::EvaluationError};
use crate::{
    cluster::{Priority, RequestError, Revision, Scale, ScalePath, WorkloadCache},
    model::{
        Name, ObjectRef, Pod, Selector,
        scaling::{Replicas, ScalingSpec},
    },
};

const POLL_PERIOD: Duration = Duration::from_secs(15);

type PollResult = Result<(ScalePath, Scale), RequestError>;

pub struct ScaleTarget {
    namespace: Name,
    object: ObjectRef,
    api_version: String,
    polled: Option<(Instant, PollResult)>,
    /// A resourceVersion that is known to be outdated, though the cache may still show it.
    superseded_version: Option<String>,
    selected_pods: Option<SelectedPods>,
}

/// Kept because picking pods out of a namespace costs more than all the rest of an evaluation.
struct SelectedPods {
    selector: Selector,
    revision: [Revision; 2],
    pods: Vec<Arc<Pod>>,
}

impl ScaleTarget {
    pub fn new(namespace: Name, spec: &ScalingSpec) -> Self {
        Self {
            namespace,
            object: spec.target.clone(),
            api_version: spec.target_api_version.clone(),
            polled: None,
            superseded_version: None,
            selected_pods: None,
        }
    }

    pub fn is_target_of(&self, spec: &ScalingSpec) -> bool {
        self.object == spec.target && self.api_version == spec.target_api_version
    }

    pub fn pods(
        &mut self,
        workloads: &WorkloadCache,
        spec: &ScalingSpec,
        selector: &Selector,
    ) -> Vec<Arc<Pod>> {
        let revision = workloads.ownership_revision(&self.namespace);
        (self.selected_pods).take_if(|it| it.revision != revision || it.selector != *selector);
        let select = || SelectedPods {
            selector: selector.clone(),
            revision,
            pods: if spec.only_scales_up() {
                // The HPA counts them whoever owns them.
                workloads.pods_matching(&self.namespace, selector)
            } else {
                workloads.pods_of(&self.namespace, &self.object, selector)
            },
        };
        self.selected_pods.get_or_insert_with(select).pods.clone()
    }

    /// `None` while the cache has yet to show the last write.
    pub async fn get_scale(
        &mut self,
        engine: &ScalingEngine,
    ) -> Result<Option<Scale>, EvaluationError> {
        let Some(cache) =
            (self.object.known_kind()).and_then(|kind| engine.workloads.of_kind(kind))
        else {
            let polled = match self.polled.take() {
                Some(polled) if polled.0.elapsed() < POLL_PERIOD => polled,
                earlier => {
                    let path = earlier.and_then(|(_, it)| it.ok()).map(|(path, _)| path);
                    (Instant::now(), Box::pin(self.poll(engine, path)).await)
                }
            };
            return match &self.polled.insert(polled).1 {
                Ok((_, scale)) => Ok(Some(scale.clone())),
                Err(error) => Err(EvaluationError::GetScale(error.clone())),
            };
        };
        let workload = cache.get(Some(&self.namespace), &self.object.name);
        let workload =
            workload.ok_or_else(|| EvaluationError::TargetNotFound(self.object.clone()))?;
        Ok(
            (workload.resource_version != self.superseded_version).then(|| Scale {
                replicas: workload.replicas,
                selector: workload.selector.clone(),
                resource_version: workload.resource_version.clone(),
            }),
        )
    }

    pub async fn set_replicas(
        &mut self,
        engine: &ScalingEngine,
        mut read: Scale,
        replicas: Replicas,
    ) -> Result<(), RequestError> {
        let path = if let Some((_, Ok((path, polled)))) = &mut self.polled {
            // A poll is nearly always older than the object's last change of status.
            *polled = engine.client.get_scale(path, Priority::Scale).await?;
            if (polled.replicas, &polled.selector) != (read.replicas, &read.selector) {
                return Err(RequestError::Conflict);
            }
            read = polled.clone();
            path.clone()
        } else {
            self.find_path(engine).await?
        };
        // The calls above take time, in which the controller may have been suspended.
        engine.gate.ensure_may_write()?;
        let written = engine.client.set_replicas(&path, &read, replicas).await;
        if matches!(written, Ok(_) | Err(RequestError::Conflict)) {
            self.superseded_version = read.resource_version;
        }
        let written = written?;
        if let Some((_, Ok((_, polled)))) = &mut self.polled {
            *polled = written;
        }
        Ok(())
    }

    async fn poll(&self, engine: &ScalingEngine, known: Option<ScalePath>) -> PollResult {
        let path = match known {
            Some(path) => path,
            None => self.find_path(engine).await?,
        };
        let scale = engine.client.get_scale(&path, Priority::Poll).await?;
        Ok((path, scale))
    }

    async fn find_path(&self, engine: &ScalingEngine) -> Result<ScalePath, RequestError> {
        (engine
            .client
            .find_scale(&self.namespace, &self.api_version, &self.object))
        .await
    }
}
