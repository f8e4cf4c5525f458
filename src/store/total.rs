//! What some pods use together.

use std::{sync::Arc, time::Instant};

use super::Store;
use crate::model::{
    Milli, Phase, Pod,
    quota::{Amount, Amounts},
};

pub struct TotalUsage {
    /// Of the pods that have a current value. `None` if pods run and none has.
    pub amounts: Option<Amounts>,
    /// The running pods that are left out.
    pub unmeasured_pods: u32,
}

impl Store {
    pub fn total_usage(&self, pods: &[Arc<Pod>], now: Instant) -> TotalUsage {
        let (mut sum, mut unmeasured_pods) = (None, 0);
        for pod in pods.iter().filter(|it| it.phase == Phase::Running) {
            let Some(usage) = self.pod_usage(pod, now).map(|it| it.total()) else {
                unmeasured_pods += 1;
                continue;
            };
            let (cpu, memory) = sum.unwrap_or_default();
            sum = Some((usage.cpu + cpu, usage.memory + memory));
        }
        let sum = sum.or_else(|| (unmeasured_pods == 0).then(Default::default));
        TotalUsage {
            amounts: sum.map(|(cpu, memory)| Amounts {
                cpu: Amount(Milli::from(cpu).0.unsigned_abs().into()),
                memory: Amount(memory.0.into()),
            }),
            unmeasured_pods,
        }
    }
}
