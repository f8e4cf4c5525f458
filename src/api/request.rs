//! The attributes of a request. They are parsed once, for both authorization and routing.

use http::{Method, header, request::Parts};
use percent_encoding::percent_decode_str;

use super::reply::ApiError;
use crate::model::{FieldSelector, Selector};

const MAX_URL_BYTES: usize = 32 * 1024;

#[derive(Debug)]
pub struct RequestInfo {
    pub method: Method,
    /// Percent-decoded.
    pub path: String,
    pub accept: String,
    /// `None` for a path that names no resource, such as discovery or a probe.
    pub resource: Option<ResourcePath>,
    query: Vec<(String, String)>,
}

/// `/apis/{group}/{version}[/namespaces/{namespace}]/{resource}[/{name}[/{subresource}]]`
#[derive(Debug, PartialEq, Eq)]
pub struct ResourcePath {
    pub group: String,
    pub version: String,
    pub namespace: Option<String>,
    pub resource: String,
    pub name: Option<String>,
    pub subresource: Option<String>,
}

impl RequestInfo {
    pub fn parse(head: &Parts) -> Result<Self, ApiError> {
        let query = head.uri.query().unwrap_or_default();
        if head.uri.path().len() + query.len() > MAX_URL_BYTES {
            return Err(ApiError::url_too_long(MAX_URL_BYTES));
        }
        let path = percent_decode_str(head.uri.path()).decode_utf8();
        let path = path
            .map_err(|_| ApiError::bad_request("the path is not UTF-8"))?
            .into_owned();
        let accept = head
            .headers
            .get_all(header::ACCEPT)
            .iter()
            .filter_map(|it| it.to_str().ok());
        Ok(Self {
            method: head.method.clone(),
            accept: accept.collect::<Vec<_>>().join(","),
            resource: ResourcePath::parse(&path)?,
            query: form_urlencoded::parse(query.as_bytes())
                .into_owned()
                .collect(),
            path,
        })
    }

    /// The verb that RBAC is asked about.
    pub fn verb(&self) -> String {
        let Some(resource) = &self.resource else {
            return self.method.as_str().to_lowercase();
        };
        let is_watch = || {
            self.query_param("watch")
                .is_some_and(|it| it != "0" && !it.eq_ignore_ascii_case("false"))
        };
        let verb = match (self.method.as_str(), &resource.name) {
            ("GET" | "HEAD", Some(_)) => "get",
            ("GET" | "HEAD", None) if is_watch() => "watch",
            ("GET" | "HEAD", None) => "list",
            ("POST", _) => "create",
            ("PUT", _) => "update",
            ("PATCH", _) => "patch",
            ("DELETE", Some(_)) => "delete",
            ("DELETE", None) => "deletecollection",
            _ => "",
        };
        verb.to_owned()
    }

    /// The first value, if the parameter is repeated.
    pub fn query_param(&self, name: &str) -> Option<&str> {
        self.query
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    pub fn label_selector(&self, param: &str) -> Result<Selector, ApiError> {
        let text = self.query_param(param).unwrap_or_default();
        text.parse()
            .map_err(|error| ApiError::bad_request(format!("invalid {param}: {error}")))
    }

    /// The field selector, which may use only the `known` fields.
    pub fn field_selector(&self, known: &[&str]) -> Result<FieldSelector, ApiError> {
        let selector = self.parse_field_selector()?;
        if let Some(field) = selector.fields().find(|field| !known.contains(field)) {
            let known = known.join("\", \"");
            let message = format!("{field:?} is not a known field selector: only \"{known}\"");
            return Err(ApiError::bad_request(message));
        }
        Ok(selector)
    }

    /// The one object that the request can be about: named in the path, or by a list's selector.
    pub fn object_name(&self) -> Option<String> {
        self.resource.as_ref()?.name.clone().or_else(|| {
            Some(
                self.parse_field_selector()
                    .ok()?
                    .required_value("metadata.name")?
                    .to_owned(),
            )
        })
    }

    fn parse_field_selector(&self) -> Result<FieldSelector, ApiError> {
        let text = self.query_param("fieldSelector").unwrap_or_default();
        text.parse()
            .map_err(|error| ApiError::bad_request(format!("invalid fieldSelector: {error}")))
    }
}

impl ResourcePath {
    fn parse(path: &str) -> Result<Option<Self>, ApiError> {
        let segments: Vec<&str> = path.trim_matches('/').split('/').collect();
        let ["apis", group, version, rest @ ..] = &segments[..] else {
            return Ok(None);
        };
        let (namespace, rest) = match rest {
            [] => return Ok(None),
            ["namespaces", namespace, inner @ ..] if !inner.is_empty() => (Some(*namespace), inner),
            _ => (None, rest),
        };
        // To RBAC an empty namespace or name means all of them.
        if rest.len() > 3 || segments.contains(&"") {
            return Err(ApiError::no_such_path());
        }
        Ok(Some(Self {
            group: (*group).to_owned(),
            version: (*version).to_owned(),
            namespace: namespace.map(str::to_owned),
            resource: rest[0].to_owned(),
            name: rest.get(1).copied().map(str::to_owned),
            subresource: rest.get(2).copied().map(str::to_owned),
        }))
    }
}

#[cfg(test)]
impl RequestInfo {
    pub fn get(url: &str) -> Result<Self, ApiError> {
        Self::parse(&http::Request::get(url).body(()).unwrap().into_parts().0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_give_the_attributes_that_kubernetes_authorizes() {
        for (url, verb, namespace, resource, name) in [
            ("nodes", "list", None, "nodes", None),
            ("nodes/n/", "get", None, "nodes", Some("n")),
            ("pods?watch=1", "watch", None, "pods", None),
            ("pods?watch=False", "list", None, "pods", None),
            ("namespaces/a/pods", "list", Some("a"), "pods", None),
            (
                "namespaces/a/pods?fieldSelector=metadata.name%3Dp",
                "list",
                Some("a"),
                "pods",
                Some("p"),
            ),
            (
                "namespaces/a/pods/%2A/m",
                "get",
                Some("a"),
                "pods",
                Some("*"),
            ),
            (
                "namespaces/a%2Fpods/%252A",
                "get",
                Some("a"),
                "pods",
                Some("%2A"),
            ),
        ] {
            let call = RequestInfo::get(&format!("/apis/g/v1/{url}")).unwrap();
            let path = call.resource.as_ref().unwrap();
            assert_eq!(
                (
                    &*call.verb(),
                    path.namespace.as_deref(),
                    &*path.resource,
                    call.object_name().as_deref()
                ),
                (verb, namespace, resource, name),
                "{url}"
            );
        }
    }

    #[test]
    fn discovery_names_no_resource() {
        for url in [
            "/",
            "/apis",
            "/apis/g/",
            "/apis/g/v1/",
            "/openapi/v3/apis/g/v1",
        ] {
            assert_eq!(RequestInfo::get(url).unwrap().resource, None, "{url}");
        }
    }

    #[test]
    fn odd_paths_are_refused() {
        let long = format!("pods?labelSelector={}", "a".repeat(MAX_URL_BYTES));
        for url in ["namespaces//pods", "nodes/n/a/b", "nodes/%FF", &long] {
            assert!(
                RequestInfo::get(&format!("/apis/g/v1/{url}")).is_err(),
                "{url}"
            );
        }
    }
}
