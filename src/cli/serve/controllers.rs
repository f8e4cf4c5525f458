//! Starts the controllers that `--controllers` names, each with the caches that it reads.

use std::{sync::Arc, time::Duration};

use kube::Api;
use prometheus_client::registry::Registry;
use tokio::{sync::watch, task::JoinSet};

use super::{
    gauges::{QuotaGauges, ScalerGauges},
    node_provider::NodeProviderConfig,
    replica::Replica,
};
use crate::{
    api::DataSources,
    cluster::{ApiClient, ControllerGate, WatchStatus, publish_object},
    control::{
        CompetingScalers, QuotaCheck, RescaleCounter, ScalerMetrics, StatusReporter, WritePermits,
        affinity::{self, AffinityController},
        autoscaler::AutoscalerOwner,
        drain::{self, DrainController},
        hpa::{self, AcceleratedHpas, HpaOwner},
        nodes::{self, NodeScalingController, NodeScalingSettings},
        proportional::{ProportionalController, ProportionalSettings},
        quota::{ClaimCounters, QuotaController},
        scaled_object::{LifecycleController, ScaledObjectOwner, ScaledObjectScope},
    },
    engine::{ScalerOwner, ScalingEngine},
    model::{
        Controller, Quantity,
        custom::ListPodMetricNamesFn,
        self_metrics::{
            AUTOSCALER_DESIRED_REPLICAS, AUTOSCALER_FAULTY, SCALED_OBJECT_DESIRED_REPLICAS,
            SCALED_OBJECT_FAULTY, SelfMetric,
        },
    },
    policy::drain::DrainConfig,
    runner::Runner,
    sources,
    triggers::TriggerPollers,
};

const AUTOSCALER_RATE_WINDOW: Duration = Duration::from_secs(3);

pub struct ControllerSettings {
    pub proportional: Option<ProportionalSettings>,
    pub drain: DrainConfig,
    pub scaled_objects: ScaledObjectScope,
    pub nodes: NodeScalingSettings,
    pub node_provider: NodeProviderConfig,
    /// `None` when custom metrics are switched off.
    pub inspect: Option<ListPodMetricNamesFn>,
    /// Of the custom metrics API.
    pub rate_window: Duration,
    pub hpa_tolerance: Quantity,
    pub affinity_eviction_interval: Duration,
}

pub struct ControllerStarter<'a> {
    pub replica: &'a Replica,
    pub state: &'a DataSources,
    pub client: ApiClient,
    pub runner: &'a Runner,
    pub triggers: &'a Arc<TriggerPollers>,
    pub registry: &'a mut Registry,
    pub loops: &'a mut JoinSet<()>,
}

impl ControllerStarter<'_> {
    pub fn start_all(mut self, settings: ControllerSettings) {
        let rescales = RescaleCounter::register(self.registry);
        let proportional = settings
            .proportional
            .zip(self.gate(Controller::Proportional));
        let competitors =
            self.competing_scalers(proportional.as_ref().map(|(settings, _)| settings));
        if competitors.autoscalers.is_some() || competitors.scaled_objects.is_some() {
            self.registry
                .register_collector(Box::new(ScalerGauges(self.state.cache.clone())));
        }
        if let Some(gate) = self.gate(Controller::ScaledObject) {
            self.start_scaled_objects(
                gate,
                settings.scaled_objects,
                competitors.clone(),
                rescales.clone(),
            );
        }
        if let Some(gate) = self.gate(Controller::Autoscaler) {
            self.start_hpa_acceleration(
                gate.clone(),
                settings.inspect.clone(),
                settings.rate_window,
                settings.hpa_tolerance,
            );
            self.start_autoscaler(gate, competitors, settings.inspect, rescales.clone());
        }
        if let Some(gate) = self.gate(Controller::Affinity) {
            self.start_affinity(gate, settings.affinity_eviction_interval);
        }
        if let Some(gate) = self.gate(Controller::Drain) {
            self.start_drain(gate, settings.drain);
        }
        if let Some(gate) = self.gate(Controller::Quota) {
            self.start_quota(gate);
        }
        if let Some(gate) = self.gate(Controller::Nodes) {
            self.start_nodes(
                gate,
                settings.nodes,
                settings.node_provider,
                rescales.clone(),
            );
        }
        if let Some((settings, gate)) = proportional {
            self.start_proportional(gate, settings, rescales);
        }
    }

    /// `None` for a controller that `--controllers` leaves out.
    fn gate(&self, controller: Controller) -> Option<ControllerGate> {
        let Replica {
            controllers,
            leadership,
            modes,
            ..
        } = self.replica;
        (controllers.contains(controller))
            .then(|| ControllerGate::new(controller, leadership.clone(), modes.clone()))
    }

    fn client_for(&self, gate: &ControllerGate) -> Arc<ApiClient> {
        Arc::new(self.client.for_controller(gate))
    }

    fn scaling_engine(
        &self,
        name: &'static str,
        owner: Arc<dyn ScalerOwner>,
        gate: ControllerGate,
        inspect: Option<ListPodMetricNamesFn>,
        rate_window: Duration,
    ) -> ScalingEngine {
        let (DataSources { cache, store }, client) = (self.state, self.client.client());
        ScalingEngine {
            name,
            owner,
            sources: sources::all(
                cache,
                store,
                &client,
                self.runner,
                self.triggers,
                inspect,
                rate_window,
            ),
            nodes: cache.nodes.clone(),
            workloads: cache.workloads.clone(),
            client: self.client_for(&gate),
            gate,
        }
    }

    fn competing_scalers(&self, proportional: Option<&ProportionalSettings>) -> CompetingScalers {
        let (cache, runs) = (&self.state.cache, |it| {
            self.replica.controllers.contains(it)
        });
        let proportional_targets = proportional.iter().flat_map(|it| {
            (it.targets.iter()).map(|target| (it.namespace.as_str().into(), target.object.clone()))
        });
        CompetingScalers {
            hpas: cache.hpas.clone(),
            autoscalers: runs(Controller::Autoscaler).then(|| cache.autoscalers.clone()),
            scaled_objects: runs(Controller::ScaledObject)
                .then(|| cache.keda.scaled_objects.clone()),
            proportional_targets: proportional_targets.collect(),
        }
    }

    fn status_reporter(
        &mut self,
        gate: &ControllerGate,
        desired: SelfMetric,
        faulty: SelfMetric,
    ) -> StatusReporter {
        StatusReporter {
            events: self.client_for(gate),
            gate: gate.clone(),
            metrics: ScalerMetrics::register(
                self.registry,
                gate.controller.name(),
                desired,
                faulty,
            ),
            quota_check: QuotaCheck::new(&self.state.cache),
            scrape_delays: self.state.store.custom.delays.clone(),
            write_permits: WritePermits::default(),
        }
    }

    fn start_scaled_objects(
        &mut self,
        gate: ControllerGate,
        scope: ScaledObjectScope,
        competitors: CompetingScalers,
        rescales: RescaleCounter,
    ) {
        let (cache, keda) = (&self.state.cache, &self.state.cache.keda);
        // On every replica, since each serves triggers as external metrics, and shows the problems.
        keda.scaled_objects.status.request_start();
        keda.reports.status.request_start();
        let gate = gate.with_required_watches([
            &cache.nodes.status,
            &cache.pods.status,
            &cache.hpas.status,
            &keda.operator_leases.status,
            &keda.scaled_objects.status,
            &keda.reports.status,
        ]);
        let client = self.client_for(&gate);
        let lifecycle = LifecycleController {
            scope: scope.clone(),
            client: client.clone(),
            events: client.clone(),
            gate: gate.clone(),
        };
        let reporter =
            self.status_reporter(&gate, SCALED_OBJECT_DESIRED_REPLICAS, SCALED_OBJECT_FAULTY);
        let owner = Arc::new(ScaledObjectOwner {
            scope,
            competitors,
            client,
            reporter,
            rescales,
        });
        let engine = self.scaling_engine(
            Controller::ScaledObject.name(),
            owner,
            gate,
            None,
            AUTOSCALER_RATE_WINDOW,
        );
        self.loops.spawn(engine.run(self.runner.clone()));
        self.loops.spawn(lifecycle.run(self.runner.clone()));
    }

    fn start_autoscaler(
        &mut self,
        gate: ControllerGate,
        competitors: CompetingScalers,
        inspect: Option<ListPodMetricNamesFn>,
        rescales: RescaleCounter,
    ) {
        let cache = &self.state.cache;
        // On every replica, so that each has the custom metrics' samples when it comes to lead.
        cache.autoscalers.status.request_start();
        let gate = gate.with_required_watches([
            &cache.nodes.status,
            &cache.pods.status,
            &cache.autoscalers.status,
        ]);
        let owner = AutoscalerOwner {
            autoscalers: cache.autoscalers.clone(),
            competitors,
            client: self.client_for(&gate),
            reporter: self.status_reporter(&gate, AUTOSCALER_DESIRED_REPLICAS, AUTOSCALER_FAULTY),
            rescales,
        };
        let name = Controller::Autoscaler.name();
        let engine =
            self.scaling_engine(name, Arc::new(owner), gate, inspect, AUTOSCALER_RATE_WINDOW);
        self.loops.spawn(engine.run(self.runner.clone()));
    }

    /// Rates cover the same time as those that the HPA is served, since its targets are tuned to that.
    fn start_hpa_acceleration(
        &mut self,
        gate: ControllerGate,
        inspect: Option<ListPodMetricNamesFn>,
        rate_window: Duration,
        tolerance: Quantity,
    ) {
        let DataSources { cache, store } = self.state;
        let hpas = AcceleratedHpas::new(cache, tolerance);
        let gate = hpas
            .require_watches(gate.with_required_watches([&cache.nodes.status, &cache.pods.status]));
        let metrics = hpa::AccelerationMetrics::register(self.registry);
        let owner = Arc::new(HpaOwner::new(
            hpas,
            store.clone(),
            self.client_for(&gate),
            gate.clone(),
            metrics,
        ));
        let engine = self.scaling_engine(
            "hpa-acceleration",
            owner.clone(),
            gate,
            inspect,
            rate_window,
        );
        self.loops
            .spawn(hpa::run(owner, engine, self.runner.clone()));
    }

    fn start_affinity(&mut self, gate: ControllerGate, eviction_interval: Duration) {
        let controller = AffinityController {
            nodes: self.state.cache.nodes.clone(),
            pods: self.state.cache.pods.clone(),
            placement: self.state.cache.placement.clone(),
            client: self.client_for(&gate),
            gate,
            eviction_interval,
            metrics: affinity::AffinityMetrics::register(self.registry),
        };
        self.loops.spawn(controller.run(self.runner.clone()));
    }

    fn start_drain(&mut self, gate: ControllerGate, rules: DrainConfig) {
        let own_pod = std::env::var("POD_NAME").ok().map(|it| it.as_str().into());
        let (client, metrics) = (
            self.client_for(&gate),
            drain::DrainMetrics::register(self.registry),
        );
        let controller =
            DrainController::new(&self.state.cache, client, gate, rules, own_pod, metrics);
        self.loops.spawn(controller.run(self.runner.clone()));
    }

    fn start_quota(&mut self, gate: ControllerGate) {
        let (cache, counters) = (&self.state.cache, Arc::<ClaimCounters>::default());
        self.registry.register_collector(Box::new(counters.clone()));
        self.registry
            .register_collector(Box::new(QuotaGauges(self.state.clone())));
        let controller = QuotaController {
            quota: cache.quota.clone(),
            nodes: cache.nodes.clone(),
            pods: cache.pods.clone(),
            client: self.client_for(&gate),
            gate,
            lease_namespace: self.replica.namespace.clone(),
            counters,
        };
        self.loops.spawn(controller.run(self.runner.clone()));
    }

    fn start_nodes(
        &mut self,
        gate: ControllerGate,
        settings: NodeScalingSettings,
        provider: NodeProviderConfig,
        rescales: RescaleCounter,
    ) {
        let (DataSources { cache, store }, metrics) = (
            self.state.clone(),
            nodes::NodeScalingMetrics::register(self.registry),
        );
        let (client, runner) = (self.client_for(&gate), self.runner.clone());
        let config_maps = kube::Api::namespaced(client.client(), &self.replica.namespace);
        let priorities = Arc::<nodes::PriorityWatch>::default();
        let namespace = self.replica.namespace.clone();
        let status = nodes::StatusSender::default();
        let publisher = nodes::ReportPublisher {
            client: client.clone(),
            namespace: self.replica.namespace.clone(),
            identity: self.replica.identity.clone(),
            status: status.subscribe(),
        };
        self.loops.spawn(publisher.run());
        self.loops.spawn(async move {
            let connected = provider.connect(&client, &gate, namespace, settings.scan_interval);
            let provider = runner.pause_until(&gate, connected).await;
            let controller = NodeScalingController {
                nodes: cache.nodes.clone(),
                pods: cache.pods.clone(),
                daemon_sets: cache.daemon_sets.clone(),
                budgets: cache.budgets.clone(),
                placement: cache.placement.clone(),
                priorities: priorities.clone(),
                store,
                client: client.clone(),
                provider: provider.clone(),
                gate,
                settings,
                metrics,
                status,
                rescales,
            };
            tokio::join!(
                provider.run(),
                priorities.run(config_maps, &*client),
                controller.run(runner)
            );
        });
    }

    fn start_proportional(
        &mut self,
        gate: ControllerGate,
        settings: ProportionalSettings,
        rescales: RescaleCounter,
    ) {
        let ((sender, config_map), status) = (watch::channel(None), WatchStatus::default());
        let (api, name) = (
            Api::namespaced(self.client.client(), &settings.namespace),
            settings.config_map.clone(),
        );
        let controller = ProportionalController {
            nodes: self.state.cache.nodes.clone(),
            config_map,
            config_map_status: status.clone(),
            client: self.client_for(&gate),
            gate,
            settings,
            rescales,
        };
        self.loops
            .spawn(async move { publish_object(api, &name, &status, &sender).await });
        self.loops.spawn(controller.run(self.runner.clone()));
    }
}
