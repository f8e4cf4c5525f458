//! The three kinds that can be a node group.

use std::collections::BTreeMap;

use k8s_openapi::Resource;
use serde::Deserialize;

use super::machine::MachineSpec;
use crate::{
    cluster::{
        cluster_api::{
            kinds::{DeploymentKind, PoolKind, SetKind},
            records::{MachineSet, MachineTemplateRef, ScalableResource},
        },
        decode::{
            condition::{Condition, has_reason},
            interner::InternPools,
            partial::{Decode, PartialObject},
        },
    },
    model::{
        Name,
        node_group::{InstanceTemplate, NodeGroup, NodeGroupOptions},
    },
};

const DEPLOYMENT_LABEL: &str = "cluster.x-k8s.io/deployment-name";
const REPLICAS_MANAGED_BY: &str = "cluster.x-k8s.io/replicas-managed-by";
const PAUSED: &str = "cluster.x-k8s.io/paused";
const REVISION: &str = "machinedeployment.clusters.x-k8s.io/revision";
const MISSING_CAPACITY_HINT: &str =
    "needs the annotations capacity.cluster-autoscaler.kubernetes.io/cpu and …/memory";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupSpec {
    cluster_name: Name,
    replicas: Option<u32>,
    paused: bool,
    template: MachineTemplate,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct MachineTemplate {
    metadata: TemplateMetadata,
    spec: MachineSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct TemplateMetadata {
    labels: BTreeMap<Name, Name>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct GroupStatus {
    replicas: Option<i64>,
    conditions: Vec<Condition>,
    v1beta2: Option<Box<Self>>,
}

impl GroupStatus {
    fn conditions(&self) -> &[Condition] {
        &self.v1beta2.as_deref().unwrap_or(self).conditions
    }
}

impl<const V: usize> Decode for DeploymentKind<V> {
    type Kind = Self;
    type Spec = GroupSpec;
    type Status = GroupStatus;
    type Record = ScalableResource;

    fn decode(deployment: PartialObject<Self>, pools: &mut InternPools) -> ScalableResource {
        decode_group(&deployment, pools)
    }
}

impl<const V: usize> Decode for PoolKind<V> {
    const IS_OPTIONAL: bool = true;

    type Kind = Self;
    type Spec = GroupSpec;
    type Status = GroupStatus;
    type Record = ScalableResource;

    fn decode(pool: PartialObject<Self>, pools: &mut InternPools) -> ScalableResource {
        let mut resource = decode_group(&pool, pools);
        resource.group.is_rolling_out =
            has_reason(pool.status.conditions(), "RollingOut", "RollingOut");
        if (pool.annotation(REPLICAS_MANAGED_BY)).is_some_and(|it| it != "false") {
            let reason = format!(
                "its annotation {REPLICAS_MANAGED_BY} says that another controller manages its size"
            );
            resource.group.not_resizable_reason = Some(reason.as_str().into());
        }
        resource
    }
}

impl<const V: usize> Decode for SetKind<V> {
    type Kind = Self;
    type Spec = GroupSpec;
    type Status = GroupStatus;
    type Record = MachineSet;

    fn decode(set: PartialObject<Self>, pools: &mut InternPools) -> MachineSet {
        let revision = set.annotation(REVISION).and_then(|it| it.parse().ok());
        // A MachineDeployment copies its annotations to its sets, and adopts one that has lost its owner.
        let is_standalone = set.controller_ref().is_none()
            && !(set.metadata.labels.iter()).any(|it| it.contains_key(DEPLOYMENT_LABEL));
        MachineSet {
            namespace: pools.intern(set.namespace()),
            name: set.name().into(),
            uid: set.uid().into(),
            owner: set.controller_ref().map(|it| it.uid.as_str().into()),
            revision: revision.unwrap_or(0),
            is_in_use: set.spec.replicas > Some(0) || set.status.replicas > Some(0),
            standalone: is_standalone.then(|| decode_group(&set, pools).into()),
        }
    }
}

fn decode_group<T: Decode<Spec = GroupSpec, Status = GroupStatus>>(
    group: &PartialObject<T>,
    pools: &mut InternPools,
) -> ScalableResource {
    let (spec, metadata) = (&group.spec, &group.metadata);
    let namespace = pools.intern(group.namespace());
    let labels = spec.template.metadata.labels.iter();
    let machine = &spec.template.spec;
    let infrastructure = (machine.infrastructure_ref.as_ref()).map(|it| MachineTemplateRef {
        api_group: it.api_group.split('/').next().unwrap_or_default().into(),
        kind: it.kind.clone(),
        namespace: namespace.clone(),
        name: it.name.clone(),
    });
    let template = InstanceTemplate {
        id: (infrastructure.as_ref()).map_or_else(Name::default, |it| {
            format!("{}/{}/{}", it.api_group, it.kind, it.name)
                .as_str()
                .into()
        }),
        labels: (labels.filter(|(key, _)| is_label_propagated_to_nodes(key)))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect(),
        taints: (machine.taints.iter().filter_map(|it| it.to_taint(pools))).collect(),
        missing_capacity_hint: pools.intern(MISSING_CAPACITY_HINT),
        ..InstanceTemplate::default()
    };
    let node_group = NodeGroup {
        kind: T::Kind::KIND,
        name: group.name().into(),
        uid: group.uid().into(),
        resource_version: metadata.resource_version.clone(),
        replicas: spec.replicas.unwrap_or(0),
        is_paused: spec.paused
                || spec.replicas.is_none()
                || group.annotation(PAUSED).is_some()
                // This condition also shows that the whole Cluster is paused.
                || has_reason(group.status.conditions(), "Paused", "Paused")
                || metadata.deletion_timestamp.is_some(),
        options: metadata
            .annotations
            .as_ref()
            .map_or(Ok(None), NodeGroupOptions::from_annotations),
        template,
        namespace,
        ..NodeGroup::default()
    };
    ScalableResource {
        group: node_group,
        labels: pools.intern_labels(metadata.labels.as_ref()),
        cluster: spec.cluster_name.clone(),
        infrastructure,
    }
}

fn is_label_propagated_to_nodes(label: &str) -> bool {
    let domain = label.split('/').next().unwrap_or_default();
    let is_under = |parent| {
        (domain.strip_suffix(parent)).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    domain == "node-role.kubernetes.io"
        || is_under("node-restriction.kubernetes.io")
        || is_under("node.cluster.x-k8s.io")
}
