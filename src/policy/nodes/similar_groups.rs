//! Which groups `--balance-similar-node-groups` keeps at the same size.

use super::BalancingConfig;
use crate::{
    model::{Name, Resources, keys::HOSTNAME_LABEL},
    policy::placement::NodeInfo,
};

const TOLERANCE_PERCENT: u128 = 5;
/// These name a node, its group or its zone. So does any label whose name ends in `/zone`.
const IGNORED_LABELS: [&str; 10] = [
    HOSTNAME_LABEL,
    "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/region",
    "topology.k8s.aws/zone-id",
    "eks.amazonaws.com/nodegroup",
    "eks.amazonaws.com/sourceLaunchTemplateId",
    "alpha.eksctl.io/instance-id",
    "alpha.eksctl.io/nodegroup-name",
    "k8s.amazonaws.com/eniConfig",
    "kops.k8s.io/instancegroup",
];

pub fn are_similar(one: &NodeInfo, other: &NodeInfo, config: &BalancingConfig) -> bool {
    let (own, others) = (&one.node().labels, &other.node().labels);
    if !config.labels.is_empty() {
        return (config.labels.iter())
            .all(|it| own.get(it).is_some() && own.get(it) == others.get(it));
    }
    let counts = |(key, _): &&(Name, Name)| {
        !(IGNORED_LABELS.contains(&&**key)
            || key.ends_with("/zone")
            || config.ignored_labels.contains(key))
    };
    are_close(&one.node().allocatable, &other.node().allocatable)
        && are_close(one.free(), other.free())
        && (own.pairs().iter().filter(counts)).eq(others.pairs().iter().filter(counts))
}

fn are_close(one: &Resources, other: &Resources) -> bool {
    let is_close = |a: u64, b: u64| {
        u128::from(a.abs_diff(b)) * 100 <= u128::from(a.max(b)) * TOLERANCE_PERCENT
    };
    let mut extended = one.extended_names().chain(other.extended_names());
    is_close(one.cpu.0.unsigned_abs(), other.cpu.0.unsigned_abs())
        && is_close(one.memory.0, other.memory.0)
        && is_close(one.pods.into(), other.pods.into())
        && extended.all(|it| one.scalar(it) == other.scalar(it))
}
