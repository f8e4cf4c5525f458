//! An `Autoscaler`'s view of its target: from the watch for a built-in kind, else by polling.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    cluster::{CallError, Index, Revision, Scale, Scaler},
    control::Context,
    model::{
        Controller, Name, ObjectRef, Pod, Selector,
        scaling::{Replicas, ScalingSpec},
    },
};

pub const POLL_PERIOD: Duration = Duration::from_secs(15);

type Polled = Result<(Scaler, Scale), String>;

#[derive(Default)]
pub struct Target {
    polled: Option<(Instant, Polled)>,
    /// A version that is known to be outdated, though the watch may still show it.
    superseded: Option<String>,
    selection: Option<Selection>,
}

/// Kept because picking pods out of a namespace costs more than all the rest of an evaluation.
struct Selection {
    selector: Selector,
    revision: [Revision; 2],
    pods: Vec<Arc<Pod>>,
}

impl Target {
    pub fn pods(
        &mut self,
        index: &Index,
        namespace: &Name,
        target: &ObjectRef,
        selector: &Selector,
    ) -> Vec<Arc<Pod>> {
        let revision = index.ownership_revision(namespace);
        (self.selection).take_if(|it| it.revision != revision || it.selector != *selector);
        let select = || Selection {
            selector: selector.clone(),
            revision,
            pods: index.pods_of(namespace, target, selector),
        };
        self.selection.get_or_insert_with(select).pods.clone()
    }

    /// `None` while the watch has yet to show the last change.
    pub async fn scale(
        &mut self,
        context: &Context,
        namespace: &Name,
        spec: &ScalingSpec,
    ) -> Option<Result<Scale, String>> {
        let Some(workloads) = spec
            .target
            .known_kind()
            .and_then(|kind| context.index.workloads(kind))
        else {
            if self
                .polled
                .as_ref()
                .is_none_or(|(at, _)| at.elapsed() >= POLL_PERIOD)
            {
                self.polled = Some((
                    Instant::now(),
                    Box::pin(self.poll(context, namespace, spec))
                        .await
                        .map_err(|it| it.to_string()),
                ));
            }
            return self
                .polled
                .as_ref()
                .map(|(_, result)| result.clone().map(|(_, scale)| scale));
        };
        let Some(workload) = workloads.get(Some(namespace), &spec.target.name) else {
            return Some(Err(format!(
                "there is no {} {}",
                spec.target.kind, spec.target.name
            )));
        };
        let (selector, resource_version) =
            (workload.selector.clone(), workload.resource_version.clone());
        (resource_version != self.superseded).then_some(Ok(Scale {
            replicas: workload.replicas,
            selector,
            resource_version,
        }))
    }

    pub async fn write(
        &mut self,
        context: &Context,
        namespace: &Name,
        spec: &ScalingSpec,
        read: &Scale,
        replicas: Replicas,
    ) -> Result<(), CallError> {
        let scaler = self.scaler(context, namespace, spec).await?;
        let mut read = read.clone();
        if self.polled.is_some() {
            // A poll is nearly always older than the object's last change of status.
            let fresh = scaler.read().await?;
            self.polled = Some((Instant::now(), Ok((scaler.clone(), fresh.clone()))));
            if (fresh.replicas, &fresh.selector) != (read.replicas, &read.selector) {
                return Err(CallError::Conflict);
            }
            read = fresh;
        }
        // The calls above take time, in which the Lease or the switch may have gone.
        context.ensure_on(Controller::Autoscaler)?;
        let written = scaler.write(&read, replicas).await;
        if matches!(written, Ok(_) | Err(CallError::Conflict)) {
            self.superseded = read.resource_version;
        }
        let written = written?;
        if let Some((_, polled)) = &mut self.polled {
            *polled = Ok((scaler, written));
        }
        Ok(())
    }

    async fn poll(
        &self,
        context: &Context,
        namespace: &Name,
        spec: &ScalingSpec,
    ) -> Result<(Scaler, Scale), CallError> {
        let scaler = self.scaler(context, namespace, spec).await?;
        let scale = scaler.read().await?;
        Ok((scaler, scale))
    }

    async fn scaler(
        &self,
        context: &Context,
        namespace: &Name,
        spec: &ScalingSpec,
    ) -> Result<Scaler, CallError> {
        match &self.polled {
            Some((_, Ok((scaler, _)))) => Ok(scaler.clone()),
            _ => {
                context
                    .writer
                    .scaler(namespace, &spec.target_api_version, &spec.target)
                    .await
            }
        }
    }
}
