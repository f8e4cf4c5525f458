//! Watches the ConfigMap of `--quota-config`.

use std::pin::pin;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference};
use kube::{Api, Client, Resource};
use tokio::sync::watch;
use tracing::{info, warn};

use crate::{
    cluster::{WatchStatus, watch_object_with_status},
    model::{
        SanitizedText,
        quota::{ConfigMapRef, QuotaConfig},
    },
};

#[derive(Clone, Debug, PartialEq)]
pub struct ConfigState {
    pub(super) last_valid: Option<QuotaConfig>,
    pub(super) problem: Option<ConfigProblem>,
}

/// The makings of an Event.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigProblem {
    pub about: ObjectReference,
    pub reason: &'static str,
    pub note: String,
}

impl ConfigProblem {
    /// The reason for a value that is valid and in force, but probably not what was meant.
    pub const SUSPICIOUS: &str = "SuspiciousConfig";
}

pub async fn watch_config(
    client: Client,
    at: &ConfigMapRef,
    state: &watch::Sender<Option<ConfigState>>,
    status: &WatchStatus,
) {
    status.wait_until_requested().await;
    let api = Api::<ConfigMap>::namespaced(client, &at.namespace);
    let mut updates = pin!(watch_object_with_status(api, &at.name, status.clone()));
    while let Some(config_map) = updates.next().await {
        if config_map.is_none() && state.borrow().is_none() {
            info!("there is no ConfigMap {at}, so quotas have their default settings");
        }
        let next = next_state(state.borrow().as_ref(), config_map);
        if let Some(problem) = &next.problem {
            warn!(note = problem.note, "the ConfigMap {at} is invalid");
        }
        state.send_replace(Some(next));
        status.mark_initial_list_done();
    }
}

/// The defaults are the loosest limits, so they apply only where there never was a ConfigMap.
fn next_state(before: Option<&ConfigState>, config_map: Option<ConfigMap>) -> ConfigState {
    let last_good = before.and_then(|it| it.last_valid);
    let Some(config_map) = config_map else {
        return ConfigState {
            last_valid: Some(last_good.unwrap_or_default()),
            problem: None,
        };
    };
    let about = config_map.object_ref(&());
    let (good, problem) = match QuotaConfig::parse(&config_map.data.unwrap_or_default()) {
        Ok((config, unknown)) if unknown.is_empty() => {
            let warnings = Some(config.warnings()).filter(|it| !it.is_empty());
            (
                Some(config),
                warnings.map(|it| (ConfigProblem::SUSPICIOUS, it.join("; "))),
            )
        }
        Ok((config, unknown)) => {
            let keys: Vec<_> = unknown.iter().map(SanitizedText::as_str).collect();
            let note = format!("unknown keys are ignored: {}", keys.join(", "));
            (Some(config), Some(("UnknownConfigKeys", note)))
        }
        Err(error) => {
            let effect = match last_good {
                Some(_) => "the last good configuration stays in force",
                None => "no claim is decided until it is fixed",
            };
            let note = format!("{error}; {effect}");
            (last_good, Some(("InvalidConfig", note)))
        }
    };
    let problem = problem.map(|(reason, note)| ConfigProblem {
        about,
        reason,
        note,
    });
    ConfigState {
        last_valid: good,
        problem,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_ratio(text: &str) -> ConfigMap {
        ConfigMap {
            data: Some([("ratioMaxAllocationCPU".into(), text.into())].into()),
            ..ConfigMap::default()
        }
    }

    #[test]
    fn a_bad_or_deleted_config_never_loosens_the_limits() {
        assert_eq!(
            next_state(None, None).last_valid,
            Some(QuotaConfig::default())
        );
        assert_eq!(next_state(None, Some(with_ratio("0"))).last_valid, None);
        let strict = next_state(None, Some(with_ratio("0.1")));
        assert_ne!(strict.last_valid, Some(QuotaConfig::default()));
        for change in [None, Some(with_ratio("0,2"))] {
            assert_eq!(
                next_state(Some(&strict), change).last_valid,
                strict.last_valid
            );
        }
    }
}
