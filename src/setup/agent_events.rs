//! Finds the agents whose Events report that they cannot read the cloud's metadata service.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::ListParams;

use super::manifests::AgentOptions;
use crate::model::notice::{METADATA_READABLE, METADATA_UNREADABLE};

/// Kubernetes stores the Events of Nodes in the `default` namespace.
pub const NODE_EVENTS_PATH: &str = "/api/v1/namespaces/default/events";

pub fn list_params() -> ListParams {
    ListParams::default().fields(&format!("reportingComponent={}", AgentOptions::NAME))
}

/// The error message by node name. Only the running container's latest Event counts.
pub fn metadata_failures<'a>(pods: &[Pod], events: &'a [Event]) -> BTreeMap<&'a str, &'a str> {
    // An Event's time and a container's start both come from the node's clock.
    let started: BTreeMap<_, _> = pods.iter().filter_map(node_and_start_time).collect();
    let mut reports: Vec<_> = (events.iter())
        .filter_map(|it| {
            Some((
                it.event_time.as_ref()?.0,
                it.involved_object.name.as_deref()?,
                it,
            ))
        })
        .filter(|(time, node, _)| started.get(node).is_some_and(|start| start <= time))
        .collect();
    reports.sort_by_key(|(time, ..)| *time);
    let mut failures = BTreeMap::new();
    for (_, node, event) in reports {
        match event.reason.as_deref() {
            Some(METADATA_UNREADABLE) => {
                failures.insert(node, event.message.as_deref().unwrap_or_default());
            }
            Some(METADATA_READABLE) => {
                failures.remove(node);
            }
            _ => {}
        }
    }
    failures
}

fn node_and_start_time(pod: &Pod) -> Option<(&str, Timestamp)> {
    let mut containers = pod.status.as_ref()?.container_statuses.iter().flatten();
    let agent = containers.find(|it| it.name == AgentOptions::CONTAINER)?;
    let start = agent
        .state
        .as_ref()?
        .running
        .as_ref()?
        .started_at
        .as_ref()?;
    Some((pod.spec.as_ref()?.node_name.as_deref()?, start.0))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn only_the_last_report_of_a_running_agent_counts() {
        let at = |minute: u8| format!("2030-01-01T00:0{minute}:00.000000Z");
        let pods = ["failing", "recovered", "restarted"].map(|node| {
            let agent = json!({"name": "agent", "state": {"running": {"startedAt": at(2)}}});
            let pod = json!({"spec": {"nodeName": node}, "status": {"containerStatuses": [agent]}});
            from_value(pod).unwrap()
        });
        let events = [
            ("failing", 5, "TerminationNotice"),
            ("failing", 4, METADATA_UNREADABLE),
            ("failing", 3, METADATA_READABLE),
            ("recovered", 4, METADATA_READABLE),
            ("recovered", 3, METADATA_UNREADABLE),
            ("restarted", 1, METADATA_UNREADABLE),
            ("deleted", 3, METADATA_UNREADABLE),
        ]
        .map(|(node, minute, reason)| {
            let event = json!({"involvedObject": {"name": node}, "eventTime": at(minute), "reason": reason});
            from_value(event).unwrap()
        });
        let failures = metadata_failures(&pods, &events);
        assert_eq!(failures.into_keys().collect::<Vec<_>>(), ["failing"]);
    }
}
