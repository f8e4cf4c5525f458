//! `diagnostics.plimsoll.dev`: how each scrape goes.

pub mod node_target;
pub mod pod_target;

use self::{node_target::NodeTarget, pod_target::PodTarget};
use super::{
    catalog::{Group, Resource, Verbs},
    reply::Object,
};

pub const GROUP: Group = Group {
    name: "diagnostics.plimsoll.dev",
    versions: &["v1"],
    resources: &[
        Resource {
            plural: "nodetargets",
            kind: NodeTarget::KIND,
            namespaced: false,
            verbs: Verbs::Read,
            schema: node_target::schema,
        },
        Resource {
            plural: "podtargets",
            kind: PodTarget::KIND,
            namespaced: true,
            verbs: Verbs::Read,
            schema: pod_target::schema,
        },
    ],
};
