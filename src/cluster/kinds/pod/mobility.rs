//! What cluster-autoscaler's annotations, and a pod's volumes, say about moving it.

use super::wire::Volume;
use crate::{
    cluster::decode::partial::Partial,
    model::{Mobility, Pod, bare},
};

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";

/// Whoever writes a value that makes no sense has not said that eviction is safe.
pub fn mobility(pod: &Partial<Pod>) -> Mobility {
    let holds_data = |Volume { name, source }: &Volume| {
        let mut safe = pod.annotation(SAFE_VOLUMES).unwrap_or_default().split(',');
        let is_on_disk = (source.empty_dir.as_ref()).is_some_and(|it| it.medium != "Memory");
        (is_on_disk || source.host_path.is_some()) && !safe.any(|it| bare(it) == name)
    };
    match pod.annotation(SAFE_TO_EVICT).map(bare) {
        Some(word) if word.eq_ignore_ascii_case("true") => Mobility::Safe,
        Some(_) => Mobility::Unsafe,
        None if pod.spec.volumes.iter().any(holds_data) => Mobility::HasLocalData,
        None => Mobility::Unstated,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::from_json;

    #[test]
    fn the_owners_word_comes_before_the_volumes() {
        let volumes = json!([
            {"name": "a", "emptyDir": {}},
            {"name": "b", "hostPath": {"path": "/b"}},
            {"name": "c", "emptyDir": {"medium": "Memory"}},
        ]);
        for (key, value, expected) in [
            (SAFE_TO_EVICT, " \"True\"\r\n", Mobility::Safe),
            (SAFE_TO_EVICT, "false", Mobility::Unsafe),
            (SAFE_TO_EVICT, "on-completion", Mobility::Unsafe),
            (SAFE_VOLUMES, "a", Mobility::HasLocalData),
            (SAFE_VOLUMES, "b", Mobility::HasLocalData),
            (SAFE_VOLUMES, "a, b\n", Mobility::Unstated),
        ] {
            let metadata = json!({"annotations": {key: value}});
            let pod: Pod = from_json(json!({"metadata": metadata, "spec": {"volumes": volumes}}));
            assert_eq!(pod.mobility, expected, "{value}");
        }
    }
}
