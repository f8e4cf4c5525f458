//! The server's side of the agents' connections, with simulated agents.

use anyhow::{Result, ensure};
use plimsoll_lab::{Credentials, Lab, PodSpec, Usage, objects};
use serde_json::json;

use super::{DIAGNOSTICS, await_usage_source};
use crate::support::*;

#[tokio::test]
async fn an_agent_is_believed_only_with_its_own_token_and_for_pods_that_a_scaler_names()
-> Result<()> {
    let lab = &Lab::start().await?;
    let fleet = lab.fleet().nodes(3).start().await?;
    // The rights of `--agent-usage` must be enough without any controller.
    lab.grant_agent_usage().await?;
    let agents = fleet.start_usage_agents(lab).await?;
    let own_token = agents[1].token();
    agents[1].set_token(agents[0].token());
    agents[2].set_token(lab.token(NAMESPACE, "plimsoll-agent").await?);

    let pod = |name: &str, app| {
        let pod = PodSpec::new(NAMESPACE, name).label("app", app);
        pod.init_container("init")
            .sidecar("proxy", Usage::new(20, 32))
            .container("app", Usage::new(300, 64))
    };
    let pods = fleet
        .run([
            pod("web-0", "web"),
            pod("web-1", "web"),
            pod("web-2", "web"),
            pod("unscaled", "other"),
        ])
        .await?;
    lab.apply(&json!([
        workload(DEPLOYMENT, "web", 3),
        objects::hpa(NAMESPACE, "web", &[objects::cpu_metric(50)])
    ]))
    .await?;
    let server = lab
        .server(PLIMSOLL)
        .flag("--controllers=none")
        .start()
        .await?;
    server.register(&[DIAGNOSTICS]).await?;
    let client = admin(lab, &server);

    let status = await_usage_source(lab, "node-0", "Agent", "Connected").await?;
    assert_eq!(
        [&status["agent"]["watchedPods"], &status["runningPods"]],
        [1, 3]
    );
    assert_eq!(await_pod(&client, &pods[0]).await?["window"], "15s");
    for (node, pod) in [("node-1", &pods[1]), ("node-2", &pods[2])] {
        let status = await_usage_source(lab, node, "Kubelet", "Failing").await?;
        ensure!(
            status["agent"]["message"]
                .to_string()
                .contains("its token is not that of the agent's pod")
        );
        assert_ne!(await_pod(&client, pod).await?["window"], "15s");
    }
    agents[1].set_token(own_token);
    await_usage_source(lab, "node-1", "Agent", "Connected").await?;

    // A restarted container is the kubelet's to measure, until the agent has a whole window of it.
    pods[0].restart("app").await?;
    await_usage_source(lab, "node-0", "Kubelet", "Connected").await?;
    await_pod(&client, &pods[0]).await?;
    await_usage_source(lab, "node-0", "Agent", "Connected").await?;

    let kubeconfig = lab.kubeconfig_for("agent", Credentials::Token(&agents[0].token()))?;
    let refused = kubectl(
        lab,
        &format!("--kubeconfig={} get --raw /api", kubeconfig.display()),
    )
    .await;
    ensure!(refused.is_err_and(|it| it.to_string().contains("must be logged in")));
    Ok(())
}
