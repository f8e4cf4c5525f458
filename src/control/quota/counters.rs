//! Kotary's counters.

use std::fmt;

use prometheus_client::{
    collector::Collector,
    encoding::DescriptorEncoder,
    metrics::{MetricType, counter::Counter},
};

use crate::model::{
    quota::ClaimPhase,
    self_metrics::{CLAIMS, DEFAULT_CLAIMS},
};

#[derive(Debug, Default)]
pub struct ClaimCounters {
    accepted: Counter,
    rejected: Counter,
    pending: Counter,
    defaults_made: Counter,
    defaults_failed: Counter,
}

impl ClaimCounters {
    pub(super) fn count_claim(&self, phase: ClaimPhase) {
        match phase {
            ClaimPhase::Accepted => self.accepted.inc(),
            ClaimPhase::Rejected => self.rejected.inc(),
            ClaimPhase::Pending => self.pending.inc(),
        };
    }

    pub(super) fn count_default_claim(&self, is_made: bool) {
        if is_made {
            self.defaults_made.inc();
        } else {
            self.defaults_failed.inc();
        }
    }
}

impl Collector for ClaimCounters {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let claims = [
            ("success", &self.accepted),
            ("rejected", &self.rejected),
            ("pending", &self.pending),
        ];
        let defaults = [
            ("success", &self.defaults_made),
            ("error", &self.defaults_failed),
        ];
        for (metric, series) in [(CLAIMS, &claims[..]), (DEFAULT_CLAIMS, &defaults)] {
            let help = metric.help_sentence();
            // As counters, OpenMetrics would have their names end in `_total`.
            let mut family =
                encoder.encode_descriptor(metric.name, &help, None, MetricType::Unknown)?;
            for (status, counter) in series {
                let count = i64::try_from(counter.get()).unwrap_or(i64::MAX);
                (family.encode_family(&[("status", *status)])?).encode_gauge(&count)?;
            }
        }
        Ok(())
    }
}
