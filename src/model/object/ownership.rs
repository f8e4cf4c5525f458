//! Which of the pods that a workload's selector matches are the workload's own.
//!
//! A Job made from the same template, or a second Deployment with one more label, has pods that
//! the selector matches too. Their load says nothing about this workload.

use std::{collections::HashSet, sync::Arc};

use crate::model::{
    ControllerRef, Name, ObjectRef, Pod, Selector, Workload, custom::ObjectKind, keys,
};

pub enum PodOwnership {
    /// How a custom resource is tied to its pods is unknown, so its selector alone decides.
    Unknown,
    /// The workload is its pods' controller.
    Direct(ControllerRef),
    /// The ReplicaSets in a Deployment's namespace, split by whether the Deployment owns them.
    ThroughReplicaSets {
        own: Vec<Arc<Workload>>,
        others: HashSet<Name>,
    },
}

impl PodOwnership {
    /// `replica_sets` are those of the target's namespace. They are read only for a Deployment.
    pub fn for_target(
        target: &ObjectRef,
        selector: &Selector,
        replica_sets: impl IntoIterator<Item = Arc<Workload>>,
    ) -> Self {
        const REPLICATION_CONTROLLER: &str = "ReplicationController";
        let as_owner = |kind: &str| ControllerRef {
            kind: kind.into(),
            name: target.name.clone(),
        };
        match target.known_kind() {
            Some(kind @ ObjectKind::Deployment) => {
                let deployment = as_owner(kind.name());
                // A Deployment adopts a matching ReplicaSet that has no controller.
                let is_own = |set: &Arc<Workload>| match &set.owner {
                    Some(owner) => **owner == deployment,
                    None => selector.matches(&set.labels),
                };
                let (own, others): (_, Vec<_>) = replica_sets.into_iter().partition(is_own);
                let others = others.iter().map(|set| set.name.clone()).collect();
                Self::ThroughReplicaSets { own, others }
            }
            Some(kind @ (ObjectKind::StatefulSet | ObjectKind::ReplicaSet)) => {
                Self::Direct(as_owner(kind.name()))
            }
            _ if target.group.is_empty()
                && target.kind.eq_ignore_ascii_case(REPLICATION_CONTROLLER) =>
            {
                Self::Direct(as_owner(REPLICATION_CONTROLLER))
            }
            _ => Self::Unknown,
        }
    }

    /// `pod` must match the selector. It is excluded only if it is known to have another owner,
    /// because the watch of pods can be ahead of the watch of ReplicaSets.
    pub fn owns_pod(&self, pod: &Pod) -> bool {
        match (self, &pod.owner) {
            // A matching pod without a controller is about to be adopted.
            (Self::Unknown, _) | (Self::Direct(_), None) => true,
            (Self::Direct(workload), Some(owner)) => **owner == *workload,
            (Self::ThroughReplicaSets { others, .. }, Some(owner)) => {
                &*owner.kind == ObjectKind::ReplicaSet.name() && !others.contains(&owner.name)
            }
            (Self::ThroughReplicaSets { own, .. }, None) => {
                own.is_empty() || own.iter().any(|set| would_adopt(set, pod))
            }
        }
    }
}

/// Also true for a pod that a drain has detached from this ReplicaSet.
fn would_adopt(set: &Workload, pod: &Pod) -> bool {
    let detached_from = pod.labels.get(keys::DETACHED);
    (set.selector.as_ref()).is_some_and(|it| it.matches(&pod.labels))
        || (detached_from.is_some() && detached_from == set.labels.get(keys::POD_TEMPLATE_HASH))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Labels;

    fn labels(pairs: &[(&str, &str)]) -> Labels {
        let pairs = pairs.iter().map(|&(key, value)| (key.into(), value.into()));
        Labels::from_sorted(pairs.collect())
    }

    fn owner(reference: &str) -> Option<Arc<ControllerRef>> {
        let (kind, name) = reference.split_once('/')?;
        let (kind, name) = (kind.into(), name.into());
        Some(Arc::new(ControllerRef { kind, name }))
    }

    fn replica_set(hash: &str, controller: &str) -> Arc<Workload> {
        Arc::new(Workload {
            namespace: "shop".into(),
            name: hash.into(),
            labels: labels(&[("app", "web"), (keys::POD_TEMPLATE_HASH, hash)]),
            selector: format!("{}={hash}", keys::POD_TEMPLATE_HASH).parse().ok(),
            owner: owner(controller),
            replicas: 1,
            resource_version: None,
        })
    }

    fn includes(group: &str, kind: &str, controller: &str, label: (&str, &str)) -> bool {
        let (group, kind, name) = (group.into(), kind.into(), "web".into());
        let sets = [
            replica_set("own", "Deployment/web"),
            replica_set("canary", "Deployment/web-canary"),
            replica_set("orphan", ""),
        ];
        let pod = Pod {
            owner: owner(controller),
            labels: labels(&[label]),
            ..Pod::default()
        };
        let selector = "app=web".parse().unwrap();
        PodOwnership::for_target(&ObjectRef { group, kind, name }, &selector, sets).owns_pod(&pod)
    }

    #[test]
    fn a_deployment_owns_the_pods_of_its_replica_sets() {
        let app = ("app", "web");
        for (controller, label, expected) in [
            ("ReplicaSet/own", app, true),
            ("ReplicaSet/orphan", app, true),
            ("ReplicaSet/not-seen-yet", app, true),
            ("ReplicaSet/canary", app, false),
            ("Job/migrate", app, false),
            ("", app, false),
            ("", (keys::POD_TEMPLATE_HASH, "own"), true),
            ("", (keys::DETACHED, "own"), true),
            ("", (keys::DETACHED, "canary"), false),
        ] {
            let is_included = includes("apps", "Deployment", controller, label);
            assert_eq!(is_included, expected, "{controller} {label:?}");
        }
    }

    #[test]
    fn other_built_in_kinds_control_their_pods_and_a_custom_resource_has_all() {
        for (group, kind, controller, expected) in [
            ("apps", "StatefulSet", "StatefulSet/web", true),
            ("apps", "StatefulSet", "StatefulSet/db", false),
            ("apps", "ReplicaSet", "Job/web", false),
            ("apps", "ReplicaSet", "", true),
            ("", "ReplicationController", "Job/web", false),
            ("argoproj.io", "Rollout", "Job/web", true),
        ] {
            let is_included = includes(group, kind, controller, ("app", "web"));
            assert_eq!(is_included, expected, "{kind} {controller}");
        }
    }
}
