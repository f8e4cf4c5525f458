//! One node group of Cluster API, with its `Machine`s.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use anyhow::{Context, Result};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Cloud, GroupSpec, api::Kind};
use crate::{Node, Usage, fleet::removal::remove_node};

const DELETE_FIRST: &str = "cluster.x-k8s.io/delete-machine";
const GROUP_LABEL: &str = "lab.example/group";
pub(in crate::fleet) const IDLE_NODE: Usage = Usage::new(50, 256);

/// What becomes of a Machine that has no node yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Boot {
    Prompt,
    /// It waits until the boot is set to something else.
    Held,
    /// Its status says that it has failed.
    Failing,
}

/// A handle on a node group.
#[derive(Clone)]
pub struct Group {
    cloud: Arc<Cloud>,
    spec: Arc<GroupSpec>,
    state: Arc<Mutex<State>>,
}

struct State {
    boot: Boot,
    sizes: Vec<usize>,
    machines: usize,
    /// The reference to what owns the Machines, once there is one.
    owner: Option<Value>,
    stranded: Vec<String>,
}

impl Group {
    pub(super) fn new(cloud: Arc<Cloud>, spec: GroupSpec, boot: Boot) -> Self {
        let state = State {
            boot,
            sizes: vec![0],
            machines: 0,
            owner: None,
            stranded: Vec::new(),
        };
        Self {
            cloud,
            spec: spec.into(),
            state: Arc::new(Mutex::new(state)),
        }
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// Every value that `spec.replicas` has had, from the first 0.
    pub fn sizes(&self) -> Vec<usize> {
        self.state.lock().sizes.clone()
    }

    pub fn size(&self) -> usize {
        self.sizes().pop().unwrap_or(0)
    }

    /// Whether the provider has caught up with `spec.replicas`.
    pub fn has_all_machines(&self) -> bool {
        let size = self.size();
        self.state.lock().machines == size
    }

    /// Each has the name of its Machine.
    pub fn nodes(&self) -> Vec<Node> {
        let mut nodes = self.cloud.commons.roster.all();
        nodes.retain(|it| it.name().rsplit_once('-').map(|it| it.0) == Some(self.name()));
        nodes
    }

    /// The pods, other than a DaemonSet's, that were still on a node when its Machine went.
    pub fn stranded_pods(&self) -> Vec<String> {
        self.state.lock().stranded.clone()
    }

    pub fn set_boot(&self, boot: Boot) {
        self.state.lock().boot = boot;
        self.cloud.has_work.notify_one();
    }

    pub(super) fn kind(&self) -> Kind {
        self.spec.kind
    }

    pub(super) fn note_size(&self, size: usize) {
        let sizes = &mut self.state.lock().sizes;
        sizes.push(size);
        sizes.dedup();
    }

    pub(super) async fn create(&self) -> Result<()> {
        let api = &self.cloud.api;
        (api.create(Kind::LabMachineTemplate, self.spec.template())).await?;
        let mut parent = api
            .create(self.spec.kind, self.spec.deployment(api))
            .await?;
        if self.spec.kind == Kind::MachineDeployment {
            let metadata = json!({"name": self.name(), "ownerReferences": [owner(&parent)?]});
            parent = (api.create(Kind::MachineSet, json!({"metadata": metadata}))).await?;
        }
        self.state.lock().owner = Some(owner(&parent)?);
        self.cloud.has_work.notify_one();
        Ok(())
    }

    pub(super) async fn reconcile(&self) -> Result<()> {
        let Some(owner) = self.state.lock().owner.clone() else {
            return Ok(());
        };
        let own = ListParams::default().labels(&format!("{GROUP_LABEL}={}", self.name()));
        let size = self.size();
        let mut machines = self.machines().list(&own).await?.items;
        // Unless told otherwise it takes the oldest, which is seldom the one that should go.
        machines.sort_by_key(|it| (!it.annotations().contains_key(DELETE_FIRST), index_of(it)));
        let surplus = machines.len().saturating_sub(size);
        for machine in machines.drain(..surplus) {
            self.remove(&machine.name_any()).await?;
        }
        while machines.len() < size {
            machines.push(self.order(&owner).await?);
        }
        self.state.lock().machines = size;
        for machine in machines.iter().filter(|it| it.data["status"].is_null()) {
            let boot = self.state.lock().boot;
            let status = match boot {
                Boot::Prompt => self.boot(machine).await?,
                Boot::Held => continue,
                Boot::Failing => self.cloud.api.failure("the zone has no such machines left"),
            };
            (self.patch(&machine.name_any(), json!({"status": status}))).await?;
        }
        Ok(())
    }

    async fn order(&self, owner: &Value) -> Result<DynamicObject> {
        let index = self.cloud.commons.nodes_started.fetch_add(1, Relaxed);
        let name = format!("{}-{index}", self.name());
        let machine = json!({
            "metadata": {
                "name": name,
                "labels": {GROUP_LABEL: self.name()},
                "ownerReferences": [owner],
                "finalizers": ["machine.cluster.x-k8s.io"],
            },
            "spec": {"providerID": provider_id(&name)},
        });
        self.cloud.api.create(Kind::Machine, machine).await
    }

    /// Returns the Machine's new status.
    async fn boot(&self, machine: &DynamicObject) -> Result<Value> {
        let (name, commons) = (machine.name_any(), &self.cloud.commons);
        if commons.roster.get(&name).is_none() {
            let index = index_of(machine).context("the Machine is not the provider's")?;
            let shape = |node: &mut _| self.spec.shape(node, &provider_id(&name));
            Node::start_as(commons.clone(), index, name.clone(), IDLE_NODE, shape).await?;
        }
        Ok(json!({"nodeRef": {"name": name}}))
    }

    async fn remove(&self, name: &str) -> Result<()> {
        let commons = &self.cloud.commons;
        (self.machines().delete(name, &DeleteParams::default())).await?;
        let stranded = remove_node(commons, name).await?;
        self.state.lock().stranded.extend(stranded);
        (self.patch(name, json!({"metadata": {"finalizers": null}}))).await
    }

    async fn patch(&self, machine: &str, patch: Value) -> Result<()> {
        let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
        self.machines().patch(machine, &params, &patch).await?;
        Ok(())
    }

    fn machines(&self) -> Api<DynamicObject> {
        self.cloud.api.objects(Kind::Machine)
    }
}

fn owner(object: &DynamicObject) -> Result<Value> {
    let types = object.types.as_ref().context("the object has no kind")?;
    Ok(json!({
        "apiVersion": types.api_version,
        "kind": types.kind,
        "name": object.name_any(),
        "uid": object.uid(),
        "controller": true,
    }))
}

/// The node's place in the fleet, which ends its name.
fn index_of(machine: &DynamicObject) -> Option<u16> {
    machine.name_any().rsplit('-').next()?.parse().ok()
}

fn provider_id(machine: &str) -> String {
    format!("lab:///{machine}")
}
