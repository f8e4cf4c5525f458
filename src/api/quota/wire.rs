//! How amounts are written in objects, tables and schemas.

use serde_json::{Value, json};

use crate::{
    api::catalog::scalar_schema,
    model::{
        quota::{Amount, OptionalAmounts, RESOURCES},
        scaling::ResourceName,
    },
};

/// A `ResourceList`, without what is unknown or unlimited.
pub fn resource_list(amounts: OptionalAmounts) -> Value {
    let entry = |it: ResourceName| Some((it.name(), amounts[it]?.format_exact(it)));
    RESOURCES.into_iter().filter_map(entry).collect()
}

pub fn table_cell(amount: Option<Amount>, resource: ResourceName) -> String {
    amount.map_or("<none>".into(), |it| it.format_rounded_down(resource))
}

pub fn resources_schema(description: &str) -> Value {
    json!({
        "type": "object",
        "description": description,
        "properties": {
            "cpu": scalar_schema("string", "A quantity of cores, such as 500m."),
            "memory": scalar_schema("string", "A quantity of bytes, such as 2Gi."),
        },
    })
}
