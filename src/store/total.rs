//! What some pods use together.

use std::{sync::Arc, time::Instant};

use futures::future::select_all;
use tokio::sync::watch;

use super::{Store, max_age};
use crate::model::{
    Bytes, Milli, Nanocores, Phase, Pod,
    quota::{Amount, Amounts},
};

pub struct TotalUsage {
    /// Of the pods that have a current value. `None` if pods run and none has.
    pub amounts: Option<Amounts>,
    /// The running pods that are left out.
    pub unmeasured_pods: u32,
}

/// The total of the same pods over time. Only those with news are read again.
#[derive(Default)]
pub struct Tally(Vec<Member>);

struct Member {
    pod: Arc<Pod>,
    /// `None` while its node is not scraped.
    scrapes: Option<watch::Receiver<()>>,
    share: Option<Share>,
}

/// What one pod adds.
#[derive(Clone, Copy)]
struct Share {
    cpu: Nanocores,
    memory: Bytes,
    expires: Instant,
}

impl Store {
    pub fn total_usage(&self, pods: &[Arc<Pod>], now: Instant) -> TotalUsage {
        running(pods).map(|pod| self.share(pod, now)).collect()
    }

    pub fn tally(&self, pods: &[Arc<Pod>], now: Instant) -> Tally {
        let member = |pod: &Arc<Pod>| self.member(pod.clone(), now);
        Tally(running(pods).map(member).collect())
    }

    fn member(&self, pod: Arc<Pod>, now: Instant) -> Member {
        Member {
            // First, so that no scrape goes unnoticed.
            scrapes: pod.node.as_ref().and_then(|node| self.scrapes_of(node)),
            share: self.share(&pod, now),
            pod,
        }
    }

    fn share(&self, pod: &Pod, now: Instant) -> Option<Share> {
        let usage = self.pod_usage(pod, now)?.total();
        Some(Share {
            cpu: usage.cpu,
            memory: usage.memory,
            expires: usage.seen + max_age(self.resolution),
        })
    }
}

fn running(pods: &[Arc<Pod>]) -> impl Iterator<Item = &Arc<Pod>> {
    pods.iter().filter(|pod| pod.phase == Phase::Running)
}

impl Tally {
    pub fn pod_count(&self) -> usize {
        self.0.len()
    }

    pub fn total(&self) -> TotalUsage {
        self.0.iter().map(|member| member.share).collect()
    }

    pub fn refresh(&mut self, store: &Store, now: Instant) {
        for member in &mut self.0 {
            let has_news =
                (member.scrapes.as_ref()).is_none_or(|it| it.has_changed().unwrap_or(true));
            if has_news || member.share.is_some_and(|it| now > it.expires) {
                *member = store.member(member.pod.clone(), now);
            }
        }
    }

    /// Ends once one of the pods' nodes has been scraped or removed since the last refresh.
    pub async fn news(&self) {
        let mut nodes: Vec<_> = self.0.iter().filter_map(|it| it.scrapes.clone()).collect();
        if nodes.is_empty() {
            return std::future::pending().await;
        }
        drop(select_all(nodes.iter_mut().map(|node| Box::pin(node.changed()))).await);
    }
}

impl FromIterator<Option<Share>> for TotalUsage {
    fn from_iter<I: IntoIterator<Item = Option<Share>>>(shares: I) -> Self {
        let (mut sum, mut unmeasured_pods) = (None, 0);
        for share in shares {
            let Some(share) = share else {
                unmeasured_pods += 1;
                continue;
            };
            let (cpu, memory) = sum.unwrap_or_default();
            sum = Some((share.cpu + cpu, share.memory + memory));
        }
        let sum = sum.or_else(|| (unmeasured_pods == 0).then(Default::default));
        Self {
            amounts: sum.map(|(cpu, memory)| Amounts {
                cpu: Amount(Milli::from(cpu).0.unsigned_abs().into()),
                memory: Amount(memory.0.into()),
            }),
            unmeasured_pods,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;
    use crate::{
        model::{Node, RunningContainer},
        store::{
            NodeReadings,
            track::tests::{RULES, reading},
        },
    };

    #[test]
    fn a_tally_follows_scrapes_expiry_and_the_loss_of_a_node() {
        let (store, now) = (Store::new(RULES.resolution), Instant::now());
        let pods = vec![Arc::new(Pod {
            node: Some("n".into()),
            phase: Phase::Running,
            running: [RunningContainer {
                name: "app".into(),
                started: None,
            }]
            .into(),
            ..Pod::default()
        })];
        let mut tally = store.tally(&pods, now);
        let node = store.add_node("n".into());
        let scrape = |at, cpu_seconds| {
            let readings = NodeReadings {
                clock_skew: None,
                node: None,
                pods: pods.clone(),
                containers: vec![Some(reading(at, cpu_seconds, -900))],
            };
            node.publish(&Node::default(), &readings, now);
        };
        let millicores = |tally: &mut Tally, now| {
            tally.refresh(&store, now);
            tally.total().amounts.map(|it| it.cpu.0)
        };

        scrape(0, 100);
        assert_eq!(millicores(&mut tally, now), None);
        assert!(tally.news().now_or_never().is_none());
        scrape(10, 105);
        assert!(tally.news().now_or_never().is_some());
        assert_eq!(millicores(&mut tally, now), Some(500));
        assert_eq!(millicores(&mut tally, now + Duration::from_mins(2)), None);

        scrape(20, 115);
        assert_eq!(millicores(&mut tally, now), Some(1000));
        store.remove_node("n");
        drop(node);
        assert_eq!(millicores(&mut tally, now), None);
    }
}
