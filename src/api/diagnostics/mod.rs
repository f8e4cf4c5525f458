//! `diagnostics.plimsoll.dev`: how each scrape goes.

pub mod node_target;
pub mod pod_target;

use self::{node_target::NodeTarget, pod_target::PodTarget};
use super::{
    catalog::{Group, Resource, Routes, Verbs},
    reply::Object,
};

pub const GROUP: Group = Group {
    name: "diagnostics.plimsoll.dev",
    versions: &["v1"],
    routes: Routes::Resources(&[
        Resource {
            plural: "nodetargets",
            kind: NodeTarget::KIND,
            namespaced: false,
            verbs: Verbs::Read,
            schema: node_target::schema,
            handler: |it| {
                Box::pin(
                    async move { node_target::respond(it.sources, it.call, it.path, it.streams) },
                )
            },
        },
        Resource {
            plural: "podtargets",
            kind: PodTarget::KIND,
            namespaced: true,
            verbs: Verbs::Read,
            schema: pod_target::schema,
            handler: |it| {
                Box::pin(async move {
                    pod_target::respond(it.custom_metrics()?, it.call, it.path, it.streams).await
                })
            },
        },
    ]),
};
