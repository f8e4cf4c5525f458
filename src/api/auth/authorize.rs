//! Finds out whether a caller may do what it asks.

use std::time::Duration;

use k8s_openapi::api::authorization::v1::{
    NonResourceAttributes, ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};

use super::{
    review::{Lifetimes, Review, Reviewer},
    user::User,
};
use crate::api::{reply::ApiError, request::Call};

pub struct AuthorizerOptions {
    /// Paths open to all. One that ends in `*` is a prefix.
    pub open_paths: Vec<String>,
    pub allowed_life: Duration,
    pub denied_life: Duration,
}

pub struct Authorizer {
    open_paths: Vec<String>,
    reviews: Reviewer<SubjectAccessReview>,
}

impl Authorizer {
    pub fn new(client: kube::Client, options: AuthorizerOptions) -> Self {
        let lifetimes = Lifetimes {
            positive: options.allowed_life,
            negative: options.denied_life,
        };
        Self {
            open_paths: options.open_paths,
            reviews: Reviewer::new(client, lifetimes),
        }
    }

    pub(in crate::api) async fn authorize(&self, user: &User, call: &Call) -> Result<(), ApiError> {
        if user.is_in("system:masters")
            || is_open(&self.open_paths, call)
            || self.reviews.review(question(user, call)).await?
        {
            return Ok(());
        }
        Err(ApiError::forbidden(denial(user, call)))
    }
}

fn is_open(open_paths: &[String], call: &Call) -> bool {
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

fn question(user: &User, call: &Call) -> SubjectAccessReview {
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

/// In the API server's own words, which people search for.
fn denial(user: &User, call: &Call) -> String {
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

impl Review for SubjectAccessReview {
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
    fn an_open_path_never_opens_a_resource() {
        let open = ["/readyz".to_owned(), "/apis/*".to_owned()];
        for (url, expected) in [
            ("/readyz", true),
            ("/readyz/x", false),
            ("/apis/g/v1", true),
            ("/apis/g/v1/pods", false),
        ] {
            assert_eq!(is_open(&open, &Call::get(url).unwrap()), expected, "{url}");
        }
    }
}
