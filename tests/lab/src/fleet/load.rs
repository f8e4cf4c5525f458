//! CPU load that is shared between the pods with a label, as behind a load balancer.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;

use super::{FleetShared, Node, meter::Moment};
use crate::Cpu;

pub struct Loads {
    commons: Arc<FleetShared>,
    /// By label and value.
    totals: Mutex<BTreeMap<(String, String), Cpu>>,
}

impl Loads {
    pub fn new(commons: Arc<FleetShared>) -> Self {
        Self {
            commons,
            totals: Mutex::default(),
        }
    }

    pub fn set(&self, label: &str, value: &str, total: Cpu) {
        self.totals
            .lock()
            .insert((label.to_owned(), value.to_owned()), total);
        self.rebalance();
    }

    /// Shares each load between the pods that run now.
    pub fn rebalance(&self) {
        for ((label, value), &total) in &*self.totals.lock() {
            let nodes = self.commons.roster.all();
            // With every node held at once, the shares add up to the total at all times.
            let mut workloads: Vec<_> = nodes.iter().map(Node::workload).collect();
            let pods = workloads
                .iter_mut()
                .flat_map(|workload| workload.pods.values_mut());
            let pods: Vec<_> = pods
                .filter(|pod| pod.labels.get(label) == Some(value))
                .collect();
            let (shares, now) = (pods.len(), Moment::now());
            for pod in pods {
                pod.set_cpu(total / shares, now);
            }
        }
    }
}
