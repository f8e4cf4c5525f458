//! Gauges that are computed each time `/metrics` is scraped.

mod encoder;
mod quota;
mod scalers;

use std::{fmt, time::Instant};

use prometheus_client::{collector::Collector, encoding::DescriptorEncoder};

use self::encoder::GaugeEncoder;
pub use self::{quota::QuotaGauges, scalers::ScalerGauges};
use super::replica::Replica;
use crate::{
    api::DataSources,
    certs::TlsIdentity,
    model::{AgentState, Controller, ControllerMode, TargetState, self_metrics},
};

pub struct ServerGauges {
    pub sources: DataSources,
    pub identity: TlsIdentity,
    pub replica: Replica,
}

impl Collector for ServerGauges {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut page = GaugeEncoder(encoder);
        let version = [([("version", env!("CARGO_PKG_VERSION"))], 1_u32)];
        page.gauge_family(self_metrics::BUILD_INFO, version)?;
        let expiry = self.identity.expiry().map_or(0, jiff::Timestamp::as_second);
        page.gauge(self_metrics::CERTIFICATE_EXPIRY, expiry)?;
        self.encode_scrape_state(&mut page)?;
        self.encode_leader_and_modes(&mut page)
    }
}

impl ServerGauges {
    fn encode_scrape_state(&self, page: &mut GaugeEncoder) -> fmt::Result {
        use TargetState::{Failing, Healthy, NoValue, NotSelected, Pending};

        let (DataSources { cache, store }, now) = (&self.sources, Instant::now());
        let nodes = cache.nodes.scan(None, |_| true);
        let nodes: Vec<_> = nodes
            .map(|it| store.node_scrape_status(&it.name, &cache.pods.on_node(&it.name), now))
            .collect();
        let by_state = [Healthy, NoValue, Failing, NotSelected, Pending].map(|state| {
            (
                [("state", format!("{state:?}"))],
                nodes.iter().filter(|node| node.state == state).count(),
            )
        });
        page.gauge_family(self_metrics::NODES, by_state)?;

        let by_state = [
            AgentState::Connected,
            AgentState::Connecting,
            AgentState::Late,
            AgentState::Failing,
        ]
        .map(|state| {
            (
                [("state", format!("{state:?}"))],
                nodes
                    .iter()
                    .filter(|node| node.agent.state == state)
                    .count(),
            )
        });
        page.gauge_family(self_metrics::USAGE_AGENTS, by_state)?;
        let from_agents: usize = nodes.iter().map(|node| node.agent.served_pods).sum();
        page.gauge(self_metrics::AGENT_SERVED_PODS, from_agents)?;

        let selected = || nodes.iter().filter(|node| node.state != NotSelected);
        let running: usize = selected().map(|node| node.running_pods).sum();
        page.gauge(self_metrics::RUNNING_PODS, running)?;
        let served: usize = selected().map(|node| node.served_pods).sum();
        page.gauge(self_metrics::SERVED_PODS, served)?;

        let counts = store.custom.target_counts();
        let pages = [
            ([("source", "pod")], counts.pods),
            ([("source", "cadvisor")], counts.cadvisors),
        ];
        page.gauge_family(self_metrics::DEMANDED_PAGES, pages)?;

        let delays = store.custom.delays.current(now).into_iter();
        page.gauge_family(
            self_metrics::POD_SCRAPE_DELAY,
            delays
                .map(|(namespace, it)| ([("namespace", namespace.to_string())], it.as_secs_f64())),
        )?;

        let stats = store.stats(now);
        page.gauge(self_metrics::STORE_CONTAINERS, stats.containers)?;
        page.gauge(
            self_metrics::OLDEST_SAMPLE_AGE,
            stats.oldest_served.as_secs(),
        )
    }

    fn encode_leader_and_modes(&self, page: &mut GaugeEncoder) -> fmt::Result {
        let Replica {
            leadership,
            modes,
            controllers,
            ..
        } = &self.replica;
        if controllers.is_empty() {
            return Ok(());
        }
        page.gauge(self_metrics::LEADER, u32::from(leadership.is_held()))?;
        let modes = Controller::ALL
            .into_iter()
            .filter(|it| controllers.contains(*it))
            .flat_map(|controller| {
                [
                    ControllerMode::On,
                    ControllerMode::DryRun,
                    ControllerMode::Off,
                ]
                .map(|mode| {
                    let labels = [
                        ("controller", controller.name().to_owned()),
                        ("mode", mode.to_string()),
                    ];
                    (labels, u32::from(modes.mode(controller) == mode))
                })
            });
        page.gauge_family(self_metrics::CONTROLLER_MODE, modes)
    }
}

impl fmt::Debug for ServerGauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gauges").finish_non_exhaustive()
    }
}
