//! Turns a plan into the summary that is published for `plimsoll explain`.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;

use crate::{
    model::{
        Node, Uid,
        node_group::NodeGroup,
        node_scaling_report::{
            GroupSummary, Outcome, PlanSummary, ScalingExplanation, SharedConclusion,
        },
    },
    policy::nodes::{
        BlockedScaling, GroupNodeCounts, NoScaleUpReason, NodeAction, NodeScalingPlan,
        NodeWithPods, ScaleDownBlocker,
    },
};

/// As JSON. Together they leave a quarter of a ConfigMap's 1 MiB unused.
const MAX_GROUP_BYTES: usize = 128 << 10;
const MAX_POD_BYTES: usize = 320 << 10;
const MAX_NODE_BYTES: usize = 320 << 10;

pub fn summarize(plan: &NodeScalingPlan, nodes: &[NodeWithPods]) -> PlanSummary {
    let [mut group_bytes, mut pod_bytes, mut node_bytes] =
        [MAX_GROUP_BYTES, MAX_POD_BYTES, MAX_NODE_BYTES].map(ByteBudget::new);
    let groups = (plan.sizes.iter()).map(|(group, counts)| summarize_group(group, *counts, plan));
    PlanSummary {
        groups: groups.filter(|it| group_bytes.take(it)).collect(),
        pods: share(pod_conclusions(plan), &mut pod_bytes),
        nodes: share(node_conclusions(plan, nodes), &mut node_bytes),
        is_truncated: group_bytes.is_exceeded || pod_bytes.is_exceeded || node_bytes.is_exceeded,
    }
}

fn summarize_group(
    group: &NodeGroup,
    counts: GroupNodeCounts,
    plan: &NodeScalingPlan,
) -> GroupSummary {
    let increase = plan.actions.iter().find_map(|action| match action {
        NodeAction::ScaleUp { group: it, by, .. } if it.uid == group.uid => Some(*by),
        _ => None,
    });
    GroupSummary {
        name: group.to_string(),
        size: group.replicas,
        min_size: group.options().map(|it| it.min),
        max_size: group.options().map(|it| it.max),
        ready: counts.ready,
        upcoming: counts.upcoming,
        unready: counts.unready,
        increase: increase.unwrap_or(0),
        problem: plan.blocked.iter().find_map(|blocked| match blocked {
            BlockedScaling::Group(it, problem) if it.uid == group.uid => Some(problem.to_string()),
            _ => None,
        }),
    }
}

fn pod_conclusions(plan: &NodeScalingPlan) -> impl Iterator<Item = (&Uid, ScalingExplanation)> {
    let waiting = plan.waiting.iter().map(|(pod, group)| {
        let conclusion = ScalingExplanation {
            outcome: Outcome::WaitsForNode,
            group: group.as_ref().map(ToString::to_string),
            reasons: Arc::default(),
        };
        (&pod.uid, conclusion)
    });
    let blocked = plan.blocked.iter().filter_map(|blocked| {
        let BlockedScaling::Pod(pod, reason) = blocked else {
            return None;
        };
        let (outcome, reasons) = match reason {
            NoScaleUpReason::NoGroupFits(reasons) => (Outcome::NoGroupFits, reasons.clone()),
            other => (Outcome::NoScaleUp, [other.to_string()].into()),
        };
        Some((
            &pod.uid,
            ScalingExplanation {
                outcome,
                group: None,
                reasons,
            },
        ))
    });
    waiting.chain(blocked)
}

/// A plan gives a reason for every node except those that it is removing.
fn node_conclusions<'a>(
    plan: &'a NodeScalingPlan,
    nodes: &'a [NodeWithPods],
) -> impl Iterator<Item = (&'a Uid, ScalingExplanation)> {
    let unneeded = plan.blocked.iter().filter_map(|blocked| match blocked {
        BlockedScaling::Node(node, blocker) => Some((&node.uid, blocker)),
        _ => None,
    });
    let aborted = plan.actions.iter().filter_map(|action| match action {
        NodeAction::AbortRemoval {
            node: Some(node),
            reason,
            ..
        } => Some((&node.uid, reason)),
        _ => None,
    });
    let kept = (plan.kept_nodes.iter()).map(|(node, blocker)| (&node.uid, blocker));
    let blockers: HashMap<_, _> = kept.chain(unneeded).chain(aborted).collect();
    let find_group = group_finder(plan);
    nodes.iter().map(move |NodeWithPods { node, .. }| {
        let (outcome, reason) = match blockers.get(&node.uid) {
            None => (Outcome::BeingRemoved, "it is not needed".into()),
            Some(ScaleDownBlocker::Terminating) => (
                Outcome::BeingRemoved,
                "it is being deleted, or has a termination notice".into(),
            ),
            Some(blocker) => (Outcome::Kept, blocker.to_string()),
        };
        let group = find_group(node).map(ToString::to_string);
        (
            &node.uid,
            ScalingExplanation {
                outcome,
                group,
                reasons: [reason].into(),
            },
        )
    })
}

fn group_finder<'a>(plan: &'a NodeScalingPlan) -> impl Fn(&Node) -> Option<&'a NodeGroup> {
    let mut groups = HashMap::default();
    for (group, _) in &plan.sizes {
        for instance in &group.instances {
            let names = instance.provider_id.iter().chain(&instance.node);
            groups.extend(names.map(|it| (it, &**group)));
        }
    }
    move |node| {
        let by_provider_id = node.provider_id.as_ref().and_then(|it| groups.get(it));
        by_provider_id.or(groups.get(&node.name)).copied()
    }
}

/// Lists each conclusion once. The order is fixed, so that equal plans give equal summaries.
fn share<'a>(
    conclusions: impl Iterator<Item = (&'a Uid, ScalingExplanation)>,
    budget: &mut ByteBudget,
) -> Vec<SharedConclusion> {
    let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (uid, conclusion) in conclusions {
        all.entry(conclusion).or_default().push(uid);
    }
    // The rarest come first, so that one large Job does not crowd out all other pods.
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|(_, uids)| uids.len());
    let within_budget = |(conclusion, mut uids): (_, Vec<&Uid>)| {
        let mut shared = Some(SharedConclusion {
            conclusion,
            uids: Vec::new(),
        })
        .filter(|it| budget.take(it))?;
        uids.sort();
        shared
            .uids
            .extend((uids.iter().map(ToString::to_string)).take_while(|it| budget.take(it)));
        Some(shared)
    };
    all.into_iter().map_while(within_budget).collect()
}

struct ByteBudget {
    left: usize,
    is_exceeded: bool,
}

impl ByteBudget {
    fn new(left: usize) -> Self {
        Self {
            left,
            is_exceeded: false,
        }
    }

    /// Whether this still fits into a JSON array.
    fn take(&mut self, item: &impl serde::Serialize) -> bool {
        let text = serde_json::to_string(item).ok();
        let left = text.and_then(|it| self.left.checked_sub(it.len() + ",".len()));
        self.left = left.unwrap_or(self.left);
        self.is_exceeded |= left.is_none();
        left.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Pod;

    fn plan_with_blocked_pods(count: usize, reason: impl Fn(usize) -> String) -> NodeScalingPlan {
        let blocked = |at| {
            let pod = Pod {
                uid: format!("{at:036}").as_str().into(),
                ..Pod::default()
            };
            BlockedScaling::Pod(
                pod.into(),
                NoScaleUpReason::NoGroupFits([reason(at)].into()),
            )
        };
        NodeScalingPlan {
            blocked: (0..count).map(blocked).collect(),
            ..NodeScalingPlan::default()
        }
    }

    #[test]
    fn equal_conclusions_are_listed_once_in_a_fixed_order() {
        let mut plan = plan_with_blocked_pods(5000, |at| (at % 2).to_string());
        let summary = summarize(&plan, &[]);
        let counts: Vec<_> = summary.pods.iter().map(|it| it.uids.len()).collect();
        assert_eq!((counts, summary.is_truncated), (vec![2500, 2500], false));
        plan.blocked.reverse();
        assert_eq!(summarize(&plan, &[]), summary);
    }

    #[test]
    fn a_summary_is_cut_to_its_limit_and_keeps_the_rare_conclusions() {
        let crowded = plan_with_blocked_pods(20_000, |at| (at == 7).to_string());
        let varied = plan_with_blocked_pods(2000, |at| format!("{at:\"<500}"));
        for plan in [&crowded, &varied] {
            let summary = summarize(plan, &[]);
            let bytes = serde_json::to_string(&summary.pods).unwrap().len();
            assert!(
                summary.is_truncated && (MAX_POD_BYTES / 2..=MAX_POD_BYTES + 2).contains(&bytes)
            );
        }
        assert_eq!(
            summarize(&crowded, &[]).pods[0].uids,
            [format!("{:036}", 7)]
        );
    }

    #[test]
    fn a_node_that_nothing_keeps_is_being_removed() {
        let nodes = ["kept", "unneeded"].map(|uid| NodeWithPods {
            node: Node {
                uid: uid.into(),
                ..Node::default()
            }
            .into(),
            pods: Vec::new(),
            usage: None,
        });
        let plan = NodeScalingPlan {
            kept_nodes: vec![(nodes[0].node.clone(), ScaleDownBlocker::AtMinimum)],
            ..NodeScalingPlan::default()
        };
        let summary = summarize(&plan, &nodes);
        let outcomes: Vec<_> = summary
            .nodes
            .iter()
            .map(|it| (&*it.uids[0], it.conclusion.outcome))
            .collect();
        assert_eq!(
            outcomes,
            [("kept", Outcome::Kept), ("unneeded", Outcome::BeingRemoved)]
        );
    }
}
