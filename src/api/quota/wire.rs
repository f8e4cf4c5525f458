//! How amounts are written in objects, tables and schemas.

use serde_json::{Value, json};

use crate::{
    api::catalog::field,
    model::{
        quota::{Amount, RESOURCES, SomeAmounts},
        scaling::Resource,
    },
};

/// A `ResourceList`, without what is unknown or unlimited.
pub fn list(amounts: SomeAmounts) -> Value {
    let entry = |it: Resource| Some((it.name(), amounts[it]?.exact(it)));
    RESOURCES.into_iter().filter_map(entry).collect()
}

pub fn cell(amount: Option<Amount>, resource: Resource) -> String {
    amount.map_or("<none>".into(), |it| it.readable_at_most(resource))
}

pub fn list_schema(description: &str) -> Value {
    json!({
        "type": "object",
        "description": description,
        "properties": {
            "cpu": field("string", "A quantity of cores, such as 500m."),
            "memory": field("string", "A quantity of bytes, such as 2Gi."),
        },
    })
}
