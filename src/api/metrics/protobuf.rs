//! `NodeMetrics` and `PodMetrics` in protobuf, with the field numbers of `v1beta1`.

use axum::response::Response;

use super::objects::{NodeMetrics, PodMetrics};
use crate::{
    api::reply::{ApiError, Envelope, Fields, Metadata, Object, Streams},
    model::WallTime,
    store::Usage,
};

pub const VERSION: &str = "v1beta1";
const API_VERSION: &str = "metrics.k8s.io/v1beta1";

pub trait Message: Object {
    const LIST_KIND: &str;

    fn write(&self, out: &mut Fields);
}

pub fn one<T: Message>(object: &T) -> Response {
    let envelope = Envelope {
        api_version: API_VERSION,
        kind: T::KIND,
    };
    envelope.one(|out| object.write(out))
}

/// `measure` must give the same each time that it is asked.
pub async fn list<S: Send + Sync + 'static, T: Message>(
    subjects: impl Iterator<Item = S>,
    measure: impl Fn(&S) -> Option<T> + Send + 'static,
    streams: &Streams,
) -> Result<Response, ApiError> {
    let envelope = Envelope {
        api_version: API_VERSION,
        kind: T::LIST_KIND,
    };
    let write = move |list: &mut Fields, subject: &S| {
        if let Some(object) = measure(subject) {
            list.message(2, |item| object.write(item));
        }
    };
    envelope.list(subjects, write, streams).await
}

impl Message for NodeMetrics {
    const LIST_KIND: &str = "NodeMetricsList";

    fn write(&self, out: &mut Fields) {
        write_head(out, &self.metadata(), self.usage);
        write_amounts(out, 4, self.usage);
    }
}

impl Message for PodMetrics {
    const LIST_KIND: &str = "PodMetricsList";

    fn write(&self, out: &mut Fields) {
        write_head(out, &self.metadata(), self.usage.total());
        for (name, usage) in self.usage.containers() {
            out.message(4, |container| {
                container.text(1, name);
                write_amounts(container, 2, *usage);
            });
        }
    }
}

fn write_head(out: &mut Fields, metadata: &Metadata, usage: Usage) {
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

fn write_time(out: &mut Fields, tag: u8, time: WallTime) {
    out.message(tag, |it| {
        it.number(1, time.since(WallTime::default()).as_secs());
    });
}

fn write_amounts(out: &mut Fields, tag: u8, usage: Usage) {
    let mut entry = |name, amount: &dyn std::fmt::Display| {
        out.message(tag, |entry| {
            entry.text(1, name);
            entry.message(2, |quantity| quantity.display(1, amount));
        });
    };
    entry("cpu", &usage.cpu);
    entry("memory", &usage.memory);
    if let Some(swap) = &usage.swap {
        entry("swap", swap);
    }
}
