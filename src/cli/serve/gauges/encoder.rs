//! Writes gauges to `/metrics`.

use std::fmt;

use prometheus_client::{
    encoding::{DescriptorEncoder, EncodeGaugeValue, EncodeLabelSet},
    metrics::MetricType::Gauge,
};

pub struct GaugeEncoder<'a>(pub DescriptorEncoder<'a>);

impl GaugeEncoder<'_> {
    pub fn gauge(
        &mut self,
        name: &str,
        help: &str,
        value: impl EncodeGaugeValue + Copy,
    ) -> fmt::Result {
        let mut gauge = self.0.encode_descriptor(name, help, None, Gauge)?;
        gauge.encode_gauge(&value)
    }

    pub fn gauge_family(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (impl EncodeLabelSet, impl EncodeGaugeValue)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, Gauge)?;
        for (labels, value) in series {
            family.encode_family(&labels)?.encode_gauge(&value)?;
        }
        Ok(())
    }
}
