//! `NodeMetrics` and `PodMetrics` in protobuf, with the field numbers of `v1beta1`.

use super::objects::{NodeMetrics, PodMetrics};
use crate::{
    api::reply::{Envelope, Fields, Message, Metadata, Object},
    model::{Scaled, WallTime},
    store::Usage,
};

pub const VERSION: &str = "v1beta1";

pub trait Metrics: Object + Message {
    const LIST_KIND: &str;
}

impl Metrics for NodeMetrics {
    const LIST_KIND: &str = "NodeMetricsList";
}

impl Metrics for PodMetrics {
    const LIST_KIND: &str = "PodMetricsList";
}

pub fn envelope(kind: &'static str) -> Envelope {
    Envelope {
        api_version: "metrics.k8s.io/v1beta1",
        kind,
    }
}

impl Message for NodeMetrics {
    fn write(&self, out: &mut impl Fields) {
        write_head(out, &self.metadata(), self.usage);
        write_amounts(out, 4, self.usage);
    }
}

impl Message for PodMetrics {
    fn write(&self, out: &mut impl Fields) {
        write_head(out, &self.metadata(), self.usage.total());
        for (name, usage) in self.usage.containers() {
            out.message(4, |container| {
                container.text(1, name);
                write_amounts(container, 2, *usage);
            });
        }
    }
}

fn write_head(out: &mut impl Fields, metadata: &Metadata, usage: Usage) {
    out.message(1, |out| {
        out.text(1, metadata.name);
        out.text(3, metadata.namespace.unwrap_or_default());
        write_time(out, 8, metadata.creation_timestamp);
        for (key, value) in metadata.labels.pairs() {
            out.message(11, |entry| {
                entry.text(1, key);
                entry.text(2, value);
            });
        }
    });
    write_time(out, 2, usage.at);
    let nanos = usage.window.as_nanos().try_into().unwrap_or(0);
    out.message(3, |window| window.number(1, nanos));
}

fn write_time(out: &mut impl Fields, tag: u8, time: WallTime) {
    out.message(tag, |it| {
        it.number(1, time.since(WallTime::default()).as_secs());
    });
}

fn write_amounts(out: &mut impl Fields, tag: u8, usage: Usage) {
    let mut entry = |name, Scaled { number, suffix }| {
        out.message(tag, |entry| {
            entry.text(1, name);
            entry.message(2, |quantity| quantity.suffixed(1, number, suffix));
        });
    };
    entry("cpu", usage.cpu.scaled());
    entry("memory", usage.memory.scaled());
    if let Some(swap) = usage.swap {
        entry("swap", swap.scaled());
    }
}
