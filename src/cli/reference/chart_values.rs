//! `docs/reference/chart-values.md`, from the chart's schema and its default values.

use std::fs;

use serde_json::Value;

use super::page::{MarkdownPage, read_yaml, repository_path, sentence};

#[test]
fn the_page_is_current() {
    let mut page = MarkdownPage::new(
        "Helm chart values",
        "This page lists the values of the Helm chart in `deploy/`, with their defaults as JSON.",
        "`deploy/values.schema.json` and `deploy/values.yaml`",
    );
    let schema = fs::read_to_string(repository_path("deploy/values.schema.json")).unwrap();
    let schema: Value = serde_json::from_str(&schema).unwrap();
    page.text(schema["description"].as_str().unwrap_or_default());
    let (mut rows, defaults) = (Vec::new(), read_yaml("deploy/values.yaml"));
    add_values(&mut rows, "", &schema, &defaults);
    page.table(["Value", "Default", "Description"], rows);
    page.check_or_update("docs/reference/chart-values.md");
}

/// Adds a row for each value under `schema` that has no `properties` of its own.
fn add_values(rows: &mut Vec<[String; 3]>, prefix: &str, schema: &Value, defaults: &Value) {
    for (name, value) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{prefix}{name}");
        if value.get("properties").is_some() {
            add_values(rows, &format!("{path}."), value, &defaults[name]);
            continue;
        }
        let Some(description) = value["description"].as_str() else {
            panic!("{path} has no description");
        };
        let default = defaults.get(name).map(|it| format!("`{it}`"));
        rows.push([
            format!("`{path}`"),
            default.unwrap_or_default(),
            sentence(description),
        ]);
    }
}
