//! Which HPAs have opted in, and the spec by which each is accelerated.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::watch, time::sleep};
use tracing::warn;

use crate::{
    cluster::{
        Cache, ChangeReceiver, ClusterCache, ControllerGate, HpaAccelerationClient, MetricsApi,
    },
    model::{
        Hpa, Name, Quantity,
        quota::Namespace,
        scaling::{AccelerationMode, HpaAcceleration, ScalingSpec},
    },
    policy::acceleration::{NotAccelerated, OwnMetricsApis, accelerated_spec},
    runner::ObjectKey,
};

const PROVIDER_CHECK_PERIOD: Duration = Duration::from_secs(10);
const MIN_SCAN_INTERVAL: Duration = Duration::from_secs(1);

pub struct AcceleratedHpas {
    pub(super) hpas: Arc<Cache<Hpa>>,
    pub(super) accelerations: Arc<Cache<HpaAcceleration>>,
    namespaces: Arc<Cache<Namespace>>,
    cluster_tolerance: Quantity,
    /// `None` until the aggregator has been asked.
    own_apis: Mutex<Option<OwnMetricsApis>>,
    own_apis_changes: watch::Sender<()>,
}

impl AcceleratedHpas {
    pub fn new(cache: &ClusterCache, cluster_tolerance: Quantity) -> Self {
        Self {
            hpas: cache.hpas.clone(),
            accelerations: cache.hpa_accelerations.clone(),
            namespaces: cache.quota.namespaces.clone(),
            cluster_tolerance,
            own_apis: Mutex::default(),
            own_apis_changes: watch::Sender::default(),
        }
    }

    /// Adds the watches that a raise rests on.
    pub fn require_watches(&self, gate: ControllerGate) -> ControllerGate {
        gate.with_required_watches([
            &self.hpas.status,
            &self.namespaces.status,
            &self.accelerations.status,
        ])
    }

    /// Ends once the cluster has an HPA.
    pub(super) async fn start_watches_once_needed(&self) {
        let mut changes = self.hpas.changes();
        self.hpas.wait_for_sync().await;
        while self.hpas.scan(None, |_| true).next().is_none() {
            drop(changes.changed().await);
        }
        self.namespaces.status.request_start();
        self.accelerations.status.request_start();
    }

    pub(super) fn get(&self, key: &ObjectKey) -> Option<Arc<Hpa>> {
        (self.hpas.get(Some(&key.namespace), &key.name)).filter(|it| it.uid == key.uid)
    }

    pub(super) fn acceleration_of(&self, hpa: &Hpa) -> Option<Arc<HpaAcceleration>> {
        self.accelerations.get(Some(&hpa.namespace), &hpa.name)
    }

    /// `None` unless the HPA has opted in, and until it is known whose metrics it reads.
    pub(super) fn spec_of(&self, hpa: &Hpa) -> Option<Result<ScalingSpec, NotAccelerated>> {
        let apis = (*self.own_apis.lock())?;
        accelerated_spec(
            hpa,
            self.namespace_value(hpa).as_deref(),
            apis,
            self.cluster_tolerance,
        )
    }

    /// An invalid value counts, so that it is reported.
    pub(super) fn has_opted_in(&self, hpa: &Hpa) -> bool {
        AccelerationMode::resolve(
            hpa.accelerate.as_deref(),
            self.namespace_value(hpa).as_deref(),
        ) != Ok(AccelerationMode::Off)
    }

    fn namespace_value(&self, hpa: &Hpa) -> Option<Name> {
        self.namespaces
            .get(None, &hpa.namespace)?
            .accelerate
            .clone()
    }

    /// Wakes when [`Self::spec_of`] may have another result.
    pub(super) fn changes(&self) -> ChangeReceiver {
        [
            self.hpas.changes(),
            self.namespaces.changes(),
            self.own_apis_changes.subscribe(),
        ]
        .into()
    }

    /// Runs for ever. It asks the aggregator only on the leader, while an HPA has opted in.
    pub(super) async fn follow_metrics_providers(
        &self,
        client: &dyn HpaAccelerationClient,
        gate: &ControllerGate,
    ) {
        let mut changes = self.changes();
        loop {
            gate.wait_for(Result::is_ok).await;
            if !self.hpas.list().iter().any(|it| self.has_opted_in(it)) {
                sleep(MIN_SCAN_INTERVAL).await;
                changes.next().await;
                continue;
            }
            let (resource, custom) = tokio::join!(
                client.is_served_by_plimsoll(MetricsApi::Resource),
                client.is_served_by_plimsoll(MetricsApi::Custom),
            );
            // An API that is down has not changed hands.
            let before = self.own_apis.lock().unwrap_or_default();
            let or_as_before = |answer: Result<bool, _>, before| {
                answer
                    .inspect_err(|error| warn!(%error, "cannot tell whether Plimsoll serves the metrics APIs that HPAs read"))
                    .unwrap_or(before)
            };
            let apis = OwnMetricsApis {
                resource: or_as_before(resource, before.resource),
                custom: or_as_before(custom, before.custom),
            };
            if self.own_apis.lock().replace(apis) != Some(apis) {
                self.own_apis_changes.send_replace(());
            }
            sleep(PROVIDER_CHECK_PERIOD).await;
        }
    }
}
