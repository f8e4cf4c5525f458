//! `NodeMetrics` and `PodMetrics` on the wire.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::{
    api::reply::{Column, ServedMetadata, ServedObject},
    model::{Bytes, GoDuration, Nanocores, Node, Pod, WallTime},
    store::{PodUsage, ResourceUsage},
};

const COLUMNS: &[Column] = &[
    Column::NAME,
    Column::text("cpu", "quantity", "Mean CPU use over the window"),
    Column::text("memory", "quantity", "Working set"),
    Column::text(
        "Window",
        "duration",
        "The time over which CPU use was measured",
    ),
    Column::text("swap", "quantity", "Swap in use").wide_only(),
];

pub struct NodeMetrics {
    pub node: Arc<Node>,
    pub usage: ResourceUsage,
    pub created: WallTime,
}

pub struct PodMetrics {
    pub pod: Arc<Pod>,
    pub usage: PodUsage,
    pub created: WallTime,
}

#[derive(Serialize)]
struct UsageJson {
    cpu: Nanocores,
    memory: Bytes,
    #[serde(skip_serializing_if = "Option::is_none")]
    swap: Option<Bytes>,
}

impl From<ResourceUsage> for UsageJson {
    fn from(
        ResourceUsage {
            cpu, memory, swap, ..
        }: ResourceUsage,
    ) -> Self {
        Self { cpu, memory, swap }
    }
}

fn cells(name: &str, usage: ResourceUsage) -> impl Serialize {
    (
        name,
        usage.cpu,
        usage.memory,
        GoDuration(usage.window),
        usage.swap,
    )
}

impl ServedObject for NodeMetrics {
    const KIND: &str = "NodeMetrics";
    const COLUMNS: &[Column] = COLUMNS;

    fn metadata(&self) -> ServedMetadata<'_> {
        ServedMetadata::from_node(&self.node, self.created)
    }

    fn fields(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Fields {
            timestamp: WallTime,
            window: GoDuration,
            usage: UsageJson,
        }

        Fields {
            timestamp: self.usage.at,
            window: GoDuration(self.usage.window),
            usage: self.usage.into(),
        }
    }

    fn cells(&self) -> impl Serialize {
        cells(&self.node.name, self.usage)
    }
}

impl ServedObject for PodMetrics {
    const KIND: &str = "PodMetrics";
    const COLUMNS: &[Column] = COLUMNS;

    fn metadata(&self) -> ServedMetadata<'_> {
        ServedMetadata::from_pod(&self.pod, self.created)
    }

    fn fields(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Fields<'a> {
            timestamp: WallTime,
            window: GoDuration,
            #[serde(serialize_with = "serialize_containers")]
            containers: &'a PodUsage,
        }

        let total = self.usage.total();
        Fields {
            timestamp: total.at,
            window: GoDuration(total.window),
            containers: &self.usage,
        }
    }

    fn cells(&self) -> impl Serialize {
        cells(&self.pod.name, self.usage.total())
    }
}

fn serialize_containers<S: Serializer>(pod: &PodUsage, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Container<'a> {
        name: &'a str,
        usage: UsageJson,
    }

    let containers = pod.containers().iter();
    serializer.collect_seq(containers.map(|(name, usage)| Container {
        name,
        usage: (*usage).into(),
    }))
}
