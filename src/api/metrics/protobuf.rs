//! `NodeMetrics` and `PodMetrics` in protobuf, with the field numbers of `v1beta1`.

use std::time::Duration;

use super::objects::{NodeMetrics, PodMetrics};
use crate::{
    api::reply::{Envelope, ProtobufMessage, ProtobufWriter, ServedMetadata, ServedObject},
    model::{Bytes, Nanocores, SuffixedNumber, WallTime},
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

/// A container's or a node's `usage`.
#[derive(Clone, Copy)]
pub struct UsageAmounts {
    pub cpu: Nanocores,
    pub memory: Bytes,
    pub swap: Option<Bytes>,
}

impl From<&ResourceUsage> for UsageAmounts {
    fn from(usage: &ResourceUsage) -> Self {
        Self {
            cpu: usage.cpu,
            memory: usage.memory,
            swap: usage.swap,
        }
    }
}

/// A `PodMetrics` whose metadata, other than its name, is encoded already.
pub struct PodMetricsMessage<'a, C> {
    pub name: &'a str,
    /// From [`write_shared_metadata`].
    pub shared_metadata: &'a [u8],
    pub timestamp: WallTime,
    pub window: Duration,
    pub containers: C,
}

impl ProtobufMessage for NodeMetrics {
    fn write(&self, out: &mut impl ProtobufWriter) {
        write_metadata(out, &self.metadata());
        write_timestamp_and_window(out, self.usage.at, self.usage.window);
        write_resource_list(out, 4, (&self.usage).into());
    }
}

impl ProtobufMessage for PodMetrics {
    fn write(&self, out: &mut impl ProtobufWriter) {
        let total = self.usage.total();
        write_metadata(out, &self.metadata());
        write_timestamp_and_window(out, total.at, total.window);
        for (name, usage) in self.usage.containers() {
            write_container(out, name, usage.into());
        }
    }
}

impl<'a, C> ProtobufMessage for PodMetricsMessage<'a, C>
where
    C: Iterator<Item = (&'a str, UsageAmounts)> + Clone,
{
    #[inline]
    fn write(&self, out: &mut impl ProtobufWriter) {
        out.write_message(1, |out| {
            out.write_string(1, self.name);
            out.write_encoded(self.shared_metadata);
        });
        write_timestamp_and_window(out, self.timestamp, self.window);
        for (name, usage) in self.containers.clone() {
            write_container(out, name, usage);
        }
    }
}

fn write_metadata(out: &mut impl ProtobufWriter, metadata: &ServedMetadata) {
    out.write_message(1, |out| {
        out.write_string(1, metadata.name);
        write_shared_metadata(out, metadata);
    });
}

/// Writes the fields that are the same for the replicas of a workload.
pub fn write_shared_metadata(out: &mut impl ProtobufWriter, metadata: &ServedMetadata) {
    out.write_string(3, metadata.namespace.unwrap_or_default());
    write_time(out, 8, metadata.creation_timestamp);
    for (key, value) in metadata.labels.pairs() {
        out.write_message(11, |entry| {
            entry.write_string(1, key);
            entry.write_string(2, value);
        });
    }
}

#[inline]
fn write_timestamp_and_window(out: &mut impl ProtobufWriter, at: WallTime, window: Duration) {
    write_time(out, 2, at);
    let nanos = window.as_nanos().try_into().unwrap_or(0);
    out.write_message(3, |window| window.write_varint(1, nanos));
}

#[inline]
fn write_time(out: &mut impl ProtobufWriter, tag: u8, time: WallTime) {
    out.write_message(tag, |it| {
        it.write_varint(1, time.unix_millis() / 1000);
    });
}

#[inline]
fn write_container(out: &mut impl ProtobufWriter, name: &str, usage: UsageAmounts) {
    out.write_message(4, |container| {
        container.write_string(1, name);
        write_resource_list(container, 2, usage);
    });
}

#[inline]
fn write_resource_list(out: &mut impl ProtobufWriter, tag: u8, usage: UsageAmounts) {
    write_resource(out, tag, "cpu", &usage.cpu.with_suffix());
    write_resource(out, tag, "memory", &usage.memory.with_suffix());
    if let Some(swap) = usage.swap {
        write_resource(out, tag, "swap", &swap.with_suffix());
    }
}

#[inline]
fn write_resource(out: &mut impl ProtobufWriter, tag: u8, name: &str, amount: &SuffixedNumber) {
    out.write_message(tag, |entry| {
        entry.write_string(1, name);
        entry.write_message(2, |quantity| {
            quantity.write_suffixed_number(1, amount.number, amount.suffix);
        });
    });
}
