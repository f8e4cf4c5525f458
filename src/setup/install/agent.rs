//! The install steps for the agent's DaemonSet.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::{apps::v1::DaemonSet, core::v1::Pod};
use kube::{
    Api, Client,
    api::{DynamicObject, ListParams},
};

use super::{
    progress::{KubeResultExt, print_progress, wait_for},
    upgrade::{OldSettingsPolicy, ensure_drop_allowed},
};
use crate::setup::{
    agent_events,
    list::list_objects,
    manifests::{AgentOptions, Namespace, flag_name, kind_of},
};

/// Keeps a forgotten flag from silently taking the agent, or one of its settings, off every node.
pub async fn ensure_flags_kept(
    client: &Client,
    namespace: &Namespace,
    workload: &[DynamicObject],
    old_settings: OldSettingsPolicy,
) -> Result<()> {
    let live = daemon_set_api(client, namespace)
        .get_opt(AgentOptions::NAME)
        .await;
    let live = live.with_action_context("look for an earlier agent")?;
    let wanted = workload.iter().find(|it| kind_of(it) == "DaemonSet");
    let wanted = wanted.cloned().map(DynamicObject::try_parse).transpose()?;
    ensure_drop_allowed(
        &dropped_flags(&container_args(live), &container_args(wanted)),
        old_settings,
    )
}

/// Waits for one new pod, not for all: a large cluster takes long, and may have nodes that are down.
pub async fn wait_for_rollout(
    client: &Client,
    namespace: &Namespace,
    timeout: Duration,
) -> Result<()> {
    let api = daemon_set_api(client, namespace);
    wait_for("the agent", timeout, async || {
        let agent = api.get(AgentOptions::NAME).await?;
        let status = agent.status.unwrap_or_default();
        ensure!(
            status.observed_generation >= agent.metadata.generation,
            "the rollout has not begun"
        );
        let wanted = status.desired_number_scheduled;
        let new = status.updated_number_scheduled.unwrap_or(0);
        let unavailable = status.number_unavailable.unwrap_or(0);
        // If there are more new pods than unavailable ones, at least one new pod is available.
        ensure!(
            wanted == 0 || new > unavailable,
            "{new} of {wanted} pods are new, and {unavailable} unavailable; see `kubectl describe daemonset/{} -n {namespace}`",
            AgentOptions::NAME
        );
        Ok(())
    })
    .await?;
    if let Err(error) = warn_of_metadata_failures(client, namespace).await {
        print_progress(format!("warning: {error}"));
    }
    Ok(())
}

/// The pod is Ready even if it cannot read the metadata service, so the rollout does not show this.
async fn warn_of_metadata_failures(client: &Client, namespace: &Namespace) -> Result<()> {
    let api = Api::<Pod>::namespaced(client.clone(), namespace.as_str());
    let pods = api
        .list(&ListParams::default().labels(AgentOptions::SELECTOR))
        .await;
    let pods = pods.with_action_context("list the agent's pods")?.items;
    let events = list_objects(
        client,
        agent_events::NODE_EVENTS_PATH,
        &agent_events::list_params(),
    )
    .await;
    let events = events.with_action_context("read the agent's Events")?;
    if let Some((node, words)) = agent_events::metadata_failures(&pods, &events).pop_first() {
        print_progress(format!(
            "warning: the agent on {node} would miss a termination notice. {words}. `plimsoll \
             doctor` names every such node."
        ));
    }
    Ok(())
}

fn daemon_set_api(client: &Client, namespace: &Namespace) -> Api<DaemonSet> {
    Api::namespaced(client.clone(), namespace.as_str())
}

fn container_args(agent: Option<DaemonSet>) -> Vec<String> {
    let container = agent.and_then(|it| it.spec?.template.spec?.containers.into_iter().next());
    container.and_then(|it| it.args).unwrap_or_default()
}

/// Returns them as flags of `install`. A flag whose value has changed does not count as dropped.
fn dropped_flags(live: &[String], wanted: &[String]) -> Vec<String> {
    let cloud = live.iter().find_map(|it| it.strip_prefix("--cloud="));
    if wanted.is_empty() {
        let usage = live
            .iter()
            .any(|it| it == "--usage")
            .then(|| "--agent-usage".into());
        return cloud
            .map(|cloud| format!("--agent={cloud}"))
            .into_iter()
            .chain(usage)
            .collect();
    }
    let count = |flags: &[String], flag: &str| {
        flags
            .iter()
            .filter(|it| flag_name(it) == flag_name(flag))
            .count()
    };
    // Counted, because a user's flag may repeat a shipped one to override it.
    let is_lost =
        |flag: &&String| !wanted.contains(flag) && count(wanted, flag) < count(live, flag);
    let lost = live.iter().filter(is_lost);
    let to_install_flag = |flag: &String| match flag.strip_prefix("--cloud=") {
        Some(cloud) => format!("--agent={cloud}"),
        None if flag == "--usage" => "--agent-usage".into(),
        None => format!("--agent-arg={flag}"),
    };
    lost.map(to_install_flag).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agents_setting_may_change_but_not_vanish() {
        let words = |text: &str| {
            text.split_whitespace()
                .map(String::from)
                .collect::<Vec<_>>()
        };
        for (live, wanted, lost) in [
            ("", "agent --cloud=gce", ""),
            ("agent --usage", "", "--agent-usage"),
            ("agent --cloud=gce --usage", "agent --usage", "--agent=gce"),
            (
                "agent --cloud=gce --usage",
                "agent --cloud=gce",
                "--agent-usage",
            ),
            (
                "agent --cloud=gce --taint=a",
                "agent --cloud=aws --taint=b",
                "",
            ),
            ("agent --cloud=gce --taint=a", "", "--agent=gce"),
            (
                "agent --cloud=gce --taint=a",
                "agent --cloud=gce",
                "--agent-arg=--taint=a",
            ),
            (
                "agent --port=1 --port=2",
                "agent --port=1",
                "--agent-arg=--port=2",
            ),
        ] {
            assert_eq!(dropped_flags(&words(live), &words(wanted)), words(lost));
        }
    }
}
