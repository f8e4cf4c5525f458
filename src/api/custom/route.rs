//! Parses a custom metric's URL into a series request.

use crate::{
    api::{
        reply::ApiError,
        request::{RequestInfo, ResourcePath},
    },
    model::{
        Name,
        custom::{MetricQuery, ObjectFilter, ObjectKind, ObjectScope, SeriesRequest},
    },
};

pub fn parse_series_request(
    call: &RequestInfo,
    path: &ResourcePath,
) -> Result<SeriesRequest, ApiError> {
    let namespace = path.namespace.as_deref().map(Name::from);
    let (kind, pick, metric) = match (&namespace, &*path.resource, &path.name, &path.subresource) {
        (Some(namespace), "metrics", Some(metric), None) => (
            ObjectKind::Namespace,
            ObjectFilter::Named(namespace.clone()),
            metric,
        ),
        (_, resource, Some(name), Some(metric)) => {
            let pick = if name == "*" {
                ObjectFilter::Matching(call.label_selector("labelSelector")?)
            } else {
                ObjectFilter::Named(name.as_str().into())
            };
            (resolve_kind(resource, namespace.is_some())?, pick, metric)
        }
        _ => return Err(ApiError::no_such_path()),
    };
    let query = MetricQuery::new(metric, call.label_selector("metricLabelSelector")?);
    let query = query.map_err(|error| ApiError::bad_request(error.to_string()))?;
    Ok(SeriesRequest {
        scope: ObjectScope {
            kind,
            namespace,
            filter: pick,
        },
        query,
    })
}

/// RBAC was asked about the path's namespace, so the path must not reach beyond it.
fn resolve_kind(resource: &str, in_namespace: bool) -> Result<ObjectKind, ApiError> {
    let fits =
        |kind: &ObjectKind| *kind != ObjectKind::Namespace && kind.is_namespaced() == in_namespace;
    ObjectKind::from_resource_name(resource)
        .filter(fits)
        .ok_or_else(|| {
            ApiError::not_found_because(format!(
                "there are no metrics for {resource:?} here: metrics are served for namespaces and \
             nodes, and within a namespace for pods, services, deployments, statefulsets and \
             replicasets"
            ))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(url: &str) -> Option<ObjectKind> {
        let call = RequestInfo::get(&format!("/apis/g/v/{url}")).unwrap();
        parse_series_request(&call, call.resource.as_ref().unwrap())
            .ok()
            .map(|request| request.scope.kind)
    }

    #[test]
    fn a_path_reaches_only_what_rbac_was_asked_about() {
        assert_eq!(kind("namespaces/a/pods/%2A/m"), Some(ObjectKind::Pod));
        assert_eq!(kind("namespaces/a/metrics/m"), Some(ObjectKind::Namespace));
        assert_eq!(kind("nodes/n/m"), Some(ObjectKind::Node));
        for url in [
            "pods/*/m",
            "namespaces/a/nodes/n/m",
            "namespaces/a/namespaces/b/m",
            "namespace/b/m",
            "metrics/m",
        ] {
            assert_eq!(kind(url), None, "{url}");
        }
    }
}
