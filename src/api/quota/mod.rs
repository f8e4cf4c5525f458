//! `quota.plimsoll.dev`: what is left to claim, and what would become of a claim.

mod capacity;
mod lookup;
mod review;
mod usage;
mod wire;

use self::{capacity::ClusterCapacity, review::ClaimReview, usage::NamespaceUsage};
use super::{
    catalog::{Group, Resource, Routes, Verbs},
    reply::Object,
};

pub const GROUP: Group = Group {
    name: "quota.plimsoll.dev",
    versions: &["v1"],
    routes: Routes::Resources(&[
        Resource {
            plural: "claimreviews",
            kind: ClaimReview::KIND,
            namespaced: true,
            verbs: Verbs::Create,
            schema: review::schema,
            handler: |it| {
                Box::pin(review::respond(
                    &it.sources.index,
                    it.call,
                    it.path,
                    it.body,
                ))
            },
        },
        Resource {
            plural: "clustercapacities",
            kind: ClusterCapacity::KIND,
            namespaced: false,
            verbs: Verbs::Read,
            schema: capacity::schema,
            handler: |it| Box::pin(capacity::respond(it.sources, it.call, it.path, it.streams)),
        },
        Resource {
            plural: "namespaceusages",
            kind: NamespaceUsage::KIND,
            namespaced: true,
            verbs: Verbs::Read,
            schema: usage::schema,
            handler: |it| Box::pin(usage::respond(it.sources, it.call, it.path, it.streams)),
        },
    ]),
};
