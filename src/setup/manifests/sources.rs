//! The YAML files that are built into the binary, and when each is part of an install.

use super::{Api, Options};
use crate::model::Controller::{Affinity, Autoscaler, Drain, Nodes, Quota};

pub struct Source {
    pub path: &'static str,
    pub yaml: &'static str,
    pub is_wanted: fn(&Options) -> bool,
}

macro_rules! source {
    ($path:literal) => {
        source!($path, |_| true)
    };
    ($path:literal, $is_wanted:expr) => {
        Source {
            path: $path,
            yaml: include_str!(concat!("../../../", $path)),
            is_wanted: $is_wanted,
        }
    };
}

/// In the order in which to apply them: what a pod needs comes before the pod.
#[rustfmt::skip]
pub const SOURCES: &[Source] = &[
    // Always, as in the chart: Helm cannot make a CRD depend on a value.
    source!("deploy/crds/autoscaler.yaml"),
    source!("deploy/quota/crd.yaml", |it| it.runs(Quota)),
    source!("deploy/rbac/server.yaml"),
    source!("deploy/rbac/controllers.yaml", |it| !it.controllers.enabled.is_empty()),
    source!("deploy/rbac/affinity.yaml", |it| it.runs(Affinity)),
    source!("deploy/rbac/autoscaler.yaml", |it| it.runs(Autoscaler)),
    source!("deploy/rbac/drain.yaml", |it| it.runs(Drain)),
    source!("deploy/rbac/nodes.yaml", |it| it.runs(Nodes)),
    source!("deploy/rbac/proportional.yaml", |it| it.proportional.is_some()),
    source!("deploy/rbac/quota.yaml", |it| it.runs(Quota)),
    source!("deploy/rbac/quota-config.yaml", |it| it.runs(Quota) || it.runs(Autoscaler) || it.apis.contains(Api::Quota)),
    source!("deploy/rbac/api-custom.yaml", |it| it.apis.contains(Api::Custom)),
    source!("deploy/rbac/api-diagnostics.yaml", |it| it.apis.contains(Api::Diagnostics)),
    source!("deploy/rbac/api-metrics.yaml", |it| it.apis.contains(Api::Metrics)),
    source!("deploy/rbac/api-quota.yaml", |it| it.apis.contains(Api::Quota)),
    source!("deploy/server/certificate.yaml"),
    source!("deploy/server/service.yaml"),
    source!("deploy/server/deployment.yaml"),
    // The policy before the rights that it confines.
    source!("deploy/agent/policy.yaml", |it| it.agent.is_some()),
    source!("deploy/rbac/agent.yaml", |it| it.agent.is_some()),
    source!("deploy/agent/daemonset.yaml", |it| it.agent.is_some()),
    source!("apiservice/custom.yaml", |it| it.apis.contains(Api::Custom)),
    source!("apiservice/diagnostics.yaml", |it| it.apis.contains(Api::Diagnostics)),
    source!("apiservice/metrics.yaml", |it| it.apis.contains(Api::Metrics)),
    source!("apiservice/quota.yaml", |it| it.apis.contains(Api::Quota)),
];
