//! Authorizes a request with a SubjectAccessReview.

use std::time::Duration;

use k8s_openapi::api::authorization::v1::{
    NonResourceAttributes, ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};

use super::{
    review::{AuthReview, CacheTtls, CachingReviewer},
    user::UserInfo,
};
use crate::api::{reply::ApiError, request::RequestInfo};

pub struct AuthorizerOptions {
    /// A path that ends in `*` is a prefix.
    pub always_allow_paths: Vec<String>,
    pub allowed_ttl: Duration,
    pub denied_ttl: Duration,
}

pub struct Authorizer {
    always_allow_paths: Vec<String>,
    reviews: CachingReviewer<SubjectAccessReview>,
}

impl Authorizer {
    pub fn new(client: kube::Client, options: AuthorizerOptions) -> Self {
        let lifetimes = CacheTtls {
            positive: options.allowed_ttl,
            negative: options.denied_ttl,
        };
        Self {
            always_allow_paths: options.always_allow_paths,
            reviews: CachingReviewer::new(client, lifetimes),
        }
    }

    pub(in crate::api) async fn authorize(
        &self,
        user: &UserInfo,
        call: &RequestInfo,
    ) -> Result<(), ApiError> {
        if user.is_in_group("system:masters")
            || is_always_allowed(&self.always_allow_paths, call)
            || self.reviews.review(build_access_review(user, call)).await?
        {
            return Ok(());
        }
        Err(ApiError::forbidden(forbidden_message(user, call)))
    }
}

fn is_always_allowed(open_paths: &[String], call: &RequestInfo) -> bool {
    let path = call.path.trim_start_matches('/');
    let covers = |pattern: &str| {
        pattern
            .strip_suffix('*')
            .map_or(path == pattern, |it| path.starts_with(it))
    };
    call.resource.is_none()
        && open_paths
            .iter()
            .any(|it| covers(it.trim_start_matches('/')))
}

fn build_access_review(user: &UserInfo, call: &RequestInfo) -> SubjectAccessReview {
    let verb = Some(call.verb());
    let mut spec = SubjectAccessReviewSpec {
        user: Some(user.name.clone()),
        uid: user.uid.clone(),
        groups: Some(user.groups.clone()),
        extra: Some(user.extra.clone()),
        ..SubjectAccessReviewSpec::default()
    };
    if let Some(path) = &call.resource {
        spec.resource_attributes = Some(ResourceAttributes {
            verb,
            group: Some(path.group.clone()),
            version: Some(path.version.clone()),
            namespace: path.namespace.clone(),
            resource: Some(path.resource.clone()),
            name: call.object_name(),
            subresource: path.subresource.clone(),
            ..ResourceAttributes::default()
        });
    } else {
        spec.non_resource_attributes = Some(NonResourceAttributes {
            verb,
            path: Some(call.path.clone()),
        });
    }
    SubjectAccessReview {
        spec,
        ..SubjectAccessReview::default()
    }
}

/// Uses the API server's wording, which people search for.
fn forbidden_message(user: &UserInfo, call: &RequestInfo) -> String {
    let cannot = format!("User {:?} cannot {}", user.name, call.verb());
    let Some(path) = &call.resource else {
        return format!("forbidden: {cannot} path {:?}", call.path);
    };
    let (group, plural) = (&path.group, &path.resource);
    let object = call
        .object_name()
        .map(|name| format!(" {name:?}"))
        .unwrap_or_default();
    let resource = path
        .subresource
        .as_ref()
        .map_or(plural.clone(), |it| format!("{plural}/{it}"));
    let scope = (path.namespace.as_ref()).map_or("at the cluster scope".into(), |namespace| {
        format!("in the namespace {namespace:?}")
    });
    format!(
        "{plural}.{group}{object} is forbidden: {cannot} resource {resource:?} in API group {group:?} {scope}"
    )
}

impl AuthReview for SubjectAccessReview {
    type Answer = bool;

    fn answer(self) -> bool {
        self.status
            .is_some_and(|status| status.allowed && status.denied != Some(true))
    }

    fn is_positive(allowed: &bool) -> bool {
        *allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_always_allowed_path_never_matches_a_resource() {
        let open = ["/readyz".to_owned(), "/apis/*".to_owned()];
        for (url, expected) in [
            ("/readyz", true),
            ("/readyz/x", false),
            ("/apis/g/v1", true),
            ("/apis/g/v1/pods", false),
        ] {
            assert_eq!(
                is_always_allowed(&open, &RequestInfo::get(url).unwrap()),
                expected,
                "{url}"
            );
        }
    }
}
