//! Writes gauges to `/metrics`.

use std::fmt;

use prometheus_client::{
    encoding::{DescriptorEncoder, EncodeGaugeValue, EncodeLabelSet},
    metrics::MetricType::Gauge,
};

use crate::model::self_metrics::SelfMetric;

pub struct GaugeEncoder<'a>(pub DescriptorEncoder<'a>);

impl GaugeEncoder<'_> {
    pub fn gauge(
        &mut self,
        metric: SelfMetric,
        value: impl EncodeGaugeValue + Copy,
    ) -> fmt::Result {
        let help = metric.help_sentence();
        let mut gauge = self.0.encode_descriptor(metric.name, &help, None, Gauge)?;
        gauge.encode_gauge(&value)
    }

    pub fn gauge_family(
        &mut self,
        metric: SelfMetric,
        series: impl IntoIterator<Item = (impl EncodeLabelSet, impl EncodeGaugeValue)>,
    ) -> fmt::Result {
        let help = metric.help_sentence();
        let mut family = self.0.encode_descriptor(metric.name, &help, None, Gauge)?;
        for (labels, value) in series {
            family.encode_family(&labels)?.encode_gauge(&value)?;
        }
        Ok(())
    }
}
