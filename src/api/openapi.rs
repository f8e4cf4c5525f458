//! `/openapi`, which `kubectl explain` reads through the aggregator.

use serde_json::{Map, Value, json};

use super::catalog::{ApiGroup, ServedResource, Verbs};

#[derive(Clone, Copy, PartialEq, Eq)]
enum OpenApiVersion {
    V2,
    V3,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OperationVerb {
    Get,
    List,
    Post,
}

impl OperationVerb {
    fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Post => "post",
        }
    }
}

/// `path` is what follows `/openapi`.
pub fn document_for_path(groups: &[&ApiGroup], path: &[&str]) -> Option<Value> {
    let all = groups
        .iter()
        .flat_map(|group| group.versions.iter().map(move |it| (*group, *it)));
    match path {
        ["v2"] => Some(build_document(OpenApiVersion::V2, all)),
        ["v3"] => {
            let entry = |(group, version): (&ApiGroup, &str)| {
                let path = format!("apis/{}/{version}", group.name);
                let url = format!("/openapi/v3/{path}");
                (path, json!({"serverRelativeURL": url}))
            };
            Some(json!({"paths": all.map(entry).collect::<Map<_, _>>()}))
        }
        ["v3", "apis", name, version] => {
            let group = groups.iter().find(|group| group.serves(name, version))?;
            Some(build_document(
                OpenApiVersion::V3,
                [(*group, *version)].into_iter(),
            ))
        }
        _ => None,
    }
}

fn build_document<'a>(
    dialect: OpenApiVersion,
    versions: impl Iterator<Item = (&'a ApiGroup, &'a str)>,
) -> Value {
    let (mut paths, mut schemas) = (Map::new(), Map::new());
    for (group, version) in versions {
        for resource in group.resources() {
            let kind = KindDescriber {
                dialect,
                group: group.name,
                version,
                resource,
            };
            paths.extend(kind.paths());
            schemas.extend(kind.schemas());
        }
    }
    let info = json!({"title": "Plimsoll", "version": env!("CARGO_PKG_VERSION")});
    match dialect {
        OpenApiVersion::V2 => {
            json!({"swagger": "2.0", "info": info, "paths": paths, "definitions": schemas})
        }
        OpenApiVersion::V3 => {
            json!({"openapi": "3.0.0", "info": info, "paths": paths, "components": {"schemas": schemas}})
        }
    }
}

struct KindDescriber<'a> {
    dialect: OpenApiVersion,
    group: &'a str,
    version: &'a str,
    resource: &'a ServedResource,
}

impl KindDescriber<'_> {
    fn paths(&self) -> Vec<(String, Value)> {
        let (base, plural) = (
            format!("/apis/{}/{}", self.group, self.version),
            self.resource.plural,
        );
        let mut collection = format!("{base}/{plural}");
        let mut paths = vec![self.path_item(&collection, OperationVerb::List)];
        if self.resource.namespaced {
            collection = format!("{base}/namespaces/{{namespace}}/{plural}");
            paths.push(self.path_item(&collection, OperationVerb::List));
        }
        if self.resource.verbs == Verbs::Create {
            return vec![self.path_item(&collection, OperationVerb::Post)];
        }
        paths.push(self.path_item(&format!("{collection}/{{name}}"), OperationVerb::Get));
        paths
    }

    fn path_item(&self, path: &str, action: OperationVerb) -> (String, Value) {
        let in_path = ["namespace", "name"]
            .into_iter()
            .filter(|it| path.contains(&format!("{{{it}}}")));
        let in_query = ["labelSelector", "fieldSelector"]
            .into_iter()
            .filter(|_| action == OperationVerb::List);
        let parameters = in_path
            .map(|it| self.parameter(it, "path"))
            .chain(in_query.map(|it| self.parameter(it, "query")));
        let schema = self.schema_ref(if action == OperationVerb::List {
            "List"
        } else {
            ""
        });
        let ok = match self.dialect {
            OpenApiVersion::V2 => json!({"description": "OK", "schema": schema}),
            OpenApiVersion::V3 => {
                json!({"description": "OK", "content": {"application/json": {"schema": schema}}})
            }
        };
        let mut operation = json!({
            "parameters": parameters.collect::<Vec<_>>(),
            "responses": {"200": ok},
            "x-kubernetes-action": action.name(),
            "x-kubernetes-group-version-kind": self.group_version_kind(""),
        });
        if action != OperationVerb::Post {
            return (path.to_owned(), json!({"get": operation}));
        }
        operation["responses"] = json!({"201": operation["responses"]["200"]});
        if let (OpenApiVersion::V2, Value::Array(parameters)) =
            (self.dialect, &mut operation["parameters"])
        {
            parameters
                .push(json!({"name": "body", "in": "body", "required": true, "schema": schema}));
        } else {
            let content = json!({"application/json": {"schema": schema}});
            operation["requestBody"] = json!({"required": true, "content": content});
        }
        let mut operations = json!({"post": operation});
        if self.dialect == OpenApiVersion::V3 {
            // kubectl learns how to validate a kind from its PATCH. Finding none, it lists CRDs,
            // which a tenant may not do.
            operations["patch"] = json!({
                "responses": {"405": {"description": "Not supported"}},
                "x-kubernetes-group-version-kind": self.group_version_kind(""),
            });
        }
        (path.to_owned(), operations)
    }

    fn parameter(&self, name: &str, place: &str) -> Value {
        let mut parameter = json!({"name": name, "in": place, "required": place == "path"});
        match self.dialect {
            OpenApiVersion::V2 => parameter["type"] = "string".into(),
            OpenApiVersion::V3 => parameter["schema"] = json!({"type": "string"}),
        }
        parameter
    }

    /// Returns only the schemas that a path refers to. The aggregator drops the others'
    /// dependencies with the paths of an unregistered API, and a dangling `$ref` breaks the whole
    /// cluster's document.
    fn schemas(&self) -> impl Iterator<Item = (String, Value)> {
        let mut object = (self.resource.schema)();
        object["properties"]["metadata"] = json!({
            "type": "object",
            "description": "The name, namespace and labels of the object described.",
            "properties": {
                "name": {"type": "string"},
                "namespace": {"type": "string"},
                "labels": {"type": "object", "additionalProperties": {"type": "string"}},
                "creationTimestamp": {"type": "string", "format": "date-time"},
            },
        });
        if self.resource.verbs == Verbs::Create {
            // kubectl checks what it sends against this, and people send all sorts of metadata.
            object["properties"]["metadata"] = json!({"type": "object", "description": "The standard metadata. A name is optional."});
        }
        let list = json!({
            "description": format!("A list of {}.", self.resource.kind),
            "properties": {
                "metadata": {"type": "object"},
                "items": {"type": "array", "items": self.schema_ref("")},
            },
        });
        let list = (self.resource.verbs != Verbs::Create).then_some(("List", list));
        [("", object)]
            .into_iter()
            .chain(list)
            .map(|(suffix, mut schema)| {
                schema["type"] = "object".into();
                schema["properties"]["apiVersion"] =
                    json!({"type": "string", "description": "The API group and version."});
                schema["properties"]["kind"] =
                    json!({"type": "string", "description": "The kind of this object."});
                schema["x-kubernetes-group-version-kind"] =
                    json!([self.group_version_kind(suffix)]);
                (self.schema_name(suffix), schema)
            })
    }

    fn group_version_kind(&self, suffix: &str) -> Value {
        let kind = format!("{}{suffix}", self.resource.kind);
        json!({"group": self.group, "version": self.version, "kind": kind})
    }

    fn schema_name(&self, suffix: &str) -> String {
        let reversed: Vec<_> = self.group.rsplit('.').collect();
        format!(
            "{}.{}.{}{suffix}",
            reversed.join("."),
            self.version,
            self.resource.kind
        )
    }

    fn schema_ref(&self, suffix: &str) -> Value {
        let section = if self.dialect == OpenApiVersion::V2 {
            "definitions"
        } else {
            "components/schemas"
        };
        json!({"$ref": format!("#/{section}/{}", self.schema_name(suffix))})
    }
}
