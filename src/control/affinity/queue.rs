//! The annotated pods whose node may not match them, and when each is processed next.

use std::{collections::HashMap, sync::Arc, time::Instant};

use super::context::AffinityController;
use crate::{
    model::{Labels, Name, Pod, Uid},
    policy::affinity::{AffinityStatus, MIN_MISMATCH_TIME, check_node_affinity},
};

#[derive(Default)]
pub struct PodQueue {
    pods: HashMap<Uid, QueuedPod>,
    /// Each node's labels, as last checked.
    checked_labels: HashMap<Name, Labels>,
}

pub struct QueuedPod {
    pub pod: Arc<Pod>,
    pub is_mismatched: bool,
    /// `None` when nothing is to be done until the pod or its node changes.
    pub due: Option<Instant>,
    /// How often it has been processed.
    pub tries: u32,
    /// The last Event about it.
    pub reported: Option<String>,
}

impl PodQueue {
    pub fn check_relabelled_nodes(&mut self, controller: &AffinityController, now: Instant) {
        let before = std::mem::take(&mut self.checked_labels);
        for node in controller.nodes.scan(None, |_| true) {
            if before.get(&node.name) != Some(&node.labels) {
                for pod in controller.pods.on_node(&node.name) {
                    self.check_pod(controller, pod, now);
                }
            }
            self.checked_labels
                .insert(node.name.clone(), node.labels.clone());
        }
    }

    pub fn check_all_pods(&mut self, controller: &AffinityController, now: Instant) {
        let mut before = std::mem::take(&mut self.pods);
        for pod in controller
            .pods
            .scan(None, |pod| pod.constraints.affinity_enforcement.is_some())
        {
            self.pods.extend(before.remove_entry(&pod.uid));
            self.check_pod(controller, pod, now);
        }
    }

    pub fn next_due_pod(&mut self) -> Option<&mut QueuedPod> {
        let waiting = self.pods.values_mut().filter(|queued| queued.due.is_some());
        waiting.min_by_key(|queued| (queued.due, queued.tries))
    }

    /// What holds one pod back holds its replicas back too, and they must not crowd out the others.
    pub fn postpone_replicas_of(&mut self, pod: &Pod, until: Instant) {
        let is_replica = |it: &Pod| {
            it.namespace == pod.namespace
                && (it.labels == pod.labels || (it.owner.is_some() && it.owner == pod.owner))
        };
        for queued in self
            .pods
            .values_mut()
            .filter(|it| it.is_mismatched && is_replica(&it.pod))
        {
            queued.due = queued.due.max(Some(until));
        }
    }

    pub fn remove(&mut self, pod: &Uid) {
        self.pods.remove(pod);
    }

    pub fn mismatched_pods(&self) -> usize {
        self.pods
            .values()
            .filter(|queued| queued.is_mismatched)
            .count()
    }

    fn check_pod(&mut self, controller: &AffinityController, pod: Arc<Pod>, now: Instant) {
        let known = self.pods.remove(&pod.uid);
        // A node that is unknown matches no worse than before.
        let Some(node) = (pod.node.as_ref()).and_then(|name| controller.nodes.get(None, name))
        else {
            return;
        };
        let (is_mismatched, due) = match check_node_affinity(&pod, &node) {
            AffinityStatus::Compliant => return,
            AffinityStatus::Invalid(_) => (false, now),
            AffinityStatus::Violated(_) => (true, now + MIN_MISMATCH_TIME),
        };
        let is_same_state = |queued: &QueuedPod| {
            queued.is_mismatched == is_mismatched
                && queued.pod.constraints.affinity_enforcement
                    == pod.constraints.affinity_enforcement
        };
        let (due, tries, reported) = (known.filter(is_same_state))
            .map_or((Some(due), 0, None), |it| (it.due, it.tries, it.reported));
        let uid = pod.uid.clone();
        self.pods.insert(
            uid,
            QueuedPod {
                pod,
                is_mismatched,
                due,
                tries,
                reported,
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replicas_that_are_held_back_are_processed_after_other_pods() {
        let (mut queue, now) = (PodQueue::default(), Instant::now());
        for (name, app, tries) in [("a", "held", 1), ("b", "held", 0), ("c", "free", 2)] {
            let pod = Pod {
                name: name.into(),
                labels: [("app", app)].into_iter().collect(),
                ..Pod::default()
            };
            let queued = QueuedPod {
                pod: pod.into(),
                is_mismatched: true,
                due: Some(now),
                tries,
                reported: None,
            };
            queue.pods.insert(name.into(), queued);
        }
        let refused = queue.pods[&Uid::from("a")].pod.clone();
        queue.postpone_replicas_of(&refused, now + MIN_MISMATCH_TIME);
        for expected in ["c", "b", "a"] {
            assert_eq!(&*queue.next_due_pod().unwrap().pod.name, expected);
            queue.remove(&expected.into());
        }
    }
}
