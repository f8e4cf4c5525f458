//! The agent's own metrics.

use std::fmt;

use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

use super::service::Fault;
use crate::model::notice::Source;

type By<const LABELS: usize, Metric> = Family<[(&'static str, &'static str); LABELS], Metric>;

#[derive(Default)]
pub struct Telemetry {
    registry: Registry,
    reads: By<1, Counter>,
    errors: By<2, Counter>,
    notices: By<1, Gauge>,
    syncs: By<1, Counter>,
    reboots: By<1, Counter>,
}

impl Telemetry {
    pub fn new() -> Self {
        let mut this = Self::default();
        let registry = this.registry.sub_registry_with_prefix("plimsoll_agent");
        let help = "Answers of the metadata service that were understood";
        registry.register("metadata_reads", help, this.reads.clone());
        let help = "Reads of the metadata service that failed";
        registry.register("metadata_errors", help, this.errors.clone());
        let help = "Notices that the cloud lists";
        registry.register("notices", help, this.notices.clone());
        let help = "Attempts to bring the Node's marks up to date";
        registry.register("node_syncs", help, this.syncs.clone());
        let help = "Attempts to ask systemd for a reboot";
        registry.register("reboots", help, this.reboots.clone());
        this
    }

    pub(super) fn read(&self, source: Source, notices: usize, fault: Option<&Fault>) {
        let source = ("source", source.name());
        let reads = self.reads.get_or_create_owned(&[source]);
        match fault {
            None => reads.inc(),
            Some(fault) => {
                let cause = ("cause", fault.cause());
                self.errors.get_or_create(&[source, cause]).inc()
            }
        };
        // Missing is not zero.
        if fault.is_none() || notices > 0 {
            let notices = notices.try_into().unwrap_or(i64::MAX);
            self.notices.get_or_create(&[source]).set(notices);
        }
    }

    pub(super) fn synced(&self, is_ok: bool) {
        count(&self.syncs, is_ok);
    }

    pub(super) fn rebooted(&self, is_ok: bool) {
        count(&self.reboots, is_ok);
    }

    /// In the OpenMetrics format.
    pub(super) fn page(&self) -> Result<String, fmt::Error> {
        let mut page = String::new();
        encode(&mut page, &self.registry).map(|()| page)
    }
}

fn count(attempts: &By<1, Counter>, is_ok: bool) {
    let result = if is_ok { "ok" } else { "error" };
    attempts.get_or_create(&[("result", result)]).inc();
}
