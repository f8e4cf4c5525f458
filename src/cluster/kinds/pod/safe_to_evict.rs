//! Decides from cluster-autoscaler's annotations and a pod's volumes whether it is safe to evict.

use super::wire::Volume;
use crate::{
    cluster::decode::partial::PartialObject,
    model::{Pod, SafeToEvict, trim_quotes},
};

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";

/// An unrecognized value of the annotation counts as not safe.
pub fn safe_to_evict(pod: &PartialObject<Pod>) -> SafeToEvict {
    let holds_data = |Volume { name, source }: &Volume| {
        let mut safe = pod.annotation(SAFE_VOLUMES).unwrap_or_default().split(',');
        let is_on_disk = (source.empty_dir.as_ref()).is_some_and(|it| it.medium != "Memory");
        (is_on_disk || source.host_path.is_some()) && !safe.any(|it| trim_quotes(it) == name)
    };
    match pod.annotation(SAFE_TO_EVICT).map(trim_quotes) {
        Some(word) if word.eq_ignore_ascii_case("true") => SafeToEvict::Yes,
        Some(_) => SafeToEvict::No,
        None if pod.spec.volumes.iter().any(holds_data) => SafeToEvict::HasLocalStorage,
        None => SafeToEvict::Unset,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::from_json;

    #[test]
    fn the_annotation_takes_precedence_over_the_volumes() {
        let volumes = json!([
            {"name": "a", "emptyDir": {}},
            {"name": "b", "hostPath": {"path": "/b"}},
            {"name": "c", "emptyDir": {"medium": "Memory"}},
        ]);
        for (key, value, expected) in [
            (SAFE_TO_EVICT, " \"True\"\r\n", SafeToEvict::Yes),
            (SAFE_TO_EVICT, "false", SafeToEvict::No),
            (SAFE_TO_EVICT, "on-completion", SafeToEvict::No),
            (SAFE_VOLUMES, "a", SafeToEvict::HasLocalStorage),
            (SAFE_VOLUMES, "b", SafeToEvict::HasLocalStorage),
            (SAFE_VOLUMES, "a, b\n", SafeToEvict::Unset),
        ] {
            let metadata = json!({"annotations": {key: value}});
            let pod: Pod = from_json(json!({"metadata": metadata, "spec": {"volumes": volumes}}));
            assert_eq!(pod.safe_to_evict, expected, "{value}");
        }
    }
}
