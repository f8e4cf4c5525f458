//! What the infrastructure providers' machine templates say about a node.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use futures::{StreamExt, stream};
use kube::{Api, Client, api::DynamicObject};
use serde_json::Value;
use tokio::time::Instant;
use tracing::warn;

use super::{
    kinds::MACHINE_POOL,
    records::{MachineTemplateRef, ScalableResource},
};
use crate::{
    cluster::{RequestError, with_request_timeout},
    model::{Name, Resources, is_dns_subdomain, scaling::Replicas},
};

/// A provider fills in a template's status some time after the template is made.
const TEMPLATE_REFRESH: Duration = Duration::from_mins(1);
const READS_AT_ONCE: usize = 8;
const POOL_WITHOUT_MACHINES: &str = "its infrastructure provider reports no \
    status.infrastructureMachineKind. Without Machines, a scale-down could delete any of its nodes";

#[derive(Debug, thiserror::Error)]
#[error("no {0} is served by that name")]
struct UnknownTemplate(String);

struct MachineTemplateStatus {
    capacity: Resources,
    os: Option<Name>,
    architecture: Option<Name>,
    /// Whether the provider makes a Machine for each instance of a pool.
    has_pool_machines: bool,
}

/// Templates are of any kind, and so are read, not watched.
#[derive(Default)]
pub struct MachineTemplateCache(HashMap<MachineTemplateRef, TemplateLookup>);

struct TemplateLookup {
    at: Instant,
    /// The last that could be read.
    status: Option<MachineTemplateStatus>,
}

impl TemplateLookup {
    fn is_stale(&self, replicas: Replicas, now: Instant) -> bool {
        (replicas == 0 || self.status.is_none()) && now >= self.at + TEMPLATE_REFRESH
    }
}

impl MachineTemplateCache {
    /// Adds to each group what the status of its template says.
    pub async fn complete(&mut self, client: &Client, groups: &mut [ScalableResource]) {
        self.refresh(client, groups).await;
        for ScalableResource {
            group,
            infrastructure,
            ..
        } in groups
        {
            let lookup = infrastructure.as_ref().and_then(|it| self.0.get(it));
            let status = lookup.and_then(|it| it.status.as_ref());
            let has_machines =
                !group.instances.is_empty() || status.is_some_and(|it| it.has_pool_machines);
            if group.kind == MACHINE_POOL && !has_machines {
                group
                    .not_resizable_reason
                    .get_or_insert_with(|| POOL_WITHOUT_MACHINES.into());
            }
            if let Some(status) = status {
                group.template.capacity.clone_from(&status.capacity);
                group.template.os.clone_from(&status.os);
                group.template.architecture.clone_from(&status.architecture);
            }
        }
    }

    async fn refresh(&mut self, client: &Client, groups: &[ScalableResource]) {
        let (mut known, mut due) = (std::mem::take(&mut self.0), HashSet::new());
        for ScalableResource {
            group,
            infrastructure,
            ..
        } in groups
        {
            let (Some(template), Some(_)) = (infrastructure, group.options()) else {
                continue;
            };
            self.0.extend(known.remove_entry(template));
            let is_stale = |it: &TemplateLookup| it.is_stale(group.replicas, Instant::now());
            if self.0.get(template).is_none_or(is_stale) {
                due.insert(template.clone());
            }
        }
        let read = |template| async move {
            (
                get_template_status(client.clone(), &template).await,
                template,
            )
        };
        let mut reads = stream::iter(due).map(read).buffer_unordered(READS_AT_ONCE);
        while let Some((status, template)) = reads.next().await {
            let earlier = self.0.remove(&template);
            if let (Err(error), None) = (&status, &earlier) {
                let (error, MachineTemplateRef { kind, name, .. }) = (error.to_string(), &template);
                warn!(
                    error,
                    "continuing without the capacity of the {kind} {name}"
                );
            }
            let lookup = TemplateLookup {
                at: Instant::now(),
                status: status.ok().or(earlier.and_then(|it| it.status)),
            };
            self.0.insert(template, lookup);
        }
    }
}

async fn get_template_status(
    client: Client,
    template: &MachineTemplateRef,
) -> Result<MachineTemplateStatus, RequestError> {
    let unknown = || RequestError::other(UnknownTemplate(template.kind.to_string()));
    // The name goes into a URL, where it must not lead elsewhere.
    if !is_dns_subdomain(&template.name) {
        return Err(unknown());
    }
    let group = with_request_timeout(kube::discovery::group(&client, &template.api_group)).await?;
    let (resource, _) = group.recommended_kind(&template.kind).ok_or_else(unknown)?;
    let api = Api::<DynamicObject>::namespaced_with(client, &template.namespace, &resource);
    Ok(parse_template_status(
        &with_request_timeout(api.get(&template.name)).await?.data["status"],
    ))
}

fn parse_template_status(status: &Value) -> MachineTemplateStatus {
    let mut capacity = Resources::default();
    for (name, amount) in status["capacity"].as_object().into_iter().flatten() {
        let text = (amount.as_str()).map_or_else(|| amount.to_string(), str::to_owned);
        capacity.set(name, text.parse().unwrap_or_default());
    }
    let info = |key| status["nodeInfo"][key].as_str().map(Name::from);
    MachineTemplateStatus {
        capacity,
        os: info("operatingSystem"),
        architecture: info("architecture"),
        has_pool_machines: status["infrastructureMachineKind"]
            .as_str()
            .is_some_and(|it| !it.is_empty()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_that_could_not_be_read_is_read_again_at_any_size() {
        let (at, status) = (Instant::now(), None);
        let failed = TemplateLookup { at, status };
        assert!(!failed.is_stale(3, at));
        assert!(failed.is_stale(3, at + TEMPLATE_REFRESH));
    }
}
