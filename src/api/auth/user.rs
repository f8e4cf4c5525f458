//! A caller's identity.

use std::collections::BTreeMap;

use http::HeaderMap;
use percent_encoding::percent_decode_str;

use super::FrontProxyHeaders;

const ANONYMOUS: &str = "system:anonymous";
const AUTHENTICATED: &str = "system:authenticated";
const UNAUTHENTICATED: &str = "system:unauthenticated";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UserInfo {
    pub name: String,
    pub uid: Option<String>,
    pub groups: Vec<String>,
    pub extra: BTreeMap<String, Vec<String>>,
}

impl UserInfo {
    pub fn anonymous() -> Self {
        Self {
            name: ANONYMOUS.into(),
            groups: vec![UNAUTHENTICATED.into()],
            ..Self::default()
        }
    }

    /// The user that a front proxy names, if it names one.
    pub fn from_headers(headers: &HeaderMap, names: &FrontProxyHeaders) -> Option<Self> {
        let text =
            |value: &http::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let values = |names: &[String]| -> Vec<String> {
            let values = names.iter().flat_map(|name| headers.get_all(name));
            values.filter(|value| !value.is_empty()).map(text).collect()
        };
        let mut extra = BTreeMap::<_, Vec<_>>::new();
        for prefix in names
            .extra_prefixes
            .iter()
            .map(|prefix| prefix.to_ascii_lowercase())
        {
            for (name, value) in headers {
                if let Some(key) = name.as_str().strip_prefix(&prefix) {
                    let key = percent_decode_str(key).decode_utf8_lossy().into_owned();
                    extra.entry(key).or_default().push(text(value));
                }
            }
        }
        Some(Self {
            name: values(&names.user).into_iter().next()?,
            uid: values(&names.uid).into_iter().next(),
            groups: values(&names.group),
            extra,
        })
    }

    pub fn is_in_group(&self, group: &str) -> bool {
        self.groups.iter().any(|it| it == group)
    }

    /// Adds `system:authenticated`, unless the user is anonymous.
    pub fn with_authenticated_group(mut self) -> Self {
        if self.name != ANONYMOUS
            && !self.is_in_group(AUTHENTICATED)
            && !self.is_in_group(UNAUTHENTICATED)
        {
            self.groups.push(AUTHENTICATED.into());
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_are_read_as_the_aggregator_writes_them() {
        let names = FrontProxyHeaders {
            user: vec!["X-Empty".into(), "X-Remote-User".into()],
            uid: vec!["not a header name".into()],
            group: vec!["X-Remote-Group".into()],
            extra_prefixes: vec!["X-Remote-Extra-".into()],
        };
        let request = http::Request::builder()
            .header("x-empty", "")
            .header("x-remote-user", "zoë".as_bytes())
            .header("x-remote-group", "a,b")
            .header("x-remote-group", "c")
            .header("X-Remote-Extra-Example.com%2FScope", "read");
        let user = UserInfo::from_headers(request.headers_ref().unwrap(), &names)
            .unwrap()
            .with_authenticated_group();
        assert_eq!((&*user.name, user.uid), ("zoë", None));
        assert_eq!(user.groups, ["a,b", "c", AUTHENTICATED]);
        assert_eq!(user.extra["example.com/scope"], ["read"]);
    }

    #[test]
    fn an_anonymous_caller_behind_the_proxy_stays_unauthenticated() {
        assert_eq!(
            UserInfo::anonymous().with_authenticated_group(),
            UserInfo::anonymous()
        );
    }
}
