//! A team claims too much, and then what fits.

use anyhow::{Result, ensure};
use plimsoll_lab::{PATIENCE, eventually};
use serde_json::json;

use super::DemoContext;

pub async fn play(stage: &DemoContext<'_>) -> Result<()> {
    println!("\nOne namespace may have an eighth of the cluster. The shop claims 30Gi, then 20Gi.");
    let lab = stage.lab;
    lab.apply(&json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": "kube-system", "name": "kotary-config"},
        "data": {"ratioMaxAllocationCPU": "0.125", "ratioMaxAllocationMemory": "0.125"},
    }))
    .await?;
    show_once(stage, "get clustercapacities", "6/24Gi").await?;

    let claim = |memory| {
        json!({
            "apiVersion": "cagip.github.com/v1",
            "kind": "ResourceQuotaClaim",
            "metadata": {"namespace": "shop", "name": "more"},
            "spec": {"cpu": 4, "memory": memory},
        })
    };
    lab.apply(&claim("30Gi")).await?;
    show_once(stage, "-n shop get quotaclaim", "REJECTED").await?;
    lab.apply(&claim("20Gi")).await?;
    show_once(stage, "-n shop events --for quotaclaim/more", "ACCEPTED").await?;
    show_once(stage, "-n shop get namespaceusages", "20Gi").await
}

/// Shows a command once its output has `text` in it.
async fn show_once(stage: &DemoContext<'_>, args: &str, text: &str) -> Result<()> {
    eventually(args, PATIENCE, async || {
        let output = stage.lab.kubectl(args.split_whitespace()).await?;
        ensure!(output.contains(text), "{output}");
        Ok(())
    })
    .await?;
    stage.show(args).await
}
