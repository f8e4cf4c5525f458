//! The objects that a custom metric describes, and their pods.

use std::sync::Arc;

use crate::{
    cluster::{Index, Mirror, Record},
    model::{
        Labels, Name, ObjectRef, Pod, Selector, Workload,
        custom::{Kind, Pick, Scope},
    },
};

/// One object that a metric describes.
pub struct Subject {
    pub name: Name,
    pub pods: Vec<Arc<Pod>>,
}

impl Index {
    pub fn subjects(&self, scope: &Scope) -> Vec<Subject> {
        let namespace = scope.namespace.as_ref();
        let owner = |name: &Name, selector: Option<&Selector>| Subject {
            name: name.clone(),
            pods: selector
                .map(|it| self.pods_matching(namespace, it))
                .unwrap_or_default(),
        };
        let workloads = |kind| {
            self.workloads
                .of_kind(kind)
                .into_iter()
                .flat_map(|all| picked(all, scope, |it| &it.labels))
        };
        match (scope.kind, namespace) {
            (Kind::Pod, _) => picked(&self.pods, scope, |pod| &pod.labels)
                .into_iter()
                .map(|pod| Subject {
                    name: pod.name.clone(),
                    pods: vec![pod],
                })
                .collect(),
            (Kind::Node, _) => picked(&self.nodes, scope, |node| &node.labels)
                .iter()
                .map(|node| Subject {
                    name: node.name.clone(),
                    pods: self.pods.on_node(&node.name),
                })
                .collect(),
            (Kind::Namespace, Some(name)) => vec![owner(name, Some(&Selector::default()))],
            (Kind::Service, _) => picked(&self.scrape_sources.services, scope, |service| {
                &service.labels
            })
            .iter()
            .map(|service| owner(&service.name, service.selector.as_ref()))
            .collect(),
            (kind, _) => workloads(kind)
                .map(|it| self.workload_subject(kind, &it))
                .collect(),
        }
    }

    fn workload_subject(&self, kind: Kind, workload: &Workload) -> Subject {
        let reference = ObjectRef {
            group: kind.group().into(),
            kind: kind.name().into(),
            name: workload.name.clone(),
        };
        let own_pods = |selector| {
            self.workloads
                .pods_of(&workload.namespace, &reference, selector)
        };
        Subject {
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

fn picked<T: Record>(
    all: &Arc<Mirror<T>>,
    scope: &Scope,
    labels: fn(&T) -> &Labels,
) -> Vec<Arc<T>> {
    match &scope.pick {
        Pick::Named(name) => all
            .get(scope.namespace.as_deref(), name)
            .into_iter()
            .collect(),
        Pick::Matching(selector) => all
            .scan(scope.namespace.clone(), |it| selector.matches(labels(it)))
            .collect(),
    }
}
