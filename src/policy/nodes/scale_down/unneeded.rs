//! Finds the nodes that have been under the utilization threshold for long enough.

use std::time::Duration;

use crate::{
    model::{
        Pod, Resources,
        node_group::{Fraction, NodeGroupOptions},
    },
    policy::nodes::{
        BlockedScaling, NodeScalingHistory, NodeScalingPlan, NodeWithPods,
        blockers::ScaleDownBlocker,
        cluster_state::{ClusterState, GroupState, InstancePhase},
        history::UnneededSince,
        plan::LowUtilization,
    },
};

pub struct UnneededNode<'a, 'c> {
    pub group_state: &'a GroupState<'c>,
    pub node_info: &'c NodeWithPods,
    pub utilization: LowUtilization,
}

/// A node whose requests are at or under the threshold.
struct LowRequests {
    requested: Fraction,
    /// `Ok(None)` for a node that is not Ready, whose usage does not count.
    used: Result<Option<Fraction>, ScaleDownBlocker>,
    /// How long that must last.
    time: Duration,
}

/// Also updates each node's timers. A moment without a usage sample restarts the usage timer.
pub fn find_unneeded_nodes<'a, 'c>(
    cluster: &'a ClusterState<'c>,
    history: &mut NodeScalingHistory,
    plan: &mut NodeScalingPlan,
) -> Vec<UnneededNode<'a, 'c>> {
    let (now, before) = (cluster.input.now, std::mem::take(&mut history.unneeded));
    let mut candidates = Vec::new();
    for node_info in &cluster.input.node_infos {
        let node = &node_info.node;
        let mut keep = |reason| {
            if !history.removals.contains_key(&node.uid) {
                plan.kept_nodes.push((node.clone(), reason));
            }
        };
        let member = cluster
            .group_and_phase_of(node)
            .ok_or(ScaleDownBlocker::NotInGroup);
        let low = member.and_then(|(group_state, phase)| {
            Ok((
                group_state,
                check_requests(cluster, group_state, phase, node_info)?,
            ))
        });
        let (
            group_state,
            LowRequests {
                requested,
                used,
                time,
            },
        ) = match low {
            Ok(low) => low,
            Err(reason) => {
                keep(reason);
                continue;
            }
        };
        let before = (before.get(&node.uid)).filter(|it| it.is_ready == node.is_ready());
        let idle = UnneededSince {
            by_requests: before.map_or(now, |it| it.by_requests),
            by_requests_and_usage: (used.is_ok()).then(|| {
                before
                    .and_then(|it| it.by_requests_and_usage)
                    .unwrap_or(now)
            }),
            is_ready: node.is_ready(),
            last_failed_simulation: before.and_then(|it| it.last_failed_simulation),
        };
        match (used, idle.by_requests_and_usage) {
            (Ok(used), Some(since)) if now >= since + time => candidates.push(UnneededNode {
                group_state,
                node_info,
                utilization: LowUtilization {
                    requested,
                    used,
                    time,
                },
            }),
            (Ok(_), _) => keep(ScaleDownBlocker::NotLongEnough(time)),
            (Err(blocker), _) if now < idle.by_requests + time => keep(blocker),
            (Err(blocker), _) => plan
                .blocked
                .push(BlockedScaling::Node(node.clone(), blocker)),
        }
        history.unneeded.insert(node.uid.clone(), idle);
    }
    candidates
}

fn check_requests(
    cluster: &ClusterState<'_>,
    group_state: &GroupState<'_>,
    phase: InstancePhase,
    node_info: &NodeWithPods,
) -> Result<LowRequests, ScaleDownBlocker> {
    let config = cluster.config;
    let options = group_state.options.ok_or(match group_state.group.options {
        Ok(None) => ScaleDownBlocker::NotInGroup,
        _ => ScaleDownBlocker::GroupNotManaged,
    })?;
    let time = match phase {
        _ if !config.scale_down_enabled => {
            Err(ScaleDownBlocker::SwitchedOff("--scale-down-enabled"))
        }
        InstancePhase::Ready => Ok(options.unneeded_time.unwrap_or(config.unneeded_time)),
        InstancePhase::Unready if config.scale_down_unready_enabled => {
            Ok(options.unready_time.unwrap_or(config.unready_time))
        }
        InstancePhase::Unready => Err(ScaleDownBlocker::SwitchedOff(
            "--scale-down-unready-enabled",
        )),
        InstancePhase::Booting => Err(ScaleDownBlocker::Booting),
        InstancePhase::RemovalInterrupted => Err(ScaleDownBlocker::Interrupted),
        InstancePhase::Deleting | InstancePhase::FailedToJoin => Err(ScaleDownBlocker::Terminating),
    }?;
    let (requests, ignored) = split_requests(cluster, options, node_info);
    let mut capacity = node_info.node.allocatable.clone();
    capacity.subtract(&ignored);
    let threshold = options.threshold.unwrap_or(config.threshold);
    let is_gpu =
        |name: &&str| name.ends_with("/gpu") || Some(*name) == options.gpu_resource.as_deref();
    let (requested, limit) = match capacity.extended_names().find(is_gpu) {
        Some(gpu) => (
            Fraction::from_milli(requests.scalar(gpu), capacity.scalar(gpu)),
            options.gpu_threshold.unwrap_or(config.gpu_threshold),
        ),
        None => (
            capacity.max_utilization(requests.cpu, requests.memory),
            threshold,
        ),
    };
    if requested > limit {
        return Err(ScaleDownBlocker::Requested(limit));
    }
    let used = node_info.usage.map(|usage| {
        let mut used = Resources::default();
        (used.cpu, used.memory) = (usage.cpu, usage.memory);
        used.subtract(&ignored);
        capacity.max_utilization(used.cpu, used.memory)
    });
    let used = match used {
        _ if phase == InstancePhase::Unready => Ok(None),
        Some(used) if used <= threshold => Ok(Some(used)),
        Some(_) => Err(ScaleDownBlocker::InUse(threshold)),
        None => Err(ScaleDownBlocker::UsageUnknown),
    };
    Ok(LowRequests {
        requested,
        used,
        time,
    })
}

/// Returns the requests that count, and those that are taken off the node's capacity and its usage
/// instead. On a node that runs nothing else, the pods that end with the node never count.
fn split_requests(
    cluster: &ClusterState<'_>,
    options: &NodeGroupOptions,
    node_info: &NodeWithPods,
) -> (Resources, Resources) {
    let (config, time) = (cluster.config, cluster.input.time);
    let is_empty = node_info
        .pods_to_drain(time)
        .all(|it| config.is_expendable(it));
    let ignores_daemon_sets =
        (options.ignore_daemonsets_utilization).unwrap_or(config.ignore_daemon_set_requests);
    let is_ignored = |pod: &Pod| {
        let by_flag = if pod.is_mirror {
            config.ignore_mirror_pod_requests
        } else {
            ignores_daemon_sets
        };
        pod.is_daemon_or_mirror() && (is_empty || by_flag)
    };
    // On an unready node, an evicted pod stays terminating for ever.
    let pods = (node_info.pods.iter())
        .filter(|it| !config.is_expendable(it) && it.counts_toward_quota(time));
    let sum = |ignored: bool| {
        let pods = pods.clone().filter(|it| is_ignored(it) == ignored);
        pods.map(|it| &it.constraints.requests).sum()
    };
    (sum(false), sum(true))
}
