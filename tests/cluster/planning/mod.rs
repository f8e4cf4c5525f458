//! `plimsoll plan` and the dashboard, on one small cluster: first without Plimsoll, then with it.

mod dashboard;
mod plan;
mod scalers;

use anyhow::Result;
use plimsoll_lab::{Fleet, Lab, PodSpec, Usage};
use serde_json::json;

use crate::{quota::fixture, support::*};

#[tokio::test]
async fn the_plan_foretells_the_controller_and_the_dashboard_shows_it() -> Result<()> {
    let lab = Lab::start().await?;
    let _fleet = example(&lab).await?;
    in_order![plan::needs_nothing_installed(&lab)]?;

    let config = json!({
        "defaultClaimSpec": "cpu: 1\nmemory: 6Gi",
        "ratioMaxAllocationCPU": "0.33", "ratioMaxAllocationMemory": "0.33",
        "ratioOverCommitCPU": "0.95", "ratioOverCommitMemory": "0.95",
    });
    let server = fixture::start(&lab, config).await?;
    server.register(BOTH_VERSIONS).await?;
    in_order![
        plan::shows_usage_and_agrees_with_the_controller(&lab),
        dashboard::every_query_has_data(&lab, &server)
    ]
}

/// One worker of 16 CPUs and 64 GiB, and the namespaces a, b and c.
async fn example(lab: &Lab) -> Result<Fleet> {
    let fleet = lab.fleet().nodes(1).start().await?;
    let pod = |namespace, name, cpu: &str, memory: &str, usage| {
        let requests = json!({"requests": {"cpu": cpu, "memory": memory}});
        let spec = PodSpec::new(namespace, name).label("app", name);
        spec.container("app", usage).edit(|pod| {
            let containers = &mut pod.spec.get_or_insert_default().containers;
            containers[0].resources = serde_json::from_value(requests).ok();
        })
    };
    fleet
        .run([
            pod("a", "web", "2800m", "7Gi", Usage::new(6, 896)),
            pod("b", "db", "5", "20Gi", Usage::new(1000, 1024)),
        ])
        .await?;
    kubectl(lab, "create namespace c").await?;
    kubectl(lab, "label namespace a b c quota=managed").await?;
    Ok(fleet)
}
