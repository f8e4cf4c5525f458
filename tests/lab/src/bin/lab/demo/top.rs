//! `kubectl top`, on a small shop.

use anyhow::{Result, ensure};
use plimsoll_lab::{PATIENCE, PodSpec, Usage, eventually};

use super::DemoContext;

pub async fn play(stage: &DemoContext<'_>) -> Result<()> {
    let pods = stage.fleet.run(shop()).await?;
    let expected = [("nodes", stage.fleet.nodes().len()), ("pods", pods.len())];
    eventually("every node and pod is served", PATIENCE, async || {
        for (resource, count) in expected {
            let table = stage
                .lab
                .kubectl(["top", resource, "--no-headers", "--namespace=shop"])
                .await?;
            ensure!(
                table.lines().count() == count && !table.contains("<unknown>"),
                "{table}"
            );
        }
        Ok(())
    })
    .await?;

    stage.show("top nodes").await?;
    stage.show("top pods --namespace shop").await?;
    stage
        .show("top pods --namespace shop --selector app=web --containers")
        .await
}

fn shop() -> [PodSpec; 4] {
    let web = |name, millicores| {
        PodSpec::new("shop", name)
            .label("app", "web")
            .sidecar("proxy", Usage::new(10, 24))
            .container("web", Usage::new(millicores, 128))
    };
    let single = |name, app, usage| {
        PodSpec::new("shop", name)
            .label("app", app)
            .container(app, usage)
    };
    [
        web("web-1", 120),
        web("web-2", 140),
        single("postgres-0", "postgres", Usage::new(450, 1024)),
        single("redis-0", "redis", Usage::new(30, 256)),
    ]
}
