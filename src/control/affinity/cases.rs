//! The annotated pods that are not fine where they are, and when each is looked at next.

use std::{collections::HashMap, sync::Arc, time::Instant};

use crate::{
    cluster::Index,
    model::{Labels, Name, Pod, Uid},
    policy::affinity::{SETTLING_TIME, Standing, judge},
};

#[derive(Default)]
pub struct Cases {
    open: HashMap<Uid, Case>,
    /// Each node's labels, as last judged.
    judged: HashMap<Name, Labels>,
}

pub struct Case {
    pub pod: Arc<Pod>,
    pub is_astray: bool,
    /// `None` when nothing is to be done until the pod or its node changes.
    pub due: Option<Instant>,
    /// How often it has had its turn.
    pub tries: u32,
    /// The last Event about it.
    pub reported: Option<String>,
}

impl Cases {
    /// Judges the pods of the nodes whose labels have changed.
    pub fn follow_nodes(&mut self, index: &Index, now: Instant) {
        let before = std::mem::take(&mut self.judged);
        for node in index.nodes.scan(None, |_| true) {
            if before.get(&node.name) != Some(&node.labels) {
                for pod in index.pods.on_node(&node.name) {
                    self.review(index, pod, now);
                }
            }
            self.judged.insert(node.name.clone(), node.labels.clone());
        }
    }

    /// Judges all pods.
    pub fn follow_pods(&mut self, index: &Index, now: Instant) {
        let mut before = std::mem::take(&mut self.open);
        for pod in index.pods.scan(None, |pod| pod.needs.enforcement.is_some()) {
            self.open.extend(before.remove_entry(&pod.uid));
            self.review(index, pod, now);
        }
    }

    pub fn next(&mut self) -> Option<&mut Case> {
        let waiting = self.open.values_mut().filter(|case| case.due.is_some());
        waiting.min_by_key(|case| (case.due, case.tries))
    }

    /// What holds one pod back holds its replicas back too, and they must not crowd out the others.
    pub fn postpone_replicas_of(&mut self, pod: &Pod, until: Instant) {
        let is_replica = |it: &Pod| {
            it.namespace == pod.namespace
                && (it.labels == pod.labels || (it.owner.is_some() && it.owner == pod.owner))
        };
        for case in self
            .open
            .values_mut()
            .filter(|it| it.is_astray && is_replica(&it.pod))
        {
            case.due = case.due.max(Some(until));
        }
    }

    pub fn close(&mut self, pod: &Uid) {
        self.open.remove(pod);
    }

    pub fn astray(&self) -> usize {
        self.open.values().filter(|case| case.is_astray).count()
    }

    fn review(&mut self, index: &Index, pod: Arc<Pod>, now: Instant) {
        let known = self.open.remove(&pod.uid);
        // A node that is unknown matches no worse than before.
        let Some(node) = (pod.node.as_ref()).and_then(|name| index.nodes.get(None, name)) else {
            return;
        };
        let (is_astray, due) = match judge(&pod, &node) {
            Standing::Fine => return,
            Standing::Unclear(_) => (false, now),
            Standing::Astray(_) => (true, now + SETTLING_TIME),
        };
        let goes_on = |case: &Case| {
            case.is_astray == is_astray && case.pod.needs.enforcement == pod.needs.enforcement
        };
        let (due, tries, reported) = (known.filter(goes_on))
            .map_or((Some(due), 0, None), |it| (it.due, it.tries, it.reported));
        let uid = pod.uid.clone();
        self.open.insert(
            uid,
            Case {
                pod,
                is_astray,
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
    fn replicas_that_are_held_back_take_turns_behind_other_pods() {
        let (mut cases, now) = (Cases::default(), Instant::now());
        for (name, app, tries) in [("a", "held", 1), ("b", "held", 0), ("c", "free", 2)] {
            let pod = Pod {
                name: name.into(),
                labels: [("app", app)].into_iter().collect(),
                ..Pod::default()
            };
            let case = Case {
                pod: pod.into(),
                is_astray: true,
                due: Some(now),
                tries,
                reported: None,
            };
            cases.open.insert(name.into(), case);
        }
        let refused = cases.open[&Uid::from("a")].pod.clone();
        cases.postpone_replicas_of(&refused, now + SETTLING_TIME);
        for expected in ["c", "b", "a"] {
            assert_eq!(&*cases.next().unwrap().pod.name, expected);
            cases.close(&expected.into());
        }
    }
}
