//! A steady workload and an autoscaler's spec, drawn from a seed.

use k8s_openapi::api::core::v1 as core;
use plimsoll_lab::{Cpu, PodSpec, SeededRng, Usage};
use serde_json::{Value, json};

use crate::support::NAMESPACE;

const CPU_REQUEST: u64 = 100;
const MEMORY_REQUEST: u64 = 128;
/// Each a prime above any number of pods. No ratio then lands exactly on a whole count or on the
/// tolerance, where the HPA's floating point may round the wrong way.
const TARGETS: [u64; 5] = [23, 37, 53, 61, 79];
/// Usage in percent of the target, thick around the tolerance.
const LOADS: [u64; 13] = [15, 40, 70, 87, 89, 91, 100, 109, 111, 113, 140, 200, 320];

#[derive(Debug)]
pub struct Situation {
    pub name: String,
    pub pods: Vec<Member>,
    containers: Vec<&'static str>,
    metrics: Vec<Value>,
    min: u64,
    max: u64,
}

#[derive(Debug)]
pub enum Member {
    /// With what each container uses.
    Measured(Vec<Usage>),
    Unmeasured,
    Pending,
}

impl Situation {
    pub fn new(seed: u64) -> Self {
        let dice = &mut SeededRng::new(seed);
        let containers = dice.pick(&[&["app"][..], &["app", "helper"], &["app", "sidecar"]]);
        let target = dice.pick(&TARGETS);
        let (cpu, memory) = (target * dice.pick(&LOADS), target * dice.pick(&LOADS));
        let usage = |dice: &mut SeededRng| {
            let mut amount = |load: u64, request: u64| {
                (load * request * (95 + dice.below(11))).div_ceil(1_000_000)
            };
            let mut usage = Usage::new(amount(cpu, CPU_REQUEST), amount(memory, MEMORY_REQUEST));
            // Both round up to a millicore, which must not depend on the last digit of a rate.
            usage.cpu = Cpu {
                nanocores: usage.cpu.nanocores - 500_000,
            };
            usage
        };
        let pods = (0..=dice.below(6)).map(|n| match dice.below(7) {
            0 if n > 0 => Member::Pending,
            1 if n > 0 => Member::Unmeasured,
            _ => Member::Measured(containers.iter().map(|_| usage(dice)).collect()),
        });
        let pods = pods.collect();
        let metrics = (0..dice.pick(&[1, 1, 2, 3])).map(|_| metric(dice, containers, target));
        let metrics = metrics.collect();
        let min = dice.pick(&[1, 1, 1, 2, 4]);
        Self {
            name: format!("seed-{seed}"),
            pods,
            containers: containers.to_vec(),
            metrics,
            min,
            max: min + dice.pick(&[1, 4, 30, 30, 30]),
        }
    }

    /// With no window and no policy in the way, so that the answer comes in one step.
    pub fn spec(&self, target: &Value) -> Value {
        let policy = json!({"type": "Pods", "value": 100, "periodSeconds": 1});
        let at_once = json!({"stabilizationWindowSeconds": 0, "policies": [policy]});
        json!({
            "scaleTargetRef": target,
            "minReplicas": self.min,
            "maxReplicas": self.max,
            "metrics": self.metrics,
            "behavior": {"scaleUp": at_once, "scaleDown": at_once},
        })
    }

    /// Bound to a node that does not exist, unless the fleet runs it.
    pub fn pod(&self, name: &str) -> serde_json::Result<core::Pod> {
        let requests =
            json!({"cpu": format!("{CPU_REQUEST}m"), "memory": format!("{MEMORY_REQUEST}Mi")});
        let (mut containers, mut sidecars) = (Vec::new(), Vec::new());
        for &name in &self.containers {
            let mut container = json!({"name": name, "image": "lab.local/app:1", "resources": {"requests": requests}});
            if name == "sidecar" {
                container["restartPolicy"] = "Always".into();
                sidecars.push(container);
            } else {
                containers.push(container);
            }
        }
        serde_json::from_value(json!({
            "metadata": {"name": name, "namespace": NAMESPACE, "labels": {"app": self.name}},
            "spec": {"nodeName": "elsewhere", "containers": containers, "initContainers": sidecars},
        }))
    }

    pub fn using(&self, pod: core::Pod, usage: &[Usage]) -> PodSpec {
        let each = self.containers.iter().zip(usage);
        each.fold(PodSpec::from_object(pod), |pod, (name, usage)| {
            pod.usage(name, *usage)
        })
    }
}

/// A metric whose target comes to about `percent` of the requests.
fn metric(dice: &mut SeededRng, containers: &[&str], percent: u64) -> Value {
    let resource = dice.pick(&["cpu", "memory"]);
    let container = (dice.below(3) == 0).then(|| dice.pick(containers));
    let summed = container.map_or(containers.len() as u64, |_| 1);
    let average = |amount: String| json!({"type": "AverageValue", "averageValue": amount});
    let target = match (dice.below(2), resource) {
        (0, _) => json!({"type": "Utilization", "averageUtilization": percent}),
        (_, "cpu") => average(format!("{}m", summed * percent * CPU_REQUEST / 100)),
        _ => average(((summed * percent * (MEMORY_REQUEST << 20) / 100) | 1).to_string()),
    };
    let mut source = json!({"name": resource, "target": target});
    let Some(container) = container else {
        return json!({"type": "Resource", "resource": source});
    };
    source["container"] = container.into();
    json!({"type": "ContainerResource", "containerResource": source})
}
