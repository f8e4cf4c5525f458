//! What an API group says of itself. Discovery and OpenAPI are both made from this.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::request::ResourcePath;

pub struct Group {
    pub name: &'static str,
    /// The preferred one first.
    pub versions: &'static [&'static str],
    /// Empty for the group that has `Metrics` in their place.
    pub resources: &'static [Resource],
}

pub struct Resource {
    pub plural: &'static str,
    pub kind: &'static str,
    pub namespaced: bool,
    pub verbs: Verbs,
    /// An OpenAPI schema of the fields beside `kind`, `apiVersion` and `metadata`.
    pub schema: fn() -> Value,
}

/// Offering `delete` or `watch` would make the namespace controller and the garbage collector
/// depend on Plimsoll.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verbs {
    Read,
    /// For a question, whose answer is not stored.
    Create,
}

/// The custom metrics of one resource. Each is a subresource of it.
pub struct Metrics {
    pub resource: String,
    pub namespaced: bool,
    pub names: BTreeSet<String>,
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

    pub fn verbs(&self, plural: &str) -> Verbs {
        let resource = self.resources.iter().find(|it| it.plural == plural);
        resource.map_or(Verbs::Read, |it| it.verbs)
    }

    /// Whether `path` is a collection or an object of one of this group's resources.
    /// Any path may be a custom metric's.
    pub fn has(&self, path: &ResourcePath) -> bool {
        let fits = |resource: &Resource| match (&path.namespace, &path.name) {
            (Some(_), _) => resource.namespaced,
            (None, Some(_)) => !resource.namespaced,
            (None, None) => true,
        };
        let is_resource = path.subresource.is_none()
            && self
                .resources
                .iter()
                .any(|it| it.plural == path.resource && fits(it));
        self.serves(&path.group, &path.version) && (is_resource || self.resources.is_empty())
    }
}
