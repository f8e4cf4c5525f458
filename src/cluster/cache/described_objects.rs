//! The objects that a custom metric describes, and their pods.

use std::sync::Arc;

use crate::{
    cluster::{Cache, CachedObject, ClusterCache},
    model::{
        Labels, Name, ObjectRef, Pod, Selector, Workload,
        custom::{ObjectFilter, ObjectKind, ObjectScope},
    },
};

/// One object that a metric describes.
pub struct DescribedObject {
    pub name: Name,
    pub pods: Vec<Arc<Pod>>,
}

impl ClusterCache {
    pub fn described_objects(&self, scope: &ObjectScope) -> Vec<DescribedObject> {
        let namespace = scope.namespace.as_ref();
        let owner = |name: &Name, selector: Option<&Selector>| DescribedObject {
            name: name.clone(),
            pods: selector
                .map(|it| self.pods_matching(namespace, it))
                .unwrap_or_default(),
        };
        let workloads = |kind| {
            self.workloads
                .of_kind(kind)
                .into_iter()
                .flat_map(|all| objects_in_scope(all, scope, |it| &it.labels))
        };
        match (scope.kind, namespace) {
            (ObjectKind::Pod, _) => objects_in_scope(&self.pods, scope, |pod| &pod.labels)
                .into_iter()
                .map(|pod| DescribedObject {
                    name: pod.name.clone(),
                    pods: vec![pod],
                })
                .collect(),
            (ObjectKind::Node, _) => objects_in_scope(&self.nodes, scope, |node| &node.labels)
                .iter()
                .map(|node| DescribedObject {
                    name: node.name.clone(),
                    pods: self.pods.on_node(&node.name),
                })
                .collect(),
            (ObjectKind::Namespace, Some(name)) => vec![owner(name, Some(&Selector::default()))],
            (ObjectKind::Service, _) => {
                objects_in_scope(&self.scrape_sources.services, scope, |service| {
                    &service.labels
                })
                .iter()
                .map(|service| owner(&service.name, service.selector.as_ref()))
                .collect()
            }
            (kind, _) => workloads(kind)
                .map(|it| self.workload_with_pods(kind, &it))
                .collect(),
        }
    }

    fn workload_with_pods(&self, kind: ObjectKind, workload: &Workload) -> DescribedObject {
        let reference = ObjectRef {
            group: kind.group().into(),
            kind: kind.name().into(),
            name: workload.name.clone(),
        };
        let own_pods = |selector| {
            self.workloads
                .pods_of(&workload.namespace, &reference, selector)
        };
        DescribedObject {
            name: workload.name.clone(),
            pods: workload.selector.as_ref().map(own_pods).unwrap_or_default(),
        }
    }

    fn pods_matching(&self, namespace: Option<&Name>, selector: &Selector) -> Vec<Arc<Pod>> {
        self.pods
            .scan(namespace.cloned(), |pod| selector.matches(&pod.labels))
            .collect()
    }
}

fn objects_in_scope<T: CachedObject>(
    all: &Arc<Cache<T>>,
    scope: &ObjectScope,
    labels: fn(&T) -> &Labels,
) -> Vec<Arc<T>> {
    match &scope.filter {
        ObjectFilter::Named(name) => all
            .get(scope.namespace.as_deref(), name)
            .into_iter()
            .collect(),
        ObjectFilter::Matching(selector) => all
            .scan(scope.namespace.clone(), |it| selector.matches(labels(it)))
            .collect(),
    }
}
