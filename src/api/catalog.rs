//! What an API group serves. Routing, discovery and OpenAPI are all made from this.

use serde_json::{Value, json};

use super::{handler::Handler, request::ResourcePath};

pub struct Group {
    pub name: &'static str,
    /// The preferred one first.
    pub versions: &'static [&'static str],
    pub routes: Routes,
}

pub enum Routes {
    Resources(&'static [Resource]),
    /// For custom metrics, where the path names any resource, and any metric of it.
    AnyPath(Handler),
}

pub struct Resource {
    pub plural: &'static str,
    pub kind: &'static str,
    pub namespaced: bool,
    pub verbs: Verbs,
    /// An OpenAPI schema of the fields beside `kind`, `apiVersion` and `metadata`.
    pub schema: fn() -> Value,
    pub handler: Handler,
}

/// Offering `delete` or `watch` would make the namespace controller and the garbage collector
/// depend on Plimsoll.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verbs {
    Read,
    /// For a question, whose answer is not stored.
    Create,
}

/// The schema of a field that has no parts.
pub fn field(kind: &str, description: &str) -> Value {
    json!({"type": kind, "description": description})
}

impl Verbs {
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Read => &["get", "list"],
            Self::Create => &["create"],
        }
    }
}

impl Group {
    pub fn serves(&self, group: &str, version: &str) -> bool {
        self.name == group && self.versions.contains(&version)
    }

    pub fn resources(&self) -> &'static [Resource] {
        match self.routes {
            Routes::Resources(resources) => resources,
            Routes::AnyPath(_) => &[],
        }
    }

    /// `None` unless `path` is a collection or an object of one of this group's resources.
    pub fn route(&self, path: &ResourcePath) -> Option<(Verbs, Handler)> {
        let fits = |resource: &Resource| match (&path.namespace, &path.name) {
            (Some(_), _) => resource.namespaced,
            (None, Some(_)) => !resource.namespaced,
            (None, None) => true,
        };
        match self.routes {
            _ if !self.serves(&path.group, &path.version) => None,
            Routes::AnyPath(handler) => Some((Verbs::Read, handler)),
            Routes::Resources(resources) => (resources.iter())
                .find(|it| it.plural == path.resource && path.subresource.is_none() && fits(it))
                .map(|it| (it.verbs, it.handler)),
        }
    }
}
