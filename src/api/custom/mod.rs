//! `custom.metrics.k8s.io`: the pods' own series, and cAdvisor's.

mod explain;
pub mod listing;
mod provider;
mod route;
mod wire;

pub use self::provider::CustomMetricsProvider;
use super::catalog::{ApiGroup, GroupRoutes};

pub const GROUP: ApiGroup = ApiGroup {
    name: "custom.metrics.k8s.io",
    versions: &["v1beta2", "v1beta1"],
    routes: GroupRoutes::AnyPath(|request| {
        Box::pin(async move {
            let custom = request.custom_metrics()?;
            custom
                .respond(request.call, request.path, request.streams)
                .await
        })
    }),
};
