//! A pod's requests, which the HPA counts in one way, and the scheduler and quotas in another.

use super::wire::{
    Container, ContainerStatus, PodSpec, PodStatus, ResourceList, ResourceRequirements,
};
use crate::{
    cluster::decode::{condition::has_reason, interner::InternPools},
    model::{CpuMemoryRequest, Milli, PodRequests, Quantity, Resources},
};

pub fn requests_by_container(spec: &PodSpec, pools: &mut InternPools) -> PodRequests {
    let request = |ResourceRequirements { requests }: &ResourceRequirements| {
        let amount = |name| {
            requests
                .get(name)?
                .text
                .parse()
                .ok()
                .map(Milli::from_quantity)
        };
        CpuMemoryRequest {
            cpu: amount("cpu"),
            memory: amount("memory"),
        }
    };
    let named = |it: &Container| (pools.intern(&it.name), request(&it.resources));
    PodRequests {
        containers: spec.app_and_sidecars().map(named).collect(),
        pod: pod_level_request(spec),
    }
}

/// Once a pod has any request of its own, the HPA sums all of its spec as the scheduler does.
fn pod_level_request(spec: &PodSpec) -> CpuMemoryRequest {
    let own = &spec.resources.requests;
    if own.is_empty() {
        return CpuMemoryRequest::default();
    }
    let total = effective_requests(spec, &PodStatus::default());
    let if_requested =
        |name: &str, amount: Milli| (amount.0 > 0 || own.contains_key(name)).then_some(amount);
    CpuMemoryRequest {
        cpu: if_requested("cpu", total.cpu),
        memory: if_requested("memory", total.memory.into()),
    }
}

/// During an in-place resize, the largest of the desired, allocated and actual requests counts.
pub fn effective_requests(spec: &PodSpec, status: &PodStatus) -> Resources {
    let reported = |pick: fn(&ContainerStatus) -> Option<&ResourceList>| {
        peak_requests(spec, |container| {
            let reported = status
                .all_container_statuses()
                .find(|it| it.name == container.name);
            parse_resource_list(
                reported
                    .and_then(pick)
                    .unwrap_or(&container.resources.requests),
            )
        })
    };
    let mut total = reported(|it| Some(&it.resources.as_ref()?.requests));
    total.set_max(&reported(|it| {
        let actual = || Some(&it.resources.as_ref()?.requests);
        Some(&it.allocated_resources)
            .filter(|it| !it.is_empty())
            .or_else(actual)
    }));
    let is_feasible = !has_reason(&status.conditions, "PodResizePending", "Infeasible");
    if is_feasible {
        total.set_max(&peak_requests(spec, |it| {
            parse_resource_list(&it.resources.requests)
        }));
    }
    let parse = |text: &str| text.parse::<Quantity>().unwrap_or(Quantity::MAX);
    for (name, desired) in &spec.resources.requests {
        // Only a kubelet that can resize a whole pod reports these.
        let held = (status.resources.iter())
            .flat_map(|actual| [&actual.requests, &status.allocated_resources])
            .filter_map(|list| list.get(name));
        let sizes = held.chain(is_feasible.then_some(desired));
        let largest = sizes.map(|it| parse(&it.text)).max();
        total.set(name, largest.unwrap_or_else(|| parse(&desired.text)));
    }
    total += &parse_resource_list(&spec.overhead);
    total.pods = 1;
    total
}

/// The most that the containers need at once: while running, or while an init container runs
/// beside the sidecars that started before it.
fn peak_requests(spec: &PodSpec, requests_of: impl Fn(&Container) -> Resources) -> Resources {
    let (mut running, mut peak) = (Resources::default(), Resources::default());
    for container in &spec.init_containers {
        let mut requests = requests_of(container);
        requests += &running;
        if container.is_sidecar() {
            running = requests;
        } else {
            peak.set_max(&requests);
        }
    }
    for container in &spec.containers {
        running += &requests_of(container);
    }
    peak.set_max(&running);
    peak
}

fn parse_resource_list(list: &ResourceList) -> Resources {
    Resources::from_list(list.iter().map(|(name, amount)| (&**name, &*amount.text)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::{
        cluster::from_json,
        model::{Pod, scaling::ResourceName},
    };

    fn millicores(spec: &Value, status: &Value) -> i64 {
        let pod: Pod = from_json(json!({"metadata": {}, "spec": spec, "status": status}));
        pod.constraints.requests.cpu.0
    }

    fn container(name: &str, cpu: &str) -> Value {
        json!({"name": name, "resources": {"requests": {"cpu": cpu}}})
    }

    #[test]
    fn an_init_container_counts_beside_the_sidecars_before_it() {
        let mut sidecar = container("proxy", "100m");
        sidecar["restartPolicy"] = "Always".into();
        let mut spec = json!({
            "containers": [container("app", "500m")],
            "initContainers": [sidecar, container("setup", "700m")],
            "overhead": {"cpu": "50m"},
        });
        assert_eq!(millicores(&spec, &json!({})), 850);
        spec["initContainers"].as_array_mut().unwrap().reverse();
        assert_eq!(millicores(&spec, &json!({})), 750);
        spec["resources"] = json!({"requests": {"cpu": "2"}});
        assert_eq!(millicores(&spec, &json!({})), 2050);
    }

    #[test]
    fn a_resize_holds_the_larger_size_unless_it_is_infeasible() {
        let spec = |cpu| json!({"containers": [container("app", cpu)]});
        let mut status = json!({"containerStatuses": [container("app", "500m")]});
        assert_eq!(millicores(&spec("100m"), &status), 500);
        assert_eq!(millicores(&spec("900m"), &status), 900);
        status["conditions"] = json!([{"type": "PodResizePending", "reason": "Infeasible"}]);
        assert_eq!(millicores(&spec("900m"), &status), 500);
    }

    #[test]
    fn a_resize_of_the_whole_pod_holds_the_larger_size_too() {
        let spec = |cpu: &str| json!({"containers": [container("app", "100m")], "resources": {"requests": {"cpu": cpu}}});
        let mut status =
            json!({"allocatedResources": {"cpu": "2"}, "resources": {"requests": {"cpu": "3"}}});
        assert_eq!(millicores(&spec("1"), &status), 3000);
        assert_eq!(millicores(&spec("8"), &status), 8000);
        status["allocatedResources"]["cpu"] = "4".into();
        assert_eq!(millicores(&spec("1"), &status), 4000);
        status["conditions"] = json!([{"type": "PodResizePending", "reason": "Infeasible"}]);
        assert_eq!(millicores(&spec("8"), &status), 4000);
        let older_kubelet = json!({"conditions": status["conditions"]});
        assert_eq!(millicores(&spec("8"), &older_kubelet), 8000);
    }

    #[test]
    fn cpu_that_moves_between_containers_counts_once() {
        let spec = json!({"containers": [container("a", "200m"), container("b", "700m")]});
        let status = json!({"containerStatuses": [container("a", "700m"), container("b", "200m")]});
        assert_eq!(millicores(&spec, &status), 900);
    }

    #[test]
    fn an_init_container_that_is_being_resized_holds_the_larger_size() {
        let spec = json!({
            "containers": [container("app", "100m")],
            "initContainers": [container("setup", "300m")],
        });
        let status = json!({"initContainerStatuses": [container("setup", "800m")]});
        assert_eq!(millicores(&spec, &status), 800);
    }

    #[test]
    fn the_hpa_counts_overhead_and_init_containers_only_with_pod_level_requests() {
        let for_hpa = |spec: &Value, only: Option<&str>| {
            let status = json!({"resources": {"requests": {"cpu": "9"}}});
            let pod: Pod = from_json(json!({"metadata": {}, "spec": spec, "status": status}));
            let total = pod.requests.total(ResourceName::Cpu, only);
            total.ok().map(|it| it.0)
        };
        let mut spec = json!({
            "containers": [container("app", "200m")],
            "initContainers": [container("setup", "600m")],
            "overhead": {"cpu": "50m"},
        });
        assert_eq!(for_hpa(&spec, None), Some(200));
        spec["resources"] = json!({"requests": {"memory": "1Gi"}});
        assert_eq!(for_hpa(&spec, None), Some(650));
        spec["resources"] = json!({"requests": {"cpu": "1"}});
        assert_eq!(for_hpa(&spec, None), Some(1050));
        assert_eq!(for_hpa(&spec, Some("app")), Some(200));

        let no_cpu =
            json!({"containers": [{"name": "app"}], "resources": {"requests": {"memory": "1Gi"}}});
        assert_eq!(for_hpa(&no_cpu, None), None);
    }

    #[test]
    fn only_the_restart_policy_always_makes_a_sidecar() {
        for (policy, expected) in [("Never", 400), ("OnFailure", 400), ("Always", 700)] {
            let mut init = container("setup", "400m");
            init["restartPolicy"] = policy.into();
            init["restartPolicyRules"] = json!([{"action": "Restart"}]);
            let spec = json!({"containers": [container("app", "300m")], "initContainers": [init]});
            assert_eq!(millicores(&spec, &json!({})), expected, "{policy}");
        }
    }
}
