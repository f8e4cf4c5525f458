//! Which of a pod's two sources is served.

use std::{
    num::NonZeroU64,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    AgentConnection, MetricStore, NodeReadings, NodeSampleWriter, WatchedContainer,
    tracker::tests::{LIMITS, reading, time},
};
use crate::{
    model::{
        AgentState, ContainerId, Node, Pod, PodPhase, RunningContainer, UsageSource, WallTime,
    },
    usage_protocol::{ContainerReport, UsageReport},
};

const ID: ContainerId = ContainerId(NonZeroU64::new(7).unwrap());
const BILLION: u64 = 1_000_000_000;

pub(super) fn running_pod_on(node: Option<&str>) -> Pod {
    Pod {
        node: node.map(Into::into),
        phase: PodPhase::Running,
        running_containers: [RunningContainer {
            name: "app".into(),
            id: None,
            started: None,
        }]
        .into(),
        ..Pod::default()
    }
}

/// One pod, whose counter was at 100 s at the second 0, and for which the kubelet has measured one core.
struct Fixture {
    store: MetricStore,
    kubelet: NodeSampleWriter,
    node: Node,
    pod: Arc<Pod>,
    origin: Instant,
}

impl Fixture {
    fn new() -> Self {
        let store = MetricStore::new(LIMITS.resolution);
        let mut pod = running_pod_on(Some("n"));
        pod.running_containers[0].id = Some(ID);
        let fixture = Self {
            kubelet: store.add_node("n".into()),
            node: Node {
                name: "n".into(),
                ..Node::default()
            },
            pod: Arc::new(pod),
            origin: Instant::now(),
            store,
        };
        fixture.scrape(0, 100);
        fixture.scrape(10, 110);
        fixture
    }

    fn instant(&self, second: i64) -> Instant {
        self.origin + Duration::from_secs(second.unsigned_abs())
    }

    fn scrape(&self, second: i64, cpu_seconds: u64) {
        let readings = NodeReadings {
            clock_skew: None,
            node: None,
            pods: vec![self.pod.clone()],
            containers: vec![Some(reading(second, cpu_seconds, -900))],
        };
        self.kubelet
            .publish(&self.node, &readings, self.instant(second));
    }

    /// The counter at the start and at the end of a window of 15 s.
    fn report(&self, second: i64, [start, end]: [u64; 2]) {
        let container = ContainerReport {
            id: ID.0.get(),
            cpu_nanoseconds: end * BILLION,
            cpu_nanoseconds_in_window: (end - start) * BILLION,
            window_milliseconds: 15_000,
            working_set_bytes: 1,
        };
        self.send(
            second,
            UsageReport {
                containers: vec![container],
                ..UsageReport::default()
            },
        );
    }

    fn send(&self, second: i64, mut report: UsageReport) {
        report.unix_milliseconds = time(second)
            .since(WallTime::default())
            .as_millis()
            .try_into()
            .unwrap();
        let watched = [WatchedContainer {
            id: ID,
            pod: self.pod.clone(),
        }];
        self.store
            .publish_agent_report(&self.node, report, &watched, self.instant(second));
    }

    fn cores(&self, second: i64) -> Option<u64> {
        Some(
            self.store
                .pod_usage(&self.pod, self.instant(second))?
                .total()
                .cpu
                .0
                / BILLION,
        )
    }

    fn status(&self, second: i64) -> (UsageSource, AgentState, String) {
        let status = self.store.node_scrape_status(
            "n",
            std::slice::from_ref(&self.pod),
            self.instant(second),
        );
        (
            status.usage_source,
            status.agent.state,
            status.agent.message,
        )
    }
}

#[test]
fn after_the_agent_is_gone_its_last_sample_stays_until_the_kubelets_is_newer() {
    let fixture = Fixture::new();
    fixture.report(20, [105, 150]);
    assert_eq!(fixture.cores(20), Some(3));
    assert_eq!(
        fixture.status(20),
        (UsageSource::Agent, AgentState::Connected, String::new())
    );
    fixture
        .store
        .set_agent_connection("n", AgentConnection::Failed("it hung up".into()));
    assert_eq!(fixture.cores(21), Some(3));
    fixture.scrape(25, 170);
    assert_eq!(fixture.cores(25), Some(4));
    assert_eq!(
        fixture.status(25),
        (
            UsageSource::Kubelet,
            AgentState::Failing,
            "it hung up".into()
        )
    );
}

#[test]
fn a_newer_sample_of_the_kubelets_takes_over_only_from_an_agent_that_is_late() {
    let fixture = Fixture::new();
    fixture.report(20, [105, 150]);
    fixture.scrape(25, 170);
    assert_eq!(fixture.cores(32), Some(3));
    assert_eq!(fixture.cores(33), Some(4));
    assert_eq!(fixture.status(33).1, AgentState::Late);
    assert_eq!(fixture.cores(90), None);
}

#[test]
fn a_counter_that_is_not_the_kubelets_is_not_believed_for_minutes() {
    for wrong in [[0, 0], [500, 545]] {
        let fixture = Fixture::new();
        fixture.report(20, wrong);
        assert_eq!(fixture.cores(20), Some(1));
        assert!(fixture.status(20).2.contains("contradicts the kubelet's"));
        fixture.report(25, [110, 155]);
        assert_eq!(fixture.cores(25), Some(1));
        fixture.scrape(290, 390);
        fixture.scrape(300, 400);
        fixture.report(320, [900, 945]);
        assert_eq!(fixture.cores(320), Some(1));
        fixture.scrape(320, 420);
        fixture.report(325, [410, 455]);
        assert_eq!(fixture.cores(325), Some(3));
    }
}

#[test]
fn a_container_without_a_cgroup_and_an_unreadable_mount_are_named() {
    let fixture = Fixture::new();
    fixture.send(
        20,
        UsageReport {
            without_cgroup: vec![ID.0.get()],
            ..UsageReport::default()
        },
    );
    assert_eq!(fixture.cores(20), Some(1));
    assert!(fixture.status(20).2.contains("no cgroup"));
    fixture.send(
        25,
        UsageReport {
            error: "no mount\x1b".into(),
            ..UsageReport::default()
        },
    );
    assert_eq!(
        fixture.status(25).2,
        "it cannot read the cgroups: no mount\u{fffd}"
    );
}
