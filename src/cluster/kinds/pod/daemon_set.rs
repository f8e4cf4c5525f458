//! From the API's DaemonSet to the pod that it would put on a new node.

use k8s_openapi::api::{apps::v1 as apps, core::v1::PodTemplateSpec};
use serde::Deserialize;

use super::{needs::needs, wire};
use crate::{
    cluster::decode::{
        interner::Pools,
        partial::{Decode, Partial, Unused},
    },
    model::{DaemonSet, Pod, Unmanaged},
};

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Spec {
    /// Parsed later, so that one which cannot be does not cost the whole list.
    template: Unmanaged,
}

impl Decode for DaemonSet {
    type Kind = apps::DaemonSet;
    type Spec = Spec;
    type Status = Unused;
    type Record = Self;

    fn decode(set: Partial<Self>, pools: &mut Pools) -> Self {
        let template: PodTemplateSpec = set.spec.template.parse().unwrap_or_default();
        let labels = template.metadata.as_ref().and_then(|it| it.labels.as_ref());
        let (namespace, labels) = (pools.name(set.namespace()), pools.labels(labels));
        let needs = needs(&namespace, &as_admitted(template), &<_>::default(), pools);
        let pod = Pod {
            namespace: namespace.clone(),
            labels,
            needs: pools.needs(&needs),
            ..Pod::default()
        };
        Self {
            namespace,
            name: set.name().into(),
            pod: pod.into(),
        }
    }
}

/// The API server fills in these defaults for a pod, but not for a template.
fn as_admitted(template: PodTemplateSpec) -> wire::Spec {
    let mut spec = template.spec.unwrap_or_default();
    let init = spec.init_containers.iter_mut().flatten();
    for container in spec.containers.iter_mut().chain(init) {
        let resources = container.resources.get_or_insert_default();
        let mut requests = resources.limits.take().unwrap_or_default();
        requests.extend(resources.requests.take().unwrap_or_default());
        resources.requests = Some(requests);
        if spec.host_network == Some(true) {
            for port in container.ports.iter_mut().flatten() {
                port.host_port = Some(port.container_port);
            }
        }
    }
    let spec = serde_json::to_value(spec).and_then(serde_json::from_value);
    spec.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{cluster::from_json, model::Bytes};

    #[test]
    fn a_template_gets_the_defaults_of_a_pod() {
        let container = json!({
            "name": "agent",
            "resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "1", "memory": "1Ki"}},
            "ports": [{"containerPort": 9100}],
        });
        let template = json!({"spec": {"hostNetwork": true, "containers": [container]}});
        let set: DaemonSet = from_json(json!({"metadata": {}, "spec": {"template": template}}));
        let (requests, ports) = (&set.pod.needs.requests, &set.pod.needs.host_ports);
        assert_eq!((requests.cpu.0, requests.memory), (100, Bytes(1024)));
        assert_eq!(ports[0].port, 9100);
    }

    #[test]
    fn a_template_is_read_whatever_its_managed_fields_hold() {
        let template = json!({"metadata": {"labels": {"managedFields": "kept"}}});
        let mut set = json!({"spec": {"template": template}});
        plimsoll_lab::objects::nest_managed_fields(&mut set);
        let set = serde_json::from_str(&set.to_string()).unwrap();
        let set = DaemonSet::decode(set, &mut Pools::default());
        assert_eq!(set.pod.labels.get("managedFields"), Some("kept"));
    }
}
