//! `NodeMetrics` and `PodMetrics` in protobuf, with the field numbers of `v1beta1`.

use super::objects::{NodeMetrics, PodMetrics};
use crate::{
    api::reply::{Envelope, ProtobufMessage, ProtobufWriter, ServedMetadata, ServedObject},
    model::{SuffixedNumber, WallTime},
    store::ResourceUsage,
};

pub const VERSION: &str = "v1beta1";

pub trait MetricsObject: ServedObject + ProtobufMessage {
    const LIST_KIND: &str;
}

impl MetricsObject for NodeMetrics {
    const LIST_KIND: &str = "NodeMetricsList";
}

impl MetricsObject for PodMetrics {
    const LIST_KIND: &str = "PodMetricsList";
}

pub fn envelope(kind: &'static str) -> Envelope {
    Envelope {
        api_version: "metrics.k8s.io/v1beta1",
        kind,
    }
}

impl ProtobufMessage for NodeMetrics {
    fn write(&self, out: &mut impl ProtobufWriter) {
        write_common_fields(out, &self.metadata(), self.usage);
        write_resource_list(out, 4, self.usage);
    }
}

impl ProtobufMessage for PodMetrics {
    fn write(&self, out: &mut impl ProtobufWriter) {
        write_common_fields(out, &self.metadata(), self.usage.total());
        for (name, usage) in self.usage.containers() {
            out.write_message(4, |container| {
                container.write_string(1, name);
                write_resource_list(container, 2, *usage);
            });
        }
    }
}

fn write_common_fields(
    out: &mut impl ProtobufWriter,
    metadata: &ServedMetadata,
    usage: ResourceUsage,
) {
    out.write_message(1, |out| {
        out.write_string(1, metadata.name);
        out.write_string(3, metadata.namespace.unwrap_or_default());
        write_time(out, 8, metadata.creation_timestamp);
        for (key, value) in metadata.labels.pairs() {
            out.write_message(11, |entry| {
                entry.write_string(1, key);
                entry.write_string(2, value);
            });
        }
    });
    write_time(out, 2, usage.at);
    let nanos = usage.window.as_nanos().try_into().unwrap_or(0);
    out.write_message(3, |window| window.write_varint(1, nanos));
}

fn write_time(out: &mut impl ProtobufWriter, tag: u8, time: WallTime) {
    out.write_message(tag, |it| {
        it.write_varint(1, time.unix_millis() / 1000);
    });
}

fn write_resource_list(out: &mut impl ProtobufWriter, tag: u8, usage: ResourceUsage) {
    let mut entry = |name, SuffixedNumber { number, suffix }| {
        out.write_message(tag, |entry| {
            entry.write_string(1, name);
            entry.write_message(2, |quantity| {
                quantity.write_suffixed_number(1, number, suffix);
            });
        });
    };
    entry("cpu", usage.cpu.with_suffix());
    entry("memory", usage.memory.with_suffix());
    if let Some(swap) = usage.swap {
        entry("swap", swap.with_suffix());
    }
}
