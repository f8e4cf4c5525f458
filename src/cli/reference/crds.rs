//! `docs/reference/crds.md`, from the schemas of the CRDs.

use serde_json::Value;

use super::page::{MarkdownPage, code_list, read_yaml, sentence};

const CRD_FILES: [&str; 4] = [
    "deploy/crds/autoscaler.yaml",
    "deploy/crds/hpa-acceleration.yaml",
    "deploy/keda/scaledobjectreports.yaml",
    "deploy/quota/crd.yaml",
];

#[test]
fn the_page_is_current() {
    let mut page = MarkdownPage::new(
        "Custom resources",
        "This page lists the fields of Plimsoll's custom resources and of the quota claim, as `kubectl explain` does.",
        "the CRDs in `deploy/`",
    );
    for file in CRD_FILES {
        add_crd(&mut page, &read_yaml(file)["spec"]);
    }
    page.check_or_update("docs/reference/crds.md");
}

fn add_crd(page: &mut MarkdownPage, crd: &Value) {
    let (kind, group) = (text(&crd["names"]["kind"]), text(&crd["group"]));
    page.heading(2, kind);
    for version in items(&crd["versions"]) {
        let schema = &version["schema"]["openAPIV3Schema"];
        page.text(text(&schema["description"]));
        page.text(&format!(
            "API version: `{group}/{}`. Scope: {}.",
            text(&version["name"]),
            text(&crd["scope"])
        ));
        let mut rows = Vec::new();
        add_fields(&mut rows, "", schema);
        page.table(["Field", "Type", "Constraints", "Description"], rows);
    }
}

/// Adds a row for each field of `object`, followed by the rows of that field's own fields.
fn add_fields(rows: &mut Vec<[String; 4]>, prefix: &str, object: &Value) {
    for (name, field) in object["properties"].as_object().into_iter().flatten() {
        let path = format!("{prefix}{name}");
        let is_required = items(&object["required"]).any(|it| text(it) == name.as_str());
        rows.push([
            format!("`{path}`"),
            type_name(field),
            constraints(field, is_required),
            description(&path, field),
        ]);
        if name == "conditions" || is_label_selector(field) {
            continue;
        }
        add_fields(rows, &format!("{path}."), field);
        add_fields(rows, &format!("{path}[]."), &field["items"]);
    }
}

fn is_label_selector(field: &Value) -> bool {
    field["properties"]["matchLabels"].is_object()
}

fn type_name(field: &Value) -> String {
    match text(&field["type"]) {
        "array" => format!("[]{}", type_name(&field["items"])),
        "object" if is_label_selector(field) => "label selector".into(),
        "object" if field["additionalProperties"].is_object() => "map".into(),
        "string" if field["format"] == "date-time" => "timestamp".into(),
        "" if field.get("x-kubernetes-int-or-string").is_some() => "integer or string".into(),
        "" => "number or string".into(),
        other => other.into(),
    }
}

fn constraints(field: &Value, is_required: bool) -> String {
    let mut parts = Vec::new();
    if is_required {
        parts.push("required".to_owned());
    }
    if let Some(default) = field.get("default") {
        parts.push(format!("default `{default}`"));
    }
    if let Some(choices) = field["enum"].as_array() {
        parts.push(format!("one of {}", code_list(choices.iter().map(text))));
    }
    let above = if field.get("exclusiveMinimum").is_some() {
        "more than"
    } else {
        "at least"
    };
    for (keyword, words) in [
        ("minimum", above),
        ("maximum", "at most"),
        ("minLength", "length at least"),
        ("maxLength", "length at most"),
        ("minItems", "length at least"),
        ("maxItems", "length at most"),
        ("maxProperties", "length at most"),
    ] {
        if let Some(bound) = field.get(keyword) {
            parts.push(format!("{words} {bound}"));
        }
    }
    parts.join("; ")
}

/// With the messages of the field's validation rules.
fn description(path: &str, field: &Value) -> String {
    let own = text(&field["description"]);
    assert!(!own.is_empty(), "{path} has no description");
    let rules: Vec<_> = [field, &field["items"]]
        .into_iter()
        .flat_map(|it| items(&it["x-kubernetes-validations"]))
        .map(|it| text(&it["message"]))
        .collect();
    if rules.is_empty() {
        sentence(own)
    } else {
        format!("{} Validation: {}.", sentence(own), rules.join("; "))
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
