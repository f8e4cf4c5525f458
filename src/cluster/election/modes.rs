//! The `plimsoll` ConfigMap, which switches each controller while it runs.

use std::{collections::BTreeMap, pin::pin};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use tokio::sync::watch;
use tracing::{info, warn};

use crate::{
    cluster::{WatchStatus, watch_object_with_status},
    model::{Controller, ControllerMode, EnabledControllers},
};

const NAME: &str = "plimsoll";

type ModeByController = BTreeMap<Controller, ControllerMode>;

/// Everything is off until the ConfigMap has been read, since it may say so.
#[derive(Clone)]
pub struct ControllerModes {
    modes: watch::Receiver<ModeByController>,
    pub status: WatchStatus,
}

impl ControllerModes {
    /// The modes, and the loop that keeps them current.
    pub fn new(
        client: kube::Client,
        namespace: &str,
        enabled: EnabledControllers,
    ) -> (Self, impl Future<Output = ()> + use<>) {
        let (current, receiver) = watch::channel(ModeByController::new());
        let (api, watch_status) = (
            Api::<ConfigMap>::namespaced(client, namespace),
            WatchStatus::default(),
        );
        let updates = watch_object_with_status(api, NAME, watch_status.clone());
        let status = watch_status.clone();
        let run_watch = async move {
            let mut updates = pin!(updates);
            while let Some(config_map) = updates.next().await {
                let modes = modes_from_config_map(
                    &enabled,
                    &config_map.and_then(|it| it.data).unwrap_or_default(),
                );
                let before = current.send_replace(modes.clone());
                watch_status.mark_initial_list_done();
                for (controller, mode) in modes
                    .iter()
                    .filter(|(it, mode)| before.get(it) != Some(mode))
                {
                    info!("the {} controller is {mode}", controller.name());
                }
            }
        };
        (
            Self {
                modes: receiver,
                status,
            },
            run_watch,
        )
    }

    /// The modes are what the test sends.
    #[cfg(test)]
    pub fn fixed(modes: ModeByController) -> (watch::Sender<ModeByController>, Self) {
        let ((sender, modes), status) = (watch::channel(modes), WatchStatus::default());
        status.mark_initial_list_done();
        (sender, Self { modes, status })
    }

    pub async fn changed(&mut self) {
        if self.modes.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }

    pub fn mode(&self, controller: Controller) -> ControllerMode {
        self.modes
            .borrow()
            .get(&controller)
            .copied()
            .unwrap_or(ControllerMode::Off)
    }
}

/// Whoever writes a value wants something other than the default, so one that makes no sense
/// means off.
fn modes_from_config_map(
    enabled: &EnabledControllers,
    data: &BTreeMap<String, String>,
) -> ModeByController {
    let mut modes: ModeByController = Controller::ALL
        .into_iter()
        .filter(|it| enabled.contains(*it))
        .map(|it| (it, ControllerMode::On))
        .collect();
    for (key, value) in data {
        let Ok(controller) = key.parse::<Controller>() else {
            warn!(key, "a key of the ConfigMap {NAME} names no controller");
            continue;
        };
        let mode = value.parse().unwrap_or_else(|_| {
            warn!(
                key,
                value,
                "a value of the ConfigMap {NAME} is not on, dry-run or off; taking it as off"
            );
            ControllerMode::Off
        });
        modes
            .entry(controller)
            .and_modify(|current| *current = mode);
    }
    modes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_config_map_can_hold_a_controller_back_but_not_enable_one() {
        let data = [
            ("Autoscaler", " Dry-Run\r\n"),
            ("drain", "of"),
            ("nodes", "on"),
            ("typo", "off"),
        ];
        let data = data
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .into();
        let expected = [
            (Controller::Autoscaler, ControllerMode::DryRun),
            (Controller::Proportional, ControllerMode::On),
            (Controller::Drain, ControllerMode::Off),
        ];
        assert_eq!(
            modes_from_config_map(&"*,-affinity".parse().unwrap(), &data),
            expected.into()
        );
    }
}
