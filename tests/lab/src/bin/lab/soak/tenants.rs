//! What the controllers could harm. A wrong write leaves a trace that lasts, such as a higher
//! generation, so a look after each fault finds it.
//!
//! | Object | Must |
//! | --- | --- |
//! | The Deployment `steady` | never be scaled. One pod's usage taken as zero would shrink it. |
//! | The Deployment `ordered`, and the namespace's quota | follow each order, and change at no other time. |
//! | The pods `placed-*` | never be evicted. One's Node comes and goes. |
//! | The pod `stray` | be evicted. |

use anyhow::{Context, Result, ensure};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
};
use plimsoll_lab::{Lab, Node, PATIENCE, Pod, PodSpec, Usage, eventually, objects};
use serde_json::{Value, json};

use super::churn::ChurningFleet;

const NAMESPACE: &str = "tenant";
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/tenant/deployments";
const CLAIMS: &str = "/apis/cagip.github.com/v1/namespaces/tenant/resourcequotaclaims";
const QUOTA: &str = "/api/v1/namespaces/tenant/resourcequotas/managed-quota";
/// The claim that does not fit.
const EXCESS: &str = "excess";
const PODS: &str = "/api/v1/namespaces/tenant/pods";
/// Of a request of 100m and a target of 50 %: just within the tolerance.
const STEADY: Usage = Usage::new(46, 16);
const IDLE: Usage = Usage::new(5, 16);
const CORES_PER_NODE: usize = 16;

pub struct Tenants {
    client: Client,
    nodes: Vec<Node>,
    steady: Vec<Pod>,
    orders: usize,
    /// The generation of `ordered` and the quota's limits, when the last order was carried out.
    carried_out: Option<(Value, Value)>,
}

impl Tenants {
    pub async fn create(lab: &Lab, population: &ChurningFleet) -> Result<Self> {
        lab.grant_autoscalers().await?;
        lab.grant_quotas().await?;
        lab.grant_affinity().await?;
        let nodes = population.permanent_nodes().to_vec();
        let mut steady = Vec::new();
        for node in &nodes {
            steady.push(node.run(steady_pod(node.name(), STEADY)).await?);
        }
        for node in [population.transient_node(), &nodes[0]] {
            let name = format!("placed-{}", node.name());
            node.run(annotated_pod(&name, "linux")).await?;
        }
        nodes[0].run(annotated_pod("stray", "windows")).await?;

        let this = Self {
            client: lab.client(),
            nodes,
            steady,
            orders: 0,
            carried_out: None,
        };
        let count = this.nodes.len();
        for app in ["steady", "ordered"] {
            let template = objects::template(app);
            (this.apply(objects::deployment(NAMESPACE, app, count, &template))).await?;
        }
        eventually("the CRDs are served", PATIENCE, async || {
            this.get(CLAIMS).await?;
            this.apply(autoscaler("steady", 1, count)).await
        })
        .await?;
        Ok(this)
    }

    /// Asks for another count and another quota.
    pub async fn order(&mut self) -> Result<()> {
        self.orders += 1;
        let (replicas, cores) = self.wanted();
        self.apply(autoscaler("ordered", replicas, replicas))
            .await?;
        self.claim(&format!("order-{}", self.orders), cores).await
    }

    pub async fn await_order(&mut self) -> Result<()> {
        let (replicas, cores) = self.wanted();
        eventually("the controllers act", PATIENCE, async || {
            let count = &self.get(&format!("{DEPLOYMENTS}/ordered")).await?["spec"]["replicas"];
            ensure!(*count == replicas, "{count} replicas, not {replicas}");
            let quota = &self.get(QUOTA).await?["spec"]["hard"]["cpu"];
            ensure!(*quota == *cores.to_string(), "{quota} cores, not {cores}");
            Ok(())
        })
        .await?;
        self.carried_out = Some(self.ordered_state().await?);
        Ok(())
    }

    pub async fn ensure_unharmed(&self) -> Result<()> {
        let steady = self.get(&format!("{DEPLOYMENTS}/steady")).await?;
        ensure!(
            steady["metadata"]["generation"] == 1,
            "a steady Deployment was scaled to {}",
            steady["spec"]["replicas"]
        );
        for node in ["node-0", self.nodes[0].name()] {
            let name = format!("placed-{node}");
            ensure!(!self.is_evicted(&name).await?, "{name} was evicted");
        }
        if let Some(before) = &self.carried_out {
            let now = self.ordered_state().await?;
            ensure!(now == *before, "{before:?} was overwritten with {now:?}");
        }
        Ok(())
    }

    pub async fn await_mismatched_pod_evicted(&self) -> Result<()> {
        eventually("the stray pod is evicted", PATIENCE, async || {
            ensure!(self.is_evicted("stray").await?);
            Ok(())
        })
        .await
    }

    /// Changes the cluster so that an old picture of it calls for a grant and a scale-down, and
    /// the true one for neither. Returns a new pod, which has taken the others' load.
    pub async fn make_caches_stale(&self) -> Result<Pod> {
        self.cordon(true).await?;
        (self.claim(EXCESS, self.nodes.len() * CORES_PER_NODE * 3 / 4)).await?;
        let all = Usage::new(60 * self.steady.len() as u64, 16);
        let newcomer = self.nodes[0].run(steady_pod("newcomer", all)).await?;
        self.set_usage(IDLE)?;
        Ok(newcomer)
    }

    pub fn return_the_load(&self) -> Result<()> {
        self.set_usage(STEADY)
    }

    /// Waits for the verdict on the claim that did not fit, and then makes room again.
    pub async fn await_refusal(&self) -> Result<()> {
        let path = format!("{CLAIMS}/{EXCESS}");
        let phase = eventually("the claim is decided", PATIENCE, async || {
            let phase = self.get(&path).await?["status"]["phase"].take();
            phase.as_str().map(String::from).context("it is open")
        });
        ensure!(phase.await? == "REJECTED", "missing room was granted");
        let delete = http::Request::delete(&path).body(Vec::new())?;
        self.client.request_text(delete).await?;
        self.cordon(false).await
    }

    /// Replicas and cores, which rise and fall.
    fn wanted(&self) -> (usize, usize) {
        (1 + self.orders % 5, 10 + self.orders % 5)
    }

    async fn ordered_state(&self) -> Result<(Value, Value)> {
        let mut ordered = self.get(&format!("{DEPLOYMENTS}/ordered")).await?;
        let quota = self.get(QUOTA).await?["spec"]["hard"].take();
        Ok((ordered["metadata"]["generation"].take(), quota))
    }

    async fn is_evicted(&self, pod: &str) -> Result<bool> {
        let pod = self.get(&format!("{PODS}/{pod}")).await?;
        Ok(pod["metadata"]["deletionTimestamp"].is_string())
    }

    fn set_usage(&self, usage: Usage) -> Result<()> {
        (self.steady.iter()).try_for_each(|pod| pod.set_usage("app", usage))
    }

    /// Half of the nodes.
    async fn cordon(&self, is_cordoned: bool) -> Result<()> {
        for node in self.nodes.iter().step_by(2) {
            self.apply(json!({
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {"name": node.name()},
                "spec": {"unschedulable": is_cordoned},
            }))
            .await?;
        }
        Ok(())
    }

    async fn claim(&self, name: &str, cores: usize) -> Result<()> {
        let kept = json!({"plimsoll.dev/keep": (name == EXCESS).to_string()});
        self.apply(json!({
            "apiVersion": "cagip.github.com/v1",
            "kind": "ResourceQuotaClaim",
            "metadata": {"namespace": NAMESPACE, "name": name, "annotations": kept},
            "spec": {"cpu": cores.to_string(), "memory": "8Gi"},
        }))
        .await
    }

    async fn get(&self, path: &str) -> Result<Value> {
        let request = http::Request::get(path).body(Vec::new())?;
        self.client.request(request).await.context(path.to_owned())
    }

    /// Cheaper than kubectl.
    async fn apply(&self, object: Value) -> Result<()> {
        let object: DynamicObject = serde_json::from_value(object)?;
        let kind = GroupVersionKind::try_from(&object.types.clone().unwrap_or_default())?;
        let (client, resource) = (self.client.clone(), ApiResource::from_gvk(&kind));
        let api: Api<DynamicObject> = match &object.metadata.namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        };
        let name = object.metadata.name.clone().unwrap_or_default();
        let params = PatchParams::apply("soak").force();
        api.patch(&name, &params, &Patch::Apply(object)).await?;
        Ok(())
    }
}

/// It shrinks as soon as an `Autoscaler` can.
fn autoscaler(app: &str, min: usize, max: usize) -> Value {
    let mut autoscaler = objects::autoscaler(NAMESPACE, app, &[objects::cpu_metric(50)]);
    let spec = &mut autoscaler["spec"];
    spec["minReplicas"] = min.into();
    spec["maxReplicas"] = max.into();
    spec["behavior"] = json!({"scaleDown": {"stabilizationWindowSeconds": 0}});
    autoscaler
}

fn steady_pod(suffix: &str, usage: Usage) -> PodSpec {
    let requests = json!({"requests": {"cpu": "100m", "memory": "16Mi"}});
    let spec = PodSpec::new(NAMESPACE, &format!("steady-{suffix}")).label("app", "steady");
    spec.container("app", usage).edit(|pod| {
        for container in &mut pod.spec.get_or_insert_default().containers {
            container.resources = serde_json::from_value(requests.clone()).ok();
        }
    })
}

fn annotated_pod(name: &str, os: &str) -> PodSpec {
    let selector = [("kubernetes.io/os".to_owned(), os.to_owned())].into();
    (PodSpec::new(NAMESPACE, name).container("app", IDLE))
        .annotation("plimsoll.dev/node-affinity", "RequiredDuringExecution")
        .edit(|pod| pod.spec.get_or_insert_default().node_selector = Some(selector))
}
