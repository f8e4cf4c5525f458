//! `quota.plimsoll.dev`: the capacity that is left to claim, and dry runs of claims.

mod capacity;
mod lookup;
mod review;
mod usage;
mod wire;

use self::{capacity::ClusterCapacity, review::ClaimReview, usage::NamespaceUsage};
use super::{
    catalog::{ApiGroup, GroupRoutes, ServedResource, Verbs},
    reply::ServedObject,
};

pub const GROUP: ApiGroup = ApiGroup {
    name: "quota.plimsoll.dev",
    versions: &["v1"],
    routes: GroupRoutes::Resources(&[
        ServedResource {
            plural: "claimreviews",
            kind: ClaimReview::KIND,
            namespaced: true,
            verbs: Verbs::Create,
            schema: review::openapi_schema,
            handler: |it| {
                Box::pin(review::respond(
                    &it.sources.cache,
                    it.call,
                    it.path,
                    it.body,
                ))
            },
        },
        ServedResource {
            plural: "clustercapacities",
            kind: ClusterCapacity::KIND,
            namespaced: false,
            verbs: Verbs::Read,
            schema: capacity::openapi_schema,
            handler: |it| Box::pin(capacity::respond(it.sources, it.call, it.path, it.streams)),
        },
        ServedResource {
            plural: "namespaceusages",
            kind: NamespaceUsage::KIND,
            namespaced: true,
            verbs: Verbs::Read,
            schema: usage::openapi_schema,
            handler: |it| Box::pin(usage::respond(it.sources, it.call, it.path, it.streams)),
        },
    ]),
};
