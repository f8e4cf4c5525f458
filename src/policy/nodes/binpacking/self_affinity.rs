//! Pods that must share a zone with each other, while none of them runs.
//!
//! The scheduler may put the first on any node with room, and the others must follow it. Where new
//! nodes are coming in several zones, an order for all of them would likely be in the wrong one.

use std::sync::Arc;

use foldhash::HashSet;

use super::input::{EquivalentPods, ExpansionOption};
use crate::{
    model::{Pod, PodAffinityTerm, keys::HOSTNAME_LABEL},
    policy::placement::ClusterSnapshot,
};

/// Takes all but the first of such pods out of the classes, and returns them. `is_growing` tells
/// whether an option has upcoming or new nodes.
pub fn take_pods_without_known_domain<'a, 's>(
    snapshot: &ClusterSnapshot<'s>,
    classes: &mut Vec<EquivalentPods<'a, 's>>,
    options: &[ExpansionOption<'_>],
    is_growing: impl Fn(usize) -> bool,
) -> Vec<&'a Arc<Pod>> {
    let (mut taken, mut seen) = (Vec::new(), HashSet::default());
    for class in &mut *classes {
        let terms = &class.pods[0].constraints.affinity;
        let has_several_domains = |term: &PodAffinityTerm| {
            let growing = class.options.iter().filter(|it| is_growing(**it));
            let mut domains = growing
                .filter_map(|it| options[*it].template.node().labels.get(&term.topology_key));
            let first = domains.next();
            domains.any(|it| Some(it) != first)
        };
        // Pods that must share a node cannot be given a new one later.
        if terms.iter().any(|it| *it.topology_key == *HOSTNAME_LABEL) {
            continue;
        }
        if terms.iter().any(has_several_domains) && snapshot.is_affinity_waived(&class.state) {
            // The replicas of a `StatefulSet` are classes of their own.
            let (kept, others) = class.pods.split_at(seen.insert(terms).into());
            class.pods = kept;
            taken.extend(others);
        }
    }
    classes.retain(|it| !it.pods.is_empty());
    taken
}
