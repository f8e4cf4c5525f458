//! The agent's own metrics, and which sources fail now.
//!
//! Every counter is exported from 0, or `rate()` would miss its first event.

use std::fmt;

use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use tokio::sync::watch;

use super::{health::Faults, service::Fault};
use crate::model::notice::Source;

type By<const LABELS: usize, Metric> = Family<[(&'static str, &'static str); LABELS], Metric>;

const OK: (&str, &str) = ("result", "ok");
const ERROR: (&str, &str) = ("result", "error");

#[derive(Default)]
pub struct Telemetry {
    registry: Registry,
    reads: By<1, Counter>,
    errors: By<2, Counter>,
    notices: By<1, Gauge>,
    syncs: By<1, Counter>,
    reboots: By<1, Counter>,
    faults: watch::Sender<Faults>,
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
        for result in [OK, ERROR] {
            this.syncs.get_or_create_owned(&[result]);
            this.reboots.get_or_create_owned(&[result]);
        }
        this
    }

    pub(super) fn add_source(&self, source: Source) {
        let source = ("source", source.name());
        self.reads.get_or_create_owned(&[source]);
        for cause in Fault::CAUSES {
            self.errors.get_or_create_owned(&[source, ("cause", cause)]);
        }
    }

    pub(super) fn faults(&self) -> watch::Receiver<Faults> {
        self.faults.subscribe()
    }

    pub(super) fn read(&self, source: Source, notices: usize, fault: Option<&Fault>) {
        self.faults.send_if_modified(|faults| match fault {
            Some(fault) => faults.insert(source, fault.clone()).is_none(),
            None => faults.remove(&source).is_some(),
        });
        let source = ("source", source.name());
        match fault {
            None => self.reads.get_or_create(&[source]).inc(),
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
    let result = if is_ok { OK } else { ERROR };
    attempts.get_or_create(&[result]).inc();
}
