//! What the chart has beyond `plimsoll manifests`.

use std::{collections::BTreeSet, fs};

use anyhow::{Context, Result, ensure};
use plimsoll_lab::Program;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{
    fixture::{ROOT, output},
    manifests::{RELEASE_LABELS, charted, charted_with_labels, printed},
};

const OPTIONAL: &str = "--set agent.usage=true,serviceMonitor.enabled=true,prometheusRule.enabled=true \
    --set dashboard.enabled=true,networkPolicy.enabled=true,controllers={*,quota,scaledobject}";

fn read(path: &str) -> Result<String> {
    Ok(fs::read_to_string(format!("{ROOT}/deploy/{path}"))?)
}

/// The values that the chart warns of, given these.
async fn unknown_values(values: &Value) -> Result<BTreeSet<String>> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, values.to_string())?;
    let mut helm = Command::new(Program::Helm.locate().await?);
    helm.args(["template", &format!("{ROOT}/deploy"), "--values"]);
    let yaml = output(helm.arg(file.path())).await?;
    let warnings = yaml
        .lines()
        .filter_map(|it| it.strip_prefix("# WARNING: the value "));
    let name = |it: &str| {
        Ok(serde_json::from_str(
            it.split(" is not").next().unwrap_or(it),
        )?)
    };
    warnings.map(name).collect()
}

/// The defaults, with null for each value of the schema that has none.
fn with_every_value(schema: &Value, defaults: &Value) -> Result<Value> {
    let Some(properties) = schema["properties"].as_object() else {
        return Ok(defaults.clone());
    };
    for name in defaults.as_object().context("not a map")?.keys() {
        ensure!(properties.contains_key(name), "the schema lacks {name}");
    }
    (properties.iter())
        .map(|(name, it)| Ok((name, with_every_value(it, &defaults[name])?)))
        .collect()
}

#[tokio::test]
async fn just_the_values_that_the_schema_lacks_get_a_warning() -> Result<()> {
    let schema = serde_json::from_str(&read("values.schema.json")?)?;
    let mut values = with_every_value(&schema, &serde_saphyr::from_str(&read("values.yaml")?)?)?;
    values["podLabels"] = json!({"any": "label"});
    values["defaultArgs"] = json!([]);
    values["agent"]["usgae"] = true.into();
    values["serviceMonitor"]["serviceAccount"]["a\n---\nb"] = 1.into();
    let expected = [
        "agent.usgae",
        "defaultArgs",
        "serviceMonitor.serviceAccount.a\n---\nb",
    ];
    assert_eq!(
        unknown_values(&values).await?,
        expected.map(String::from).into()
    );
    Ok(())
}

#[tokio::test]
async fn every_object_has_the_standard_labels_and_no_selector_has() -> Result<()> {
    let objects = charted_with_labels(&format!("{OPTIONAL} --set commonLabels.team=7")).await?;
    // Helm does not render the CRDs of crds/.
    for (title, object) in objects
        .iter()
        .filter(|(it, _)| !it.ends_with(".plimsoll.dev"))
    {
        let labels = &object["metadata"]["labels"];
        let selector = object["spec"]["selector"].to_string();
        assert_eq!(labels["team"], "7", "{title}");
        for key in RELEASE_LABELS {
            ensure!(
                labels[key].is_string() && !selector.contains(key),
                "{title}: {key}"
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn the_optional_objects_hold_the_shipped_alerts_and_dashboard() -> Result<()> {
    let values = "--set replicaCount=3,agent.tolerations[0].key=gpu,apiService.create=false";
    let objects = charted(&format!("{OPTIONAL} {values}")).await?;
    let alerts: Value = serde_saphyr::from_str(&read("alerts.yaml")?)?;
    assert_eq!(objects["PrometheusRule/plimsoll"]["spec"], alerts);
    let dashboard = &objects["ConfigMap/plimsoll-dashboard"];
    assert_eq!(dashboard["data"]["plimsoll.json"], read("dashboard.json")?);
    assert_eq!(dashboard["metadata"]["labels"]["grafana_dashboard"], "1");

    assert_eq!(objects["Deployment/plimsoll"]["spec"]["replicas"], 3);
    let agent = &objects["DaemonSet/plimsoll-agent"]["spec"]["template"]["spec"];
    assert_eq!(agent["tolerations"], json!([{"key": "gpu"}]));
    ensure!(!objects.keys().any(|it| it.starts_with("APIService/")));

    for workload in ["Deployment/plimsoll", "DaemonSet/plimsoll-agent"] {
        let spec = &objects[workload]["spec"];
        let name = workload.rsplit('/').next().context("no name")?;
        let policy = &objects[&format!("NetworkPolicy/{name}")]["spec"];
        assert_eq!(policy["podSelector"], spec["selector"]);
        let ports = spec["template"]["spec"]["containers"][0]["ports"].as_array();
        for (at, port) in ports.context("no ports")?.iter().enumerate() {
            assert_eq!(policy["ingress"][at]["ports"][0]["port"], port["name"]);
        }
    }
    Ok(())
}

#[tokio::test]
async fn only_the_default_repository_is_never_pulled() -> Result<()> {
    for (repository, policy) in [
        ("plimsoll", json!("Never")),
        ("team/plimsoll", Value::Null),
        ("plimsoll:5000/plimsoll", Value::Null),
    ] {
        let values = format!("--set agent.usage=true,image.tag=a,image.repository={repository}");
        let flags = format!("--agent-usage --image {repository}:a");
        for objects in [printed(&flags).await?, charted(&values).await?] {
            for workload in ["Deployment/plimsoll", "DaemonSet/plimsoll-agent"] {
                let pod = &objects[workload]["spec"]["template"]["spec"];
                assert_eq!(
                    pod["containers"][0]["imagePullPolicy"], policy,
                    "{repository}"
                );
            }
        }
    }
    Ok(())
}
