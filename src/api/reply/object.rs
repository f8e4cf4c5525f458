//! One object or a list of them: in full, as metadata, or as a `Table`.

use std::marker::PhantomData;

use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    ApiError, StreamLimiter, json_clauses,
    list::{LIST_SUFFIX, json_response, list_prefix, stream_json_list},
};
use crate::{
    api::request::{RequestInfo, ResourcePath},
    model::{Labels, Node, Pod, WallTime},
};

const META_GROUP: &str = "meta.k8s.io";

pub trait ServedObject: Send + 'static {
    const KIND: &str;
    const COLUMNS: &[Column];

    fn metadata(&self) -> ServedMetadata<'_>;

    /// The fields that follow `metadata`.
    fn fields(&self) -> impl Serialize;

    /// A sequence with one value for each column.
    fn cells(&self) -> impl Serialize;
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServedMetadata<'a> {
    pub name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<&'a str>,
    pub creation_timestamp: WallTime,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: &'a Labels,
}

impl<'a> ServedMetadata<'a> {
    pub fn from_node(node: &'a Node, created: WallTime) -> Self {
        Self {
            name: &node.name,
            namespace: None,
            creation_timestamp: created,
            labels: &node.labels,
        }
    }

    pub fn from_pod(pod: &'a Pod, created: WallTime) -> Self {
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
    pub const fn wide_only(self) -> Self {
        Self {
            priority: 1,
            ..self
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WithTypeMeta<'a, T> {
    kind: &'a str,
    api_version: &'a str,
    #[serde(flatten)]
    rest: T,
}

#[derive(Serialize)]
struct WithoutTypeMeta<'a, T> {
    metadata: ServedMetadata<'a>,
    #[serde(flatten)]
    fields: T,
}

#[derive(Serialize)]
struct TableRow<C, O> {
    cells: C,
    object: O,
}

#[derive(Clone, Copy)]
enum RenderFormat {
    Full,
    Metadata,
    Table(IncludeObjectPolicy),
}

/// What each row of a table carries beside its cells.
#[derive(Clone, Copy)]
enum IncludeObjectPolicy {
    Nothing,
    Metadata,
    Object,
}

/// Writes objects of type `T` in the format that one request asked for.
pub struct ObjectRenderer<T> {
    format: RenderFormat,
    api_version: String,
    meta_version: String,
    object: PhantomData<T>,
}

impl<T: ServedObject> ObjectRenderer<T> {
    pub fn negotiate(call: &RequestInfo, path: &ResourcePath) -> Result<Self, ApiError> {
        let partial = if path.name.is_some() {
            "PartialObjectMetadata"
        } else {
            "PartialObjectMetadataList"
        };
        for clause in json_clauses(&call.accept) {
            let is_meta = clause.group == META_GROUP && matches!(clause.version, "v1" | "v1beta1");
            let view = match clause.kind {
                None => RenderFormat::Full,
                Some("Table") if is_meta => {
                    RenderFormat::Table(IncludeObjectPolicy::from_request(call)?)
                }
                Some(kind) if is_meta && kind == partial => RenderFormat::Metadata,
                Some(_) => continue,
            };
            return Ok(Self {
                format: view,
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

    pub fn render_one(&self, object: &T) -> Result<Response, ApiError> {
        let mut out = Vec::new();
        match self.format {
            RenderFormat::Full => serde_json::to_writer(&mut out, &self.with_type_meta(object))?,
            RenderFormat::Metadata => self.write_item(&mut out, object)?,
            RenderFormat::Table(_) => {
                let (head, key) = self.empty_list();
                out = list_prefix(&head, key)?;
                self.write_item(&mut out, object)?;
                out.extend(LIST_SUFFIX);
            }
        }
        Ok(json_response(out.into()))
    }

    pub fn render_list(
        self,
        objects: impl Iterator<Item = T> + Send + 'static,
        streams: &StreamLimiter,
    ) -> Result<Response, ApiError> {
        let (head, key) = self.empty_list();
        stream_json_list(
            &head,
            key,
            objects,
            move |out, object| self.write_item(out, object),
            streams,
        )
    }

    /// Returns a list without its items, and the key that they go under.
    fn empty_list(&self) -> (Value, &'static str) {
        let head = |kind: &str, version: &str| json!({"kind": kind, "apiVersion": version, "metadata": {}});
        match self.format {
            RenderFormat::Full => (
                head(&format!("{}List", T::KIND), &self.api_version),
                "items",
            ),
            RenderFormat::Metadata => (
                head("PartialObjectMetadataList", &self.meta_version),
                "items",
            ),
            RenderFormat::Table(_) => {
                let mut table = head("Table", &self.meta_version);
                table["columnDefinitions"] = json!(T::COLUMNS);
                (table, "rows")
            }
        }
    }

    fn write_item(&self, out: &mut Vec<u8>, object: &T) -> serde_json::Result<()> {
        use serde_json::to_writer;

        let RenderFormat::Table(included) = self.format else {
            return match self.format {
                RenderFormat::Metadata => to_writer(out, &self.partial_metadata(object)),
                _ => to_writer(out, &without_type_meta(object)),
            };
        };
        let cells = object.cells();
        match included {
            IncludeObjectPolicy::Nothing => to_writer(out, &TableRow { cells, object: () }),
            IncludeObjectPolicy::Metadata => to_writer(
                out,
                &TableRow {
                    cells,
                    object: self.partial_metadata(object),
                },
            ),
            IncludeObjectPolicy::Object => to_writer(
                out,
                &TableRow {
                    cells,
                    object: self.with_type_meta(object),
                },
            ),
        }
    }

    fn with_type_meta(&self, object: &T) -> impl Serialize {
        WithTypeMeta {
            kind: T::KIND,
            api_version: &self.api_version,
            rest: without_type_meta(object),
        }
    }

    fn partial_metadata(&self, object: &T) -> impl Serialize {
        let rest = WithoutTypeMeta {
            metadata: object.metadata(),
            fields: (),
        };
        WithTypeMeta {
            kind: "PartialObjectMetadata",
            api_version: &self.meta_version,
            rest,
        }
    }
}

impl IncludeObjectPolicy {
    fn from_request(call: &RequestInfo) -> Result<Self, ApiError> {
        match call.query_param("includeObject").unwrap_or_default() {
            "" | "Metadata" => Ok(Self::Metadata),
            "Object" => Ok(Self::Object),
            "None" => Ok(Self::Nothing),
            _ => Err(ApiError::bad_request(
                "includeObject must be Metadata, Object or None",
            )),
        }
    }
}

fn without_type_meta(object: &impl ServedObject) -> impl Serialize {
    WithoutTypeMeta {
        metadata: object.metadata(),
        fields: object.fields(),
    }
}
