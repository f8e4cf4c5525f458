//! `diagnostics.plimsoll.dev`: the status of each scrape target.

pub mod node_target;
pub mod pod_target;

use self::{node_target::NodeTarget, pod_target::PodTarget};
use super::{
    catalog::{ApiGroup, GroupRoutes, ServedResource, Verbs},
    reply::ServedObject,
};

pub const GROUP: ApiGroup = ApiGroup {
    name: "diagnostics.plimsoll.dev",
    versions: &["v1"],
    routes: GroupRoutes::Resources(&[
        ServedResource {
            plural: "nodetargets",
            kind: NodeTarget::KIND,
            namespaced: false,
            verbs: Verbs::Read,
            schema: node_target::openapi_schema,
            handler: |it| {
                Box::pin(
                    async move { node_target::respond(it.sources, it.call, it.path, it.streams) },
                )
            },
        },
        ServedResource {
            plural: "podtargets",
            kind: PodTarget::KIND,
            namespaced: true,
            verbs: Verbs::Read,
            schema: pod_target::openapi_schema,
            handler: |it| {
                Box::pin(async move {
                    pod_target::respond(it.custom_metrics()?, it.call, it.path, it.streams).await
                })
            },
        },
    ]),
};
