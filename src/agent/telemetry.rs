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

use super::{health::ErrorsBySource, service::MetadataError};
use crate::model::notice::NoticeSource;

type LabelledFamily<const LABELS: usize, Metric> =
    Family<[(&'static str, &'static str); LABELS], Metric>;

const OK: (&str, &str) = ("result", "ok");
const ERROR: (&str, &str) = ("result", "error");

#[derive(Default)]
pub struct AgentTelemetry {
    registry: Registry,
    reads: LabelledFamily<1, Counter>,
    errors: LabelledFamily<2, Counter>,
    notices: LabelledFamily<1, Gauge>,
    syncs: LabelledFamily<1, Counter>,
    reboots: LabelledFamily<1, Counter>,
    pub(super) usage_containers: Gauge,
    pub(super) usage_connections: Gauge,
    failures: watch::Sender<ErrorsBySource>,
}

impl AgentTelemetry {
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
        let help = "Containers whose cgroups are read";
        registry.register("usage_containers", help, this.usage_containers.clone());
        let help = "Replicas of the server that get the usage";
        registry.register("usage_connections", help, this.usage_connections.clone());
        for result in [OK, ERROR] {
            this.syncs.get_or_create_owned(&[result]);
            this.reboots.get_or_create_owned(&[result]);
        }
        this
    }

    pub(super) fn init_source_series(&self, source: NoticeSource) {
        let source = ("source", source.name());
        self.reads.get_or_create_owned(&[source]);
        for cause in MetadataError::CAUSE_LABELS {
            self.errors.get_or_create_owned(&[source, ("cause", cause)]);
        }
    }

    pub(super) fn subscribe_to_errors(&self) -> watch::Receiver<ErrorsBySource> {
        self.failures.subscribe()
    }

    pub(super) fn record_poll(
        &self,
        source: NoticeSource,
        notices: usize,
        failure: Option<&MetadataError>,
    ) {
        self.failures.send_if_modified(|failures| match failure {
            Some(failure) => failures.insert(source, failure.clone()).is_none(),
            None => failures.remove(&source).is_some(),
        });
        let source = ("source", source.name());
        match failure {
            None => self.reads.get_or_create(&[source]).inc(),
            Some(failure) => {
                let cause = ("cause", failure.cause_label());
                self.errors.get_or_create(&[source, cause]).inc()
            }
        };
        // A failed poll does not show that there are no notices.
        if failure.is_none() || notices > 0 {
            let notices = notices.try_into().unwrap_or(i64::MAX);
            self.notices.get_or_create(&[source]).set(notices);
        }
    }

    pub(super) fn record_sync(&self, is_ok: bool) {
        count_result(&self.syncs, is_ok);
    }

    pub(super) fn record_reboot(&self, is_ok: bool) {
        count_result(&self.reboots, is_ok);
    }

    /// In the OpenMetrics format.
    pub(super) fn encode_metrics(&self) -> Result<String, fmt::Error> {
        let mut page = String::new();
        encode(&mut page, &self.registry).map(|()| page)
    }
}

fn count_result(attempts: &LabelledFamily<1, Counter>, is_ok: bool) {
    let result = if is_ok { OK } else { ERROR };
    attempts.get_or_create(&[result]).inc();
}
