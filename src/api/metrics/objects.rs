//! `NodeMetrics` and `PodMetrics` on the wire.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::{
    api::reply::{Column, Metadata, Object},
    model::{Bytes, GoDuration, Nanocores, Node, Pod, WallTime},
    store::{PodUsage, Usage},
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
    Column::text("swap", "quantity", "Swap in use").wide(),
];

pub struct NodeMetrics {
    pub node: Arc<Node>,
    pub usage: Usage,
    pub created: WallTime,
}

pub struct PodMetrics {
    pub pod: Arc<Pod>,
    pub usage: PodUsage,
    pub created: WallTime,
}

#[derive(Serialize)]
struct Amounts {
    cpu: Nanocores,
    memory: Bytes,
    #[serde(skip_serializing_if = "Option::is_none")]
    swap: Option<Bytes>,
}

impl From<Usage> for Amounts {
    fn from(
        Usage {
            cpu, memory, swap, ..
        }: Usage,
    ) -> Self {
        Self { cpu, memory, swap }
    }
}

fn cells(name: &str, usage: Usage) -> impl Serialize {
    (
        name,
        usage.cpu,
        usage.memory,
        GoDuration(usage.window),
        usage.swap,
    )
}

impl Object for NodeMetrics {
    const KIND: &str = "NodeMetrics";
    const COLUMNS: &[Column] = COLUMNS;

    fn metadata(&self) -> Metadata<'_> {
        Metadata::of_node(&self.node, self.created)
    }

    fn fields(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Fields {
            timestamp: WallTime,
            window: GoDuration,
            usage: Amounts,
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

impl Object for PodMetrics {
    const KIND: &str = "PodMetrics";
    const COLUMNS: &[Column] = COLUMNS;

    fn metadata(&self) -> Metadata<'_> {
        Metadata::of_pod(&self.pod, self.created)
    }

    fn fields(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Fields<'a> {
            timestamp: WallTime,
            window: GoDuration,
            #[serde(serialize_with = "containers")]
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

fn containers<S: Serializer>(pod: &PodUsage, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Container<'a> {
        name: &'a str,
        usage: Amounts,
    }

    let containers = pod.containers().iter();
    serializer.collect_seq(containers.map(|(name, usage)| Container {
        name,
        usage: (*usage).into(),
    }))
}
