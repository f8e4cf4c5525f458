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
use crate::model::{
    notice::NoticeSource,
    self_metrics::{
        AGENT_METADATA_ERRORS, AGENT_METADATA_READS, AGENT_NODE_SYNCS, AGENT_NOTICES,
        AGENT_REBOOTS, AGENT_USAGE_CONNECTIONS, AGENT_USAGE_CONTAINERS,
    },
};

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
        let registry = &mut this.registry;
        AGENT_METADATA_READS.register(registry, this.reads.clone());
        AGENT_METADATA_ERRORS.register(registry, this.errors.clone());
        AGENT_NOTICES.register(registry, this.notices.clone());
        AGENT_NODE_SYNCS.register(registry, this.syncs.clone());
        AGENT_REBOOTS.register(registry, this.reboots.clone());
        AGENT_USAGE_CONTAINERS.register(registry, this.usage_containers.clone());
        AGENT_USAGE_CONNECTIONS.register(registry, this.usage_connections.clone());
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
