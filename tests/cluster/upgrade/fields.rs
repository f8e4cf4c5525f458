//! The paths of the fields in a JSON value or in a schema.

use std::collections::BTreeSet;

use serde_json::Value;

/// Fields whose values are names that programs match on.
const ENUMS: [&str; 7] = [
    ".checks[].name",
    ".conditions[].reason",
    ".conditions[].type",
    ".findings[].id",
    ".notices[].source",
    ".phase",
    ".taints[].key",
];

/// Such as `.status.conditions[].type`. A string that holds a JSON object is followed into.
pub fn of_value(value: &Value) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    add_value(value, "", &mut paths);
    paths
}

fn add_value(value: &Value, path: &str, paths: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (key, field) in fields {
                add_value(field, &format!("{path}.{key}"), paths);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                add_value(item, &format!("{path}[]"), paths);
            }
        }
        Value::String(text) if ENUMS.iter().any(|it| path.ends_with(it)) => {
            paths.insert(format!("{path}={text}"));
        }
        Value::String(text) if let Ok(inner @ Value::Object(_)) = serde_json::from_str(text) => {
            add_value(&inner, path, paths);
        }
        _ => {}
    }
    if !path.is_empty() && !path.ends_with("[]") {
        paths.insert(path.to_owned());
    }
}

/// Each with its type.
pub fn of_schema(schema: &Value) -> BTreeSet<String> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let mut paths = BTreeSet::new();
    for (key, field) in properties {
        paths.insert(format!(
            ".{key} {}",
            field["type"].as_str().unwrap_or("any")
        ));
        paths.extend(of_schema(field).iter().map(|it| format!(".{key}{it}")));
        paths.extend(
            of_schema(&field["items"])
                .iter()
                .map(|it| format!(".{key}[]{it}")),
        );
    }
    paths
}
