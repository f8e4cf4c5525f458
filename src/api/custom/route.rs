//! From a custom metric's URL to what it wants.

use crate::{
    api::{
        reply::ApiError,
        request::{Call, ResourcePath},
    },
    model::{
        Name,
        custom::{Kind, Pick, Query, Scope, Want},
    },
};

pub fn want(call: &Call, path: &ResourcePath) -> Result<Want, ApiError> {
    let namespace = path.namespace.as_deref().map(Name::from);
    let (kind, pick, metric) = match (&namespace, &*path.resource, &path.name, &path.subresource) {
        (Some(namespace), "metrics", Some(metric), None) => {
            (Kind::Namespace, Pick::Named(namespace.clone()), metric)
        }
        (_, resource, Some(name), Some(metric)) => {
            let pick = if name == "*" {
                Pick::Matching(call.selector("labelSelector")?)
            } else {
                Pick::Named(name.as_str().into())
            };
            (kind_of(resource, namespace.is_some())?, pick, metric)
        }
        _ => return Err(ApiError::no_such_path()),
    };
    let query = Query::new(metric, call.selector("metricLabelSelector")?);
    let query = query.map_err(|error| ApiError::bad_request(error.to_string()))?;
    Ok(Want {
        scope: Scope {
            kind,
            namespace,
            pick,
        },
        query,
    })
}

/// RBAC was asked about the path's namespace, so the path must not reach beyond it.
fn kind_of(resource: &str, in_namespace: bool) -> Result<Kind, ApiError> {
    let fits = |kind: &Kind| *kind != Kind::Namespace && kind.is_namespaced() == in_namespace;
    Kind::of_resource(resource).filter(fits).ok_or_else(|| {
        ApiError::missing(format!(
            "there are no metrics for {resource:?} here: a namespace has them for pods, services, \
             deployments, statefulsets, replicasets and itself, and the cluster for nodes"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(url: &str) -> Option<Kind> {
        let call = Call::get(&format!("/apis/g/v/{url}")).unwrap();
        want(&call, call.resource.as_ref().unwrap())
            .ok()
            .map(|want| want.scope.kind)
    }

    #[test]
    fn a_path_reaches_only_what_rbac_was_asked_about() {
        assert_eq!(kind("namespaces/a/pods/%2A/m"), Some(Kind::Pod));
        assert_eq!(kind("namespaces/a/metrics/m"), Some(Kind::Namespace));
        assert_eq!(kind("nodes/n/m"), Some(Kind::Node));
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
