//! One object or a list of them: in full, as metadata, or as a `Table`.

use std::marker::PhantomData;

use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    ApiError, Streams, clauses,
    list::{CLOSE_LIST, json_list, json_response, open_list},
};
use crate::{
    api::request::{Call, ResourcePath},
    model::{Labels, Node, Pod, WallTime},
};

const META_GROUP: &str = "meta.k8s.io";

/// Something that an API group serves.
pub trait Object: Send + 'static {
    const KIND: &str;
    const COLUMNS: &[Column];

    fn metadata(&self) -> Metadata<'_>;

    /// The fields that follow `metadata`.
    fn fields(&self) -> impl Serialize;

    /// A sequence with one value for each column.
    fn cells(&self) -> impl Serialize;
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata<'a> {
    pub name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<&'a str>,
    pub creation_timestamp: WallTime,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: &'a Labels,
}

impl<'a> Metadata<'a> {
    pub fn of_node(node: &'a Node, created: WallTime) -> Self {
        Self {
            name: &node.name,
            namespace: None,
            creation_timestamp: created,
            labels: &node.labels,
        }
    }

    pub fn of_pod(pod: &'a Pod, created: WallTime) -> Self {
        Self {
            name: &pod.name,
            namespace: Some(&pod.namespace),
            creation_timestamp: created,
            labels: &pod.labels,
        }
    }
}

#[derive(Serialize)]
pub struct Column {
    name: &'static str,
    #[serde(rename = "type")]
    kind: &'static str,
    format: &'static str,
    description: &'static str,
    priority: u8,
}

impl Column {
    pub const NAME: Self = Self::text("Name", "name", "Name of the resource");

    pub const fn text(name: &'static str, format: &'static str, description: &'static str) -> Self {
        Self {
            name,
            kind: "string",
            format,
            description,
            priority: 0,
        }
    }

    /// Shown only with `-o wide`.
    pub const fn wide(self) -> Self {
        Self {
            priority: 1,
            ..self
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Typed<'a, T> {
    kind: &'a str,
    api_version: &'a str,
    #[serde(flatten)]
    rest: T,
}

#[derive(Serialize)]
struct Untyped<'a, T> {
    metadata: Metadata<'a>,
    #[serde(flatten)]
    fields: T,
}

#[derive(Serialize)]
struct Row<C, O> {
    cells: C,
    object: O,
}

#[derive(Clone, Copy)]
enum View {
    Full,
    Metadata,
    Table(Included),
}

/// What each row of a table carries beside its cells.
#[derive(Clone, Copy)]
enum Included {
    Nothing,
    Metadata,
    Object,
}

/// Writes objects of type `T` the way one call asked for them.
pub struct Renderer<T> {
    view: View,
    api_version: String,
    meta_version: String,
    object: PhantomData<T>,
}

impl<T: Object> Renderer<T> {
    pub fn negotiate(call: &Call, path: &ResourcePath) -> Result<Self, ApiError> {
        let partial = if path.name.is_some() {
            "PartialObjectMetadata"
        } else {
            "PartialObjectMetadataList"
        };
        for clause in clauses(&call.accept) {
            let is_meta = clause.group == META_GROUP && matches!(clause.version, "v1" | "v1beta1");
            let view = match clause.kind {
                None => View::Full,
                Some("Table") if is_meta => View::Table(Included::asked_by(call)?),
                Some(kind) if is_meta && kind == partial => View::Metadata,
                Some(_) => continue,
            };
            return Ok(Self {
                view,
                api_version: format!("{}/{}", path.group, path.version),
                meta_version: format!("{META_GROUP}/{}", clause.version),
                object: PhantomData,
            });
        }
        Err(ApiError::not_acceptable(format!(
            "only the following media types are accepted: application/json, \
             application/json;as=Table;g={META_GROUP};v=v1, application/json;as={partial};g={META_GROUP};v=v1"
        )))
    }

    pub fn one(&self, object: &T) -> Result<Response, ApiError> {
        let mut out = Vec::new();
        match self.view {
            View::Full => serde_json::to_writer(&mut out, &self.typed(object))?,
            View::Metadata => self.write_item(&mut out, object)?,
            View::Table(_) => {
                let (head, key) = self.list_head();
                out = open_list(&head, key)?;
                self.write_item(&mut out, object)?;
                out.extend(CLOSE_LIST);
            }
        }
        Ok(json_response(out.into()))
    }

    pub fn list(
        self,
        objects: impl Iterator<Item = T> + Send + 'static,
        streams: &Streams,
    ) -> Result<Response, ApiError> {
        let (head, key) = self.list_head();
        json_list(
            &head,
            key,
            objects,
            move |out, object| self.write_item(out, object),
            streams,
        )
    }

    /// A list without its items, and the key that they go under.
    fn list_head(&self) -> (Value, &'static str) {
        let head = |kind: &str, version: &str| json!({"kind": kind, "apiVersion": version, "metadata": {}});
        match self.view {
            View::Full => (
                head(&format!("{}List", T::KIND), &self.api_version),
                "items",
            ),
            View::Metadata => (
                head("PartialObjectMetadataList", &self.meta_version),
                "items",
            ),
            View::Table(_) => {
                let mut table = head("Table", &self.meta_version);
                table["columnDefinitions"] = json!(T::COLUMNS);
                (table, "rows")
            }
        }
    }

    fn write_item(&self, out: &mut Vec<u8>, object: &T) -> serde_json::Result<()> {
        use serde_json::to_writer;

        let View::Table(included) = self.view else {
            return match self.view {
                View::Metadata => to_writer(out, &self.partial(object)),
                _ => to_writer(out, &untyped(object)),
            };
        };
        let cells = object.cells();
        match included {
            Included::Nothing => to_writer(out, &Row { cells, object: () }),
            Included::Metadata => to_writer(
                out,
                &Row {
                    cells,
                    object: self.partial(object),
                },
            ),
            Included::Object => to_writer(
                out,
                &Row {
                    cells,
                    object: self.typed(object),
                },
            ),
        }
    }

    fn typed(&self, object: &T) -> impl Serialize {
        Typed {
            kind: T::KIND,
            api_version: &self.api_version,
            rest: untyped(object),
        }
    }

    fn partial(&self, object: &T) -> impl Serialize {
        let rest = Untyped {
            metadata: object.metadata(),
            fields: (),
        };
        Typed {
            kind: "PartialObjectMetadata",
            api_version: &self.meta_version,
            rest,
        }
    }
}

impl Included {
    fn asked_by(call: &Call) -> Result<Self, ApiError> {
        match call.param("includeObject").unwrap_or_default() {
            "" | "Metadata" => Ok(Self::Metadata),
            "Object" => Ok(Self::Object),
            "None" => Ok(Self::Nothing),
            _ => Err(ApiError::bad_request(
                "includeObject must be Metadata, Object or None",
            )),
        }
    }
}

fn untyped(object: &impl Object) -> impl Serialize {
    Untyped {
        metadata: object.metadata(),
        fields: object.fields(),
    }
}
