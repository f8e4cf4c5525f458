//! The metrics that describe a state. They are worked out when `/metrics` is read.

mod page;
mod quota;

use std::{fmt, time::Instant};

use prometheus_client::{collector::Collector, encoding::DescriptorEncoder};

use self::page::Page;
pub use self::quota::QuotaGauges;
use super::replica::Replica;
use crate::{
    api::Sources,
    certs::Identity,
    model::{Controller, Mode, TargetState},
};

pub struct Gauges {
    pub sources: Sources,
    pub identity: Identity,
    pub replica: Replica,
}

impl Collector for Gauges {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut page = Page(encoder);
        let version = [([("version", env!("CARGO_PKG_VERSION"))], 1_u32)];
        page.family("plimsoll_build_info", "Always 1.", version)?;
        let expiry = self.identity.expiry().map_or(0, jiff::Timestamp::as_second);
        let help = "When the serving certificate expires.";
        page.single(
            "plimsoll_serving_certificate_expiry_timestamp_seconds",
            help,
            expiry,
        )?;
        self.encode_coverage(&mut page)?;
        self.encode_replica(&mut page)
    }
}

impl Gauges {
    fn encode_coverage(&self, page: &mut Page) -> fmt::Result {
        use TargetState::{Failing, Healthy, NoValue, NotSelected, Pending};

        let (Sources { index, store }, now) = (&self.sources, Instant::now());
        let nodes = index.nodes.scan(None, |_| true);
        let nodes: Vec<_> = nodes
            .map(|it| store.node_status(&it.name, &index.pods.on_node(&it.name), now))
            .collect();
        let by_state = [Healthy, NoValue, Failing, NotSelected, Pending].map(|state| {
            (
                [("state", format!("{state:?}"))],
                nodes.iter().filter(|node| node.state == state).count(),
            )
        });
        page.family(
            "plimsoll_nodes",
            "Nodes, by how their last scrape went.",
            by_state,
        )?;

        let selected = || nodes.iter().filter(|node| node.state != NotSelected);
        let running: usize = selected().map(|node| node.running_pods).sum();
        page.single(
            "plimsoll_running_pods",
            "Running pods on the selected nodes.",
            running,
        )?;
        let served: usize = selected().map(|node| node.served_pods).sum();
        page.single(
            "plimsoll_served_pods",
            "Running pods that have a current value.",
            served,
        )?;

        let counts = store.custom.page_counts();
        let pages = [
            ([("source", "pod")], counts.pods),
            ([("source", "cadvisor")], counts.cadvisors),
        ];
        page.family(
            "plimsoll_demanded_pages",
            "Pages that are scraped for custom metrics.",
            pages,
        )?;

        let census = store.census(now);
        page.single(
            "plimsoll_store_containers",
            "Containers with a sample in memory.",
            census.containers,
        )?;
        let help = "Time since the oldest sample that is still served was first seen.";
        page.single(
            "plimsoll_oldest_sample_age_seconds",
            help,
            census.oldest_served.as_secs(),
        )
    }

    fn encode_replica(&self, page: &mut Page) -> fmt::Result {
        let Replica {
            leadership,
            switches,
            controllers,
            ..
        } = &self.replica;
        if controllers.is_empty() {
            return Ok(());
        }
        page.single(
            "plimsoll_leader",
            "1 on the replica that runs the controllers.",
            u32::from(leadership.is_held()),
        )?;
        let modes = Controller::ALL
            .into_iter()
            .filter(|it| controllers.contains(*it))
            .flat_map(|controller| {
                [Mode::On, Mode::DryRun, Mode::Off].map(|mode| {
                    let labels = [
                        ("controller", controller.name().to_owned()),
                        ("mode", mode.to_string()),
                    ];
                    (labels, u32::from(switches.mode(controller) == mode))
                })
            });
        page.family(
            "plimsoll_controller_mode",
            "1 for the mode that each controller is in.",
            modes,
        )
    }
}

impl fmt::Debug for Gauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gauges").finish_non_exhaustive()
    }
}
