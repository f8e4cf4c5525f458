//! The `plimsoll` ConfigMap, which switches each controller while it runs.

use std::{collections::BTreeMap, pin::pin};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use tokio::sync::watch;
use tracing::{info, warn};

use crate::{
    cluster::{Freshness, follow_settings},
    model::{Controller, Controllers, Mode},
};

const NAME: &str = "plimsoll";

type Modes = BTreeMap<Controller, Mode>;

/// Everything is off until the ConfigMap has been read, since it may say so.
#[derive(Clone)]
pub struct Switches {
    modes: watch::Receiver<Modes>,
    pub status: Freshness,
}

impl Switches {
    /// The switches, and the loop that keeps them current.
    pub fn new(
        client: kube::Client,
        namespace: &str,
        enabled: Controllers,
    ) -> (Self, impl Future<Output = ()> + use<>) {
        let (current, switches) = watch::channel(Modes::new());
        let (api, freshness) = (
            Api::<ConfigMap>::namespaced(client, namespace),
            Freshness::default(),
        );
        let states = follow_settings(api, NAME, freshness.clone());
        let status = freshness.clone();
        let follow = async move {
            let mut states = pin!(states);
            while let Some(config_map) = states.next().await {
                let modes = modes(
                    &enabled,
                    &config_map.and_then(|it| it.data).unwrap_or_default(),
                );
                let before = current.send_replace(modes.clone());
                freshness.mark_listed();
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
                modes: switches,
                status,
            },
            follow,
        )
    }

    /// The modes are what the test sends.
    #[cfg(test)]
    pub fn fixed(modes: Modes) -> (watch::Sender<Modes>, Self) {
        let ((sender, modes), status) = (watch::channel(modes), Freshness::default());
        status.mark_listed();
        (sender, Self { modes, status })
    }

    pub async fn changed(&mut self) {
        if self.modes.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }

    pub fn mode(&self, controller: Controller) -> Mode {
        self.modes
            .borrow()
            .get(&controller)
            .copied()
            .unwrap_or(Mode::Off)
    }
}

/// Whoever writes a value wants something other than the default, so one that makes no sense
/// means off.
fn modes(enabled: &Controllers, data: &BTreeMap<String, String>) -> Modes {
    let mut modes: Modes = Controller::ALL
        .into_iter()
        .filter(|it| enabled.contains(*it))
        .map(|it| (it, Mode::On))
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
            Mode::Off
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
            (Controller::Autoscaler, Mode::DryRun),
            (Controller::Proportional, Mode::On),
            (Controller::Drain, Mode::Off),
        ];
        assert_eq!(
            modes(&"*,-affinity".parse().unwrap(), &data),
            expected.into()
        );
    }
}
