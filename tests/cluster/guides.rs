//! The manifests in the manual are accepted by the API server, and their scalers by Plimsoll.

#[path = "../manual/mod.rs"]
mod manual;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::support::*;

const SCALERS: [&str; 2] = ["Autoscaler", "ScaledObject"];

/// The objects in the page's `yaml` blocks. A block without an `apiVersion` is a fragment.
fn objects_in(page: &str) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        if let Some(yaml) = block.strip_prefix("yaml") {
            let documents: Vec<Value> = serde_saphyr::from_str_multiple(yaml)?;
            objects.extend(documents);
        }
    }
    objects.retain(|it| it["apiVersion"].is_string());
    Ok(objects)
}

#[tokio::test]
async fn the_manifests_of_the_manual_are_valid() -> Result<()> {
    let lab = Lab::start().await?;
    install_rights(&lab, &["--controllers=*,quota,scaledobject"]).await?;
    kubectl(&lab, "wait --for=condition=Established crd --all").await?;

    let mut scalers = Vec::new();
    for dir in ["docs/getting-started", "docs/guides", "docs/migrations"] {
        for (path, text) in manual::pages(dir)? {
            let page = || path.display().to_string();
            let objects = objects_in(&text).with_context(page)?;
            validate(&lab, &objects).await.with_context(page)?;
            let is_scaler = |it: &Value| SCALERS.iter().any(|kind| it["kind"] == *kind);
            scalers.extend(objects.into_iter().filter(is_scaler));
        }
    }
    ensure!(scalers.len() >= 3, "{scalers:?}");

    // Several pages use the same names.
    for (index, scaler) in scalers.iter_mut().enumerate() {
        scaler["metadata"]["name"] = format!("scaler-{index}").into();
        scaler["spec"]["scaleTargetRef"]["name"] = format!("absent-{index}").into();
    }
    lab.apply(&json!(scalers)).await?;
    let server = lab
        .server(PLIMSOLL)
        .flag("--controllers=autoscaler,scaledobject");
    let _server = server.start().await?;
    // Only a scaler with a valid spec gets as far as its target.
    eventually("each scaler looks for its target", PATIENCE, async || {
        let listed = kubectl(&lab, "get autoscalers,scaledobjects -A -o json").await?;
        for scaler in items(&serde_json::from_str(&listed)?) {
            ensure!(scaler["status"].to_string().contains("absent-"), "{scaler}");
        }
        Ok(())
    })
    .await
}

async fn validate(lab: &Lab, objects: &[Value]) -> Result<()> {
    if objects.is_empty() {
        return Ok(());
    }
    let names = objects
        .iter()
        .filter_map(|it| it["metadata"]["namespace"].as_str());
    for name in names.collect::<BTreeSet<_>>() {
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        lab.apply_directly(namespace).await?;
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let apply = ["apply", "--dry-run=server", "--validate=strict", "-f-"];
    lab.kubectl_with_input(apply, &list.to_string())
        .await
        .map(drop)
}
