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
    model::{AgentState, Controller, ControllerMode, TargetState},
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
        page.gauge_family("plimsoll_build_info", "Always 1.", version)?;
        let expiry = self.identity.expiry().map_or(0, jiff::Timestamp::as_second);
        let help = "When the serving certificate expires.";
        page.gauge(
            "plimsoll_serving_certificate_expiry_timestamp_seconds",
            help,
            expiry,
        )?;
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
        page.gauge_family(
            "plimsoll_nodes",
            "Nodes, by how their last scrape went.",
            by_state,
        )?;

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
        page.gauge_family(
            "plimsoll_usage_agents",
            "Agents that read usage, by the state of their connection.",
            by_state,
        )?;
        let from_agents: usize = nodes.iter().map(|node| node.agent.served_pods).sum();
        page.gauge(
            "plimsoll_agent_served_pods",
            "Pods whose current value is an agent's.",
            from_agents,
        )?;

        let selected = || nodes.iter().filter(|node| node.state != NotSelected);
        let running: usize = selected().map(|node| node.running_pods).sum();
        page.gauge(
            "plimsoll_running_pods",
            "Running pods on the selected nodes.",
            running,
        )?;
        let served: usize = selected().map(|node| node.served_pods).sum();
        page.gauge(
            "plimsoll_served_pods",
            "Running pods that have a current value.",
            served,
        )?;

        let counts = store.custom.target_counts();
        let pages = [
            ([("source", "pod")], counts.pods),
            ([("source", "cadvisor")], counts.cadvisors),
        ];
        page.gauge_family(
            "plimsoll_demanded_pages",
            "Pages that are scraped for custom metrics.",
            pages,
        )?;

        let delays = store.custom.delays.current(now).into_iter();
        page.gauge_family(
            "plimsoll_pod_scrape_delay_seconds",
            "How late pods are scraped, in the namespaces that are over their share of CPU time.",
            delays
                .map(|(namespace, it)| ([("namespace", namespace.to_string())], it.as_secs_f64())),
        )?;

        let stats = store.stats(now);
        page.gauge(
            "plimsoll_store_containers",
            "Containers with a sample in memory.",
            stats.containers,
        )?;
        let help = "Time since the oldest sample that is still served was first seen.";
        page.gauge(
            "plimsoll_oldest_sample_age_seconds",
            help,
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
        page.gauge(
            "plimsoll_leader",
            "1 on the replica that runs the controllers.",
            u32::from(leadership.is_held()),
        )?;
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
        page.gauge_family(
            "plimsoll_controller_mode",
            "1 for the mode that each controller is in.",
            modes,
        )
    }
}

impl fmt::Debug for ServerGauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gauges").finish_non_exhaustive()
    }
}
