//! What an API group says of itself. Discovery and OpenAPI are both made from this.

use serde_json::Value;

use super::request::ResourcePath;

pub struct Group {
    pub name: &'static str,
    /// The preferred one first.
    pub versions: &'static [&'static str],
    pub resources: &'static [Resource],
}

/// Every resource can be read by name and listed, and nothing else. Offering `delete` or `watch`
/// would make the namespace controller and the garbage collector depend on Plimsoll.
pub struct Resource {
    pub plural: &'static str,
    pub kind: &'static str,
    pub namespaced: bool,
    /// An OpenAPI schema of the fields beside `kind`, `apiVersion` and `metadata`.
    pub schema: fn() -> Value,
}

impl Resource {
    pub const VERBS: [&str; 2] = ["get", "list"];
}

impl Group {
    pub fn serves(&self, group: &str, version: &str) -> bool {
        self.name == group && self.versions.contains(&version)
    }

    /// Whether `path` is a collection or an object of one of this group's resources.
    pub fn has(&self, path: &ResourcePath) -> bool {
        let fits = |resource: &Resource| match (&path.namespace, &path.name) {
            (Some(_), _) => resource.namespaced,
            (None, Some(_)) => !resource.namespaced,
            (None, None) => true,
        };
        self.serves(&path.group, &path.version)
            && path.subresource.is_none()
            && self
                .resources
                .iter()
                .any(|it| it.plural == path.resource && fits(it))
    }
}
