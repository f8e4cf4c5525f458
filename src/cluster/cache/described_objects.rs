//! From a scope to its objects and their pods, and from a pod to its pages.

use std::sync::Arc;

use crate::{
    cluster::{Index, Mirror, Record, Revision},
    model::{
        Labels, Name, ObjectRef, Pod, PodOwnership, Selector, Workload,
        custom::{
            Kind, Missing, Monitor, MonitorTarget, Pick, PodEndpoint, Scope, Service, endpoints_of,
        },
    },
};

/// One object that a metric describes.
pub struct Subject {
    pub name: Name,
    pub pods: Vec<Arc<Pod>>,
}

/// What can name a page on the pods of one namespace.
pub struct ScrapeSources {
    services: Vec<Arc<Service>>,
    monitors: Vec<Arc<Monitor>>,
}

impl ScrapeSources {
    pub fn endpoints_of(&self, pod: &Pod) -> Result<Vec<PodEndpoint>, Missing> {
        endpoints_of(pod, &self.services, &self.monitors)
    }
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
            self.workloads(kind)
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
            (Kind::Service, _) => picked(&self.services, scope, |service| &service.labels)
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
        let own_pods = |selector| self.pods_of(&workload.namespace, &reference, selector);
        Subject {
            name: workload.name.clone(),
            pods: workload.selector.as_ref().map(own_pods).unwrap_or_default(),
        }
    }

    /// The pods that a workload's selector matches, less those that are another's.
    pub fn pods_of(
        &self,
        namespace: &Name,
        workload: &ObjectRef,
        selector: &Selector,
    ) -> Vec<Arc<Pod>> {
        let replica_sets = self.replica_sets.scan(Some(namespace.clone()), |_| true);
        let ownership = PodOwnership::of(workload, selector, replica_sets);
        let is_own = |pod: &Pod| selector.matches(&pod.labels) && ownership.includes(pod);
        self.pods.scan(Some(namespace.clone()), is_own).collect()
    }

    /// Changes whenever [`Self::pods_of`] may have another result in the namespace.
    pub fn ownership_revision(&self, namespace: &Name) -> [Revision; 2] {
        [
            self.pods.revision(namespace),
            self.replica_sets.revision(namespace),
        ]
    }

    pub fn workloads(&self, kind: Kind) -> Option<&Arc<Mirror<Workload>>> {
        match kind {
            Kind::Deployment => Some(&self.deployments),
            Kind::StatefulSet => Some(&self.stateful_sets),
            Kind::ReplicaSet => Some(&self.replica_sets),
            Kind::Pod | Kind::Service | Kind::Namespace | Kind::Node => None,
        }
    }

    fn pods_matching(&self, namespace: Option<&Name>, selector: &Selector) -> Vec<Arc<Pod>> {
        self.pods
            .scan(namespace.cloned(), |pod| selector.matches(&pod.labels))
            .collect()
    }

    pub fn scrape_sources(&self, namespace: &Name) -> ScrapeSources {
        // A monitor changes the values of the pods that it names, so a tenant's must stay at home.
        let may_reach = |it: &Monitor| {
            it.namespace == *namespace || self.monitor_namespaces.contains(&it.namespace)
        };
        let applies = |it: &Monitor| it.covers(namespace) && may_reach(it);
        let all = [&self.pod_monitors, &self.service_monitors];
        let mut monitors: Vec<_> = all.iter().flat_map(|all| all.scan(None, applies)).collect();
        // A namespace's own monitors come first, so that another's cannot crowd their pages out.
        monitors.sort_by_key(|monitor| monitor.namespace != *namespace);
        let is_scraped = |service: &Service| {
            service.hint.is_some()
                || monitors
                    .iter()
                    .any(|it| it.selects(MonitorTarget::Services, &service.labels))
        };
        let services = self
            .services
            .scan(Some(namespace.clone()), is_scraped)
            .collect();
        ScrapeSources { services, monitors }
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
